//! What an uninstall would hang on, destroy or leave, as far as the manifests show. The rules `missing-teardown` and
//! `cascade-delete` and `init` read it from here, and `verify` runs `cascade-delete`.

mod controllers;
mod coverage;

use kube::{
    helm::Event,
    keep,
    types::{HELM_RELEASE, Origin, Type},
};
use script::Place;
use spec::{
    config::teardown::{AppliedBy, is_kept_under},
    resolve::hook_leftovers::is_leftover,
};

pub use self::controllers::RunTimeObjects;
use self::{controllers::Controllers, coverage::Coverage};
use crate::{
    container,
    model::{InputObject, Model},
    rbac,
};

/// Each list leaves out what a delete hook already deals with.
pub struct Needs<'m, 't> {
    /// The types that the release defines, whose objects users may have made.
    pub custom_types: Vec<CustomType<'m, 't>>,
    /// The release's objects of those types. Helm deletes them together with their operator.
    pub own_resources: Vec<&'m InputObject<'t>>,
    /// Flux cannot uninstall these once their cluster has gone.
    pub remote_helm_releases: Vec<&'m InputObject<'t>>,
    /// Flux uninstalls these as an account of the release, or in a Namespace of the release.
    pub dependent_helm_releases: Vec<&'m InputObject<'t>>,
    /// The workloads whose `preStop` command needs permissions that go with the release, each with that command.
    pub late_clean_ups: Vec<(&'m InputObject<'t>, Place<'t>)>,
    pub run_time_objects: Vec<RunTimeObjects<'m, 't>>,
    /// The StatefulSets whose claims outlive them.
    pub stateful_sets: Vec<&'m InputObject<'t>>,
    /// Their DataVolumes outlive them.
    pub kubevirt_clusters: Vec<&'m InputObject<'t>>,
    pub hook_leftovers: Vec<&'m InputObject<'t>>,
}

pub struct CustomType<'m, 't> {
    pub crd: &'m InputObject<'t>,
    pub of: Type,
    /// The CRD is deleted with the release, and takes every object of the type along.
    pub goes_with_release: bool,
    /// A workload may change the type's objects, and so may give them finalizers.
    pub is_operated: bool,
    /// A workload may create them, and so may replace those that a step deletes.
    pub is_created_by_operator: bool,
    pub has_own_objects: bool,
}

impl<'m, 't> Needs<'m, 't> {
    pub fn of(model: &'m Model<'_, 't>) -> Self {
        let (controllers, coverage) = (Controllers::of(model), Coverage::of(model));
        let unless_covered = |group: &str, kind: &str, objects: Vec<&'m InputObject<'t>>| {
            if coverage.changes(&model.types.of(group, kind), &Event::BOTH) { Vec::new() } else { objects }
        };
        let unmanaged_releases = || {
            let is_covered = coverage.changes(&model.types.of(HELM_RELEASE.0, HELM_RELEASE.1), &[Event::PreDelete]);
            deleted(model, HELM_RELEASE).into_iter().filter(move |_| !is_covered)
        };
        let is_remote = |release: &&InputObject<'t>| release.node.at("spec.kubeConfig").exists();
        let mut run_time_objects = controllers.run_time_objects(model);
        run_time_objects.retain(|objects| !coverage.changes(&objects.of, &Event::BOTH));
        let mut stateful_sets = deleted(model, ("apps", "StatefulSet"));
        stateful_sets.retain(|set| leaves_claims(set));
        let of_kind = |kind| model.of_kind(kind, None).into_iter().map(|position| &model.objects[position]);
        let leftovers = model.objects.iter().filter(|object| is_leftover(object, false));
        Self {
            custom_types: custom_types(model, &controllers, &coverage),
            own_resources: own_resources(model, &coverage),
            remote_helm_releases: unmanaged_releases().filter(is_remote).collect(),
            dependent_helm_releases: unmanaged_releases()
                .filter(|release| !is_remote(release) && loses_account_or_namespace(model, release))
                .collect(),
            late_clean_ups: late_clean_ups(model, &coverage),
            run_time_objects,
            stateful_sets: unless_covered("", "PersistentVolumeClaim", stateful_sets),
            kubevirt_clusters: unless_covered(
                kube::types::CDI_GROUP,
                "DataVolume",
                of_kind("KubevirtCluster").collect(),
            ),
            hook_leftovers: leftovers
                .filter(|object| !coverage.changes(&model.types.of(object.group, object.kind), &Event::BOTH))
                .collect(),
        }
    }
}

/// Whether the applier deletes the object when it removes the release.
pub fn goes_with_release(model: &Model<'_, '_>, object: &InputObject<'_>) -> bool {
    let applier = model.settings.applied_by;
    let is_spared_crd = object.is_in_crds_folder() || (object.is_crd() && applier == Some(AppliedBy::Argocd));
    object.hook.is_none() && !is_spared_crd && !is_kept_under(&object.as_helm_reads_it(), applier)
}

fn deleted<'m, 't>(model: &'m Model<'_, 't>, (group, kind): (&str, &str)) -> Vec<&'m InputObject<'t>> {
    let objects = model.of_kind(kind, None).into_iter().map(|position| &model.objects[position]);
    objects.filter(|object| object.group == group && goes_with_release(model, object)).collect()
}

fn custom_types<'m, 't>(
    model: &'m Model<'_, 't>,
    controllers: &Controllers<'m, 't>,
    coverage: &Coverage<'_, '_>,
) -> Vec<CustomType<'m, 't>> {
    let custom_type = |crd: &'m InputObject<'t>| {
        let of = Type::defined_by(crd);
        let has_own_objects = model.of_kind(&of.kind, None).iter().any(|own| model.objects[*own].group == of.group);
        (!coverage.deals_with_objects_of(&of, has_own_objects)).then(|| CustomType {
            crd,
            goes_with_release: goes_with_release(model, crd),
            is_operated: controllers.may(&["update", "patch"], &of),
            is_created_by_operator: controllers.may(&["create"], &of),
            has_own_objects,
            of,
        })
    };
    model.objects.iter().filter(|object| object.is_crd()).filter_map(custom_type).collect()
}

/// Any workload may be their operator, since its permissions may come from outside the release.
fn own_resources<'m, 't>(model: &'m Model<'_, 't>, coverage: &Coverage<'_, '_>) -> Vec<&'m InputObject<'t>> {
    if model.workloads().next().is_none() {
        return Vec::new();
    }
    let is_uncovered = |object: &&InputObject<'t>| {
        let of = model.types.find(object.group, object.kind);
        of.is_some_and(|of| of.origin == Origin::Input && !coverage.deals_with_objects_of(of, true))
    };
    let custom = model.objects.iter().filter(|object| object.group.contains('.'));
    custom.filter(is_uncovered).filter(|object| goes_with_release(model, object) && !keep::is_kept(object)).collect()
}

fn loses_account_or_namespace<'t>(model: &Model<'_, 't>, release: &InputObject<'t>) -> bool {
    let (spec, own) = (release.node.get("spec"), model.namespace_of(release));
    let namespaces = [own, spec.get("targetNamespace").str(), spec.get("storageNamespace").str()];
    let mut needed = (model.find("ServiceAccount", spec.get("serviceAccountName").str(), own))
        .chain(namespaces.into_iter().flat_map(|name| model.find("Namespace", name, "")));
    needed.any(|object| goes_with_release(model, object))
}

fn leaves_claims(stateful_set: &InputObject<'_>) -> bool {
    let spec = stateful_set.node.get("spec");
    spec.get("volumeClaimTemplates").items().next().is_some()
        && spec.at("persistentVolumeClaimRetentionPolicy.whenDeleted").str() != "Delete"
}

fn late_clean_ups<'m, 't>(
    model: &'m Model<'_, 't>,
    coverage: &Coverage<'_, '_>,
) -> Vec<(&'m InputObject<'t>, Place<'t>)> {
    let is_covered = |of: &Type| coverage.changes(of, &[Event::PreDelete]);
    let mut found = Vec::new();
    for (workload, pod) in model.workloads() {
        let namespace = model.namespace_of(workload);
        let Some((command, trace)) = container::follow_pre_stop(model, workload, &pod, namespace) else { continue };
        let mut changes = trace.calls.iter().filter(|call| call.uses_account && !call.request.action.changes_nothing());
        let mut rights = rbac::bindings_and_roles(model, pod.account(), namespace).into_iter();
        if changes.any(|call| !is_covered(&call.request.of))
            && !is_covered(&model.types.of(workload.group, workload.kind))
            && rights.any(|position| goes_with_release(model, &model.objects[position]))
        {
            found.push((workload, command.into()));
        }
    }
    found
}
