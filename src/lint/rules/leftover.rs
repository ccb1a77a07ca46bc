use super::Rule;
use crate::{
    kube::{
        helm::{DELETE_POLICY, Event, HOOK, ON_SUCCESS},
        keep,
    },
    lint::{
        Finding, Severity, edits,
        model::{Entry, Model},
        timeline::Presence,
    },
};

pub static RULE: Rule = Rule {
    name: "leftover",
    severity: Severity::Warning,
    summary: "A hook object that is never removed.",
    explanation: "\
        Helm does not delete hooks with the release. Without `hook-succeeded` the Job, its account and its rights
        stay for ever. The same goes for an install hook that a delete hook uses.

        The fix adds the policy. It is unsafe on a claim, a Namespace or an object with another event too, and is
        not made where a pod needs the object at another time.",
    faulty: "helm.sh/hook-delete-policy: before-hook-creation",
    mended: "helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded",
    check,
};

fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let used =
        model.runners.iter().flat_map(|runner| runner.used()).filter(|(_, presence)| *presence == Presence::Leftover);
    let candidates = model.delete_hooks().map(|(position, _)| position).chain(used.map(|(position, _)| position));
    let finding = |position: usize| {
        let entry = &model.entries[position];
        let written =
            Some(entry.annotation(DELETE_POLICY)).filter(|policy| policy.exists()).unwrap_or(entry.annotation(HOOK));
        let finding = Finding::new(
            Severity::Warning,
            entry,
            format!("{} stays in the cluster after the uninstall", entry.title()),
        );
        let help = match edits::user_at_other_times(model, position, None) {
            Some(user) => format!(
                "{} needs it at another time, and would lose it to {ON_SUCCESS}; give each its own {}",
                user.title(),
                entry.kind
            ),
            None => format!("add {ON_SUCCESS} to its delete policy"),
        };
        let finding = finding.at(written, format!("no {ON_SUCCESS}")).help(help);
        // An install hook first has to become a delete hook, or it would be gone too early.
        finding.fix(entry.is_delete_hook().then(|| edits::add_policy(model, position, ON_SUCCESS)).flatten())
    };
    candidates.filter(|position| !is_removed(model, &model.entries[*position])).map(finding).collect()
}

fn is_removed(model: &Model<'_, '_>, entry: &Entry<'_>) -> bool {
    let replaces_it = |twin: &Entry<'_>| {
        twin.has_policy(ON_SUCCESS)
            && (twin.runs_at(Event::PostDelete)
                || (twin.runs_at(Event::PreDelete) && !entry.runs_at(Event::PostDelete)))
    };
    let deletes_it = |call: &crate::lint::call::Call<'_>| {
        call.deletes() && call.request.of.is(entry.group, entry.kind) && call.known_name() == Some(entry.name)
    };
    entry.has_policy(ON_SUCCESS)
        || entry.kind == "CustomResourceDefinition"
        || keep::is_kept(entry)
        || entry.node.at("spec.ttlSecondsAfterFinished").exists()
        || model.find(entry.kind, entry.name, model.namespace_of(entry)).any(replaces_it)
        || model.runners.iter().flat_map(|runner| &runner.trace.calls).any(deletes_it)
}

#[cfg(test)]
mod tests {
    use crate::lint::{Safety::*, rules::case::*};

    const POLICY: &str = "    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded\n";

    #[test]
    fn the_policy_is_added_and_the_default_kept() {
        hook()
            .on("Role", ",hook-succeeded", "")
            .finds("leftover:warning")
            .fixes_to(Safe, &format!("{POLICY}rules"))
            .finds("");
        hook()
            .on("Role", POLICY, "")
            .finds("leftover:warning")
            .fixes_to(Safe, &format!("pre-delete\n{POLICY}"))
            .finds("");
        hook().on("Job", ",hook-succeeded\nspec:", "\nspec:\n  ttlSecondsAfterFinished: 60").finds("");
    }

    #[test]
    fn what_holds_data_or_serves_others_is_not_safely_removed() {
        let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: backup, annotations: {helm.sh/hook: pre-delete}}}";
        hook().plus(claim).finds("leftover:warning").fixes_to(Unsafe, "hook-succeeded\"}").finds("");
        let shared = || {
            hook().on("ServiceAccount", ",hook-succeeded", "").on(
                "ServiceAccount",
                "pre-delete",
                "pre-install,pre-delete",
            )
        };
        shared().fixes_to(Unsafe, POLICY).finds("");
        shared()
            .plus(&format!("{DEPLOYMENT}serviceAccountName: cleanup"))
            .finds("leftover:warning")
            .says("Deployment \"web\" needs it at another time")
            .has_no_fix();
    }

    #[test]
    fn a_data_volume_holds_data_too() {
        let volume = "{apiVersion: cdi.kubevirt.io/v1beta1, kind: DataVolume, metadata: {name: a, annotations: {helm.sh/hook: pre-delete}}}";
        hook().plus(volume).finds("leftover:warning").fixes_to(Unsafe, "hook-succeeded\"}").finds("");
    }
}
