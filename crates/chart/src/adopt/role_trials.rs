//! Renders a hook's roles under other values. A chart can turn a delete off by withholding the right to it, and a step
//! would get that right anyway.

use std::{collections::BTreeSet, ops::Range};

use kube::types::Type;
use lint::model::{HookRun, Model};
use serde_json::Value;
use yaml::{Tree, error::Result};

use super::{
    decision::{self, Decision},
    discovery::HandWrittenHook,
    helpers::Helpers,
    hook::NewStep,
    outline::Template,
    pipeline::{self, PipelineValue},
    reach::OldHook,
    rendering::{RenderableChart, SourceDocument},
};
use crate::{Install, actions::ActionRole};

/// How many values and conditions are tried. Each takes up to two renderings.
const MAX_TRIALS: usize = 64;

struct Trial<'c> {
    /// The value to blame.
    path: String,
    change: Change<'c>,
    /// The role or binding to blame.
    source: SourceDocument,
    offset: usize,
}

enum Change<'c> {
    /// Gives the value each of these settings.
    Set(&'static [&'static str]),
    /// Forces a condition both ways, since no such setting may turn it.
    Force(Decision<'c>),
}

/// A part of a template.
type Part<'c> = (&'c Template, Range<usize>);

impl<'a> OldHook<'a, '_> {
    /// Fails if a value decides which of the hook's calls its roles allow, and the steps would not heed that. Otherwise
    /// gives the values that merely turn those roles off.
    pub fn check_rights_under_other_values(
        &self,
        hook: &HandWrittenHook<'_>,
        steps: &[NewStep],
        helpers: &Helpers<'_>,
    ) -> Result<BTreeSet<String>> {
        let (chart, given, mut switches) = (self.chart, rights_of(self.runner), BTreeSet::new());
        let trials = self.trials(hook, steps, helpers);
        if trials.len() > MAX_TRIALS {
            return Err(hook.error(format!("more than {MAX_TRIALS} values and conditions may shape its roles")));
        }
        for trial in trials {
            for rendered in trial.renderings(chart, hook) {
                let rendered = [rendered];
                let objects = kube::objects(&rendered).unwrap_or_default();
                let model = Model::new(&objects, chart.settings());
                let Ok(other) = hook.run_in(&model) else { continue };
                if is_rbac_switch(&trial.path) && count_roles(other) != count_roles(self.runner) {
                    switches.insert(trial.path.clone());
                } else if differ(&given, &rights_of(other)) {
                    let reason = format!(
                        "the value `{}` decides what this role lets the hook do, and no step would heed it",
                        trial.path
                    );
                    return Err(chart.templates[trial.source.template].error(trial.offset, reason));
                }
            }
        }
        Ok(switches)
    }

    fn trials(&self, hook: &HandWrittenHook<'_>, steps: &[NewStep], helpers: &Helpers<'_>) -> Vec<Trial<'a>> {
        let chart = self.chart;
        let config: Value = steps.iter().map(|step| step.draft.to_value()).collect();
        let mut followed = BTreeSet::from_iter(helpers.values_behind(&config.to_string()));
        let of_hook = values_read(chart, conditions_around(hook.template, hook.offset));
        followed.extend(of_hook.iter().cloned());
        // A hook that is forced on would stay on, while its roles went.
        let pinned = if hook.edits.is_empty() { BTreeSet::new() } else { of_hook };
        let namespaces = steps.iter().filter_map(|step| step.draft.target()?.namespace_text());
        let of_namespaces = Vec::from_iter(namespaces.flat_map(|namespace| helpers.values_behind(namespace)));

        let mut trials: Vec<Trial<'a>> = Vec::new();
        for source in self.roles_and_bindings() {
            let Some(shape) = RoleShape::of(chart, source) else { continue };
            let mut add = |path: String, change: Change<'a>| {
                let trial = Trial { path, change, source, offset: shape.offset };
                if !trials.iter().any(|known| known.is_like(&trial)) {
                    trials.push(trial);
                }
            };
            // A list is true to an `if`, and has an item for a `range`.
            shape.values.difference(&pinned).for_each(|path| add(path.clone(), Change::Set(&["false", "{a}"])));
            of_namespaces.iter().for_each(|path| add(path.clone(), Change::Set(&["elsewhere"])));
            // Where a step follows the value, forcing only the role's condition gives a chart that no install has.
            for (decision, values) in shape.conditions.iter().filter(|(_, values)| values.is_disjoint(&followed)) {
                if let Some(path) = values.iter().min_by_key(|path| is_rbac_switch(path)) {
                    add(path.clone(), Change::Force(decision.clone()));
                }
            }
        }
        trials
    }

    fn roles_and_bindings(&self) -> Vec<SourceDocument> {
        let Self { chart, model, runner, .. } = self;
        let parts = runner.grants.iter().flat_map(|grant| grant.role.into_iter().chain([grant.binding]));
        let mut sources =
            Vec::from_iter(parts.filter_map(|(position, _)| SourceDocument::of(&model.objects[position])));
        // Under other values any role may give a denied call what it lacks.
        if rights_of(runner).iter().any(|right| right.is_denied) {
            let is_rbac = |(source, offset): &(SourceDocument, usize)| {
                let line = chart.templates[source.template].text[*offset..].lines().next();
                line.is_some_and(|line| line.contains("Role"))
            };
            sources.extend(chart.kinds().filter(is_rbac).map(|(source, _)| source));
        }
        sources
    }
}

impl Trial<'_> {
    fn is_like(&self, other: &Self) -> bool {
        match (&self.change, &other.change) {
            (Change::Set(own), Change::Set(theirs)) => own == theirs && self.path == other.path,
            (Change::Force(own), Change::Force(theirs)) => own.is_like(theirs),
            _ => false,
        }
    }

    /// Those that Helm refuses are left out.
    fn renderings(&self, chart: &RenderableChart<'_>, hook: &HandWrittenHook<'_>) -> Vec<Tree> {
        match &self.change {
            Change::Set(settings) => {
                let files = chart.edited(hook.edits.clone(), |_| true);
                let render = |setting| (chart.render)(&files, Install { set: &[setting], ..chart.install }).ok();
                settings.iter().map(|value| format!("{}={value}", self.path)).filter_map(render).collect()
            }
            Change::Force(decision) => {
                let render = |holds| {
                    let mut edits = decision::forcing(chart, &[(decision.clone(), holds)], 0..chart.templates.len());
                    for (position, own) in &hook.edits {
                        edits.entry(*position).or_default().extend(own.iter().cloned());
                    }
                    chart.render_marked(edits).ok()
                };
                [false, true].into_iter().filter_map(render).collect()
            }
        }
    }
}

/// What decides on the existence, the kind and the rules of a role, or on what a binding binds.
struct RoleShape<'c> {
    /// The offset of its `kind:` line.
    offset: usize,
    values: BTreeSet<String>,
    /// The conditions that are more than one value's truth, each with the values that it reads.
    conditions: Vec<(Decision<'c>, BTreeSet<String>)>,
}

impl<'c> RoleShape<'c> {
    fn of(chart: &'c RenderableChart<'_>, source: SourceDocument) -> Option<Self> {
        let (template, lines) = (&chart.templates[source.template], chart.lines(source));
        let kind = lines.iter().find(|line| line.is(&["kind"]))?.span.clone();
        let section = |key: &str| -> Part<'c> {
            let mut own = lines.iter().filter(|line| line.is_under(&[key])).map(|line| line.span.clone());
            (template, own.next().map_or(0..0, |first| first.start..own.next_back().unwrap_or(first).end))
        };
        let mut printed = with_helpers(chart, vec![section("rules"), (template, kind.clone())]);
        let inner = printed.iter().cloned().chain([section("subjects"), section("roleRef")]).flat_map(conditions_in);
        let conditions = Vec::from_iter(conditions_around(template, kind.start).into_iter().chain(inner));

        printed.extend(conditions.iter().cloned());
        // A value that renames an API group is not there to narrow the role.
        let groups = lines.iter().filter(|line| line.is_under(&["rules", "apiGroups"]));
        let of_groups = values_read(chart, groups.map(|line| (template, line.span.clone())).collect());
        let mut values = &values_read(chart, printed) - &of_groups;
        // These rename everything alike, so trying them would only cost renderings.
        values.retain(|path| !matches!(path.as_str(), "nameOverride" | "fullnameOverride"));

        let compound = |(template, span): Part<'c>| {
            let action = template.actions.partition_point(|action| action.span.start < span.start);
            let decision = Decision::of(template, template.arm(action));
            let is_plain = matches!(decision.scope.meaning(decision.pipeline), Some(PipelineValue::Path(_)));
            (!is_plain && !decision.is_range).then(|| (decision, &values_read(chart, vec![(template, span)]) & &values))
        };
        let conditions = conditions.into_iter().filter_map(compound).collect();
        Some(Self { offset: kind.start, values, conditions })
    }
}

fn conditions_around(template: &Template, offset: usize) -> Vec<Part<'_>> {
    let arms = template.arms_at(offset).into_iter();
    arms.map(|(arm, _)| (template, template.actions[arm.action].span.clone())).collect()
}

fn conditions_in((template, span): Part<'_>) -> impl Iterator<Item = Part<'_>> {
    let actions = template.actions_in(&span).iter().filter(|action| action.role == ActionRole::Control);
    actions.map(move |action| (template, action.span.clone()))
}

/// `parts`, and the body of each helper that they include, at any depth.
fn with_helpers<'c>(chart: &'c RenderableChart<'_>, mut parts: Vec<Part<'c>>) -> Vec<Part<'c>> {
    let (mut seen, mut next) = (BTreeSet::new(), 0);
    while let Some((template, span)) = parts.get(next).cloned() {
        let names = pipeline::helpers_in(&template.text[span]).into_iter().filter(|name| seen.insert(*name));
        for (position, block) in names.filter_map(|name| chart.helper(name)) {
            parts.push((&chart.templates[position], chart.templates[position].body(block)));
        }
        next += 1;
    }
    parts
}

fn values_read<'c>(chart: &'c RenderableChart<'_>, parts: Vec<Part<'c>>) -> BTreeSet<String> {
    with_helpers(chart, parts).iter().flat_map(|(template, span)| pipeline::values_read_in(template, span)).collect()
}

/// Whether the value is `rbac.create` or the like. Users who turn that off bring roles of their own.
fn is_rbac_switch(path: &str) -> bool {
    let name = path.to_lowercase().replace(['.', '_', '-'], "");
    let noun = ["create", "enabled", "enable", "install"].iter().find_map(|verb| name.strip_suffix(verb));
    ["rbac", "serviceaccount"].iter().any(|end| noun.unwrap_or(&name).ends_with(end))
}

/// What the hook's roles make of a call that changes something.
#[derive(PartialEq)]
struct Right {
    /// The call's type and verb, and whether it names its object.
    call: (Type, &'static str, bool),
    is_denied: bool,
    is_for_any_name: bool,
}

fn rights_of(runner: &HookRun<'_>) -> Vec<Right> {
    let changes = runner.trace.calls.iter().enumerate().filter(|(_, call)| !call.request.action.changes_nothing());
    let rights = changes.map(|(position, call)| {
        let verb = if call.deletes() { "delete" } else { "patch" };
        let mut lists = runner.grants.iter().flat_map(|grant| grant.names_allowed(verb, &call.request.of));
        Right {
            call: (call.request.of.clone(), verb, call.name.is_some()),
            is_denied: runner.denials.iter().any(|denial| denial.call == position && !denial.only_for_wait),
            is_for_any_name: call.name.is_none() && lists.any(|list| list.items().next().is_none()),
        }
    });
    rights.collect()
}

/// Whether a call that both renderings make fares differently in them.
fn differ(given: &[Right], other: &[Right]) -> bool {
    if given.len() == other.len() {
        return given.iter().zip(other).any(|(own, theirs)| own.call == theirs.call && own != theirs);
    }
    other.iter().any(|theirs| given.iter().any(|own| own.call == theirs.call) && !given.contains(theirs))
}

fn count_roles(runner: &HookRun<'_>) -> usize {
    runner.grants.iter().filter(|grant| grant.role.is_some() || grant.is_built_in).count()
}
