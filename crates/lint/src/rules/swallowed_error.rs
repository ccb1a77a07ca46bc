use std::collections::HashMap;

use kube::{kubectl::verbs::Action, types::Type};
use script::{
    FailureEffect, LossReason,
    call::{Call, Reach},
};

use crate::{Finding, Rule, Severity, model::Model};

pub static RULE: Rule = Rule {
    name: "swallowed-error",
    severity: Severity::Warning,
    summary: "A failure that cannot reach the exit code.",
    explanation: "\
        The Job then succeeds, Helm goes on, and nobody learns that the teardown did not happen. A failure is lost
        after `|| true`, before another command without `set -e`, left of a pipe without `pipefail`, in a `$(...)`
        that is not a plain assignment, and from curl without `--fail`.

        A script that notes its failures and exits with them later is fine, unless it notes them in a subshell, as
        `| while read` is. The rule also passes a read whose output is only logged or that is used as a condition,
        and a delete or a wait whose result another wait confirms.",
    faulty: "kubectl delete configmap state || true",
    fixed: "kubectl delete configmap state --ignore-not-found",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    for run in &model.runs {
        let all = &run.trace.calls;
        // For each target, the positions of the first and last call that fail the Job unless the target is gone.
        let mut checks: HashMap<CallTarget<'_>, (usize, usize)> = HashMap::new();
        for (index, call) in all.iter().enumerate().filter(|(index, call)| {
            call.on_failure == FailureEffect::Fails && awaits_absence(call) && run.can_wait(*index)
        }) {
            checks.entry(target(call)).or_insert((index, index)).1 = index;
        }
        let is_confirmed_by_a_wait = |index: usize, call: &Call<'t>| {
            checks.get(&target(call)).is_some_and(|(first, last)| match call.request.action {
                Action::Wait { for_deletion: true } => *first < index || *last > index,
                _ => call.deletes() && *last > index,
            })
        };
        let matters =
            |(index, call): &(usize, &Call<'t>)| !call.is_only_logged && !is_confirmed_by_a_wait(*index, call);
        let calls = all.iter().enumerate().filter(matters).map(|(_, call)| (call.client, &call.at, call.on_failure));
        let programs =
            run.trace.programs.iter().map(|program| (program.name.as_str(), &program.at, program.on_failure));
        for (program, at, on_failure) in calls.chain(programs) {
            if let FailureEffect::Lost(loss) = on_failure {
                let (why, help) = explain(loss);
                let message = format!("the {} succeeds even if this {program} command fails", run.job.kind);
                let finding = Finding::new(Severity::Warning, &run.job, message).at(at.clone(), why).help(help);
                findings.push(finding.caused_by(&run.job, ""));
            }
        }
    }
    findings
}

fn awaits_absence(call: &Call<'_>) -> bool {
    matches!(call.request.action, Action::Wait { for_deletion: true } | Action::Delete { waits: true })
}

type CallTarget<'c> = (&'c Type, &'c Reach, bool, [Option<&'c String>; 3]);

fn target<'c>(call: &'c Call<'_>) -> CallTarget<'c> {
    let (request, name) = (&call.request, call.name.as_ref().map(|name| &name.text));
    (&request.of, &call.reach, call.uses_account, [name, request.labels.as_ref(), request.fields.as_ref()])
}

fn explain(loss: LossReason) -> (&'static str, &'static str) {
    match loss {
        LossReason::OrElse => {
            ("what follows `||` hides its failure", "let it fail, and allow only for an object that is already gone")
        }
        LossReason::NoErrexit => ("the script goes on, since it has no `set -e`", "start the script with `set -e`"),
        LossReason::AndList => ("`set -e` does not apply left of `&&`", "put the commands on lines of their own"),
        LossReason::Pipe => {
            ("only a pipe's last command counts", "use `set -o pipefail`, or assign the output to a variable first")
        }
        LossReason::Substitution => {
            ("the status of this substitution is dropped", "assign it to a variable first, on a line of its own")
        }
        LossReason::Subshell => (
            "its failure is noted in a subshell, such as a pipe's loop, whose variables are lost",
            "assign the list to a variable and loop over that with `for`, or exit in the subshell",
        ),
        LossReason::Condition => ("neither branch fails", "exit with an error in the branch for its failure"),
        LossReason::Background => ("nothing waits for its status", "wait for it by its process id"),
        LossReason::Trap => {
            ("a trap ends the script with `exit 0`", "have the trap exit with the status that it found")
        }
        LossReason::NoFailFlag => ("curl exits 0 on an HTTP error", "add --fail"),
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

    fn with_delete(text: &str) -> Case {
        script(&text.replace("DELETE", "kubectl delete cm a --ignore-not-found"))
    }

    #[test]
    fn lost() {
        for text in [
            "DELETE || true",
            "DELETE || (echo no; exit 1)\necho done",
            "DELETE || { echo no; exit; }\necho done",
            "set -e\ntrap 'exit 0' EXIT\nDELETE",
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
            "rc=0\necho a | while read -r n; do DELETE || rc=1; done\nexit $rc",
            "rc=0\necho a | while read -r n; do if ! DELETE; then rc=1; continue; fi; done\n[ $rc = 0 ]",
            "set -o pipefail\nf() { DELETE || rc=1; }\nf | tee log\nexit $rc",
            "(DELETE || rc=1)\nexit $rc",
            "DELETE || true\nkubectl wait --for=delete cm b",
            "set -e\nkubectl wait --for=delete cm a\nDELETE || true",
        ] {
            with_delete(text).finds("swallowed-error:warning");
        }
        for text in [
            "curl -X DELETE http://a/b",
            "curl -sX DELETE http://a/f && curl -f http://a",
            "curl -w '%{http_code}' -XDELETE http://a",
        ] {
            script(text).finds("swallowed-error:warning");
        }
        for text in [
            "DELETE\necho 'see $? and PIPESTATUS'\nexit 0",
            "trap 'echo no exit' ERR\nDELETE\necho done",
            "DELETE &\necho 'wait $pid'",
        ] {
            with_delete(text).finds("swallowed-error:warning");
        }
        with_delete("DELETE || true\nkubectl delete cm b\necho done")
            .finds("swallowed-error:warning")
            .says("(and 1 more)");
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
            "echo a | { while read -r n; do DELETE || rc=1; done; exit $rc; }",
            "echo a | { while read -r n; do DELETE || rc=1; done; [ -z \"$rc\" ]; }",
            "echo a | while read -r n; do DELETE || touch /tmp/failed; done\n[ ! -e /tmp/failed ]",
            "for i in 1 2 3; do DELETE && exit 0; sleep 1; done\nexit 1",
            "kubectl get cm || true\nDELETE",
            "set -e\nall=$(kubectl get cm -l a=b -o name)\nfor cm in $all; do kubectl delete $cm; done",
        ] {
            with_delete(text).finds("");
        }
        with_delete("DELETE\necho done").with("- -c", "- -ec").finds("");
        for text in [
            "curl -fsS -X DELETE http://a/b",
            "until curl -s http://a; do sleep 1; done",
            "[ \"$(curl -w '%{http_code}' -XDELETE http://a)\" = 200 ]",
        ] {
            script(text).finds("");
        }
        with_delete("set -e\nDELETE\nkubectl wait --for=delete cm/a || true").finds("");
        bash_script("shopt -s lastpipe\necho a | while read -r n; do kubectl delete cm $n --wait=false --ignore-not-found || rc=1; done\nexit $rc").finds("");
        with_delete("die() { exit 1; }\ntrap die ERR\nDELETE\necho done").finds("");
    }
}
