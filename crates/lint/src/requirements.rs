//! The objects that a hook cannot run without, and whether it loses any of them.

use crate::{
    model::{HookRun, InputObject, Model},
    rbac::{DenialCause, Grant},
    timeline,
    timeline::Presence,
};

impl<'t> HookRun<'t> {
    /// The first call that deletes the run's ServiceAccount, or the binding or role of its only grant. Returns the
    /// call's position and the deleted object.
    pub fn deletes_own_rbac<'m>(&self, model: &'m Model<'_, 't>) -> Option<(usize, &'m InputObject<'t>)> {
        let mut direct = self.grants.iter().filter(|grant| grant.is_direct && grant.presence().is_there());
        let only_grant = direct.next().filter(|_| direct.next().is_none());
        let vital = only_grant.into_iter().flat_map(Grant::parts).chain(self.account().and_then(|own| own.found));
        let vital: Vec<&InputObject<'t>> = vital.map(|(position, _)| &model.objects[position]).collect();
        let mut deletes = self.trace.calls.iter().enumerate().filter(|(_, call)| call.deletes() && call.uses_account);
        deletes.find_map(|(position, call)| {
            let is_it = |own: &&&InputObject<'t>| {
                call.request.of.is(own.group, own.kind) && call.known_name() == Some(own.name)
            };
            Some((position, *vital.iter().find(is_it)?))
        })
    }

    /// The positions of the objects that the run cannot do without and that have this `presence`.
    pub fn lacking(&self, model: &Model<'_, 't>, presence: Presence) -> Vec<usize> {
        let denied =
            self.denials.iter().filter(|denial| !denial.only_for_wait).filter_map(|denial| match denial.cause {
                DenialCause::Absent(grant) => Some(&self.grants[grant]),
                _ => None,
            });
        // A program that could not be followed is assumed to need the permissions that its account was given.
        let has_no_rights = !self.trace.unfollowed.is_empty()
            && self.account().is_some()
            && !self.grants.iter().any(|grant| grant.is_direct && grant.presence().is_there());
        let is_for_a_later_job = |grant: &Grant<'t>| {
            let binding = &model.objects[grant.binding.0];
            let last_first = model.users(grant.binding.0).rev();
            let mut later = last_first.take_while(|user| timeline::order(binding, user).is_lt());
            later.any(|user| user.runs_at(self.event) && user.node != self.job.node)
        };
        let unused = self.grants.iter().filter(|grant| has_no_rights && grant.is_direct && !is_for_a_later_job(grant));
        let all = self
            .dependencies
            .iter()
            .filter_map(|dependency| dependency.found)
            .chain(denied.chain(unused).flat_map(Grant::parts));
        let mut positions: Vec<usize> = all.filter(|(_, own)| *own == presence).map(|(position, _)| position).collect();
        positions.sort_unstable();
        positions.dedup();
        positions
    }
}
