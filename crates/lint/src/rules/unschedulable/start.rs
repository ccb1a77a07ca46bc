//! Pods that are admitted, and then never start or never end.

use kube::quantity;
use yaml::Node;

use crate::{Finding, Severity, model::HookRun, pod::Image, resources::ResourceRequirement};

pub fn check<'t>(run: &HookRun<'t>) -> Option<Finding<'t>> {
    let spec = run.job.node.get("spec");
    let held_back = Some(spec.get("suspend")).filter(|own| own.as_bool() == Some(true));
    let held_back = held_back.or(Some(spec.get("parallelism")).filter(|own| own.as_i64() == Some(0)));
    let held_back = held_back.or(Some(spec.get("activeDeadlineSeconds")).filter(|own| own.as_i64() == Some(0)));
    let restarting = run.pod.spec.get("restartPolicy");
    if run.job.kind == "Pod" && matches!(restarting.str(), "" | "Always") {
        let message = format!("uninstall will fail: {} never ends, since it is always started again", run.job.title());
        return Some(
            Finding::new(Severity::Error, &run.job, message).at(restarting, "here").help("set `restartPolicy: Never`"),
        );
    }
    match held_back {
        Some(setting) => Some(never_starts(run, setting, "it makes no pod").help("remove this setting")),
        None => run.pod.containers().find_map(|container| {
            bad_image(run, container).or_else(|| bad_user(run, container)).or_else(|| no_memory(run, container))
        }),
    }
}

fn never_starts<'t>(run: &HookRun<'t>, at: Node<'t>, reason: &str) -> Finding<'t> {
    let message = format!("{}: {} never starts, since {reason}", run.consequence(), run.job.title());
    Finding::new(Severity::Error, &run.job, message).at(at, "here")
}

fn bad_image<'t>(run: &HookRun<'t>, container: Node<'t>) -> Option<Finding<'t>> {
    let (written, image) = (container.get("image"), Image::of(container));
    let has_empty_part = image.tag == Some("") || image.repository.split('/').any(str::is_empty);
    let is_malformed = has_empty_part || image.tag.is_some_and(|tag| tag.contains(['+', ' ']));
    (is_malformed && !written.str().is_empty()).then(|| {
        never_starts(run, written, &format!("{:?} is not an image's name", written.str()))
            .help("give it a repository and a tag; a tag has no `+`")
    })
}

fn no_memory<'t>(run: &HookRun<'t>, container: Node<'t>) -> Option<Finding<'t>> {
    let limit = ResourceRequirement::of(container, "memory", &[])
        .limit
        .filter(|own| own.value > 0 && Some(own.value) < quantity::parse("1Mi"))?;
    Some(
        never_starts(run, limit.node, "its memory limit is below 1Mi")
            .help("write the unit as Mi; `m` is a thousandth"),
    )
}

fn bad_user<'t>(run: &HookRun<'t>, container: Node<'t>) -> Option<Finding<'t>> {
    let (ban, user) = (run.pod.security(container, "runAsNonRoot"), run.pod.security(container, "runAsUser"));
    let image = Image::of(container);
    let finding = match user.as_i64() {
        _ if ban.as_bool() != Some(true) => return None,
        Some(0) => never_starts(run, user, "it runs as user 0 where root is forbidden"),
        Some(_) => return None,
        None => {
            let fault = if image.is("clastix/kubectl") {
                "gives its user by name"
            } else if image.is("alpine/k8s") || image.is_official(&["alpine", "busybox", "debian", "ubuntu"]) {
                "runs as root"
            } else {
                return None;
            };
            let message =
                format!("the kubelet will not start {} under runAsNonRoot: its image {fault}", run.job.title());
            Finding::new(Severity::Warning, &run.job, message).at(container.get("image"), "here")
        }
    };
    Some(finding.related(ban, "root is forbidden here").help("set `runAsUser` to a number such as 1000"))
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

    #[test]
    fn users() {
        hook().with("runAsUser: 1000", "runAsUser: 0").finds("unschedulable:error pod-security:info");
        hook().with("runAsUser: 1000, ", "").finds("unschedulable:warning").says("by name");
        in_image("example.com/tools:1").with("runAsUser: 1000, ", "").finds("");
    }

    #[test]
    fn what_makes_no_pod_or_names_no_image() {
        let pod = "{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: {helm.sh/hook: pre-delete}}, spec: {}}";
        assert!(hook().plus(pod).verdicts().contains(&"unschedulable:error".to_owned()));
        hook().with("Seconds: 240", "Seconds: 0").finds("unschedulable:error");
        hook().with("command:", "resources: {limits: {memory: 128m}}\n        command:").finds("unschedulable:error");
        hook().with("backoffLimit: 0", "suspend: true").finds("unschedulable:error");
        for image in ["'alpine/k8s:'", "/k8s:1.33", "alpine/k8s:v1.33.4+k3s1"] {
            assert!(in_image(image).verdicts().contains(&"unschedulable:error".to_owned()), "{image}");
        }
    }
}
