//! Stand-ins for a database operator and a volume provisioner, and for Flux where a HelmRelease has no chart.

use serde_json::{Value, json};

use super::{Plane, api::path_of, flux};
use crate::support::{items, name_of, text};

pub fn reconcile(plane: &Plane) {
    finalize(plane, "/apis/helm.toolkit.fluxcd.io/v2", "helmreleases", "finalizers.fluxcd.io");
    finalize(plane, "/apis/cassandra.datastax.com/v1beta1", "cassandradatacenters", "finalizer.cassandra.datastax.com");
    for volume in plane.api.list("/api/v1/persistentvolumes?labelSelector=!test/provisioner-down") {
        let is_dynamic = volume["metadata"]["annotations"]["pv.kubernetes.io/provisioned-by"].is_string();
        if is_dynamic
            && volume["status"]["phase"] == "Released"
            && volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        {
            record(plane, &volume, "disk removed");
            plane.api.delete(&format!("/api/v1/persistentvolumes/{}", name_of(&volume)));
        }
    }
}

/// Clears `finalizer` from objects that are being deleted. The operator works only while the ConfigMap named by the
/// annotation `test/needs` exists, except on an object that is suspended.
fn finalize(plane: &Plane, prefix: &str, plural: &str, finalizer: &str) {
    for object in plane.api.list(&format!("{prefix}/{plural}")) {
        let metadata = &object["metadata"];
        let (own, others): (Vec<&Value>, Vec<&Value>) =
            items(&metadata["finalizers"]).iter().partition(|name| *name == finalizer);
        // A HelmRelease with a published chart is left to helm-controller, or to its stand-in in `flux`.
        let has_chart = object["spec"]["chart"]["spec"]["sourceRef"]["name"] == flux::SOURCE;
        if metadata["deletionTimestamp"].is_null() || own.is_empty() || has_chart {
            continue;
        }
        let exists = |name: &str| {
            plane.api.get(&format!("/api/v1/namespaces/{}/configmaps/{name}", text(&metadata["namespace"]))).is_some()
        };
        let can_work = metadata["annotations"]["test/needs"].as_str().is_none_or(exists);
        let is_suspended = object["spec"]["suspend"] == true;
        if can_work || is_suspended {
            let managers: Vec<&str> =
                items(&metadata["managedFields"]).iter().map(|entry| text(&entry["manager"])).collect();
            let by_flux = managers.contains(&"flux-client-side-apply");
            let how = if is_suspended && by_flux { "suspended" } else { "active" };
            record(plane, &object, &format!("{how}, release {}", if can_work { "present" } else { "gone" }));
            plane.api.patch(&path_of(prefix, plural, &object), &json!({"metadata": {"finalizers": others}}));
        }
    }
}

fn record(plane: &Plane, object: &Value, what: &str) {
    let event = (text(&object["metadata"]["namespace"]).to_owned(), format!("{}: {what}", name_of(object)));
    let mut events = plane.events.lock().unwrap();
    if !events.contains(&event) {
        events.push(event);
    }
}
