mod grant;

use kube::{helm::Event, types::Origin};
use script::FailureEffect;
use yaml::words;

use crate::{
    Finding, Rule, Severity,
    model::{HookRun, Model},
    rbac::{Denial, DenialCause},
};

pub static RULE: Rule = Rule {
    name: "rbac-missing",
    severity: Severity::Error,
    summary: "A call that no bound role allows.",
    explanation: "\
        Each call's verbs, resource, name and namespace are compared with the account's roles. `kubectl delete` by
        selector also needs `list`, which `resourceNames` never covers, and `patch` needs `get`. A waiting delete
        needs `get`, `list` and `watch`: without `get` it does not wait, and with `get` alone it hangs while the
        object lingers.

        It is a warning if only a wait or a logged read needs the permission, or if the type was guessed. It is info
        for a post-delete hook's last wait.

        The fix grants only the names that the script uses. It is safe if it just allows a bounded wait for objects
        that the script already acts on, in a role that exists only during the uninstall.",
    faulty: "resourceNames: [shop-dns]",
    fixed: "resourceNames: [shop-dns, shop-mesh]",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    for run in &model.runs {
        findings.extend(without_token(model, run));
        let refused = run.denials.iter().filter(|denial| denial.cause == DenialCause::Refused);
        findings.extend(grant::add_fixes(
            model,
            run,
            refused.map(|denial| (denial, refusal(model, run, denial))).collect(),
        ));
    }
    findings
}

fn without_token<'t>(model: &Model<'_, 't>, run: &HookRun<'t>) -> Option<Finding<'t>> {
    const KEY: &str = "automountServiceAccountToken";
    let call = run.trace.calls.iter().find(|call| call.uses_account)?;
    let of_account =
        run.account().and_then(|account| account.found).map(|(position, _)| model.objects[position].node.get(KEY));
    let setting = Some(run.pod.spec.get(KEY)).filter(|own| own.exists()).or(of_account)?;
    let mounts_its_own = run
        .pod
        .containers()
        .flat_map(|container| container.get("volumeMounts").items())
        .any(|mount| mount.get("mountPath").str().contains("/run/secrets"));
    (setting.as_bool() == Some(false) && !mounts_its_own).then(|| {
        let message = format!("{}: {} runs kubectl, but its pod gets no token", run.consequence(), run.job.title());
        Finding::new(Severity::Error, &run.job, message)
            .at(call.at.clone(), "needs the token")
            .related(setting, "which this withholds")
            .help(format!("set `{KEY}: true` on the pod"))
    })
}

fn refusal<'t>(model: &Model<'_, 't>, run: &HookRun<'t>, denial: &Denial<'t>) -> Finding<'t> {
    let call = &run.trace.calls[denial.call];
    let objects = match &denial.name {
        _ if denial.resource.contains('/') => denial.resource.clone(),
        Some(name) => format!("{} {name:?}", call.request.of.kind),
        None => call.objects(),
    };
    let place = call.reach.in_words(&run.namespace);
    let lack = format!(
        "the {} may not {} {objects}{place}",
        run.job.kind,
        words::listed(&denial.verbs).replace(" and ", " or ")
    );
    let of = &call.request.of;
    // The script's word for the type may be a category, or a short name that is unlike the type's name.
    let may_be_another_type = of.origin == Origin::Guessed
        && of.plural != of.kind
        && denial.nearest_rule.is_none()
        && run
            .grants
            .iter()
            .flat_map(|grant| grant.rules.iter())
            .flat_map(|rule| rule.get("apiGroups").strs())
            .any(|group| group.contains('.') && group.starts_with(&of.group));
    let (severity, outcome) = match (denial.only_for_wait, denial.verbs[0]) {
        // No later call could have relied on the wait.
        (true, "get") if run.event == Event::PostDelete && is_last(run, denial) => {
            (Severity::Info, "kubectl will not wait")
        }
        (true, "get") => (Severity::Warning, "kubectl will not wait"),
        (true, _) => (Severity::Warning, "the wait can hang or end late"),
        _ if call.is_only_logged && call.on_failure != FailureEffect::Fails => {
            (Severity::Warning, "a look at the cluster will fail")
        }
        _ if may_be_another_type => (Severity::Warning, "the teardown is likely to fail"),
        _ => (Severity::Error, call.consequence()),
    };
    let finding = Finding::new(severity, &run.job, format!("{outcome}: {lack}")).at(call.place(), "needed here");
    let account = run.account().and_then(|own| own.found).map_or(run.job_position, |(position, _)| position);
    match severity {
        Severity::Error => finding,
        _ => finding.caused_by(&model.objects[account], if denial.only_for_wait { "waits" } else { outcome }),
    }
}

fn is_last(run: &HookRun<'_>, denial: &Denial<'_>) -> bool {
    let calls = &run.trace.calls;
    calls.last().is_some_and(|last| last.at.identity() == calls[denial.call].at.identity())
}

#[cfg(test)]
mod tests {
    use crate::{Safety::*, rules::case::*};

    const VERBS: &str = "verbs: [get, list, watch, delete]";
    const ERROR: &str = "rbac-missing:error";

    fn bound_to(kind: &str, name: &str) -> Case {
        hook().with("kind: Role, name: cleanup", &format!("kind: {kind}, name: {name}"))
    }

    fn cluster_role(name: &str, labels: &str, body: &str) -> String {
        format!(
            "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {{name: {name}, labels: {{{labels}}}}}\n{body}"
        )
    }

    #[test]
    fn verbs_names_and_types() {
        hook()
            .with(", delete]", "]")
            .finds(ERROR)
            .fixes_to(Unsafe, "verbs: [delete]\n  resourceNames: [state]")
            .finds("");
        let named = || hook().with(VERBS, &format!("{VERBS}\n  resourceNames:\n  - other"));
        named().finds(ERROR).says("ConfigMap \"state\" at `state`").fixes_to(Unsafe, "- other\n  - state\n").finds("");
        named().with("configmap state", "cm -l a=b").finds(ERROR);
        named().with("configmap state", "cm --field-selector metadata.name=other").finds("");
        hook().with("configmap state", "secret/a cm/b").finds(ERROR).fixes_to(Unsafe, "resourceNames: [a]").finds("");
        hook().with("configmap state", "cm,svc a").finds(ERROR).says("Service");
        hook().with("apiGroups: [\"\"]", "apiGroups: [v1]").finds(ERROR);
        for spelling in ["cm", "ConfigMap", "configmaps", "configmaps.v1."] {
            hook().with("configmap state", &format!("{spelling} state")).finds("");
        }
    }

    #[test]
    fn a_selector_with_rights_on_listed_names() {
        let labelled = |name, value| {
            format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, labels: {{a: {value}}}}}}}")
        };
        let case = |text: &str| {
            script(text)
                .with(
                    "watch, delete]",
                    "watch]\n- {apiGroups: [''], resources: [configmaps], verbs: [delete, patch], resourceNames: [x]}",
                )
                .plus(&labelled("x", "b"))
                .plus(&labelled("z", "c"))
        };
        for text in ["kubectl delete cm -l a=b", "kubectl label cm -l 'a notin (c)' d=e"] {
            case(text).finds("not-analysed:info").has_no_fix();
            case(text)
                .plus(&labelled("w", "b"))
                .finds(ERROR)
                .fixes_to(Unsafe, "resourceNames: [x, w]")
                .finds("not-analysed:info");
        }
        case("kubectl delete cm w --ignore-not-found").finds(ERROR).fixes_to(Unsafe, "resourceNames: [x, w]").finds("");
    }

    #[test]
    fn a_look_on_the_way_out_fails_nothing() {
        let then = |rest: &str| {
            script(&format!("set -e\nkubectl delete cm a --ignore-not-found || {{ kubectl get pods; {rest}; }}"))
        };
        then("exit 1").finds("rbac-missing:warning");
        assert!(then("exit 0").verdicts().contains(&ERROR.to_owned()));
    }

    #[test]
    fn waits() {
        let only_delete = || hook().with(VERBS, "verbs: [delete]");
        only_delete()
            .finds("rbac-missing:warning")
            .fixes_to(Safe, "[get, list, watch]\n  resourceNames: [state]")
            .finds("");
        only_delete()
            .with("[delete]", "[delete]\n  resourceNames: [state]")
            .fixes_to(Safe, "[delete, get, list, watch]")
            .finds("");
        only_delete().with("pre-delete", "post-delete").finds("rbac-missing:info");
        only_delete().with("--timeout=60s", "--wait=false").finds("");
        let unbounded = only_delete().with(" --timeout=60s", "").with("  activeDeadlineSeconds: 240\n", "");
        unbounded.finds("rbac-missing:warning").fixes_to(Unsafe, "[get, list, watch]").finds("");
    }

    #[test]
    fn a_grant_that_lets_the_script_go_on_to_a_change_is_not_safe() {
        let failing = |rest: &str| {
            script(&format!("set -e\nkubectl delete configmap state --ignore-not-found --timeout=60s\n{rest}"))
                .with(VERBS, "verbs: [get, delete]")
        };
        failing("echo done").fixes_to(Safe, "watch");
        failing("kubectl delete configmap next --ignore-not-found --wait=false").fixes_to(Unsafe, "watch");
    }

    #[test]
    fn a_grant_on_other_objects_or_at_other_times_is_not_safe() {
        let listing = || hook().with(VERBS, "verbs: [list, delete]").namespace("shop");
        let cluster_wide = listing()
            .with("kind: Role", "kind: ClusterRole")
            .with("Account, name: cleanup", "Account, name: cleanup, namespace: shop");
        cluster_wide.fixes_to(Unsafe, "[get, watch]\n  resourceNames: [state]").finds("");
        listing().ordinary("Role").fixes_to(Unsafe, "resourceNames: [state]").finds("");
        listing().with("configmap state", "cm -l a=b").fixes_to(Unsafe, "[list, delete, get, watch]").finds("");
        listing().with("configmap state", "cm --all").fixes_to(Safe, "[list, delete, get, watch]");
        listing()
            .with("configmap state", "cm a b")
            .finds("rbac-missing:warning")
            .fixes_to(Safe, "resourceNames: [a, b]")
            .finds("");
        listing().with("pre-delete", "pre-install,pre-delete").has_no_fix();
    }

    #[test]
    fn namespaces_and_subjects() {
        let in_shop = || hook().with("\n  name: cleanup", "\n  name: cleanup\n  namespace: shop");
        in_shop().with("kubectl delete", "kubectl -n shop delete").finds("");
        in_shop().with("kubectl delete", "kubectl -nops delete").finds(ERROR).says("in namespace ops").has_no_fix();
        in_shop().with("ServiceAccount, name: cleanup", "ServiceAccount, name: cleanup, namespace: ops").finds(ERROR);
        for subject in
            ["Group, name: 'system:serviceaccounts:shop'", "User, name: 'system:serviceaccount:shop:cleanup'"]
        {
            in_shop().with("ServiceAccount, name: cleanup", subject).finds("");
        }
        hook()
            .with("configmap state", "clusterrole a")
            .with("[configmaps]", "[clusterroles]")
            .with("[\"\"]", "[rbac.authorization.k8s.io]")
            .finds(ERROR);
        hook().pod("automountServiceAccountToken: false").finds(ERROR);
    }

    #[test]
    fn built_in_and_aggregated_roles() {
        bound_to("ClusterRole", "edit").finds("");
        bound_to("ClusterRole", "view").finds(ERROR);
        hook()
            .with("kind: RoleBinding", "kind: ClusterRoleBinding")
            .with("Account, name: cleanup", "Account, name: cleanup, namespace: a")
            .finds("invalid-object:error rbac-missing:error");
        bound_to("ClusterRole", "from-the-cluster").finds("not-analysed:info");
        bound_to("Role", "clean-up").finds(ERROR).says("does not define");
        let deleter = |label: &str| {
            cluster_role(
                "deleter",
                label,
                "rules: [{apiGroups: [''], resources: [configmaps], verbs: [get, list, watch, delete]}]",
            )
        };
        bound_to("ClusterRole", "view").plus(&deleter("rbac.authorization.k8s.io/aggregate-to-view: 'true'")).finds("");
        let all = cluster_role("all", "a: b", "aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}");
        bound_to("ClusterRole", "all").plus(&all).plus(&deleter("a: b")).finds("");
        bound_to("ClusterRole", "all").plus(&all).plus(&deleter("a: c")).finds(ERROR);
    }

    #[test]
    fn a_type_that_nothing_defines_is_an_error_only_if_no_rule_could_be_its() {
        let widgets = |word: &str| {
            hook()
                .with("[\"\"]", "[example.com]")
                .with("[configmaps]", "[widgets]")
                .with("configmap state", &format!("{word} a"))
        };
        widgets("Widget").finds("not-repeatable:info");
        widgets("prometheus").with("[widgets]", "[prometheuses]").finds("not-repeatable:info");
        widgets("wg").finds("not-repeatable:info not-analysed:info");
        widgets("paperlantern").finds("rbac-missing:warning not-repeatable:info");
        widgets("gadgets.example.com").finds("rbac-missing:error not-repeatable:info");
        widgets("widgets.example.org").finds("rbac-missing:error not-repeatable:info");
    }
}
