use script::{BadCall, FailureEffect};

use crate::{
    Finding, Rule, Severity,
    model::{HookRun, Model},
};

pub static RULE: Rule = Rule {
    name: "bad-call",
    severity: Severity::Error,
    summary: "A call that fails whatever the cluster holds.",
    explanation: "\
        kubectl refuses a flag that its command does not have, such as a selector on `patch`, a time without a unit,
        a name beside a selector, and a patch of the wrong shape. A custom resource takes no strategic merge patch,
        which is the default. The API server refuses a `curl` that sends no token.

        It is a warning where the command may never run, where the type is not known to come from a CRD, and where
        an older kubectl takes it, as with `exec` without `--`.",
    faulty: "kubectl patch helmrelease db -p '{\"spec\":{\"suspend\":true}}'",
    fixed: "kubectl patch helmrelease db -p '{\"spec\":{\"suspend\":true}}' --type=merge",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let finding = |run: &HookRun<'t>, BadCall { at, mistake, on_failure }: &BadCall<'t>| {
        let (severity, outcome) = match (mistake.is_sure, on_failure) {
            (false, _) => (Severity::Warning, "this call is likely to fail"),
            (true, FailureEffect::Fails) => (Severity::Error, "uninstall will fail"),
            (true, _) => (Severity::Error, "the teardown cannot work"),
        };
        Finding::new(severity, &run.job, format!("{outcome}: {}", mistake.what))
            .at(at.clone(), "here")
            .help(&mistake.help)
    };
    model.runs.iter().flat_map(|run| run.trace.bad_calls.iter().map(move |bad| finding(run, bad))).collect()
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

    fn as_admin(text: &str) -> Case {
        script(text).with("kind: Role, name: cleanup", "kind: ClusterRole, name: from-the-cluster")
    }

    #[test]
    fn every_listed_line_is_judged_as_kubectl_does() {
        for line in include_str!("bad_calls.txt").lines().filter(|line| !line.starts_with('#')) {
            let (verdict, command) = line.split_once(' ').unwrap();
            assert_eq!(as_admin(command).verdicts().contains(&"bad-call:error".to_owned()), verdict == "bad", "{line}");
        }
    }

    #[test]
    fn words_that_no_shell_splits_or_expands() {
        for command in [
            "command: [kubectl delete cm a]",
            "args: [delete cm a]",
            "args: [delete, cm, $NAME]",
            "args: [delete, cm, a, -n shop]",
            "command: [kubectl, kubectl, delete, cm, a]",
        ] {
            assert!(hook().container(command).verdicts().contains(&"bad-call:error".to_owned()), "{command}");
        }
    }

    #[test]
    fn exec_needs_dashes() {
        let verdict = |text| as_admin(text).verdicts().into_iter().find(|verdict| verdict.starts_with("bad-call"));
        for text in ["kubectl exec db flush", "kubectl exec -it db -c main sh -c flush"] {
            assert_eq!(verdict(text).as_deref(), Some("bad-call:warning"), "{text}");
        }
        for text in
            ["kubectl exec -it db -c main -- flush", "kubectl exec $(flags) db -- flush", "kubectl exec db $(rest)"]
        {
            assert_eq!(verdict(text), None, "{text}");
        }
    }

    #[test]
    fn what_is_not_known_is_no_error() {
        for text in
            ["kubectl patch cm a \"$PATCH\"", "kubectl delete cm a --timeout=\"$TIME\"", "kubectl get cm --newer-flag"]
        {
            assert!(!as_admin(text).verdicts().concat().contains("bad-call"), "{text}");
        }
        assert!(
            as_admin("kubectl patch widgets.example.com a -p {}").verdicts().contains(&"bad-call:warning".to_owned())
        );
    }
}
