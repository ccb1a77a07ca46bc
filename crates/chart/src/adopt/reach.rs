//! Makes a step reach as far as the old hook did, and refuses one that would reach further.
//!
//! The script alone does not tell. Its roles may fence it in, and the chart's objects show what it was written for.

use kube::{
    Object,
    helm::Event,
    keep,
    types::{CRD, Type},
};
use lint::{
    Finding, Severity,
    model::{HookRun, Model},
};
use spec::{
    config::{Text, step::OnTimeout},
    draft::StepDraft,
    plan::{Scope, Selection},
    resolve::claims_in_use::{self, is_claim},
};
use yaml::{
    Node,
    error::{Error, Result},
};

use super::{
    helpers::Helpers,
    pipeline, placeholders,
    rendering::{RenderableChart, SourceDocument},
    script_step::{ScriptStep, ScriptTarget, StepOperation, TargetScope},
};

/// A hook as the given values render it.
pub struct OldHook<'a, 't> {
    pub chart: &'a RenderableChart<'a>,
    pub objects: &'a [Object<'t>],
    pub model: &'a Model<'a, 't>,
    pub runner: &'a HookRun<'t>,
    pub steps: &'a [ScriptStep],
    /// What the linter says of its Job.
    pub findings: &'a [Finding<'t>],
}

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

    /// Gives `draft` the keys without which it would spare what `step` was written for. `step` may hold placeholders.
    pub fn widen(&self, step: &ScriptStep, draft: &mut StepDraft) {
        let (of, namespace) = (&step.target.of, self.chart.install.namespace);
        let has_given_name = draft.has_given_name();
        let selects_kept = |(_, real): (usize, &ScriptStep)| {
            claims_in_use::selects_kept(&selection(&real.target), self.objects, namespace)
        };
        // Any other step acts on a kept object that it names.
        let spares_kept = step.deletes() || step.target.names.is_empty() || has_given_name;
        draft.include_kept = spares_kept
            && (self.real_steps(step).any(selects_kept) || (!step.target.names.is_empty() && self.may_keep_unseen(of)));
        if step.deletes() && of.is(CRD.0, CRD.1) {
            let is_unknown =
                has_given_name || (step.target.names.is_empty() && !self.objects.iter().any(Object::is_crd));
            draft.include_in_use =
                is_unknown || self.real_steps(step).any(|(position, real)| self.has_own_objects(position, real));
        }
        if self.deletes_claims_early(step) && !self.moves_to_post_delete(step) {
            let insists = step.operation == StepOperation::Delete { waits: true } && step.on_timeout == OnTimeout::Fail;
            // A workload without pods still counts as using its claims.
            let scales = self.steps_around(step).0.iter().any(|own| matches!(own.operation, StepOperation::Scale(_)));
            draft.include_in_use = scales || !insists;
        }
    }

    /// Whether `step` deletes claims that the chart's workloads use until Helm deletes those.
    pub fn moves_to_post_delete(&self, step: &ScriptStep) -> bool {
        let ((earlier, later), namespace) = (self.steps_around(step), self.chart.install.namespace);
        let users_of = |(_, real): (usize, &ScriptStep)| {
            claims_in_use::mounted(&selection(&real.target), true, self.objects, namespace)
        };
        let is_stopped = |user: &Object<'_>| {
            let stops = |own: &ScriptStep| own.deletes() || matches!(own.operation, StepOperation::Scale(_));
            let may_select = |names: &[String]| names.is_empty() || names.iter().any(|name| name == user.name);
            earlier
                .iter()
                .any(|own| stops(own) && own.target.of.is(user.group, user.kind) && may_select(&own.target.names))
        };
        let relies_on_it =
            |own: &ScriptStep| own.target.of.is("", "PersistentVolume") || (is_claim(&own.target.of) && !own.deletes());
        self.deletes_claims_early(step)
            && self.real_steps(step).flat_map(users_of).any(|(user, _)| !is_stopped(user))
            && !later.iter().any(relies_on_it)
    }

    fn deletes_claims_early(&self, step: &ScriptStep) -> bool {
        step.deletes() && is_claim(&step.target.of) && self.runner.event == Event::PreDelete
    }

    /// What `step` is with the given values, and where in `self.steps`.
    fn real_steps(&self, step: &ScriptStep) -> impl Iterator<Item = (usize, &ScriptStep)> {
        self.steps.iter().enumerate().filter(move |(_, real)| stands_for(step, real))
    }

    /// The steps before `step`, and the rest.
    fn steps_around(&self, step: &ScriptStep) -> (&[ScriptStep], &[ScriptStep]) {
        self.steps.split_at(self.real_steps(step).next().map_or(0, |(position, _)| position))
    }

    /// Whether a template marks an object of the type to be kept, although the given values show none.
    fn may_keep_unseen(&self, of: &Type) -> bool {
        let has_mark = |(source, offset): (SourceDocument, usize)| {
            let template = &self.chart.templates[source.template];
            let text = &template.text[template.documents[source.document].clone()];
            template.text[offset..].split_whitespace().nth(1) == Some(&of.kind)
                && keep::MARKS.iter().any(|mark| text.contains(mark.key))
        };
        !self.objects.iter().any(|own| own.is(&of.group, &of.kind) && keep::is_kept(own))
            && self.chart.kinds().any(has_mark)
    }

    /// Whether the release still has objects of a CRD that the step at `position` deletes by name.
    fn has_own_objects(&self, position: usize, step: &ScriptStep) -> bool {
        self.objects.iter().any(|object| {
            let of = self.model.types.of(object.group, object.kind);
            let is_gone = (self.runner.event == Event::PostDelete && !keep::is_kept(object))
                || self.steps[..position].iter().any(|own| own.deletes() && own.target.of.is_same_as(&of));
            !is_gone && step.target.names.contains(&of.qualified())
        })
    }
}

/// Whether `step`, with its placeholders filled in, can be `real`.
fn stands_for(step: &ScriptStep, real: &ScriptStep) -> bool {
    let (own, theirs) = (&step.target, &real.target);
    let can_give = |own: &Option<String>, theirs: &Option<String>| match (own, theirs) {
        (Some(own), Some(theirs)) => placeholders::can_give(own, theirs),
        _ => own == theirs,
    };
    let has_name = |name: &String| own.names.iter().any(|own| placeholders::can_give(own, name));
    own.of.is_same_as(&theirs.of)
        && step.deletes() == real.deletes()
        && can_give(&own.labels, &theirs.labels)
        && can_give(&own.name_pattern, &theirs.name_pattern)
        && (own.names == theirs.names || theirs.names.iter().any(has_name))
}

fn selection(target: &ScriptTarget) -> Selection {
    let scope = match &target.within {
        TargetScope::Cluster => Scope::Cluster,
        TargetScope::AllNamespaces => Scope::AllNamespaces,
        TargetScope::Namespace(namespace) => Scope::Namespace(namespace.into()),
    };
    Selection {
        names: target.names.iter().map(Text::from).collect(),
        labels: target.labels.as_ref().map(Text::from),
        fields: target.fields.as_ref().map(Text::from),
        name_pattern: target.name_pattern.as_ref().map(Text::from),
        field_values: target.field_value.iter().map(|(path, value)| (path.into(), value.into())).collect(),
        ..Selection::new(target.of.clone(), scope)
    }
}
