//! What the linter can tell from the variables and functions of a generated script.

/// The function that a step with `onError: continue` ends in when it fails.
pub const PASS_OVER: &str = "pass_over_error";

/// The type whose objects the current step waits to see gone, and whether it goes on once its time is up.
pub fn awaited<'v>(variable: &dyn Fn(&str) -> Option<&'v str>) -> Option<(&'v str, bool)> {
    let waits = matches!(variable("action")?, "delete" | "await") && variable("no_wait").is_none();
    waits.then_some((variable("type")?, variable("on_timeout") == Some("go_on")))
}
