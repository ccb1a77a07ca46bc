//! What a hook needs of the release's running pods.

use kube::{helm::Event, selector};
use kube_core::SelectorExt;
use script::{FailureEffect, Place};
use yaml::Node;

use crate::{
    Finding, Severity,
    model::{HookRun, InputObject, Model},
    needs::goes_with_release,
};

/// Finds a call to one of the release's Services.
pub fn service<'t>(model: &Model<'_, 't>, run: &HookRun<'t>) -> Option<Finding<'t>> {
    let called = run.trace.hosts.iter().map(|call| (call.host.as_str(), call.at.clone(), call.on_failure));
    // What a program does with an address that it is given is not known.
    let given = addresses(run).map(|(host, node)| (host, Place::from(node), FailureEffect::Handled));
    called.chain(given).find_map(|(host, at, on_failure)| {
        let (service, job) = (service_at(model, run, host)?, run.job.title());
        let is_fatal = on_failure == FailureEffect::Fails && run.is_awaited();
        let (severity, message, help) = match (run.event, is_fatal) {
            (Event::PreDelete, false) => return None,
            (Event::PreDelete, true) => (
                Severity::Info,
                format!("a release that is down cannot be uninstalled, since {job} calls {}", service.title()),
                "let the call fail, if the uninstall can do without it",
            ),
            (Event::PostDelete, _) => (
                if is_fatal { Severity::Error } else { Severity::Warning },
                format!("{} is gone when the post-delete {job} calls it", service.title()),
                "make the call at pre-delete",
            ),
        };
        let finding = Finding::new(severity, &run.job, message).at(at, "needed here").also_on(service);
        Some(finding.related(service.node.at("metadata.name"), "belongs to the release").help(help))
    })
}

/// The hosts of the URLs, and of the `host:port`s, in the arguments and variables of a pod that runs its own program.
fn addresses<'t>(run: &HookRun<'t>) -> impl Iterator<Item = (&'t str, Node<'t>)> {
    let is_unfollowed = !run.trace.unfollowed.is_empty();
    let texts = run.pod.containers().filter(move |_| is_unfollowed).flat_map(|container| {
        let variables = container.get("env").items().map(|variable| variable.get("value"));
        container.get("command").items().chain(container.get("args").items()).chain(variables)
    });
    let host_in = |word: &'t str| {
        let (has_scheme, rest) = word.split_once("://").map_or((false, word), |(_, rest)| (true, rest));
        let authority = rest.split('/').next()?.rsplit('@').next()?;
        let (host, port) = authority.split_once(':').unwrap_or((authority, ""));
        (has_scheme || port.parse::<u16>().is_ok() || host.contains(".svc")).then_some(host)
    };
    texts.flat_map(move |node| {
        let words = node.str().split(|c: char| c.is_whitespace() || "=\"',".contains(c));
        words.filter_map(host_in).map(move |host| (host, node))
    })
}

fn service_at<'m, 't>(model: &'m Model<'_, 't>, run: &HookRun<'t>, host: &str) -> Option<&'m InputObject<'t>> {
    let (name, namespace) = match host.split('.').collect::<Vec<_>>()[..] {
        [name] => (name, run.namespace.as_str()),
        [name, namespace] | [name, namespace, "svc", ..] => (name, namespace),
        _ => return None,
    };
    let position = model.positions("Service", name, namespace).next()?;
    Some(&model.objects[position]).filter(|service| goes_with_release(model, service))
}

/// Finds a post-delete pod that waits for a scheduler which the release runs.
pub fn scheduler<'t>(model: &Model<'_, 't>, run: &HookRun<'t>) -> Option<Finding<'t>> {
    let field = run.pod.spec.get("schedulerName");
    let name =
        field.text().filter(|name| run.event == Event::PostDelete && !matches!(*name, "" | "default-scheduler"))?;
    // A scheduler gets its name from a flag or from its configuration.
    let has_flag = |workload: &&InputObject<'t>| workload.node.mentions(&format!("scheduler-name={name}"));
    let maps = model.of_kind("ConfigMap", None).into_iter().map(|position| &model.objects[position]);
    let configured = maps.filter(|map| map.node.get("data").mentions(&format!("schedulerName: {name}")));
    let mut sources = model.workloads().map(|(workload, _)| workload).filter(has_flag).chain(configured);
    let source = sources.find(|source| goes_with_release(model, source))?;
    let message = format!("{} may never be scheduled: its scheduler is deleted with the release", run.job.title());
    let finding = Finding::new(Severity::Warning, &run.job, message).at(field, "needed here").also_on(source);
    Some(finding.related(source.node.at("metadata.name"), "sets it up").help("leave the pod to the default scheduler"))
}

/// Finds a post-delete pod that must run beside the release's pods.
pub fn neighbour<'t>(model: &Model<'_, 't>, run: &HookRun<'t>) -> Option<Finding<'t>> {
    let terms = run.pod.spec.at("affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution").items();
    terms.filter(|_| run.event == Event::PostDelete).find_map(|term| {
        // The scheduler lets the first pod pass that matches its own term.
        let wanted = selector::read_or_all(term.get("labelSelector")).filter(|own| !own.matches(&run.labels()))?;
        let (workload, _) = model.workloads().find(|(_, pod)| wanted.matches(&pod.labels()))?;
        let message =
            format!("{} may find no node: it must run beside {}, which is gone", run.job.title(), workload.title());
        let finding = Finding::new(Severity::Warning, &run.job, message).at(term, "required here").also_on(workload);
        Some(finding.help("drop the affinity, or run the hook at pre-delete"))
    })
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

    const SERVICE: &str = "{apiVersion: v1, kind: Service, metadata: {name: till}}";

    fn verdicts(case: Case) -> [String; 2] {
        [case.clone(), case.with("pre-delete", "post-delete")].map(|case| {
            let all = case.namespace("shop").verdicts();
            all.iter().filter_map(|own| own.strip_prefix("missing-dependency:")).collect()
        })
    }

    #[test]
    fn a_service() {
        for host in ["till", "till.shop", "till.shop.svc.cluster.local:80"] {
            assert_eq!(verdicts(script(&format!("curl -f http://{host}/a")).plus(SERVICE)), ["info", "error"]);
        }
        assert_eq!(verdicts(script("curl -f http://till || true").plus(SERVICE)), ["", "warning"]);
        assert_eq!(verdicts(script("/cleaner --server=till:80").plus(SERVICE)), ["", "warning"]);
        for text in ["curl -f http://till.example.com", "curl -f http://till.other", "/cleaner till"] {
            assert_eq!(verdicts(script(text).plus(SERVICE)), ["", ""], "{text}");
        }
    }

    #[test]
    fn what_places_or_runs_the_pod() {
        let class = "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: a}}";
        assert_eq!(verdicts(hook().pod("runtimeClassName: a")), ["", ""]);
        assert_eq!(verdicts(hook().pod("runtimeClassName: a").plus(class)), ["info", "error"]);
        let scheduler = format!("{DEPLOYMENT}containers: [{{args: [--scheduler-name=a]}}]");
        assert_eq!(verdicts(hook().pod("schedulerName: a").plus(&scheduler)), ["", "warning"]);
        let term = "requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {a: b}}}]";
        let labelled = DEPLOYMENT.replace("template:", "template:\n    metadata: {labels: {a: b}}");
        assert_eq!(
            verdicts(hook().pod(&format!("affinity: {{podAffinity: {{{term}}}}}")).plus(&labelled)),
            ["", "warning"]
        );
    }
}
