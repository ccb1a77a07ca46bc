//! The markers of `onFailedInstall: skip`, without which a config's Jobs do nothing.

use anyhow::{Result, bail};
use kube::MARKER;
use lint::model::InputObject;
use spec::hooks::Marker;

use super::{hooks::HookRunner, plan::DestroyPlan};
use crate::{client::Cluster, key::Key};

pub fn check(plan: &DestroyPlan<'_, '_>, cluster: &Cluster<'_>) -> Result<()> {
    let markers = plan.model.objects.iter().filter(|entry| Marker::Installed.is(entry) && !plan.events.is_empty());
    let markers: Vec<Key> = markers.map(|marker| Key::of(marker)).collect();
    let found = cluster.find(&markers.iter().collect::<Vec<_>>())?;
    if let Some(missing) = markers.iter().find(|marker| !found.contains_key(marker)) {
        bail!(
            "a guard would stop the Jobs: they have `onFailedInstall: skip`, and Helm has not made {missing}. \
             Remove that key from the config, and generate the hooks again"
        );
    }
    Ok(())
}

/// Creates the markers again for the Jobs that have passed. A config's last Job deletes the marker, and without the
/// marker a guard would stop a second run. That a Job has passed shows that its marker was valid.
pub fn restore(hooks: &HookRunner<'_, '_>) -> Result<()> {
    let has_passed = |marker: &InputObject<'_>| {
        let config = marker.annotation(MARKER).str();
        let mut jobs = hooks.passed.iter().filter(|hook| hook.is_job_or_pod());
        jobs.any(|job| job.annotation(MARKER).str() == config && job.namespace == marker.namespace)
    };
    let mut markers = hooks.model.objects.iter().filter(|entry| Marker::Installed.is(entry) && has_passed(entry));
    markers.try_for_each(|marker| hooks.cluster.create(&marker.node.to_value()))
}
