//! One run of a delete hook's Job or Pod.

use std::collections::BTreeMap;

use kube::{Object, helm::Event};
use yaml::Node;

use super::{
    call::Call,
    denials::{Cause, Denial},
    model::{Entry, Model},
    pod::Pod,
    rbac::Grant,
    shell::Trace,
    timeline::{self, Presence},
};

/// Something that a runner's pod refers to.
pub struct Need<'t> {
    pub kind: &'static str,
    pub name: Node<'t>,
    /// The definition that serves it best.
    pub found: Option<(usize, Presence)>,
}

/// A Job or Pod, at one delete event.
pub struct Runner<'t> {
    /// Its position in [`Model::entries`].
    pub entry: usize,
    pub job: Object<'t>,
    pub event: Event,
    /// Its position in [`Model::turns`].
    pub turn: usize,
    /// False for the post-delete run of one that has both events.
    pub is_first_run: bool,
    pub pod: Pod<'t>,
    pub namespace: String,
    pub needs: Vec<Need<'t>>,
    pub grants: Vec<Grant<'t>>,
    pub trace: Trace<'t>,
    pub denials: Vec<Denial<'t>>,
}

impl<'t> Runner<'t> {
    /// The seconds after which Kubernetes ends it.
    pub fn deadline(&self) -> Option<i64> {
        self.job.node.at("spec.activeDeadlineSeconds").as_i64().or(self.pod.spec.get("activeDeadlineSeconds").as_i64())
    }

    /// What a generated script passes to one of its refusals, if it calls that.
    pub fn arguments_of(&self, refusal: &str) -> Option<&'t str> {
        let commands = self.pod.containers().flat_map(|container| container.get("command").strs());
        let call =
            commands.flat_map(str::lines).find_map(|line| line.trim_start().strip_prefix(refusal)?.split_once(" || "));
        Some(call?.0.trim_matches([' ', '\'']))
    }

    /// The calls that do more than read.
    pub fn changes(&self) -> impl Iterator<Item = &Call<'t>> {
        self.trace.calls.iter().filter(|call| !call.request.action.changes_nothing())
    }

    /// The first call that deletes its account, or a part of its only grant, and that object.
    pub fn loses_its_rights<'m>(&self, model: &'m Model<'_, 't>) -> Option<(usize, &'m Entry<'t>)> {
        let mut direct = self.grants.iter().filter(|grant| grant.is_direct && grant.presence().is_there());
        let only_grant = direct.next().filter(|_| direct.next().is_none());
        let vital = only_grant.into_iter().flat_map(Grant::parts).chain(self.account().and_then(|own| own.found));
        let vital: Vec<&Entry<'t>> = vital.map(|(position, _)| &model.entries[position]).collect();
        let mut deletes = self.trace.calls.iter().enumerate().filter(|(_, call)| call.deletes() && call.uses_account);
        deletes.find_map(|(position, call)| {
            let is_it =
                |own: &&&Entry<'t>| call.request.of.is(own.group, own.kind) && call.known_name() == Some(own.name);
            Some((position, *vital.iter().find(is_it)?))
        })
    }

    /// Without `get`, kubectl does not wait.
    pub fn can_wait(&self, call: usize) -> bool {
        let own = self.denials[self.denials.partition_point(|denial| denial.call < call)..].iter();
        !own.take_while(|denial| denial.call == call)
            .any(|denial| denial.cause != Cause::InDoubt && denial.verbs.contains(&"get"))
    }

    /// Its pod's labels, with those that the Job's controller adds.
    pub fn labels(&self) -> BTreeMap<String, String> {
        let added = ["job-name", "batch.kubernetes.io/job-name"].into_iter().filter(|_| self.job.kind == "Job");
        self.pod.labels().into_iter().chain(added.map(|key| (key.to_owned(), self.job.name.to_owned()))).collect()
    }

    pub fn account(&self) -> Option<&Need<'t>> {
        self.needs.iter().find(|need| need.kind == "ServiceAccount")
    }

    pub fn has_undefined_account(&self) -> bool {
        self.account().is_some_and(|account| account.found.is_none())
    }

    /// The objects that it cannot do without and that have this presence, by position.
    pub fn lacking(&self, model: &Model<'_, 't>, presence: Presence) -> Vec<usize> {
        let denied =
            self.denials.iter().filter(|denial| !denial.only_for_wait).filter_map(|denial| match denial.cause {
                Cause::Absent(grant) => Some(&self.grants[grant]),
                _ => None,
            });
        // A program of its own is taken to need the rights that its account was given.
        let has_no_rights = !self.trace.unfollowed.is_empty()
            && self.account().is_some()
            && !self.grants.iter().any(|grant| grant.is_direct && grant.presence().is_there());
        let is_for_a_later_job = |grant: &Grant<'t>| {
            let binding = &model.entries[grant.binding.0];
            let last_first = model.users(grant.binding.0).rev();
            let mut later = last_first.take_while(|user| timeline::order(binding, user).is_lt());
            later.any(|user| user.runs_at(self.event) && user.node != self.job.node)
        };
        let unused = self.grants.iter().filter(|grant| has_no_rights && grant.is_direct && !is_for_a_later_job(grant));
        let all = self.needs.iter().filter_map(|need| need.found).chain(denied.chain(unused).flat_map(Grant::parts));
        let mut positions: Vec<usize> = all.filter(|(_, own)| *own == presence).map(|(position, _)| position).collect();
        positions.sort_unstable();
        positions.dedup();
        positions
    }

    /// Every object that it uses, by position, with whether it is there.
    pub fn used(&self) -> impl Iterator<Item = (usize, Presence)> {
        self.needs
            .iter()
            .filter_map(|need| need.found)
            .chain(self.grants.iter().filter(|grant| grant.is_direct).flat_map(Grant::parts))
    }
}
