//! One Job in the template: its account, its roles with their rules, and its step list.

use std::collections::BTreeMap;

use generate::rbac::{self, PolicyRule, Role};
use kube::syntax::Syntax;
use spec::{
    config::{Condition, Expression, Text},
    plan::{JobPlan, MAX_NAMES_LISTED_SINGLY, Plan, Scope, step_list},
    resolve::Context,
};
use yaml::emit;

use super::go;

/// How far the fixed template indents a container's keys.
const CONTAINER_INDENT: &str = "        ";

pub fn write(job: &JobPlan, plan: &Plan, context: &Context<'_>) -> String {
    let (event, when, deadline) = (job.event.name(), job.when(), job.deadline().seconds);
    let mut lines =
        go::action(format!("$job := dict \"teardown\" $teardown \"event\" \"{event}\" \"deadline\" {deadline}"));
    for other in plan.jobs.iter().filter(|other| other.event != job.event) {
        let set = go::action(format!("$_ := set $job \"otherJob\" \"{}\"", other.event.name()));
        lines += &go::only_if(&other.when(), &when, set);
    }
    for (secret, is_mounted) in job.kubeconfig_secrets() {
        let add =
            format!("$_ := set $job \"kubeconfigs\" (append ($job.kubeconfigs | default list) {})", go::string(secret));
        lines += &go::only_if(&is_mounted, &when, go::action(add));
    }
    let silenced = generate::silenced_rules(job);
    if !silenced.is_empty() {
        let pairs: String =
            silenced.iter().map(|(key, reason)| format!(" {} {}", go::string(key), go::string(*reason))).collect();
        lines += &go::action(format!("$_ := set $job \"annotations\" (dict{pairs})"));
    }
    if !context.has_configured_account() {
        let has_own_account = !Condition::On(Expression::Account);
        let known = Condition::all(when.parts().iter().cloned().chain([has_own_account.clone()]));
        let roles: String = rbac::roles(job).iter().map(|own| role(own, &known)).collect();
        lines += &go::only_if(&has_own_account, &when, go::include("account", "$job") + &roles);
    }
    lines += &length_check(&step_list::text(job));
    lines += &go::include("job", "$job");
    lines += &format!("{CONTAINER_INDENT}args:\n{CONTAINER_INDENT}- |\n");
    for statement in step_list::statements(job) {
        let text = go::printing(&statement.text);
        let indented = text.lines().map(|line| format!("{CONTAINER_INDENT}  {line}\n")).collect();
        lines += &go::only_if(&statement.when, &when, indented);
    }
    // The comment's line stays out of the output, and so does the empty line before it.
    format!("\n{{{{- /* {event} */}}}}\n{}", go::only_if(&when, &plan.when(), lines))
}

fn role(role: &Role, known: &Condition) -> String {
    let rules: String = role.rules.iter().map(|own| go::only_if(&own.when, known, rule(own))).collect();
    let arguments = match &role.scope {
        // This role comes first, and the template `account` has begun it.
        Scope::Own => return rules,
        Scope::Namespace(namespace) => vec![go::string(namespace), go::string(&role.name_ending)],
        Scope::Cluster | Scope::AllNamespaces => vec![go::string("")],
    };
    let start = go::include("role", go::list(std::iter::once("$job".to_owned()).chain(arguments)));
    go::only_if(&role.when(), known, format!("{start}{rules}"))
}

fn rule(rule: &PolicyRule) -> String {
    let (group, resource, verbs) = (emit::quoted(&rule.group), emit::quoted(&rule.resource), rule.verbs.join(", "));
    let start = format!("- {{apiGroups: [{group}], resources: [{resource}], verbs: [{verbs}]");
    let Some(names) = &rule.names else { return format!("{start}}}\n") };
    // A valid name has no character that needs an escape.
    let quoted = |name: &Text| match name.expressions().next() {
        Some(list @ Expression::Names(_)) => format!("\"{{{{ {} | replace \" \" `\", \"` }}}}\"", go::expression(list)),
        _ => format!("\"{}\"", go::printing(name)),
    };
    let names: Vec<String> = names.iter().map(quoted).collect();
    let separator = if names.len() > step_list::MAX_NAMES_ON_ONE_LINE { ",\n     " } else { ", " };
    format!("{start},\n   resourceNames: [{}]}}\n", names.join(separator))
}

/// Fails the install if a long release name or value makes the list too long to start. Empty if none could.
fn length_check(list: &Text) -> String {
    let literal_bytes = list.filled(|_| "").len();
    let mut counts: BTreeMap<&Expression, usize> = BTreeMap::new();
    list.expressions().for_each(|expression| *counts.entry(expression).or_default() += 1);
    // An escape can make six characters of one.
    let longest = |expression: &Expression| match expression {
        Expression::Escaped(..) => 6 * Syntax::Text.max_length(),
        Expression::Names(_) => MAX_NAMES_LISTED_SINGLY * (Syntax::Name.max_length() + 1),
        _ => Syntax::Name.max_length(),
    };
    let most: usize = counts.iter().map(|(expression, count)| count * longest(expression)).sum();
    if literal_bytes + most <= step_list::MAX_BYTES {
        return String::new();
    }
    let term = |(expression, count)| format!(" (mul {count} (len (print {})))", go::expression(expression));
    go::include("checkLength", format!("(add {literal_bytes}{})", counts.into_iter().map(term).collect::<String>()))
}
