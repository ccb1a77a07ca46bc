//! A template's structure: its actions, the blocks that they form, and its YAML documents.

use std::ops::Range;

use yaml::{Encoding, error::Error};

use crate::{
    Files, actions,
    actions::{ActionRole, TemplateAction, TemplateBlock, first_word, indent_of, is_in_word},
    files::File,
};

pub struct Template {
    /// The file's path within the chart.
    pub path: String,
    pub shown: String,
    pub text: String,
    pub encoding: Encoding,
    pub actions: Vec<TemplateAction>,
    pub blocks: Vec<TemplateBlock>,
    /// The span of each YAML document, including its `---` if it has one.
    pub documents: Vec<Range<usize>>,
}

/// An action that opens or divides a block.
#[derive(Clone, Copy)]
pub struct Arm<'t> {
    pub action: usize,
    /// Empty for a plain `else`.
    pub keyword: &'t str,
    pub pipeline: &'t str,
}

/// A line that prints something.
pub struct OutlineLine {
    pub span: Range<usize>,
    /// The path of YAML keys down to this line, ending in the line's own key.
    pub keys: Vec<String>,
    /// The offset of the line's own key, and the span of the value after the colon.
    pub entry: Option<(usize, Range<usize>)>,
}

impl OutlineLine {
    pub fn is(&self, keys: &[&str]) -> bool {
        self.entry.is_some() && self.keys == keys
    }

    /// The line's key path relative to the pod, whether the document is a Job or a Pod.
    pub fn keys_in_pod(&self) -> Vec<&str> {
        let skipped = if self.is_under(&["spec", "template"]) { 2 } else { 0 };
        self.keys[skipped..].iter().map(String::as_str).collect()
    }

    pub fn is_under(&self, keys: &[&str]) -> bool {
        self.keys.get(..keys.len()).is_some_and(|own| own == keys)
    }
}

/// The chart's own templates and helpers, without those of subcharts. A file that a template passes through `tpl`
/// counts as a helper, named by its path.
pub fn own_templates(files: &Files) -> Vec<Template> {
    let decoded = |(path, file): (&String, &File)| {
        let (text, encoding) = yaml::decode(path, file.bytes.to_vec()).ok()?;
        Some(Template::new(path, &file.shown, text, encoding))
    };
    let in_folder = files.files.iter().filter(|(path, _)| path.starts_with("templates/"));
    let mut own: Vec<Template> = in_folder.filter_map(decoded).filter(|own| !crate::is_generated(&own.text)).collect();
    let is_read =
        |(path, _): &(&String, &File)| own.iter().any(|own| own.text.contains(&format!(".Files.Get \"{path}\")")));
    let as_helper = |(position, file): (usize, Template)| {
        let text = format!("{{{{ define \"{}\" }}}}{}{{{{ end }}}}", file.path, file.text);
        Template::new(&format!("templates/_krm-teardown-file-{position}.tpl"), &file.shown, text, file.encoding)
    };
    let read: Vec<Template> =
        files.files.iter().filter(is_read).filter_map(decoded).enumerate().map(as_helper).collect();
    own.extend(read);
    own
}

impl Template {
    pub fn new(path: &str, shown: &str, text: String, encoding: Encoding) -> Self {
        let (actions, blocks) = actions::scan(&text);
        let mut template = Self {
            path: path.to_owned(),
            shown: shown.to_owned(),
            text,
            encoding,
            actions,
            blocks,
            documents: Vec::new(),
        };
        let starts = template.starts_of("---").into_iter().filter(|start| *start > 0);
        let bounds: Vec<usize> = [0].into_iter().chain(starts).chain([template.text.len()]).collect();
        template.documents = bounds.windows(2).map(|pair| pair[0]..pair[1]).collect();
        template
    }

    /// The offset of each line that starts with `word`, outside actions and definitions.
    pub fn starts_of(&self, word: &str) -> Vec<usize> {
        let found = self.text.match_indices(word).map(|(start, _)| start);
        let at_margin = found.filter(|start| *start == 0 || self.text[..*start].ends_with('\n'));
        at_margin.filter(|start| self.action_at(*start).is_none() && self.definition_at(*start).is_none()).collect()
    }

    pub fn document_at(&self, offset: usize) -> usize {
        self.documents.partition_point(|document| document.end <= offset)
    }

    pub fn action_at(&self, offset: usize) -> Option<&TemplateAction> {
        let next = self.actions.partition_point(|action| action.span.end <= offset);
        self.actions.get(next).filter(|action| action.span.start <= offset)
    }

    pub fn actions_in(&self, span: &Range<usize>) -> &[TemplateAction] {
        let before = |offset| self.actions.partition_point(|action| action.span.start < offset);
        &self.actions[before(span.start)..before(span.end)]
    }

    pub fn code(&self, action: &TemplateAction) -> &str {
        &self.text[action.code.clone()]
    }

    pub fn arm(&self, action: usize) -> Arm<'_> {
        let code = self.code(&self.actions[action]);
        let code = code.strip_prefix("else").unwrap_or(code).trim_start();
        let keyword = first_word(code);
        Arm { action, keyword, pipeline: code[keyword.len()..].trim_start() }
    }

    pub fn is_definition(&self, block: &TemplateBlock) -> bool {
        matches!(self.arm(block.arms[0]).keyword, "define" | "block")
    }

    pub fn definition_at(&self, offset: usize) -> Option<&TemplateBlock> {
        self.blocks_at(offset).find(|block| self.is_definition(block))
    }

    pub fn definition(&self, name: &str) -> Option<&TemplateBlock> {
        let is_it = |block: &&TemplateBlock| {
            self.is_definition(block) && self.arm(block.arms[0]).pipeline.trim_matches('"') == name
        };
        self.blocks.iter().find(is_it)
    }

    /// The span between the block's opening action and its `end`.
    pub fn body(&self, block: &TemplateBlock) -> Range<usize> {
        self.actions[block.arms[0]].span.end..self.actions[block.end].span.start
    }

    /// The blocks around `offset`, outermost first.
    pub fn blocks_at(&self, offset: usize) -> impl Iterator<Item = &TemplateBlock> {
        self.blocks.iter().filter(move |block| self.body(block).contains(&offset))
    }

    /// The arms that decide whether `offset` is reached, each with whether its pipeline must be true.
    pub fn arms_at(&self, offset: usize) -> Vec<(Arm<'_>, bool)> {
        let mut arms = Vec::new();
        for block in self.blocks_at(offset).filter(|block| !self.is_definition(block)) {
            let passed = block.arms.partition_point(|arm| self.actions[*arm].span.start <= offset);
            // An offset within the pipeline of an `else if` does not depend on that arm.
            let is_inside = |position| position + 1 == passed;
            let own =
                block.arms[..passed].iter().enumerate().filter(|(_, arm)| !self.actions[**arm].span.contains(&offset));
            arms.extend(own.map(|(position, arm)| (self.arm(*arm), is_inside(position))));
        }
        arms.retain(|(arm, _)| !arm.keyword.is_empty());
        arms
    }

    pub fn error(&self, offset: usize, message: impl Into<String>) -> Error {
        Error::at_line(&self.shown, self.text[..offset].matches('\n').count() + 1, message)
    }

    pub fn lines_of(&self, document: usize) -> Vec<OutlineLine> {
        self.lines(&self.documents[document])
    }

    /// The lines of `span` that print something. A line with only an action is nested under the keys above it, unless
    /// the action uses `indent` or `nindent`.
    pub fn lines(&self, span: &Range<usize>) -> Vec<OutlineLine> {
        let (mut lines, mut start) = (Vec::new(), span.start);
        let mut keys: Vec<(usize, String)> = Vec::new();
        while start < span.end {
            let mut end = yaml::next_line(&self.text, start).min(span.end);
            while let Some(action) = self.action_at(end - 1).filter(|action| action.span.end > end) {
                end = yaml::next_line(&self.text, action.span.end).min(span.end);
            }
            let (span, text) = (start..end, self.text[start..end].trim_end());
            start = end;
            let actions = self.actions_in(&span);
            if !self.prints(&span) {
                continue;
            }
            let content = text.trim_start();
            let after_dash = content.strip_prefix("- ").map_or(content, str::trim_start);
            let (margin, column) = (text.len() - content.len(), text.len() - after_dash.len());
            let key = key_of(after_dash);
            if content.starts_with("{{") {
                let indent = actions.iter().find_map(|action| indent_of(self.code(action)));
                keys.retain(|(own, _)| indent.is_none_or(|indent| *own <= indent));
            } else if !content.starts_with('#') {
                keys.retain(|(own, _)| if margin == column { *own < column } else { *own <= margin });
            }
            keys.extend(key.map(|(key, _)| (column, key.to_owned())));
            let entry = key.map(|(_, value)| {
                (span.start + column, span.start + text.len() - value.len()..span.start + text.len())
            });
            lines.push(OutlineLine { span, keys: keys.iter().map(|(_, key)| key.clone()).collect(), entry });
        }
        lines
    }

    /// Whether `span` has text other than white space, or an action that prints.
    pub fn prints(&self, span: &Range<usize>) -> bool {
        let actions = self.actions_in(span);
        let starts = [span.start].into_iter().chain(actions.iter().map(|action| action.span.end));
        let ends = actions.iter().map(|action| action.span.start).chain([span.end]);
        actions.iter().any(|action| action.role == ActionRole::Prints)
            || starts.zip(ends).any(|(start, end)| start < end && !self.text[start..end].trim().is_empty())
    }
}

/// The key and the value of a line like `key: value`.
fn key_of(content: &str) -> Option<(&str, &str)> {
    let (key, value) = content.split_once(':')?;
    let key = key.trim_end().trim_matches(['"', '\'']);
    let is_plain = !key.is_empty() && key.chars().all(|c| is_in_word(c) || "-./".contains(c));
    (is_plain && (value.is_empty() || value.starts_with([' ', '\t']) || value.starts_with("{{")))
        .then(|| (key, value.trim_start()))
}
