//! The order in which HelmReleases are deleted.

use std::collections::HashMap;

use kube::Object;

/// Ranks each HelmRelease after all that depend on it. A cycle, and what it depends on, comes last.
pub fn dependents_first(releases: &[&Object<'_>], default_namespace: &str) -> Vec<usize> {
    let namespace = |index: usize| releases[index].namespace.unwrap_or(default_namespace);
    let positions: HashMap<(&str, &str), usize> =
        (0..releases.len()).map(|index| ((namespace(index), releases[index].name), index)).collect();
    let dependencies = |index: usize| -> Vec<usize> {
        let listed = releases[index].node.at("spec.dependsOn").items();
        let keys =
            listed.map(|other| (other.get("namespace").text().unwrap_or(namespace(index)), other.get("name").str()));
        keys.filter_map(|key| positions.get(&key).copied()).collect()
    };
    let mut dependents = vec![0_usize; releases.len()];
    (0..releases.len()).flat_map(dependencies).for_each(|needed| dependents[needed] += 1);
    let mut ranks = vec![usize::MAX; releases.len()];
    let mut free: Vec<usize> = (0..releases.len()).filter(|index| dependents[*index] == 0).collect();
    let mut rank = 0;
    while !free.is_empty() {
        for index in std::mem::take(&mut free) {
            ranks[index] = rank;
            for needed in dependencies(index) {
                dependents[needed] -= 1;
                if dependents[needed] == 0 {
                    free.push(needed);
                }
            }
        }
        rank += 1;
    }
    ranks
}
