//! The marks that tell an applier to leave an object in place. The generator, the scripts and the linter all read them
//! from this table.

use crate::Object;

/// An applier that runs delete hooks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remover {
    Helm,
    ArgoCd,
}

pub struct Mark {
    pub key: &'static str,
    /// One of these must be an item of the value, which is a list with commas. Case and white space do not count. If
    /// there are none, any value does.
    pub values: &'static [&'static str],
    /// The tools that apply through Flux's library take a label for an annotation.
    pub may_be_label: bool,
    heeded_by: &'static [Remover],
}

const fn annotation(key: &'static str, values: &'static [&'static str]) -> Mark {
    Mark { key, values, may_be_label: false, heeded_by: &[] }
}

const fn disabled(key: &'static str) -> Mark {
    Mark { may_be_label: true, ..annotation(key, &["disabled"]) }
}

pub const HELM_MARK: &str = "helm.sh/resource-policy";

pub const MARKS: [Mark; 11] = [
    Mark { heeded_by: &[Remover::Helm, Remover::ArgoCd], ..annotation(HELM_MARK, &[]) },
    Mark { heeded_by: &[Remover::ArgoCd], ..annotation("argocd.argoproj.io/sync-options", &["Delete=false"]) },
    // Argo CD itself deletes the object once someone has confirmed that.
    annotation("argocd.argoproj.io/sync-options", &["Delete=confirm"]),
    annotation("cli-utils.sigs.k8s.io/on-remove", &["keep"]),
    annotation("client.lifecycle.config.k8s.io/deletion", &["detach"]),
    annotation("kapp.k14s.io/delete-strategy", &["orphan"]),
    annotation("werf.io/resource-policy", &["keep", "skip-delete"]),
    disabled("kustomize.toolkit.fluxcd.io/prune"),
    disabled("kustomize.toolkit.fluxcd.io/reconcile"),
    disabled("fluxcd.controlplane.io/prune"),
    disabled("action.timoni.sh/prune"),
];

impl Mark {
    /// `written` is the value of this mark's annotation, and `label` looks up one of the object's labels.
    pub fn is_set_by<'t>(&self, written: Option<&str>, label: impl Fn(&str) -> &'t str) -> bool {
        let is_wanted = |item: &str| self.values.iter().any(|value| item.trim().eq_ignore_ascii_case(value));
        written.is_some_and(|list| self.values.is_empty() || list.split(',').any(is_wanted))
            || (self.may_be_label && is_wanted(label(self.key)))
    }

    fn is_on(&self, object: &Object<'_>) -> bool {
        let written = object.annotation(self.key);
        self.is_set_by(written.exists().then(|| written.str()), |key| object.label(key).str())
    }
}

/// Whether the object has any applier's keep mark. A teardown spares such an object, whichever applier is in use.
pub fn is_kept(object: &Object<'_>) -> bool {
    MARKS.iter().any(|mark| mark.is_on(object))
}

/// Whether `remover` itself would leave the object in place.
pub fn is_kept_by(object: &Object<'_>, remover: Remover) -> bool {
    MARKS.iter().any(|mark| mark.heeded_by.contains(&remover) && mark.is_on(object))
}
