mod budget;
mod start;

use yaml::Node;

use crate::{
    Finding, Rule, Severity,
    model::{HookRun, InputObject, Model},
    pod::{Image, Pod},
};

pub static RULE: Rule = Rule {
    name: "unschedulable",
    severity: Severity::Warning,
    summary: "A pod that may never start, or never end.",
    explanation: "\
        It is an error where the pod cannot start: the release's ResourceQuota or LimitRange refuses it, it runs as
        user 0 under `runAsNonRoot`, or its image's name is malformed. Under `runAsNonRoot` an image whose user is
        root, or is given by name, needs a numeric `runAsUser`.

        Where every workload of the chart tolerates a taint, selects an OS, has pull secrets or sets limits, the
        hook's pod probably needs the same: pass it the same values. That is info for a taint without a value, and
        for a limit on only one resource. A service mesh's sidecar keeps a Job's pod running after its script has
        ended, so opt out of the injection.",
    faulty: "restartPolicy: Never",
    fixed: "restartPolicy: Never\ntolerations: {{ toJson .Values.tolerations }}",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    if model.runs.is_empty() {
        return Vec::new();
    }
    // A DaemonSet tolerates taints in order to run on every node, so its tolerations say nothing of what a hook needs.
    let workloads: Vec<(&InputObject<'t>, Pod<'t>)> =
        model.workloads().filter(|(object, _)| object.kind != "DaemonSet").collect();
    let is_shared = |toleration: &Node<'t>| {
        keeps_pods_off(*toleration) && workloads.iter().all(|(_, pod)| tolerates(pod, *toleration))
    };
    let shared: Vec<Node<'t>> = workloads
        .first()
        .into_iter()
        .flat_map(|(_, pod)| pod.spec.get("tolerations").items())
        .filter(is_shared)
        .collect();
    let with_secrets: Vec<&Pod<'t>> =
        workloads.iter().map(|(_, pod)| pod).filter(|pod| has_pull_secrets(pod.spec)).collect();
    let private: std::collections::HashSet<&str> =
        with_secrets.iter().flat_map(|pod| pod.containers()).map(|it| Image::of(it).registry()).collect();
    // Any other node selector is a preference, as far as a short script is concerned.
    let of_all = |key: &'static str| {
        let mut labels = workloads.iter().map(|(_, pod)| pod.spec.get("nodeSelector").get(key));
        labels.next().filter(|first| first.exists() && labels.all(|own| own.str() == first.str())).map(|own| (key, own))
    };
    let platform: Vec<_> = ["kubernetes.io/os", "kubernetes.io/arch"].into_iter().filter_map(of_all).collect();
    let limited_by_all = budget::limited_by_all(&model.workloads().collect::<Vec<_>>());

    let mut findings = Vec::new();
    for run in &model.runs {
        findings.extend([start::check(run), budget::check(model, run, &limited_by_all)].into_iter().flatten());
        let finding = |what: &str| Finding::new(Severity::Warning, &run.job, format!("{} {what}", run.job.title()));
        if let Some(toleration) = shared.iter().find(|toleration| !tolerates(&run.pod, **toleration)) {
            let finding = finding("may find no node: it lacks a toleration that every workload has");
            // A taint with a value sets nodes aside for a purpose. One without usually marks a passing state.
            let severity = if toleration.get("value").str().is_empty() { Severity::Info } else { Severity::Warning };
            let finding = Finding { severity, ..finding }.related(*toleration, "tolerated here");
            findings.push(finding.help("give it the same tolerations").caused_everywhere_by("no toleration"));
        }
        if let Some(label) = platform.iter().find(|(key, _)| !chooses_by(&run.pod, key)).map(|(_, label)| *label) {
            let finding = finding("may land on a node that cannot run it: it lacks every workload's node selector");
            findings.push(finding.related(label, "selected here").help("give it the same nodeSelector"));
        }
        let account = run.account().and_then(|account| account.found).map(|(position, _)| model.objects[position].node);
        let needs_secrets = with_secrets.len() == workloads.len()
            || run.pod.containers().any(|it| private.contains(Image::of(it).registry()));
        if let Some(pod) = with_secrets
            .first()
            .filter(|_| needs_secrets && !has_pull_secrets(run.pod.spec) && !account.is_some_and(has_pull_secrets))
        {
            let finding = finding("may fail to pull its image: it lacks the workloads' pull secrets");
            findings.push(
                finding
                    .related(pod.spec.get("imagePullSecrets"), "used here")
                    .help("give it the same imagePullSecrets"),
            );
        }
        if let Some((cause, opt_out)) = sidecar(model, run).filter(|_| run.is_awaited()) {
            findings.push(
                finding("never ends: a mesh's sidecar keeps its pod running")
                    .related(cause, "injected because of this")
                    .help(format!("mark its pod `{opt_out}`")),
            );
        }
    }
    findings
}

fn chooses_by(pod: &Pod<'_>, label: &str) -> bool {
    ["nodeSelector", "affinity"].iter().any(|key| pod.spec.get(key).mentions(label))
}

fn has_pull_secrets(holder: Node<'_>) -> bool {
    holder.get("imagePullSecrets").items().next().is_some()
}

fn keeps_pods_off(toleration: Node<'_>) -> bool {
    // Workloads tolerate these taints to be allowed on more nodes, not because every node has the taint.
    let key = toleration.get("key").str();
    let is_optional = matches!(
        key,
        "CriticalAddonsOnly" | "node-role.kubernetes.io/master" | "node-role.kubernetes.io/control-plane"
    ) || key.starts_with("node.kubernetes.io/");
    !is_optional
        && toleration.get("effect").str() != "PreferNoSchedule"
        && !toleration.get("tolerationSeconds").exists()
}

fn tolerates(pod: &Pod<'_>, wanted: Node<'_>) -> bool {
    pod.spec.get("tolerations").items().any(|own| {
        let covers = |key: &str| own.get(key).str().is_empty() || own.get(key).str() == wanted.get(key).str();
        covers("key")
            && covers("effect")
            && (own.get("operator").str() == "Exists" || own.get("value").str() == wanted.get("value").str())
    })
}

/// The label or annotation that injects a mesh's sidecar, and the setting that opts out.
fn sidecar<'t>(model: &Model<'_, 't>, run: &HookRun<'t>) -> Option<(Node<'t>, &'static str)> {
    let pod = &run.pod;
    let namespace = model.find("Namespace", &run.namespace, "").next();
    let istio = Some(pod.mark("sidecar.istio.io/inject")).filter(|own| own.exists()).or_else(|| {
        [namespace?.label("istio-injection"), namespace?.label("istio.io/rev")].into_iter().find(|label| label.exists())
    });
    let linkerd = Some(pod.mark("linkerd.io/inject"))
        .filter(|own| own.exists())
        .or(namespace.map(|namespace| namespace.annotation("linkerd.io/inject")));
    let is_on = |mark: &Node<'_>| !matches!(mark.str(), "" | "false" | "disabled");
    let found = istio
        .filter(is_on)
        .map(|mark| (mark, "sidecar.istio.io/inject: \"false\""))
        .or(linkerd.filter(is_on).map(|mark| (mark, "linkerd.io/inject: disabled")))?;
    let is_native = ["sidecar.istio.io/nativeSidecar", "config.alpha.linkerd.io/proxy-enable-native-sidecar"]
        .iter()
        .any(|key| pod.mark(key).str() == "true");
    let stops_it = !run.trace.sidecar_stops.is_empty()
        || run.trace.programs.iter().any(|program| matches!(program.name.as_str(), "linkerd-await" | "scuttle"));
    (!is_native && !stops_it).then_some(found)
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

    const WARNING: &str = "unschedulable:warning";

    #[test]
    fn what_the_workloads_have() {
        for setting in ["tolerations: [{key: pool, value: infra}]", "imagePullSecrets: [{name: registry}]"] {
            hook().plus(&format!("{DEPLOYMENT}{setting}")).finds(WARNING).pod(setting).finds("");
            hook().plus(&format!("{DEPLOYMENT}{setting}")).plus(&format!("{DEPLOYMENT}hostname: a")).finds("");
        }
        hook()
            .plus(&format!("{DEPLOYMENT}tolerations: [{{key: pool}}]"))
            .finds("unschedulable:info")
            .pod("tolerations: [{operator: Exists}]")
            .finds("");
    }

    #[test]
    fn a_mesh() {
        let meshed = hook().with("\n  name: cleanup", "\n  name: cleanup\n  namespace: shop");
        let meshed = meshed
            .plus("{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {istio-injection: enabled}}}")
            .allowing_cascades()
            .finds(WARNING);
        meshed.clone().with("--timeout=60s", "--timeout=60s # quitquitquit").finds(WARNING);
        meshed.clone().with("kubectl delete", "curl -sX POST localhost:15020/quitquitquit; kubectl delete").finds("");
        meshed
            .with("  template:\n", "  template:\n    metadata: {labels: {sidecar.istio.io/inject: 'false'}}\n")
            .finds("");
    }
}
