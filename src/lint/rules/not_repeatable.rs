use super::Rule;
use crate::{
    kube::{helm::Event, kubectl::verbs::Action, types::Origin},
    lint::{
        Finding, Fix, Safety, Severity,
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

        That flag does not cover a missing type. So it is a warning too where the script deletes the type's CRD, and
        info where the CRD may be absent. Ask first, with `kubectl get --raw /apis/GROUP` or `kubectl get crd`.",
    faulty: "kubectl delete configmap state",
    mended: "kubectl delete configmap state --ignore-not-found",
    check,
};

fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    for runner in &model.runners {
        let (mut reported_types, deleted) = (Vec::new(), deleted_definitions(model, runner));
        for call in runner.trace.calls.iter().filter(|call| call.fate == Fate::Fails && !call.is_guarded) {
            findings.extend(fails_on_absent_object(runner, call));
            if !reported_types.contains(&&call.request.of)
                && let Some(finding) = fails_on_absent_type(runner, call, &deleted)
            {
                reported_types.push(&call.request.of);
                findings.push(finding);
            }
        }
    }
    findings
}

fn fails_on_absent_object<'t>(runner: &Runner<'t>, call: &Call<'t>) -> Option<Finding<'t>> {
    let name = call.known_name().filter(|_| !call.ignores_not_found)?;
    let deletes_it =
        |other: &Call<'t>| other.deletes() && other.request.of == call.request.of && other.known_name() == Some(name);
    let needs_it =
        matches!(call.request.action, Action::Patch { .. } | Action::Edit | Action::Scale | Action::Delete { .. });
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

/// The names of the CRDs that its script deletes.
fn deleted_definitions<'r, 't>(model: &Model<'_, 't>, runner: &'r Runner<'t>) -> Vec<&'r str> {
    let deletes =
        runner.trace.calls.iter().filter(|call| call.deletes() && call.request.of.kind == "CustomResourceDefinition");
    deletes
        .flat_map(|call| call.known_name().map_or_else(|| model.selected_by(runner, call), |name| vec![name]))
        .collect()
}

fn fails_on_absent_type<'t>(runner: &Runner<'t>, call: &Call<'t>, deleted: &[&str]) -> Option<Finding<'t>> {
    let of = Some(&call.request.of).filter(|of| of.origin != Origin::BuiltIn && !call.follows_probe)?;
    let definition = of.qualified();
    let (severity, message) = if deleted.contains(&definition.as_str()) {
        (Severity::Warning, format!("a second run fails here, since the first has deleted the CRD of {definition}"))
    } else if of.origin != Origin::Input || runner.event == Event::PostDelete {
        (Severity::Info, format!("the {} fails if the CRD of {definition} is not installed", runner.job.kind))
    } else {
        return None;
    };
    Some(
        Finding::new(severity, &runner.job, message)
            .at(call.at.clone(), "here")
            .help("ask first whether the type is served"),
    )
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
    fn a_type_whose_definition_the_script_deletes() {
        let definition = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: mice.a.io, labels: {a: b}}, \
                          spec: {group: a.io, names: {kind: Mouse, plural: mice}}}";
        let then = |target: &str| {
            script(&format!("set -e\nkubectl delete mice -l a=b\nkubectl delete crd {target} --ignore-not-found"))
                .with("[\"\"]", "[a.io, apiextensions.k8s.io]")
                .with("[configmaps]", "[mice, customresourcedefinitions]")
                .with("kind: Role", "kind: ClusterRole")
                .with("Account, name: cleanup", "Account, name: cleanup, namespace: a")
                .plus(definition)
        };
        then("mice.a.io").finds("not-repeatable:warning");
        then("-l a=b").finds("not-repeatable:warning");
        then("rats.a.io").finds("");
        then("-l a=c").finds("");
    }

    #[test]
    fn a_type_that_may_be_absent() {
        let flux =
            |text: &str| script(text).with("[\"\"]", "[helm.toolkit.fluxcd.io]").with("[configmaps]", "[helmreleases]");
        flux("kubectl delete hr -l a=b").finds("not-repeatable:info");
        flux("kubectl api-resources | grep -q helmreleases || exit 0\nkubectl delete hr -l a=b").finds("");
    }
}
