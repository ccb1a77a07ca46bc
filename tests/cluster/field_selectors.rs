//! A `fieldSelector` on a built-in kind is refused when generating just if the API server would refuse it.

use std::collections::BTreeSet;

use kube::{
    field_selectors::{Support, fields_of, support},
    types::{Origin, Type, Types},
};

use crate::{harness::Plane, support::text};

#[test]
fn the_table_agrees_with_the_api_server() {
    let (plane, types) = (Plane::shared(), Types::default());
    let built_in: Vec<&Type> = types.all().filter(|of| of.origin == Origin::BuiltIn).collect();
    let mut fields: BTreeSet<&str> = built_in.iter().flat_map(|of| fields_of(of)).collect();
    fields.extend(["spec.storageClassName", "spec.volumeName", "spec.suspend"]);
    let (mut compared, mut wrong) = (0, Vec::new());
    for of in built_in {
        let version = plane.api.get(&format!("/apis/{}", of.group)).map(|group| group["preferredVersion"].clone());
        let api = match version.filter(|_| !of.group.is_empty()) {
            Some(version) => format!("/apis/{}", text(&version["groupVersion"])),
            None => "/api/v1".to_owned(),
        };
        let path = format!("{api}/{}?labelSelector=no-such-label", of.plural);
        if plane.api.get(&path).is_none() {
            continue;
        }
        compared += 1;
        for field in &fields {
            let is_accepted = plane.api.get(&format!("{path}&fieldSelector={field}%3Dtrue")).is_some();
            // For a cluster-scoped kind this selects nothing, even where the server takes it.
            let is_pointless = *field == "metadata.namespace" && !of.namespaced;
            if is_accepted != (support(of, field) != Support::No) && !is_pointless {
                wrong.push(format!("{} {field}: accepted is {is_accepted}", of.qualified()));
            }
        }
    }
    assert!(compared > 40 && wrong.is_empty(), "{compared} kinds: {wrong:#?}");
}
