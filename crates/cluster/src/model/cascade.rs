//! Everything that goes when some objects are deleted.

use std::collections::{HashSet, VecDeque};

use super::{
    graph::{Edge, Graph},
    live_object::LiveObject,
};

pub struct Casualty<'s> {
    pub object: &'s LiveObject,
    /// The edge, and the position of the casualty that it comes from. `None` for an object that is deleted directly.
    pub cause: Option<(Edge, usize)>,
}

pub struct Cascade<'g, 's> {
    graph: &'g Graph<'s>,
    /// Each comes after its cause.
    pub casualties: Vec<Casualty<'s>>,
    uids: HashSet<&'s str>,
}

impl<'g, 's> Cascade<'g, 's> {
    pub fn new(graph: &'g Graph<'s>) -> Self {
        Self { graph, casualties: Vec::new(), uids: HashSet::new() }
    }

    /// What goes with one object, apart from that object.
    pub fn along_with(graph: &'g Graph<'s>, object: &'s LiveObject) -> Vec<&'s LiveObject> {
        let mut cascade = Self::new(graph);
        cascade.delete([object]);
        cascade.casualties.iter().skip(1).map(|casualty| casualty.object).collect()
    }

    pub fn takes(&self, uid: &str) -> bool {
        self.uids.contains(uid)
    }

    /// Deletes these at once. An object that could go along several edges gets the one that says whose it is.
    pub fn delete(&mut self, objects: impl IntoIterator<Item = &'s LiveObject>) {
        let mut next: VecDeque<Casualty<'s>> =
            objects.into_iter().map(|object| Casualty { object, cause: None }).collect();
        let mut contained = VecDeque::new();
        while let Some(casualty) = next.pop_front().or_else(|| contained.pop_front()) {
            if !self.uids.insert(&casualty.object.uid) {
                continue;
            }
            for &(edge, object) in self.graph.dependents(casualty.object) {
                let dependent = Casualty { object, cause: Some((edge, self.casualties.len())) };
                if edge.is_containment() {
                    contained.push_back(dependent);
                } else if edge != Edge::Owner || self.graph.owners(object).all(|owner| self.takes(&owner.uid)) {
                    next.push_back(dependent);
                }
            }
            self.casualties.push(casualty);
        }
    }
}
