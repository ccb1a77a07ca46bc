//! Finding the context to use, by kubectl's rules.

use std::{env, fs, net::IpAddr, path::PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube_client::{Config, config::Kubeconfig};

/// Which cluster to use. kubectl's defaults apply to a field that is `None` or empty.
#[derive(Clone, Copy, Default)]
pub struct ConnectOptions<'a> {
    pub kubeconfig: Option<&'a str>,
    pub context: Option<&'a str>,
}

impl ConnectOptions<'_> {
    /// The kubeconfigs to merge. Of several, the first one that sets something wins.
    pub fn paths(self) -> Vec<PathBuf> {
        if let Some(path) = self.kubeconfig.filter(|path| !path.is_empty()) {
            return vec![path.into()];
        }
        let mut paths: Vec<PathBuf> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => env::split_paths(&list).collect(),
            None => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
        };
        paths.retain(|path| path.exists());
        paths
    }
}

/// A kubeconfig with only the chosen context, and with the content of the certificates in place of their paths. That is
/// what `kubectl config view --minify --flatten` prints.
pub fn load(options: ConnectOptions<'_>) -> Result<Kubeconfig> {
    let mut merged = Kubeconfig::default();
    for path in options.paths() {
        // The error's later lines would quote the file, with its credentials.
        let mut next = Kubeconfig::read_from(&path)
            .map_err(|error| anyhow!("{}: {}", path.display(), error.to_string().lines().next().unwrap_or_default()))?;
        next.current_context.take_if(|name| name.is_empty());
        merged = merged.merge(next)?;
    }
    let named = options.context.filter(|name| !name.is_empty()).map(str::to_owned);
    let name = named.or(merged.current_context).context("no kubeconfig has a current context")?;
    merged.contexts.retain(|context| context.name == name);
    let Some(context) = merged.contexts.first().and_then(|named| named.context.clone()) else {
        bail!("no kubeconfig has the context {name:?}");
    };
    merged.current_context = Some(name);
    merged.clusters.retain(|cluster| cluster.name == context.cluster);
    merged.auth_infos.retain(|user| Some(&user.name) == context.user.as_ref());

    for cluster in merged.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        embed(&mut cluster.certificate_authority, &mut cluster.certificate_authority_data)?;
    }
    for user in merged.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        embed(&mut user.client_certificate, &mut user.client_certificate_data)?;
        embed(&mut user.client_key, &mut user.client_key_data)?;
    }
    Ok(merged)
}

fn embed<T: From<String>>(path: &mut Option<String>, data: &mut Option<T>) -> Result<()> {
    if let Some(path) = path.take().filter(|path| !path.is_empty() && data.is_none()) {
        let content = fs::read(&path).with_context(|| format!("{path}: cannot read it"))?;
        *data = Some(BASE64_STANDARD.encode(content).into());
    }
    Ok(())
}

pub fn client_config(kubeconfig: &Kubeconfig) -> Result<Config> {
    let mut config = Config::try_from(kubeconfig.clone())?;
    // kubectl always uses the cluster's own proxy, and never sends a loopback address to the environment's.
    let own_proxy = kubeconfig.clusters.iter().find_map(|named| named.cluster.as_ref()?.proxy_url.as_ref());
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    if let Some(url) = own_proxy.filter(|url| !url.is_empty()) {
        config.proxy_url = Some(url.parse()?);
    } else if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
        config.proxy_url = None;
    }
    Ok(config)
}
