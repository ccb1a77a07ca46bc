//! One test's namespace, chart and Helm.

use std::{
    collections::BTreeSet,
    process::Command,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use serde_json::{Value, json};

use super::{Call, Fault, Plane, Proxy, eventually};
use crate::support::{Folder, Ran, Run, documents, items, name_of, teardown, text};

pub struct Scenario {
    pub plane: Arc<Plane>,
    /// It enforces the restricted Pod Security level.
    pub namespace: String,
    pub folder: Folder,
    pub helm: &'static str,
}

impl Scenario {
    pub fn new(helm: &'static str) -> Self {
        Self::on(Plane::shared(), helm)
    }

    pub fn on(plane: Arc<Plane>, helm: &'static str) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let namespace = format!("test-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let metadata = json!({"name": namespace, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}});
        plane.api.create("/api/v1/namespaces", &json!({"metadata": metadata})).unwrap();
        Self { plane, namespace, folder: Folder::new(), helm }
    }

    /// Has `kubectl logs` work in this namespace.
    pub fn with_logs(self) -> Self {
        self.plane.serve_logs(&self.namespace);
        self
    }

    /// A shell in the test's folder, whose kubectl is the administrator's.
    pub fn shell(&self, script: &str) -> Command {
        let mut shell = self.as_administrator(self.folder.command("sh", "-c"));
        shell.arg(script);
        shell
    }

    /// krm-teardown, whose kubectl is the administrator's.
    pub fn cli(&self, words: &str) -> Command {
        self.as_administrator(self.folder.cli(words))
    }

    fn as_administrator(&self, mut command: Command) -> Command {
        command.env("KUBECONFIG", self.plane.folder.path("kubeconfig")).env("HOME", self.folder.path(""));
        command
    }

    /// Another namespace of the same cluster.
    pub fn neighbour(&self) -> Self {
        Self::on(self.plane.clone(), self.helm)
    }

    /// From now on this namespace's pods reach the API server through a proxy, whose faults `rule` decides.
    pub fn inject(&self, rule: impl FnMut(&Call) -> Option<Fault> + Send + 'static) -> Proxy {
        let proxy = Proxy::start(&self.plane, rule);
        self.plane.proxied.lock().unwrap().insert(self.namespace.clone(), proxy.port);
        proxy
    }

    /// Has the API server refuse `operation` on this namespace's `resource`, unless the CEL expression `allowed` holds.
    pub fn refuse(&self, operation: &str, resource: &str, allowed: &str, message: &str) {
        let (path, metadata) = ("/apis/admissionregistration.k8s.io/v1", json!({"name": self.namespace}));
        let rule =
            json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": [operation], "resources": [resource]});
        let spec = json!({"validations": [{"expression": allowed, "message": message}], "matchConstraints": {"resourceRules": [rule]}});
        let policy = json!({"metadata": metadata, "spec": spec});
        self.plane.api.create(&format!("{path}/validatingadmissionpolicies"), &policy).unwrap();
        let here = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.namespace}}});
        let spec = json!({"policyName": self.namespace, "validationActions": ["Deny"], "matchResources": here});
        let binding = json!({"metadata": metadata, "spec": spec});
        self.plane.api.create(&format!("{path}/validatingadmissionpolicybindings"), &binding).unwrap();
    }

    /// Evicts the one pod that runs in this namespace, as a node's drain would.
    pub fn evict_running_pod(&self) {
        let path = format!("/api/v1/namespaces/{}/pods", self.namespace);
        let pods = self.plane.api.list(&format!("{path}?fieldSelector=status.phase%3DPending"));
        assert_eq!(pods.len(), 1);
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(&pods[0])}});
        self.plane.api.create(&format!("{path}/{}/eviction", name_of(&pods[0])), &eviction).unwrap();
    }

    /// Makes the ConfigMaps `PREFIX-0000` and so on, each with the label `set=PREFIX` and that many bytes of data.
    pub fn config_maps(&self, prefix: &str, count: usize, bytes: usize) -> Vec<String> {
        let names: Vec<String> = (0..count).map(|index| format!("{prefix}-{index:04}")).collect();
        for name in &names {
            let map = json!({"metadata": {"name": name, "labels": {"set": prefix}}, "data": {"a": "x".repeat(bytes)}});
            self.plane.api.create(&format!("/api/v1/namespaces/{}/configmaps", self.namespace), &map).unwrap();
        }
        names
    }

    /// Runs the commands that the log gives on the lines with `words`, as its reader would.
    #[track_caller]
    pub fn follow(&self, log: &str, words: &str) {
        let commands: Vec<&str> = log.lines().filter_map(|line| Some(line.split_once(words)?.1)).collect();
        assert!(!commands.is_empty(), "{words:?} is not in:\n{log}");
        for command in commands {
            assert!(command.len() < 4000, "a terminal takes no line of {} characters", command.len());
            self.shell(command).run().ok();
        }
    }

    /// Runs `meanwhile` while the release `demo` is uninstalled, and gives the log.
    #[track_caller]
    pub fn uninstall_during(&self, code: i32, meanwhile: impl FnOnce()) -> String {
        std::thread::scope(|scope| {
            let uninstall = scope.spawn(|| self.uninstall("demo", code));
            meanwhile();
            uninstall.join().unwrap()
        })
    }

    /// Writes the chart `shop`, with hooks from a `Teardown` of this `spec`.
    pub fn chart(&self, template: &str, spec: &str) -> &Self {
        self.chart_with_config(template, &teardown(spec))
    }

    pub fn chart_with_config(&self, template: &str, config: &str) -> &Self {
        self.folder.chart("shop", template).write("shop/teardown.yaml", config).cli("chart shop").run().ok();
        self
    }

    /// Writes the chart `shop` from what `render` makes of these manifests for the release `demo`.
    pub fn rendered_chart(&self, manifests: &str, spec: &str) -> &Self {
        self.folder.chart("shop", &self.render(manifests, &teardown(spec)));
        self
    }

    pub fn render(&self, manifests: &str, config: &str) -> String {
        let words = format!("render -c config.yaml --release demo --namespace {}", self.namespace);
        self.folder.write("config.yaml", config).cli(&words).feed(manifests).ok()
    }

    pub fn client(&self, name: &str, words: &str) -> Command {
        let mut client = self.plane.client(name, &format!("{words} --namespace {}", self.namespace));
        client.current_dir(self.folder.path(""));
        client
    }

    pub fn helm(&self, words: &str) -> Ran {
        self.client(self.helm, words).run()
    }

    #[track_caller]
    pub fn install(&self, release: &str) -> &Self {
        self.helm(&format!("install {release} ./shop")).ok();
        self
    }

    /// The Jobs' log, given that the uninstall ends with `code`.
    #[track_caller]
    pub fn uninstall(&self, release: &str, code: i32) -> String {
        let ran = self.helm(&format!("uninstall {release}"));
        let log = self.take_log();
        assert_eq!(ran.code, code, "helm: {}\nlog:\n{log}", ran.both());
        log
    }

    #[track_caller]
    pub fn kubectl(&self, words: &str) -> String {
        self.client("kubectl", words).run().ok()
    }

    #[track_caller]
    pub fn apply(&self, manifests: &str) {
        self.client("kubectl", "apply -f -").feed(manifests).ok();
    }

    #[track_caller]
    pub fn find(&self, words: &str) -> Vec<String> {
        self.plane.find(&format!("{words} --namespace {}", self.namespace))
    }

    fn take(&self, records: &Mutex<Vec<(String, String)>>) -> Vec<String> {
        let mut records = records.lock().unwrap();
        records.extract_if(.., |(namespace, _)| *namespace == self.namespace).map(|(_, record)| record).collect()
    }

    pub fn take_log(&self) -> String {
        self.take(&self.plane.logs).concat()
    }

    pub fn take_events(&self) -> Vec<String> {
        self.take(&self.plane.events)
    }

    /// The messages of this namespace's Warning Events with that reason, a line each.
    pub fn warnings(&self, reason: &str) -> String {
        let path =
            format!("/api/v1/namespaces/{}/events?fieldSelector=type%3DWarning,reason%3D{reason}", self.namespace);
        self.plane.api.list(&path).iter().map(|event| format!("{}\n", text(&event["message"]))).collect()
    }

    /// The generated objects in this namespace, and those elsewhere that bind its accounts.
    pub fn hook_objects(&self) -> Vec<String> {
        let mut found = self.find("configmaps,serviceaccounts,roles,rolebindings,jobs -l krm-teardown.dev/hook");
        found.extend(self.find("configmaps -l krm-teardown.dev/marker"));
        let bindings = ["rolebindings", "clusterrolebindings"].map(|plural| {
            self.plane
                .api
                .list(&format!("/apis/rbac.authorization.k8s.io/v1/{plural}?labelSelector=krm-teardown.dev/hook"))
        });
        let binds_from_outside = |binding: &&Value| {
            binding["subjects"][0]["namespace"] == self.namespace && binding["metadata"]["namespace"] != self.namespace
        };
        found.extend(
            bindings.iter().flatten().filter(binds_from_outside).map(|binding| format!("binding/{}", name_of(binding))),
        );
        found
    }

    /// The bindings, anywhere, that give an account of this namespace a permission.
    pub fn bindings(&self) -> Vec<String> {
        let list = |plural| self.plane.api.list(&format!("/apis/rbac.authorization.k8s.io/v1/{plural}"));
        let all = ["rolebindings", "clusterrolebindings"].map(list).concat();
        let own = all.iter().filter(|binding| binding["subjects"][0]["namespace"] == self.namespace);
        own.map(|binding| format!("{}/{}", text(&binding["metadata"]["namespace"]), name_of(binding))).collect()
    }

    /// A DataVolume, and the claim that CDI would make for it.
    pub fn data_volume(&self, volume: &Value, claim_metadata: &Value) {
        let path = format!("/apis/cdi.kubevirt.io/v1beta1/namespaces/{}/datavolumes", self.namespace);
        let volume = self.plane.api.create(&path, volume).unwrap();
        let owner = json!({
            "apiVersion": volume["apiVersion"], "kind": "DataVolume", "name": name_of(&volume),
            "uid": volume["metadata"]["uid"], "controller": true, "blockOwnerDeletion": true,
        });
        let mut metadata =
            json!({"name": name_of(&volume), "labels": volume["metadata"]["labels"], "ownerReferences": [owner]});
        metadata.as_object_mut().unwrap().extend(claim_metadata.as_object().cloned().unwrap_or_default());
        let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        let path = format!("/api/v1/namespaces/{}/persistentvolumeclaims", self.namespace);
        self.plane.api.create(&path, &json!({"metadata": metadata, "spec": spec})).unwrap();
    }

    /// A DataVolume of the tenant cluster `cluster`, with its claim.
    pub fn disk(&self, name: &str, cluster: &str) {
        self.data_volume(&data_volume(name, cluster), &Value::Null);
    }

    /// Makes or replaces the Secret that the examples' `cluster` names.
    pub fn kubeconfig_secret(&self, key: &str, content: &str) {
        let path = format!("/api/v1/namespaces/{}/secrets", self.namespace);
        self.plane.api.delete(&format!("{path}/demo-kubeconfig"));
        let secret = json!({"metadata": {"name": "demo-kubeconfig"}, "stringData": {key: content}});
        self.plane.api.create(&path, &secret).unwrap();
    }

    pub fn await_jobs(&self, count: usize) {
        let path = format!("/apis/batch/v1/namespaces/{}/jobs", self.namespace);
        let has_ended = |job: &&Value| job["status"]["succeeded"].is_number() || job["status"]["failed"].is_number();
        eventually("the Jobs have ended", || self.plane.api.list(&path).iter().filter(has_ended).count() == count);
    }

    /// Waits until this many more pods have ended, and gives their log. Their Jobs may be gone.
    pub fn await_pods(&self, count: usize) -> String {
        let mut logs = Vec::new();
        eventually("the pods have ended", || {
            logs.extend(self.take(&self.plane.logs));
            logs.len() >= count
        });
        logs.concat()
    }

    /// The calls that this namespace's accounts have made on objects.
    pub fn calls(&self) -> Vec<Value> {
        self.plane.audit(&self.namespace)
    }

    /// Those that are not the Job's own: on the markers, the Jobs, its bindings and Events, and discovery.
    pub fn calls_of_steps(&self) -> Vec<Value> {
        let is_of_guard = |call: &Value| {
            matches!(text(&call["objectRef"]["resource"]), "" | "events")
                || text(&call["objectRef"]["name"]).contains("-teardown-")
        };
        self.calls().into_iter().filter(|call| !is_of_guard(call)).collect()
    }

    #[track_caller]
    pub fn assert_nothing_was_refused(&self) {
        let calls = self.calls();
        let uris = |code| {
            calls.iter().filter(move |call| call["responseStatus"]["code"] == code).map(|call| &call["requestURI"])
        };
        // After a lost answer, a Job again deletes the binding that allowed the first try.
        let is_repeated = |uri: &&Value| text(uri).contains("rolebindings/") && uris(200).any(|done| done == *uri);
        let refused: Vec<&Value> = uris(403).filter(|uri| !is_repeated(uri)).collect();
        assert!(refused.is_empty(), "refused: {refused:?}");
    }

    /// Checks the audit log: no call was refused, and each verb of each Role in `hooks` was used by its own account.
    #[track_caller]
    pub fn assert_rights_were_exact(&self, hooks: &str) {
        self.assert_nothing_was_refused();
        let calls = self.calls();
        let objects = documents(hooks);
        let mut spare = BTreeSet::new();
        let roles: Vec<&Value> = objects
            .iter()
            .filter(|object| {
                text(&object["kind"]).ends_with("Role")
                    && object["metadata"]["labels"]["krm-teardown.dev/hook"].is_string()
            })
            .collect();
        assert!(!roles.is_empty());
        for role in roles {
            let because = format!("of {} \"{}\"", text(&role["kind"]), name_of(role));
            let by_role = |call: &&Value| text(&call["annotations"]["authorization.k8s.io/reason"]).contains(&because);
            for (rule, verb) in
                items(&role["rules"]).iter().flat_map(|rule| items(&rule["verbs"]).iter().map(move |verb| (rule, verb)))
            {
                // Only a Job that holds back or fails leaves an Event, and only one that Helm has not run removes itself.
                let is_on_own_job =
                    rule["resources"][0] == "jobs" && text(&rule["resourceNames"][0]).starts_with(name_of(role));
                if rule["resources"][0] != "events"
                    && !is_on_own_job
                    && !calls
                        .iter()
                        .filter(by_role)
                        .any(|call| call["verb"] == *verb && resource_of(call) == rule["resources"][0])
                {
                    spare.insert(format!("{}: {verb} {}", name_of(role), rule["resources"]));
                }
            }
        }
        assert!(spare.is_empty(), "never used: {spare:?}");
    }
}

/// As a Role names it.
fn resource_of(call: &Value) -> String {
    let parts = ["resource", "subresource"].into_iter().filter_map(|key| call["objectRef"][key].as_str());
    parts.collect::<Vec<_>>().join("/")
}

pub fn data_volume(name: &str, cluster: &str) -> Value {
    let metadata = json!({"name": name, "labels": {"cluster.x-k8s.io/cluster-name": cluster}});
    json!({"apiVersion": "cdi.kubevirt.io/v1beta1", "kind": "DataVolume", "metadata": metadata})
}

/// An add-on of the tenant cluster `cluster`, which Flux can uninstall only while that cluster's ConfigMap exists.
pub fn helm_release(name: &str, cluster: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata:\n  name: {name}\n  \
         labels: {{example.com/cluster: \"{cluster}\"}}\n  annotations: {{test/needs: \"{cluster}\"}}\n  \
         finalizers: [finalizers.fluxcd.io]\nspec: {spec}\n"
    )
}
