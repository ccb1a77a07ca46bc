//! The hook objects of a `Teardown`.

use kube::{LOCAL_CONFIG, MARKER, Object, helm};
use serde_json::{Value, json};
use spec::{
    config::{Teardown, teardown::AppliedBy, variables::Variables},
    hooks::{
        HOOK_LABEL, HookSettings, IGNORE_PREFIX, JOB_WEIGHT, Marker,
        runtime::{GENERATED_AS, JOB_NAME, SKIP_REASON},
    },
    plan::{JobPlan, Scope, step_list},
    resolve::{Context, resolve},
};
use yaml::error::{Error, Result};

use crate::{
    pod::{self, Container, variable_from_field, without_nulls},
    rbac::{self, Account, PolicyRule, Role},
};

/// Helm stops at the first hook that is refused, and leaves the earlier ones. So no role is bound until all exist.
const ROLE_WEIGHT: i32 = 5;
const BINDING_WEIGHT: i32 = 6;

/// The objects for plain manifests, and warnings: the markers, then each event's account, RBAC and Job.
pub fn for_manifests(
    config: &Teardown<'_>,
    variables: Variables,
    input: &[Object<'_>],
) -> Result<(Vec<Value>, Vec<Error>)> {
    let context = Context::for_manifests(config, variables, input)?;
    for key in ["globals", "lock"].into_iter().filter(|key| config.node.get(key).exists()) {
        context.warn(config.node.get(key), format!("`{key}` is about a chart's values, and has no effect here"));
    }
    let plan = resolve(config, &context)?;
    if plan.jobs.is_empty() {
        return Ok((Vec::new(), context.warnings.take()));
    }
    let owner_is_helm_release = context.owner.as_ref().is_some_and(|owner| owner.of.is_helm_release());
    let writer = Writer {
        config,
        prints_logs: config.spec.print_logs && context.owner_scope.is_none() && !owner_is_helm_release,
        namespace: context.namespace().to_string(),
        name_prefix: context.name_prefix.to_string(),
        pod: context.pod_settings(),
    };
    let mut objects: Vec<Value> = Marker::ALL.into_iter().map(|marker| writer.marker(marker)).collect();
    for job in &plan.jobs {
        if !context.has_configured_account() {
            objects.extend(writer.account_and_rbac(job));
        }
        objects.push(writer.job(job));
    }
    Ok((objects, context.warnings.take()))
}

/// The annotations that silence the lint rules which would warn of what the steps ask for.
pub fn silenced_rules(job: &JobPlan) -> Vec<(String, &'static str)> {
    let selections = || job.steps.iter().filter(|step| step.cluster.is_none()).map(|step| &step.selection);
    let reason = if selections().any(|selection| selection.is_whole_kind()) {
        "the config asks for all objects of a kind"
    } else if selections().any(|selection| selection.scope == Scope::AllNamespaces) {
        "the config asks for all namespaces"
    } else {
        return Vec::new();
    };
    vec![(format!("{IGNORE_PREFIX}broad-delete"), reason)]
}

struct Writer<'a> {
    config: &'a Teardown<'a>,
    /// Not where Flux can be the installer: it crashes on that annotation, and retries the uninstall for ever.
    prints_logs: bool,
    namespace: String,
    name_prefix: String,
    /// The pods' settings.
    pod: Value,
}

impl Writer<'_> {
    fn namespace_of(&self, scope: &Scope) -> Option<String> {
        match scope {
            Scope::Own => Some(self.namespace.clone()),
            Scope::Namespace(other) => Some(other.to_string()),
            Scope::Cluster | Scope::AllNamespaces => None,
        }
    }

    fn metadata(&self, name: &str, scope: &Scope, (label, value): (&str, &str), mut annotations: Value) -> Value {
        let namespace = self.namespace_of(scope);
        annotations[MARKER] = self.config.marker().into();
        // kpt and kustomize then apply none of it, and `destroy` runs the hooks.
        if self.config.spec.applied_by == Some(AppliedBy::Kubectl) {
            annotations[LOCAL_CONFIG] = "true".into();
        }
        without_nulls(
            json!({"name": name, "namespace": namespace, "labels": {label: value}, "annotations": annotations}),
        )
    }

    fn hook_metadata(&self, name: &str, scope: &Scope, hook: &HookSettings) -> Value {
        let mut annotations = hook.annotations();
        // Argo CD may go on without waiting for the Job, and would then delete the hooks along with the release.
        annotations["argocd.argoproj.io/sync-options"] = "Delete=false".into();
        self.metadata(name, scope, (HOOK_LABEL, hook.events), annotations)
    }

    fn marker_name(&self, marker: Marker) -> String {
        format!("{}-{}", self.name_prefix, marker.ending())
    }

    fn marker(&self, marker: Marker) -> Value {
        let metadata = self.metadata(&self.marker_name(marker), &Scope::Own, marker.label(), marker.annotations());
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"reason": marker.reason()}})
    }

    fn own_account(&self, job: &JobPlan) -> String {
        format!("{}-{}", self.name_prefix, job.event.name())
    }

    fn account_and_rbac(&self, job: &JobPlan) -> Vec<Value> {
        let (events, name) = (job.event.name(), self.own_account(job));
        let metadata = |name: &str, scope: &Scope, weight| {
            self.hook_metadata(name, scope, &HookSettings { events, weight, policies: &helm::POLICIES })
        };
        let mut objects = vec![rbac::service_account(metadata(&name, &Scope::Own, 0))];
        let (account, job_name) =
            (Account { name: &name, namespace: &self.namespace }, step_list::job_name(job, &self.pod));
        let mut bindings = Vec::new();
        for role in rbac::roles(job) {
            let role_name = format!("{name}{}", role.name_ending);
            let last_rules: Vec<PolicyRule> = role.rules_for_last_calls(&role_name, &job_name).collect();
            let rules = last_rules.iter().chain(&role.rules).map(PolicyRule::to_json).collect();
            let [role_object, mut binding] =
                rbac::role_and_binding(metadata(&role_name, &role.scope, ROLE_WEIGHT), rules, account);
            binding["metadata"] = metadata(&role_name, &role.scope, BINDING_WEIGHT);
            objects.push(role_object);
            bindings.push(binding);
        }
        [objects, bindings].concat()
    }

    /// Each as `NAMESPACE/NAME`, that of the Job's own namespace first.
    fn bindings(&self, job: &JobPlan) -> String {
        let mut roles = rbac::roles(job);
        roles.sort_by_key(|role| role.scope != Scope::Own);
        let path = |role: &Role| {
            let namespace = self.namespace_of(&role.scope).unwrap_or_default();
            format!("{namespace}/{}{}", self.own_account(job), role.name_ending)
        };
        roles.iter().map(path).collect::<Vec<_>>().join(" ")
    }

    fn job(&self, job: &JobPlan) -> Value {
        let (events, step_list) = (job.event.name(), step_list::text(job).to_string());
        let name = step_list::job_name(job, &self.pod);
        let (existing_account, own_account) = (self.pod["serviceAccountName"].as_str(), self.own_account(job));
        let container = Container {
            name: "teardown",
            args: vec![step_list],
            env: self.variables(job, &name, existing_account),
            kubeconfig_secrets: job.kubeconfig_secrets().into_iter().map(|(secret, _)| secret.to_string()).collect(),
            account: existing_account.unwrap_or(&own_account),
        };
        let mut settings = self.pod.clone();
        settings["labels"][HOOK_LABEL] = events.into();
        let spec = pod::job_spec(job.deadline().seconds, &settings, container);

        let hook = HookSettings { events, weight: JOB_WEIGHT, policies: &[helm::BEFORE_CREATION, helm::ON_SUCCESS] };
        let mut metadata = self.hook_metadata(&name, &Scope::Own, &hook);
        let annotations = &mut metadata["annotations"];
        if self.prints_logs {
            annotations[helm::LOG_POLICY] = "hook-succeeded,hook-failed".into();
        }
        annotations["kustomize.toolkit.fluxcd.io/substitute"] = "disabled".into();
        if existing_account.is_some() {
            annotations[format!("{IGNORE_PREFIX}missing-dependency")] = "the config names an existing account".into();
        }
        for (key, reason) in silenced_rules(job) {
            annotations[key] = reason.into();
        }
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec})
    }

    fn variables(&self, job: &JobPlan, job_name: &str, existing_account: Option<&str>) -> Vec<Value> {
        let switch = json!({"name": self.marker_name(Marker::SkipSwitch), "key": "reason", "optional": true});
        let mut variables = vec![
            variable_from_field("POD_NAMESPACE", "metadata.namespace"),
            variable_from_field("POD_NAME", "metadata.name"),
            variable_from_field("POD_UID", "metadata.uid"),
            variable_from_field(JOB_NAME, "metadata.labels['job-name']"),
            json!({"name": GENERATED_AS, "value": job_name}),
            json!({"name": SKIP_REASON, "valueFrom": {"configMapKeyRef": switch}}),
        ];
        variables.push(match existing_account {
            Some(account) => json!({"name": "EXISTING_ACCOUNT", "value": account}),
            None => json!({"name": "BINDINGS", "value": self.bindings(job)}),
        });
        let pull_secrets = self.pod["imagePullSecrets"].as_array().into_iter().flatten();
        let pull_secrets: Vec<&str> = pull_secrets.filter_map(|secret| secret["name"].as_str()).collect();
        if !pull_secrets.is_empty() {
            variables.push(json!({"name": "PULL_SECRETS", "value": pull_secrets.join(" ")}));
        }
        variables
    }
}
