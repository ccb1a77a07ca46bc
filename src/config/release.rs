//! The release that the hooks belong to: from the config, or from the flags that override it.

use super::{Teardown, variables::Variables};
use crate::{
    error::{Error, Result},
    kube::syntax::Syntax,
};

/// Helm's limit.
const MAX_RELEASE_LENGTH: usize = 53;

/// The flags that override a config's `release`.
#[derive(Clone, Copy, Default)]
pub struct Overrides<'a> {
    pub release: Option<&'a str>,
    pub namespace: Option<&'a str>,
}

impl Overrides<'_> {
    pub fn check(self) -> Result<()> {
        let faults = [
            ("--release", self.release, self.release.and_then(release_fault)),
            ("--namespace", self.namespace, self.namespace.and_then(|namespace| Syntax::Namespace.fault(namespace))),
        ];
        match faults.into_iter().find_map(|(flag, value, fault)| Some((flag, value?, fault?))) {
            Some((flag, value, fault)) => Err(Error::in_file(flag, format!("{value:?} is {fault}"))),
            None => Ok(()),
        }
    }
}

fn release_fault(name: &str) -> Option<String> {
    let too_long = || format!("not a valid release name: Helm's limit is {MAX_RELEASE_LENGTH} characters");
    Syntax::Name.fault(name).or_else(|| (name.len() > MAX_RELEASE_LENGTH).then(too_long))
}

/// The values of the variables outside a chart.
pub fn variables(config: &Teardown<'_>, overrides: Overrides<'_>) -> Result<Variables> {
    let written = &config.spec.release;
    // kpt's `key=value` form has the name and the namespace at its top.
    let release = config.node.get("release");
    let name_node = release.get("name");
    let namespace_node = if release.is_mapping() { release.get("namespace") } else { config.node.get("namespace") };
    if let Some((name, fault)) = written.name.as_ref().and_then(|name| Some((name, release_fault(name)?))) {
        return Err(name_node.error(format!("{name:?} is {fault}")));
    }
    let checked =
        |node, text: &Option<String>, syntax: Syntax| text.as_ref().map(|text| syntax.checked(node, text)).transpose();
    let name = overrides.release.map(str::to_owned).or_else(|| written.name.clone());
    let namespace =
        overrides.namespace.map(str::to_owned).or(checked(namespace_node, &written.namespace, Syntax::Namespace)?);
    let fullname = checked(release.get("fullname"), &written.fullname, Syntax::Name)?;
    if config.all_steps().next().is_some() {
        for (value, key, flag) in [(&name, "name", "release"), (&namespace, "namespace", "namespace")] {
            if value.is_none() {
                return Err(release.error(format!(
                    "the release's {key} is never guessed; set `release.{key}`, `--{flag}` or kpt's `{flag}=`"
                )));
            }
        }
    }
    Ok(Variables::known(name, namespace, fullname))
}
