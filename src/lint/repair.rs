//! Applying fixes until nothing more applies.

use super::{Finding, Fix, Report, Safety, Settings, lint};
use crate::{
    error::{Error, Result},
    kube::{self, Object},
    yaml::{
        Tree,
        edit::{self, Edit},
    },
};

/// Each round mends at least one finding, and most mend all that they see.
const MAX_ROUNDS: usize = 100;

/// The findings whose fixes can be applied together. The others wait for the next round.
fn compatible<'f, 't>(findings: &'f [Finding<'t>], allowed: Safety) -> Vec<(&'f Finding<'t>, &'f Fix<'t>)> {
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

/// What fixes are applied to: manifests, or the templates of a chart.
pub trait Mendable: Sized {
    type Error: From<Error>;

    /// The objects to check.
    fn objects(&self) -> Result<Vec<Object<'_>>>;

    /// Takes from the findings those fixes that cannot be made here.
    fn withdraw_impossible_fixes<'t>(&'t self, _findings: &mut [Finding<'t>]) {}

    fn mended<'t>(&'t self, fixes: &[&Fix<'t>]) -> std::result::Result<Self, Self::Error>;
}

/// Checks and mends `subject` in rounds. `on_round` sees the subject before each round's fixes, all its findings, and
/// those that the round mends. The last round mends none.
pub fn repair<M: Mendable>(
    mut subject: M,
    settings: Settings<'_>,
    allowed: Option<Safety>,
    mut on_round: impl for<'t> FnMut(&'t M, &Report<'t>, &[(&Finding<'t>, &Fix<'t>)]),
) -> std::result::Result<M, M::Error> {
    for round in 1.. {
        let mut report = lint(&subject.objects()?, settings);
        subject.withdraw_impossible_fixes(&mut report.findings);
        let chosen =
            allowed.filter(|_| round < MAX_ROUNDS).map_or(Vec::new(), |allowed| compatible(&report.findings, allowed));
        on_round(&subject, &report, &chosen);
        if chosen.is_empty() {
            break;
        }
        subject = subject.mended(&chosen.iter().map(|(_, fix)| *fix).collect::<Vec<_>>())?;
    }
    Ok(subject)
}

pub struct Manifests<'i> {
    input: &'i [Tree],
    is_checked: fn(&Object<'_>) -> bool,
    /// `None` while nothing has changed.
    pub repaired: Option<Vec<Tree>>,
}

impl<'i> Manifests<'i> {
    pub fn new(input: &'i [Tree], is_checked: fn(&Object<'_>) -> bool) -> Self {
        Self { input, is_checked, repaired: None }
    }

    pub fn trees(&self) -> &[Tree] {
        self.repaired.as_deref().unwrap_or(self.input)
    }
}

impl Mendable for Manifests<'_> {
    type Error = Error;

    fn objects(&self) -> Result<Vec<Object<'_>>> {
        Ok(kube::objects(self.trees())?.into_iter().filter(self.is_checked).collect())
    }

    fn mended<'t>(&'t self, fixes: &[&Fix<'t>]) -> Result<Self> {
        let mend =
            |tree: &Tree| Tree::parse(&tree.name, edit::apply(&tree.text, &edits_for(tree, fixes.iter().copied())));
        Ok(Self { repaired: Some(self.trees().iter().map(mend).collect::<Result<_>>()?), ..*self })
    }
}
