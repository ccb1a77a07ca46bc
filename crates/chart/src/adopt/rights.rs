//! Refuses a step that would reach further than the old hook's roles let it, since a step gets all that it needs.

use lint::Severity;
use spec::draft::StepDraft;
use yaml::{
    Node,
    error::{Error, Result},
};

use super::{
    helpers::Helpers,
    pipeline,
    reach::OldHook,
    rendering::SourceDocument,
    script_step::{ScriptStep, ScriptTarget, StepOperation, TargetScope},
};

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
}
