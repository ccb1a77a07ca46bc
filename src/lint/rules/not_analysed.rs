use super::Rule;
use crate::lint::{
    Finding, Severity,
    call::{Call, Reach},
    denials::Cause,
    model::{Model, Runner},
};

pub static RULE: Rule = Rule {
    name: "not-analysed",
    severity: Severity::Info,
    summary: "A program or a call that could not be followed.",
    explanation: "\
        The linter follows kubectl through `sh -c`, scripts from a ConfigMap, variables, loops, functions, `xargs`
        and `$(...)`. It does not know what another program asks of the cluster, what a type or namespace that is
        computed at run time will be, or what a role outside the input allows. Such a hook is neither clean nor
        faulty: test it with a real uninstall.",
    faulty: "command: [/cleaner]",
    mended: "command: [kubectl, delete, configmap, state, --ignore-not-found]",
    check,
};

fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    for runner in &model.runners {
        let finding = |at: &crate::lint::Place<'t>, reason: &str| {
            Finding::new(Severity::Info, &runner.job, format!("not analysed: {reason}"))
                .at(at.clone(), "here")
                .help("test this hook with a real uninstall")
        };
        findings.extend(runner.trace.unfollowed.iter().map(|(at, reason)| finding(at, reason)));
        findings.extend(refused_object(model, runner).map(|(node, reason)| finding(&node.into(), reason)));
        let mut doubts = runner
            .denials
            .iter()
            .filter(|denial| denial.cause == Cause::InDoubt)
            .map(|denial| &runner.trace.calls[denial.call]);
        findings.extend(doubts.next().map(|call| {
            finding(
                &call.at,
                &format!("the input does not show whether the account has rights on {}", call.request.of.qualified()),
            )
        }));
        let calls = runner.trace.calls.iter().filter(|call| call.uses_account);
        findings.extend(calls.filter_map(|call| Some(finding(&call.at, unknown_part(runner, call)?))));
    }
    findings
}

/// The rules take the objects to be valid, so the usual ways in which they are not are said here.
fn refused_object<'t>(model: &Model<'_, 't>, runner: &Runner<'t>) -> Option<(crate::yaml::Node<'t>, &'static str)> {
    let policy = runner.pod.spec.get("restartPolicy");
    if runner.job.kind == "Job" && !matches!(policy.str(), "Never" | "OnFailure") {
        return Some((policy, "the API server refuses a Job whose restartPolicy is not Never or OnFailure"));
    }
    let mut versions = runner.used().map(|(position, _)| model.entries[position].node.get("apiVersion"));
    versions
        .find(|version| version.str().starts_with("rbac.authorization.k8s.io/v1beta"))
        .map(|version| (version, "Kubernetes has not served this version since 1.22"))
}

/// What is not known of a call, where its rights depend on that.
fn unknown_part(runner: &Runner<'_>, call: &Call<'_>) -> Option<&'static str> {
    let grants = || runner.grants.iter().filter(|grant| grant.presence().is_there());
    let lists_names = |rule: &crate::yaml::Node<'_>| {
        rule.get("resourceNames").items().next().is_some()
            && rule.get("resources").strs().any(|resource| resource == call.request.of.plural)
    };
    if call.reach == Reach::UnknownNamespace && grants().all(|grant| grant.namespace.is_some()) {
        Some("the namespace is known only at run time, and the account's roles are for one each")
    } else if call.name.as_ref().is_some_and(|name| name.known().is_none() && name.listings.is_empty())
        && grants().flat_map(|grant| &grant.rules).any(lists_names)
    {
        Some("the name is known only at run time, and the role lists names")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use crate::lint::rules::case::*;

    const INFO: &str = "not-analysed:info";
    /// The account may not delete Secrets, so this shows that a call was followed.
    const FOLLOWED: &str = "rbac-missing:error";

    #[test]
    fn what_cannot_be_followed_is_said() {
        for text in [
            "/cleaner --all",
            "kubectl delete \"$KIND\" a",
            "kubectl -n \"$(hostname)\" delete cm -l a=b",
            "kubectl delete -f https://example.com/all.yaml",
            "set -o pipefail; kubectl get cm a -o 'jsonpath={.data.manifest}' | kubectl delete -f -",
            "kubectl drain node",
            "$(cat /program) delete",
            "if then kubectl",
            "f() { f; f; }; f",
            "awk 'BEGIN { system(\"kubectl delete ns a\") }'",
            ". /lib.sh",
            "set -e kubectl delete cm a",
            "# clean up kubectl delete cm a",
            "kubectl delete cm a kubectl delete cm b",
            "kubectl delete cm 'a-*'",
            "if kubectl auth can-i delete secrets; then kubectl delete secret -l a=b; fi",
            "if [ -n \"$PURGE\" ]; then kubectl delete secret -l a=b; fi",
            "kubectl config use-context own && kubectl delete secret -l a=b --request-timeout=5s",
        ] {
            script(text).finds(INFO);
        }
        hook().with("clastix/kubectl", "acme/cleaner").container("args: [--prune]").finds(INFO);
        script(&format!("{}true{}", "echo $(".repeat(5000), ")".repeat(5000))).finds(INFO);
    }

    #[test]
    fn what_can_be_followed_is() {
        for text in [
            "kind=secret; kubectl delete \"${kind}s\" a FLAGS",
            "kubectl delete ${KIND:-secret} a FLAGS",
            "for kind in cm secret; do kubectl delete $kind a FLAGS; done",
            "kinds=(cm secret); for kind in \"${kinds[@]}\"; do kubectl delete \"$kind\" a FLAGS; done",
            "k() { kubectl \"$@\" FLAGS; }; k delete secret a",
            "remove() { local kind=$1; shift; kubectl delete $kind \"$@\" FLAGS; }; remove secret a",
            "K='/usr/bin/kubectl delete'; $K secret a FLAGS",
            "echo a | xargs kubectl delete secret FLAGS",
            "echo secret | xargs -I % sh -c 'kubectl delete % a FLAGS'",
            "x=$(kubectl get secret a)",
            "x=`kubectl get secret a`",
            "[[ -n $(kubectl get secret a) ]] || exit 1",
            "env A=b timeout -k 1 5 kubectl delete secret a FLAGS",
            "eval \"kubectl delete secret a FLAGS\"",
            "trap 'kubectl delete secret a FLAGS' EXIT",
            "case $MODE in a) ;; *) kubectl delete secret a FLAGS ;; esac",
            "kubectl delete FLAGS -f - <<EOF\napiVersion: v1\nkind: Secret\nmetadata: {name: a}\nEOF",
            "while read -r kind name; do kubectl delete \"$kind\" \"$name\" FLAGS; done <<EOF\nsecret a\nEOF",
            "kubectl delete se\\cret \"a\" FLAGS",
            "all=cm,secret; IFS=,; for kind in $all; do kubectl delete $kind a FLAGS; done",
            "IFS=: read -ra all <<< cm:secret; for kind in \"${all[@]}\"; do kubectl delete $kind a FLAGS; done",
            "kubectl get --raw /api/v1/namespaces/x/secrets/a",
            "remove() { kubectl delete \"${1-secret}\" a FLAGS; }; remove",
        ] {
            script(&format!("set -e\n{}", text.replace("FLAGS", "--ignore-not-found"))).finds(FOLLOWED);
        }
        script("if false; then kubectl delete secret a; fi; echo 'run kubectl delete secret a' # kubectl").finds("");
    }

    #[test]
    fn listed_objects_are_followed_into_the_command_that_they_are_fed_to() {
        let fed =
            |command: &str| script(&format!("set -o pipefail; kubectl get cm -l a=b -o json | kubectl {command} -f -"));
        fed("delete --ignore-not-found").finds("");
        fed("patch -p {}").finds(FOLLOWED).says("may not patch");
    }

    #[test]
    fn the_container_is_followed_to_its_script() {
        hook().container("args: [get, secret, a]").finds(FOLLOWED);
        hook().container("args: [get, $(KIND), a]\nenv: [{name: KIND, value: secret}]").finds(FOLLOWED);
        hook()
            .pod("initContainers: [{name: a, image: 'clastix/kubectl:v1', args: [get, secrets]}]")
            .finds("rbac-missing:error pod-security:info");
        let mounted = hook().container("command: [/scripts/run]\nvolumeMounts: [{name: a, mountPath: /scripts}]");
        let mounted = mounted.pod("volumes: [{name: a, configMap: {name: a, items: [{key: b, path: run}]}}]");
        let script = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {b: \"#!/bin/sh -e\\nkubectl get secret a\\necho\"}}";
        mounted.plus(script).finds("missing-dependency:info rbac-missing:error").says("at `a`");
    }

    #[test]
    fn what_cannot_work_for_another_reason_is_not_called_clean() {
        hook().container("command: [sh, -c, 'true', kubectl delete cm a]").finds(INFO);
        hook().container("command: [kubectl, get, cm, a, '||', 'true']").finds(INFO);
        hook().with("restartPolicy: Never", "restartPolicy: Always").finds(INFO);
        hook().with("k8s.io/v1", "k8s.io/v1beta1").finds(INFO);
    }

    #[test]
    fn a_finding_in_a_here_document_is_at_its_own_words() {
        script("bash <<'EOF'\nset -e\nkubectl get secret token\nEOF").finds(FOLLOWED).says("at `token`");
    }
}
