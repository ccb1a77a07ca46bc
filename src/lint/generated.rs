//! What the linter has to say of hooks that krm-teardown generated, for the commands that generate them.

use super::{Finding, Settings, Severity, lint};
use crate::{
    config::teardown::ExistingHooks,
    generate::MARKER,
    kube::{Object, helm::Hook},
};

/// The warnings and errors about the generated ones among `objects`. As for hand-written hooks, an error stays one
/// only under `existingHooks: check`.
pub fn findings<'t>(objects: &[Object<'t>], settings: Settings<'_>, mode: ExistingHooks) -> Vec<Finding<'t>> {
    let is_generated = |object: &Object<'_>| object.annotation(MARKER).exists();
    if !objects.iter().any(is_generated) {
        return Vec::new();
    }
    let is_read =
        |object: &&Object<'t>| mode != ExistingHooks::Ignore || is_generated(object) || Hook::of(object).is_none();
    let objects: Vec<Object<'t>> = objects.iter().filter(is_read).copied().collect();
    let worst = if mode == ExistingHooks::Check { Severity::Error } else { Severity::Warning };
    let mut findings = lint(&objects, settings).findings;
    findings.retain(|finding| finding.severity >= Severity::Warning && is_generated(&finding.object));
    findings.iter_mut().for_each(|finding| finding.severity = finding.severity.min(worst));
    findings
}
