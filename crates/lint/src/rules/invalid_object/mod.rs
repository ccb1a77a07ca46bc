mod server_side;

use std::collections::HashSet;

use kube::{helm::WEIGHT, types::RBAC_GROUP};
use yaml::Node;

use crate::{
    Finding, Fix, Rule, Safety, Severity, fixes,
    model::{HookRun, InputObject, Model},
    pod::Pod,
    resources::{Quantity, ResourceRequirement},
};

pub static RULE: Rule = Rule {
    name: "invalid-object",
    severity: Severity::Error,
    summary: "A hook object that the API server refuses.",
    explanation: "\
        Such a fault passes every install. The rule knows a Job's restart policy, a request above its limit, a
        number where a string belongs, a mount without its volume, an incomplete role or binding, and a removed API
        version.

        Helm 4 also refuses a repeated `env` name or pull secret, and a misspelt or misplaced key. That last is a
        warning, since Helm 3 ignores it. The unsafe fix adds a missing `restartPolicy`.",
    faulty: "env: [{name: TRIES, value: 5}]",
    fixed: "env: [{name: TRIES, value: \"5\"}]",
};

/// The `fieldRef` paths that an environment variable can use, besides labels and annotations.
const FIELDS: &str = "metadata.name metadata.namespace metadata.uid spec.nodeName spec.host spec.serviceAccountName \
                      status.hostIP status.hostIPs status.podIP status.podIPs";

/// For each fault: its node, what is wrong, and how to fix it.
#[derive(Default)]
struct ValidationErrors<'t>(Vec<(Node<'t>, String, &'static str)>);

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings: Vec<Finding<'t>> = model.runs.iter().filter_map(|run| restart_policy(model, run)).collect();
    findings.extend(server_side::check(model));
    for (_, object) in model.delete_hooks() {
        let mut faults = ValidationErrors::default();
        faults.of_any_object(object);
        match (object.group, object.kind) {
            ("", "ConfigMap") => faults.need_strings(values(object.node.get("data"))),
            ("", "Secret") => faults.need_strings(values(object.node.get("stringData"))),
            (RBAC_GROUP, "Role" | "ClusterRole") => faults.of_role(object),
            (RBAC_GROUP, "RoleBinding" | "ClusterRoleBinding") => faults.of_binding(object),
            ("batch", "Job") => faults.of_job(object.node.get("spec")),
            _ => {}
        }
        Pod::of(object).inspect(|pod| faults.of_pod(pod));
        findings.extend(faults.0.into_iter().map(|(node, fault, help)| refusal(object, node, &fault).help(help)));
    }
    findings
}

fn refusal<'t>(object: &InputObject<'t>, node: Node<'t>, fault: &str) -> Finding<'t> {
    let message = format!("uninstall will fail: the API server refuses {}, since {fault}", object.title());
    Finding::new(Severity::Error, object, message).at(node, "here")
}

fn restart_policy<'t>(model: &Model<'_, 't>, run: &HookRun<'t>) -> Option<Finding<'t>> {
    let (spec, policy) = (run.pod.spec, run.pod.spec.get("restartPolicy"));
    if !run.is_awaited() && run.job.kind != "CronJob" && !matches!(policy.str(), "" | "Always") {
        let fault = format!("a {}'s restartPolicy must be Always", run.job.kind);
        return Some(refusal(&model.objects[run.job_position], policy, &fault).help("make the hook a Job"));
    }
    if run.job.kind != "Job" || matches!(policy.str(), "Never" | "OnFailure") {
        return None;
    }
    let change = (spec.is_mapping() && !policy.exists())
        .then(|| (spec, spec.insert_first_entry("restartPolicy", &"Never".into())));
    let fix = fixes::if_only_at_uninstall(model, run, Fix::new(Safety::Unsafe, "set restartPolicy to Never", [change]));
    let finding = refusal(&model.objects[run.job_position], policy, "a Job's restartPolicy must be Never or OnFailure");
    Some(finding.help("set `restartPolicy: Never` in the pod's spec").fix(fix))
}

fn values(mapping: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    mapping.entries().into_iter().filter(|(key, _)| key.str() != WEIGHT).map(|(_, value)| value)
}

fn is_empty(list: Node<'_>) -> bool {
    list.items().next().is_none()
}

impl<'t> ValidationErrors<'t> {
    fn add_if(&mut self, is_faulty: bool, node: Node<'t>, fault: &str, help: &'static str) {
        if is_faulty {
            self.0.push((node, fault.to_owned(), help));
        }
    }

    fn need_strings(&mut self, nodes: impl IntoIterator<Item = Node<'t>>) {
        for node in nodes {
            self.add_if(!node.is_null() && !node.is_string(), node, "this must be a string", "put it in quotes");
        }
    }

    fn need_numbers(&mut self, holder: Node<'t>, keys: &[&str]) {
        for node in keys.iter().map(|key| holder.get(key)).filter(|node| !node.is_null()) {
            let is_faulty = node.to_value().as_f64().is_none_or(|number| number < 0.0 || number.fract() != 0.0);
            self.add_if(is_faulty, node, "this must be a whole number, and not below 0", "write one without quotes");
        }
    }

    fn need_lists(&mut self, holder: Node<'t>, keys: &[&str]) {
        for node in keys.iter().map(|key| holder.get(key)) {
            self.add_if(!node.is_null() && !node.is_sequence(), node, "this must be a list", "write it as one");
        }
    }

    fn of_metadata(&mut self, metadata: Node<'t>) {
        self.need_strings(values(metadata.get("labels")).chain(values(metadata.get("annotations"))));
    }

    fn of_any_object(&mut self, object: &InputObject<'t>) {
        let version = object.node.get("apiVersion");
        if let Some(since) = kube::types::removed_in(version.str()) {
            self.add_if(true, version, &format!("Kubernetes {since} removed its version"), "use the current version");
        }
        self.of_metadata(object.node.get("metadata"));
    }

    fn of_role(&mut self, role: &InputObject<'t>) {
        self.need_lists(role.node, &["rules"]);
        for rule in role.node.get("rules").items() {
            let is_for_urls = !is_empty(rule.get("nonResourceURLs"));
            let needed: &[&str] = if is_for_urls { &["verbs"] } else { &["apiGroups", "resources", "verbs"] };
            if let Some(key) = needed.iter().find(|key| is_empty(rule.get(key))) {
                let help = "list at least one; the core group is written \"\"";
                self.add_if(true, rule.get(key), &format!("a rule has no list of {key}"), help);
            }
            self.add_if(
                is_for_urls && role.kind == "Role",
                rule,
                "a Role cannot have nonResourceURLs",
                "use a ClusterRole",
            );
        }
    }

    fn of_binding(&mut self, binding: &InputObject<'t>) {
        let (role, is_cluster_wide) = (binding.node.get("roleRef"), binding.kind == "ClusterRoleBinding");
        let is_bindable =
            role.get("kind").str() == "ClusterRole" || (role.get("kind").str() == "Role" && !is_cluster_wide);
        let help = "a ClusterRoleBinding takes a ClusterRole, and a RoleBinding that or a Role";
        self.add_if(!is_bindable, role.get("kind"), "it cannot refer to that kind of role", help);
        let has_group = matches!(role.get("apiGroup").str(), "" | RBAC_GROUP);
        self.add_if(!has_group, role.get("apiGroup"), "a role is in no such group", "write rbac.authorization.k8s.io");
        for account in binding.node.get("subjects").items().filter(|own| own.get("kind").str() == "ServiceAccount") {
            let (namespace, group) = (account.get("namespace"), account.get("apiGroup"));
            self.add_if(
                is_cluster_wide && namespace.str().is_empty(),
                namespace,
                "its account has no namespace",
                "add it",
            );
            self.add_if(!group.str().is_empty(), group, "an account is in no API group", "remove `apiGroup`");
        }
    }

    fn of_job(&mut self, spec: Node<'t>) {
        self.need_numbers(
            spec,
            &["backoffLimit", "activeDeadlineSeconds", "ttlSecondsAfterFinished", "completions", "parallelism"],
        );
        self.of_metadata(spec.at("template.metadata"));
        let policy = spec.at("template.spec.restartPolicy");
        let conflicts = spec.get("podFailurePolicy").is_mapping() && policy.str() == "OnFailure";
        self.add_if(conflicts, policy, "a podFailurePolicy needs the restartPolicy Never", "set that");
        let selects = !spec.get("selector").entries().is_empty() && spec.get("manualSelector").as_bool() != Some(true);
        self.add_if(selects, spec.get("selector"), "a Job's selector is generated", "remove it");
    }

    fn of_pod(&mut self, pod: &Pod<'t>) {
        let containers = pod.spec.get("containers");
        self.add_if(
            is_empty(containers),
            containers,
            "its pod has no list of containers",
            "add one, or check the indentation",
        );
        self.need_lists(pod.spec, &["volumes", "tolerations", "imagePullSecrets"]);
        self.need_strings(values(pod.spec.get("nodeSelector")));
        self.need_numbers(pod.spec.get("securityContext"), &["runAsUser", "runAsGroup", "fsGroup"]);
        for secret in pod.spec.get("imagePullSecrets").items() {
            self.add_if(secret.text().is_some(), secret, "a pull secret must be a map", "write `name: …`");
        }
        for toleration in pod.spec.get("tolerations").items().filter(|own| own.get("operator").str() == "Exists") {
            let value = toleration.get("value");
            self.add_if(!value.str().is_empty(), value, "a toleration with Exists takes no value", "remove it");
        }
        let volumes: HashSet<&str> = pod.spec.get("volumes").items().map(|volume| volume.get("name").str()).collect();
        let mut names = HashSet::new();
        for container in pod.containers() {
            let name = container.get("name");
            self.add_if(!names.insert(name.str()), name, "two containers have this name", "rename one");
            for mount in container.get("volumeMounts").items().map(|mount| mount.get("name")) {
                self.add_if(
                    !volumes.contains(mount.str()),
                    mount,
                    "its pod has no volume of this name",
                    "add the volume",
                );
            }
            self.of_container(container);
        }
    }

    fn of_container(&mut self, container: Node<'t>) {
        let (image, pulling) = (container.get("image"), container.get("imagePullPolicy"));
        self.add_if(image.str().is_empty(), image, "a container has no image", "give it one");
        let is_policy = matches!(pulling.str(), "" | "Always" | "IfNotPresent" | "Never");
        self.add_if(!is_policy, pulling, "there is no such pull policy", "use Always, IfNotPresent or Never");
        self.need_lists(container, &["command", "args", "env", "envFrom", "volumeMounts"]);
        self.need_strings(container.get("command").items().chain(container.get("args").items()));
        self.need_numbers(container.get("securityContext"), &["runAsUser", "runAsGroup"]);
        for variable in container.get("env").items() {
            self.need_strings([variable.get("value")]);
            let field = variable.at("valueFrom.fieldRef.fieldPath");
            let is_field = field.str().ends_with("']") || FIELDS.split(' ').any(|known| known == field.str());
            self.add_if(field.exists() && !is_field, field, "a variable cannot have this field", "check its spelling");
            let has_both = !variable.get("value").str().is_empty() && variable.get("valueFrom").is_mapping();
            self.add_if(has_both, variable.get("value"), "a variable has both `value` and `valueFrom`", "remove one");
        }
        for (resource, node) in
            ["requests", "limits"].iter().flat_map(|key| container.get("resources").get(key).entries())
        {
            self.add_if(
                !node.is_null() && Quantity::of(node).is_none(),
                node,
                "this is not a quantity",
                "write one such as 100m or 64Mi",
            );
            if let ResourceRequirement { request: Some(request), limit: Some(limit) } =
                ResourceRequirement::of(container, resource.str(), &[])
            {
                let fault = format!(
                    "its request of {} {} is above the limit of {}",
                    request.node.str(),
                    resource.str(),
                    limit.node.str()
                );
                self.add_if(
                    request.node == node && request.value > limit.value,
                    node,
                    &fault,
                    "raise the limit, or lower the request",
                );
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use spec::config::teardown::AppliedBy;

    use crate::{Safety::*, rules::case::*};

    #[test]
    fn every_listed_change_is_judged_as_the_api_server_does() {
        for line in include_str!("../invalid_objects.tsv").lines().skip(1) {
            let line = line.replace("\\n", "\n");
            let [verdict, old, new] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
            let verdicts = hook().with(old, new).verdicts();
            assert_eq!(verdicts.contains(&"invalid-object:error".to_owned()), verdict == "bad", "{line}: {verdicts:?}");
        }
    }

    #[test]
    fn a_key_at_the_wrong_depth() {
        hook().pod("backoffLimit: 1").finds("invalid-object:warning").says("move it to the Job's spec");
        hook().pod("hostNetwrk: true").finds("invalid-object:warning").says("did you mean `hostNetwork`?");
        hook().with("runAsUser: 1000", "runAsUser: 1000, privileged: false").finds("invalid-object:warning");
        hook().with("command:", "tolerations: []\n        command:").finds("invalid-object:warning");
        hook().pod("newerField: 1").finds("");
    }

    #[test]
    fn a_repeated_key_of_a_list() {
        let with_env =
            |second| hook().with("command:", &format!("env: [{{name: A}}, {{name: {second}}}]\n        command:"));
        with_env("A").finds("invalid-object:error").says("Helm 4").under(Some(AppliedBy::Argocd)).finds("");
        with_env("B").finds("");
        hook().pod("imagePullSecrets: [{name: a}, {name: a}]").finds("invalid-object:error");
    }

    #[test]
    fn a_daemon_set_must_restart() {
        hook()
            .with("batch/v1\nkind: Job", "apps/v1\nkind: DaemonSet")
            .with("  backoffLimit: 0\n  activeDeadlineSeconds: 240\n", "")
            .finds("hook-order:warning invalid-object:error")
            .says("must be Always");
    }

    #[test]
    fn a_missing_restart_policy_is_added() {
        hook()
            .with("      restartPolicy: Never\n", "")
            .finds("invalid-object:error")
            .fixes_to(Unsafe, "restartPolicy: Never")
            .finds("");
    }
}
