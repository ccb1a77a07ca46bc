//! Finds a value that decides what a hook's roles allow. The steps get their rights whatever that value is.

use std::collections::BTreeSet;

use lint::model::{HookRun, Model};
use yaml::error::Result;

use super::{
    discovery::HandWrittenHook,
    pipeline,
    rendering::{RenderableChart, SourceDocument},
};
use crate::Install;

/// How many values are tried. Each takes two renderings.
const MAX_VALUES: usize = 8;

/// Fails if a value in the rules of the hook's roles, and not among `followed`, changes which of its calls work.
pub fn check_follow_no_other_value<'t>(
    chart: &RenderableChart<'_>,
    hook: &HandWrittenHook<'_>,
    (model, runner): (&Model<'_, 't>, &HookRun<'t>),
    followed: &[String],
) -> Result<()> {
    let roles = runner.grants.iter().filter_map(|grant| SourceDocument::of(&model.objects[grant.role?.0]));
    let values = BTreeSet::from_iter(roles).into_iter().flat_map(|role| values_in_rules(chart, role));
    let (files, given) = (chart.edited(hook.edits.clone(), |_| true), rights_of(runner));
    for (path, role, offset) in values.filter(|(path, ..)| !followed.contains(path)).take(MAX_VALUES) {
        // A list is true to an `if`, and has an item for a `range`.
        for setting in [format!("{path}=false"), format!("{path}={{a}}")] {
            let Ok(rendered) = (chart.render)(&files, Install { set: &[setting], ..chart.install }) else { continue };
            let rendered = [rendered];
            let objects = kube::objects(&rendered).unwrap_or_default();
            let model = Model::new(&objects, chart.settings());
            let other = model.runs.iter().find(|other| SourceDocument::of(&other.job) == Some(hook.source));
            if other.map(rights_of).is_some_and(|other| other.len() == given.len() && other != given) {
                let reason =
                    format!("the value `{path}` decides what this role lets the hook do, and no step would heed it");
                return Err(chart.templates[role.template].error(offset, reason));
            }
        }
    }
    Ok(())
}

/// Each value that the role's `rules` read, with the role and the offset of that key.
fn values_in_rules(chart: &RenderableChart<'_>, role: SourceDocument) -> Vec<(String, SourceDocument, usize)> {
    let lines = chart.lines(role);
    let mut rules = lines.iter().filter(|line| line.is_under(&["rules"])).map(|line| line.span.clone());
    let Some(first) = rules.next() else { return Vec::new() };
    let span = first.start..rules.next_back().unwrap_or(first.clone()).end;
    let template = &chart.templates[role.template];
    // A value that renames an API group is not there to narrow the role.
    let groups = lines.iter().filter(|line| line.is_under(&["rules", "apiGroups"]));
    let of_groups = BTreeSet::from_iter(groups.flat_map(|line| pipeline::values_read_in(template, &line.span)));
    let values = &pipeline::values_read_in(template, &span) - &of_groups;
    values.into_iter().map(|path| (path, role, first.start)).collect()
}

/// For each call that changes something: whether it is denied, and whether it is allowed for any name.
fn rights_of(runner: &HookRun<'_>) -> Vec<(bool, bool)> {
    let changes = runner.trace.calls.iter().enumerate().filter(|(_, call)| !call.request.action.changes_nothing());
    let rights = changes.map(|(position, call)| {
        let verb = if call.deletes() { "delete" } else { "patch" };
        let mut lists = runner.grants.iter().flat_map(|grant| grant.names_allowed(verb, &call.request.of));
        let is_denied = runner.denials.iter().any(|denial| denial.call == position && !denial.only_for_wait);
        (is_denied, call.name.is_none() && lists.any(|list| list.items().next().is_none()))
    });
    rights.collect()
}
