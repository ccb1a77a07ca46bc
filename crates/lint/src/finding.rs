//! What a rule reports.

use kube::Object;
use script::{Place, shown};
use yaml::{Node, edit::Edit};

use crate::{Rule, Severity, rule};

#[derive(Clone)]
pub struct Label<'t> {
    pub place: Place<'t>,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Safety {
    Safe,
    /// The fix could make something run, or be deleted, that did not before.
    Unsafe,
}

#[derive(Clone)]
pub struct Fix<'t> {
    pub safety: Safety,
    /// Says what to do, as in "add it to resourceNames".
    pub title: String,
    /// Each edit with the node that it changes, which also identifies the file.
    pub edits: Vec<(Node<'t>, Edit)>,
    /// Names that the edits add, and where each comes from, so that a template can keep its expression.
    pub names: Vec<(String, Place<'t>)>,
    /// The fix appends to a list, so it can be applied together with another fix that appends to the same list.
    pub appends: bool,
    /// A place in the script, if the fix was judged by all that this script does. In a chart, values may add to that.
    pub judged_script: Option<Place<'t>>,
}

impl<'t> Fix<'t> {
    /// `None` if an edit cannot be made, or would also change another place through a YAML alias.
    pub fn new(
        safety: Safety,
        title: impl Into<String>,
        edits: impl IntoIterator<Item = Option<(Node<'t>, Edit)>>,
    ) -> Option<Self> {
        let edits: Vec<_> = edits.into_iter().collect::<Option<_>>()?;
        let is_possible = edits.iter().any(|(node, edit)| node.tree.text.get(edit.range.clone()) != Some(&edit.text))
            && edits.iter().all(|(node, edit)| !node.is_shared() && node.tree.text.get(edit.range.clone()).is_some());
        is_possible.then(|| Self {
            safety,
            title: title.into(),
            edits,
            names: Vec::new(),
            appends: false,
            judged_script: None,
        })
    }
}

#[derive(Clone)]
pub struct Finding<'t> {
    pub rule: &'static Rule,
    pub severity: Severity,
    pub message: String,
    pub object: Object<'t>,
    /// Another object whose `ignore` annotation can silence this finding.
    pub also_on: Option<Object<'t>>,
    pub primary: Label<'t>,
    pub related: Vec<Label<'t>>,
    pub help: String,
    pub fix: Option<Fix<'t>>,
    /// The identity of a hook, if any, and a key. Findings of one rule with the same cause are reported as one.
    pub cause: Option<(Option<(usize, usize)>, String)>,
    /// The labels in `related` that stand for other findings with the same cause.
    pub repeats: Vec<Label<'t>>,
    /// The finding is about the release as a whole, and says that the release needs a pre-delete hook.
    pub asks_for_a_hook: bool,
}

impl<'t> Finding<'t> {
    pub fn new(severity: Severity, object: &Object<'t>, message: impl AsRef<str>) -> Self {
        Self {
            rule: &rule::UNASSIGNED,
            severity,
            message: shown(message),
            object: *object,
            also_on: None,
            primary: Label { place: object.node.at("metadata.name").into(), text: String::new() },
            related: Vec::new(),
            help: String::new(),
            fix: None,
            cause: None,
            repeats: Vec::new(),
            asks_for_a_hook: false,
        }
    }

    pub fn at(mut self, place: impl Into<Place<'t>>, text: impl AsRef<str>) -> Self {
        self.primary = Label { place: place.into(), text: shown(text) };
        self
    }

    pub fn related(mut self, place: impl Into<Place<'t>>, text: impl AsRef<str>) -> Self {
        self.related.push(Label { place: place.into(), text: shown(text) });
        self
    }

    pub fn also_on(self, object: &Object<'t>) -> Self {
        Self { also_on: Some(*object), ..self }
    }

    /// `what` tells apart the causes that one rule can find in `hook`.
    pub fn caused_by(self, hook: &Object<'t>, what: &str) -> Self {
        Self { cause: Some((Some(hook.node.identity()), what.to_owned())), ..self }
    }

    /// Groups the findings in `hook` that have the same help text.
    pub fn caused_by_same_help(self, hook: &Object<'t>) -> Self {
        let help = self.help.clone();
        self.caused_by(hook, &help)
    }

    /// Groups findings across all hooks of the input.
    pub fn caused_everywhere_by(self, what: &str) -> Self {
        Self { cause: Some((None, what.to_owned())), ..self }
    }

    /// Every finding must say how to fix the fault.
    pub fn help(self, help: impl AsRef<str>) -> Self {
        Self { help: shown(help), ..self }
    }

    pub fn fix(self, fix: Option<Fix<'t>>) -> Self {
        Self { fix, ..self }
    }
}
