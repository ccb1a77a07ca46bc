//! The model of an uninstall: the input's objects with their indexes, and the runs of the delete hooks.

use std::{
    cell::{Cell, OnceCell},
    collections::{BTreeMap, HashMap},
};

use kube::{
    Object,
    helm::{Event, Hook},
    types::Types,
};
use kube_core::{Expression, Selector, SelectorExt};
pub use script::RELEASE_NAMESPACE;
use script::call::{Call, Reach};
use yaml::{Node, words};

use crate::{
    Settings, index::ByNamespace, pod::Pod, rbac::BindingIndex, timeline, timeline::Presence, user_cache::UserCache,
};
pub use crate::{
    hook_run::{Dependency, HookRun},
    input_object::InputObject,
};

pub struct Model<'a, 't> {
    pub settings: Settings<'a>,
    pub objects: Vec<InputObject<'t>>,
    /// Objects that configure a tool, and never reach a cluster.
    pub local_config: Vec<InputObject<'t>>,
    pub types: Types,
    pub runs: Vec<HookRun<'t>>,
    pub(crate) rbac: BindingIndex<'t>,
    pub(crate) user_cache: UserCache,
    /// A container that was followed mounts a Secret of the input, whose content was left unread.
    pub(crate) has_unread_secret: Cell<bool>,
    /// Positions in `runs`, in the order in which the runs start.
    pub run_order: Vec<usize>,
    default_namespace: String,
    by_name: HashMap<(&'t str, &'t str), ByNamespace>,
    by_kind: HashMap<&'t str, ByNamespace>,
    by_label: OnceCell<HashMap<[String; 3], ByNamespace>>,
    by_node: OnceCell<HashMap<(usize, usize), usize>>,
    /// One position for each kind and name, sorted by kind and then name.
    sorted_names: OnceCell<Vec<usize>>,
}

impl<'a, 't> Model<'a, 't> {
    /// Indexes the objects. [`Model::new`] adds the runs of their hooks.
    pub(crate) fn without_runs(input: &[Object<'t>], settings: Settings<'a>) -> Self {
        let objects = input.iter().map(|object| InputObject { object: *object, hook: Hook::of_any_applier(object) });
        // A generated hook counts even if it is marked as local config: no applier runs such a hook, but `destroy`
        // does.
        let (objects, local_config): (Vec<InputObject<'t>>, _) =
            objects.partition(|object| !object.is_local_config() || object.is_generated());
        let (types, default_namespace) = (Types::new(input), settings.namespace.unwrap_or(RELEASE_NAMESPACE));
        let (mut by_name, mut by_kind) = (HashMap::<_, ByNamespace>::new(), HashMap::<_, ByNamespace>::new());
        let mut scopes = HashMap::new();
        for (position, object) in objects.iter().enumerate() {
            let is_namespaced = *scopes
                .entry((object.group, object.kind))
                .or_insert_with(|| types.find(object.group, object.kind).is_none_or(|of| of.namespaced));
            let namespace = is_namespaced.then(|| object.namespace.unwrap_or(default_namespace));
            by_name.entry((object.kind, object.name)).or_default().add(namespace, position);
            by_kind.entry(object.kind).or_default().add(namespace, position);
        }
        by_name.values_mut().chain(by_kind.values_mut()).for_each(ByNamespace::sort);
        Self {
            settings,
            types,
            runs: Vec::new(),
            rbac: BindingIndex::new(&objects, default_namespace),
            user_cache: UserCache::default(),
            has_unread_secret: Cell::new(false),
            run_order: Vec::new(),
            default_namespace: default_namespace.to_owned(),
            objects,
            local_config,
            by_name,
            by_kind,
            by_label: OnceCell::new(),
            by_node: OnceCell::new(),
            sorted_names: OnceCell::new(),
        }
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

    /// The objects of a kind that exist in the namespace of `run` when the run starts.
    pub fn present_in_namespace(&self, run: &HookRun<'t>, kind: &str) -> impl Iterator<Item = &InputObject<'t>> {
        let mut positions = self.of_kind(kind, Some(&run.namespace));
        positions.retain(|position| self.presence(*position, &self.objects[run.job_position], run.event).is_there());
        positions.into_iter().map(|position| &self.objects[position])
    }

    /// The position of the object that `node` is a part of.
    pub fn owner_of(&self, node: Node<'t>) -> Option<usize> {
        let all =
            || self.objects.iter().enumerate().map(|(position, object)| (object.node.identity(), position)).collect();
        let by_node = self.by_node.get_or_init(all);
        std::iter::successors(Some(node), |node| node.parent()).find_map(|node| by_node.get(&node.identity()).copied())
    }

    pub fn find<'s>(
        &'s self,
        kind: &'s str,
        name: &'s str,
        namespace: &'s str,
    ) -> impl Iterator<Item = &'s InputObject<'t>> + 's {
        self.positions(kind, name, namespace).map(|position| &self.objects[position])
    }

    pub fn presence(&self, position: usize, job: &InputObject<'t>, event: Event) -> Presence {
        timeline::presence(&self.objects[position], job, event, self.settings.applied_by)
    }

    /// The position and presence of the object's definition that is most surely there when `job` runs.
    pub fn best_definition(
        &self,
        kind: &str,
        name: &str,
        namespace: &str,
        job: &InputObject<'t>,
        event: Event,
    ) -> Option<(usize, Presence)> {
        let definitions =
            self.positions(kind, name, namespace).map(|position| (position, self.presence(position, job, event)));
        definitions.max_by_key(|(_, presence)| *presence)
    }

    /// The name, among the objects of this kind, that is most like `name`. To bound the work, only names that sort near
    /// `name` are tried.
    pub fn nearest_name(&self, kind: &str, name: &str) -> Option<&'t str> {
        const NEIGHBOURS: usize = 16;
        let key = |position: &usize| (self.objects[*position].kind, self.objects[*position].name);
        let sorted = self.sorted_names.get_or_init(|| {
            let unique: BTreeMap<_, _> = (0..self.objects.len()).map(|position| (key(&position), position)).collect();
            unique.into_values().collect()
        });
        let middle = sorted.partition_point(|position| key(position) < (kind, name));
        let near = sorted[middle.saturating_sub(NEIGHBOURS)..].iter().take(2 * NEIGHBOURS).map(key);
        words::nearest(name, near.filter(|(own, _)| *own == kind).map(|(_, name)| name))
    }

    /// The input's objects that a call by selector or with `--all` is sure to find.
    pub fn selected_by(&self, run: &HookRun<'t>, call: &Call<'t>) -> Vec<&InputObject<'t>> {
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
            let object = &self.objects[*position];
            call.request.of.is(object.group, object.kind)
                && namespace.is_none_or(|namespace| self.namespace_of(object) == namespace)
                && selector.matches(&object.labels())
                && self.presence(*position, &self.objects[run.job_position], run.event).is_there()
        };
        candidates.into_iter().filter(is_selected).map(|position| &self.objects[position]).collect()
    }

    /// The positions of the objects with a label. `label` is the objects' kind, the label's key and the label's value.
    fn labelled(&self, label: [&str; 3], namespace: Option<&str>) -> Vec<usize> {
        let by_label = self.by_label.get_or_init(|| {
            let mut by_label: HashMap<_, ByNamespace> = HashMap::new();
            for (position, object) in self.objects.iter().enumerate() {
                for (key, value) in object.node.at("metadata.labels").entries() {
                    by_label
                        .entry([object.kind, key.str(), value.str()].map(str::to_owned))
                        .or_default()
                        .add(object.namespace, position);
                }
            }
            by_label.values_mut().for_each(ByNamespace::sort);
            by_label
        });
        by_label
            .get(&label.map(str::to_owned))
            .map_or_else(Vec::new, |all| all.within(namespace.unwrap_or(RELEASE_NAMESPACE)).collect())
    }

    /// The Job or Pod that runs after `run` at the same event.
    pub fn next_job(&self, run: &HookRun<'t>) -> Option<&InputObject<'t>> {
        let next = &self.runs[*self.run_order.get(run.turn + 1)?];
        (next.event == run.event).then(|| &self.objects[next.job_position])
    }

    pub fn delete_hooks(&self) -> impl Iterator<Item = (usize, &InputObject<'t>)> {
        self.objects.iter().enumerate().filter(|(_, object)| object.is_delete_hook())
    }

    /// The release's long-running pods.
    pub fn workloads(&self) -> impl Iterator<Item = (&InputObject<'t>, Pod<'t>)> {
        let workloads = self.objects.iter().filter(|object| object.group == "apps" && object.hook.is_none());
        workloads.filter_map(|object| Some((object, Pod::of(object)?)))
    }

    /// The CronJobs that were generated from a `ReleaseJanitor`, each with the container that sweeps.
    pub fn janitor_containers(&self) -> impl Iterator<Item = (&InputObject<'t>, Node<'t>)> {
        let janitors = self.objects.iter().filter(|object| object.is("batch", "CronJob") && object.is_generated());
        janitors.flat_map(|janitor| {
            let containers = Pod::of(janitor).into_iter().flat_map(|pod| pod.containers());
            containers.filter(|container| container.get("name").str() == "janitor").map(move |it| (janitor, it))
        })
    }
}
