//! The chart as Helm renders it with changes to its templates, and where each object is written.

use std::collections::BTreeMap;

use super::outline::Template;
use crate::{
    chart::{Files, Install, Render, source_map::SourceMap},
    error::Error,
    kube::Object,
    lint::Place,
    yaml::{Tree, edit, edit::Edit},
};

/// A key that is added to an object, to tell which document of which template it is.
const ORIGIN_KEY: &str = "krm-teardown-origin";

/// The positions of a template and of one of its documents.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub template: usize,
    pub document: usize,
}

impl Origin {
    /// `None` if a helper or a subchart prints the object, or its document was not marked.
    pub fn of(object: &Object<'_>) -> Option<Self> {
        let (template, document) = object.node.get(ORIGIN_KEY).str().split_once('/')?;
        Some(Self { template: template.parse().ok()?, document: document.parse().ok()? })
    }
}

/// By the position of their template.
pub type Edits = BTreeMap<usize, Vec<Edit>>;

pub struct Chart<'a> {
    pub files: &'a Files,
    pub templates: Vec<Template>,
    pub install: Install<'a>,
    pub render: Render<'a>,
}

impl Chart<'_> {
    /// Where each document's `kind:` is.
    pub fn kinds(&self) -> impl Iterator<Item = (Origin, usize)> {
        self.templates.iter().enumerate().flat_map(|(position, template)| {
            let origin = move |start| (Origin { template: position, document: template.document_at(start) }, start);
            template.starts_of("kind:").into_iter().map(origin)
        })
    }

    /// The files with these edits, and with a mark on the documents that `is_marked` picks.
    pub fn edited(&self, mut edits: Edits, is_marked: impl Fn(Origin) -> bool) -> Files {
        for (origin, start) in self.kinds().filter(|(origin, _)| is_marked(*origin)) {
            let mark = format!("{ORIGIN_KEY}: {}/{}\n", origin.template, origin.document);
            edits.entry(origin.template).or_default().push(Edit::insert(start, mark));
        }
        let mut files = self.files.clone();
        for (position, edits) in edits {
            let template = &self.templates[position];
            files.set(&template.path, edit::apply(&template.text, &edits).as_bytes());
        }
        files
    }

    pub fn render_marked(&self, edits: Edits) -> anyhow::Result<Tree> {
        (self.render)(&self.edited(edits, |_| true), self.install)
    }

    /// An error at the template's line for a place in what was rendered.
    pub fn error(&self, place: &Place<'_>, message: impl Into<String>) -> Error {
        let excerpt = SourceMap::new(self.files, place.node.tree).excerpt(place);
        Error::at_line(&excerpt.file, excerpt.line, message)
    }
}

/// The line of a failed render that says why.
pub fn cause(error: &anyhow::Error) -> String {
    let text = format!("{error:#}");
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("Use --debug"));
    lines.next_back().unwrap_or("").trim_start_matches("Error: ").to_owned()
}
