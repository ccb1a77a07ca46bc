//! A template's structure: its actions, the blocks that they form, and its YAML documents.

use std::ops::Range;

use crate::{
    chart::{Files, template_lines::action_end},
    error::Error,
    yaml::{self, Encoding},
};

pub struct Template {
    /// Within the chart.
    pub path: String,
    pub shown: String,
    pub text: String,
    pub encoding: Encoding,
    pub actions: Vec<Action>,
    pub blocks: Vec<Block>,
    /// Each from its `---`, if it has one.
    pub documents: Vec<Range<usize>>,
}

pub struct Action {
    pub span: Range<usize>,
    /// Without the braces, and the white space and dashes inside them.
    pub code: Range<usize>,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Prints,
    Assigns,
    Comment,
    /// It opens, divides or ends a block.
    Control,
}

/// An `if`, `with`, `range` or `define`.
pub struct Block {
    pub span: Range<usize>,
    /// The positions of the action that opens it, and of each `else`.
    pub arms: Vec<usize>,
    pub end: usize,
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
pub struct Line {
    pub span: Range<usize>,
    /// The YAML keys that it stands under, with its own last.
    pub keys: Vec<String>,
    /// Where its own key starts, and what follows the colon.
    pub entry: Option<(usize, Range<usize>)>,
}

impl Line {
    pub fn is(&self, keys: &[&str]) -> bool {
        self.entry.is_some() && self.keys == keys
    }

    pub fn is_under(&self, keys: &[&str]) -> bool {
        self.keys.get(..keys.len()).is_some_and(|own| own == keys)
    }
}

/// The chart's own templates and helpers. A subchart's are not for this chart to change.
pub fn own_templates(files: &Files) -> Vec<Template> {
    let own = files.files.iter().filter(|(path, _)| path.starts_with("templates/"));
    let decoded = own.filter_map(|(path, file)| Some((path, file, yaml::decode(path, file.bytes.to_vec()).ok()?)));
    let written = decoded.filter(|(_, _, (text, _))| !crate::chart::is_generated(text));
    written.map(|(path, file, (text, encoding))| Template::new(path, &file.shown, text, encoding)).collect()
}

impl Template {
    pub fn new(path: &str, shown: &str, text: String, encoding: Encoding) -> Self {
        let (mut actions, mut blocks, mut open, mut position) = (Vec::new(), Vec::new(), Vec::<Block>::new(), 0);
        while let Some(start) = text[position..].find("{{").map(|offset| position + offset) {
            position = action_end(&text, start);
            let inside = text[start + 2..position].trim_end_matches("}}");
            let code = inside.strip_prefix('-').filter(|rest| rest.starts_with(char::is_whitespace)).unwrap_or(inside);
            let from = start + 2 + inside.len() - code.trim_start().len();
            let code = code.strip_suffix('-').unwrap_or(code).trim();
            let (index, span) = (actions.len(), start..position);
            let role = match (first_word(code), open.last_mut()) {
                ("if" | "with" | "range" | "define" | "block", _) => {
                    open.push(Block { span: span.clone(), arms: vec![index], end: index });
                    Role::Control
                }
                ("else", Some(block)) => {
                    block.arms.push(index);
                    Role::Control
                }
                ("end", Some(_)) => {
                    blocks.extend(open.pop().map(|block| Block {
                        span: block.span.start..position,
                        end: index,
                        ..block
                    }));
                    Role::Control
                }
                _ if code.starts_with("/*") => Role::Comment,
                _ if assignment(code).is_some() => Role::Assigns,
                _ => Role::Prints,
            };
            actions.push(Action { span, code: from..from + code.len(), role });
        }
        blocks.sort_by_key(|block| block.span.start);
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

    /// Where each line starts that starts with `word`, outside actions and definitions.
    pub fn starts_of(&self, word: &str) -> Vec<usize> {
        let found = self.text.match_indices(word).map(|(start, _)| start);
        let at_margin = found.filter(|start| *start == 0 || self.text[..*start].ends_with('\n'));
        at_margin.filter(|start| self.action_at(*start).is_none() && self.definition_at(*start).is_none()).collect()
    }

    pub fn document_at(&self, offset: usize) -> usize {
        self.documents.partition_point(|document| document.end <= offset)
    }

    fn action_at(&self, offset: usize) -> Option<&Action> {
        let next = self.actions.partition_point(|action| action.span.end <= offset);
        self.actions.get(next).filter(|action| action.span.start <= offset)
    }

    pub fn actions_in(&self, span: &Range<usize>) -> &[Action] {
        let before = |offset| self.actions.partition_point(|action| action.span.start < offset);
        &self.actions[before(span.start)..before(span.end)]
    }

    pub fn code(&self, action: &Action) -> &str {
        &self.text[action.code.clone()]
    }

    pub fn arm(&self, action: usize) -> Arm<'_> {
        let code = self.code(&self.actions[action]);
        let code = code.strip_prefix("else").unwrap_or(code).trim_start();
        let keyword = first_word(code);
        Arm { action, keyword, pipeline: code[keyword.len()..].trim_start() }
    }

    pub fn is_definition(&self, block: &Block) -> bool {
        matches!(self.arm(block.arms[0]).keyword, "define" | "block")
    }

    pub fn definition_at(&self, offset: usize) -> Option<&Block> {
        self.blocks_at(offset).find(|block| self.is_definition(block))
    }

    /// Between the actions that open and end it.
    pub fn body(&self, block: &Block) -> Range<usize> {
        self.actions[block.arms[0]].span.end..self.actions[block.end].span.start
    }

    /// The outermost first.
    pub fn blocks_at(&self, offset: usize) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(move |block| self.body(block).contains(&offset))
    }

    /// The arms that decide whether `offset` is reached, each with whether its pipeline must be true.
    pub fn arms_at(&self, offset: usize) -> Vec<(Arm<'_>, bool)> {
        let mut arms = Vec::new();
        for block in self.blocks_at(offset).filter(|block| !self.is_definition(block)) {
            let passed = block.arms.partition_point(|arm| self.actions[*arm].span.start <= offset);
            // The pipeline of an `else if` is itself not under that arm.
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

    /// The lines of `span` that print something. A line with only an action stands under the keys above it, unless
    /// the action says how far it indents.
    pub fn lines(&self, span: &Range<usize>) -> Vec<Line> {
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
            lines.push(Line { span, keys: keys.iter().map(|(_, key)| key.clone()).collect(), entry });
        }
        lines
    }

    /// Whether `span` has text other than white space, or an action that prints.
    pub fn prints(&self, span: &Range<usize>) -> bool {
        let actions = self.actions_in(span);
        let starts = [span.start].into_iter().chain(actions.iter().map(|action| action.span.end));
        let ends = actions.iter().map(|action| action.span.start).chain([span.end]);
        actions.iter().any(|action| action.role == Role::Prints)
            || starts.zip(ends).any(|(start, end)| start < end && !self.text[start..end].trim().is_empty())
    }
}

fn first_word(code: &str) -> &str {
    code.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or("")
}

/// The variables and the pipeline of `$a := …`, `$a = …` or `$i, $a := …`.
pub fn assignment(code: &str) -> Option<(Vec<&str>, &str)> {
    let (names, pipeline) = code.split_once('=').filter(|_| code.starts_with('$'))?;
    let names: Vec<&str> = names.trim_end_matches(':').split(',').map(str::trim).collect();
    let is_variable = |name: &&str| name.strip_prefix('$').is_some_and(|rest| rest.chars().all(is_in_word));
    names.iter().all(is_variable).then(|| (names, pipeline.trim()))
}

pub fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The number after `indent` or `nindent`.
pub fn indent_of(code: &str) -> Option<usize> {
    code.rsplit_once("indent ")?.1.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// The key and the value of a line like `key: value`.
fn key_of(content: &str) -> Option<(&str, &str)> {
    let (key, value) = content.split_once(':')?;
    let key = key.trim_end().trim_matches(['"', '\'']);
    let is_plain = !key.is_empty() && key.chars().all(|c| is_in_word(c) || "-./".contains(c));
    (is_plain && (value.is_empty() || value.starts_with([' ', '\t']) || value.starts_with("{{")))
        .then(|| (key, value.trim_start()))
}
