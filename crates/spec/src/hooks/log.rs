//! The lines of a Job's log that other commands act on. Hooks that are stored in clusters go on printing them, whatever
//! a later runtime prints.

/// How a Job that succeeded has ended.
pub enum Outcome {
    Complete,
    Unfinished,
    /// A guard has kept the steps from all or some of their objects.
    Skipped,
}

impl Outcome {
    pub fn of(line: &str) -> Option<Self> {
        let endings = [
            ("Teardown complete", Self::Complete),
            ("Teardown done", Self::Complete),
            ("Teardown ended", Self::Unfinished),
            ("Teardown skipped", Self::Skipped),
            ("Teardown held back", Self::Skipped),
        ];
        endings.into_iter().find(|(start, _)| line.starts_with(start)).map(|(_, outcome)| outcome)
    }
}

/// What a dry run says that a real one would do.
pub enum DryRunLine<'l> {
    /// With the guard's reason.
    Skip(&'l str),
    /// The verb is as in "deletes", and the path as in `NAMESPACE/NAME`. If an object is spared for another
    /// reason than a keep mark, that follows in brackets.
    Object { verb: &'l str, kind: &'l str, path: &'l str },
}

impl<'l> DryRunLine<'l> {
    pub fn of(line: &'l str) -> Option<Self> {
        let (verb, rest) = line.strip_prefix("would ")?.split_once(": ")?;
        let verb = match verb {
            "skip" => return Some(Self::Skip(rest)),
            "delete" => "deletes",
            "patch" | "edit" => "changes",
            "await" => "awaits",
            "keep" => "keeps",
            "stop at" => "stops at",
            other => other,
        };
        rest.split_once(' ').map(|(kind, path)| Self::Object { verb, kind, path })
    }
}
