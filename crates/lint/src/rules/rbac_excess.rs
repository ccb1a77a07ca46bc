use std::{collections::HashMap, rc::Rc};

use yaml::Node;

use crate::{Finding, Rule, Severity, model::Model};

pub static RULE: Rule = Rule {
    name: "rbac-excess",
    severity: Severity::Warning,
    summary: "A wildcard, `cluster-admin` or an empty `resourceNames` in a hook's rights.",
    explanation: "\
        Whoever can change the hook's image or script gets these rights. An empty `resourceNames`, as a template
        leaves when its list is empty, covers every name. Give the Job an account of its own, with the rules that
        `krm-teardown plan` shows it to need.

        It is info where a workload of the release has the same rights all the time.",
    faulty: "verbs: [\"*\"]",
    fixed: "verbs: [get, list, watch, delete]",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    const HELP: &str = "give the Job an account of its own, with only the rules that it needs";
    let (mut findings, mut known, mut by_role) = (Vec::new(), HashMap::new(), HashMap::new());
    let mut is_used_by_workload = |binding: usize| {
        *known
            .entry(binding)
            .or_insert_with(|| model.users(binding).any(|user| user.hook.is_none() && !user.is_job_or_pod()))
    };
    for run in &model.runs {
        for grant in run.grants.iter().filter(|grant| grant.is_direct && grant.presence().is_there()) {
            let binding = &model.objects[grant.binding.0];
            let role = grant.role.map_or(binding, |(position, _)| &model.objects[position]);
            let excess = match grant.is_built_in && grant.role_name == "cluster-admin" {
                true => Some((binding.node.at("roleRef.name"), "is cluster-admin")),
                false => *by_role
                    .entry(Rc::as_ptr(&grant.rules))
                    .or_insert_with(|| grant.rules.iter().find_map(|rule| excess(*rule))),
            };
            findings.extend(excess.map(|(node, what)| {
                let message = format!("a delete hook runs with {}, which gives more than it can need", role.title());
                // If a workload has these permissions all the time, the hook adds little risk.
                let severity = if is_used_by_workload(grant.binding.0) { Severity::Info } else { Severity::Warning };
                Finding::new(severity, role, message)
                    .at(node, what)
                    .also_on(&run.job)
                    .help(HELP)
                    .caused_by(&run.job, "")
            }));
        }
    }
    findings
}

fn excess(rule: Node<'_>) -> Option<(Node<'_>, &'static str)> {
    let wildcard =
        ["verbs", "resources", "apiGroups"].iter().flat_map(|key| rule.get(key).items()).find(|word| word.str() == "*");
    let names = Some(rule.get("resourceNames")).filter(|names| names.exists() && names.items().next().is_none());
    wildcard.map(|word| (word, "a wildcard")).or(names.map(|names| (names, "is empty, so it covers every name")))
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

    #[test]
    fn excess() {
        for (old, new) in [
            ("[configmaps]", "['*']"),
            ("[get, list, watch, delete]", "['*']"),
            ("[configmaps]", "[configmaps]\n  resourceNames:"),
            ("kind: Role, name: cleanup", "kind: ClusterRole, name: cluster-admin"),
        ] {
            hook().with(old, new).finds("rbac-excess:warning");
        }
        let shared = hook().with("[configmaps]", "['*']").plus(&format!("{DEPLOYMENT}serviceAccountName: cleanup"));
        shared.finds("rbac-excess:info");
    }
}
