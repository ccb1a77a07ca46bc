//! A script's text, and where its parts are written.

use std::ops::Range;

use crate::{Place, Value, error_handling::ErrorHandling};

pub struct ScriptSource<'t> {
    pub text: String,
    at: Place<'t>,
    layout: SourceMapping,
    pub error_handling: ErrorHandling,
}

enum SourceMapping {
    /// The script appears unchanged in the YAML scalar, at this offset.
    Verbatim(usize),
    /// Variables were expanded within lines. Each pair is a line's range in the script and in the YAML scalar.
    ByLine(Vec<(Range<usize>, Range<usize>)>),
    Computed,
}

fn lines(text: &str, base: usize) -> Vec<Range<usize>> {
    let ends = text.match_indices('\n').map(|(end, _)| base + end).chain([base + text.len()]);
    ends.scan(base, |start, end| Some(std::mem::replace(start, end + 1)..end)).collect()
}

impl<'t> ScriptSource<'t> {
    pub fn new(source: &Value<'t>) -> Self {
        let (at, text) = (source.at.clone(), source.text.clone());
        let base = at.part.as_ref().map_or(0, |part| part.start);
        let written = at.text();
        let layout = match written.find(text.trim_end()) {
            _ if !at.is_exact => SourceMapping::Computed,
            Some(offset) => SourceMapping::Verbatim(base + offset),
            None if at.part.is_none() && written.matches('\n').count() == text.matches('\n').count() => {
                SourceMapping::ByLine(lines(&text, 0).into_iter().zip(lines(written, base)).collect())
            }
            None => SourceMapping::Computed,
        };
        Self { text, at, layout, error_handling: ErrorHandling::default() }
    }

    pub fn is_one_line(&self) -> bool {
        !self.text.trim().contains('\n')
    }

    pub fn is_one_command(&self) -> bool {
        self.is_one_line() && !self.text.contains([';', '&', '|'])
    }

    pub fn slice(&self, span: &Range<usize>) -> &str {
        self.text.get(span.clone()).unwrap_or("")
    }

    pub fn place(&self, span: &Range<usize>) -> Place<'t> {
        let end = span.start + self.slice(span).trim_end().len();
        let part = match &self.layout {
            SourceMapping::Verbatim(base) => Some((base + span.start..base + end, true)),
            SourceMapping::ByLine(lines) => {
                let ((start, is_start_exact), (end, is_end_exact)) =
                    (self.locate(lines, span.start), self.locate(lines, end));
                Some((start..end.max(start), is_start_exact && is_end_exact))
            }
            SourceMapping::Computed => None,
        };
        match part {
            Some((part, is_exact)) => Place { node: self.at.node, part: Some(part), is_exact },
            None => Place { is_exact: false, ..self.at.clone() },
        }
    }

    /// Maps an offset in the script to one in the YAML scalar, and says whether the result is exact. It is exact if the
    /// line is unchanged on one side of `offset`.
    fn locate(&self, lines: &[(Range<usize>, Range<usize>)], offset: usize) -> (usize, bool) {
        let Some((own, written)) = lines.get(lines.partition_point(|(own, _)| own.end < offset)) else {
            return (0, false);
        };
        let line = self.at.node.str().get(written.clone()).unwrap_or("");
        let (before, after) = (self.slice(&(own.start..offset)), self.slice(&(offset..own.end)));
        if line.ends_with(after) && !before.is_empty() {
            (written.end - after.len(), true)
        } else if line.starts_with(before) {
            (written.start + before.len(), true)
        } else {
            (written.start, false)
        }
    }
}
