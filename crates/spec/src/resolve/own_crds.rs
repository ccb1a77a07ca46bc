//! The CRDs that a `deleteUnusedCRDs` step may delete.

use std::collections::{BTreeMap, BTreeSet};

use kube::{
    Object,
    helm::Hook,
    keep::{self, Remover},
    syntax::Syntax,
    types::CRD,
};
use yaml::error::Result;

use super::{
    context::{Context, Input},
    targets::Group,
};
use crate::{
    config::{Text, step::Step},
    plan::{Scope, Selection},
    text,
};

/// How a CRD gets into the cluster, which decides how a Job knows it for the release's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum CrdSource {
    /// A chart's `crds` folder. Helm leaves no sign on such a CRD.
    Folder,
    Hook,
    Manifest,
}

#[derive(Clone)]
pub struct OwnCrd {
    name: String,
    source: CrdSource,
    is_deleted_by_helm: bool,
}

impl OwnCrd {
    /// A subchart's CRDs are left out: other charts may rely on them, and its switch may have left them to others.
    pub fn among(objects: &[Object<'_>]) -> Result<Vec<Self>> {
        let is_own = |object: &&Object<'_>| object.is_crd() && !object.is_local_config() && !object.is_of_subchart();
        objects.iter().filter(is_own).map(Self::of).collect()
    }

    fn of(object: &Object<'_>) -> Result<Self> {
        object.check_identity(Syntax::Name)?;
        let source = match Hook::of(object) {
            _ if object.is_in_crds_folder() => CrdSource::Folder,
            Some(_) => CrdSource::Hook,
            None => CrdSource::Manifest,
        };
        let is_deleted_by_helm =
            source == CrdSource::Manifest && !keep::is_kept_by(&object.as_helm_reads_it(), Remover::Helm);
        Ok(Self { name: object.name.to_owned(), source, is_deleted_by_helm })
    }
}

pub(super) fn groups(step: &Step<'_>, context: &Context<'_>) -> Result<Vec<Group>> {
    for key in ["cluster", "includeInUse"] {
        if step.node.get(key).exists() {
            return Err(step.node.get(key).error(format!("{} takes no `{key}`; use a `delete` step", step.name)));
        }
    }
    let crds = match &context.input {
        Input::Chart { crds, .. } => crds.clone(),
        Input::Manifests(objects) => OwnCrd::among(objects)?,
    };
    check_outlast_helm(&crds, step)?;
    if crds.is_empty() {
        context.warn(step.node, "the input has no CRD, so this step does nothing");
    }
    let mut names = BTreeMap::<CrdSource, BTreeSet<String>>::new();
    for crd in crds {
        names.entry(crd.source).or_default().insert(crd.name);
    }
    let group = |(source, names): (CrdSource, BTreeSet<String>)| {
        // Other values may leave a templated CRD to someone else, so the Job looks for Helm's annotations.
        let is_templated = source == CrdSource::Manifest && context.is_chart();
        Group::from(Selection {
            names: names.into_iter().map(Text::from).collect(),
            release: is_templated.then(|| text![context.namespace(), "/", context.release()]),
            only_hooks: source == CrdSource::Hook,
            ..Selection::new(context.types.of(CRD.0, CRD.1), Scope::Cluster)
        })
    };
    Ok(names.into_iter().map(group).collect())
}

fn check_outlast_helm(crds: &[OwnCrd], step: &Step<'_>) -> Result<()> {
    let mut unmarked = crds.iter().filter(|crd| crd.is_deleted_by_helm);
    let Some(first) = unmarked.next() else { return Ok(()) };
    let others = match unmarked.count() {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    Err(step.node.error(format!(
        "Helm would delete the CRD {}{others} before this step, used or not; add the annotation \
         `{}: keep`, as `krm-teardown lint --fix --unsafe-fixes` does",
        first.name,
        keep::HELM_MARK
    )))
}
