//! `init`: a config for what the linter's [`Needs`] find in a chart.

mod controllers;
mod crds;
mod data;
mod hand_written;
mod helm_releases;
mod review;

use kube::{Object, helm::Event};
use lint::{Settings, model::Model, needs::Needs};
use spec::{
    config::{API_VERSION, Overrides},
    draft::{StepDraft, steps_to_yaml},
};
use yaml::emit;

pub use self::{
    crds::file_with_unrendered_crds,
    hand_written::{annotates_a_delete_hook, files_with_hooks},
    review::Reviewer,
};
use crate::{Files, Install, Render, advice::global_key, release_samples::ReleaseSamples};

/// What `init` looks for, and what no rendered chart can show.
pub const LOOKED_FOR: &str = "CRDs and Namespaces, what a controller's RBAC lets it make, HelmReleases, the claims of \
    StatefulSets, KubeVirt's disks, and what install hooks leave";
pub const CANNOT_SEE: &str = "what else a controller makes while the release runs, such as claims and Secrets, nor \
    what other values would render; `krm-teardown verify` tries the chart on a cluster";

/// The proposed config, or `None` if no step is needed. `objects` are what `files` render to under `given`.
///
/// Steps that may delete data are commented out, for the user to turn on.
pub fn config(objects: &[Object<'_>], files: &Files, given: Overrides<'_>, render: Render<'_>) -> Option<String> {
    let install = Install::from(given);
    let model = Model::new(objects, install.lint_settings(Settings::default()));
    let (mut needs, samples) = (Needs::of(&model), ReleaseSamples::new(files, install, render, objects));
    crds::retain_fixed_names(&mut needs.custom_types, &samples);

    // `requireAbsent` must come first, and a webhook may still have to judge the other steps' deletes.
    let mut early = crds::choices(&needs.custom_types, model.workloads().next().is_some());
    early.extend(crds::own_resources(&needs.own_resources));
    early.extend(helm_releases::steps(&needs, &model, &samples));
    early.extend(needs.late_clean_ups.iter().flat_map(|(workload, _)| controllers::stop_early(workload, &samples)));
    let mut steps: Vec<(Event, StepDraft)> = early.into_iter().map(|step| (Event::PreDelete, step)).collect();
    steps.extend(needs.run_time_objects.iter().flat_map(|objects| controllers::delete(objects, &model, &samples)));

    let mut late: Vec<StepDraft> = needs.stateful_sets.iter().filter_map(|set| data::claims(set, &samples)).collect();
    late.extend(needs.kubevirt_clusters.iter().map(|cluster| data::data_volumes(cluster, objects, &samples)));
    late.extend(data::hook_leftovers(&needs.hook_leftovers));
    late.extend(crds::delete_unused(&needs.custom_types));
    steps.extend(late.into_iter().map(|step| (Event::PostDelete, step)));
    if steps.is_empty() {
        return None;
    }
    for (position, reason) in (Reviewer { files, config: None, install, render }).refusals(&steps) {
        let step = &mut steps[position].1;
        step.comments.push(format!("Off, since `krm-teardown chart` would refuse it: {reason}"));
        step.is_commented_out = true;
    }
    let at = |event| steps_to_yaml(event, steps.iter().filter(move |(own, _)| *own == event).map(|(_, step)| step));
    let header = "# Proposed by `krm-teardown init`. Steps that delete data are commented out.\n";
    let globals =
        global_key(files).map_or(String::new(), |key| format!("  globals: true # The hooks follow global.{key}.\n"));
    Some(format!("{header}{}{globals}{}", start(given), Event::BOTH.map(at).concat()))
}

/// The start of a config, before its steps.
pub fn start(given: Overrides<'_>) -> String {
    let mut text = format!("apiVersion: {API_VERSION}\nkind: Teardown\nmetadata:\n  name: teardown\n");
    text += "  annotations: {config.kubernetes.io/local-config: \"true\"}\nspec:\n";
    if given.release.is_some() || given.namespace.is_some() {
        let Install { release, namespace, .. } = given.into();
        text += &format!("  release: {{name: {}, namespace: {}}}\n", emit::string(release), emit::string(namespace));
    }
    text
}
