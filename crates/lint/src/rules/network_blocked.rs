use std::collections::HashMap;

use kube::selector;
use kube_core::{Selector, SelectorExt};
use yaml::Node;

use crate::{
    Finding, Rule, Severity,
    index::ByNamespace,
    model::{HookRun, InputObject, Model},
};

pub static RULE: Rule = Rule {
    name: "network-blocked",
    severity: Severity::Warning,
    summary: "The release's NetworkPolicy cuts the hook off from the API server.",
    explanation: "\
        A policy that limits egress also selects the hook's pod, and none lets that pod reach the API server. The
        release's own policies are still there at pre-delete. It is a warning, since a cluster may enforce no
        policies, or have others that let the pod out.

        Give the pod the labels that an allowing policy selects, or give it a policy of its own.",
    faulty: "podSelector: {}\npolicyTypes: [Egress]",
    fixed: "podSelector: {}\npolicyTypes: [Egress]\negress: [{ports: [{port: 443}, {port: 6443}]}]",
};

/// The port of the `kubernetes` Service, and the ports on which distributions run the API server.
const SERVER_PORTS: [i64; 5] = [443, 6443, 7443, 8443, 16443];

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    // Cilium's and Calico's own policy kinds can allow traffic that a NetworkPolicy does not.
    let is_plugin_policy =
        |object: &InputObject<'t>| object.kind.ends_with("NetworkPolicy") && object.group != "networking.k8s.io";
    if model.runs.is_empty() || model.objects.iter().any(is_plugin_policy) {
        return Vec::new();
    }
    let policies = EgressPolicies::of(model);
    let runs = model.runs.iter().filter(|run| needs_the_server(run));
    runs.filter_map(|run| blocked(run, &policies.selecting(model, run))).collect()
}

/// The NetworkPolicies that limit egress. Each is indexed by one label that its pod selector requires, or by `None` if
/// the selector requires no label.
#[derive(Default)]
struct EgressPolicies {
    selectors: HashMap<usize, Selector>,
    by_label: HashMap<Option<(String, String)>, ByNamespace>,
}

impl EgressPolicies {
    fn of(model: &Model<'_, '_>) -> Self {
        let mut policies = Self::default();
        for position in model.of_kind("NetworkPolicy", None) {
            let (policy, spec) = (&model.objects[position], model.objects[position].node.get("spec"));
            let is_about_egress = spec.get("policyTypes").strs().any(|kind| kind == "Egress")
                || (spec.get("policyTypes").items().next().is_none() && spec.get("egress").items().next().is_some());
            let Some(selector) = selector::read_or_all(spec.get("podSelector")).filter(|_| is_about_egress) else {
                continue;
            };
            let labels = spec.at("podSelector.matchLabels").entries().into_iter();
            let keys = labels.map(|(key, value)| Some((key.str().to_owned(), value.str().to_owned())));
            let new_key = keys.min_by_key(|key| policies.by_label.contains_key(key)).flatten();
            policies.by_label.entry(new_key).or_default().add(Some(model.namespace_of(policy)), position);
            policies.selectors.insert(position, selector);
        }
        policies.by_label.values_mut().for_each(ByNamespace::sort);
        policies
    }

    fn selecting<'m, 't>(&self, model: &'m Model<'_, 't>, run: &HookRun<'t>) -> Vec<&'m InputObject<'t>> {
        let labels = run.labels();
        let filed = labels.clone().into_iter().map(Some).chain([None]).filter_map(|key| self.by_label.get(&key));
        let selects = |position: &usize| {
            self.selectors[position].matches(&labels)
                && model.presence(*position, &model.objects[run.job_position], run.event).is_there()
        };
        filed
            .flat_map(|all| all.within(&run.namespace))
            .filter(selects)
            .map(|position| &model.objects[position])
            .collect()
    }
}

fn needs_the_server(run: &HookRun<'_>) -> bool {
    let has_own_program = !run.trace.unfollowed.is_empty() && run.grants.iter().any(|grant| grant.is_direct);
    (has_own_program || run.trace.calls.iter().any(|call| call.uses_account))
        && run.pod.spec.get("hostNetwork").as_bool() != Some(true)
}

fn blocked<'t>(run: &HookRun<'t>, policies: &[&InputObject<'t>]) -> Option<Finding<'t>> {
    let policy = policies.first()?;
    if policies.iter().flat_map(|policy| policy.node.at("spec.egress").items()).any(may_reach_the_server) {
        return None;
    }
    let message = format!("{} cannot reach the API server: {} limits its egress", run.job.title(), policy.title());
    let finding = Finding::new(Severity::Warning, &run.job, message)
        .related(policy.node.at("spec.podSelector"), "selects its pod")
        .also_on(policy);
    Some(finding.help("give its pod the labels that an allowing policy selects, or allow it ports 443 and 6443"))
}

fn may_reach_the_server(rule: Node<'_>) -> bool {
    let is_open = |key: &str, allows: fn(Node<'_>) -> bool| {
        rule.get(key).items().next().is_none() || rule.get(key).items().any(allows)
    };
    let is_its_port = |rule_port: Node<'_>| {
        let first = rule_port.get("port").as_i64();
        let has = |port: &i64| {
            first.is_none_or(|first| (first..=rule_port.get("endPort").as_i64().unwrap_or(first)).contains(port))
        };
        matches!(rule_port.get("protocol").str(), "" | "TCP") && SERVER_PORTS.iter().any(has)
    };
    // The API server is not one of the release's pods, but some network plugins treat it as a pod in another namespace.
    let may_be_the_server = |peer: Node<'_>| {
        let pods = peer.get("podSelector");
        peer.get("ipBlock").exists()
            || (peer.get("namespaceSelector").exists() && (pods.entries().is_empty() || pods.mentions("apiserver")))
    };
    is_open("ports", is_its_port) && is_open("to", may_be_the_server)
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

    fn policy(spec: &str) -> String {
        format!("{{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {{name: a}}, spec: {{{spec}}}}}")
    }

    #[test]
    fn blocked() {
        for spec in [
            "podSelector: {}, policyTypes: [Ingress, Egress]",
            "podSelector: {}, egress: [{ports: [{port: 53, protocol: UDP}, {port: 53}]}]",
            "podSelector: {matchLabels: {job-name: cleanup}}, egress: [{to: [{podSelector: {}}]}]",
            "egress: [{to: [{namespaceSelector: {}, podSelector: {matchLabels: {k8s-app: kube-dns}}}]}]",
        ] {
            hook().plus(&policy(spec)).finds("network-blocked:warning").with("pre-delete", "post-delete").finds("");
        }
    }

    #[test]
    fn open() {
        let denied = || hook().plus(&policy("podSelector: {}, policyTypes: [Egress]"));
        for rule in [
            "{}",
            "{ports: [{port: 6443}]}",
            "{ports: [{port: 1, endPort: 1024}]}",
            "{to: [{ipBlock: {cidr: 10.0.0.1/32}}]}",
        ] {
            denied().plus(&policy(&format!("podSelector: {{}}, egress: [{rule}]"))).finds("");
        }
        hook().plus(&policy("podSelector: {}, policyTypes: [Ingress]")).finds("");
        hook().plus(&policy("podSelector: {matchLabels: {app: web}}, policyTypes: [Egress]")).finds("");
        denied().plus("{apiVersion: cilium.io/v2, kind: CiliumNetworkPolicy, metadata: {name: a}}").finds("");
        denied().container("command: [sleep, '1']").finds("");
    }
}
