//! The input, indexed once, with each delete hook's scripts followed and its rights looked up.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, HashMap},
};

use kube::{
    Object, helm,
    helm::{Event, Hook},
    types::Types,
};
use kube_core::{Expression, Selector, SelectorExt};
use yaml::{Node, words};

pub use super::runner::{Need, Runner};
use super::{
    Settings,
    call::{Call, Reach},
    container,
    denials::denials,
    index::ByNamespace,
    pod::Pod,
    rbac,
    timeline::{self, Presence},
    users::Users,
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

impl<'t> Entry<'t> {
    /// The annotation that makes it a hook.
    pub fn events(&self) -> Node<'t> {
        self.annotation(if self.is_argo_cds() { helm::ARGO_CD_HOOK } else { helm::HOOK })
    }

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

    /// Whether it has no event but the two of an uninstall.
    pub fn is_only_for_uninstall(&self) -> bool {
        self.hook.as_ref().is_some_and(|hook| {
            hook.events.iter().all(|event| Event::BOTH.iter().any(|delete| delete.name() == event))
                && (!hook.is_argo_cds
                    || (helm::words(self.events().str()).len() == hook.events.len()
                        && !self.annotation(helm::HOOK).exists()))
        })
    }

    /// Whether only Argo CD's own annotation makes it a delete hook.
    pub fn is_argo_cds(&self) -> bool {
        self.hook.as_ref().is_some_and(|hook| hook.is_argo_cds)
    }

    /// Helm waits for these.
    pub fn is_runner(&self) -> bool {
        self.is("batch", "Job") || self.is("", "Pod")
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
    pub relying: Users,
    /// The positions of the runners among `runners`, in the order in which they run.
    pub turns: Vec<usize>,
    default_namespace: String,
    by_name: HashMap<(&'t str, &'t str), ByNamespace>,
    by_kind: HashMap<&'t str, ByNamespace>,
    by_label: OnceCell<HashMap<[String; 3], ByNamespace>>,
    by_node: OnceCell<HashMap<(usize, usize), usize>>,
    /// One position for each kind and name, in their order.
    sorted_names: OnceCell<Vec<usize>>,
}

impl<'a, 't> Model<'a, 't> {
    pub fn new(objects: &[Object<'t>], settings: Settings<'a>) -> Self {
        let entries = objects.iter().map(|object| Entry { object: *object, hook: Hook::of_any_applier(object) });
        // `destroy` runs the generated hooks that no applier may.
        let (entries, local_config): (Vec<Entry<'t>>, _) =
            entries.partition(|entry| !entry.is_local_config() || entry.is_generated());
        let (types, default_namespace) = (Types::new(objects), settings.namespace.unwrap_or(RELEASE_NAMESPACE));
        let (mut by_name, mut by_kind) = (HashMap::<_, ByNamespace>::new(), HashMap::<_, ByNamespace>::new());
        let mut scopes = HashMap::new();
        for (position, entry) in entries.iter().enumerate() {
            let is_namespaced = *scopes
                .entry((entry.group, entry.kind))
                .or_insert_with(|| types.find(entry.group, entry.kind).is_none_or(|of| of.namespaced));
            let namespace = is_namespaced.then(|| entry.namespace.unwrap_or(default_namespace));
            by_name.entry((entry.kind, entry.name)).or_default().add(namespace, position);
            by_kind.entry(entry.kind).or_default().add(namespace, position);
        }
        by_name.values_mut().chain(by_kind.values_mut()).for_each(ByNamespace::sort);
        let mut model = Self {
            settings,
            types,
            runners: Vec::new(),
            rbac: rbac::Index::new(&entries, default_namespace),
            relying: Users::default(),
            turns: Vec::new(),
            default_namespace: default_namespace.to_owned(),
            entries,
            local_config,
            by_name,
            by_kind,
            by_label: OnceCell::new(),
            by_node: OnceCell::new(),
            sorted_names: OnceCell::new(),
        };
        let runs = (0..model.entries.len()).flat_map(|entry| Event::BOTH.map(|event| (entry, event)));
        let mut rules = rbac::KnownRules::new();
        model.runners = runs.filter_map(|(entry, event)| model.runner(entry, event, &mut rules)).collect();
        model.turns = timeline::turns(&model);
        for (turn, runner) in model.turns.iter().enumerate() {
            model.runners[*runner].turn = turn;
        }
        model
    }

    fn runner(&self, entry: usize, event: Event, rules: &mut rbac::KnownRules<'t>) -> Option<Runner<'t>> {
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
            turn: 0,
            is_first_run: event == Event::PreDelete || !job.runs_at(Event::PreDelete),
            needs: needs.collect(),
            grants: rbac::grants(self, pod.account(), &namespace, job, event, rules),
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
        let by_name: &'s HashMap<(&'s str, &'s str), ByNamespace> = &self.by_name;
        by_name.get(&(kind, name)).into_iter().flat_map(move |all| all.within(namespace))
    }

    /// The positions of all objects of a kind: in one namespace, or with `None` in all.
    pub fn of_kind(&self, kind: &str, namespace: Option<&str>) -> Vec<usize> {
        let all = self.by_kind.get(kind).into_iter();
        all.flat_map(|all| all.within(namespace.unwrap_or(RELEASE_NAMESPACE))).collect()
    }

    /// The objects of a kind that are in a runner's namespace when it starts.
    pub fn around(&self, runner: &Runner<'t>, kind: &str) -> impl Iterator<Item = &Entry<'t>> {
        let mut positions = self.of_kind(kind, Some(&runner.namespace));
        positions.retain(|position| self.presence(*position, &self.entries[runner.entry], runner.event).is_there());
        positions.into_iter().map(|position| &self.entries[position])
    }

    /// The position of the object that `node` is a part of.
    pub fn owner_of(&self, node: Node<'t>) -> Option<usize> {
        let all =
            || self.entries.iter().enumerate().map(|(position, entry)| (entry.node.identity(), position)).collect();
        let by_node = self.by_node.get_or_init(all);
        std::iter::successors(Some(node), |node| node.parent()).find_map(|node| by_node.get(&node.identity()).copied())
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

    /// The name of this kind that `name` most resembles. Of very many names, only those that sort near it are tried.
    pub fn nearest_name(&self, kind: &str, name: &str) -> Option<&'t str> {
        const NEIGHBOURS: usize = 16;
        let key = |position: &usize| (self.entries[*position].kind, self.entries[*position].name);
        let sorted = self.sorted_names.get_or_init(|| {
            let unique: BTreeMap<_, _> = (0..self.entries.len()).map(|position| (key(&position), position)).collect();
            unique.into_values().collect()
        });
        let middle = sorted.partition_point(|position| key(position) < (kind, name));
        let near = sorted[middle.saturating_sub(NEIGHBOURS)..].iter().take(2 * NEIGHBOURS).map(key);
        words::nearest(name, near.filter(|(own, _)| *own == kind).map(|(_, name)| name))
    }

    /// The input's objects that a call by selector or with `--all` is sure to find.
    pub fn selected_by(&self, runner: &Runner<'t>, call: &Call<'t>) -> Vec<&Entry<'t>> {
        let Some(terms) = call.selection() else { return Vec::new() };
        let kind = call.request.of.kind.as_str();
        let namespace = match &call.reach {
            Reach::Namespace(namespace) => Some(namespace.as_str()),
            Reach::UnknownNamespace => return Vec::new(),
            Reach::AllNamespaces | Reach::Cluster => None,
        };
        let labelled = |term: &Expression| match term {
            Expression::Equal(key, value) => Some(self.labelled([kind, key, value], namespace)),
            _ => None,
        };
        let candidates = terms.iter().filter_map(labelled).min_by_key(Vec::len);
        let candidates = candidates.unwrap_or_else(|| self.of_kind(kind, namespace));
        let selector: Selector = terms.into_iter().collect();
        let is_selected = |position: &usize| {
            let entry = &self.entries[*position];
            call.request.of.is(entry.group, entry.kind)
                && namespace.is_none_or(|namespace| self.namespace_of(entry) == namespace)
                && selector.matches(&entry.labels())
                && self.presence(*position, &self.entries[runner.entry], runner.event).is_there()
        };
        candidates.into_iter().filter(is_selected).map(|position| &self.entries[position]).collect()
    }

    /// By kind, key and value.
    fn labelled(&self, label: [&str; 3], namespace: Option<&str>) -> Vec<usize> {
        let by_label = self.by_label.get_or_init(|| {
            let mut by_label: HashMap<_, ByNamespace> = HashMap::new();
            for (position, entry) in self.entries.iter().enumerate() {
                for (key, value) in entry.node.at("metadata.labels").entries() {
                    by_label
                        .entry([entry.kind, key.str(), value.str()].map(str::to_owned))
                        .or_default()
                        .add(entry.namespace, position);
                }
            }
            by_label.values_mut().for_each(ByNamespace::sort);
            by_label
        });
        by_label
            .get(&label.map(str::to_owned))
            .map_or_else(Vec::new, |all| all.within(namespace.unwrap_or(RELEASE_NAMESPACE)).collect())
    }

    pub fn delete_hooks(&self) -> impl Iterator<Item = (usize, &Entry<'t>)> {
        self.entries.iter().enumerate().filter(|(_, entry)| entry.is_delete_hook())
    }

    /// The release's long-running pods.
    pub fn workloads(&self) -> impl Iterator<Item = (&Entry<'t>, Pod<'t>)> {
        let workloads = self.entries.iter().filter(|entry| entry.group == "apps" && entry.hook.is_none());
        workloads.filter_map(|entry| Some((entry, Pod::of(entry)?)))
    }
}
