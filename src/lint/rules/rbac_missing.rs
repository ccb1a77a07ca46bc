use super::Rule;
use crate::{
    kube::types::Origin,
    lint::{
        Finding, Fix, Safety, Severity,
        call::{Call, Reach},
        denials::{Cause, Denial},
        edits::Change,
        model::{Model, Runner},
    },
    words,
    yaml::Node,
};

pub static RULE: Rule = Rule {
    name: "rbac-missing",
    severity: Severity::Error,
    summary: "A kubectl call that no bound role allows.",
    explanation: "\
        Each call is compared with the account's roles: its verbs, resource, name and namespace. `kubectl delete` by
        selector also needs `list`, `patch` also needs `get`, and `resourceNames` never covers a list by selector.
        What the list finds is acted on by name, so those names are compared with the input's matching objects.

        It is a warning where only a wait, or a look that is merely logged, lacks rights. A waiting `kubectl delete`
        needs `get`, `list` and `watch`: without `get` it does not wait, and with `get` alone it hangs while the
        object lingers.

        Completing those three for a wait that has a bound is a safe fix. Any other grant is unsafe.",
    faulty: "resourceNames: [shop-dns]",
    mended: "resourceNames: [shop-dns, shop-mesh]",
    check,
};

fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    for runner in &model.runners {
        findings.extend(without_token(model, runner));
        let refused: Vec<&Denial<'t>> = runner.denials.iter().filter(|denial| denial.cause == Cause::Refused).collect();
        findings.extend(refused.iter().map(|denial| refusal(model, runner, denial, &refused)));
    }
    findings
}

fn without_token<'t>(model: &Model<'_, 't>, runner: &Runner<'t>) -> Option<Finding<'t>> {
    const KEY: &str = "automountServiceAccountToken";
    let call = runner.trace.calls.iter().find(|call| call.uses_account)?;
    let of_account =
        runner.account().and_then(|account| account.found).map(|(position, _)| model.entries[position].node.get(KEY));
    let setting = Some(runner.pod.spec.get(KEY)).filter(|own| own.exists()).or(of_account)?;
    let mounts_its_own = runner
        .pod
        .containers()
        .flat_map(|container| container.get("volumeMounts").items())
        .any(|mount| mount.get("mountPath").str().contains("/run/secrets"));
    (setting.as_bool() == Some(false) && !mounts_its_own).then(|| {
        let message = format!("uninstall will fail: {} runs kubectl, but its pod gets no token", runner.job.title());
        Finding::new(Severity::Error, &runner.job, message)
            .at(call.at.clone(), "needs the token")
            .related(setting, "which this withholds")
            .help(format!("set `{KEY}: true` on the pod"))
    })
}

fn refusal<'t>(model: &Model<'_, 't>, runner: &Runner<'t>, denial: &Denial<'t>, all: &[&Denial<'t>]) -> Finding<'t> {
    let call = &runner.trace.calls[denial.call];
    let objects = match &denial.name {
        _ if denial.resource.contains('/') => denial.resource.clone(),
        Some(name) => format!("{} {name:?}", call.request.of.kind),
        None => call.objects(),
    };
    let place = call.reach.in_words(&runner.namespace);
    let lack = format!(
        "the {} may not {} {objects}{place}",
        runner.job.kind,
        words::listed(&denial.verbs).replace(" and ", " or ")
    );
    let (severity, message) = match (denial.only_for_wait, denial.verbs[0]) {
        (true, "get") => (Severity::Warning, format!("kubectl will not wait: {lack}")),
        (true, _) => (Severity::Warning, format!("the wait can hang or end late: {lack}")),
        _ if call.is_only_logged && call.fate != crate::lint::shell::Fate::Fails => {
            (Severity::Warning, format!("a look at the cluster will fail: {lack}"))
        }
        _ => (Severity::Error, format!("{}: {lack}", call.consequence())),
    };
    let finding = Finding::new(severity, &runner.job, message).at(call.place(), "needed here");
    let (finding, fix) = match denial.nearest_rule {
        Some((_, rule)) if lacks_only_the_name(rule, denial) => add_names(finding, runner, rule, all),
        Some((_, rule)) if covers_exactly(rule, denial) => {
            let verbs = rule.get("verbs");
            let title = format!("add {} to the rule's verbs", words::listed(&denial.verbs));
            let change = verbs.is_sequence().then(|| {
                (verbs, verbs.append_items(&denial.verbs.iter().map(|verb| (*verb).into()).collect::<Vec<_>>()))
            });
            (
                finding.related(verbs, "but not among these").help(&title),
                Fix::new(safety(runner, call, denial), title, [change]),
            )
        }
        _ => add_rule(finding, model, runner, call, denial),
    };
    finding.fix(fix)
}

/// A wait that starts to work must not be able to go on for ever.
fn safety(runner: &Runner<'_>, call: &Call<'_>, denial: &Denial<'_>) -> Safety {
    if denial.only_for_wait && (call.is_bounded || runner.deadline().is_some()) { Safety::Safe } else { Safety::Unsafe }
}

fn lacks_only_the_name(rule: Node<'_>, denial: &Denial<'_>) -> bool {
    let has_verb = |verb: &&str| rule.get("verbs").strs().any(|own| own == "*" || own == *verb);
    denial.name.is_some()
        && !denial.only_for_wait
        && denial.verbs.iter().all(|verb| has_verb(verb) && *verb != "create")
}

/// Whether more verbs in this rule would serve the call, and reach no other type.
fn covers_exactly(rule: Node<'_>, denial: &Denial<'_>) -> bool {
    let mut names = rule.get("resourceNames").strs().peekable();
    let covers_name = names.peek().is_none()
        || (names.any(|name| Some(name) == denial.name.as_deref()) && !denial.verbs.contains(&"create"));
    covers_name && rule.get("resources").strs().eq([denial.resource.as_str()])
}

/// Every name that this rule lacks goes into one edit.
fn add_names<'t>(
    finding: Finding<'t>,
    runner: &Runner<'t>,
    rule: Node<'t>,
    all: &[&Denial<'t>],
) -> (Finding<'t>, Option<Fix<'t>>) {
    let list = rule.get("resourceNames");
    let mut names = Vec::new();
    for denial in all
        .iter()
        .filter(|denial| denial.nearest_rule.is_some_and(|(_, own)| own == rule) && lacks_only_the_name(rule, denial))
    {
        names.extend(
            added_name(&runner.trace.calls[denial.call], denial)
                .filter(|(new, _)| names.iter().all(|(old, _)| old != new)),
        );
    }
    let values: Vec<_> = names.iter().map(|(name, _)| name.as_str().into()).collect();
    let title =
        format!("add {} to resourceNames", words::listed(&names.iter().map(|(name, _)| name).collect::<Vec<_>>()));
    let fix = Fix::new(Safety::Unsafe, title, [(!names.is_empty()).then(|| (list, list.append_items(&values)))])
        .map(|fix| Fix { names, ..fix });
    (finding.related(list, "but not listed here").help("add it to resourceNames"), fix)
}

fn added_name<'t>(call: &Call<'t>, denial: &Denial<'t>) -> Option<(String, crate::lint::Place<'t>)> {
    let name = denial.name.clone().filter(|name| !name.contains(crate::lint::model::RELEASE_NAMESPACE))?;
    Some((name, call.place()))
}

fn add_rule<'t>(
    finding: Finding<'t>,
    model: &Model<'_, 't>,
    runner: &Runner<'t>,
    call: &Call<'t>,
    denial: &Denial<'t>,
) -> (Finding<'t>, Option<Fix<'t>>) {
    let grants = runner.grants.iter().filter(|grant| grant.is_direct && grant.presence().is_there());
    let roles = grants
        .clone()
        .filter(|grant| grant.reaches(call))
        .filter_map(|grant| Some((grant, &model.entries[grant.role?.0])));
    // A Role gives the least, and a hook gives it for the shortest time.
    let Some((_, role)) = roles
        .filter(|(_, role)| !role.node.get("aggregationRule").exists())
        .min_by_key(|(grant, role)| (grant.namespace.is_none(), role.hook.is_none()))
    else {
        let help = match (
            grants.clone().find(|grant| grant.role.is_none() && !grant.is_built_in),
            grants.count(),
            &call.reach,
        ) {
            (Some(grant), ..) => {
                format!("the account is bound to {:?}, which the input does not define there", grant.role_name)
            }
            (_, 0, _) => format!(
                "no binding has the account {:?} of namespace {} as its subject; bind a role to it",
                runner.pod.account(),
                runner.namespace
            ),
            (.., Reach::Namespace(namespace)) => format!("bind a Role with that rule in namespace {namespace}"),
            _ => "this takes a ClusterRole and a ClusterRoleBinding".to_owned(),
        };
        return (finding.help(help), None);
    };
    let shared = if role.hook.is_none() { ", which is no hook and so holds all the time" } else { "" };
    let of = &call.request.of;
    let mut rule = serde_json::json!({"apiGroups": [of.group], "resources": [denial.resource], "verbs": denial.verbs});
    let names: Vec<_> = added_name(call, denial)
        .filter(|_| !denial.verbs.contains(&"create") || denial.resource.contains('/'))
        .into_iter()
        .collect();
    if let [(name, _)] = &names[..] {
        rule["resourceNames"] = serde_json::json!([name]);
    }
    let title = format!("add a rule for {} to {}{shared}", denial.resource, role.title());
    let rules = role.node.get("rules");
    let change: Change<'t> = (of.origin != Origin::Guessed || !of.group.is_empty())
        .then(|| (rules, role.node.extend_sequence("rules", &[rule])));
    let fix = Fix::new(safety(runner, call, denial), &title, [change]).map(|fix| Fix { names, ..fix });
    (finding.related(rules, "but not allowed here").help(title), fix)
}

#[cfg(test)]
mod tests {
    use crate::lint::{Safety::*, rules::case::*};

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
        hook().with(", delete]", "]").finds(ERROR).fixes_to(Unsafe, VERBS).finds("");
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
    fn waits() {
        let only_delete = || hook().with(VERBS, "verbs: [delete]");
        only_delete().finds("rbac-missing:warning").fixes_to(Safe, "[delete, get, list, watch]").finds("");
        only_delete().with("--timeout=60s", "--wait=false").finds("");
        let unbounded = only_delete().with(" --timeout=60s", "").with("  activeDeadlineSeconds: 240\n", "");
        unbounded.finds("rbac-missing:warning").fixes_to(Unsafe, "activeDeadlineSeconds").finds("");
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
            .finds(ERROR);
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
        widgets("gadgets.example.com").finds("rbac-missing:error not-repeatable:info");
        widgets("widgets.example.org").finds("rbac-missing:error not-repeatable:info");
    }
}
