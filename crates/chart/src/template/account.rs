//! The line that fails the install if the post-delete Job's existing ServiceAccount is deleted with the release.

use kube::helm::Event;
use spec::{
    config::{Teardown, teardown::AppliedBy},
    plan::Plan,
};

use super::{files_with, go};
use crate::Files;

/// Empty if there is nothing to check.
pub fn check(plan: &Plan, config: &Teardown<'_>, files: &Files) -> String {
    let Some(job) = plan.jobs.iter().find(|job| job.event == Event::PostDelete) else { return String::new() };
    let paths = files_with::kind(files, "serviceaccount", spells_out_account);
    // `destroy` heeds more keep marks than the template knows, and checks the account itself.
    if paths.is_empty() || config.spec.applied_by == Some(AppliedBy::Kubectl) {
        return String::new();
    }
    let arguments = std::iter::once("$teardown".to_owned()).chain(paths.into_iter().map(go::string));
    go::only_if(&job.when(), &plan.when(), go::include("checkAccount", go::list(arguments)))
}

/// A binding's subject has no `apiVersion`.
fn spells_out_account(bare: &str) -> bool {
    bare.contains("kind:ServiceAccount") && bare.contains("apiVersion:v1")
}
