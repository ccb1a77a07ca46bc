//! Steps for a chart's CRDs, and for their objects.

use std::collections::BTreeMap;

use kube::{Object, helm::Hook};
use lint::{model::InputObject, needs::CustomType};
use spec::draft::{DraftTarget, DraftType, StepDraft};
use yaml::{Node, words::listed};

use crate::{Files, release_samples::ReleaseSamples};

const QUESTION: &str = "What becomes of users' objects of the chart's CRDs? Choose one way.";
const NEEDS_MARK: [&str; 2] = [
    "First give the CRDs `helm.sh/resource-policy: keep`, or Helm deletes them with every object that is",
    "still there. `krm-teardown lint --fix --unsafe-fixes` adds that where the template allows.",
];
const KEEP: [&str; 3] = [
    "",
    "KEEP them: leave the steps of the other ways off. They stay without their operator, so one that has",
    "a finalizer cannot be deleted until the operator is back.",
];
const REFUSE: [&str; 4] = [
    "",
    "REFUSE the uninstall while any exist. Nothing is lost, but users must delete theirs first, and Helm",
    "takes no upgrade of a release whose uninstall was refused.",
    "If a value turns the CRDs off, make it each step's `when`.",
];
const DELETE: [&str; 4] = [
    "",
    "DELETE them in all namespaces while the operator still runs, so that it can clean up. This deletes",
    "users' data. Objects of other Helm releases stay, unless a step has `includeForeign: true`.",
    "Each step waits for its objects, so put a kind before those that it relies on.",
];

/// Refusing is on only if Helm would otherwise destroy the objects.
pub fn choices(types: &[CustomType<'_, '_>], has_workload: bool) -> Vec<StepDraft> {
    let is_at_risk = types.iter().any(|custom| custom.goes_with_release);
    // The operator's permissions may come from outside the chart.
    let is_any_operated = types.iter().any(|custom| custom.is_operated);
    let is_operated = |custom: &CustomType<'_, '_>| has_workload && (custom.is_operated || !is_any_operated);
    let mut types: Vec<&CustomType<'_, '_>> = types.iter().collect();
    // What the operator makes would come back while its source exists. A cluster-scoped kind is often such a source.
    types.sort_by_key(|custom| (custom.is_created_by_operator, custom.of.namespaced, &custom.of.kind));
    let step = |make: fn(DraftType, DraftTarget) -> StepDraft, custom: &CustomType<'_, '_>| {
        make(draft_type(custom), DraftTarget::everywhere(custom.of.namespaced))
    };

    // The release's own objects would always be in the way.
    let refusable = types.iter().filter(|it| (is_operated(it) || it.goes_with_release) && !it.has_own_objects);
    let mut steps: Vec<StepDraft> = refusable.map(|custom| step(StepDraft::require_absent, custom)).collect();
    steps.iter_mut().for_each(|step| step.is_commented_out = !is_at_risk);
    introduce(&mut steps, &REFUSE);

    let deletable = types.iter().filter(|custom| is_operated(custom));
    let mut deletes: Vec<StepDraft> = deletable.map(|it| step(StepDraft::delete, it).commented_out()).collect();
    introduce(&mut deletes, &DELETE);
    steps.extend(deletes);

    introduce(&mut steps, &KEEP);
    let unguarded = types.iter().filter(|it| it.goes_with_release && it.has_own_objects).map(|it| it.of.kind.clone());
    let unguarded: Vec<String> = unguarded.collect();
    if !unguarded.is_empty() {
        let kinds = listed(&unguarded);
        introduce(
            &mut steps,
            &[&format!("Only that mark can protect {kinds}, of which the release has objects itself.")],
        );
    }
    if is_at_risk {
        introduce(&mut steps, &NEEDS_MARK);
    }
    introduce(&mut steps, &[QUESTION]);
    steps
}

/// Puts these lines above all that the first step has.
fn introduce(steps: &mut [StepDraft], lines: &[&str]) {
    if let Some(first) = steps.first_mut() {
        first.comments.splice(..0, lines.iter().map(|line| (*line).to_owned()));
    }
}

fn draft_type(CustomType { crd, of, .. }: &CustomType<'_, '_>) -> DraftType {
    let is = |version: &Node<'_>, key: &str| version.get(key).as_bool() == Some(true);
    let served = crd.node.at("spec.versions").items().filter(|version| is(version, "served"));
    let version = served.max_by_key(|version| is(version, "storage")).map(|version| version.get("name"));
    let version = version.unwrap_or(crd.node.at("spec.version")).text().unwrap_or("v1");
    DraftType::exact(&format!("{}/{version}", of.group), &of.kind, &of.plural, of.namespaced)
}

/// A step spells out its type, so it would guard only one release's objects of a CRD whose name follows the release.
pub fn retain_fixed_names(types: &mut Vec<CustomType<'_, '_>>, samples: &ReleaseSamples<'_>) {
    // A chart without CRDs may need no samples.
    let Some(first) = types.first() else { return };
    let varying = samples.varying_names(first.crd.group, first.crd.kind);
    types.retain(|custom| !varying.contains(custom.crd.name));
}

pub fn own_resources(objects: &[&InputObject<'_>]) -> Vec<StepDraft> {
    let kinds: BTreeMap<&str, &str> = objects.iter().map(|it| (it.kind, it.node.get("apiVersion").str())).collect();
    let step = |(kind, api_version): (&str, &str)| {
        let reason =
            format!("Helm deletes the chart's own {kind} with its operator, which then cannot clear the finalizers.");
        let step = StepDraft::delete(DraftType::new(api_version, kind), DraftTarget::from_input());
        step.with_comments([reason]).commented_out()
    };
    // A preDelete step may not delete a DataVolume whose claim a workload mounts.
    kinds.into_iter().filter(|(kind, _)| *kind != "DataVolume").map(step).collect()
}

/// On only if Helm's annotations can show that the CRDs are this release's alone.
pub fn delete_unused(types: &[CustomType<'_, '_>]) -> Option<StepDraft> {
    let own = || types.iter().filter(|custom| !custom.crd.is_of_subchart());
    own().next()?;
    let why_off = if own().any(|custom| custom.goes_with_release) {
        Some("Turn it on once the CRDs have `helm.sh/resource-policy: keep`.")
    } else if own().any(|custom| custom.crd.is_in_crds_folder() || Hook::of(custom.crd).is_some()) {
        Some("All releases of the chart share these CRDs, so turn it on only if a cluster has one release.")
    } else {
        None
    };
    let purpose = "Deletes each of the chart's CRDs that has no objects, and leaves the others.";
    let mut step = StepDraft::delete_unused_crds().with_comments([purpose].into_iter().chain(why_off));
    step.is_commented_out = why_off.is_some();
    Some(step)
}

/// A template that holds a CRD, if the given values render none.
pub fn file_with_unrendered_crds<'f>(files: &'f Files, objects: &[Object<'_>]) -> Option<&'f str> {
    if objects.iter().any(Object::is_crd) {
        return None;
    }
    let defines_one = |text: &str| text.lines().any(|line| line.trim_end() == "kind: CustomResourceDefinition");
    let mut templates = files.files.iter().filter(|(path, _)| path.starts_with("templates/"));
    templates.find(|(_, file)| defines_one(&yaml::decode_lossy(&file.bytes))).map(|(_, file)| file.shown.as_str())
}
