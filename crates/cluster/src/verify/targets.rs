//! How a step can name objects that were seen in one release, so that it finds those of any other.

use std::collections::{BTreeMap, BTreeSet};

use kube::syntax::Syntax;
use spec::draft::{DraftTarget, ReleaseNames, escape};

use crate::model::LiveObject;

const ODD_NAME: &str = "a step cannot spell its name; give it a label with the release's name, and verify again";
const SHARED_NAME: &str = "an object that must stay has the same name; give it a label with the release's name";

/// One way to find objects.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Way {
    Selector(BTreeMap<String, String>),
    Pattern(String),
    /// Names that hold the release's go apart from those that do not, since only those need a caution.
    Names {
        has_release: bool,
    },
    All,
}

pub struct Targets<'s> {
    /// One for each step, with the objects that it is for.
    pub targets: Vec<(DraftTarget, Vec<&'s LiveObject>)>,
    /// The objects that no step can name, each with the reason.
    pub missed: Vec<(&'s LiveObject, &'static str)>,
}

pub struct TargetChooser<'a> {
    pub release: ReleaseNames<'a>,
    /// The objects that a step would see, and must not take.
    pub bystanders: &'a [&'a LiveObject],
    /// Why an object's name, with or without a variable in it, would not fit other releases.
    pub objection_to_name: &'a dyn Fn(&LiveObject, bool) -> Option<&'static str>,
    /// The objects are in a Namespace that is to go too.
    pub may_take_all: bool,
}

impl TargetChooser<'_> {
    /// What takes all of `objects`, which are of one kind.
    pub fn targets<'s>(&self, objects: &[&'s LiveObject]) -> Targets<'s> {
        let other_names: BTreeSet<&str> = self.bystanders.iter().map(|other| other.key.name.as_str()).collect();
        let mut is_safe: BTreeMap<BTreeMap<String, String>, bool> = BTreeMap::new();
        let (mut by_way, mut missed) = (BTreeMap::<Way, Vec<&'s LiveObject>>::new(), Vec::new());
        for object in objects {
            let labels = telling_labels(object, self.release);
            let selects = |other: &&LiveObject| labels.iter().all(|(key, value)| other.labels.get(key) == Some(value));
            let way = if !labels.is_empty()
                && *is_safe.entry(labels.clone()).or_insert_with(|| !self.bystanders.iter().any(selects))
            {
                Ok(Way::Selector(labels.into_iter().map(|(key, value)| (key, self.release.guess(&value))).collect()))
            } else {
                self.by_name(object, &other_names)
            };
            match way {
                Ok(way) => by_way.entry(way).or_default().push(object),
                Err(reason) => missed.push((*object, reason)),
            }
        }
        let target = |(way, objects): (Way, Vec<&'s LiveObject>)| {
            let target = match way {
                Way::Selector(labels) => DraftTarget::labels(labels),
                Way::Pattern(pattern) => DraftTarget::name_pattern(pattern),
                Way::Names { .. } => DraftTarget::names(BTreeSet::from_iter(objects.iter().map(|it| self.name_of(it)))),
                Way::All => DraftTarget { all: true, ..DraftTarget::default() },
            };
            (target, objects)
        };
        Targets { targets: by_way.into_iter().map(target).collect(), missed }
    }

    fn name_of(&self, object: &LiveObject) -> String {
        // The name of an API is the same for every release, even if it holds this one's.
        let is_api = object.key.is_definition() || object.key.kind == "APIService";
        if is_api { object.key.name.clone() } else { self.release.guess(&object.key.name) }
    }

    fn by_name(&self, object: &LiveObject, other_names: &BTreeSet<&str>) -> Result<Way, &'static str> {
        let name = self.name_of(object);
        if let Some(objection) = (self.objection_to_name)(object, name != escape(&object.key.name)) {
            return if self.may_take_all { Ok(Way::All) } else { Err(objection) };
        }
        if Syntax::RoleName.fault(&object.key.name).is_some() {
            return Err(ODD_NAME);
        }
        if other_names.contains(&*object.key.name) {
            return Err(SHARED_NAME);
        }
        let has_release = DraftTarget::names([name]).names_release();
        Ok(pattern(object, other_names, self.release).map_or(Way::Names { has_release }, Way::Pattern))
    }
}

/// The labels whose value starts with the release's name or its namespace's. One with a digit after that is left out,
/// since it may be a hash or a version, and so is a copy of the object's own name.
fn telling_labels(object: &LiveObject, release: ReleaseNames<'_>) -> BTreeMap<String, String> {
    let mut labels = object.labels.clone();
    labels.retain(|key, value| {
        let general = release.guess(value);
        general.starts_with("$(")
            && !general.contains(|c: char| c.is_ascii_digit())
            && *value != object.key.name
            && key != "app.kubernetes.io/name"
    });
    labels
}

/// For a name whose end is random, or is the number of a StatefulSet's pod.
fn pattern(object: &LiveObject, other_names: &BTreeSet<&str>, release: ReleaseNames<'_>) -> Option<String> {
    let name = object.key.name.as_str();
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let (start, end) = if !object.generate_name.is_empty() && name.starts_with(&object.generate_name) {
        (object.generate_name.as_str(), "[a-z0-9]{5}")
    } else if object.key.is_claim() && stem != name && stem.ends_with('-') {
        (stem, "[0-9]+")
    } else {
        return None;
    };
    let is_safe = other_names.range(start..).next().is_none_or(|other| !other.starts_with(start));
    is_safe.then(|| release.guess(start).replace('.', "\\.") + end)
}
