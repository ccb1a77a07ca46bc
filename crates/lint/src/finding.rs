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
    /// It could make something run, or go, that did not before.
    Unsafe,
}

#[derive(Clone)]
pub struct Fix<'t> {
    pub safety: Safety,
    /// Says what to do, as in "add it to resourceNames".
    pub title: String,
    /// Each with a node of the file that it is for.
    pub edits: Vec<(Node<'t>, Edit)>,
    /// Names that the edits add, and where each comes from, so that a template can keep its expression.
    pub names: Vec<(String, Place<'t>)>,
    /// It adds items after the last of a list, as another fix can at the same time.
    pub appends: bool,
}

impl<'t> Fix<'t> {
    /// `None` if an edit cannot be made, or would reach further through an alias.
    pub fn new(
        safety: Safety,
        title: impl Into<String>,
        edits: impl IntoIterator<Item = Option<(Node<'t>, Edit)>>,
    ) -> Option<Self> {
        let edits: Vec<_> = edits.into_iter().collect::<Option<_>>()?;
        let is_possible = edits.iter().any(|(node, edit)| node.tree.text.get(edit.range.clone()) != Some(&edit.text))
            && edits.iter().all(|(node, edit)| !node.is_shared() && node.tree.text.get(edit.range.clone()).is_some());
        is_possible.then(|| Self { safety, title: title.into(), edits, names: Vec::new(), appends: false })
    }
}

#[derive(Clone)]
pub struct Finding<'t> {
    pub rule: &'static Rule,
    pub severity: Severity,
    pub message: String,
    pub object: Object<'t>,
    /// Another object whose annotation can silence it.
    pub also_on: Option<Object<'t>>,
    pub primary: Label<'t>,
    pub related: Vec<Label<'t>>,
    pub help: String,
    pub fix: Option<Fix<'t>>,
    /// Findings of one rule that are equal in this are reported as one.
    pub cause: Option<(Option<(usize, usize)>, String)>,
    /// Those of `related` that stand for other findings with its cause.
    pub repeats: Vec<Label<'t>>,
    /// It is about the release, and says that a pre-delete hook is wanting.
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

    /// The findings in `hook` that have this one's help have one cause.
    pub fn caused_by_same_help(self, hook: &Object<'t>) -> Self {
        let help = self.help.clone();
        self.caused_by(hook, &help)
    }

    /// For a cause that all hooks of the input can share.
    pub fn caused_everywhere_by(self, what: &str) -> Self {
        Self { cause: Some((None, what.to_owned())), ..self }
    }

    /// Every finding says how to mend it.
    pub fn help(self, help: impl AsRef<str>) -> Self {
        Self { help: shown(help), ..self }
    }

    pub fn fix(self, fix: Option<Fix<'t>>) -> Self {
        Self { fix, ..self }
    }
}
