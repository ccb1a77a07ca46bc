use crate::{Rule, Severity};

pub static RULE: Rule = Rule {
    name: "bad-config",
    severity: Severity::Error,
    summary: "A `Teardown` or `ReleaseJanitor` config that does not load, or a `Teardown` under kustomize's `generators`.",
    explanation: "\
        No hooks can be generated from it, so those beside it are missing or out of date. `lint` exits 2, and its
        message is the one that `chart` or `render` would give.

        kustomize gives a generator none of the resources, so the steps that are made from them are lost. It also
        renames a generator's Jobs afterwards, and those then refuse to run. List the config under `transformers`.",
    faulty: "predelete: []",
    fixed: "preDelete: []",
};
