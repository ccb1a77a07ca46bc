//! The commands with which a user removes what a run has left. `verify` never runs them.

use serde_json::json;

use super::compare::{Difference, Verdict};
use crate::{
    client::{Session, quoted_json},
    key::Key,
};

/// A terminal takes no line of more than 4,096 characters.
const NAMES_TO_A_LINE: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NamespaceState {
    Gone,
    Terminating,
    /// The cluster refused to delete the namespace. A webhook that the chart left can cause this.
    Refused,
}

pub struct RemovalCommands<'a> {
    pub session: &'a Session<'a>,
    /// The namespace that `verify` has created, and has since tried to delete.
    pub namespace: &'a str,
    pub namespace_state: NamespaceState,
}

impl RemovalCommands<'_> {
    /// The commands for all that remains. A chart may have dozens of CRDs, so those share a command.
    pub fn commands(&self, differences: &[Difference<'_>]) -> Vec<String> {
        let is_plain_definition = |it: &&Difference<'_>| {
            it.verdict == Verdict::Definition && it.object.key.is_definition() && !it.object.needs_operator()
        };
        let (definitions, mut others): (Vec<_>, Vec<_>) = differences.iter().partition(is_plain_definition);
        // A CRD or Namespace that is deleted before its content stays terminating for a while after that has gone.
        others.sort_by_key(|it| it.object.key.cascades());
        let for_definitions = |some: &[&Difference<'_>]| {
            let names = shlex::try_join(some.iter().map(|it| it.object.key.name.as_str())).ok()?;
            Some(format!("{} delete crd {names} --ignore-not-found --wait=false", self.session.kubectl_line("")))
        };
        let commands = others.into_iter().filter_map(|difference| self.command(difference));
        let commands = commands.chain(definitions.chunks(NAMES_TO_A_LINE).filter_map(for_definitions));
        commands.chain(self.command_for_namespace()).collect()
    }

    fn command_for_namespace(&self) -> Option<String> {
        let start = self.session.kubectl_line("");
        let command = format!("{start} delete namespace {} --ignore-not-found --wait=false", self.namespace);
        (self.namespace_state == NamespaceState::Refused).then_some(command)
    }

    /// `None` if the object has gone by now, or will go once the other objects are removed.
    pub fn command(&self, difference: &Difference<'_>) -> Option<String> {
        let object = difference.object;
        let is_inside = |key: &Key| key.namespace == self.namespace;
        let holds_test_namespace = is_inside(&object.key) && object.is_terminating();
        let is_going = difference.verdict == Verdict::Collecting
            || (difference.verdict == Verdict::Collateral && !holds_test_namespace);
        if is_going || (is_inside(&object.key) && self.namespace_state == NamespaceState::Gone) {
            return None;
        }
        let delete = format!("{} --ignore-not-found", self.session.kubectl_on("delete", object));
        // Kubernetes' own finalizers on a core kind stay. Custom kinds do not take the strategic patch that this needs.
        let (patch_type, metadata) = match object.key.group.as_str() {
            "" => ("strategic", json!({"$deleteFromPrimitiveList/finalizers": object.operators_finalizers()})),
            _ => ("merge", json!({"finalizers": null})),
        };
        let patch = quoted_json(&json!({"metadata": metadata}));
        let remove_finalizers = format!("{} --type={patch_type} -p {patch}", self.session.kubectl_on("patch", object));
        match (
            object.is_terminating() || is_inside(&object.key),
            object.needs_operator() && !object.may_guard_infrastructure(),
        ) {
            (true, true) => Some(remove_finalizers),
            (true, false) => None,
            // The object's operator may still be running, and gets ten seconds to clear the finalizers.
            (false, true) => Some(format!("{delete} --timeout=10s || {remove_finalizers}")),
            (false, false) if difference.goes_with.is_some() => None,
            (false, false) => Some(format!("{delete} --wait=false")),
        }
    }
}
