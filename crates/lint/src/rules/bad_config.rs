use crate::{Rule, Severity};

pub static RULE: Rule = Rule {
    name: "bad-config",
    severity: Severity::Error,
    summary: "A `Teardown` or `ReleaseJanitor` config that does not load, or a `Teardown` under kustomize's `generators`.",
    explanation: "\
        No hooks can be generated from it, so those beside it are missing or out of date, and `lint` exits 2.

        kustomize gives a generator none of the resources, and renames its Jobs afterwards. List the config under
        `transformers`.",
    faulty: "predelete: []",
    fixed: "preDelete: []",
};
