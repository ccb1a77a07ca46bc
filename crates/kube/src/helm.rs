//! How Helm reads a hook's annotations.
//!
//! Mirrors <https://github.com/helm/helm/blob/v4.2.0/pkg/release/v1/util/manifest_sorter.go>.

use crate::Object;

/// How long Helm waits for a hook, unless it is told otherwise.
pub const HELM_TIMEOUT: crate::Duration = crate::Duration { seconds: 300 };

pub const HOOK: &str = "helm.sh/hook";
pub const WEIGHT: &str = "helm.sh/hook-weight";
pub const DELETE_POLICY: &str = "helm.sh/hook-delete-policy";
pub const LOG_POLICY: &str = "helm.sh/hook-output-log-policy";
pub const RELEASE_NAME: &str = "meta.helm.sh/release-name";

pub const ARGO_CD_HOOK: &str = "argocd.argoproj.io/hook";
pub const ARGO_CD_DELETE_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";

pub const BEFORE_CREATION: &str = "before-hook-creation";
pub const ON_SUCCESS: &str = "hook-succeeded";
pub const ON_FAILURE: &str = "hook-failed";
pub const POLICIES: [&str; 3] = [BEFORE_CREATION, ON_SUCCESS, ON_FAILURE];

pub const EVENTS: [&str; 10] = [
    "pre-install",
    "post-install",
    "pre-upgrade",
    "post-upgrade",
    "pre-rollback",
    "post-rollback",
    "pre-delete",
    "post-delete",
    "test",
    "test-success",
];
pub const INSTALL_EVENTS: [&str; 4] = ["pre-install", "post-install", "pre-upgrade", "post-upgrade"];

/// The two moments of an uninstall at which hooks run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Event {
    PreDelete,
    PostDelete,
}

impl Event {
    pub const BOTH: [Self; 2] = [Self::PreDelete, Self::PostDelete];

    pub fn name(self) -> &'static str {
        match self {
            Self::PreDelete => "pre-delete",
            Self::PostDelete => "post-delete",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Hook {
    pub events: Vec<String>,
    pub weight: i64,
    /// The delete policies, or Helm's default if none is written.
    pub policies: Vec<String>,
    /// The hook was read from Argo CD's own annotations.
    pub is_argo_cds: bool,
}

impl Hook {
    pub fn of(object: &Object<'_>) -> Option<Self> {
        let events = object.annotation(HOOK);
        events.exists().then(|| Self {
            events: words(events.str()),
            weight: object.annotation(WEIGHT).str().parse().unwrap_or(0),
            policies: match object.annotation(DELETE_POLICY) {
                policies if policies.exists() => words(policies.str()),
                _ => vec![BEFORE_CREATION.to_owned()],
            },
            is_argo_cds: false,
        })
    }

    /// Like [`Self::of`]. If only Argo CD's annotation makes the object a delete hook, that hook is translated to
    /// Helm's terms.
    pub fn of_any_applier(object: &Object<'_>) -> Option<Self> {
        let helms = Self::of(object);
        if helms.as_ref().is_some_and(|hook| Event::BOTH.iter().any(|event| hook.runs_at(event.name()))) {
            return helms;
        }
        Self::of_argo_cd(object).or(helms)
    }

    fn of_argo_cd(object: &Object<'_>) -> Option<Self> {
        let in_helms_words = |key: &str, table: &[(&str, &str)]| -> Vec<String> {
            let written = words(object.annotation(key).text().unwrap_or_default());
            let translated = |word: &String| table.iter().find(|(argo, _)| word == argo).map(|(_, helm)| *helm);
            written.iter().filter_map(translated).map(str::to_owned).collect()
        };
        object.annotation(ARGO_CD_HOOK).text()?;
        let events = in_helms_words(ARGO_CD_HOOK, &[("predelete", "pre-delete"), ("postdelete", "post-delete")]);
        let mut policies =
            in_helms_words(ARGO_CD_DELETE_POLICY, &[("hooksucceeded", ON_SUCCESS), ("hookfailed", ON_FAILURE)]);
        // Argo CD heeds Helm's policies too.
        policies.extend(words(object.annotation(DELETE_POLICY).str()).into_iter().filter(|word| word == ON_SUCCESS));
        policies.push(BEFORE_CREATION.to_owned());
        // Argo CD creates all hooks at once, so a Job can rely on the other hook objects. A higher weight models that.
        let weight = i64::from(object.is_job_or_pod());
        (!events.is_empty()).then_some(Self { events, weight, policies, is_argo_cds: true })
    }

    pub fn runs_at(&self, event: &str) -> bool {
        self.events.iter().any(|own| own == event)
    }

    /// Whether Helm runs this hook at an uninstall.
    pub fn runs_at_uninstall(&self) -> bool {
        self.unknown_event().is_none() && Event::BOTH.iter().any(|event| self.runs_at(event.name()))
    }

    /// The first event that Helm does not know. One such event makes Helm drop the object.
    pub fn unknown_event(&self) -> Option<&str> {
        self.events.iter().map(String::as_str).find(|event| !EVENTS.contains(event))
    }

    pub fn has_policy(&self, policy: &str) -> bool {
        self.policies.iter().any(|own| own == policy)
    }

    /// Whether an install or upgrade that succeeds leaves this object in the cluster.
    pub fn outlives_install(&self) -> bool {
        INSTALL_EVENTS.iter().any(|event| self.runs_at(event)) && !self.has_policy(ON_SUCCESS)
    }
}

/// The items of a comma-separated annotation, trimmed and in lower case. Empty items are kept, as Helm keeps them.
pub fn words(list: &str) -> Vec<String> {
    list.split(',').map(|word| word.trim().to_lowercase()).collect()
}
