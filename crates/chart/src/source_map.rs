//! Maps a position in Helm's output to the file and line of the template that produced it.

use std::{cell::RefCell, collections::HashMap, ops::Range, rc::Rc};

use lint::{
    Place,
    report::{Excerpt, Excerpts},
};
use yaml::{Tree, edit::Edit};

use super::{
    Files, actions,
    template_lines::{Pairing, TemplateLine},
    template_mapping::TemplateMapping,
    template_parts::{CandidatePart, OrdinalInKind, TemplateParts},
};

/// The size limit of the alignment table, which has a cell for each rendered line and template line.
const MAX_CELLS: usize = 16_000_000;
/// Only this many lines of a CRD are aligned. The rest is its schema, which can be huge, and of which no rule speaks.
const CRD_HEAD_LINES: usize = 100;
pub(super) const SOURCE: &str = "# Source: ";

pub struct SourceMap<'a> {
    files: &'a Files,
    rendered: &'a Tree,
    /// By each document's start offset: the path in its `# Source:` comment, and its ordinal among that template's
    /// objects.
    sources: HashMap<usize, (&'a str, OrdinalInKind)>,
    templates: RefCell<HashMap<&'a str, Option<Rc<SourceTemplate>>>>,
    /// By each document's start offset.
    documents: RefCell<HashMap<usize, Option<Rc<AlignedDocument>>>>,
    excerpts: Excerpts,
}

struct SourceTemplate {
    path: String,
    parts: TemplateParts,
    line_starts: Vec<usize>,
}

/// One rendered document, aligned with its template.
struct AlignedDocument {
    template: Rc<SourceTemplate>,
    /// Each rendered line that is not blank, and the index of the template line that produced it.
    lines: Vec<(Range<usize>, usize)>,
}

fn sources(rendered: &Tree) -> HashMap<usize, (&str, OrdinalInKind)> {
    let (mut source, mut by_kind) = ("", HashMap::<(&str, &str), Vec<usize>>::new());
    for root in rendered.roots() {
        let start = rendered.document_span(root.span().start).start;
        // For a file in `crds`, only the first document has the comment, and that document may be empty.
        let before = rendered.document_span(start.saturating_sub(1)).start;
        let mut lines = rendered.text[before.min(start)..root.span().start].lines().rev();
        source = lines.find_map(|line| line.strip_prefix(SOURCE)).map_or(source, str::trim);
        by_kind.entry((source, root.get("kind").str())).or_default().push(start);
    }
    let mut sources = HashMap::new();
    for ((source, _), starts) in by_kind {
        let ordinal = |position| OrdinalInKind { position, count: starts.len() };
        sources.extend(starts.iter().enumerate().map(|(position, start)| (*start, (source, ordinal(position)))));
    }
    sources
}

impl<'a> SourceMap<'a> {
    pub fn new(files: &'a Files, rendered: &'a Tree) -> Self {
        Self {
            files,
            rendered,
            sources: sources(rendered),
            templates: RefCell::default(),
            documents: RefCell::default(),
            excerpts: Excerpts::default(),
        }
    }

    fn template(&self, source: &'a str) -> Option<Rc<SourceTemplate>> {
        let read = || {
            let path = self.files.path_of_source(source)?;
            let text = yaml::decode(&path, self.files.files.get(&path)?.bytes.to_vec()).ok()?.0;
            let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(end, _)| end + 1)).collect();
            Some(Rc::new(SourceTemplate { path, parts: TemplateParts::new(text), line_starts }))
        };
        self.templates.borrow_mut().entry(source).or_insert_with(read).clone()
    }

    fn document(&self, offset: usize) -> Option<Rc<AlignedDocument>> {
        let span = self.rendered.document_span(offset);
        self.documents.borrow_mut().entry(span.start).or_insert_with(|| self.align(span).map(Rc::new)).clone()
    }

    fn align(&self, span: Range<usize>) -> Option<AlignedDocument> {
        let (rendered, (source, ordinal)) = (&self.rendered.text, *self.sources.get(&span.start)?);
        let template = self.template(source)?;
        let starts = std::iter::successors(Some(span.start), |start| Some(yaml::next_line(rendered, *start)));
        let spans = starts.take_while(|start| *start < span.end).map(|start| start..yaml::next_line(rendered, start));
        let is_content = |line: &Range<usize>| {
            !matches!(rendered[line.clone()].trim(), "" | "---") && !rendered[line.clone()].starts_with(SOURCE)
        };
        let spans: Vec<Range<usize>> = spans.filter(is_content).collect();
        let texts: Vec<&str> = spans.iter().map(|line| &rendered[line.clone()]).collect();
        let origins = origins(&template.parts, &texts, ordinal)?;
        Some(AlignedDocument { template, lines: spans.into_iter().zip(origins).collect() })
    }

    pub fn excerpt(&self, place: &Place<'_>) -> Excerpt {
        let span = place.span();
        let in_template = || {
            let document = self.document(span.start)?;
            let (line, origin) = document.line_at(span.start)?;
            let exact = document.span(
                &self.rendered.text,
                span.start..span.end.min(line.start + self.rendered.text[line.clone()].trim_end().len()),
                true,
            );
            let span = exact.unwrap_or(document.written()[origin].content());
            let number = document.template.line_starts.partition_point(|start| *start <= span.start);
            Some(self.excerpts.of_span(&self.files.files[&document.template.path].shown, document.text(), span, number))
        };
        in_template().unwrap_or_else(|| self.excerpts.of(place))
    }

    /// Whether an `if`, `with` or `range` stands among the template's lines around `place` that are indented as far.
    pub fn has_conditions_near(&self, place: &Place<'_>) -> bool {
        let start = place.span().start;
        let Some(document) = self.document(start) else { return false };
        let Some((_, origin)) = document.line_at(start) else { return false };
        let (text, own) = (document.text(), document.written()[origin].content().start);
        let (before, after) = text.split_at(yaml::line_start(text, own));
        let indent = |line: &str| line.len() - line.trim_start().len();
        let belongs = |line: &&str| {
            line.trim().is_empty() || line.trim_start().starts_with("{{") || indent(line) >= indent(after)
        };
        let earlier: usize = before.split_inclusive('\n').rev().take_while(belongs).map(str::len).sum();
        let later: usize = after.split_inclusive('\n').take_while(belongs).map(str::len).sum();
        let lines = before.len() - earlier..before.len() + later;
        actions::scan(text).1.iter().any(|block| lines.contains(&block.span.start) && block.span.end <= lines.end)
    }

    /// The template text that produced `span`, which lies within one rendered line.
    pub fn expression(&self, span: Range<usize>) -> Option<String> {
        let document = self.document(span.start)?;
        Some(document.text()[document.span(&self.rendered.text, span, true)?].to_owned())
    }

    /// The equivalent edit in the template, with the template's path. `None` if an action prints the text that would
    /// change, or if the template is packed or generated.
    pub fn edit(&self, edit: &Edit) -> Option<(String, Edit)> {
        let (rendered, document) = (&self.rendered.text, self.document(edit.range.start.saturating_sub(1))?);
        if self.files.files[&document.template.path].is_packed || super::is_generated(document.text()) {
            return None;
        }
        let text = edit.text.replace("\r\n", "\n");
        let starts_line = rendered[..edit.range.start].ends_with('\n');
        let (range, text) = match edit.range.is_empty() {
            true if starts_line => document.line_insertion(rendered, edit.range.start, text)?,
            false if starts_line && text.is_empty() => (document.whole_lines(edit.range.clone())?, text),
            _ => (document.span(rendered, edit.range.clone(), false)?, text),
        };
        Some((
            document.template.path.clone(),
            Edit { range, text: text.replace('\n', yaml::newline_of(document.text())) },
        ))
    }
}

impl AlignedDocument {
    fn text(&self) -> &str {
        &self.template.parts.text
    }

    fn written(&self) -> &[TemplateLine] {
        &self.template.parts.lines
    }

    fn line_at(&self, offset: usize) -> Option<(Range<usize>, usize)> {
        self.lines.get(self.lines.partition_point(|(line, _)| line.start <= offset).checked_sub(1)?).cloned()
    }

    /// The span of the template that produced `span`, which lies within one rendered line.
    fn span(&self, rendered: &str, span: Range<usize>, may_hold_actions: bool) -> Option<Range<usize>> {
        let (line, origin) = self.line_at(span.start)?;
        let pairings = self.written()[origin].pair(self.text(), rendered, line)?;
        let overlaps = |pairing: &&Pairing| pairing.rendered.start < span.end && span.start < pairing.rendered.end;
        if !may_hold_actions && pairings.iter().filter(overlaps).any(|pairing| pairing.is_action) {
            return None;
        }
        let map = |pairing: &Pairing, offset: usize| match offset.checked_sub(pairing.rendered.start)? {
            _ if offset > pairing.rendered.end => None,
            inside if !pairing.is_action => Some(pairing.template.start + inside),
            _ if offset == pairing.rendered.end => Some(pairing.template.end),
            inside => (inside == 0).then_some(pairing.template.start),
        };
        let printing = || pairings.iter().filter(|pairing| !pairing.rendered.is_empty());
        let end = printing().find_map(|pairing| map(pairing, span.end))?;
        Some(
            if span.is_empty() { end } else { printing().rev().find_map(|pairing| map(pairing, span.start))? }.min(end)
                ..end,
        )
    }

    fn whole_lines(&self, span: Range<usize>) -> Option<Range<usize>> {
        let (first, last) = (self.line_at(span.start)?.1, self.line_at(span.end - 1)?.1);
        let lines = self
            .written()
            .get(first..=last)
            .filter(|lines| lines.iter().all(|line| !self.text()[line.span.clone()].contains("{{")))?;
        Some(lines.first()?.span.start..lines.last()?.span.end)
    }

    /// Where to insert new lines: below the preceding line, and outside any `if` that does not contain their parent
    /// key.
    fn line_insertion(&self, rendered: &str, offset: usize, text: String) -> Option<(Range<usize>, String)> {
        let indent =
            |line: &str| (line.len() - line.trim_start().len()) * 2 + usize::from(line.trim_start().starts_with("- "));
        let above = &self.lines[..self.lines.partition_point(|(line, _)| line.start < offset)];
        let parent =
            above.iter().rfind(|(line, _)| indent(&rendered[line.clone()]) < indent(&text)).or(above.first())?;
        let mapping = TemplateMapping {
            text: self.text(),
            parent: &self.written()[parent.1],
            below: self.written().get(parent.1 + 1..)?,
            is_conditional: self.written()[parent.1].depth > self.written()[above.first()?.1].depth,
        };
        if !mapping.takes(&text) {
            return None;
        }
        let below = self.written().get(above.last()?.1..)?;
        let end = below.iter().find(|line| line.depth <= self.written()[parent.1].depth)?.span.end;
        let text = if self.text()[..end].ends_with('\n') { text } else { format!("\n{}", text.trim_end_matches('\n')) };
        Some((end..end, text))
    }
}

/// For each rendered line, the index of the template line that produced it.
fn origins(template: &TemplateParts, rendered: &[&str], ordinal: OrdinalInKind) -> Option<Vec<usize>> {
    let likeness = |part: &CandidatePart, row: usize, column: usize| {
        let line = part.lines.start + column;
        let was_taken = !part.not_taken.iter().any(|branch| branch.contains(&line));
        if was_taken { template.lines[line].likeness(&template.text, rendered[row]) } else { 0 }
    };
    let (mut parts, mut rendered) = (template.candidates(rendered, ordinal), rendered);
    let head = &rendered[..rendered.len().min(CRD_HEAD_LINES)];
    if ["kind: CustomResourceDefinition", "metadata:"].iter().all(|key| head.iter().any(|line| line.starts_with(key))) {
        rendered = head;
        parts.iter_mut().for_each(|part| part.lines.end = part.lines.end.min(part.lines.start + 4 * CRD_HEAD_LINES));
    }
    let parts = parts.into_iter().filter(|part| part.lines.len() * rendered.len() <= MAX_CELLS);
    let aligned =
        parts.map(|part| (align(rendered.len(), part.lines.len(), |row, column| likeness(&part, row, column)), part));
    let ((_, matched), part) = aligned.rev().max_by_key(|((score, _), _)| *score)?;
    let (lines, mut previous) = (&template.lines[part.lines.clone()], 0);
    let pairs: Vec<usize> = matched.iter().flatten().copied().collect();
    let mut later = pairs.iter().copied().peekable();
    let origin = |index: usize| {
        if let Some(line) = matched[index] {
            (previous, _) = (line, later.next());
            return part.lines.start + line;
        }
        let next = later.peek().copied().unwrap_or(lines.len() - 1);
        // The alignment matches a line of a `range` only once, and never matches the lines that an action printed.
        let in_loop = (0..lines.len()).filter(|line| lines[*line].depth > 0 && likeness(&part, index, *line) > 0);
        let repeated = in_loop
            .min_by_key(|line| line.abs_diff(previous))
            .filter(|line| line.abs_diff(previous).min(line.abs_diff(next)) < 40);
        let printer = || {
            (previous..=next).filter(|line| lines[*line].prints).min_by_key(|line| pairs.binary_search(line).is_ok())
        };
        part.lines.start + repeated.or_else(printer).unwrap_or(previous)
    };
    Some((0..rendered.len()).map(origin).collect())
}

/// Aligns rendered lines (rows) with template lines (columns), keeping their order and maximising the shared text.
/// Returns the score, and each row's column.
fn align(rows: usize, columns: usize, likeness: impl Fn(usize, usize) -> usize) -> (u32, Vec<Option<usize>>) {
    let width = columns + 1;
    let likeness = |row: usize, column: usize| likeness(row, column).min(1000) as u32;
    let mut best = vec![0_u32; (rows + 1) * width];
    for row in (0..rows).rev() {
        for column in (0..columns).rev() {
            let cell = row * width + column;
            best[cell] = (best[cell + width + 1] + likeness(row, column)).max(best[cell + width]).max(best[cell + 1]);
        }
    }
    let (mut matched, mut row, mut column) = (vec![None; rows], 0, 0);
    while row < rows && column < columns {
        let (cell, shared) = (row * width + column, likeness(row, column));
        if shared > 0 && best[cell] == best[cell + width + 1] + shared {
            matched[row] = Some(column);
            (row, column) = (row + 1, column + 1);
        } else if best[cell] == best[cell + width] {
            row += 1;
        } else {
            column += 1;
        }
    }
    (best[0], matched)
}
