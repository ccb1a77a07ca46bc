//! Chooses which of the objects around a release are checked with it.
//!
//! Many releases can share the same manifests. Giving each of them all of those would take quadratic time.

use std::collections::{BTreeSet, HashMap, HashSet};

use kube::Object;

use crate::{pod::Pod, users};

/// How many objects of one kind a release gets for each name, and how many it gets whatever their names.
const MAX_OF_A_KIND: usize = 64;

/// Positions in `objects`, by kind.
type Sample<'t> = HashMap<&'t str, Vec<usize>>;

#[derive(Default)]
pub struct Surroundings<'t> {
    objects: Vec<Object<'t>>,
    first: Sample<'t>,
    by_name: HashMap<&'t str, Sample<'t>>,
    by_mention: HashMap<&'t str, Sample<'t>>,
}

impl<'t> Surroundings<'t> {
    pub fn new(objects: Vec<Object<'t>>) -> Self {
        let mut index = Self::default();
        for (position, object) in objects.iter().enumerate() {
            let add = |sample: &mut Sample<'t>| {
                let of_kind = sample.entry(object.kind).or_default();
                if of_kind.len() < MAX_OF_A_KIND {
                    of_kind.push(position);
                }
            };
            add(&mut index.first);
            add(index.by_name.entry(key_of(object.name)).or_default());
            mentions([object]).into_iter().for_each(|word| add(index.by_mention.entry(word).or_default()));
        }
        Self { objects, ..index }
    }

    fn at(&self, positions: &BTreeSet<usize>) -> Vec<Object<'t>> {
        positions.iter().map(|position| self.objects[*position]).collect()
    }
}

/// The objects that `own` names, those that name one of `own` or its accounts, what all of these name in turn, and the
/// first of each kind. They are in their original order.
pub fn around<'t>(own: &[Object<'t>], all: &[&Surroundings<'t>]) -> Vec<Object<'t>> {
    let accounts = own.iter().filter_map(Pod::of).map(|pod| pod.account());
    // A binding can also name an account through the group `system:serviceaccounts`.
    let names = own.iter().map(|object| object.name).chain(accounts).chain(["serviceaccounts"]).map(key_of).collect();
    let named = mentions(own);
    let related = |index: &&Surroundings<'t>| &look_up(&index.by_name, &named) | &look_up(&index.by_mention, &names);
    let related: Vec<BTreeSet<usize>> = all.iter().map(related).collect();
    let objects: Vec<Object<'t>> =
        all.iter().zip(&related).flat_map(|(index, positions)| index.at(positions)).collect();
    let named_in_turn = mentions(&objects);
    let chosen = |(index, mut positions): (&&Surroundings<'t>, BTreeSet<usize>)| {
        positions.extend(look_up(&index.by_name, &named_in_turn));
        positions.extend(index.first.values().flatten());
        index.at(&positions)
    };
    all.iter().zip(related).flat_map(chosen).collect()
}

fn look_up(index: &HashMap<&str, Sample<'_>>, words: &HashSet<&str>) -> BTreeSet<usize> {
    words.iter().filter_map(|word| index.get(word)).flat_map(Sample::values).flatten().copied().collect()
}

fn mentions<'o, 't: 'o>(objects: impl IntoIterator<Item = &'o Object<'t>>) -> HashSet<&'t str> {
    let mut words = HashSet::new();
    for object in objects.into_iter().filter(|object| !object.is_crd()) {
        users::each_word(object.node, false, &mut |word, _| _ = words.insert(word));
    }
    words
}

/// The word by which a name is found. A role's name can have several, as in `system:shop`.
fn key_of(name: &str) -> &str {
    users::words_in(name).max_by_key(|word| word.len()).unwrap_or(name)
}
