//! A script's read-only calls. Such a call can be dropped only if the step's own listing has the same effect.

use kube::{
    kubectl::verbs::Action,
    types::{CRD, Origin},
};
use lint::{Expectation, FailureEffect, ListingRoute, Precondition, Predicate, call::Call};

use super::{
    call_target::ListingOutput,
    script_step::{ScriptTarget, TargetScope},
};

/// The methods identify a call by its index in `calls`.
pub struct ReadCalls<'a, 't> {
    pub calls: &'a [Call<'t>],
    /// Each call's target, where that is known.
    pub targets: Vec<Option<&'a ScriptTarget>>,
}

impl<'a, 't> ReadCalls<'a, 't> {
    fn listings_of(&self, change: usize) -> &'a [usize] {
        self.calls[change].name.as_ref().map_or(&[], |name| &name.listings)
    }

    /// The preconditions of a change, and of the calls that listed its objects.
    fn preconditions_of(&self, change: usize) -> impl Iterator<Item = &'a Precondition<'t>> {
        let calls = self.calls;
        self.listings_of(change)
            .iter()
            .copied()
            .chain([change])
            .flat_map(move |position| calls[position].preconditions.iter())
    }

    /// The reads that list a change's objects, or decide whether the change is made.
    pub fn used_by(&self, change: usize) -> impl Iterator<Item = usize> {
        let tested = self.preconditions_of(change).flat_map(|precondition| match &precondition.expected.test {
            Predicate::Succeeded(calls) if !precondition.is_fatal => &calls[..],
            Predicate::Printed(calls, _) => &calls[..],
            _ => &[],
        });
        self.listings_of(change).iter().chain(tested).copied()
    }

    /// Whether a read only feeds the log. If its failure stops the script, the read is a precondition of the later
    /// changes and is judged there. With no later change, it exists to fail the hook, so it does more than log.
    pub fn only_logs(&self, read: usize) -> bool {
        let call = &self.calls[read];
        let is_last = self.calls[read..].iter().all(|later| later.request.action.changes_nothing());
        call.is_only_logged
            && (call.name.is_none() || call.ignores_not_found || call.on_failure != FailureEffect::Fails || !is_last)
    }

    /// The conditions on the change that a plain step cannot reproduce.
    pub fn conditions_of(&self, change: usize) -> Vec<&'a Precondition<'t>> {
        self.preconditions_of(change).filter(|precondition| !self.is_harmless(precondition, change)).collect()
    }

    /// Whether the condition is that a wait for `target` to go has run out of time.
    pub fn is_timeout_of(&self, condition: &Precondition<'_>, target: &ScriptTarget) -> bool {
        let Expectation { test: Predicate::Succeeded(calls), holds: false } = &condition.expected else { return false };
        let waits_for_it = |call: &usize| {
            let own = &self.calls[*call];
            own.waits() && own.timeout.is_some() && self.targets[*call] == Some(target)
        };
        !calls.is_empty() && calls.iter().all(waits_for_it)
    }

    /// Whether the condition is that a read of `target` has worked, or `Some(true)` if it is that it found nothing.
    pub fn tests_absence_of(&self, condition: &Precondition<'_>, target: &ScriptTarget) -> Option<bool> {
        let (calls, is_empty) = match &condition.expected {
            Expectation { test: Predicate::Printed(calls, ListingRoute::Direct), holds: false } => (calls, true),
            Expectation { test: Predicate::Succeeded(calls), holds: true } => (calls, false),
            _ => return None,
        };
        let lists_it = |call: &usize| {
            let own = &self.calls[*call];
            own.shows_only_existence()
                && (own.name.is_none() || own.ignores_not_found)
                && self.targets[*call] == Some(target)
        };
        calls.iter().all(lists_it).then_some(is_empty)
    }

    /// Whether the change would find nothing to do whenever the precondition is false.
    fn is_harmless(&self, precondition: &Precondition<'_>, change: usize) -> bool {
        let Expectation { test, holds: true } = &precondition.expected else { return false };
        let succeeds_anyway = |read: &usize| {
            let call = &self.calls[*read];
            let finds_its_type = precondition.is_fatal || call.request.of.origin == Origin::BuiltIn;
            match call.request.action {
                Action::Get | Action::Logs => (call.name.is_none() || call.ignores_not_found) && finds_its_type,
                Action::Wait { for_deletion } => for_deletion,
                _ => call.name.is_none() || call.ignores_not_found || call.on_failure == FailureEffect::Fails,
            }
        };
        match test {
            Predicate::Succeeded(calls) => calls.iter().all(|read| succeeds_anyway(read) || self.serves(*read, change)),
            Predicate::Printed(calls, route) => calls.iter().all(|read| {
                (self.serves(*read, change) && self.prints_all_of(*read, route, change))
                    || self.greps_for_its_crd(*read, route, change)
            }),
            Predicate::Served(patterns) => patterns.iter().all(|pattern| self.names_type_of(pattern, change)),
            Predicate::Compound | Predicate::Other => false,
        }
    }

    /// Whether a list of types or API versions has the pattern whenever the cluster has the change's type.
    fn names_type_of(&self, pattern: &str, change: usize) -> bool {
        let word = pattern.replace(['^', '$', '\\'], "").to_lowercase();
        // `api-versions` prints a group with its version.
        let (word, version) = word.trim().split_once('/').unwrap_or((word.trim(), ""));
        let has_it = |ScriptTarget { of, .. }: &ScriptTarget| {
            (of.qualified().contains(word) || of.kind.to_lowercase() == word)
                && (version.is_empty() || of.origin != Origin::BuiltIn)
        };
        self.targets[change].is_some_and(has_it)
    }

    /// Whether the read lists all CRDs, and grep then looks for that of the change's type.
    fn greps_for_its_crd(&self, read: usize, route: &ListingRoute, change: usize) -> bool {
        let ListingRoute::Grep { arguments, .. } = route else { return false };
        let (of, lists_all) = (&self.calls[read].request.of, self.calls[read].selection() == Some(Vec::new()));
        let is_harmless = |word: &String| match word.strip_prefix('-') {
            Some(flags) => flags.chars().all(|flag| "qiFE".contains(flag)),
            None => self.names_type_of(word, change),
        };
        let is_custom = self.targets[change].is_some_and(|target| target.of.group.contains('.'));
        of.is(CRD.0, CRD.1) && is_custom && lists_all && arguments.iter().all(is_harmless)
    }

    /// Whether a read finds the objects of a change, or their CRD or Namespace.
    fn serves(&self, read: usize, change: usize) -> bool {
        let (Some(read_target), Some(changed)) = (self.targets[read], self.targets[change]) else { return false };
        let names = |kind: &str, name: &str| read_target.of.kind == kind && read_target.names == [name];
        read_target.covers(changed)
            || names("CustomResourceDefinition", &changed.of.qualified())
            || matches!(&changed.within, TargetScope::Namespace(namespace) if names("Namespace", namespace))
    }

    /// Whether a read prints something along `route` for every object of a change, whatever the object's fields are.
    fn prints_all_of(&self, read: usize, route: &ListingRoute, change: usize) -> bool {
        let is_the_changes_own = self.listings_of(change) == [read]
            && self.calls[change].name.as_ref().is_some_and(|name| name.route == *route);
        is_the_changes_own || (*route == ListingRoute::Direct && self.prints_every_object(read))
    }

    fn prints_every_object(&self, read: usize) -> bool {
        ListingOutput::of(&self.calls[read]).is_ok_and(|output| output.field_value.is_none())
    }

    /// Whether a read may be a poll for deleted objects, and not a listing of objects that the script goes on to patch.
    pub fn may_poll(&self, read: usize) -> bool {
        !self.calls[read].is_only_logged
            && self.prints_every_object(read)
            && !self.patches_after(read).any(|patch| self.used_by(patch).any(|used| used == read))
    }

    /// The later calls that change the objects of a read without deleting them.
    pub fn patches_after(&self, read: usize) -> impl Iterator<Item = usize> {
        (read..self.calls.len()).filter(move |position| {
            let call = &self.calls[*position];
            !call.request.action.changes_nothing() && !call.deletes() && self.serves(read, *position)
        })
    }

    /// Whether every later call still runs if this call times out.
    pub fn goes_on_after_timeout(&self, position: usize) -> bool {
        let is_its_success = |precondition: &Precondition<'_>| matches!(&precondition.expected.test, Predicate::Succeeded(calls) if calls.contains(&position));
        self.calls[position].may_time_out_unnoticed()
            && !self.calls[position..].iter().any(|later| later.preconditions.iter().any(is_its_success))
    }
}
