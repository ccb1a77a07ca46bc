//! How a script as a whole deals with failures.

use crate::ast::{PartKind, Statement, StatementKind, may_leave_with_error};

#[derive(Default)]
pub struct ErrorHandling {
    /// The script has a statement that could turn a recorded failure into a non-zero exit code.
    pub can_fail_later: bool,
    pub reads_pipe_status: bool,
    /// The script runs `shopt -s lastpipe`, so the last command of a pipe is in no subshell.
    pub sets_lastpipe: bool,
    /// The script runs `wait PID`, and so gets the status of a background command.
    pub waits_by_id: bool,
    /// The script compares some text with kubectl's "not found" message.
    pub looks_for_not_found: bool,
}

impl ErrorHandling {
    pub fn of(block: &[Statement]) -> Self {
        let holds =
            |predicate: fn(&Statement) -> bool| block.iter().any(|own| own.contains(&mut |inner| predicate(inner)));
        Self {
            can_fail_later: holds(|inner| may_leave_with_error(inner, "exit") || may_leave_with_error(inner, "return"))
                || ends_in_a_test(block),
            reads_pipe_status: holds(|inner| inner.reads(&|name| name == "PIPESTATUS")),
            sets_lastpipe: holds(|inner| {
                let has = |text: &str| inner.words().iter().any(|word| word.literal() == Some(text));
                inner.name() == Some("shopt") && has("-s") && has("lastpipe")
            }),
            waits_by_id: holds(|inner| inner.name() == Some("wait") && inner.words().len() > 1),
            looks_for_not_found: holds(|inner| {
                let compares = is_test(inner) || matches!(inner.name(), Some("grep" | "egrep"));
                (compares || matches!(inner.kind, StatementKind::Case { .. }))
                    && inner.own_words().any(|word| word.has(&says_not_found))
            }),
        }
    }
}

pub fn is_test(statement: &Statement) -> bool {
    matches!(statement.name(), Some("[" | "test"))
        || matches!(statement.kind, StatementKind::Test(_) | StatementKind::Arithmetic { .. })
}

pub fn ends_in_a_test(block: &[Statement]) -> bool {
    block.last().is_some_and(may_end_in_a_test)
}

fn may_end_in_a_test(statement: &Statement) -> bool {
    match &statement.kind {
        StatementKind::Or(_, right) => may_end_in_a_test(right),
        StatementKind::And(left, right) => may_end_in_a_test(left) || may_end_in_a_test(right),
        StatementKind::Group(block) | StatementKind::Subshell(block) | StatementKind::Pipe(block) => {
            ends_in_a_test(block)
        }
        _ => is_test(statement),
    }
}

fn says_not_found(piece: &PartKind) -> bool {
    matches!(piece, PartKind::Text(text) if text.to_lowercase().replace(' ', "").contains("notfound"))
}

/// Whether the block's only way out is a last `exit` with a number other than 0.
pub fn always_exits_with_error(block: &[Statement]) -> bool {
    let Some((last, earlier)) = block.split_last() else { return false };
    let code = last.words().get(1).and_then(|word| word.literal()?.parse::<u8>().ok());
    let mut jumps = |inner: &Statement| matches!(inner.name(), Some("exit" | "return" | "break" | "continue"));
    last.name() == Some("exit") && code > Some(0) && !earlier.iter().any(|own| own.contains(&mut jumps))
}
