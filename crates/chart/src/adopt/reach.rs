//! Makes a step reach as far as the old hook did. The script alone does not tell: the chart's objects show what it was
//! written for.

use kube::{
    Object,
    helm::Event,
    keep,
    types::{CRD, Type},
};
use lint::{
    Finding,
    model::{HookRun, Model},
};
use spec::{
    config::{Text, step::OnTimeout},
    draft::StepDraft,
    plan::{Scope, Selection},
    resolve::claims_in_use::{self, is_claim},
};

use super::{
    placeholders,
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

impl OldHook<'_, '_> {
    /// Gives `draft` the keys without which it would spare what `step` was written for. `step` may hold placeholders.
    pub fn widen(&self, step: &ScriptStep, is_moved: bool, draft: &mut StepDraft) {
        let (of, namespace) = (&step.target.of, self.chart.install.namespace);
        let has_given_name = draft.has_given_name();
        let selects_kept = |(_, real): (usize, &ScriptStep)| {
            claims_in_use::selects_kept(&selection(&real.target), self.objects, namespace)
        };
        // Any other step acts on a kept object that it names.
        let spares_kept = step.deletes() || step.target.names.is_empty() || has_given_name;
        draft.include_kept = spares_kept
            && (self.real_steps(step).any(selects_kept) || (!step.target.names.is_empty() && self.may_keep_unseen(of)));
        draft.include_kept |= spares_kept && step.operation.removes_keep_mark();
        if step.deletes() && of.is(CRD.0, CRD.1) {
            let is_unknown =
                has_given_name || (step.target.names.is_empty() && !self.objects.iter().any(Object::is_crd));
            draft.include_in_use =
                is_unknown || self.real_steps(step).any(|(position, real)| self.has_own_objects(position, real));
        }
        if self.deletes_claims_early(step) && !is_moved {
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
