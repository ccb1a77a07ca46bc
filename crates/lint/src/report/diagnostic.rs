//! A finding at its place in the user's own file, with no tie to the tree that it was found in.

use std::{borrow::Cow, cell::RefCell, collections::HashMap, ops::Range};

use kube::secret;
use script::Place;

use crate::{Finding, Label, Rule, Safety, Severity};

/// The most bytes that are shown on each side of a span's start. A whole file may be one line.
const MAX_MARGIN: usize = 300;

pub struct Excerpt {
    pub file: String,
    pub line: usize,
    pub column: usize,
    /// The text of the line. `span` is the part to underline.
    pub source: String,
    pub span: Range<usize>,
    pub label: String,
    /// The next line. It is shown when it is the only line between two labels.
    pub below: String,
}

impl Excerpt {
    /// `span` of `text` starts on `line`. Only that line is kept.
    pub(super) fn new(file: &str, text: &str, span: Range<usize>, line: usize) -> Self {
        let window = text.floor_char_boundary(span.start.saturating_sub(MAX_MARGIN))
            ..text.floor_char_boundary(span.start + MAX_MARGIN);
        let (before, after) = text[window.clone()].split_at(text.floor_char_boundary(span.start) - window.start);
        let before = before.rsplit('\n').next().unwrap_or(before);
        let below = after.lines().nth(1).unwrap_or("").trim_end().to_owned();
        let after = after.lines().next().unwrap_or("").trim_end();
        Self {
            file: file.to_owned(),
            line,
            column: before.chars().count() + 1,
            source: [before, after].concat(),
            span: before.len()..before.len() + after.floor_char_boundary(span.len()),
            label: String::new(),
            below,
        }
    }

    /// An excerpt that spans a whole line, without the indentation.
    pub fn of_line(file: &str, text: &str, line: usize) -> Self {
        let text = secret::masked(text);
        let written = text.lines().nth(line.saturating_sub(1)).unwrap_or("");
        Self::new(file, written, written.len() - written.trim_start().len()..written.len(), line)
    }
}

/// Takes excerpts from files, without the values of their Secrets. Each file is searched for those only once.
#[derive(Default)]
pub struct Excerpts {
    /// By the address of a file's text, which must therefore outlive this. `None` if the file has nothing to hide.
    masked: RefCell<HashMap<usize, Option<String>>>,
}

impl Excerpts {
    /// `span` of `text` starts on `line`.
    pub fn of_span(&self, file: &str, text: &str, span: Range<usize>, line: usize) -> Excerpt {
        let mut known = self.masked.borrow_mut();
        let masked = known.entry(text.as_ptr().addr()).or_insert_with(|| match secret::masked(text) {
            Cow::Owned(masked) => Some(masked),
            Cow::Borrowed(_) => None,
        });
        Excerpt::new(file, masked.as_deref().unwrap_or(text), span, line)
    }

    /// A place in the file that was parsed.
    pub fn of(&self, place: &Place<'_>) -> Excerpt {
        let (tree, span) = (place.node.tree, place.span());
        self.of_span(&tree.name, &tree.text, span.clone(), tree.line_at(span.start))
    }
}

pub struct Diagnostic {
    pub rule: &'static Rule,
    pub severity: Severity,
    pub message: String,
    pub kind: String,
    pub name: String,
    pub primary: Excerpt,
    pub related: Vec<Excerpt>,
    pub help: String,
    pub fix: Option<Safety>,
}

impl Diagnostic {
    pub fn new(finding: &Finding<'_>, locate: &dyn Fn(&Place<'_>) -> Excerpt) -> Self {
        let excerpt = |label: &Label<'_>| Excerpt { label: label.text.clone(), ..locate(&label.place) };
        Self {
            rule: finding.rule,
            severity: finding.severity,
            message: finding.message.clone(),
            kind: finding.object.kind.to_owned(),
            name: finding.object.name.to_owned(),
            primary: excerpt(&finding.primary),
            related: finding.related.iter().map(excerpt).collect(),
            help: finding.help.clone(),
            fix: finding.fix.as_ref().map(|fix| fix.safety),
        }
    }

    /// The help text, and the flag that applies the fix if there is one.
    pub fn advice(&self) -> String {
        match self.fix {
            Some(Safety::Safe) => format!("{} (--fix does)", self.help),
            Some(Safety::Unsafe) => format!("{} (--fix --unsafe-fixes does)", self.help),
            None => self.help.clone(),
        }
    }
}
