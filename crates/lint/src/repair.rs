//! Applying fixes until nothing more applies.

use std::collections::{BTreeMap, HashSet};

use kube::Object;
use yaml::{
    Node, Tree, edit,
    edit::Edit,
    error::{Error, Result},
};

use crate::{Finding, Fix, Report, Safety, Settings, fold, linter::lint_each_place};

/// Each round fixes at least one finding, and most rounds fix all.
const MAX_ROUNDS: usize = 100;

/// The findings whose fixes can be applied together. The others wait for the next round.
fn compatible<'f, 't>(findings: &'f [Finding<'t>], allowed: Safety) -> Vec<(&'f Finding<'t>, &'f Fix<'t>)> {
    // By file and offset: the edit, and the list that it appends to.
    let mut taken: BTreeMap<(usize, usize), (&Edit, Option<Node<'t>>)> = BTreeMap::new();
    let (mut chosen, mut made) = (Vec::new(), HashSet::new());
    for (finding, fix) in findings.iter().filter_map(|finding| Some((finding, finding.fix.as_ref()?))) {
        let clashes = |(node, edit): &(Node<'t>, Edit)| {
            let file = node.identity().0;
            let last = taken.range((file, 0)..=(file, edit.range.end)).next_back();
            last.is_some_and(|(_, (other, list))| other.touches(edit) && !(fix.appends && *list == Some(*node)))
                || made.contains(&(file, edit.range.start, &edit.text))
        };
        if fix.safety <= allowed && !fix.edits.iter().any(clashes) {
            for (node, edit) in &fix.edits {
                taken.insert((node.identity().0, edit.range.start), (edit, fix.appends.then_some(*node)));
                made.insert((node.identity().0, edit.range.start, &edit.text));
            }
            chosen.push((finding, fix));
        }
    }
    chosen
}

pub fn edits_for<'f>(tree: &Tree, fixes: impl IntoIterator<Item = &'f Fix<'f>>) -> Vec<Edit> {
    let edits = fixes.into_iter().flat_map(|fix| &fix.edits);
    edits.filter(|(node, _)| std::ptr::eq(node.tree, tree)).map(|(_, edit)| edit.clone()).collect()
}

/// The edits of `fixes`, grouped by file in the order of `trees`.
pub fn edits_by_file<'f>(trees: &[Tree], fixes: impl IntoIterator<Item = &'f Fix<'f>>) -> Vec<Vec<Edit>> {
    let mut by_tree: BTreeMap<usize, Vec<Edit>> = BTreeMap::new();
    for (node, edit) in fixes.into_iter().flat_map(|fix| &fix.edits) {
        by_tree.entry(node.identity().0).or_default().push(edit.clone());
    }
    trees.iter().map(|tree| by_tree.remove(&tree.identity()).unwrap_or_default()).collect()
}

/// What fixes are applied to: manifests, or the templates of a chart.
pub trait Fixable: Sized {
    type Error: From<Error>;

    /// The objects to check.
    fn objects(&self) -> Result<Vec<Object<'_>>>;

    /// False for an object that is read only as context for the others.
    fn is_reported(&self, _object: &Object<'_>) -> bool {
        true
    }

    /// Removes from the findings the fixes that cannot be applied to this subject.
    fn withdraw_impossible_fixes<'t>(&'t self, _findings: &mut [Finding<'t>]) {}

    fn with_fixes<'t>(&'t self, fixes: &[&Fix<'t>]) -> std::result::Result<Self, Self::Error>;
}

/// Lints and fixes `subject` in rounds. In each round `on_round` gets the subject before that round's fixes, all
/// findings, and the findings that the round fixes. The last round fixes none.
pub fn repair<M: Fixable>(
    mut subject: M,
    settings: Settings<'_>,
    allowed: Option<Safety>,
    mut on_round: impl for<'t> FnMut(&'t M, &Report<'t>, &[(&Finding<'t>, &Fix<'t>)]),
) -> std::result::Result<M, M::Error> {
    for round in 1.. {
        let mut report = lint_each_place(&subject.objects()?, settings, &|object| subject.is_reported(object));
        subject.withdraw_impossible_fixes(&mut report.findings);
        let chosen =
            allowed.filter(|_| round < MAX_ROUNDS).map_or(Vec::new(), |allowed| compatible(&report.findings, allowed));
        on_round(&subject, &Report { findings: fold::by_cause(report.findings.clone()), ..report }, &chosen);
        if chosen.is_empty() {
            break;
        }
        subject = subject.with_fixes(&chosen.iter().map(|(_, fix)| *fix).collect::<Vec<_>>())?;
    }
    Ok(subject)
}

pub struct ManifestFiles<'i> {
    input: &'i [Tree],
    is_checked: fn(&Object<'_>) -> bool,
    /// Objects that the input may rely on. They are neither reported nor fixed.
    context: &'i [Object<'i>],
    /// `None` while nothing has changed.
    pub repaired: Option<Vec<Tree>>,
}

impl<'i> ManifestFiles<'i> {
    pub fn new(input: &'i [Tree], is_checked: fn(&Object<'_>) -> bool) -> Self {
        Self { input, is_checked, context: &[], repaired: None }
    }

    pub fn with_context(self, context: &'i [Object<'i>]) -> Self {
        Self { context, ..self }
    }

    fn has(&self, node: Node<'_>) -> bool {
        self.trees().as_ptr_range().contains(&std::ptr::from_ref(node.tree))
    }

    pub fn trees(&self) -> &[Tree] {
        self.repaired.as_deref().unwrap_or(self.input)
    }
}

impl Fixable for ManifestFiles<'_> {
    type Error = Error;

    fn objects(&self) -> Result<Vec<Object<'_>>> {
        // Of two definitions of an object the later one counts, so the context comes first.
        Ok(self.context.iter().copied().chain(kube::objects(self.trees())?).filter(self.is_checked).collect())
    }

    fn is_reported(&self, object: &Object<'_>) -> bool {
        self.has(object.node)
    }

    fn withdraw_impossible_fixes<'t>(&'t self, findings: &mut [Finding<'t>]) {
        for finding in findings {
            finding.fix.take_if(|fix| !fix.edits.iter().all(|(node, _)| self.has(*node)));
        }
    }

    fn with_fixes<'t>(&'t self, fixes: &[&Fix<'t>]) -> Result<Self> {
        let edits = edits_by_file(self.trees(), fixes.iter().copied());
        let apply = |(tree, edits): (&Tree, Vec<Edit>)| Tree::parse(&tree.name, edit::apply(&tree.text, &edits));
        Ok(Self { repaired: Some(self.trees().iter().zip(edits).map(apply).collect::<Result<_>>()?), ..*self })
    }
}
