use std::{collections::HashSet, ops::Range};

use kube::{helm::Event, kubectl::verbs::Action, types::Origin};
use script::{FailureEffect, Place, Value, call::Call};
use yaml::{Node, Tree};

use crate::{
    Finding, Fix, Rule, Safety, Severity, edits, fixes,
    model::{HookRun, Model},
};

pub static RULE: Rule = Rule {
    name: "not-repeatable",
    severity: Severity::Warning,
    summary: "A second run fails on what the first deleted.",
    explanation: "\
        After a failure the uninstall is run again, and a call by name then fails on an object that has already
        gone. Use `--ignore-not-found`, which the unsafe fix adds to a delete. A JSON patch that removes a path fails
        once that is gone, and so do `grep` under `pipefail` and `xargs` without `-r` once a list is empty.

        The flag does not cover a missing type. So it is a warning too where the script deletes the type's CRD, and
        info where the CRD may be absent. Ask first, with `kubectl get --raw /apis/GROUP` or `kubectl get crd`.",
    faulty: "kubectl delete configmap state",
    fixed: "kubectl delete configmap state --ignore-not-found",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    for run in &model.runs {
        let calls = &run.trace.calls;
        let deleted: HashSet<_> =
            calls.iter().filter(|call| call.deletes()).map(|call| (&call.request.of, call.known_name())).collect();
        let (mut reported_types, definitions) = (HashSet::new(), deleted_definitions(model, run));
        let mut own = Vec::new();
        for call in calls.iter().filter(|call| call.on_failure == FailureEffect::Fails && !call.is_guarded) {
            let is_deleted = deleted.contains(&(&call.request.of, call.known_name()));
            own.extend(fails_on_absent_object(model, run, call, is_deleted).or_else(|| fails_once_done(run, call)));
            let is_new = |_: &Finding<'t>| reported_types.insert(&call.request.of);
            own.extend(fails_on_absent_type(run, call, &definitions).filter(is_new));
        }
        let mut greps = run.trace.required_matches.iter().filter(|_| !deleted.is_empty() && !run.job.is_generated());
        own.extend(greps.next().map(|at| {
            second_run(run, at, "grep fails when nothing is left to match")
                .help("allow for that, as with `{ grep … || true; }`")
        }));
        findings.extend(own.into_iter().map(|finding| finding.caused_by_same_help(&run.job)));
    }
    findings
}

fn second_run<'t>(run: &HookRun<'t>, at: &Place<'t>, reason: &str) -> Finding<'t> {
    Finding::new(Severity::Warning, &run.job, format!("a second run fails here: {reason}")).at(at.clone(), "here")
}

fn fails_on_absent_object<'t>(
    model: &Model<'_, 't>,
    run: &HookRun<'t>,
    call: &Call<'t>,
    is_deleted: bool,
) -> Option<Finding<'t>> {
    let needs_it = match call.request.action {
        Action::Patch { .. } | Action::Edit | Action::Scale | Action::Delete { .. } => {
            is_deleted && call.known_name().is_some()
        }
        action => matches!(action, Action::Uninstall { .. }),
    };
    if !needs_it || call.ignores_not_found {
        return None;
    }
    let finding = second_run(run, &call.at, "the first has deleted its object");
    let takes_the_flag = call.client == "helm" || (call.client == "kubectl" && call.deletes());
    if !takes_the_flag {
        return Some(finding.help("run it only if the object exists, or allow for NotFound"));
    }
    // If `delete` is passed in from elsewhere, the command is in a wrapper function, and a flag added there would
    // affect the function's other callers too.
    let is_written_here = |word: &Value<'t>| {
        let within = |(own, whole): (&Range<usize>, &Range<usize>)| whole.contains(&own.start);
        call.at.part.is_none()
            || (word.at.node == call.at.node && word.at.part.as_ref().zip(call.at.part.as_ref()).is_some_and(within))
    };
    let can_add = call.words.iter().any(|word| word.text == "delete" && is_written_here(word))
        && !call.words.iter().any(|word| word.text.starts_with("--ignore-not-found"));
    let change = call
        .last_word
        .as_ref()
        .filter(|_| can_add)
        .and_then(|last| edits::add_flag(&call.at, last, "--ignore-not-found"));
    let fix = Fix::new(Safety::Unsafe, "add --ignore-not-found", [change]);
    Some(finding.help("add --ignore-not-found").fix(fixes::if_only_at_uninstall(model, run, fix)))
}

/// Calls that fail when their work is already done.
fn fails_once_done<'t>(run: &HookRun<'t>, call: &Call<'t>) -> Option<Finding<'t>> {
    let arguments = Some(call.arguments()).filter(|_| call.client == "kubectl")?;
    let removes_a_path = || {
        let patch = Tree::parse("patch", arguments.value("patch")?.to_owned()).ok()?;
        Some(patch.roots().flat_map(Node::items).any(|operation| operation.get("op").str() == "remove"))
    };
    let is_a_whole_list = |name: &Value<'t>| {
        let mut listings = call.listings(&run.trace.calls).into_iter();
        !name.is_one_item && listings.any(|listing| listing.name.is_none()) && arguments.flag("filename").is_none()
    };
    let (reason, help) = if removes_a_path() == Some(true) {
        ("a JSON patch cannot remove what is absent", "use a merge patch that sets it to null")
    } else if arguments.subcommand() == "taint" && arguments.operands.iter().any(|(_, word)| word.ends_with('-')) {
        ("kubectl cannot remove a taint that is absent", "remove it only from the nodes that have it")
    } else if call.name.as_ref().is_some_and(is_a_whole_list)
        && call.preconditions.iter().all(|precondition| precondition.is_fatal)
    {
        ("with an empty list, kubectl gets no name", "use `xargs -r`, or a selector")
    } else {
        return None;
    };
    Some(second_run(run, &call.at, reason).help(help))
}

/// The names of the CRDs that the run's script deletes.
fn deleted_definitions<'r, 't>(model: &'r Model<'_, 't>, run: &'r HookRun<'t>) -> HashSet<&'r str> {
    let deletes =
        run.trace.calls.iter().filter(|call| call.deletes() && call.request.of.kind == "CustomResourceDefinition");
    deletes
        .flat_map(|call| {
            call.known_name()
                .map_or_else(|| model.selected_by(run, call).iter().map(|own| own.name).collect(), |name| vec![name])
        })
        .collect()
}

fn fails_on_absent_type<'t>(run: &HookRun<'t>, call: &Call<'t>, deleted: &HashSet<&str>) -> Option<Finding<'t>> {
    let of = Some(&call.request.of).filter(|of| of.origin != Origin::BuiltIn && !call.follows_probe)?;
    let definition = of.qualified();
    let (severity, message) = if deleted.contains(definition.as_str()) {
        (Severity::Warning, format!("a second run fails here: the first has deleted the CRD of {definition}"))
    } else if of.origin != Origin::Input || run.event == Event::PostDelete {
        (Severity::Info, format!("the {} fails if the CRD of {definition} is not installed", run.job.kind))
    } else {
        return None;
    };
    Some(
        Finding::new(severity, &run.job, message)
            .at(call.at.clone(), "here")
            .help("ask first whether the type is served"),
    )
}

#[cfg(test)]
mod tests {
    use crate::{Safety::*, rules::case::*};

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
    fn work_that_is_already_done() {
        let with = |text: &str| {
            script(&format!("set -eo pipefail\n{}", text.replace("LIST", "kubectl get cm -l a=b -o name")))
                .with("delete]", "delete, patch]")
        };
        for text in [
            r#"kubectl patch cm a --type=json -p '[{"op": "remove", "path": "/data/a"}]'"#,
            "LIST | xargs kubectl delete",
            "LIST | xargs -n 1 kubectl delete",
            "all=$(LIST)\nkubectl delete $all",
            "LIST | grep data | xargs -r kubectl delete",
        ] {
            with(text).finds("not-repeatable:warning");
        }
        for text in [
            r#"kubectl patch cm a --type=json -p '[{"op": "add", "path": "/data/remove", "value": "remove"}]'"#,
            "LIST | xargs -r kubectl delete",
            "LIST | xargs -rn1 kubectl delete",
            "LIST | xargs --no-run-if-empty kubectl delete",
            "LIST | xargs -I{} kubectl delete {}",
            "all=$(LIST)\n[ -z \"$all\" ] || kubectl delete $all",
            "LIST | { grep data || true; } | xargs -r kubectl delete",
        ] {
            with(text).finds("");
        }
    }

    #[test]
    fn no_fix_changes_a_script_that_an_install_runs() {
        script("kubectl delete cm a")
            .with("pre-delete", "pre-upgrade,pre-delete")
            .finds("not-repeatable:warning")
            .has_no_fix();
        hook()
            .container("command: [sh, /m/run]\nvolumeMounts: [{name: m, mountPath: /m}]")
            .pod("volumes: [{name: m, configMap: {name: m}}]")
            .plus("{apiVersion: v1, kind: ConfigMap, metadata: {name: m}, data: {run: kubectl delete cm a}}")
            .plus(&format!("{DEPLOYMENT}volumes: [{{name: m, configMap: {{name: m}}}}]"))
            .finds("missing-dependency:info not-repeatable:warning")
            .has_no_fix();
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
                .allowing_cascades()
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
