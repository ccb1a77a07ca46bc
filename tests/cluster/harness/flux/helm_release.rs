//! What a user of Flux does with a HelmRelease. It is the same for the real controller and the stand-in.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    super::{api::condition, plane::holds_within},
    HELM_API, Scenario,
};

/// A HelmRelease may wait for a worker, and then for Helm's timeout of five minutes.
const PATIENCE: Duration = Duration::from_secs(420);

pub struct HelmRelease<'s> {
    s: &'s Scenario,
    path: String,
}

impl<'s> HelmRelease<'s> {
    /// One in the scenario's namespace, which need not exist yet.
    pub fn named(s: &'s Scenario, name: &str) -> Self {
        Self { s, path: format!("{HELM_API}/namespaces/{}/helmreleases/{name}", s.namespace) }
    }

    pub fn create(s: &'s Scenario, name: &str, spec: &Value) -> Self {
        Self::create_in(s, &s.namespace, name, spec)
    }

    pub fn create_in(s: &'s Scenario, namespace: &str, name: &str, spec: &Value) -> Self {
        let collection = format!("{HELM_API}/namespaces/{namespace}/helmreleases");
        s.plane.api.create(&collection, &Self::manifest(name, spec)).unwrap();
        Self { s, path: format!("{collection}/{name}") }
    }

    pub fn manifest(name: &str, spec: &Value) -> Value {
        json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": name}, "spec": spec})
    }

    pub fn exists(&self) -> bool {
        self.s.plane.api.get(&self.path).is_some()
    }

    /// Merges these keys into its `spec`.
    pub fn change(&self, spec: Value) -> &Self {
        self.s.plane.api.patch(&self.path, &json!({"spec": spec})).unwrap();
        self
    }

    /// Does not wait.
    pub fn delete(&self) -> &Self {
        self.s.plane.api.delete(&self.path).unwrap();
        self
    }

    #[track_caller]
    pub fn await_ready(&self) -> &Self {
        self.await_state("is ready", |object| {
            let (ready, generation) = (condition(object, "Ready"), &object["metadata"]["generation"]);
            assert!(condition(object, "Stalled").is_null() || ready["observedGeneration"] != *generation, "{ready}");
            ready["status"] == "True"
                && ready["observedGeneration"] == *generation
                && condition(object, "Reconciling").is_null()
        })
    }

    /// Waits until Flux has used up its retries and remedies.
    #[track_caller]
    pub fn await_stalled(&self) -> &Self {
        self.await_state("is stalled", |object| condition(object, "Stalled")["status"] == "True")
    }

    #[track_caller]
    pub fn await_failed_uninstall(&self) -> &Self {
        self.await_state("has failed to uninstall", |object| condition(object, "Ready")["reason"] == "UninstallFailed")
    }

    #[track_caller]
    pub fn await_gone(&self) {
        self.await_state("is gone", Value::is_null);
    }

    /// Waits for something that Flux does on this HelmRelease's behalf.
    #[track_caller]
    pub fn await_that(&self, what: &str, mut holds: impl FnMut() -> bool) -> &Self {
        self.await_state(what, |_| holds())
    }

    /// `holds` gets null while the HelmRelease is absent.
    #[track_caller]
    fn await_state(&self, what: &str, mut holds: impl FnMut(&Value) -> bool) -> &Self {
        let object = || self.s.plane.api.get(&self.path).unwrap_or_default();
        assert!(
            holds_within(PATIENCE, || holds(&object())),
            "gave up waiting until {} {what}: {:#}\nlog:\n{}",
            self.path,
            object()["status"]["conditions"],
            self.s.take_log()
        );
        self
    }
}
