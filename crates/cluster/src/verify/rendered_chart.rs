//! What the chart's rendering shows before anything is installed.

use std::collections::HashSet;

use kube::{Object, helm::Hook};

use crate::key::Key;

pub struct RenderedChart {
    /// The namespaces that the chart makes.
    pub own_namespaces: HashSet<String>,
    /// The namespaces that its objects name.
    pub used_namespaces: HashSet<String>,
    pub crds: Vec<Key>,
    pub has_delete_hooks: bool,
    /// The weight and name of the first pre-install Job or Pod.
    pub first_install_runner: Option<(i64, String)>,
    /// The words of all objects but CRDs, whose descriptions hold any word.
    words: HashSet<String>,
}

impl RenderedChart {
    pub fn new(objects: &[Object<'_>]) -> Self {
        let hooks = || objects.iter().filter_map(|object| Some((object, Hook::of(object)?)));
        let runners = hooks().filter(|(object, _)| object.is("batch", "Job") || object.is("", "Pod"));
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        let texts =
            objects.iter().filter(|it| !it.is_crd() && !it.is_generated()).map(|it| &it.node.tree.text[it.node.span()]);
        Self {
            own_namespaces: objects.iter().filter(|it| it.is("", "Namespace")).map(|it| it.name.to_owned()).collect(),
            used_namespaces: objects.iter().filter_map(|object| object.namespace).map(str::to_owned).collect(),
            crds: objects.iter().filter(|object| object.is_crd()).map(|crd| Key::definition(crd.name)).collect(),
            has_delete_hooks: hooks().any(|(_, hook)| hook.runs_at_uninstall()),
            first_install_runner: runners
                .filter(|(_, hook)| hook.runs_at("pre-install"))
                .map(|(object, hook)| (hook.weight, object.name.to_owned()))
                .min(),
            words: texts.flat_map(|text| text.split(|c| !is_in_name(c))).map(str::to_owned).collect(),
        }
    }

    /// For a chart that renders only in a cluster.
    pub fn unknown() -> Self {
        Self { has_delete_hooks: true, ..Self::new(&[]) }
    }

    /// Whether the chart gives the name to a workload or a role, which makes it the chart's and not the user's.
    pub fn mentions(&self, name: &str) -> bool {
        self.words.contains(name)
    }
}
