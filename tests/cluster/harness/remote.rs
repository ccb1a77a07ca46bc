//! The second control plane, for steps with a `cluster`.

use std::{
    ops::Deref,
    sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError},
};

use serde_json::{Value, json};

use super::{Plane, Scenario, claim, eventually};
use crate::support::Run;

/// What `drainVolumes` leaves in the cluster.
pub const BLOCK: &str = "validatingwebhookconfigurations krm-teardown-drain-volumes";

static PLANE: LazyLock<Arc<Plane>> = LazyLock::new(|| Plane::start(false, &[]));

/// A namespace of the second control plane.
pub struct Remote {
    scenario: Scenario,
    _turn: Option<MutexGuard<'static, ()>>,
}

impl Deref for Remote {
    type Target = Scenario;

    fn deref(&self) -> &Scenario {
        &self.scenario
    }
}

impl Remote {
    /// For a test that touches neither storage nor Flux.
    pub fn shared() -> Self {
        Self { scenario: Scenario::on(PLANE.clone(), "helm4"), _turn: None }
    }

    /// For a step that acts on the whole cluster. Such tests take turns, and each starts with no storage.
    pub fn whole() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let remote = Self { _turn: Some(turn), ..Self::shared() };
        remote.kubectl(&format!("label namespace {} pod-security.kubernetes.io/enforce-", remote.namespace));
        remote.kubectl(&format!("delete {BLOCK} --ignore-not-found"));
        PLANE.kubectl("delete statefulsets,pods,pvc,pv --all --all-namespaces --wait=false");
        eventually("the storage is gone", || PLANE.find("pvc,pv --all-namespaces").is_empty());
        eventually("the block is lifted", || remote.takes_claims());
        remote
    }

    pub fn takes_claims(&self) -> bool {
        self.client("kubectl", "create --dry-run=server -f -").feed(claim("probe", "{}")).code == 0
    }

    /// Gives `home` the examples' Secret, for an account with only these cluster-wide `rules`.
    pub fn admit(&self, home: &Scenario, rules: &Value) {
        self.admit_through(self.plane.port, home, rules);
    }

    /// The same, with a kubeconfig that leads to a proxy at `port`.
    pub fn admit_through(&self, port: u16, home: &Scenario, rules: &Value) {
        let name = &self.namespace;
        let role = json!({"metadata": {"name": name}, "rules": rules});
        self.plane.api.create("/apis/rbac.authorization.k8s.io/v1/clusterroles", &role).unwrap();
        self.kubectl("create serviceaccount teardown");
        self.kubectl(&format!(
            "create clusterrolebinding {name} --clusterrole={name} --serviceaccount={name}:teardown"
        ));
        home.kubeconfig_secret(
            "value",
            &self.plane.kubeconfig_through(port, self.kubectl("create token teardown").trim()),
        );
    }

    /// A claim, and the volume that a provisioner would make for it.
    pub fn bound_claim(&self, name: &str, policy: &str) -> String {
        self.apply(&claim(name, "{}"));
        self.provision(name, policy)
    }

    /// Makes a volume for a claim that exists or is about to, and gives its name.
    pub fn provision(&self, claim: &str, policy: &str) -> String {
        let path = format!("/api/v1/namespaces/{}/persistentvolumeclaims/{claim}", self.namespace);
        eventually("the claim exists", || self.plane.api.get(&path).is_some());
        let uid = self.plane.api.get(&path).unwrap()["metadata"]["uid"].clone();
        let name = format!("{claim}-{:.8}", uid.as_str().unwrap());
        let volume = json!({
            "metadata": {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": "disks.example.com"}},
            "spec": {
                "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"},
                "persistentVolumeReclaimPolicy": policy, "csi": {"driver": "disks.example.com", "volumeHandle": name},
                "claimRef": {"namespace": self.namespace, "name": claim, "uid": uid},
            },
        });
        self.plane.api.create("/api/v1/persistentvolumes", &volume).unwrap();
        eventually("the claim is bound", || self.plane.api.get(&path).unwrap()["status"]["phase"] == "Bound");
        name
    }
}

/// One RBAC rule. `resources` and `verbs` are split at spaces.
pub fn rule(group: &str, resources: &str, verbs: &str) -> Value {
    let words = |text: &str| text.split(' ').map(Value::from).collect::<Value>();
    json!({"apiGroups": [group], "resources": words(resources), "verbs": words(verbs)})
}

/// What docs/reference/steps.md says that the kubeconfig of `drainVolumes` needs.
pub fn drain_rules() -> Vec<Value> {
    vec![
        rule("", "pods", "list delete"),
        rule("", "persistentvolumeclaims", "list create delete"),
        rule("", "persistentvolumes", "list"),
        rule("admissionregistration.k8s.io", "validatingwebhookconfigurations", "create patch delete"),
    ]
}
