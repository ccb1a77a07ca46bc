//! What a command's failure does to its container.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureEffect {
    /// The container fails.
    Fails,
    /// The script checks the status, and can act on the failure.
    Handled,
    /// The failure cannot reach the container's exit code.
    Lost(LossReason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LossReason {
    /// `|| true`
    OrElse,
    /// Another command follows, and `set -e` is off.
    NoErrexit,
    /// Left of `&&`, where `set -e` does not apply.
    AndList,
    /// Left of a pipe, without `pipefail`.
    Pipe,
    /// In a `$(...)` whose status is dropped.
    Substitution,
    /// Noted in a variable of a subshell, such as a stage of a pipe, which ends without looking at it.
    Subshell,
    /// In the condition of an `if` whose branches do not fail.
    Condition,
    /// In the background, with nothing that waits for the status.
    Background,
    /// `trap "exit 0" EXIT`
    Trap,
    /// curl exits 0 on an HTTP error.
    NoFailFlag,
}
