//! Which of a run's faults one step can deal with together, and what that step is.

use kube::{
    Duration,
    helm::Event,
    types::{ADMISSION_GROUP, CDI_GROUP, SYSTEM_NAMESPACES},
};
use spec::draft::{DraftScope, DraftTarget, DraftType, ReleaseNames, StepDraft, escape};

use super::{compare::Difference, history::History, stage::Stage};
use crate::{key::Key, model::LiveObject};

pub const MAY_DELETE_DATA: &str = "This may delete data.";

/// Where a step looks for the objects.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Place<'s> {
    /// The release's namespace or, for a cluster-scoped type, the cluster.
    Own,
    /// A namespace that is there wherever the chart is installed.
    Lasting(&'s str),
    /// A namespace that was made during the run, and may never be made for another release.
    Passing(&'s str),
    /// The namespace is the tester's own, so no step may name it.
    Anywhere,
    /// The objects are of a CRD of the chart, and users make them under any name and in any namespace.
    WithUsers,
}

/// The objects of one type and place that are treated alike. Steps run in the order of these.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Batch<'s> {
    pub event: Event,
    /// A webhook may have to judge the other deletes while it answers, and would refuse them once it does not.
    turn: i8,
    /// A claim cannot go before the pods that use it, nor should a Namespace or a CRD go before its content.
    holds_data: bool,
    is_cluster_scoped: bool,
    type_name: String,
    pub place: Place<'s>,
}

impl<'s> Batch<'s> {
    /// `blocks_hooks` says that the object is a webhook configuration that would refuse a post-delete Job.
    pub fn of(difference: &Difference<'s>, blocks_hooks: bool, history: &History<'_>, names: ReleaseNames<'_>) -> Self {
        let &Difference { object, stage, .. } = difference;
        let place =
            if history.is_users_object(object, stage) { Place::WithUsers } else { place_of(object, history, names) };
        // An operator that belongs to the release can clear its finalizers only at pre-delete. But at that time an
        // object with an owner would be made again, and a claim is still in use.
        let needs_operator_now = object.needs_operator()
            && stage != Stage::Uninstall
            && object.owners.is_empty()
            && !object.key.is_claim()
            && !object.key.is(CDI_GROUP, "DataVolume");
        let is_early = needs_operator_now || blocks_hooks || place == Place::WithUsers;
        let serves_requests = object.key.group == ADMISSION_GROUP || object.key.kind == "APIService";
        Self {
            event: if is_early { Event::PreDelete } else { Event::PostDelete },
            turn: i8::from(serves_requests) * if is_early { 1 } else { -1 },
            holds_data: kube::holds_data(&object.key.kind),
            is_cluster_scoped: !object.served.namespaced,
            type_name: object.type_name(),
            place,
        }
    }

    /// Whether the batch's step would see this object, which is of the batch's type.
    pub fn reaches(&self, object: &LiveObject, names: ReleaseNames<'_>) -> bool {
        match self.place {
            Place::Own => self.is_cluster_scoped || object.key.namespace == names.namespace,
            Place::Lasting(namespace) | Place::Passing(namespace) => object.key.namespace == namespace,
            Place::Anywhere | Place::WithUsers => true,
        }
    }

    /// `patience` is how long the step waits for an operator before it removes the finalizers.
    pub fn step(
        &self,
        objects: &[&LiveObject],
        mut target: DraftTarget,
        names: ReleaseNames<'_>,
        patience: Duration,
    ) -> StepDraft {
        let (served, key) = (&objects[0].served, &objects[0].key);
        target.scope = match self.place {
            Place::Lasting(namespace) | Place::Passing(namespace) => DraftScope::Namespace(names.guess(namespace)),
            Place::Own => DraftScope::Default,
            _ if self.is_cluster_scoped => DraftScope::Default,
            _ => DraftScope::AllNamespaces,
        };
        let target = target.tolerating_absent_namespace();
        let (has_release, has_namespace) = (target.names_release(), target.uses("$(namespace)"));
        let takes_all = target.all;
        let is_in_own_namespace = self.place == Place::Own && !self.is_cluster_scoped;
        let object_type = DraftType::exact(&served.api_version, &key.kind, &served.plural, served.namespaced);
        let mut step = StepDraft::delete(object_type, target);
        let mut cautions = Vec::new();
        if self.place == Place::WithUsers && takes_all {
            cautions.extend([
                "This deletes every user's objects of this kind, while their operator still runs. If they are to stay,",
                "make them with --others instead. To refuse the uninstall while any exist, write `requireAbsent`.",
            ]);
        } else if step.include_foreign {
            cautions.push(
                "A release of the same name in another namespace would lose these too. To do without `includeForeign`, \
                 label them with the release's namespace.",
            );
        } else if !has_release {
            cautions.push("Nothing here names the release. Make sure that no other release needs these.");
        } else if !is_in_own_namespace && !has_namespace {
            cautions.push("A release of the same name in another namespace would lose these too.");
        }
        if self.holds_data {
            cautions.push("This deletes data.");
        } else if kube::may_hold_data(&key.group, &key.kind) {
            cautions.push(MAY_DELETE_DATA);
        }
        if objects.iter().any(|it| it.needs_operator()) && !objects.iter().any(|it| it.may_guard_infrastructure()) {
            step.timeout = Some(patience);
            step.on_timeout = Some("removeFinalizers");
            cautions.push(
                "Raise `timeout` to what their operator needs in production: removing the finalizers skips its clean-up.",
            );
        }
        step.with_comments(cautions)
    }
}

fn place_of<'s>(object: &'s LiveObject, history: &History<'_>, names: ReleaseNames<'_>) -> Place<'s> {
    let namespace = object.key.namespace.as_str();
    let made_in = || history.stage_that_made(&Key::namespace(namespace));
    // An exercise makes its objects there unless it is told otherwise.
    let is_by_default = namespace == "default" && history.stage_of(object).is_users();
    if !object.served.namespaced || namespace == names.namespace {
        Place::Own
    } else if made_in().is_some_and(|stage| !stage.is_users() || names.guess(namespace) != escape(namespace)) {
        Place::Passing(namespace)
    } else if (SYSTEM_NAMESPACES.contains(&namespace) && !is_by_default)
        || history.rendered.used_namespaces.contains(namespace)
    {
        Place::Lasting(namespace)
    } else {
        Place::Anywhere
    }
}
