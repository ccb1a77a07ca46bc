//! What a worker of the stand-in for helm-controller does with one HelmRelease.
//!
//! It follows `internal/controller/helmrelease_controller.go` and `internal/reconcile/atomic_release.go` in
//! <https://github.com/fluxcd/helm-controller/tree/v1.6.2>. It never rolls back, and has no `dependsOn` or `kubeConfig`.

use serde_json::{Value, json};

use super::{
    Plane, SOURCE_API,
    helm::{Helm, Release},
};
use crate::support::{name_of, text};

const FINALIZER: &str = "finalizers.fluxcd.io";

/// The HelmRelease is queued again after a delay.
pub struct Retry;

/// What the real program keeps in the HelmRelease's `status`.
#[derive(Clone, Default)]
pub struct History {
    release: Option<Release>,
    /// The `spec` to which the counts belong.
    attempted_spec: Value,
    install_failures: u64,
    upgrade_failures: u64,
}

pub fn reconcile(plane: &Plane, path: &str, history: &mut History) -> Result<(), Retry> {
    let Some(object) = plane.api.get(path) else { return Ok(()) };
    let mut worker = Worker { plane, path, object: &object, helm: Helm { plane, object: &object }, history };
    let is_suspended = object["spec"]["suspend"] == true;
    if object["metadata"]["deletionTimestamp"].is_string() {
        if !is_suspended {
            worker.uninstall()?;
            plane.api.delete(&format!("{}/{}", worker.helm_charts_path(), worker.helm_chart_name()));
        }
        plane.api.set_finalizer(path, FINALIZER, false);
        return Ok(());
    }
    plane.api.set_finalizer(path, FINALIZER, true);
    if is_suspended {
        return Ok(());
    }
    worker.create_helm_chart();
    worker.release()
}

struct Worker<'a> {
    plane: &'a Plane,
    path: &'a str,
    object: &'a Value,
    helm: Helm<'a>,
    history: &'a mut History,
}

impl Worker<'_> {
    fn namespace(&self) -> &str {
        text(&self.object["metadata"]["namespace"])
    }

    fn helm_charts_path(&self) -> String {
        format!("{SOURCE_API}/namespaces/{}/helmcharts", self.namespace())
    }

    fn helm_chart_name(&self) -> String {
        format!("{}-{}", self.namespace(), name_of(self.object))
    }

    fn create_helm_chart(&self) {
        let chart = json!({
            "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "HelmChart",
            "metadata": {"name": self.helm_chart_name()}, "spec": self.object["spec"]["chart"]["spec"],
        });
        self.plane.api.create(&self.helm_charts_path(), &chart);
        self.set_status(json!({"helmChart": format!("{}/{}", self.namespace(), self.helm_chart_name())}));
    }

    fn release(&mut self) -> Result<(), Retry> {
        let spec = &self.object["spec"];
        let release = Release::of(self.object);
        if self.history.release.as_ref().is_some_and(|current| *current != release) {
            self.uninstall()?;
        }
        if self.history.attempted_spec != *spec {
            *self.history = History { attempted_spec: spec.clone(), ..History::default() };
        }
        self.history.release = Some(release.clone());

        let is_upgrade = self.helm.has(&release);
        let (action, title) = if is_upgrade { ("upgrade", "Upgrade") } else { ("install", "Install") };
        let Err(error) = self.helm.apply(action, &release) else {
            self.report(&[("Ready", "True")], &format!("{title}Succeeded"), &format!("Helm {action} succeeded"));
            return Ok(());
        };
        let (reason, message) = (format!("{title}Failed"), format!("Helm {action} failed: {error}"));
        self.report(&[("Ready", "False")], &reason, &message);

        let failures = if is_upgrade { &mut self.history.upgrade_failures } else { &mut self.history.install_failures };
        *failures += 1;
        let remediation = &spec[action]["remediation"];
        let has_retries = *failures <= remediation["retries"].as_u64().unwrap_or(0);
        let remediates = has_retries || remediation["remediateLastFailure"] == true;
        let uninstalls = remediates && (!is_upgrade || remediation["strategy"] == "uninstall");
        if uninstalls {
            self.uninstall()?;
        }
        // An upgrade that was remedied by an uninstall is always followed by an install.
        if has_retries || (uninstalls && is_upgrade) {
            return Err(Retry);
        }
        self.report(&[("Ready", "False"), ("Stalled", "True")], &reason, &message);
        Ok(())
    }

    fn uninstall(&mut self) -> Result<(), Retry> {
        let Some(release) = self.history.release.as_ref().filter(|release| self.helm.has(release)) else {
            return Ok(());
        };
        // The real program panics after the hook's Job, and recovers without a word in the status. So it never ends.
        if self.helm.would_print_logs(release) {
            return Err(Retry);
        }
        if let Err(error) = self.helm.uninstall(release) {
            let message = format!("Helm uninstall failed for release {}/{}: {error}", release.namespace, release.name);
            self.report(&[("Ready", "False")], "UninstallFailed", &message);
            return Err(Retry);
        }
        self.history.release = None;
        Ok(())
    }

    /// Replaces the conditions with these, each given by its type and status.
    fn report(&self, conditions: &[(&str, &str)], reason: &str, message: &str) {
        let generation = &self.object["metadata"]["generation"];
        let condition = |(condition_type, status): &(&str, &str)| {
            json!({
                "type": condition_type, "status": status, "reason": reason, "message": message,
                "observedGeneration": generation,
            })
        };
        let conditions: Vec<Value> = conditions.iter().map(condition).collect();
        self.set_status(json!({"observedGeneration": generation, "conditions": conditions}));
    }

    fn set_status(&self, status: Value) {
        self.plane.api.patch(&format!("{}/status", self.path), &json!({"status": status}));
    }
}
