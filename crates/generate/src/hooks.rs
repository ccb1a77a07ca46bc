//! The hook objects of a `Teardown`.

use kube::{LOCAL_CONFIG, MARKER, Object, helm};
use serde_json::{Value, json};
use spec::{
    config::{Condition, Teardown, teardown::AppliedBy, variables::Variables},
    hooks::{
        HOOK_LABEL, HookSettings, IGNORE_PREFIX, JOB_WEIGHT, Marker,
        runtime::{GENERATED_AS, JOB_NAME, SKIP_REASON},
    },
    plan::{Check, JobPlan, Plan, Scope, Step, step_list},
    resolve::{Context, resolve},
};
use yaml::error::{Error, Result};

use crate::{
    pod::{self, Container, variable_from_field, without_nulls},
    rbac::{self, Account, PolicyRule},
};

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
    let writer = Writer {
        config,
        namespace: context.namespace().to_string(),
        name_prefix: context.name_prefix.to_string(),
        pod: context.pod_settings(),
    };
    let mut objects: Vec<Value> = markers(&plan).into_iter().map(|(marker, _)| writer.marker(marker)).collect();
    for job in &plan.jobs {
        if !context.has_configured_account() {
            objects.extend(writer.account_and_rbac(job));
        }
        objects.push(writer.job(job));
    }
    Ok((objects, context.warnings.take()))
}

/// The marker ConfigMaps that the plan's Jobs read, each with when it is needed. The skip switch is first.
pub fn markers(plan: &Plan) -> Vec<(Marker, Condition)> {
    let checks_install = |job: &JobPlan| job.checks().any(|check| matches!(check, Check::InstallSucceeded { .. }));
    let for_install = if plan.jobs.iter().any(checks_install) { plan.when() } else { Condition::NEVER };
    let reads_sample = |step: &&Step| step.selection.release.is_some() && step.cluster.is_none();
    let for_sample = plan.jobs.iter().flat_map(|job| &job.steps).filter(reads_sample).map(|step| step.when.clone());
    let for_live = plan.jobs.iter().filter_map(|job| {
        let guard = job.guards.iter().find(|guard| guard.check == Check::ReleaseRemoved)?;
        Some(Condition::all([job.when(), guard.when.clone()]))
    });
    let mut markers = vec![
        (Marker::SkipSwitch, plan.when()),
        (Marker::InstallBegun, for_install.clone()),
        (Marker::Installed, for_install),
        (Marker::Sample, Condition::any(for_sample)),
        (Marker::Live, Condition::any(for_live)),
    ];
    markers.retain(|(_, when)| *when != Condition::NEVER);
    markers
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
    namespace: String,
    name_prefix: String,
    /// The pods' settings.
    pod: Value,
}

impl Writer<'_> {
    fn metadata(&self, name: &str, scope: &Scope, (label, value): (&str, &str), hook: Option<HookSettings>) -> Value {
        let namespace = match scope {
            Scope::Own => Some(self.namespace.clone()),
            Scope::Namespace(other) => Some(other.to_string()),
            Scope::Cluster | Scope::AllNamespaces => None,
        };
        let mut annotations = hook.map_or(json!({}), |HookSettings { events, weight, policies }| {
            json!({
                helm::HOOK: events,
                helm::WEIGHT: weight.to_string(),
                helm::DELETE_POLICY: policies.join(","),
                // Flux's kustomize-controller knows no hooks, and would apply this one.
                "kustomize.toolkit.fluxcd.io/ssa": "Ignore",
            })
        });
        annotations[MARKER] = self.config.marker().into();
        // kpt and kustomize then apply none of it, and `destroy` runs the hooks.
        if self.config.spec.applied_by == Some(AppliedBy::Kubectl) {
            annotations[LOCAL_CONFIG] = "true".into();
        }
        without_nulls(
            json!({"name": name, "namespace": namespace, "labels": {label: value}, "annotations": annotations}),
        )
    }

    fn marker_name(&self, marker: Marker) -> String {
        format!("{}-{}", self.name_prefix, marker.ending())
    }

    fn marker(&self, marker: Marker) -> Value {
        let metadata = self.metadata(&self.marker_name(marker), &Scope::Own, marker.label(), marker.hook_settings());
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"reason": marker.reason()}})
    }

    fn own_account(&self, job: &JobPlan) -> String {
        format!("{}-{}", self.name_prefix, job.event.name())
    }

    fn account_and_rbac(&self, job: &JobPlan) -> Vec<Value> {
        let (events, name) = (job.event.name(), self.own_account(job));
        let metadata = |name: &str, scope: &Scope, weight| {
            self.metadata(
                name,
                scope,
                (HOOK_LABEL, events),
                Some(HookSettings { events, weight, policies: &helm::POLICIES }),
            )
        };
        let mut objects = vec![rbac::service_account(metadata(&name, &Scope::Own, 0))];
        for role in rbac::roles(job) {
            let metadata = metadata(&format!("{name}{}", role.name_ending), &role.scope, 5);
            let rules = role.rules.iter().map(PolicyRule::to_json).collect();
            objects.extend(rbac::role_and_binding(
                metadata,
                rules,
                Account { name: &name, namespace: &self.namespace },
            ));
        }
        objects
    }

    fn job(&self, job: &JobPlan) -> Value {
        let (events, step_list) = (job.event.name(), step_list::text(job).to_string());
        let name = step_list::job_name(job, &self.pod);
        let (existing_account, own_account) = (self.pod["serviceAccountName"].as_str(), self.own_account(job));
        let container = Container {
            name: "teardown",
            args: vec![step_list],
            env: self.variables(&name, existing_account),
            kubeconfig_secrets: job.kubeconfig_secrets().into_iter().map(|(secret, _)| secret.to_string()).collect(),
            account: existing_account.unwrap_or(&own_account),
            needs_token: !job.api_calls().is_empty(),
        };
        let mut settings = self.pod.clone();
        settings["labels"][HOOK_LABEL] = events.into();
        let spec = pod::job_spec(job.deadline().seconds, &settings, container);

        let hook = HookSettings { events, weight: JOB_WEIGHT, policies: &[helm::BEFORE_CREATION, helm::ON_SUCCESS] };
        let mut metadata = self.metadata(&name, &Scope::Own, (HOOK_LABEL, events), Some(hook));
        let annotations = &mut metadata["annotations"];
        // Not by default: Flux's helm-controller crashes on this annotation, and retries the uninstall for ever.
        if self.config.spec.print_logs {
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

    fn variables(&self, job_name: &str, existing_account: Option<&str>) -> Vec<Value> {
        let switch = json!({"name": self.marker_name(Marker::SkipSwitch), "key": "reason", "optional": true});
        let mut variables = vec![
            variable_from_field("POD_NAMESPACE", "metadata.namespace"),
            variable_from_field("POD_NAME", "metadata.name"),
            variable_from_field("POD_UID", "metadata.uid"),
            variable_from_field(JOB_NAME, "metadata.labels['job-name']"),
            json!({"name": GENERATED_AS, "value": job_name}),
            json!({"name": SKIP_REASON, "valueFrom": {"configMapKeyRef": switch}}),
        ];
        if let Some(account) = existing_account {
            variables.push(json!({"name": "EXISTING_ACCOUNT", "value": account}));
        }
        variables
    }
}
