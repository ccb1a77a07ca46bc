//! The marks that tell an applier to leave an object in place. The generator, the scripts and the linter all read them
//! from this table.

use crate::Object;

/// An applier that runs delete hooks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remover {
    Helm,
    ArgoCd,
}

pub enum Wanted {
    Any,
    /// This value, ignoring case, as Flux compares it.
    Word(&'static str),
    /// One item of a comma-separated list, ignoring white space.
    Item(&'static str),
}

pub struct Mark {
    pub annotation: &'static str,
    pub value: Wanted,
    heeded_by: &'static [Remover],
}

/// Flux accepts this mark as a label too.
pub const FLUX_PRUNE: (&str, &str) = ("kustomize.toolkit.fluxcd.io/prune", "disabled");

pub const MARKS: [Mark; 5] = [
    Mark { annotation: "helm.sh/resource-policy", value: Wanted::Any, heeded_by: &[Remover::Helm, Remover::ArgoCd] },
    Mark {
        annotation: "argocd.argoproj.io/sync-options",
        value: Wanted::Item("Delete=false"),
        heeded_by: &[Remover::ArgoCd],
    },
    Mark { annotation: FLUX_PRUNE.0, value: Wanted::Word(FLUX_PRUNE.1), heeded_by: &[] },
    Mark { annotation: "cli-utils.sigs.k8s.io/on-remove", value: Wanted::Word("keep"), heeded_by: &[] },
    Mark { annotation: "client.lifecycle.config.k8s.io/deletion", value: Wanted::Word("detach"), heeded_by: &[] },
];

impl Mark {
    /// `written` is the value of this mark's annotation, and `label` looks up one of the object's labels.
    pub fn is_set_by<'t>(&self, written: Option<&str>, label: impl Fn(&str) -> &'t str) -> bool {
        let is_label = || self.annotation == FLUX_PRUNE.0 && label(FLUX_PRUNE.0).eq_ignore_ascii_case(FLUX_PRUNE.1);
        let text = written.unwrap_or("");
        match self.value {
            Wanted::Any => written.is_some(),
            Wanted::Word(word) => text.eq_ignore_ascii_case(word) || is_label(),
            Wanted::Item(item) => text.split(',').any(|own| own.trim().eq_ignore_ascii_case(item)),
        }
    }

    fn is_on(&self, object: &Object<'_>) -> bool {
        let written = object.annotation(self.annotation);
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
