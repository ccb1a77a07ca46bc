use kube::helm::{BEFORE_CREATION, DELETE_POLICY, Event, ON_FAILURE, ON_SUCCESS};

use crate::{
    Finding, Rule, Severity, fixes,
    model::{InputObject, Model},
};

pub static RULE: Rule = Rule {
    name: "rerun-blocked",
    severity: Severity::Warning,
    summary: "A failed run blocks the next.",
    explanation: "\
        A Job that fails stays in the cluster unless it has `hook-failed`. Without `before-hook-creation` the next
        uninstall then stops at \"already exists\". That policy is Helm's default, but writing any other displaces it.

        The fix adds it. It is info on a post-delete hook, which Helm never runs again for the same release.",
    faulty: "helm.sh/hook-delete-policy: hook-succeeded",
    fixed: "helm.sh/hook-delete-policy: hook-succeeded,before-hook-creation",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    // When a Job fails, Helm removes the earlier hooks that have `hook-succeeded`.
    let is_cleared = |object: &InputObject<'t>| {
        object.has_policy(BEFORE_CREATION)
            || object.has_policy(if object.is_job_or_pod() { ON_FAILURE } else { ON_SUCCESS })
    };
    let finding = |(position, object): (usize, &InputObject<'t>)| {
        // After a failed post-delete hook Helm purges the release, so this release cannot be uninstalled again.
        let (severity, next) = match object.runs_at(Event::PreDelete) {
            true => (Severity::Warning, "the next"),
            false => (Severity::Info, "that of a later release with the same name"),
        };
        let finding =
            Finding::new(severity, object, format!("after a failed run, {} stays and blocks {next}", object.title()));
        let finding = finding.at(object.annotation(DELETE_POLICY), format!("no {BEFORE_CREATION}"));
        finding.help(format!("add {BEFORE_CREATION} to its delete policy")).fix(fixes::add_policy(
            model,
            position,
            BEFORE_CREATION,
        ))
    };
    model.delete_hooks().filter(|(_, object)| !is_cleared(object) && !object.name.is_empty()).map(finding).collect()
}

#[cfg(test)]
mod tests {
    use crate::{Safety::*, rules::case::*};

    #[test]
    fn only_what_a_failure_leaves() {
        hook()
            .with("before-hook-creation,", "")
            .finds("rerun-blocked:warning")
            .fixes_to(Safe, "succeeded,before-hook-creation\nspec")
            .finds("");
        hook().with("before-hook-creation,", "").with("pre-delete", "post-delete").finds("rerun-blocked:info");
        hook().with("before-hook-creation", "hook-failed").finds("");
    }
}
