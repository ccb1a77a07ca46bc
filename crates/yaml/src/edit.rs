//! Changes as byte edits, each in the style of the text around it.

use std::ops::Range;

use serde_json::{Value, json};

use crate::{
    emit,
    lines::{line_start, next_line},
    node::Node,
    tree::{Style, Tree},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub range: Range<usize>,
    pub text: String,
}

impl Edit {
    pub fn insert(offset: usize, text: String) -> Self {
        Self { range: offset..offset, text }
    }

    /// Whether the edits overlap or are adjacent. Two such edits must not both be applied, since each assumes the old text.
    pub fn touches(&self, other: &Self) -> bool {
        self.range.start <= other.range.end && other.range.start <= self.range.end
    }
}

/// Applies edits that do not overlap. Insertions at one place keep their order.
pub fn apply(text: &str, edits: &[Edit]) -> String {
    let mut sorted: Vec<&Edit> = edits.iter().collect();
    sorted.sort_by_key(|edit| (edit.range.start, edit.range.end));
    let mut out = String::with_capacity(text.len() + edits.iter().map(|edit| edit.text.len()).sum::<usize>());
    let mut copied = 0;
    for edit in sorted {
        out.push_str(&text[copied..edit.range.start.max(copied)]);
        out.push_str(&edit.text);
        copied = copied.max(edit.range.end);
    }
    out + &text[copied..]
}

/// Maps offsets back through edits. Holds each edit's range in the new text, and its range in the old text.
#[derive(Clone)]
pub struct Shifts(Vec<(Range<usize>, Range<usize>)>);

impl Shifts {
    pub fn of(edits: &[Edit]) -> Self {
        let mut sorted: Vec<&Edit> = edits.iter().collect();
        sorted.sort_by_key(|edit| (edit.range.start, edit.range.end));
        let (mut added, mut removed) = (0, 0);
        let shift = |edit: &Edit| {
            let start = edit.range.start + added - removed;
            (added, removed) = (added + edit.text.len(), removed + edit.range.len());
            (start..start + edit.text.len(), edit.range.clone())
        };
        Self(sorted.into_iter().map(shift).collect())
    }

    /// Where a byte of the edited text was before. New text maps to the place of its edit.
    pub fn before(&self, offset: usize) -> usize {
        match self.0[..self.0.partition_point(|(new, _)| new.start <= offset)].last() {
            Some((new, old)) if offset < new.end => old.start,
            Some((new, old)) => old.end + (offset - new.end),
            None => offset,
        }
    }
}

impl Tree {
    fn edit(&self, range: Range<usize>, text: &str) -> Edit {
        Edit { range, text: text.replace('\n', self.newline()) }
    }

    /// Inserts whole lines below the line that `offset` is on.
    fn insert_lines(&self, offset: usize, lines: &str) -> Edit {
        let mut at = next_line(&self.text, offset);
        // Blank lines may be the end of a `|+` scalar.
        let is_blank = |at: usize| at < self.text.len() && self.text[at..next_line(&self.text, at)].trim().is_empty();
        let document = &self.text[self.document_span(offset).start.min(at)..at];
        let keeps_blank_lines = is_blank(at) && (document.contains("|+") || document.contains(">+"));
        while keeps_blank_lines && is_blank(at) {
            at = next_line(&self.text, at);
        }
        if self.text[..at].ends_with('\n') {
            self.edit(at..at, lines)
        } else {
            self.edit(at..at, &format!("\n{}", lines.strip_suffix('\n').unwrap_or(lines)))
        }
    }

    fn column(&self, offset: usize) -> usize {
        self.text[line_start(&self.text, offset)..offset].trim_start_matches('\u{feff}').chars().count()
    }
}

/// `values` as documents of a stream, each ending in a line break.
pub fn documents(values: &[Value], as_json: bool) -> String {
    let document = |value| if as_json { emit::json(value) + "\n" } else { format!("---\n{}", emit::document(value)) };
    values.iter().map(document).collect()
}

/// Puts each list of values where its object stands; an empty list removes the object. An object is a document or
/// an item of a sequence.
pub fn replace_objects(changes: &[(Node<'_>, Vec<Value>)]) -> Vec<Edit> {
    let mut edits = Vec::new();
    let mut sequences: Vec<Node<'_>> = Vec::new();
    for (object, values) in changes {
        match object.parent() {
            None => edits.push(object.replace_document(values)),
            Some(sequence) if !sequences.contains(&sequence) => sequences.push(sequence),
            Some(_) => {}
        }
    }
    for sequence in sequences {
        let replacement = |item: Node<'_>| changes.iter().find(|(object, _)| *object == item).map(|(_, new)| &new[..]);
        let items: Vec<_> = sequence.children().map(|item| (item, replacement(item))).collect();
        edits.extend(if sequence.is_flow() { sequence.rewrite_flow(&items) } else { sequence.rewrite_block(&items) });
    }
    edits
}

type Item<'t, 'v> = (Node<'t>, Option<&'v [Value]>);

impl<'t> Node<'t> {
    fn replace_document(self, values: &[Value]) -> Edit {
        let text = documents(values, self.tree.is_json);
        let whole = self.tree.document_span(self.span().start);
        let starts_line = self.tree.column(self.span().start) == 0;
        match text.strip_prefix("---\n") {
            // The comments above the object stay.
            Some(body) if starts_line => {
                self.tree.edit(self.span().start..next_line(&self.tree.text, self.span().end), body)
            }
            _ => self.tree.edit(whole, &text),
        }
    }

    /// The `-` before this item of a block sequence.
    fn dash(self) -> usize {
        let text = &self.tree.text;
        let mut line = line_start(text, self.span().start);
        loop {
            let content = text.len() - text[line..].trim_start_matches(' ').len();
            if text[content..].starts_with('-') || line == 0 {
                return content;
            }
            line = line_start(text, line - 1);
        }
    }

    fn rewrite_block(self, items: &[Item<'t, '_>]) -> Vec<Edit> {
        let text = &self.tree.text;
        let mut edits: Vec<Edit> = (items.iter())
            .filter_map(|(item, values)| {
                let lines = emit::indented(&emit::block(&json!((*values)?)), self.tree.column(item.dash()));
                Some(self.tree.edit(line_start(text, item.dash())..next_line(text, item.span().end), &lines))
            })
            .collect();
        if items.iter().all(|(_, values)| values.is_some_and(<[Value]>::is_empty))
            && let Some(key) = self.key()
        {
            let after_colon = text[key.span().end..].find(':').map_or(key.span().end, |gap| key.span().end + gap + 1);
            edits.push(Edit::insert(after_colon, " []".into()));
        }
        edits
    }

    fn rewrite_flow(self, items: &[Item<'t, '_>]) -> Vec<Edit> {
        let stays = |(_, values): &Item<'t, '_>| values.is_none_or(|values| !values.is_empty());
        let Some(last_kept) = items.iter().rposition(stays) else {
            return vec![Edit { range: self.span().start + 1..self.span().end - 1, text: String::new() }];
        };
        let edit = |(index, (item, values)): (usize, &Item<'t, '_>)| {
            // An item that goes takes one comma with it.
            let range = match (*values)? {
                [] if index < last_kept => item.span().start..items[index + 1].0.span().start,
                [] => items[index - 1].0.span().end..item.span().end,
                _ => item.span(),
            };
            Some(Edit { range, text: self.flow_items((*values)?) })
        };
        items.iter().enumerate().filter_map(edit).collect()
    }

    /// What goes between two children of this flow collection, and the margin of a child on a line of its own.
    fn flow_layout(self) -> (String, Option<usize>) {
        let first = self.children().next().map(|child| child.span().start);
        let margin = first.filter(|first| self.tree.text[self.span().start..*first].contains('\n'));
        match margin {
            Some(first) => {
                let line = &self.tree.text[line_start(&self.tree.text, first)..first];
                let indent = &line[..line.len() - line.trim_start().len()];
                (format!(",{}{indent}", self.tree.newline()), Some(indent.len()))
            }
            None => (", ".into(), None),
        }
    }

    fn flow_value(self, value: &Value) -> String {
        match (value, self.flow_layout().1) {
            (Value::String(text), _) if !self.tree.is_json => emit::string(text),
            (_, Some(margin)) => {
                emit::indented(&emit::json(value), margin).trim_start().replace('\n', self.tree.newline())
            }
            (_, None) => emit::json(value).lines().map(str::trim_start).collect(),
        }
    }

    fn flow_items(self, values: &[Value]) -> String {
        values.iter().map(|value| self.flow_value(value)).collect::<Vec<_>>().join(&self.flow_layout().0)
    }

    fn append_in_flow(self, piece: String) -> Edit {
        match self.children().last() {
            // `{a: }` has no value to write after.
            Some(last) if last.is_null() => Edit::insert(self.span().start + 1, piece + ", "),
            Some(last) => Edit::insert(last.span().end, self.flow_layout().0 + &piece),
            None => Edit::insert(self.span().start + 1, piece),
        }
    }

    /// Adds items at the end of this sequence.
    pub fn append_items(self, values: &[Value]) -> Edit {
        let last = self.children().last();
        let like_last = |value: &Value| Some(last?.in_own_style(value.as_str()?));
        let strings: Option<Vec<String>> = values.iter().map(like_last).collect();
        match last {
            Some(last) if !self.is_flow() => {
                let lines = match strings {
                    Some(strings) => strings.iter().map(|text| format!("- {text}\n")).collect(),
                    None => emit::block(&json!(values)),
                };
                self.tree.insert_lines(last.span().end, &emit::indented(&lines, self.tree.column(last.dash())))
            }
            _ => self
                .append_in_flow(strings.map_or_else(|| self.flow_items(values), |all| all.join(&self.flow_layout().0))),
        }
    }

    /// Adds items to the sequence under `key` of this mapping, which may be empty, null or absent.
    pub fn extend_sequence(self, key: &str, values: &[Value]) -> Edit {
        let sequence = self.get(key);
        if sequence.children().next().is_some() || (sequence.is_sequence() && self.is_flow()) {
            return sequence.append_items(values);
        }
        sequence.fill(&json!(values)).unwrap_or_else(|| self.insert_entry(key, &json!(values), None))
    }

    /// Puts a mapping or sequence in the place of this empty value. `None` unless it is the value of a key.
    pub fn fill(self, value: &Value) -> Option<Edit> {
        let (written, mapping) = self.key().filter(|_| self.exists()).zip(self.parent())?;
        let text = &self.tree.text;
        let colon_end = text[written.span().end..].find(':').map_or(0, |gap| written.span().end + gap + 1);
        let end = colon_end.max(self.span().end);
        if mapping.is_flow() {
            return Some(Edit { range: colon_end..end, text: format!(" {}", mapping.flow_value(value)) });
        }
        let line_end = end + text[end..next_line(text, end)].trim_end().len();
        let column = self.tree.column(written.span().start) + if value.is_object() { 2 } else { 0 };
        let lines = emit::indented(&emit::block(value), column);
        Some(self.tree.edit(colon_end..line_end, &format!("{}\n{}", &text[end..line_end], lines.trim_end())))
    }

    /// Adds an entry to this mapping: below the value `after`, or else at the end.
    pub fn insert_entry(self, key: &str, value: &Value, after: Option<Self>) -> Edit {
        if self.is_flow() {
            return self.append_in_flow(format!("{}: {}", self.flow_value(&key.into()), self.flow_value(value)));
        }
        let column = self.children().next().map_or(0, |first| self.tree.column(first.span().start));
        let end = after.filter(|value| value.parent() == Some(self)).unwrap_or(self).span().end;
        self.tree.insert_lines(end, &emit::indented(&emit::block(&json!({ key: value })), column))
    }

    /// `text` as a string, quoted the way that this scalar is.
    fn in_own_style(self, text: &str) -> String {
        let is_simple = text.chars().all(|c| matches!(c, ' '..='~') && c != '\'');
        let in_flow = self.parent().is_some_and(Self::is_flow);
        match self.style() {
            Some(Style::SingleQuoted) if is_simple => format!("'{text}'"),
            Some(Style::DoubleQuoted) => emit::quoted(text),
            _ if in_flow => emit::string(text),
            _ => emit::block_string(text),
        }
    }

    /// Replaces a part of this scalar's value. The part must start at, or just after, a character that is not white space.
    pub fn replace_part(self, part: Range<usize>, text: &str) -> Option<Edit> {
        let text = match self.style()? {
            Style::SingleQuoted => text.replace('\'', "''"),
            Style::DoubleQuoted => text.replace('\\', "\\\\").replace('"', "\\\""),
            _ => text.to_owned(),
        };
        let before = self.str().get(..part.start)?;
        let last = before.trim_end().char_indices().next_back().map(|(start, c)| start..start + c.len_utf8());
        let start = match last {
            Some(last) if last.end == part.start || self.str()[part.start..].starts_with(char::is_whitespace) => {
                self.source_span(last).end
            }
            _ => self.source_span(part.clone()).start,
        };
        let is_blank = self.str().get(part.clone())?.trim().is_empty();
        let mut end = if is_blank { start } else { self.source_span(part).end };
        // A backslash continues a line only at its very end.
        if text.ends_with('\\') {
            end = self.tree.text.len() - self.tree.text[end..].trim_start_matches([' ', '\t']).len();
        }
        Some(Edit { range: start..end, text })
    }

    /// Removes the items from this one to `last`. `None` if that would leave the sequence empty.
    pub fn remove_items(self, last: Self) -> Option<Edit> {
        let sequence = self.parent().filter(|parent| parent.is_sequence())?;
        let before = sequence.children().take_while(|item| item.id < self.id).last();
        let range = match (before, sequence.children().find(|item| item.id > last.id)) {
            (None, None) => return None,
            _ if !sequence.is_flow() => {
                line_start(&self.tree.text, self.dash())..next_line(&self.tree.text, last.span().end)
            }
            (Some(before), _) => before.span().end..last.span().end,
            (None, Some(after)) => self.span().start..after.span().start,
        };
        Some(Edit { range, text: String::new() })
    }

    /// Adds an entry at the start of this mapping, which is the value of a key.
    pub fn insert_first_entry(self, key: &str, value: &Value) -> Edit {
        match self.key().zip(self.children().next()).filter(|_| !self.is_flow()) {
            Some((own_key, first)) => {
                let lines = emit::indented(&emit::block(&json!({ key: value })), self.tree.column(first.span().start));
                self.tree.insert_lines(own_key.span().end, &lines)
            }
            None => self.insert_entry(key, value, None),
        }
    }

    /// Gives this scalar another string as its value. `None` for a block scalar or an empty one, since the text
    /// around those would have to change too.
    pub fn set_string(self, text: &str) -> Option<Edit> {
        let is_editable = self.style().is_some_and(|style| style != Style::Block) && !self.span().is_empty();
        is_editable.then(|| Edit { range: self.span(), text: self.in_own_style(text) })
    }
}
