//! Renders the chart with edited templates, and traces each rendered object to its document.

use std::collections::BTreeMap;

use kube::Object;
use lint::{Place, Settings};
use yaml::{Tree, edit, edit::Edit, error::Error};

use super::outline::{OutlineLine, Template};
use crate::{CONFIG_PATH, Files, Install, Render, actions::TemplateBlock, source_map::SourceMap};

/// A key that is added to each document, so that the rendered object names its template and document.
const ORIGIN_KEY: &str = "krm-teardown-source";

/// The index of a template, and of one of that template's documents.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceDocument {
    pub template: usize,
    pub document: usize,
}

impl SourceDocument {
    /// `None` if a helper or a subchart prints the object, or its document was not marked.
    pub fn of(object: &Object<'_>) -> Option<Self> {
        let (template, document) = object.node.get(ORIGIN_KEY).str().split_once('/')?;
        Some(Self { template: template.parse().ok()?, document: document.parse().ok()? })
    }
}

/// Edits, by the index of their template.
pub type Edits = BTreeMap<usize, Vec<Edit>>;

pub struct RenderableChart<'a> {
    pub files: &'a Files,
    pub templates: Vec<Template>,
    pub install: Install<'a>,
    pub render: Render<'a>,
}

impl RenderableChart<'_> {
    /// Each document with the offset of its `kind:` line.
    pub fn kinds(&self) -> impl Iterator<Item = (SourceDocument, usize)> {
        self.templates.iter().enumerate().flat_map(|(position, template)| {
            let source =
                move |start| (SourceDocument { template: position, document: template.document_at(start) }, start);
            template.starts_of("kind:").into_iter().map(source)
        })
    }

    /// The files with these edits, and with a mark on the documents that `is_marked` picks.
    pub fn edited(&self, mut edits: Edits, is_marked: impl Fn(SourceDocument) -> bool) -> Files {
        for (source, start) in self.kinds().filter(|(source, _)| is_marked(*source)) {
            let mark = format!("{ORIGIN_KEY}: {}/{}\n", source.template, source.document);
            edits.entry(source.template).or_default().push(Edit::insert(start, mark));
        }
        let mut files = self.files.clone();
        for (position, edits) in edits {
            let template = &self.templates[position];
            files.set(&template.path, edit::apply(&template.text, &edits).as_bytes());
        }
        files
    }

    pub fn lines(&self, source: SourceDocument) -> Vec<OutlineLine> {
        self.templates[source.template].lines_of(source.document)
    }

    /// The index of the template that defines a helper, and the helper's definition.
    pub fn helper(&self, name: &str) -> Option<(usize, &TemplateBlock)> {
        self.templates.iter().enumerate().find_map(|(position, template)| Some((position, template.definition(name)?)))
    }

    pub fn settings(&self) -> Settings<'_> {
        Settings { release: Some(self.install.release), namespace: Some(self.install.namespace), ..Settings::default() }
    }

    /// Another release and namespace. They start like the given ones, since some charts insist on a prefix.
    pub fn other_names(&self) -> (String, String) {
        (format!("{:.50}zq", self.install.release), format!("{:.60}qz", self.install.namespace))
    }

    pub fn render_marked(&self, edits: Edits) -> anyhow::Result<Tree> {
        (self.render)(&self.edited(edits, |_| true), self.install)
    }

    /// An error at the template line that produced `place`, which is in the rendered output.
    pub fn error(&self, place: &Place<'_>, message: impl Into<String>) -> Error {
        let excerpt = SourceMap::new(self.files, place.node.tree).excerpt(place);
        Error::at_line(&excerpt.file, excerpt.line, message)
    }
}

/// The line of a failed render that says why.
pub fn cause(error: &anyhow::Error) -> String {
    let text = format!("{error:#}");
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("Use --debug"));
    let line = lines.next_back().unwrap_or("").trim_start_matches("Error: ");
    // A failed check in the generated template is about the config. Drop the template's path: that file is not written
    // yet.
    line.split_once(&format!("): {CONFIG_PATH}: ")).map_or(line, |(_, check)| check).to_owned()
}
