use crate::{Rule, Severity};

pub static RULE: Rule = Rule {
    name: "not-rendered",
    severity: Severity::Error,
    summary: "A chart that may have delete hooks, and that Helm cannot render.",
    explanation: "\
        Its hooks were not checked, so `lint` exits 2. Give the chart its values, release name or API versions, with
        flags or in `.krm-teardown.yaml`.",
    faulty: "charts: {}",
    fixed: "charts: {packages/shop: {values: [ci/shop.yaml]}}",
};
