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
        kubectl refuses a flag that its command lacks, a time without a unit, a name beside a selector, and a patch of
        the wrong shape. A custom resource takes no strategic merge patch, which is the default. The API server refuses
        a `curl` without a token. A script fails on a syntax error, a missing file or a read-only root, and does
        nothing if a `>` block has joined its lines.

        It is a warning where the command may never run, the type is unknown, or an older kubectl takes it.",
    faulty: "kubectl patch helmrelease db -p '{\"spec\":{\"suspend\":true}}'",
    fixed: "kubectl patch helmrelease db -p '{\"spec\":{\"suspend\":true}}' --type=merge",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let finding = |run: &HookRun<'t>, BadCall { at, mistake, on_failure }: &BadCall<'t>| {
        let (severity, outcome) = match (mistake.is_sure, on_failure) {
            (false, _) => (Severity::Warning, "this is unlikely to work"),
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
    fn an_image_that_starts_kubectl_itself() {
        let bitnami = |line: &str| in_image("bitnamilegacy/kubectl:1.33").container(line);
        bitnami("args: [kubectl, delete, cm, a]").says("named twice");
        bitnami("args: [/bin/sh, -c, kubectl delete cm a]").says("give the shell as `command`");
    }

    #[test]
    fn a_script_that_cannot_do_what_it_says() {
        for (text, words) in [
            ("if true; then\nkubectl delete cm a", "uninstall will fail: the script has a syntax error"),
            ("echo \"a\nkubectl delete cm a", "uninstall will fail: the script has a syntax error"),
            ("#!/bin/sh kubectl delete cm a", "cannot work: all of the script is a comment"),
            ("set -e kubectl delete cm a", "cannot work: kubectl is only an argument of `set`"),
            ("echo 'Cleaning up' kubectl delete cm a", "cannot work: kubectl is only an argument of `echo`"),
            ("kubectl delete cm a kubectl delete cm b", "cannot work: kubectl takes `kubectl` for a name"),
        ] {
            script(text).finds("bad-call:error").says(words);
        }
        hook().container("command: [kubectl, delete, cm, a, '&&', echo, done]").finds("bad-call:error");
        script("# kubectl delete cm a\n# no more").finds("bad-call:warning");
        hook().container("command: [sh, kubectl delete cm a]").finds("bad-call:error").says("`-c`");
        for text in [
            "echo running kubectl delete",
            "run() { echo 'about to' \"$@\"; \"$@\"; }; run kubectl version",
            "set -e -- kubectl version; \"$@\"",
            "set -- kubectl version; \"$@\"",
        ] {
            script(text).finds("");
        }
    }

    #[test]
    fn files() {
        let mount = |volume: &str, folder: &str, case: Case| {
            let mounts = format!("volumeMounts: [{{name: a, mountPath: {folder}}}]\n        command:");
            case.pod(&format!("volumes: [{{name: a, {volume}}}]")).with("command:", &mounts)
        };
        let scripts = "{apiVersion: v1, kind: ConfigMap, metadata: {name: s}, data: {clean.sh: 'true'}}";
        let running = |path: &str| mount("configMap: {name: s}", "/s/", script(&format!("sh {path}")).plus(scripts));
        running("/s/cleanup.sh").says("has no key `cleanup.sh`");
        for path in ["/s/clean.sh", "/other/cleanup.sh", "/s/extra.sh || true"] {
            assert!(!running(path).verdicts().concat().contains("bad-call"), "{path}");
        }

        let writing = || {
            script("echo a >/tmp/list")
                .with("allowPrivilegeEscalation", "readOnlyRootFilesystem: true, allowPrivilegeEscalation")
        };
        writing().finds("bad-call:error").says("read-only");
        mount("emptyDir: {}", "/tmp/", writing()).finds("");
        for harmless in [">/tmp/list || true", ">/tmp/list; true", ">/opt/../dev/null"] {
            writing().with(">/tmp/list", harmless).finds("");
        }
        for needed in ["echo a >/tmp/list; cat /tmp/list", "kubectl delete cm a >/tmp/log || true"] {
            writing().with("echo a >/tmp/list", needed).says("read-only");
        }
    }

    #[test]
    fn a_misspelt_type() {
        as_admin("kubectl delete confgmap a").says("did you mean `configmap`?");
    }

    #[test]
    fn a_variable_from_outside_the_input() {
        let line = "command: [kubectl, get, cm, -n, $(NS)]";
        hook().container(line).finds("bad-call:error");
        let from_outside = hook().container(&format!("envFrom: [{{configMapRef: {{name: outside}}}}]\n{line}"));
        assert!(!from_outside.verdicts().concat().contains("bad-call"));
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
