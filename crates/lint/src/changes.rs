//! When the hooks first delete, change or stop each object.

use std::collections::{HashMap, HashSet};

use kube::{
    kubectl::{UNKNOWN, verbs::Action},
    types::Origin,
};
use script::{
    RELEASE_NAMESPACE,
    call::{Call, Reach},
};
use yaml::Tree;

use crate::model::{HookRun, Model};

/// A point in the uninstall: a hook run's turn, and the position of one of that run's calls.
pub type Moment = (usize, usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Effect {
    Deleted,
    /// Changed in any way other than a delete.
    Changed,
    /// If the object is a workload, its pods may stop.
    Stopped,
}

/// An effect, a kind, a namespace and a name. `None` matches any namespace or name.
type ChangeKey<'m> = (Effect, &'m str, Option<&'m str>, Option<&'m str>);

#[derive(Default)]
pub struct ChangeTimes<'m> {
    first: HashMap<ChangeKey<'m>, Moment>,
    /// Like `first`, but over all namespaces, for an object whose namespace is not known.
    first_anywhere: HashMap<(Effect, &'m str, Option<&'m str>), Moment>,
    changed_kinds: HashSet<&'m str>,
    /// From this moment on, any object may have been deleted.
    pub unknown_from: Option<Moment>,
    /// From this moment on, an operator or helm may be deleting objects.
    pub operated_from: Option<Moment>,
}

impl<'m> ChangeTimes<'m> {
    pub fn of(model: &'m Model<'_, '_>) -> Self {
        let mut changes = Self::default();
        model.run_order.iter().for_each(|run| changes.add(&model.runs[*run]));
        changes
    }

    fn add(&mut self, run: &'m HookRun<'_>) {
        let calls = &run.trace.calls;
        self.unknown_from = self.unknown_from.or((!run.trace.unfollowed.is_empty()).then_some((run.turn, 0)));
        let changing =
            calls.iter().enumerate().filter(|(_, call)| call.uses_account && !call.request.action.changes_nothing());
        for (position, call) in changing {
            let (moment, of) = ((run.turn, position), &call.request.of);
            let namespace = match &call.reach {
                Reach::Namespace(own) if !own.contains(RELEASE_NAMESPACE) => Some(own.as_str()),
                _ => None,
            };
            // A pod's name does not tell which workload owns the pod, so the call counts for any pod.
            let names = call.possible_names(calls).filter(|_| !of.is("", "Pod"));
            let effect = if call.deletes() { Effect::Deleted } else { Effect::Changed };
            if effect == Effect::Changed {
                self.changed_kinds.insert(&of.kind);
            }
            for name in names.map_or(vec![None], |names| names.into_iter().map(Some).collect()) {
                for effect in [effect].into_iter().chain(may_stop(call).then_some(Effect::Stopped)) {
                    self.first.entry((effect, &of.kind, namespace, name)).or_insert(moment);
                    self.first_anywhere.entry((effect, &of.kind, name)).or_insert(moment);
                }
            }
            if of.is("", "Namespace") && call.deletes() {
                self.unknown_from.get_or_insert(moment);
            } else if of.origin != Origin::BuiltIn || matches!(call.request.action, Action::Uninstall { .. }) {
                self.operated_from.get_or_insert(moment);
            }
        }
    }

    /// Whether a hook changes an object of this kind, other than by a delete.
    pub fn changes_any(&self, kind: &str) -> bool {
        self.changed_kinds.contains(kind)
    }

    /// The first moment at which a hook may have `effect` on the object.
    pub fn first(&self, effect: Effect, kind: &str, namespace: &str, name: &str) -> Option<Moment> {
        let at = |name: Option<&str>| match namespace.contains(RELEASE_NAMESPACE) {
            true => self.first_anywhere.get(&(effect, kind, name)).copied(),
            false => [None, Some(namespace)]
                .iter()
                .filter_map(|own| self.first.get(&(effect, kind, *own, name)))
                .min()
                .copied(),
        };
        [None, Some(name)].into_iter().filter_map(at).min()
    }
}

/// The last moment whose changes have been made while the call at `position` still waits.
pub fn end_of_wait(run: &HookRun<'_>, position: usize) -> Moment {
    let calls = &run.trace.calls;
    let runs_beside_others = run.pod.spec.get("containers").items().nth(1).is_some() || calls[position].is_background;
    // kubectl deletes all objects of a command before it waits for one.
    let of_command = calls[position..].iter().take_while(|own| std::rc::Rc::ptr_eq(&own.words, &calls[position].words));
    (run.turn, if runs_beside_others { usize::MAX } else { position + of_command.count() - 1 })
}

fn may_stop(call: &Call<'_>) -> bool {
    let arguments = call.arguments();
    let is_above_zero = |replicas: &str| replicas.parse::<u32>().is_ok_and(|count| count > 0);
    let changes_no_pods = |text: &str| {
        let patch = Tree::parse("patch", text.to_owned()).ok().filter(|_| !text.contains(UNKNOWN));
        patch.iter().flat_map(Tree::roots).any(|root| {
            let spec = root.get("spec").entries();
            root.is_mapping() && spec.iter().all(|(key, value)| key.str() == "replicas" && is_above_zero(value.str()))
        })
    };
    match call.request.action {
        Action::Delete { .. } => !matches!(arguments.value("cascade"), Some("orphan" | "false")),
        Action::Scale => !arguments.value("replicas").is_some_and(is_above_zero),
        Action::Patch { .. } => !arguments.value("patch").is_some_and(changes_no_pods),
        _ => !matches!(arguments.subcommand(), "annotate" | "label"),
    }
}
