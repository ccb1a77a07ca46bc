//! A plan in words, for the `plan` command.

use yaml::words::listed;

use super::{
    guard::{Guard, Meant},
    selection::{Scope, Selection, Spare, Usage},
    step::{Step, Verb},
};
use crate::config::{
    Text,
    step::{ALL_FINALIZERS, OnError, OnTimeout},
    teardown::{OnFailedInstall, WhenUnsure},
};

fn listed_texts(texts: &[Text]) -> String {
    listed(&texts.iter().map(Text::to_string).collect::<Vec<_>>())
}

impl Selection {
    /// Such as `services with app=shop in namespace edge, only those with spec.type=LoadBalancer`.
    pub fn in_words(&self) -> String {
        let mut words = self.of.plural.clone();
        let selectors: Vec<String> = self.labels.iter().chain(&self.fields).map(Text::to_string).collect();
        if !self.names.is_empty() {
            words += &format!(" {}", listed_texts(&self.names));
        }
        if !selectors.is_empty() {
            words += &format!(" with {}", selectors.join(","));
        }
        if let Some(release) = &self.release {
            words += &format!(" of the release {release}");
        } else if self.names.is_empty() && selectors.is_empty() {
            words += ": all";
        }
        match &self.scope {
            Scope::Namespace(namespace) => words += &format!(" in namespace {namespace}"),
            Scope::AllNamespaces => words += " in all namespaces",
            Scope::Own | Scope::Cluster => {}
        }
        let mut tests: Vec<String> = self.name_pattern.iter().map(|pattern| format!("a name like {pattern}")).collect();
        tests.extend(self.annotations.iter().map(|(key, value)| format!("the annotation {key}={value}")));
        for (path, value) in &self.field_values {
            let is_secret = self.of.is("", "Secret") && path.to_string().starts_with("data.");
            tests.push(if is_secret { format!("a certain {path}") } else { format!("{path}={value}") });
        }
        if self.only_hooks {
            tests.push("Helm's hook annotation".to_owned());
        }
        if !tests.is_empty() {
            words += &format!(", only those with {}", tests.join(" and "));
        }
        words
    }
}

impl Spare {
    pub fn in_words(&self) -> &'static str {
        match self {
            Self::Kept => "objects with a keep mark",
            Self::KeptByOtherMark => "objects with a keep mark other than Helm's",
            Self::InUse(Usage::Mounted) => "what a workload uses",
            Self::InUse(Usage::HasObjects) => "CRDs that have objects",
            Self::InUse(Usage::HoldsKeptClaim) => "Namespaces that hold a kept PVC",
            Self::Foreign => "objects of other releases",
            Self::Hooks => "the teardown's own hooks",
            Self::Markers => "the teardown's markers",
            Self::HelmRecords => "Helm's release records",
            Self::Defaults => "what Kubernetes puts in every namespace",
            Self::Account => "the Job's account",
            Self::Credentials => "the Job's kubeconfigs and pull secrets",
            Self::LaterKubeconfig(_) => "a kubeconfig of the post-delete Job",
            Self::OwnNamespace => "the Job's namespace",
            Self::Owner(_) => "the owner",
            Self::Older => "what is older than a failed first install",
            Self::NotMeant => "what Helm would leave",
        }
    }
}

impl Guard {
    /// `is_meant` if the Job will be told so, as by `destroy`.
    pub fn in_words(&self, is_meant: bool) -> Vec<String> {
        match self {
            Self::NotRenamed => vec!["fails if the Job was renamed".to_owned()],
            Self::NotMoved(namespace) => vec![format!("fails outside namespace {namespace}")],
            Self::Meant(meant) => {
                let mut lines = if is_meant { Vec::new() } else { meant.in_words() };
                lines.extend(meant.owner.iter().map(|owner| format!("asks the owner: {}", owner.in_words())));
                lines
            }
        }
    }
}

impl Meant {
    fn in_words(&self) -> Vec<String> {
        let mut lines = vec![format!("unless the uninstall is meant, spares {}", Spare::NotMeant.in_words())];
        match self.on_failed_install {
            None => lines.push(format!("spares {}", Spare::Older.in_words())),
            Some(OnFailedInstall::Skip) => lines.push("does nothing after a failed first install".to_owned()),
            Some(OnFailedInstall::Run) => {}
        }
        if self.settings.as_ref().is_some_and(|settings| settings.when_unsure == WhenUnsure::Run) {
            lines.push("takes an uninstall for meant if it cannot tell".to_owned());
        }
        lines
    }
}

impl Step {
    /// What the step does, as pairs of a verb and the rest of a line.
    pub fn in_words(&self) -> Vec<(&'static str, String)> {
        let mut lines = vec![self.work_in_words()];
        if let Some(cluster) = &self.cluster {
            lines.push(("in", format!("the cluster of the kubeconfig in Secret {}", cluster.secret)));
        }
        let mut spared: Vec<&str> = self.spares.iter().map(Spare::in_words).collect();
        if self.verb == Verb::DeleteWithClaims && self.spares_kept() {
            spared.push("DataVolumes whose PVC has a keep mark");
        }
        if !spared.is_empty() {
            lines.push(("spares", listed(&spared)));
        }
        if self.on_timeout != OnTimeout::Fail || self.timeout.is_some() {
            let time = self.timeout.map_or("what the later steps can spare".to_owned(), |timeout| timeout.to_string());
            let then = match self.on_timeout {
                OnTimeout::Fail => "fails",
                OnTimeout::Continue => "goes on",
                OnTimeout::RemoveFinalizers => "removes the finalizers of what remains",
            };
            lines.push(("takes", format!("at most {time}, and then {then}")));
        }
        if !self.waits {
            lines.push(("goes on", "without waiting".to_owned()));
        }
        if self.on_error == OnError::Continue {
            lines.push(("goes on", "after an error".to_owned()));
        }
        lines
    }

    fn work_in_words(&self) -> (&'static str, String) {
        let objects = self.selection.in_words();
        match &self.verb {
            Verb::Delete => ("deletes", objects),
            Verb::DeleteWithClaims => ("deletes", format!("{objects}, and with them their PVCs")),
            Verb::DeleteDependentsFirst => ("deletes", format!("{objects}, dependents first")),
            Verb::RequireAbsent => ("stops at", objects),
            Verb::WaitAbsent => ("awaits", objects),
            Verb::Patch(_) if self.selection.of.is("", "Secret") => {
                ("changes", format!("{objects}, by a withheld patch"))
            }
            Verb::Patch(patch) => ("changes", format!("{objects}, by {}", patch.merge.replace(r"\u007b", "{"))),
            Verb::Suspend => ("suspends", objects),
            Verb::Scale(replicas) => ("scales", format!("{objects}, to {replicas}")),
            Verb::RemoveFinalizers(names) if names[..] == [ALL_FINALIZERS.into()] => {
                ("changes", format!("{objects}, removing their finalizers"))
            }
            Verb::RemoveFinalizers(names) => ("changes", format!("{objects}, removing {}", listed_texts(names))),
            Verb::DrainVolumes => ("deletes", format!("{objects}, and the pods that use them")),
            Verb::PurgeFlux { keep_namespace } => {
                let (namespace, but) =
                    (listed_texts(&self.selection.names), if *keep_namespace { "but not" } else { "and" });
                ("deletes", format!("Flux's controllers, RBAC, CRDs and objects, {but} its namespace {namespace}"))
            }
        }
    }
}
