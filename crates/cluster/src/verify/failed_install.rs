//! The uninstall after a failed install. Helm runs the delete hooks then too, without the release's objects, and Flux
//! and others cannot try the install again until those hooks pass.

use anyhow::Result;
use chart::Files;
use serde_json::json;

use super::{history::History, release::StageFailure, stage::Stage, trial::Trial};
use crate::{events::RunEvent, model::LiveObject};

const PROBE: &str = "krm-teardown-failed-install";

impl Trial<'_> {
    /// Leaves the cluster as the real install expects it.
    pub(super) fn try_failed_install(&self, history: &mut History<'_>) -> Result<Option<StageFailure>> {
        let cluster = self.release.helm.cluster;
        self.session().observer.notify(RunEvent::TryingFailedInstall);
        self.release.install(self.chart, Some(&self.chart_that_fails()), false, &history.before)?;
        let failure = self.release.uninstall(&history.before)?.failure;
        if failure.is_some() {
            self.release.discard()?;
        }
        // What a hook has left could make the same hook fail, or be passed over, the second time.
        let now = self.snapshotter.at_rest()?;
        let is_from_hook = |object: &&LiveObject| {
            let is_charts_hook = !object.hook_events.is_empty() && self.rendered.hook_names.contains(&object.key.name);
            !history.before.objects.contains_key(&object.uid)
                && (object.key.namespace == self.namespace.name || is_charts_hook)
                && !object.key.is_definition()
        };
        let remains: Vec<&LiveObject> = now.objects.values().filter(is_from_hook).collect();
        cluster.delete_exactly(&remains)?;
        cluster.await_gone(&remains, self.seconds_to_wait())?;
        self.namespace.create_again_if_deleted(self.seconds_for_namespace())?;
        history.stages.push((Stage::AfterFailedInstall, now));
        Ok(failure.map(|cause| StageFailure { stage: Stage::AfterFailedInstall, cause }))
    }

    /// The chart with one more hook, a Pod that the API server refuses. It takes the place of the first pre-install
    /// Job, so that the hooks before that Job are made, and no Job runs twice.
    fn chart_that_fails(&self) -> Files {
        let last = (i64::from(i32::MAX) - 1, PROBE.to_owned());
        let (weight, name) = self.rendered.first_install_runner.clone().unwrap_or(last);
        let annotations = json!({"helm.sh/hook": "pre-install", "helm.sh/hook-weight": weight.to_string()});
        let metadata = json!({"name": name, "annotations": annotations});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": []}});
        let mut files = self.chart.files.clone();
        files.set(&format!("templates/{PROBE}.yaml"), yaml::emit::document(&pod).as_bytes());
        files
    }
}
