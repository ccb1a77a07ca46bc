//! Refuses a step that would reach further than the old hook's roles let it. A step always gets the rights that it needs.

use std::collections::BTreeSet;

use lint::{
    Severity,
    model::{HookRun, Model},
};
use spec::draft::StepDraft;
use yaml::{
    Node,
    error::{Error, Result},
};

use super::{
    discovery::HandWrittenHook,
    helpers::Helpers,
    pipeline,
    reach::OldHook,
    rendering::{RenderableChart, SourceDocument},
    script_step::{ScriptStep, ScriptTarget, StepOperation, TargetScope},
};
use crate::Install;

/// How many values are tried. Each takes two renderings.
const MAX_VALUES: usize = 8;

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

    /// Fails if a value in the rules of the hook's roles, and not among `followed`, changes which of its calls work.
    pub fn check_rights_follow_no_other_value(&self, hook: &HandWrittenHook<'_>, followed: &[String]) -> Result<()> {
        let Self { chart, model, runner, .. } = self;
        let roles = runner.grants.iter().filter_map(|grant| SourceDocument::of(&model.objects[grant.role?.0]));
        let values = BTreeSet::from_iter(roles).into_iter().flat_map(|role| values_in_rules(chart, role));
        let given = rights_of(runner);
        for (path, role, offset) in values.filter(|(path, ..)| !followed.contains(path)).take(MAX_VALUES) {
            let files = chart.edited(hook.edits.clone(), |_| true);
            // A list is true to an `if`, and has an item for a `range`.
            for setting in [format!("{path}=false"), format!("{path}={{a}}")] {
                let Ok(rendered) = (chart.render)(&files, Install { set: &[setting], ..chart.install }) else {
                    continue;
                };
                let rendered = [rendered];
                let objects = kube::objects(&rendered).unwrap_or_default();
                let model = Model::new(&objects, chart.settings());
                if hook.run_in(&model).map(rights_of).is_ok_and(|other| other.len() == given.len() && other != given) {
                    let reason = format!(
                        "the value `{path}` decides what this role lets the hook do, and no step would heed it"
                    );
                    return Err(chart.templates[role.template].error(offset, reason));
                }
            }
        }
        Ok(())
    }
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
