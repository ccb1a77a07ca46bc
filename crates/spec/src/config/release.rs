//! The release that the hooks belong to: from the config, or from the flags that override it.

use std::collections::BTreeSet;

use kube::{Object, kpt, syntax::Syntax};
use yaml::{
    Node,
    error::{Error, Result},
    words,
};

use super::{
    Teardown,
    variables::{self, Variables},
};

/// Helm's limit on the length of a release's name.
const MAX_RELEASE_LENGTH: usize = 53;

/// The flags that override a config's `release`.
#[derive(Clone, Copy, Default)]
pub struct Overrides<'a> {
    pub release: Option<&'a str>,
    pub namespace: Option<&'a str>,
}

impl<'a> Overrides<'a> {
    pub fn check(self) -> Result<()> {
        self.check_named(["--release", "--namespace"])
    }

    /// An error names the argument that has the fault.
    pub fn check_named(self, arguments: [&str; 2]) -> Result<()> {
        self.fault(arguments).map_or(Ok(()), |(flag, fault)| Err(Error::in_file(flag, fault)))
    }

    /// Validates names that come from a file. Errors point at the given nodes.
    pub fn check_written(self, release: Node<'_>, namespace: Node<'_>) -> Result<()> {
        self.fault([release, namespace]).map_or(Ok(()), |(node, fault)| Err(node.error(fault)))
    }

    fn fault<T>(self, [release, namespace]: [T; 2]) -> Option<(T, String)> {
        let faults = [
            (release, self.release, self.release.and_then(release_fault)),
            (namespace, self.namespace, self.namespace.and_then(|namespace| Syntax::Namespace.fault(namespace))),
        ];
        faults.into_iter().find_map(|(place, value, fault)| Some((place, format!("{:?} is {}", value?, fault?))))
    }

    /// Falls back on the config's release and namespace. A template does not depend on them, but some charts render only
    /// under certain names.
    pub fn or_of_config(self, config: &'a Teardown<'_>) -> Self {
        let (written, is_literal) = (&config.spec.release, |text: &&str| !has_variable(text));
        Self {
            release: self.release.or(written.name.as_deref().filter(is_literal)),
            namespace: self.namespace.or(written.namespace.as_deref().filter(is_literal)),
        }
    }
}

/// Checks those names of a config's `release` that hold no variable.
pub fn check_literals(config: &Teardown<'_>) -> Result<()> {
    let release = config.node.get("release");
    Overrides::default().or_of_config(config).check_written(release.get("name"), release.get("namespace"))
}

fn release_fault(name: &str) -> Option<String> {
    let too_long = || format!("not a valid release name: Helm's limit is {MAX_RELEASE_LENGTH} characters");
    Syntax::Name.fault(name).or_else(|| (name.len() > MAX_RELEASE_LENGTH).then(too_long))
}

/// The values of the variables outside a chart.
pub fn variables(config: &Teardown<'_>, overrides: Overrides<'_>, input: &[Object<'_>]) -> Result<Variables> {
    let written = &config.spec.release;
    // kpt's `key=value` form has the name and the namespace at its top.
    let release = config.node.get("release");
    let namespace_node = if release.is_mapping() { release.get("namespace") } else { config.node.get("namespace") };
    let value = |node: Node<'_>, text: Option<&str>, flag: Option<&str>, fault: fn(&str) -> Option<String>| {
        // An overridden text must still be valid, but its variables need no value.
        let Some(text) = text.filter(|text| flag.is_none() || !has_variable(text)) else {
            return Ok(flag.map(str::to_owned));
        };
        let text = variables::substitute(node, text, |name| Ok(of_input(node, name, input)?.into()))?.to_string();
        match fault(&text) {
            Some(fault) => Err(node.error(format!("{text:?} is {fault}"))),
            None => Ok(Some(flag.map_or(text, str::to_owned))),
        }
    };
    let name = value(release.get("name"), written.name.as_deref(), overrides.release, release_fault)?;
    let namespace =
        value(namespace_node, written.namespace.as_deref(), overrides.namespace, |text| Syntax::Namespace.fault(text))?;
    let fullname = value(release.get("fullname"), written.fullname.as_deref(), None, |text| Syntax::Name.fault(text))?;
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

fn has_variable(text: &str) -> bool {
    text.contains("$(")
}

/// The value of a variable that only `release` may hold.
fn of_input<'t>(node: Node<'_>, name: &str, input: &[Object<'t>]) -> Result<&'t str> {
    match name {
        "package" => kpt::package_name(input).and_then(Node::text).ok_or_else(|| {
            node.error("$(package) has no value: the input lacks kpt's package-context.yaml, or the name in it")
        }),
        "inputNamespace" => {
            // Earlier output does not count: it is in the namespace that the config used to name.
            let counts = |object: &&Object<'t>| {
                !object.is_local_config()
                    && !object.is_generated()
                    && !kpt::is_inventory(object)
                    && !super::is_config(object.node)
            };
            let stated: BTreeSet<&str> = input.iter().filter(counts).filter_map(|object| object.namespace).collect();
            let fault = match stated.into_iter().take(4).collect::<Vec<_>>()[..] {
                [only] => return Ok(only),
                [] => "no object of the input states a namespace".to_owned(),
                ref several => {
                    format!("the input's objects state several namespaces, among them {}", words::listed(several))
                }
            };
            Err(node.error(format!("$(inputNamespace) has no value: {fault}")))
        }
        _ => Err(node.error(words::unknown("variable", name, &["package", "inputNamespace"]))),
    }
}
