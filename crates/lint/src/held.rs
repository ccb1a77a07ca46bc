//! The PVCs and pods that cannot go while one of the release's workloads runs.

use std::collections::{BTreeMap, HashMap};

use kube::keep;
use kube_core::{Expression, Selector, SelectorExt};
use yaml::Node;

use crate::{
    index::ByNamespace,
    model::{InputObject, Model},
    pod::Pod,
};

pub const CLAIM: &str = "PersistentVolumeClaim";

pub struct HeldObject<'m, 't> {
    /// Empty for a pod.
    pub name: String,
    /// `None` for a claim that is not in the input.
    labels: Option<BTreeMap<String, String>>,
    pub is_kept: bool,
    pub workload: &'m InputObject<'t>,
    pub because: Node<'t>,
}

#[derive(PartialEq, Eq, Hash)]
enum LookupKey {
    Any,
    Name(String),
    Label(String, String),
}

/// The held objects of one kind, indexed by name and label.
pub struct HeldObjects<'m, 't> {
    all: Vec<HeldObject<'m, 't>>,
    index: HashMap<LookupKey, ByNamespace>,
}

fn running<'m, 't>(model: &'m Model<'_, 't>) -> impl Iterator<Item = (&'m InputObject<'t>, Pod<'t>)> {
    model.workloads().filter(|(object, _)| object.node.at("spec.replicas").as_i64() != Some(0))
}

impl<'m, 't> HeldObjects<'m, 't> {
    pub fn claims(model: &'m Model<'_, 't>) -> Self {
        Self::new(model, running(model).flat_map(|(workload, pod)| claims_of(model, workload, &pod)).collect())
    }

    pub fn pods(model: &'m Model<'_, 't>) -> Self {
        let held = |(workload, pod): (&'m InputObject<'t>, Pod<'t>)| HeldObject {
            name: String::new(),
            labels: Some(pod.labels()),
            is_kept: false,
            workload,
            because: pod.metadata.get("labels"),
        };
        Self::new(model, running(model).map(held).collect())
    }

    fn new(model: &Model<'_, 't>, all: Vec<HeldObject<'m, 't>>) -> Self {
        let mut index: HashMap<LookupKey, ByNamespace> = HashMap::new();
        for (position, held) in all.iter().enumerate() {
            let labels = held.labels.iter().flatten().map(|(key, value)| LookupKey::Label(key.clone(), value.clone()));
            for key in labels.chain([LookupKey::Any, LookupKey::Name(held.name.clone())]) {
                index.entry(key).or_default().add(Some(model.namespace_of(held.workload)), position);
            }
        }
        index.values_mut().for_each(ByNamespace::sort);
        Self { all, index }
    }

    fn under<'s>(
        &'s self,
        key: &LookupKey,
        namespace: &str,
    ) -> impl Iterator<Item = &'s HeldObject<'m, 't>> + use<'s, 'm, 't> {
        self.index.get(key).map(|all| all.within(namespace)).into_iter().flatten().map(|position| &self.all[position])
    }

    pub fn named<'s>(
        &'s self,
        name: &str,
        namespace: &str,
    ) -> impl Iterator<Item = &'s HeldObject<'m, 't>> + use<'s, 'm, 't> {
        self.under(&LookupKey::Name(name.to_owned()), namespace)
    }

    pub fn selected<'s>(
        &'s self,
        terms: Vec<Expression>,
        namespace: &str,
    ) -> impl Iterator<Item = &'s HeldObject<'m, 't>> + use<'s, 'm, 't> {
        let keys = terms.iter().filter_map(|term| match term {
            Expression::Equal(key, value) => Some(LookupKey::Label(key.clone(), value.clone())),
            _ => None,
        });
        let rarest = keys.min_by_key(|key| self.under(key, namespace).take(100).count()).unwrap_or(LookupKey::Any);
        let selector = Selector::from_iter(terms);
        self.under(&rarest, namespace)
            .filter(move |held| held.labels.as_ref().map_or(selector.selects_all(), |own| selector.matches(own)))
    }
}

fn claims_of<'m, 't>(
    model: &'m Model<'_, 't>,
    workload: &'m InputObject<'t>,
    pod: &Pod<'t>,
) -> Vec<HeldObject<'m, 't>> {
    let mounted = pod.references().into_iter().filter(|reference| reference.kind == CLAIM).map(|reference| {
        let claim = model.find(CLAIM, reference.name.str(), model.namespace_of(workload)).next();
        let (labels, is_kept) = (claim.map(|own| own.labels()), claim.is_some_and(|own| keep::is_kept(own)));
        HeldObject { name: reference.name.str().to_owned(), labels, is_kept, workload, because: reference.name }
    });
    let templated = workload.node.at("spec.volumeClaimTemplates").items().map(|template| {
        let (mut labels, name) = (kube::labels_in(template.get("metadata")), template.at("metadata.name"));
        let of_selector = workload.node.at("spec.selector.matchLabels").entries().into_iter();
        labels.extend(of_selector.map(|(key, value)| (key.str().to_owned(), value.str().to_owned())));
        let is_kept = keep::is_kept(&kube::Object::new(template));
        HeldObject {
            name: format!("{}-{}-0", name.str(), workload.name),
            labels: Some(labels),
            is_kept,
            workload,
            because: name,
        }
    });
    mounted.chain(templated).collect()
}
