//! Charts can share a template through a link. A fix is judged for one chart, and may do harm in another.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use anyhow::Result;

use super::outcome::CheckedChart;

/// Keeps a change to a file only if every chart that reads the file makes the same change. `check_again` takes a
/// chart's position in `all`, and the paths within that chart which must not be fixed.
pub fn settle_shared_files(
    all: &mut [Result<CheckedChart>],
    check_again: impl Fn(usize, &[String]) -> Result<CheckedChart>,
) {
    let mut disputed = HashSet::new();
    loop {
        let known = disputed.len();
        disputed.extend(changed_differently(all));
        if disputed.len() == known {
            return;
        }
        for (position, outcome) in all.iter_mut().enumerate() {
            let Ok(checked) = outcome else { continue };
            let barred = checked.real_paths.iter().filter(|(_, real)| disputed.contains(*real));
            let barred: Vec<String> = barred.map(|(path, _)| path.clone()).collect();
            if checked.changes.iter().any(|change| barred.contains(&change.path)) {
                *outcome = check_again(position, &barred);
            }
        }
    }
}

fn changed_differently(all: &[Result<CheckedChart>]) -> Vec<PathBuf> {
    let (mut first, mut disputed) = (HashMap::new(), Vec::new());
    for checked in all.iter().flatten() {
        for (path, real) in &checked.real_paths {
            let new = checked.changes.iter().find(|change| change.path == *path).map(|change| &change.new);
            if *first.entry(real).or_insert(new) != new {
                disputed.push(real.clone());
            }
        }
    }
    disputed
}
