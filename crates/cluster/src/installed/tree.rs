//! A forecast's deletions as a tree, in which each line names the edge along which its object goes.

use yaml::words::listed;

use super::forecast::{Deletion, Forecast};
use crate::report::title_with_data_mark;

/// Of more siblings that are alike, the rest share a line.
const MAX_ALIKE: usize = 10;
/// Owners can form a long chain.
const MAX_INDENT_BYTES: usize = 200;

enum Branch {
    One(usize),
    Folded(Vec<usize>),
}

pub struct DeletionTree<'f> {
    forecast: &'f Forecast,
    children: Vec<Vec<usize>>,
    /// For each deletion, the tally of itself and all that goes with it.
    tallies: Vec<Tally>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    all: usize,
    lost: usize,
    with_data: usize,
}

impl Tally {
    fn plus(self, other: Self) -> Self {
        Self { all: self.all + other.all, lost: self.lost + other.lost, with_data: self.with_data + other.with_data }
    }
}

impl<'f> DeletionTree<'f> {
    pub fn new(forecast: &'f Forecast) -> Self {
        let alone = |deletion: &Deletion| Tally {
            all: 1,
            lost: deletion.loss.is_some().into(),
            with_data: kube::holds_data(&forecast.object(deletion).key.kind).into(),
        };
        let mut tallies: Vec<Tally> = forecast.deletions.iter().map(alone).collect();
        let mut children = vec![Vec::new(); tallies.len()];
        for (position, deletion) in forecast.deletions.iter().enumerate().rev() {
            if let Some((_, parent)) = deletion.cause {
                children[parent].push(position);
                tallies[parent] = tallies[parent].plus(tallies[position]);
            }
        }
        Self { forecast, children, tallies }
    }

    /// Those with losses come first, and no kind is folded away as a whole.
    fn branches(&self, siblings: &[usize]) -> Vec<Branch> {
        let key = |position: usize| &self.forecast.object(&self.forecast.deletions[position]).key;
        let is_harmless = |position: usize| self.tallies[position].lost == 0;
        let mut siblings = siblings.to_vec();
        siblings.sort_by_key(|&position| (is_harmless(position), &key(position).kind, key(position)));
        let mut branches = Vec::new();
        for alike in siblings.chunk_by(|&a, &b| is_harmless(a) == is_harmless(b) && key(a).kind == key(b).kind) {
            let (shown, folded) = alike.split_at(if alike.len() > MAX_ALIKE + 1 { MAX_ALIKE } else { alike.len() });
            branches.extend(shown.iter().copied().map(Branch::One));
            if !folded.is_empty() {
                branches.push(Branch::Folded(folded.to_vec()));
            }
        }
        branches
    }

    pub fn lines(&self, roots: &[usize]) -> Vec<String> {
        let mut lines = Vec::new();
        // Each branch with the start of its own line, and that of its children's.
        let mut stack: Vec<_> =
            self.branches(roots).into_iter().rev().map(|it| (it, String::new(), String::new())).collect();
        while let Some((branch, start, mut indent)) = stack.pop() {
            let position = match branch {
                Branch::One(position) => position,
                Branch::Folded(positions) => {
                    lines.push(start + &self.folded_line(&positions));
                    continue;
                }
            };
            lines.push(start + &self.line(&self.forecast.deletions[position]));
            indent.truncate(indent.floor_char_boundary(MAX_INDENT_BYTES));
            for (from_end, child) in self.branches(&self.children[position]).into_iter().rev().enumerate() {
                let (own, further) = if from_end == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
                stack.push((child, format!("{indent}{own}"), format!("{indent}{further}")));
            }
        }
        lines
    }

    fn line(&self, deletion: &Deletion) -> String {
        let object = self.forecast.object(deletion);
        let mut line = deletion.cause.map_or(String::new(), |(edge, _)| format!("{} ", edge.verb()));
        line += &title_with_data_mark(&object.key);
        if object.needs_operator() {
            line += &format!(" (finalizer {})", listed(&object.operators_finalizers()));
        }
        if let Some(loss) = &deletion.loss {
            line += &format!("  LOST: {loss}");
        }
        line
    }

    fn folded_line(&self, positions: &[usize]) -> String {
        let kind = &self.forecast.object(&self.forecast.deletions[positions[0]]).key.kind;
        let Tally { all, lost, with_data } =
            positions.iter().map(|it| self.tallies[*it]).fold(Tally::default(), Tally::plus);
        let parts = [(all - positions.len(), "more with them"), (with_data, "with data"), (lost, "LOST")];
        let parts = parts.iter().filter(|(count, _)| *count > 0).map(|(count, words)| format!(", {count} {words}"));
        format!("… {} more of the kind {kind}{}", positions.len(), parts.collect::<String>())
    }
}
