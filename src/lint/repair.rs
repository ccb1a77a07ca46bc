//! Applying fixes until nothing more applies.

use super::{Finding, Fix, Safety, Settings, lint};
use crate::{
    error::Result,
    krm::{self, Object},
    yaml::{
        Tree,
        edit::{self, Edit},
    },
};

/// Each round mends at least one finding, and most mend all that they see.
pub const MAX_ROUNDS: usize = 100;

/// The findings whose fixes can be applied together. The others wait for the next round.
pub fn compatible<'f, 't>(findings: &'f [Finding<'t>], allowed: Safety) -> Vec<(&'f Finding<'t>, &'f Fix<'t>)> {
    let mut taken: std::collections::BTreeMap<(usize, usize), &Edit> = std::collections::BTreeMap::new();
    let mut chosen = Vec::new();
    for (finding, fix) in findings.iter().filter_map(|finding| Some((finding, finding.fix.as_ref()?))) {
        let clashes = |(file, edit): (usize, &Edit)| {
            let mut before = taken.range((file, 0)..=(file, edit.range.end));
            before.next_back().is_some_and(|(_, other)| other.touches(edit))
        };
        let edits = || fix.edits.iter().map(|(node, edit)| (node.identity().0, edit));
        if fix.safety <= allowed && !edits().any(clashes) {
            taken.extend(edits().map(|(file, edit)| ((file, edit.range.start), edit)));
            chosen.push((finding, fix));
        }
    }
    chosen
}

pub fn edits_for<'f>(tree: &Tree, fixes: impl IntoIterator<Item = &'f Fix<'f>>) -> Vec<Edit> {
    let edits = fixes.into_iter().flat_map(|fix| &fix.edits);
    edits.filter(|(node, _)| std::ptr::eq(node.tree, tree)).map(|(_, edit)| edit.clone()).collect()
}

/// Mends `input`, which holds `objects`, and gives the result if it differs. `on_round` sees each round's files, all
/// its findings, and those that it mends; the last round mends none.
pub fn repair(
    input: &[Tree],
    objects: &[Object<'_>],
    settings: Settings<'_>,
    allowed: Option<Safety>,
    is_checked: &dyn Fn(&Object<'_>) -> bool,
    mut on_round: impl FnMut(&[Tree], &super::Report<'_>, &[(&Finding<'_>, &Fix<'_>)]),
) -> Result<Option<Vec<Tree>>> {
    let mut repaired: Option<Vec<Tree>> = None;
    for round in 1.. {
        let trees = repaired.as_deref().unwrap_or(input);
        let mut objects = repaired.as_deref().map_or_else(|| Ok(objects.to_vec()), krm::objects)?;
        objects.retain(is_checked);
        let report = lint(&objects, settings);
        let chosen =
            allowed.filter(|_| round < MAX_ROUNDS).map_or(Vec::new(), |allowed| compatible(&report.findings, allowed));
        on_round(trees, &report, &chosen);
        if chosen.is_empty() {
            break;
        }
        let mend = |tree: &Tree| {
            Tree::parse(&tree.name, edit::apply(&tree.text, &edits_for(tree, chosen.iter().map(|(_, fix)| *fix))))
        };
        repaired = Some(trees.iter().map(mend).collect::<Result<_>>()?);
    }
    Ok(repaired)
}
