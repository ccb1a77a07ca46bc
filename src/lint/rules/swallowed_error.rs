use super::Rule;
use crate::{
    kube::kubectl::verbs::Action,
    lint::{
        Finding, Severity,
        call::Call,
        model::Model,
        shell::{Fate, Loss},
    },
};

pub static RULE: Rule = Rule {
    name: "swallowed-error",
    severity: Severity::Warning,
    summary: "A failure that cannot reach the exit code.",
    explanation: "\
        The Job then succeeds, Helm goes on, and nobody learns that the teardown did not happen. A failure is lost
        after `|| true`, before another command without `set -e`, left of a pipe without `pipefail`, in a `$(...)`
        that is not a plain assignment, and from curl without `--fail`.

        A script that notes its failures and exits with them later is fine. So is a look at the cluster that is only
        logged or is itself a condition, and a delete that a later `kubectl wait --for=delete` makes sure of.",
    faulty: "kubectl delete configmap state || true",
    mended: "kubectl delete configmap state --ignore-not-found",
    check,
};

fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    for runner in &model.runners {
        let all = &runner.trace.calls;
        let matters =
            |(index, call): &(usize, &Call<'t>)| !call.is_only_logged && !is_made_sure_of(call, &all[index + 1..]);
        let calls = all.iter().enumerate().filter(matters).map(|(_, call)| ("kubectl", &call.at, call.fate));
        for (program, at, fate) in
            calls.chain(runner.trace.programs.iter().map(|(name, at, fate)| (name.as_str(), at, *fate)))
        {
            if let Fate::Lost(loss) = fate {
                let (why, help) = explain(loss);
                let message = format!("the {} succeeds even if this {program} command fails", runner.job.kind);
                findings.push(Finding::new(Severity::Warning, &runner.job, message).at(at.clone(), why).help(help));
            }
        }
    }
    findings
}

/// Whether this is a delete, and the script later fails unless the same objects are gone.
fn is_made_sure_of(call: &Call<'_>, later: &[Call<'_>]) -> bool {
    let is_check = |other: &Call<'_>| {
        let has_same_target = other.request.of == call.request.of
            && other.reach == call.reach
            && other.uses_account == call.uses_account
            && other.name.as_ref().map(|name| &name.text) == call.name.as_ref().map(|name| &name.text)
            && (&other.labels, &other.fields) == (&call.labels, &call.fields);
        other.request.action == Action::Wait { for_deletion: true } && other.fate == Fate::Fails && has_same_target
    };
    matches!(call.fate, Fate::Lost(_)) && call.deletes() && later.iter().any(is_check)
}

fn explain(loss: Loss) -> (&'static str, &'static str) {
    match loss {
        Loss::OrElse => {
            ("what follows `||` hides its failure", "let it fail, and allow only for an object that is already gone")
        }
        Loss::NoErrexit => ("the script goes on, since it has no `set -e`", "start the script with `set -e`"),
        Loss::AndList => ("`set -e` does not apply left of `&&`", "put the commands on lines of their own"),
        Loss::Pipe => {
            ("only a pipe's last command counts", "use `set -o pipefail`, or assign the output to a variable first")
        }
        Loss::Substitution => {
            ("the status of this substitution is dropped", "assign it to a variable first, on a line of its own")
        }
        Loss::Condition => ("neither branch fails", "exit with an error in the branch for its failure"),
        Loss::Background => ("nothing waits for its status", "wait for it by its process id"),
        Loss::NoFailFlag => ("curl exits 0 on an HTTP error", "add --fail"),
    }
}

#[cfg(test)]
mod tests {
    use crate::lint::rules::case::*;

    fn with_delete(text: &str) -> Case {
        script(&text.replace("DELETE", "kubectl delete cm a --ignore-not-found"))
    }

    #[test]
    fn lost() {
        for text in [
            "DELETE || true",
            "set -e\nDELETE || echo failed",
            "DELETE\necho done",
            "set -e\nDELETE | tee log",
            "set -e\nDELETE && echo gone\necho done",
            "set -e\nset +e\nDELETE\nexit 0",
            "set -e\nf() { DELETE; }\nf || :",
            "set -e\nsh -c 'DELETE; echo done'",
            "if ! DELETE; then echo failed; fi",
            "for i in 1 2; do DELETE; done",
            "DELETE &\nwait",
            "set -e\nfor cm in $(kubectl get cm -l a=b -o name); do kubectl delete $cm; done",
            "DELETE || failed=1\necho done",
            "DELETE || true\nkubectl wait --for=delete cm b",
            "set -e\nkubectl wait --for=delete cm a\nDELETE || true",
        ] {
            with_delete(text).finds("swallowed-error:warning");
        }
        script("curl -X DELETE https://kubernetes.default/x").finds("swallowed-error:warning not-analysed:info");
    }

    #[test]
    fn kept() {
        for text in [
            "set -euo pipefail\nDELETE | tee log\necho done",
            "DELETE && echo gone",
            "DELETE || true\nkubectl wait --for=delete cm/a",
            "trap 'exit 1' ERR\nDELETE\necho done",
            "DELETE | tee log\nexit ${PIPESTATUS[0]}",
            "out=$(kubectl delete cm a 2>&1) || { echo \"$out\" | grep -q NotFound || exit 1; }",
            "DELETE || exit 1\necho done",
            "die() { echo no; exit 1; }\nDELETE || die\necho done",
            "DELETE || rc=1\nexit \"${rc:-0}\"",
            "DELETE\nif [ $? -ne 0 ]; then exit 1; fi",
            "if ! DELETE; then exit 1; fi",
            "for i in 1 2 3; do DELETE && exit 0; sleep 1; done\nexit 1",
            "kubectl get cm || true\nDELETE",
            "set -e\nall=$(kubectl get cm -l a=b -o name)\nfor cm in $all; do kubectl delete $cm; done",
        ] {
            with_delete(text).finds("");
        }
        with_delete("DELETE\necho done").with("- -c", "- -ec").finds("");
        script("curl -fsS -X DELETE https://kubernetes.default/x").finds("not-analysed:info");
    }
}
