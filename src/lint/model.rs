//! The input, indexed once, with each delete hook's scripts followed and its rights looked up.

use std::{cell::OnceCell, collections::HashMap};

use kube_core::{Selector, SelectorExt};

use super::{
    Settings,
    call::{Call, Reach},
    container,
    denials::{Cause, Denial, denials},
    pod::Pod,
    rbac::{self, Grant},
    shell::Trace,
    timeline::{self, Presence},
};
use crate::{
    kube::{
        Object,
        helm::{Event, Hook},
        kubectl::UNKNOWN,
        selector,
        types::Types,
    },
    yaml::Node,
};

/// The release's namespace, where nothing tells what it is. It may be any other.
pub const RELEASE_NAMESPACE: &str = "RELEASE-NAMESPACE";

pub fn is_same_namespace(a: &str, b: &str) -> bool {
    a == b || a.contains(RELEASE_NAMESPACE) || b.contains(RELEASE_NAMESPACE)
}

/// An object, with its hook annotations read.
#[derive(Clone)]
pub struct Entry<'t> {
    pub object: Object<'t>,
    pub hook: Option<Hook>,
}

impl<'t> std::ops::Deref for Entry<'t> {
    type Target = Object<'t>;

    fn deref(&self) -> &Object<'t> {
        &self.object
    }
}

impl Entry<'_> {
    pub fn weight(&self) -> i64 {
        self.hook.as_ref().map_or(0, |hook| hook.weight)
    }

    pub fn runs_at(&self, event: Event) -> bool {
        self.hook.as_ref().is_some_and(|hook| hook.runs_at(event.name()))
    }

    pub fn has_policy(&self, policy: &str) -> bool {
        self.hook.as_ref().is_some_and(|hook| hook.has_policy(policy))
    }

    pub fn is_delete_hook(&self) -> bool {
        Event::BOTH.into_iter().any(|event| self.runs_at(event))
    }

    /// Helm waits for these.
    pub fn is_runner(&self) -> bool {
        self.is("batch", "Job") || self.is("", "Pod")
    }
}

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
            model.users(grant.binding.0).any(|user| {
                user.runs_at(self.event) && timeline::order(binding, user).is_lt() && user.node != self.job.node
            })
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

pub struct Model<'a, 't> {
    pub settings: Settings<'a>,
    pub entries: Vec<Entry<'t>>,
    /// What configures a tool, and never reaches a cluster.
    pub local_config: Vec<Entry<'t>>,
    pub types: Types,
    pub runners: Vec<Runner<'t>>,
    pub rbac: rbac::Index<'t>,
    default_namespace: String,
    by_name: HashMap<(&'t str, &'t str), Vec<usize>>,
    users: OnceCell<HashMap<usize, Vec<usize>>>,
}

impl<'a, 't> Model<'a, 't> {
    pub fn new(objects: &[Object<'t>], settings: Settings<'a>) -> Self {
        let entries = objects.iter().map(|object| Entry { object: *object, hook: Hook::of(object) });
        // `destroy` runs the generated hooks that no applier may.
        let (entries, local_config): (Vec<Entry<'t>>, _) =
            entries.partition(|entry| !entry.is_local_config() || entry.is_generated());
        let mut by_name: HashMap<_, Vec<usize>> = HashMap::with_capacity(entries.len());
        for (index, entry) in entries.iter().enumerate() {
            by_name.entry((entry.kind, entry.name)).or_default().push(index);
        }
        let mut model = Self {
            settings,
            types: Types::new(objects),
            runners: Vec::new(),
            rbac: rbac::Index::new(&entries),
            default_namespace: settings.namespace.unwrap_or(RELEASE_NAMESPACE).to_owned(),
            entries,
            local_config,
            by_name,
            users: OnceCell::new(),
        };
        let runs = (0..model.entries.len()).flat_map(|entry| Event::BOTH.map(|event| (entry, event)));
        model.runners = runs.filter_map(|(entry, event)| model.runner(entry, event)).collect();
        model
    }

    fn runner(&self, entry: usize, event: Event) -> Option<Runner<'t>> {
        let job = &self.entries[entry];
        let pod = (job.runs_at(event) && job.is_runner()).then(|| Pod::of(job))??;
        let namespace = self.namespace_of(job).to_owned();
        let references =
            pod.references().into_iter().filter(|it| (it.kind, it.name.str()) != ("ServiceAccount", "default"));
        let needs = references.map(|it| Need {
            found: self.best(it.kind, it.name.str(), &namespace, job, event),
            kind: it.kind,
            name: it.name,
        });
        let mut runner = Runner {
            entry,
            job: job.object,
            event,
            is_first_run: event == Event::PreDelete || !job.runs_at(Event::PreDelete),
            needs: needs.collect(),
            grants: rbac::grants(self, pod.account(), &namespace, job, event),
            trace: container::follow(self, job, &pod, &namespace, false),
            denials: Vec::new(),
            pod,
            namespace,
        };
        runner.denials = denials(self, &runner);
        Some(runner)
    }

    pub fn namespace_of<'s>(&'s self, object: &'s Object<'t>) -> &'s str {
        object.namespace.unwrap_or(&self.default_namespace)
    }

    /// The positions of the definitions of an object.
    pub fn positions<'s>(
        &'s self,
        kind: &'s str,
        name: &'s str,
        namespace: &'s str,
    ) -> impl Iterator<Item = usize> + 's {
        let by_name: &'s HashMap<(&'s str, &'s str), Vec<usize>> = &self.by_name;
        by_name.get(&(kind, name)).into_iter().flatten().copied().filter(move |position| {
            let entry = &self.entries[*position];
            is_same_namespace(self.namespace_of(entry), namespace)
                || self.types.find(entry.group, kind).is_some_and(|of| !of.namespaced)
        })
    }

    pub fn find<'s>(
        &'s self,
        kind: &'s str,
        name: &'s str,
        namespace: &'s str,
    ) -> impl Iterator<Item = &'s Entry<'t>> + 's {
        self.positions(kind, name, namespace).map(|position| &self.entries[position])
    }

    pub fn presence(&self, position: usize, job: &Entry<'t>, event: Event) -> Presence {
        timeline::presence(&self.entries[position], job, event, self.settings.applied_by)
    }

    /// Of an object's definitions, the one that serves `job` best.
    pub fn best(
        &self,
        kind: &str,
        name: &str,
        namespace: &str,
        job: &Entry<'t>,
        event: Event,
    ) -> Option<(usize, Presence)> {
        let definitions =
            self.positions(kind, name, namespace).map(|position| (position, self.presence(position, job, event)));
        definitions.max_by_key(|(_, presence)| *presence)
    }

    pub fn names_of<'s>(&'s self, kind: &'s str) -> impl Iterator<Item = &'t str> + 's {
        self.entries.iter().filter(move |entry| entry.kind == kind).map(|entry| entry.name)
    }

    /// The names of the input's objects that a call by selector or with `--all` is sure to find.
    pub fn selected_by(&self, runner: &Runner<'t>, call: &Call<'t>) -> Vec<&'t str> {
        let labels = call.labels.as_deref().unwrap_or("");
        if call.name.is_some() || call.fields.is_some() || labels.contains(UNKNOWN) {
            return Vec::new();
        }
        let selector: Selector = selector::terms(labels).into_iter().collect();
        let is_selected = |(position, entry): &(usize, &Entry<'t>)| {
            let is_reached = || match &call.reach {
                Reach::Namespace(namespace) => self.namespace_of(entry) == namespace,
                reach => *reach != Reach::UnknownNamespace,
            };
            call.request.of.is(entry.group, entry.kind)
                && is_reached()
                && selector.matches(&entry.labels())
                && self.presence(*position, &self.entries[runner.entry], runner.event).is_there()
        };
        self.entries.iter().enumerate().filter(is_selected).map(|(_, entry)| entry.name).collect()
    }

    pub fn delete_hooks(&self) -> impl Iterator<Item = (usize, &Entry<'t>)> {
        self.entries.iter().enumerate().filter(|(_, entry)| entry.is_delete_hook())
    }

    /// The release's long-running pods.
    pub fn workloads(&self) -> impl Iterator<Item = (&Entry<'t>, Pod<'t>)> {
        let workloads = self.entries.iter().filter(|entry| entry.group == "apps" && entry.hook.is_none());
        workloads.filter_map(|entry| Some((entry, Pod::of(entry)?)))
    }

    /// Everything with a pod that uses the object at `position`, directly or through its account.
    pub fn users(&self, position: usize) -> impl Iterator<Item = &Entry<'t>> {
        let users = self.users.get_or_init(|| {
            let mut users: HashMap<usize, Vec<usize>> = HashMap::new();
            for (user, entry) in self.entries.iter().enumerate() {
                let Some(pod) = Pod::of(entry) else { continue };
                let namespace = self.namespace_of(entry);
                let referenced =
                    pod.references().into_iter().flat_map(|it| self.positions(it.kind, it.name.str(), namespace));
                for used in referenced.chain(rbac::bindings_and_roles(self, pod.account(), namespace)) {
                    users.entry(used).or_default().push(user);
                }
            }
            users
        });
        users.get(&position).into_iter().flatten().map(|user| &self.entries[*user])
    }
}
