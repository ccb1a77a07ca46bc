//! Quotas and limit ranges that refuse a hook's pod.

use yaml::Node;

use crate::{
    Finding, Severity,
    model::{HookRun, InputObject, Model},
    pod::Pod,
    resources::{Quantity, ResourceRequirement},
};

/// A quota on one of these resources refuses a pod that sets no request or limit for the resource.
const COMPUTE: [&str; 2] = ["cpu", "memory"];

/// The resources on which every container of every workload has a limit.
pub fn limited_by_all(workloads: &[(&InputObject<'_>, Pod<'_>)]) -> Vec<&'static str> {
    let is_limited = |resource: &&str| {
        let mut containers = workloads.iter().flat_map(|(_, pod)| pod.containers()).peekable();
        containers.peek().is_some() && containers.all(|own| ResourceRequirement::of(own, resource, &[]).limit.is_some())
    };
    COMPUTE.into_iter().filter(is_limited).collect()
}

pub fn check<'t>(model: &Model<'_, 't>, run: &HookRun<'t>, limited_by_all: &[&str]) -> Option<Finding<'t>> {
    let items = model.present_in_namespace(run, "LimitRange").flat_map(|range| range.node.at("spec.limits").items());
    let (of_containers, others): (Vec<_>, Vec<_>) = items.partition(|item| item.get("type").str() == "Container");
    let budget = ResourceCheck { run, ranges: of_containers };
    let of_pods = others.into_iter().filter(|item| item.get("type").str() == "Pod");
    let mut quotas = model.present_in_namespace(run, "ResourceQuota").filter(|quota| applies(quota, run));
    let refusal = (run.pod.containers().find_map(|container| budget.outside_range(container)))
        .or_else(|| of_pods.into_iter().find_map(|range| budget.above_pod_range(range)))
        .or_else(|| quotas.find_map(|quota| budget.against_quota(quota)));
    match refusal {
        Some((node, reason)) => {
            let message = format!("{}: the pod of {} is refused, since {reason}", run.consequence(), run.job.title());
            let finding = Finding::new(Severity::Error, &run.job, message).related(node, "set here");
            Some(finding.help("give its containers `resources` that the namespace allows"))
        }
        // One cause for all Jobs: the chart does not pass its limits to them.
        None => Some(budget.without_limit(limited_by_all)?.caused_everywhere_by("no limits")),
    }
}

/// Whether `quota` surely applies to the run's pod. A quota with any other scope may apply only to other pods.
fn applies(quota: &InputObject<'_>, run: &HookRun<'_>) -> bool {
    let own = if run.pod.spec.get("activeDeadlineSeconds").exists() { "Terminating" } else { "NotTerminating" };
    quota.node.at("spec.scopes").strs().all(|scope| scope == own) && !quota.node.at("spec.scopeSelector").is_mapping()
}

struct ResourceCheck<'r, 't> {
    run: &'r HookRun<'t>,
    ranges: Vec<Node<'t>>,
}

/// The setting that refuses the pod, and why.
type ResourceRefusal<'t> = Option<(Node<'t>, String)>;

impl<'t> ResourceCheck<'_, 't> {
    fn outside_range(&self, container: Node<'t>) -> ResourceRefusal<'t> {
        COMPUTE.into_iter().chain(["ephemeral-storage"]).find_map(|resource| {
            let ResourceRequirement { request, limit } = ResourceRequirement::of(container, resource, &self.ranges);
            let bounds =
                |key: &'static str| self.ranges.iter().filter_map(move |own| Quantity::of(own.get(key).get(resource)));
            let beyond = |own: Quantity<'t>, side: &str, bound: Quantity<'t>| {
                (bound.node, format!("its {} of {resource} is {side} {}", own.node.str(), bound.node.str()))
            };
            let above_most = limit.and_then(|own| {
                bounds("max")
                    .find(|most| own.value > most.value)
                    .map(|most| beyond(own, "above the LimitRange's", most))
            });
            let below_least = request.and_then(|own| {
                bounds("min")
                    .find(|least| own.value < least.value)
                    .map(|least| beyond(own, "below the LimitRange's", least))
            });
            let has_own_limit = ResourceRequirement::of(container, resource, &[]).limit.is_some();
            let above_default = (request.zip(limit).filter(|(own, most)| !has_own_limit && own.value > most.value))
                .map(|(own, most)| beyond(own, "above the LimitRange's default limit of", most));
            let too_far_apart = request.zip(limit).and_then(|(request, limit)| {
                let ratio = limit.value as f64 / request.value as f64;
                let most = bounds("maxLimitRequestRatio").find(|most| ratio > most.value as f64 / 1e9)?;
                Some((most.node, format!("its limit on {resource} is more than {} times its request", most.node.str())))
            });
            above_most.or(below_least).or(above_default).or(too_far_apart)
        })
    }

    /// The sum of the requests, or the limits, of the pod's containers. `None` if a container sets none.
    fn total(&self, resource: &str, is_limit: bool) -> Option<u128> {
        let of_pod = ResourceRequirement::of(self.run.pod.spec, resource, &[]);
        if let Some(own) = if is_limit { of_pod.limit } else { of_pod.request } {
            return Some(own.value);
        }
        let amounts = |key: &str| -> Option<Vec<u128>> {
            let demands =
                self.run.pod.spec.get(key).items().map(|own| ResourceRequirement::of(own, resource, &self.ranges));
            demands.map(|own| Some(if is_limit { own.limit } else { own.request }?.value)).collect()
        };
        let sum = amounts("containers")?.into_iter().fold(0, u128::saturating_add);
        Some(amounts("initContainers")?.into_iter().fold(sum, u128::max))
    }

    fn above_pod_range(&self, range: Node<'t>) -> ResourceRefusal<'t> {
        COMPUTE.into_iter().find_map(|resource| {
            let most = Quantity::of(range.get("max").get(resource))?;
            let reason = || format!("the LimitRange wants a limit on its {resource} of at most {}", most.node.str());
            self.total(resource, true).is_none_or(|total| total > most.value).then(|| (most.node, reason()))
        })
    }

    fn against_quota(&self, quota: &InputObject<'t>) -> ResourceRefusal<'t> {
        quota.node.at("spec.hard").entries().into_iter().find_map(|(key, hard)| {
            let (side, resource) = key.str().split_once('.').unwrap_or(("requests", key.str()));
            let wanted = match key.str() {
                "pods" | "count/pods" => Some(1),
                "count/jobs.batch" if self.run.job.kind == "Job" => Some(1),
                _ if COMPUTE.contains(&resource) => self.total(resource, side == "limits"),
                _ => return None,
            };
            let reason = match wanted {
                None => format!("{} is on {}, which a container does not set", quota.title(), key.str()),
                Some(wanted) if wanted > Quantity::of(hard)?.value => {
                    format!("{} has too little {}", quota.title(), key.str())
                }
                Some(_) => return None,
            };
            Some((hard, reason))
        })
    }

    fn without_limit(&self, limited_by_all: &[&str]) -> Option<Finding<'t>> {
        let job = &self.run.job;
        let resource = limited_by_all.iter().find(|resource| self.total(resource, true).is_none())?;
        let message = format!(
            "a quota that admits the workloads can refuse {}: unlike them, it sets no limit on {resource}",
            job.title()
        );
        // Only a chart that limits both looks as if it were written for a quota.
        let is_likely = limited_by_all == COMPUTE && COMPUTE.iter().all(|own| self.total(own, true).is_none());
        let finding = Finding::new(if is_likely { Severity::Warning } else { Severity::Info }, job, message)
            .at(self.run.pod.spec.get("containers"), "here");
        Some(finding.help("give its containers `resources.limits`"))
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

    const ERROR: &str = "unschedulable:error";

    fn under(kind: &str, spec: &str, resources: &str) -> Case {
        hook().with("command:", &format!("resources: {{{resources}}}\n        command:")).plus(&object(kind, spec))
    }

    fn object(kind: &str, spec: &str) -> String {
        format!("{{apiVersion: v1, kind: {kind}, metadata: {{name: a}}, spec: {{{spec}}}}}")
    }

    #[test]
    fn quotas() {
        let quota = |hard: &str, resources: &str| under("ResourceQuota", &format!("hard: {{{hard}}}"), resources);
        quota("limits.cpu: 8", "requests: {cpu: 1}").finds(ERROR).with("pre-delete", "post-delete").finds("");
        quota("memory: 1Gi", "").finds(ERROR);
        quota("requests.memory: 1Gi", "limits: {memory: 2Gi}").finds(ERROR);
        quota("pods: 0", "").finds(ERROR);
        quota("requests.memory: 1Gi, pods: 5, requests.storage: 1Gi", "limits: {memory: 1Gi}").finds("");
        quota("limits.cpu: 8", "")
            .plus(&object("LimitRange", "limits: [{type: Container, default: {cpu: 1}}]"))
            .finds("");
        under("ResourceQuota", "hard: {limits.cpu: 8}, scopes: [Terminating]", "").finds("");
    }

    #[test]
    fn limit_ranges() {
        let range =
            |item: &str, resources: &str| under("LimitRange", &format!("limits: [{{type: {item}}}]"), resources);
        range("Container, max: {memory: 256Mi}", "limits: {memory: 512Mi}").finds(ERROR);
        range("Container, max: {memory: 256Mi}", "").finds("");
        range("Container, min: {cpu: 100m}", "requests: {cpu: 10m}").finds(ERROR);
        range("Container, default: {cpu: 100m}", "requests: {cpu: 1}").finds(ERROR);
        range("Container, maxLimitRequestRatio: {cpu: 4}", "requests: {cpu: 10m}, limits: {cpu: 1}").finds(ERROR);
        range("Container, maxLimitRequestRatio: {cpu: 4}", "requests: {cpu: 250m}, limits: {cpu: 1}").finds("");
        range("Pod, max: {cpu: 1}", "limits: {cpu: 2}").finds(ERROR);
        range("Pod, max: {cpu: 1}", "").finds(ERROR).pod("resources: {limits: {cpu: 1}}").finds("");
    }

    #[test]
    fn only_the_hook_has_no_limits() {
        let limited =
            hook().plus(&format!("{DEPLOYMENT}containers: [{{resources: {{limits: {{cpu: 1, memory: 1Gi}}}}}}]"));
        limited.clone().with("cpu: 1, ", "").finds("unschedulable:info");
        limited.finds("unschedulable:warning").plus(&format!("{DEPLOYMENT}containers: [{{name: a}}]")).finds("");
    }
}
