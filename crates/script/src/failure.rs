//! What a command's failure does to its container.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureEffect {
    /// The container fails.
    Fails,
    /// The script looks at it, and can act on it.
    Handled,
    Lost(LossReason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LossReason {
    /// `|| true`
    OrElse,
    NoErrexit,
    /// Left of `&&`, where `set -e` does not apply.
    AndList,
    Pipe,
    Substitution,
    Condition,
    Background,
    /// `trap "exit 0" EXIT`
    Trap,
    /// curl exits 0 on an HTTP error.
    NoFailFlag,
}
