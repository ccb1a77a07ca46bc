//! The fixes of `rbac-missing`. Each grants as little as RBAC can express.

use std::collections::{HashMap, HashSet};

use kube::types::Origin;
use script::{
    Place, RELEASE_NAMESPACE,
    call::{Call, Reach},
};
use serde_json::json;
use yaml::{Node, words};

use crate::{
    Finding, Fix, Safety, fixes,
    model::{HookRun, InputObject, Model},
    rbac,
    rbac::Denial,
};

/// Where to add the permissions that a call lacks.
#[derive(Clone, Copy)]
enum GrantEdit<'m, 't> {
    /// Into this rule's `resourceNames`.
    Names(Node<'t>),
    /// Into this rule's `verbs`. The rule covers only the call's resource and name.
    Verbs(Node<'t>, &'m InputObject<'t>),
    NewRule(&'m InputObject<'t>),
}

/// Gives each of `findings` its help and its fix. Denials that one edit can fix together share that edit.
pub fn add_fixes<'t>(
    model: &Model<'_, 't>,
    run: &HookRun<'t>,
    findings: Vec<(&Denial<'t>, Finding<'t>)>,
) -> Vec<Finding<'t>> {
    let grant_edits: Vec<_> = findings.iter().map(|(denial, _)| grant_edit(model, run, denial)).collect();
    let key = |index: usize| {
        let (denial, call) = (findings[index].0, &run.trace.calls[findings[index].0.call]);
        Some(match grant_edits[index]? {
            GrantEdit::Names(rule) => (rule.identity(), None),
            grant_edit @ (GrantEdit::Verbs(_, role) | GrantEdit::NewRule(role)) => {
                let rule = if let GrantEdit::Verbs(rule, _) = grant_edit { rule } else { role.node };
                let is_named = name_of(call, denial).is_some();
                let is_safe = safety(model, run, role, denial) == Safety::Safe;
                (rule.identity(), Some((&call.request.of.group, &denial.resource, &denial.verbs, is_named, is_safe)))
            }
        })
    };
    let mut groups: HashMap<_, Vec<&Denial<'t>>> = HashMap::new();
    (0..findings.len()).for_each(|index| groups.entry(key(index)).or_default().push(findings[index].0));
    let fixed = |(index, (denial, finding)): (usize, &(&Denial<'t>, Finding<'t>))| {
        let Some(grant_edit) = grant_edits[index] else { return finding.clone().help(without_role(run, denial)) };
        let group = &groups[&key(index)];
        let group = if std::ptr::eq(group[0], *denial) || group.len() <= MAX_SHARED { &group[..] } else { &[] };
        let (finding, fix) = build_fix(grant_edit, model, run, finding.clone(), denial, group);
        let judged = |fix: Fix<'t>| {
            let ends_a_failure = fix.safety == Safety::Safe && run.can_wait(denial.call);
            Fix { judged_script: ends_a_failure.then(|| run.trace.calls[0].at.clone()), ..fix }
        };
        finding.fix(fixes::if_only_at_uninstall(model, run, fix.map(judged)))
    };
    findings.iter().enumerate().map(fixed).collect()
}

/// In a larger group only the first finding gets the group's edit. Giving it to each would take quadratic time.
const MAX_SHARED: usize = 64;

fn grant_edit<'m, 't>(model: &'m Model<'_, 't>, run: &HookRun<'t>, denial: &Denial<'t>) -> Option<GrantEdit<'m, 't>> {
    let call = &run.trace.calls[denial.call];
    match denial.nearest_rule {
        Some((_, rule)) if lacks_only_the_name(rule, denial) => return Some(GrantEdit::Names(rule)),
        Some((_, rule)) if covers_exactly(rule, call, denial) => {
            return Some(GrantEdit::Verbs(rule, &model.objects[model.owner_of(rule)?]));
        }
        _ => {}
    }
    let grants =
        run.grants.iter().filter(|grant| grant.is_direct && grant.presence().is_there() && grant.reaches(call));
    let roles = grants.filter_map(|grant| Some((grant, &model.objects[grant.role?.0])));
    // Prefer a RoleBinding, which grants the least, and then a role that exists only during the uninstall.
    let (_, role) = roles
        .filter(|(_, role)| !role.node.get("aggregationRule").exists())
        .min_by_key(|(grant, role)| (grant.namespace.is_none(), !role.is_only_for_uninstall()))?;
    Some(GrantEdit::NewRule(role))
}

fn lacks_only_the_name(rule: Node<'_>, denial: &Denial<'_>) -> bool {
    let has_verb = |verb: &&str| rule.get("verbs").strs().any(|own| own == "*" || own == *verb);
    denial.name.is_some()
        && !denial.only_for_wait
        && denial.verbs.iter().all(|verb| has_verb(verb) && *verb != "create")
}

/// Whether more verbs in this rule would serve the call, and reach no other type or name.
fn covers_exactly<'t>(rule: Node<'t>, call: &Call<'t>, denial: &Denial<'t>) -> bool {
    let name = name_of(call, denial);
    rule.get("resourceNames").strs().eq(name.iter().map(|(name, _)| name.as_str()))
        && rule.get("resources").strs().eq([denial.resource.as_str()])
        && rule.get("apiGroups").strs().filter(|group| *group != "*").count() == 1
        && rule.get("apiGroups").items().count() == 1
        && rule.get("verbs").is_sequence()
}

/// The name to put in `resourceNames` for this call, and where the script has that name.
fn name_of<'t>(call: &Call<'t>, denial: &Denial<'t>) -> Option<(String, Place<'t>)> {
    let can_be_named = !denial.verbs.contains(&"create") || denial.resource.contains('/');
    let name = denial.name.clone().filter(|name| can_be_named && !name.contains(RELEASE_NAMESPACE))?;
    Some((name, call.place()))
}

/// A fix is safe only if it lets a wait with a time limit read the call's own objects, and only during the uninstall.
fn safety<'t>(model: &Model<'_, 't>, run: &HookRun<'t>, role: &InputObject<'t>, denial: &Denial<'t>) -> Safety {
    let call = &run.trace.calls[denial.call];
    let is_held_to_its_objects =
        name_of(call, denial).is_some() || call.selection().is_some_and(|terms| terms.is_empty());
    let stays_in_reach = |binding: &InputObject<'t>| match &call.reach {
        Reach::Namespace(namespace) => binding.kind == "RoleBinding" && model.namespace_of(binding) == namespace,
        reach => *reach != Reach::UnknownNamespace,
    };
    let has_only_accounts = |binding: &InputObject<'t>| {
        binding.node.get("subjects").items().all(|own| own.get("kind").str() == "ServiceAccount")
    };
    // A wait that may not watch has failed so far, and so may have kept all that follows from running.
    let changes_later = run.trace.calls[denial.call + 1..].iter().any(|later| !later.request.action.changes_nothing())
        || run.trace.beyond_calls().next().is_some();
    let is_other_that_changes =
        |other: &HookRun<'t>| other.job_position != run.job_position && other.changes().next().is_some();
    let wakes = run.can_wait(denial.call) && (changes_later || model.runs.iter().any(is_other_that_changes));
    let is_safe = denial.only_for_wait
        && !wakes
        && (call.is_bounded || run.deadline().is_some())
        && is_held_to_its_objects
        && role.is_only_for_uninstall()
        && !rbac::may_be_aggregated(role)
        && rbac::bindings_of(model, role).all(|binding| stays_in_reach(binding) && has_only_accounts(binding));
    if is_safe { Safety::Safe } else { Safety::Unsafe }
}

fn build_fix<'t>(
    grant_edit: GrantEdit<'_, 't>,
    model: &Model<'_, 't>,
    run: &HookRun<'t>,
    finding: Finding<'t>,
    denial: &Denial<'t>,
    group: &[&Denial<'t>],
) -> (Finding<'t>, Option<Fix<'t>>) {
    let (mut seen, of) = (HashSet::new(), &run.trace.calls[denial.call].request.of);
    let names = group.iter().filter_map(|denial| name_of(&run.trace.calls[denial.call], denial));
    let names: Vec<_> = names.filter(|(name, _)| seen.insert(name.clone())).collect();
    let texts: Vec<&str> = names.iter().map(|(name, _)| name.as_str()).collect();
    let values = |texts: &[&str]| texts.iter().map(|text| json!(text)).collect::<Vec<_>>();
    let (finding, fix) = match grant_edit {
        GrantEdit::Names(rule) => {
            let list = rule.get("resourceNames");
            let change = (!names.is_empty()).then(|| (list, list.append_items(&values(&texts))));
            let fix = Fix::new(Safety::Unsafe, format!("add {} to resourceNames", words::listed(&texts)), [change]);
            (finding.related(list, "but not listed here").help("add it to resourceNames"), fix)
        }
        GrantEdit::Verbs(rule, role) => {
            let (verbs, title) =
                (rule.get("verbs"), format!("add {} to the rule's verbs", words::listed(&denial.verbs)));
            let fix = Fix::new(
                safety(model, run, role, denial),
                &title,
                [Some((verbs, verbs.append_items(&values(&denial.verbs))))],
            );
            return (finding.related(verbs, "but not among these").help(title), fix);
        }
        GrantEdit::NewRule(role) => {
            // For a type that nothing defines, only an existing RBAC rule can tell the API group.
            let known = denial.nearest_rule.filter(|_| of.origin == Origin::Guessed && of.group.is_empty());
            let groups: Vec<&str> = known.map_or(vec![&of.group], |(_, rule)| rule.get("apiGroups").strs().collect());
            let mut rule = json!({"apiGroups": groups, "resources": [denial.resource], "verbs": denial.verbs});
            if !texts.is_empty() {
                rule["resourceNames"] = json!(texts);
            }
            let is_known = of.origin != Origin::Guessed || matches!(groups[..], [only] if only.contains('.'));
            let rules = role.node.get("rules");
            let change = (is_known && !group.is_empty()).then(|| (rules, role.node.extend_sequence("rules", &[rule])));
            let shared = if role.is_only_for_uninstall() { "" } else { ", which holds outside the uninstall too" };
            let title = format!("add a rule for {} to {}{shared}", denial.resource, role.title());
            let fix = Fix::new(safety(model, run, role, denial), &title, [change]);
            (finding.related(rules, "but not allowed here").help(title), fix)
        }
    };
    let has_items = |fix: &Fix<'t>| fix.edits[0].0.items().next().is_some();
    (finding, fix.map(|fix| Fix { appends: has_items(&fix), names, ..fix }))
}

fn without_role(run: &HookRun<'_>, denial: &Denial<'_>) -> String {
    let mut grants = run.grants.iter().filter(|grant| grant.is_direct && grant.presence().is_there()).peekable();
    let has_none = grants.peek().is_none();
    match (grants.find(|grant| grant.role.is_none() && !grant.is_built_in), &run.trace.calls[denial.call].reach) {
        (Some(grant), _) => {
            format!("the account is bound to {:?}, which the input does not define there", grant.role_name)
        }
        _ if has_none => format!(
            "no binding has the account {:?} of namespace {} as its subject; bind a role to it",
            run.pod.account(),
            run.namespace
        ),
        (_, Reach::Namespace(namespace)) => format!("bind a Role with that rule in namespace {namespace}"),
        _ => "this takes a ClusterRole and a ClusterRoleBinding".to_owned(),
    }
}
