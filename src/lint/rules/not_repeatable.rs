use super::Rule;
use crate::{
    helm::Event,
    krm::Severity,
    kubectl::{types::Origin, verbs::Action},
    lint::{
        Finding, Fix, Safety,
        call::Call,
        edits,
        model::{Model, Runner},
        shell::Fate,
    },
};

pub static RULE: Rule = Rule {
    name: "not-repeatable",
    severity: Severity::Warning,
    summary: "A second run fails on what the first deleted.",
    explanation: "\
        After a failure the uninstall is run again, and a call by name then fails on an object that has already
        gone. Use `--ignore-not-found`, which the unsafe fix adds to a delete.

        It is info for a type whose CRD may be absent, since that flag does not cover a missing type. Ask first,
        with `kubectl get --raw /apis/GROUP` or `kubectl get crd`.",
    faulty: "kubectl delete configmap state",
    mended: "kubectl delete configmap state --ignore-not-found",
    check,
};

fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    for runner in &model.runners {
        let mut reported_types = Vec::new();
        for call in runner.trace.calls.iter().filter(|call| call.fate == Fate::Fails && !call.is_guarded) {
            findings.extend(fails_on_absent_object(runner, call));
            if may_lack_its_definition(runner, call) && !reported_types.contains(&&call.request.of) {
                reported_types.push(&call.request.of);
                let message = format!(
                    "the {} fails if the CRD of {} is not installed",
                    runner.job.kind,
                    call.request.of.qualified()
                );
                findings.push(
                    Finding::new(Severity::Info, &runner.job, message)
                        .at(call.at.clone(), "here")
                        .help("ask first whether the type is served"),
                );
            }
        }
    }
    findings
}

fn fails_on_absent_object<'t>(runner: &Runner<'t>, call: &Call<'t>) -> Option<Finding<'t>> {
    let name = call.known_name().filter(|_| !call.ignores_not_found)?;
    let deletes_it =
        |other: &Call<'t>| other.deletes() && other.request.of == call.request.of && other.known_name() == Some(name);
    let needs_it = matches!(call.request.action, Action::Patch | Action::Edit | Action::Scale | Action::Delete { .. });
    if !needs_it || !runner.trace.calls.iter().any(deletes_it) {
        return None;
    }
    let finding = Finding::new(
        Severity::Warning,
        &runner.job,
        "a second run fails here, on an object that the first has deleted",
    )
    .at(call.at.clone(), "fails on NotFound");
    if !call.deletes() {
        return Some(finding.help("run it only if the object exists"));
    }
    // In a wrapper function the flag would reach its other callers too.
    let change = call
        .last_word
        .as_ref()
        .filter(|_| call.at.part.is_none() || call.at.text().contains("delete"))
        .and_then(|last| edits::add_flag(&call.at, last, "--ignore-not-found"));
    Some(finding.help("add --ignore-not-found").fix(Fix::new(
        Safety::Unsafe,
        "add --ignore-not-found",
        [change.filter(|_| !call.at.text().contains("--ignore-not"))],
    )))
}

fn may_lack_its_definition(runner: &Runner<'_>, call: &Call<'_>) -> bool {
    let origin = call.request.of.origin;
    origin != Origin::BuiltIn && (origin != Origin::Input || runner.event == Event::PostDelete) && !call.follows_probe
}

#[cfg(test)]
mod tests {
    use crate::lint::{Safety::*, rules::case::*};

    #[test]
    fn a_delete_by_name() {
        script("kubectl delete cm a b")
            .finds("not-repeatable:warning")
            .fixes_to(Unsafe, "a b --ignore-not-found\n")
            .finds("");
        hook()
            .container("args:\n- delete\n- cm/a")
            .fixes_to(Unsafe, "- cm/a\n        - \"--ignore-not-found\"")
            .finds("");
        script("if kubectl get cm a; then kubectl delete cm a; fi").finds("");
        script("kubectl delete cm -l a=b").finds("");
    }

    #[test]
    fn a_type_that_may_be_absent() {
        let flux =
            |text: &str| script(text).with("[\"\"]", "[helm.toolkit.fluxcd.io]").with("[configmaps]", "[helmreleases]");
        flux("kubectl delete hr -l a=b").finds("not-repeatable:info");
        flux("kubectl api-resources | grep -q helmreleases || exit 0\nkubectl delete hr -l a=b").finds("");
    }
}
