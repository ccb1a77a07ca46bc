//! Commands that are broken over lines without a backslash.

use std::ops::Range;

use kube::{
    kubectl::{
        UNKNOWN,
        arguments::Arguments,
        requests,
        requests::{Reading, SUBCOMMANDS},
    },
    types::Types,
};

use crate::{
    ast::{Statement, StatementKind},
    programs,
};

pub struct SplitCommand {
    /// The command's first line.
    pub head: Range<usize>,
    /// The line breaks, with the white space around them, between the command's lines.
    pub gaps: Vec<Range<usize>>,
}

pub fn find(block: &[Statement], text: &str) -> Vec<SplitCommand> {
    let mut functions = Vec::new();
    collect_functions(block, &mut functions);
    let mut splits = Vec::new();
    search(block, text, &functions, &mut splits);
    splits
}

/// The script as its author meant it, with every offset unchanged.
pub fn joined(text: &str, splits: &[SplitCommand]) -> String {
    let mut text = text.to_owned();
    for gap in splits.iter().flat_map(|split| &split.gaps) {
        text.replace_range(gap.clone(), &" ".repeat(gap.len()));
    }
    text
}

fn collect_functions<'s>(block: &'s [Statement], names: &mut Vec<&'s str>) {
    for statement in block {
        if let StatementKind::Function { name, .. } = &statement.kind {
            names.push(name);
        }
        statement.blocks().into_iter().for_each(|inner| collect_functions(inner, names));
    }
}

/// The simple command at one end of a list or pipeline.
fn end_of(statement: &Statement, is_last: bool) -> &Statement {
    match &statement.kind {
        StatementKind::And(left, right) | StatementKind::Or(left, right) => {
            end_of(if is_last { right } else { left }, is_last)
        }
        StatementKind::Pipe(stages) => (if is_last { stages.last() } else { stages.first() }).unwrap_or(statement),
        _ => statement,
    }
}

/// The line break between two statements. It includes a backslash that fails to continue the line because a space
/// follows.
fn gap(before: &Statement, after: &Statement, text: &str) -> Option<Range<usize>> {
    let end = after.span.start;
    let line = text.get(..end)?.trim_end_matches([' ', '\t']).strip_suffix('\n')?;
    let last_word = end_of(before, true).words().last().map_or(line.len(), |word| word.span.end.min(line.len()));
    let has_comment = line.get(last_word..)?.trim_start_matches([' ', '\t']).starts_with('#');
    let content = (if has_comment { &line[..last_word] } else { line }).trim_end_matches([' ', '\t', '\r']);
    let content = content.strip_suffix('\\').map_or(content, str::trim_end);
    (content.len() <= before.span.end && !content.ends_with([';', '&', '\n'])).then_some(content.len()..end)
}

fn search(block: &[Statement], text: &str, functions: &[&str], splits: &mut Vec<SplitCommand>) {
    let mut index = 0;
    while let Some(statement) = block.get(index) {
        statement.blocks().into_iter().for_each(|inner| search(inner, text, functions, splits));
        let gaps = continuation(&block[index..], text, functions);
        index += 1 + gaps.len().saturating_sub(1);
        if !gaps.is_empty() {
            let head = end_of(statement, true).span.start..gaps[0].start;
            splits.push(SplitCommand { head, gaps });
        }
    }
}

/// The gaps before the lines that belong to the first command of `statements`.
fn continuation(statements: &[Statement], text: &str, functions: &[&str]) -> Vec<Range<usize>> {
    let head = end_of(&statements[0], true);
    let is_kubectl = head.name().is_some_and(programs::is_kubectl);
    let first_word = |statement: &Statement| text.get(statement.words().first()?.span.clone());
    let literal = |word: &crate::ast::Word| {
        word.literal()
            .map_or_else(|| text.get(word.span.clone()).unwrap_or("").replace('$', &UNKNOWN.to_string()), str::to_owned)
    };
    let starts_with_flag =
        |statement: &Statement| first_word(end_of(statement, false)).is_some_and(|word| word.starts_with('-'));
    if head.words().is_empty() || !statements.get(1).is_some_and(|next| is_kubectl || starts_with_flag(next)) {
        return Vec::new();
    }
    let mut words: Vec<String> = head.words()[1..].iter().map(literal).filter(|word| word != " ").collect();
    let is_incomplete = |words: &[String]| {
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        is_kubectl
            && matches!(requests::read(&Arguments::parse(&words), &Types::default(), &|_| None), Reading::Incomplete)
    };
    let (mut gaps, mut certain) = (Vec::new(), 0);
    for pair in statements.windows(2) {
        let next = end_of(&pair[1], false);
        let Some(word) = first_word(next) else { break };
        let is_command = programs::is_known(word) || functions.contains(&word) || word.starts_with(['/', '.']);
        let needs_more = (!is_command || SUBCOMMANDS.contains(&word)) && is_incomplete(&words);
        let Some(gap) = gap(&pair[0], &pair[1], text).filter(|_| needs_more || !is_command) else { break };
        gaps.push(gap);
        // A line with a single word joins the command only after a line that surely belongs to the command.
        if needs_more || starts_with_flag(next) || (certain > 0 && certain + 1 == gaps.len() && next.words().len() == 1)
        {
            certain = gaps.len();
        }
        words.extend(next.words().iter().map(literal));
        if !std::ptr::eq(next, &pair[1]) {
            break;
        }
    }
    gaps.truncate(certain);
    gaps
}
