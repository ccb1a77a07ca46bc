//! The actions of a Go template, and the blocks that they form.

use std::ops::Range;

pub struct TemplateAction {
    pub span: Range<usize>,
    /// The span without the braces, and without the white space and trim markers inside them.
    pub code: Range<usize>,
    pub role: ActionRole,
    /// How many blocks are open after this action.
    pub depth: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ActionRole {
    Prints,
    Assigns,
    Comment,
    /// The action opens, divides or ends a block.
    Control,
}

/// An `if`, `with`, `range` or `define`.
pub struct TemplateBlock {
    pub span: Range<usize>,
    /// The indexes of the action that opens the block, and of each `else`.
    pub arms: Vec<usize>,
    pub end: usize,
}

/// The number after `indent` or `nindent`.
pub fn indent_of(code: &str) -> Option<usize> {
    code.rsplit_once("indent ")?.1.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// The template's actions and blocks, each sorted by start offset.
pub fn scan(text: &str) -> (Vec<TemplateAction>, Vec<TemplateBlock>) {
    let (mut actions, mut blocks, mut open, mut position) = (Vec::new(), Vec::new(), Vec::<TemplateBlock>::new(), 0);
    while let Some(start) = text[position..].find("{{").map(|offset| position + offset) {
        position = action_end(text, start);
        let (index, span) = (actions.len(), start..position);
        let code = code_in(text, &span);
        let role = match (first_word(&text[code.clone()]), open.last_mut()) {
            ("if" | "with" | "range" | "define" | "block", _) => {
                open.push(TemplateBlock { span: span.clone(), arms: vec![index], end: index });
                ActionRole::Control
            }
            ("else", Some(block)) => {
                block.arms.push(index);
                ActionRole::Control
            }
            ("end", Some(_)) => {
                blocks.extend(open.pop().map(|block| TemplateBlock {
                    span: block.span.start..position,
                    end: index,
                    ..block
                }));
                ActionRole::Control
            }
            _ if text[code.clone()].starts_with("/*") => ActionRole::Comment,
            _ if assignment(&text[code.clone()]).is_some() => ActionRole::Assigns,
            _ => ActionRole::Prints,
        };
        actions.push(TemplateAction { span, code, role, depth: open.len() });
    }
    blocks.sort_by_key(|block| block.span.start);
    (actions, blocks)
}

/// The end of the action that starts at `start`. Strings and comments within an action may contain `}}`.
fn action_end(text: &str, start: usize) -> usize {
    let (bytes, mut index) = (text.as_bytes(), start + 2);
    while index < bytes.len() && !bytes[index..].starts_with(b"}}") {
        let closer: &[u8] = match &bytes[index..] {
            [b'/', b'*', ..] => b"*/",
            [b'"', ..] => b"\"",
            [b'`', ..] => b"`",
            _ => b"",
        };
        index += 1;
        while !closer.is_empty() && index < bytes.len() && !bytes[index..].starts_with(closer) {
            index += if closer == b"\"" && bytes[index] == b'\\' { 2 } else { 1 };
        }
        index += closer.len();
    }
    text.len().min(index + 2)
}

fn code_in(text: &str, action: &Range<usize>) -> Range<usize> {
    let inside = text[action.start + 2..action.end].trim_end_matches("}}");
    let code =
        inside.strip_prefix('-').filter(|rest| rest.starts_with(char::is_whitespace)).unwrap_or(inside).trim_start();
    let start = action.start + 2 + inside.len() - code.len();
    start..start + code.strip_suffix('-').unwrap_or(code).trim_end().len()
}

pub fn first_word(code: &str) -> &str {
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
