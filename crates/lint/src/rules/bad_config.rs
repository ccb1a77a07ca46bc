use crate::{Rule, Severity};

pub static RULE: Rule = Rule {
    name: "bad-config",
    severity: Severity::Error,
    summary: "A `Teardown` or `ReleaseJanitor` config that does not load.",
    explanation: "\
        No hooks can be generated from it, so those beside it are missing or out of date. `lint` exits 2, and its
        message is the one that `chart` or `render` would give.",
    faulty: "predelete: []",
    fixed: "preDelete: []",
};
