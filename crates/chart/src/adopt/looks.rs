//! The calls of a script that only read. A step can do without one only if its own look at the cluster does the same.

use kube::{kubectl::verbs::Action, types::Origin};
use lint::{Expectation, FailureEffect, ListingRoute, Place, Precondition, Predicate, call::Call};

use super::{
    aim::Output,
    step::{Aim, Within},
};

/// Calls go by their position.
pub struct Looks<'a, 't> {
    pub calls: &'a [Call<'t>],
    /// Those of the calls, where they are known.
    pub aims: Vec<Option<&'a Aim>>,
}

impl<'a, 't> Looks<'a, 't> {
    fn listings_of(&self, change: usize) -> &'a [usize] {
        self.calls[change].name.as_ref().map_or(&[], |name| &name.listings)
    }

    /// Its own, and those of the calls that found its objects.
    fn premises_of(&self, change: usize) -> impl Iterator<Item = &'a Precondition<'t>> {
        let calls = self.calls;
        self.listings_of(change)
            .iter()
            .copied()
            .chain([change])
            .flat_map(move |position| calls[position].preconditions.iter())
    }

    /// The looks that find a change's objects, or decide whether it is made.
    pub fn used_by(&self, change: usize) -> impl Iterator<Item = usize> {
        let tested = self.premises_of(change).flat_map(|premise| match &premise.expected.test {
            Predicate::Succeeded(calls) if !premise.is_fatal => &calls[..],
            Predicate::Printed(calls, _) => &calls[..],
            _ => &[],
        });
        self.listings_of(change).iter().chain(tested).copied()
    }

    /// A look whose failure matters is a premise of the calls after it, and is judged there. With none after it, it
    /// can only fail the hook.
    pub fn only_logs(&self, look: usize) -> bool {
        let call = &self.calls[look];
        let is_last = self.calls[look..].iter().all(|later| later.request.action.changes_nothing());
        call.is_only_logged
            && (call.name.is_none() || call.ignores_not_found || call.on_failure != FailureEffect::Fails || !is_last)
    }

    /// Where a condition of the change is written that a step would not have.
    pub fn condition_of(&self, change: usize) -> Option<&'a Place<'t>> {
        self.premises_of(change).find(|premise| !self.is_harmless(premise, change)).map(|premise| &premise.at)
    }

    /// Whether the change would find nothing to do whenever the premise does not hold.
    fn is_harmless(&self, premise: &Precondition<'_>, change: usize) -> bool {
        let Expectation { test, holds: true } = &premise.expected else { return false };
        let succeeds_anyway = |look: &usize| {
            let call = &self.calls[*look];
            let finds_its_type = premise.is_fatal || call.request.of.origin == Origin::BuiltIn;
            match call.request.action {
                Action::Get | Action::Logs => (call.name.is_none() || call.ignores_not_found) && finds_its_type,
                Action::Wait { for_deletion } => for_deletion,
                _ => call.name.is_none() || call.ignores_not_found || call.on_failure == FailureEffect::Fails,
            }
        };
        match test {
            Predicate::Succeeded(calls) => calls.iter().all(|look| succeeds_anyway(look) || self.serves(*look, change)),
            Predicate::Printed(calls, route) => {
                calls.iter().all(|look| self.serves(*look, change) && self.prints_all_of(*look, route, change))
            }
            Predicate::Served(pattern) => {
                let word = pattern.replace(['^', '$', '\\'], "");
                self.aims[change].is_some_and(|aim| aim.of.qualified().contains(&word))
            }
            Predicate::Discovery | Predicate::Compound | Predicate::Other => false,
        }
    }

    /// Whether a look finds the objects of a change, their type or their namespace.
    fn serves(&self, look: usize, change: usize) -> bool {
        let (Some(looked), Some(changed)) = (self.aims[look], self.aims[change]) else { return false };
        let names = |kind: &str, name: &str| looked.of.kind == kind && looked.names == [name];
        looked.covers(changed)
            || names("CustomResourceDefinition", &changed.of.qualified())
            || matches!(&changed.within, Within::Namespace(namespace) if names("Namespace", namespace))
    }

    /// Whether a look prints something along `route` for each object of a change, whatever fields that has.
    fn prints_all_of(&self, look: usize, route: &ListingRoute, change: usize) -> bool {
        let is_the_changes_own = self.listings_of(change) == [look]
            && self.calls[change].name.as_ref().is_some_and(|name| name.route == *route);
        is_the_changes_own || (*route == ListingRoute::Direct && self.prints_every_object(look))
    }

    fn prints_every_object(&self, look: usize) -> bool {
        Output::of(&self.calls[look]).is_ok_and(|output| output.field_value.is_none())
    }

    /// Whether the script may look only to learn if objects are gone, and not to find those that it goes on to patch.
    pub fn may_poll(&self, look: usize) -> bool {
        !self.calls[look].is_only_logged
            && self.prints_every_object(look)
            && !self.patches_after(look).any(|patch| self.used_by(patch).any(|used| used == look))
    }

    /// The later calls that change the objects of a look without deleting them.
    pub fn patches_after(&self, look: usize) -> impl Iterator<Item = usize> {
        (look..self.calls.len()).filter(move |position| {
            let call = &self.calls[*position];
            !call.request.action.changes_nothing() && !call.deletes() && self.serves(look, *position)
        })
    }

    /// Whether all that follows a call runs even if its time was up.
    pub fn goes_on_after_timeout(&self, position: usize) -> bool {
        let is_its_success = |premise: &Precondition<'_>| matches!(&premise.expected.test, Predicate::Succeeded(calls) if calls.contains(&position));
        self.calls[position].may_time_out_unnoticed()
            && !self.calls[position..].iter().any(|later| later.preconditions.iter().any(is_its_success))
    }
}
