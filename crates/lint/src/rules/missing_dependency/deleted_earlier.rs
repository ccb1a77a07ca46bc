//! Calls that fail because something that they need was deleted earlier in the uninstall.

use kube::{helm::Event, kubectl::verbs::Action};
use script::{
    FailureEffect,
    call::{Call, Reach},
};

use crate::{
    Finding, Severity,
    model::{HookRun, Model},
    timeline::Presence,
};

/// Finds a script that deletes its own RBAC objects and then makes more calls. Only a warning: the API server may
/// authorize from its cache for a moment.
pub fn calls_after_deleting_own_rbac<'t>(model: &Model<'_, 't>, run: &HookRun<'t>) -> Option<Finding<'t>> {
    let ((position, own), calls) = (run.deletes_own_rbac(model)?, &run.trace.calls);
    let later = calls[position + 1..].iter().find(|call| call.uses_account && !call.is_only_logged)?;
    let message = format!("the {} deletes its own {}, and then makes more calls", run.job.kind, own.title());
    let finding = Finding::new(Severity::Warning, &run.job, message).at(calls[position].at.clone(), "deleted here");
    Some(finding.related(later.at.clone(), "may be refused").help("leave that to the delete policy hook-succeeded"))
}

/// Finds a post-delete call on an object that Helm has deleted. Only a warning: without `--wait`, an object with a
/// finalizer may still be there.
pub fn gone_object<'t>(model: &Model<'_, 't>, run: &HookRun<'t>) -> Option<Finding<'t>> {
    let needs_its_object = |call: &&Call<'t>| {
        let is_a_change =
            matches!(call.request.action, Action::Patch { .. } | Action::Edit | Action::Scale | Action::Delete { .. });
        is_a_change
            && call.uses_account
            && call.on_failure == FailureEffect::Fails
            && !call.is_guarded
            && !call.ignores_not_found
    };
    let calls = run.trace.calls.iter().filter(|_| run.event == Event::PostDelete);
    calls.filter(needs_its_object).find_map(|call| {
        let (of, namespace) = (&call.request.of, if let Reach::Namespace(own) = &call.reach { own } else { "" });
        let (position, presence) = model.best_definition(
            &of.kind,
            call.known_name()?,
            namespace,
            &model.objects[run.job_position],
            run.event,
        )?;
        let gone = Some(&model.objects[position])
            .filter(|own| presence == Presence::Gone && own.hook.is_none() && own.group == of.group)?;
        let finding = Finding::new(
            Severity::Warning,
            &run.job,
            format!("this call fails once Helm has deleted {}", gone.title()),
        )
        .at(call.at.clone(), "runs at post-delete")
        .related(gone.node.at("metadata.name"), "is deleted with the release");
        Some(finding.help("do it at pre-delete, or only if the object exists"))
    })
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

    fn verdicts(case: Case) -> String {
        case.with("[configmaps]", "['*']")
            .with("[\"\"]", "['*']")
            .verdicts()
            .into_iter()
            .filter(|own| own.starts_with("missing-dep"))
            .collect()
    }

    #[test]
    fn a_job_that_deletes_its_own_binding() {
        assert_eq!(
            verdicts(script("kubectl delete rolebinding cleanup; kubectl delete cm a")),
            "missing-dependency:warning"
        );
        assert_eq!(verdicts(script("kubectl delete cm a; kubectl delete rolebinding cleanup")), "");
    }

    #[test]
    fn a_post_delete_call_on_an_object_of_the_release() {
        let with = |text: &str| {
            script(text)
                .plus("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
                .with("pre-delete", "post-delete")
        };
        assert_eq!(verdicts(with("kubectl delete cm a")), "missing-dependency:warning");
        assert_eq!(verdicts(with("kubectl delete cm a --ignore-not-found")), "");
        assert_eq!(verdicts(with("kubectl delete cm b")), "");
    }
}
