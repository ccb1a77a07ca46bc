//! The hook objects of a `Teardown`.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    Context, HOOK_LABEL, IGNORE_PREFIX, MARKER,
    pod::{self, Container},
    rights::{self, Scope},
    script::{self, KUBECONFIGS, Script},
};
use crate::{
    config::{
        Duration, Teardown,
        step::{OnTimeout, Step},
        variables::FIELD,
    },
    error::Result,
    kube::helm::{self, Event},
};

const DEFAULT_TIMEOUT: Duration = Duration { seconds: 240 };
/// How long Helm waits for a hook, unless it is told otherwise.
pub const HELM_TIMEOUT: Duration = Duration { seconds: 300 };
/// Between the script's budget and the Job's deadline: time to start, and to report before the pod is killed.
const DEADLINE_MARGIN: u64 = 45;

const LOG_POLICY: &str = "helm.sh/hook-output-log-policy";
const LOGGED_OUTCOMES: &str = "hook-succeeded,hook-failed";
const OWN_ACCOUNT: &str = "the config names an existing account";
const SKIP_REASON: &str = "these hooks were applied as ordinary objects, and only an uninstall may delete";

pub(super) fn short_hash(text: &str) -> String {
    format!("{:.8x}", Sha256::digest(text))
}

/// What every name starts with. The hash keeps names apart when they are cut, and across namespaces.
pub fn stem(release: &str, namespace: &str, config: &str) -> String {
    let readable: String = format!("{release}-{config}").replace('.', "-").chars().take(32).collect();
    format!("{}-{}", readable.trim_end_matches('-'), short_hash(&format!("{namespace}/{release}/{config}")))
}

/// The skip switch, then each event's account, RBAC and Job. `settings` are the pods'.
pub fn generate(config: &Teardown<'_>, context: &Context<'_>, stem: &str, settings: &Value) -> Result<Vec<Value>> {
    let budget = config.spec.timeout.unwrap_or(DEFAULT_TIMEOUT);
    if budget > DEFAULT_TIMEOUT {
        let needed = Duration { seconds: (budget.seconds + DEADLINE_MARGIN).next_multiple_of(60) };
        let needed = if needed.seconds < 86_400 { needed.to_string() } else { format!("{}s", needed.seconds) };
        let message =
            format!("Helm waits {HELM_TIMEOUT} for a hook, start-up included; use `helm uninstall --timeout {needed}`");
        context.warn(config.node.get("timeout"), message);
    }
    let writer = Writer { config, context, switch: format!("{stem}-skip") };
    let mut objects = Vec::new();
    for event in Event::BOTH {
        let Some(script) = script::write(event, config.steps(event), budget, &writer.switch, context)? else {
            continue;
        };
        let name = format!("{stem}-{}", event.name());
        if !context.pod.contains_key("serviceAccountName") {
            objects.extend(writer.account_and_rbac(event, &name, &script));
        }
        objects.push(writer.job(event, &name, &script, budget, settings));
    }
    if !objects.is_empty() {
        objects.insert(0, writer.skip_switch());
    }
    Ok(objects)
}

struct Writer<'a> {
    config: &'a Teardown<'a>,
    context: &'a Context<'a>,
    switch: String,
}

impl Writer<'_> {
    fn metadata(&self, name: &str, scope: &Scope, event: &str, weight: u32, policies: &[&str]) -> Value {
        let mut metadata = json!({"name": name});
        match scope {
            Scope::Own => metadata["namespace"] = self.context.namespace().into(),
            Scope::Namespace(other) => metadata["namespace"] = other.as_str().into(),
            Scope::Cluster => {}
        }
        metadata["labels"] = json!({HOOK_LABEL: event});
        metadata["annotations"] = json!({
            helm::HOOK: event,
            helm::WEIGHT: weight.to_string(),
            helm::DELETE_POLICY: policies.join(","),
            // A pipeline that follows the chart must not take the chart's hooks for its own earlier output.
            MARKER: format!("{}/{}", if self.context.is_chart() { "Chart" } else { "Teardown" }, self.config.name),
        });
        metadata
    }

    /// Helm and Argo CD never leave this in a cluster. Every plain applier does, and then the Jobs do nothing.
    fn skip_switch(&self) -> Value {
        let metadata = self.metadata(&self.switch, &Scope::Own, "post-rollback", 1_000_000, &helm::POLICIES);
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"reason": SKIP_REASON}})
    }

    fn account_and_rbac(&self, event: Event, name: &str, script: &Script) -> Vec<Value> {
        let metadata =
            |name: &str, scope: &Scope, weight| self.metadata(name, scope, event.name(), weight, &helm::POLICIES);
        let mut objects =
            vec![json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata(name, &Scope::Own, 0)})];
        for (index, (scope, rules)) in script.rights.rules().enumerate() {
            // Two namespaces of a chart's config can turn out to be the same one.
            let role = if matches!(scope, Scope::Namespace(_)) { format!("{name}-{index}") } else { name.to_owned() };
            let account = (name, self.context.namespace());
            objects.extend(rights::role_and_binding(&metadata(&role, scope, 5), &rules, account));
        }
        objects
    }

    fn job(&self, event: Event, name: &str, script: &Script, budget: Duration, settings: &Value) -> Value {
        let mut env = vec![
            pod::from_field("POD_NAMESPACE", "metadata.namespace"),
            json!({"name": "SKIP_REASON", "valueFrom": {"configMapKeyRef": {"name": self.switch, "key": "reason", "optional": true}}}),
        ];
        if script.text.contains("$POD_UID") {
            env.extend([pod::from_field("POD_NAME", "metadata.name"), pod::from_field("POD_UID", "metadata.uid")]);
        }
        let mut settings = settings.clone();
        let account = if self.context.is_chart() {
            let labels = format!("{FIELD}set (deepCopy $pod.labels) \"{HOOK_LABEL}\" \"{}\"", event.name());
            settings["labels"] = labels.into();
            format!("{FIELD}$account | default (print $stem \"-{}\")", event.name())
        } else {
            settings["labels"][HOOK_LABEL] = event.name().into();
            self.context.existing_account().unwrap_or_else(|| name.to_owned())
        };
        let secrets =
            script.secrets.iter().enumerate().map(|(index, name)| (name.clone(), format!("{KUBECONFIGS}/{index}")));
        let container = Container {
            name: "teardown",
            script: &script.text,
            env,
            secrets: secrets.collect(),
            account: account.into(),
            needs_token: !script.rights.is_empty(),
        };
        let template = pod::template(&settings, container);
        // An applier cannot change a Job, so a changed pod needs a new name.
        let name = if self.context.is_chart() {
            name.to_owned()
        } else {
            format!("{name}-{}", short_hash(&template.to_string()))
        };
        let mut metadata =
            self.metadata(&name, &Scope::Own, event.name(), 10, &[helm::BEFORE_CREATION, helm::ON_SUCCESS]);
        let annotations = &mut metadata["annotations"];
        // Flux's helm-controller crashes on this annotation, and then retries the uninstall for ever.
        if self.context.is_chart() {
            annotations[LOG_POLICY] = format!("{FIELD}and $printLogs \"{LOGGED_OUTCOMES}\"").into();
        } else if self.config.spec.print_logs {
            annotations[LOG_POLICY] = LOGGED_OUTCOMES.into();
        }
        annotations["kustomize.toolkit.fluxcd.io/substitute"] = "disabled".into();
        if self.context.is_chart() {
            annotations[format!("{IGNORE_PREFIX}missing-dependency")] =
                format!("{FIELD}and $account \"{OWN_ACCOUNT}\"").into();
        } else if self.context.existing_account().is_some() {
            annotations[format!("{IGNORE_PREFIX}missing-dependency")] = OWN_ACCOUNT.into();
        }
        for (rule, reason) in silenced_rules(self.config.steps(event)) {
            annotations[format!("{IGNORE_PREFIX}{rule}")] = reason.into();
        }
        let spec =
            json!({"backoffLimit": 0, "activeDeadlineSeconds": budget.seconds + DEADLINE_MARGIN, "template": template});
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec})
    }
}

/// The lint rules that warn of what the steps ask for.
fn silenced_rules(steps: &[Step<'_>]) -> impl Iterator<Item = (&'static str, &'static str)> {
    let takes_all = steps.iter().any(|step| step.options.all);
    let goes_on = steps.iter().any(|step| step.options.on_timeout == OnTimeout::Continue);
    let broad = takes_all.then_some(("broad-delete", "the config asks for all objects of a kind"));
    broad.into_iter().chain(goes_on.then_some(("swallowed-error", "the config asks to continue after a timeout")))
}
