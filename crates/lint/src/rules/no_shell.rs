use script::is_shell;

use crate::{Finding, Rule, Severity, model::Model, pod::Image};

pub static RULE: Rule = Rule {
    name: "no-shell",
    severity: Severity::Error,
    summary: "A script in an image that lacks its shell or its kubectl.",
    explanation: "\
        `registry.k8s.io/kubectl`, `rancher/kubectl`, Chainguard's kubectl without `-dev` and the distroless images
        hold no shell, also behind a mirror. Use an image with one, or run kubectl directly.

        `clastix/kubectl`, `curlimages/curl`, `alpine` and `busybox` have `sh`, but no bash. The last two have
        neither kubectl nor curl.",
    faulty: "image: registry.k8s.io/kubectl:v1.34.0\ncommand: [sh, -c, kubectl delete configmap state]",
    fixed: "image: registry.k8s.io/kubectl:v1.34.0\nargs: [delete, configmap, state]",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    for run in &model.runs {
        for container in run.pod.containers().filter(|container| has_no_shell(&Image::of(*container))) {
            let Some(program) = container
                .get("command")
                .items()
                .chain(container.get("args").items())
                .find(|word| !word.str().ends_with("/env"))
            else {
                continue;
            };
            // An init container may have copied a shell into a mounted volume.
            let mut mounts = container.get("volumeMounts").items().map(|mount| mount.get("mountPath").str());
            let is_mounted = mounts.any(|folder| program.str().starts_with(folder));
            if (is_shell(program.str()) && !is_mounted) || program.str().ends_with(".sh") {
                let message =
                    format!("uninstall will fail: {} runs a script in an image that has no shell", run.job.title());
                let finding = Finding::new(Severity::Error, &run.job, message)
                    .at(container.get("image"), "has no shell")
                    .related(program, "needed here");
                findings
                    .push(finding.help("use an image with a shell, such as clastix/kubectl, or run kubectl directly"));
            }
        }
        let lacking =
            run.trace.required_programs.iter().find(|(container, name, _)| lacks(&Image::of(*container), name));
        findings.extend(lacking.map(|(container, name, at)| {
            let message = format!("uninstall will fail: {} runs {name} in an image that has none", run.job.title());
            Finding::new(Severity::Error, &run.job, message)
                .at(container.get("image"), format!("has no {name}"))
                .related(at.clone(), "needed here")
                .help(if name == "bash" {
                    "write the script for sh, or use an image with bash"
                } else {
                    "use an image that has it"
                })
        }));
    }
    for (janitor, container) in model.janitor_containers() {
        let image = Image::of(container);
        let lacking = if has_no_shell(&image) {
            "shell"
        } else if lacks(&image, "helm") {
            "helm"
        } else {
            continue;
        };
        let message = format!("every sweep will fail: the image of {} has no {lacking}", janitor.title());
        findings.push(
            Finding::new(Severity::Error, janitor, message)
                .at(container.get("image"), format!("has no {lacking}"))
                .help("use an image with a shell, kubectl and helm, such as alpine/k8s"),
        );
    }
    findings
}

fn lacks(image: &Image<'_>, program: &str) -> bool {
    image.is_official(&["alpine", "busybox"])
        || (image.is("clastix/kubectl") && matches!(program, "bash" | "helm"))
        || (image.is("curlimages/curl") && program != "curl")
}

pub fn has_no_shell(image: &Image<'_>) -> bool {
    let tag = image.tag.unwrap_or("");
    ["registry.k8s.io/kubectl", "k8s.gcr.io/kubectl", "rancher/kubectl"].iter().any(|known| image.is(known))
        || (image.is("chainguard/kubectl") && !tag.ends_with("-dev") && (image.tag.is_some() || !image.has_digest))
        || (image.repository.contains("gcr.io/distroless/") && !tag.starts_with("debug") && !image.has_digest)
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

    #[test]
    fn bash() {
        hook().with("/bin/sh", "bash").finds("no-shell:error").with("clastix/kubectl", "alpine/k8s").finds("");
        in_image("busybox:1.37").finds("no-shell:error").says("runs kubectl");
        script("bash -c true").finds("no-shell:error");
        script("apk add bash && bash -c true").finds("not-analysed:info");
    }

    #[test]
    fn images() {
        for image in [
            "registry.k8s.io/kubectl:v1.34.0",
            "mirror.example.com:5000/rancher/kubectl:v1",
            "cgr.dev/chainguard/kubectl:1.34",
        ] {
            in_image(image).finds("no-shell:error").container("args: [delete, cm, a, --ignore-not-found]").finds("");
        }
        in_image("cgr.dev/chainguard/kubectl:1.34-dev").finds("");
        in_image("example.com/not-rancher/kubectl:v1").finds("");
    }
}
