use std::collections::HashSet;

use crate::{Finding, Rule, Severity, model::Model, pod::Image};

pub static RULE: Rule = Rule {
    name: "image",
    severity: Severity::Warning,
    summary: "An image that is unpinned or retired.",
    explanation: "\
        A delete hook's image is first pulled months after the install. By then `latest` or `main` is another
        program, and a retired tag is gone: Bitnami withdrew its version tags in 2025, and `k8s.gcr.io` is
        frozen.

        It is info where a workload of the release runs the same image, since a fault in that shows long before.",
    faulty: "image: bitnami/kubectl:1.28",
    fixed: "image: docker.io/clastix/kubectl:v1.36",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    let containers = model.workloads().flat_map(|(_, pod)| pod.containers());
    let running: HashSet<&str> = containers.map(|container| container.get("image").str()).collect();
    let of_hooks = model.runs.iter().flat_map(|run| run.pod.containers().map(|container| (run.job, container)));
    let of_janitors = model.janitor_containers().map(|(janitor, container)| (janitor.object, container));
    for (job, container) in of_hooks.chain(of_janitors) {
        let (image, Some(fault)) = (container.get("image"), fault(&Image::of(container))) else { continue };
        let severity = if running.contains(image.str()) { Severity::Info } else { Severity::Warning };
        let label = if job.kind == "CronJob" { "pulled for each sweep" } else { "pulled only at uninstall" };
        findings.push(
            Finding::new(severity, &job, format!("the image {} {fault}", image.str()))
                .at(image, label)
                .help("use a maintained image, with a version or a digest")
                .caused_everywhere_by(image.str()),
        );
    }
    findings
}

/// A tag without a digit is a branch or a channel, such as `main` or `stable`.
fn is_floating_tag(tag: &str) -> bool {
    !tag.contains(|c: char| c.is_ascii_digit()) || tag.starts_with("latest")
}

pub const RETIRED: &str = "is retired";

pub fn fault(image: &Image<'_>) -> Option<&'static str> {
    let is_floating = !image.has_digest && image.tag.is_none_or(is_floating_tag);
    let on_hub = image.repository.trim_start_matches("docker.io/");
    let is_frozen = ["bitnamilegacy/", "k8s.gcr.io/", "gcr.io/google_containers/", "gcr.io/google-containers/"]
        .iter()
        .any(|prefix| on_hub.starts_with(prefix));
    let is_withdrawn = on_hub.starts_with("bitnami/") && !is_floating && !image.has_digest;
    if is_frozen || is_withdrawn { Some(RETIRED) } else { is_floating.then_some("is not pinned") }
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

    #[test]
    fn images() {
        for image in [
            "example.com:5000/tools",
            "alpine/k8s:latest",
            "alpine/k8s:master",
            "alpine/k8s:latest-ubi9",
            "docker.io/bitnami/kubectl:1.28",
            "bitnamilegacy/kubectl:1.33",
        ] {
            in_image(image).finds("image:warning");
        }
        in_image("a:main").plus(&format!("{DEPLOYMENT}containers: [{{image: 'a:main'}}]")).finds("image:info");
        in_image("alpine/k8s@sha256:0123").finds("");
    }
}
