use kube::kubectl::verbs::{self, Action};
use script::call::{Call, Reach};

use crate::{
    Finding, Rule, Severity,
    model::{HookRun, Model},
    rbac::{DenialCause, Grant},
};

pub static RULE: Rule = Rule {
    name: "not-analysed",
    severity: Severity::Info,
    summary: "A program or a call that could not be followed.",
    explanation: "\
        The linter follows kubectl, `helm uninstall`, and curl and wget to the API server. It does so through
        `sh -c`, scripts and manifests from a ConfigMap or Secret, variables, loops, functions, `xargs` and `$(...)`.

        It does not know what another program asks of the cluster, what a type or namespace that is computed at run
        time will be, or what a role outside the input allows. It stops after 200,000 statements, and where loops
        within loops have more than 1,000 rounds. Such a hook is neither clean nor faulty: test it with a real
        uninstall.",
    faulty: "command: [/cleaner]",
    fixed: "command: [kubectl, delete, configmap, state, --ignore-not-found]",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    for run in &model.runs {
        let finding = |at: &script::Place<'t>, reason: &str| {
            Finding::new(Severity::Info, &run.job, format!("not analysed: {reason}"))
                .at(at.clone(), "here")
                .help("test this hook with a real uninstall")
                .caused_by(&run.job, "")
        };
        findings.extend(run.trace.unfollowed.iter().map(|(at, reason)| finding(at, reason)));
        let mut uncertain = run
            .denials
            .iter()
            .filter(|denial| denial.cause == DenialCause::Uncertain)
            .map(|denial| &run.trace.calls[denial.call]);
        findings.extend(uncertain.next().map(|call| {
            finding(
                &call.at,
                &format!("the input does not show whether the account has rights on {}", call.request.of.qualified()),
            )
        }));
        let calls = run.trace.calls.iter().filter(|call| call.uses_account);
        findings.extend(calls.filter_map(|call| Some(finding(&call.at, unknown_part(run, call)?))));
    }
    findings
}

/// Says which part of a call is known only at run time, if that part decides whether the call is allowed.
fn unknown_part(run: &HookRun<'_>, call: &Call<'_>) -> Option<&'static str> {
    let grants = || run.grants.iter().filter(|grant| grant.presence().is_there());
    let needs = verbs::needs(call.request.action, true);
    let lists_names = |rule: &yaml::Node<'_>| {
        rule.get("resourceNames").items().next().is_some()
            && rule.get("verbs").strs().any(|verb| verb == "*" || needs.iter().any(|need| need.verb == verb))
            && rule.get("resources").strs().any(|resource| resource == call.request.of.plural)
    };
    let may_do_anything = |grant: &Grant<'_>| {
        let is_unlimited = |rule: &yaml::Node<'_>| {
            ["apiGroups", "resources", "verbs"].iter().all(|key| rule.get(key).strs().any(|word| word == "*"))
        };
        grant.reaches(call) && (grant.role_name == "cluster-admin" || grant.rules.iter().any(is_unlimited))
    };
    if matches!(call.request.action, Action::Uninstall { .. }) && !grants().any(may_do_anything) {
        Some("which objects the release has is not known, and helm deletes them with this account's rights")
    } else if call.reach == Reach::UnknownNamespace && grants().all(|grant| grant.namespace.is_some()) {
        Some("the namespace is known only at run time, and the account's roles are for one each")
    } else if call.name.as_ref().is_some_and(|name| name.known().is_none() && name.listings.is_empty())
        && grants().flat_map(|grant| grant.rules.iter()).any(lists_names)
    {
        Some("the name is known only at run time, and the role lists names")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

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
            "find . -exec kubectl delete -f \\{} \\;",
            "$(cat /program) delete",
            "f() { f; f; }; f",
            "awk 'BEGIN { system(\"kubectl delete ns a\") }'",
            ". /lib.sh",
            "curl -f -X DELETE \"$URL\"",
            "helm upgrade a b",
            "on=false; if [[ $on =~ ^(true|yes)$ ]]; then kubectl delete secret -l a=b; fi",
            "n=0; if ((n > 0)); then kubectl delete secret -l a=b; fi",
            "w='a b c d e f g h i j k'; for a in $w; do for b in $w; do for c in $w; do for d in $w; do for e in $w; do \
             for f in $w; do echo $a$b$c$d$e$f; done; done; done; done; done; done",
            "if kubectl auth can-i delete secrets; then kubectl delete secret -l a=b; fi",
            "if [ -n \"$PURGE\" ]; then kubectl delete secret -l a=b; fi",
            "kubectl config use-context own && kubectl delete secret -l a=b --request-timeout=5s",
        ] {
            bash_script(text).with("alpine/k8s", "acme/tools").finds(INFO);
        }
        hook().with("clastix/kubectl", "acme/cleaner").container("args: [--prune]").finds(INFO);
        script(&format!("x=a\n{}kubectl delete cm $x", "x=\"$x $x\"\n".repeat(12))).finds(INFO);
        script(&format!("x=ab\n{}", "x=\"$x $x\"\necho $x\n".repeat(32))).finds(INFO);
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
            "set -- cm secret; while [ $# -gt 0 ]; do kubectl delete $1 a FLAGS; shift; done",
            "kind=cm; printf -v kind %s secret; kubectl delete $kind a FLAGS",
            "kubectl delete $(echo SECRET | tr A-Z a-z) a FLAGS",
            "case a in a) echo ;& b) kubectl delete secret a FLAGS ;; esac",
            "case a in a) echo ;;& b) ;; *) kubectl delete secret a FLAGS ;; esac",
            "kubectl delete FLAGS -f - <<EOF\napiVersion: v1\nkind: Secret\nmetadata: {name: a}\nEOF",
            "while read -r kind name; do kubectl delete \"$kind\" \"$name\" FLAGS; done <<EOF\nsecret a\nEOF",
            "kubectl delete se\\cret \"a\" FLAGS",
            "all=cm,secret; IFS=,; for kind in $all; do kubectl delete $kind a FLAGS; done",
            "IFS=: read -ra all <<< cm:secret; for kind in \"${all[@]}\"; do kubectl delete $kind a FLAGS; done",
            "kubectl get --raw /api/v1/namespaces/x/secrets/a",
            "remove() { kubectl delete \"${1-secret}\" a FLAGS; }; remove",
        ] {
            bash_script(&format!("set -e\n{}", text.replace("FLAGS", "--ignore-not-found"))).finds(FOLLOWED);
        }
        script("if false; then kubectl delete secret a; fi; echo 'run kubectl delete secret a' # kubectl").finds("");
    }

    #[test]
    fn other_clients_are_followed_to_the_api_server() {
        let token = "\"Authorization: Bearer $(cat /var/run/secrets/kubernetes.io/serviceaccount/token)\"";
        let with = |text: &str| {
            let text =
                text.replace("TOKEN", token).replace("API", "https://kubernetes.default.svc/api/v1/namespaces/shop");
            script(&format!("{text} || exit 1")).namespace("shop")
        };
        for text in [
            "curl -fsSH TOKEN API/secrets/a",
            "curl --fail -H TOKEN -XDELETE 'API/configmaps?labelSelector=app%3Dshop'",
            "curl -f -H TOKEN -d {} API/configmaps",
            "curl -f --header TOKEN --request PATCH --url API/configmaps/a -d {}",
            "wget -qO- --header TOKEN https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT/api/v1/nodes",
        ] {
            assert!(with(text).verdicts().contains(&FOLLOWED.to_owned()), "{text}");
        }
        with("curl -ikf -H TOKEN API/configmaps/a").finds("").with("https:", "http:").finds("bad-call:error");
        with("curl -f -H TOKEN API/configmaps/a").finds("bad-call:warning");
        with("curl -kf -H TOKEN -X PATCH -d {} API/configmaps/a").finds("rbac-missing:error bad-call:error");
        for text in
            ["curl -kf -H TOKEN https://10.0.0.1/x", "curl -kf https://10.0.0.1/api/v1/nodes", "curl -fK /settings"]
        {
            with(text).finds(INFO);
        }
        with("curl -f -X DELETE http://ledger.shop/seats/1").finds("");
        with("curl -f -X DELETE API/configmaps/a").finds("bad-call:error");
        with("curl -f -X DELETE -H 'Authorization: Bearer $T' API/configmaps/a").finds("bad-call:error");
        with("curl -f -X DELETE -H \"Authorization: Bearer $OTHER\" API/secrets/a").finds(INFO);
        with("helm uninstall a --ignore-not-found").finds("rbac-missing:error not-analysed:info").says("secrets");
        with("HELM_DRIVER=configmap helm uninstall a --ignore-not-found").finds(INFO);
    }

    #[test]
    fn mounted_manifests_are_read() {
        let secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}}";
        let encoded = "e2FwaVZlcnNpb246IHYxLCBraW5kOiBTZWNyZXQsIG1ldGFkYXRhOiB7bmFtZTogYX19";
        for data in [format!("data: {{a.yaml: '{secret}', notes: x}}"), format!("binaryData: {{a.yaml: {encoded}}}")] {
            for command in [
                "kubectl delete -f /m",
                "cd /m; kubectl delete -f .",
                "for f in /m/*.yaml; do kubectl delete -f $f || exit; done",
            ] {
                let command = command.replace("delete", "delete --ignore-not-found");
                hook()
                    .container(&format!("command: [sh, -c, '{command}']\nvolumeMounts: [{{name: m, mountPath: /m/}}]"))
                    .pod("volumes: [{name: m, configMap: {name: m}}]")
                    .plus(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: m}}, {data}}}"))
                    .finds("missing-dependency:info rbac-missing:error");
            }
        }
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
        let mounted =
            mounted.pod("volumes: [{name: a, configMap: {name: a, defaultMode: 0555, items: [{key: b, path: run}]}}]");
        let script = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {b: \"#!/bin/sh -e\\nkubectl get secret a\\necho\"}}";
        mounted
            .plus(script)
            .finds("missing-dependency:info rbac-missing:error")
            .says("at `a`")
            .with("defaultMode: 0555, ", "")
            .finds("missing-dependency:info rbac-missing:error bad-call:error");
    }

    #[test]
    fn what_cannot_work_for_another_reason_is_not_called_clean() {
        hook().container("command: [sh, -c, 'true', kubectl delete cm a]").finds(INFO);
        script("kubectl delete cm a echo done").finds(INFO);
    }

    #[test]
    fn a_finding_in_a_here_document_is_at_its_own_words() {
        script("sh <<'EOF'\nset -e\nkubectl get secret token\nEOF").finds(FOLLOWED).says("at `token`");
    }
}
