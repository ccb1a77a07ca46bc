//! kube's client, put together from its layers. Its own builder has no place for our [TLS settings](super::tls).

use std::time::Duration;

use anyhow::{Result, bail};
use http::Uri;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::{
    client::{
        legacy::{
            self,
            connect::{
                Connection, HttpConnector,
                proxy::{SocksV5, Tunnel},
            },
        },
        proxy::matcher::Matcher,
    },
    rt::TokioExecutor,
};
use kube_client::{
    Client, Config,
    client::{Body, ConfigExt},
};
use rustls::ClientConfig;
use tower::{BoxError, Service, ServiceBuilder};

const CONNECT_TIME: Duration = Duration::from_secs(10);

/// Must be called within a Tokio runtime.
pub fn client(config: &Config) -> Result<Client> {
    let tls = super::tls::settings(config)?;
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIME));
    let Some(url) = &config.proxy_url else { return client_over(tcp, tls, config) };
    let Some(proxy) = Matcher::builder().all(url.to_string()).build_lossy().intercept(&config.cluster_url) else {
        bail!("a proxy's URL must start with http, https or socks5");
    };
    if proxy.uri().scheme_str().is_some_and(|scheme| scheme.starts_with("socks")) {
        let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.to_owned(), password.to_owned());
        }
        return client_over(socks, tls, config);
    }
    let to_proxy = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http().enable_http1();
    let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy.wrap_connector(tcp));
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    client_over(tunnel, tls, config)
}

fn client_over<C>(connector: C, tls: ClientConfig, config: &Config) -> Result<Client>
where
    C: Service<Uri, Future: Send, Error: Into<BoxError>> + Clone + Send + Sync + 'static,
    C::Response: Connection + hyper::rt::Read + hyper::rt::Write + Send + Unpin,
{
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    let http: legacy::Client<_, Body> =
        legacy::Client::builder(TokioExecutor::new()).build(https.enable_http1().wrap_connector(connector));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Client::new(service, &config.default_namespace))
}
