//! Refuses a step that would reach further than the old hook's roles let it, since a step gets all that it needs.

use std::collections::BTreeSet;

use lint::{
    Severity,
    model::{HookRun, Model},
};
use serde_json::Value;
use spec::draft::StepDraft;
use yaml::{
    Node,
    error::{Error, Result},
};

use super::{
    discovery::HandWrittenHook,
    helpers::Helpers,
    hook::NewStep,
    outline::OutlineLine,
    pipeline,
    reach::OldHook,
    rendering::{RenderableChart, SourceDocument},
    script_step::{ScriptStep, ScriptTarget, StepOperation, TargetScope},
};
use crate::Install;

/// How many values are tried. Each takes up to two renderings.
const MAX_VALUES: usize = 16;

impl<'t> OldHook<'_, 't> {
    /// Fails if the hook never could act on all that its script selects.
    pub fn check_is_not_held_back(&self, step: &ScriptStep) -> Result<()> {
        let ScriptTarget { of, names, labels, name_pattern, .. } = &step.target;
        let lists = self.fence(step);
        let is_listed = |name: &String| lists.iter().flat_map(|list| list.strs()).any(|listed| listed == name);
        // A name with placeholders cannot be looked up, so this check is for the steps that the given values render.
        let deletes_unlisted = step.deletes() && self.steps.contains(step) && !names.iter().all(is_listed);
        if let Some(list) = lists.first().filter(|_| names.is_empty() || deletes_unlisted) {
            let reason = format!(
                "its role lets it act only on these {}, and a step would act on all that the script names or selects; \
                 give both the same names, and run `adopt` again",
                of.plural
            );
            return Err(self.chart.error(&(*list).into(), reason));
        }
        let takes_all = labels.is_none() && name_pattern.is_none();
        let is_grave = match kube::holds_data(&of.kind) {
            true => takes_all || self.findings.iter().any(|finding| finding.rule.name == "broad-delete"),
            // The default account may have its rights from outside the chart.
            false => takes_all && self.runner.account().is_some(),
        };
        let fault = self.findings.iter().find(|finding| finding.severity == Severity::Error);
        let Some(fault) = fault.filter(|_| step.deletes() && names.is_empty() && is_grave) else { return Ok(()) };
        let reason = format!(
            "the hook does not work ({}), and a step would start to delete {} that may not be the release's; narrow \
             the call, or mend the hook first",
            fault.rule.name, of.plural
        );
        Err(Error::at_line(&step.origin.0, step.origin.1, reason))
    }

    /// Fails if a value can choose a name in `draft` that the hook's role would have refused.
    pub fn check_names_are_fenced(&self, step: &ScriptStep, draft: &StepDraft, helpers: &Helpers<'_>) -> Result<()> {
        let Some(&listed) = self.fence(step).first() else { return Ok(()) };
        let role = self.model.owner_of(listed).and_then(|position| SourceDocument::of(&self.model.objects[position]));
        let Some(role) = role else { return Ok(()) };
        let template = &self.chart.templates[role.template];
        let followed = pipeline::values_read_in(template, &template.documents[role.document]);
        match helpers.values_behind(&draft.names().concat()).into_iter().find(|path| !followed.contains(path)) {
            Some(path) => Err(self.chart.error(
                &listed.into(),
                format!("its role allows only these names, and in a step the value {path} could choose any"),
            )),
            None => Ok(()),
        }
    }

    /// Each list of `resourceNames`, if the hook may make the step's change only to listed names.
    fn fence(&self, step: &ScriptStep) -> Vec<Node<'t>> {
        let verb = match step.operation {
            StepOperation::WaitAbsent => return Vec::new(),
            StepOperation::Delete { .. } => "delete",
            _ => "patch",
        };
        let grants = self.runner.grants.iter().filter(|grant| match &step.target.within {
            TargetScope::Namespace(own) if *own == self.runner.namespace => {
                grant.namespace.as_ref().is_none_or(|it| it == own)
            }
            _ => true,
        });
        let lists: Vec<Node<'t>> = grants.flat_map(|grant| grant.names_allowed(verb, &step.target.of)).collect();
        if lists.iter().all(|list| list.items().next().is_some()) { lists } else { Vec::new() }
    }

    /// Fails if a value decides which of the hook's calls its roles allow, and the steps would not heed that. Otherwise
    /// gives the values that merely turn those roles off.
    pub fn check_rights_under_other_values(
        &self,
        hook: &HandWrittenHook<'_>,
        steps: &[NewStep],
        helpers: &Helpers<'_>,
    ) -> Result<BTreeSet<String>> {
        let (chart, given) = (self.chart, rights_of(self.runner));
        let (files, mut switches) = (chart.edited(hook.edits.clone(), |_| true), BTreeSet::new());
        for Trial { path, settings, source, offset } in self.trials(steps, helpers).into_iter().take(MAX_VALUES) {
            for setting in settings.iter().map(|value| format!("{path}={value}")) {
                let Ok(rendered) = (chart.render)(&files, Install { set: &[setting], ..chart.install }) else {
                    continue;
                };
                let rendered = [rendered];
                let objects = kube::objects(&rendered).unwrap_or_default();
                let model = Model::new(&objects, chart.settings());
                let Ok(other) = hook.run_in(&model) else { continue };
                let rights = rights_of(other);
                // Users who turn off `rbac.create` or the like bring roles of their own.
                let is_about_rbac = ["rbac", "account"].iter().any(|word| path.to_lowercase().contains(word));
                if is_about_rbac && count_roles(other) != count_roles(self.runner) {
                    switches.insert(path.clone());
                } else if rights.len() == given.len() && rights != given {
                    let reason = format!(
                        "the value `{path}` decides what this role lets the hook do, and no step would heed it"
                    );
                    return Err(chart.templates[source.template].error(offset, reason));
                }
            }
        }
        Ok(switches)
    }

    fn trials(&self, steps: &[NewStep], helpers: &Helpers<'_>) -> Vec<Trial> {
        let Self { chart, model, runner, .. } = self;
        let parts = runner.grants.iter().flat_map(|grant| grant.role.into_iter().chain([grant.binding]));
        let mut sources =
            Vec::from_iter(parts.filter_map(|(position, _)| SourceDocument::of(&model.objects[position])));
        // A role that these values leave out may be what a denied call lacks.
        if rights_of(runner).iter().any(|(is_denied, _)| *is_denied) {
            let rendered = BTreeSet::from_iter(self.objects.iter().filter_map(SourceDocument::of));
            let is_rbac = |(source, offset): &(SourceDocument, usize)| {
                chart.templates[source.template].text[*offset..]
                    .lines()
                    .next()
                    .is_some_and(|line| line.contains("Role"))
            };
            sources
                .extend(chart.kinds().filter(is_rbac).map(|(source, _)| source).filter(|own| !rendered.contains(own)));
        }
        let config: Value = steps.iter().map(|step| step.draft.to_value()).collect();
        let followed = helpers.values_behind(&config.to_string());
        let mut trials: Vec<Trial> = Vec::new();
        for source in sources {
            let Some(kind) = chart.lines(source).into_iter().find(|line| line.is(&["kind"])) else { continue };
            let mut add = |path: String, settings, offset| {
                if trials.iter().all(|known| known.path != path) {
                    trials.push(Trial { path, settings, source, offset });
                }
            };
            for (path, offset) in values_that_shape(chart, source, &kind).filter(|(path, _)| !followed.contains(path)) {
                // A list is true to an `if`, and has an item for a `range`.
                add(path, &["false", "{a}"], offset);
            }
            let namespaces = steps.iter().filter_map(|step| step.draft.target()?.namespace_text());
            for path in namespaces.flat_map(|namespace| helpers.values_behind(namespace)) {
                add(path, &["elsewhere"], kind.span.start);
            }
        }
        trials
    }
}

/// A value to render the hook's roles with.
struct Trial {
    path: String,
    settings: &'static [&'static str],
    /// The role or binding to blame.
    source: SourceDocument,
    offset: usize,
}

/// Each value that decides on the rules, the kind or the existence of a role or binding, with the offset of that key.
fn values_that_shape(
    chart: &RenderableChart<'_>,
    source: SourceDocument,
    kind: &OutlineLine,
) -> impl Iterator<Item = (String, usize)> {
    let (template, lines) = (&chart.templates[source.template], chart.lines(source));
    let mut rules = lines.iter().filter(|line| line.is_under(&["rules"])).map(|line| line.span.clone());
    let rules = rules.next().map_or(0..0, |first| first.start..rules.next_back().unwrap_or(first).end);
    // A value that renames an API group is not there to narrow the role.
    let groups = lines.iter().filter(|line| line.is_under(&["rules", "apiGroups"]));
    let of_groups = BTreeSet::from_iter(groups.flat_map(|line| pipeline::values_read_in(template, &line.span)));
    let in_rules = &pipeline::values_read_in(template, &rules) - &of_groups;

    let start = kind.span.start;
    let conditions = template.arms_at(start).into_iter().map(|(arm, _)| template.actions[arm.action].span.clone());
    let around = conditions.chain([kind.span.clone()]).flat_map(|span| pipeline::values_read_in(template, &span));
    let around: Vec<_> = around.map(|path| (path, start)).collect();
    in_rules.into_iter().map(move |path| (path, rules.start)).chain(around)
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

fn count_roles(runner: &HookRun<'_>) -> usize {
    runner.grants.iter().filter(|grant| grant.role.is_some() || grant.is_built_in).count()
}
