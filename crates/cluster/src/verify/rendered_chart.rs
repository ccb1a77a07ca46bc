//! What the chart's rendering shows before anything is installed.

use std::collections::HashSet;

use kube::{Object, helm::Hook};
use yaml::Node;

use crate::key::Key;

/// Where a chart tells its controller the name of an object to make, or lets it make that.
const NAMING_KEYS: [&str; 4] = ["resourceNames", "secretName", "args", "value"];

pub struct RenderedChart {
    /// The namespaces that the chart makes.
    pub own_namespaces: HashSet<String>,
    /// The namespaces that its objects name.
    pub used_namespaces: HashSet<String>,
    pub crds: Vec<Key>,
    pub has_delete_hooks: bool,
    /// The weight and name of the first pre-install Job or Pod.
    pub first_install_runner: Option<(i64, String)>,
    pub hook_names: HashSet<String>,
    /// The names that the chart gives to a workload or a role, which makes them the chart's and not the user's.
    pub given_names: HashSet<String>,
}

impl RenderedChart {
    pub fn new(objects: &[Object<'_>]) -> Self {
        let hooks = || objects.iter().filter_map(|object| Some((object, Hook::of(object)?)));
        let runners = hooks().filter(|(object, _)| object.is_job_or_pod());
        let mut given_names = HashSet::new();
        for object in objects.iter().filter(|it| !it.is_crd() && !it.is_generated()) {
            collect_names(object.node, false, &mut given_names);
        }
        Self {
            own_namespaces: objects.iter().filter(|it| it.is("", "Namespace")).map(|it| it.name.to_owned()).collect(),
            used_namespaces: objects.iter().filter_map(|object| object.namespace).map(str::to_owned).collect(),
            crds: objects.iter().filter(|object| object.is_crd()).map(|crd| Key::definition(crd.name)).collect(),
            has_delete_hooks: hooks().any(|(_, hook)| hook.runs_at_uninstall()),
            first_install_runner: runners
                .filter(|(_, hook)| hook.runs_at("pre-install"))
                .map(|(object, hook)| (hook.weight, object.name.to_owned()))
                .min(),
            hook_names: hooks().map(|(object, _)| object.name.to_owned()).collect(),
            given_names,
        }
    }

    /// For a chart that renders only in a cluster.
    pub fn unknown() -> Self {
        Self { has_delete_hooks: true, ..Self::new(&[]) }
    }
}

fn collect_names(node: Node<'_>, holds_names: bool, names: &mut HashSet<String>) {
    if let Some(text) = node.text().filter(|_| holds_names) {
        // As in `--ca-secret=NAMESPACE/NAME`.
        names.extend(text.rsplit(['=', '/']).next().map(str::to_owned));
    }
    node.items().for_each(|item| collect_names(item, holds_names, names));
    node.entries().into_iter().for_each(|(key, value)| collect_names(value, NAMING_KEYS.contains(&key.str()), names));
}
