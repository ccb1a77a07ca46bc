//! What the linter has to say of hooks that krm-teardown generated, for the commands that generate them.

use kube::{Object, helm::Hook};
use spec::config::teardown::ExistingHooks;

use crate::{Finding, Settings, Severity, lint, model::Model, rules};

/// The `stale-hook` findings on the generated hooks.
pub fn stale<'t>(objects: &[Object<'t>], settings: Settings<'_>) -> Vec<Finding<'t>> {
    let mut findings = findings(objects, settings, ExistingHooks::Check);
    findings.retain(|finding| finding.rule.name == rules::STALE_HOOK.name);
    findings
}

/// The namespace of a generated Job, if the other objects are all elsewhere.
pub fn wrong_namespace(objects: &[Object<'_>], settings: Settings<'_>) -> Option<String> {
    let model = Model::new(objects, settings);
    let mut generated = model.runs.iter().filter(|run| run.job.is_generated());
    generated.find(|run| rules::in_wrong_namespace(&model, run).is_some()).map(|run| run.namespace.clone())
}

/// The warnings and errors about the generated objects. As for hand-written hooks, an error is lowered to a warning
/// unless `existingHooks` is `check`.
pub fn findings<'t>(objects: &[Object<'t>], settings: Settings<'_>, mode: ExistingHooks) -> Vec<Finding<'t>> {
    if !objects.iter().any(Object::is_generated) {
        return Vec::new();
    }
    let is_read =
        |object: &&Object<'t>| mode != ExistingHooks::Ignore || object.is_generated() || Hook::of(object).is_none();
    let objects: Vec<Object<'t>> = objects.iter().filter(is_read).copied().collect();
    let worst = if mode == ExistingHooks::Check { Severity::Error } else { Severity::Warning };
    let mut findings = lint(&objects, settings).findings;
    findings.retain(|finding| finding.severity >= Severity::Warning && finding.object.is_generated());
    findings.iter_mut().for_each(|finding| finding.severity = finding.severity.min(worst));
    findings
}
