use script::{Bashism, is_shell};

use crate::{Finding, Rule, Severity, model::Model, pod::Image};

pub static RULE: Rule = Rule {
    name: "no-shell",
    severity: Severity::Error,
    summary: "A script in an image that lacks its shell or its kubectl.",
    explanation: "\
        `registry.k8s.io/kubectl`, `rancher/kubectl`, Chainguard's kubectl without `-dev` and the distroless images
        hold no shell, also behind a mirror. Use an image with one, or run kubectl directly.

        `clastix/kubectl`, `curlimages/curl`, `alpine` and `busybox` have `sh`, but no bash. The last two have
        neither kubectl nor curl.

        `sh` is not bash, whatever the first line of a script after `sh -c` says. Busybox's has no arrays, `<<<`, `{a,b}`
        or `(( ))`. dash, in Debian, Ubuntu and Bitnami's images, also lacks `[[ ]]`, `source` and, before Debian 13,
        `pipefail`. In any other image the first group is a warning, and the second is info.",
    faulty: "image: registry.k8s.io/kubectl:v1.34.0\ncommand: [sh, -c, kubectl delete configmap state]",
    fixed: "image: registry.k8s.io/kubectl:v1.34.0\nargs: [delete, configmap, state]",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    for run in &model.runs {
        for container in run.pod.containers().filter(|container| Image::of(*container).has_no_shell()) {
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
                    format!("{}: {} runs a script in an image that has no shell", run.consequence(), run.job.title());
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
            let message = format!("{}: {} runs {name} in an image that has none", run.consequence(), run.job.title());
            Finding::new(Severity::Error, &run.job, message)
                .at(container.get("image"), format!("has no {name}"))
                .related(at.clone(), "needed here")
                .help(if name == "bash" {
                    "write the script for sh, or use an image with bash"
                } else {
                    "use an image that has it"
                })
        }));
        let bashisms = run.trace.bashisms.iter().filter_map(|(container, bashism, at)| {
            Some((severity_under_sh(&Image::of(*container), *bashism)?, container, bashism.what, at))
        });
        findings.extend(bashisms.rev().max_by_key(|(severity, ..)| *severity).map(
            |(severity, container, what, at)| {
                let message = match severity {
                    Severity::Error => format!("the script cannot work: it uses {what}, which this image's `sh` lacks"),
                    _ => format!("the script uses {what}, which `sh` lacks in many images"),
                };
                Finding::new(severity, &run.job, message)
                    .at(at.clone(), "needs bash")
                    .related(container.get("image"), "runs in this image")
                    .help("run the script with bash, or write it for sh")
            },
        ));
    }
    for (janitor, container) in model.janitor_containers() {
        let image = Image::of(container);
        let lacking = if image.has_no_shell() {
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

/// `None` if the image's `sh` has the syntax.
fn severity_under_sh(image: &Image<'_>, bashism: Bashism) -> Option<Severity> {
    let has_busybox = image.is_official(&["alpine", "busybox"])
        || ["clastix/kubectl", "curlimages/curl", "alpine/k8s", "alpine/kubectl", "alpine/helm"]
            .iter()
            .any(|known| image.is(known))
        || image.tag.is_some_and(|tag| tag.contains("alpine"));
    // Only Bitnami's numbered tags are sure to be built on Debian.
    let is_bitnamis = (image.is("bitnami/kubectl") || image.is("bitnamilegacy/kubectl"))
        && image.tag.is_some_and(|tag| tag.starts_with(|c: char| c.is_ascii_digit()));
    let old_releases =
        ["10", "11", "12", "buster", "bullseye", "bookworm", "18", "20", "22", "24.04", "focal", "jammy", "noble"];
    let is_old = image.tag.is_some_and(|tag| old_releases.iter().any(|release| tag.starts_with(release)));
    let dash_lacks_it = image.is_official(&["debian", "ubuntu"]) && (bashism != Bashism::PIPEFAIL || is_old);
    match bashism.is_in_busybox {
        true if has_busybox => None,
        _ if has_busybox || is_bitnamis || dash_lacks_it => Some(Severity::Error),
        true => Some(Severity::Info),
        false => Some(Severity::Warning),
    }
}

fn lacks(image: &Image<'_>, program: &str) -> bool {
    image.is_official(&["alpine", "busybox"])
        || (image.is("clastix/kubectl") && matches!(program, "bash" | "helm"))
        || (image.is("curlimages/curl") && program != "curl")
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
    fn bash_syntax_under_sh() {
        let verdict = |text: &str, image: &str| {
            let verdicts = script(text).with("clastix/kubectl", image).with(":v1.36", ":1.36").verdicts();
            verdicts.iter().filter_map(|own| own.strip_prefix("no-shell:")).collect::<String>()
        };
        for text in [
            "a=(b c)",
            "x=$(cat <<< a)",
            "for ((i = 0; i < 2; i++)); do :; done",
            "declare -A a",
            "mapfile a",
            "echo a-{b,c}",
            "for i in {1..3}; do :; done",
            "echo ${a,,}",
        ] {
            assert_eq!([verdict(text, "clastix/kubectl"), verdict(text, "a/b")], ["error", "warning"], "{text}");
            assert_eq!(verdict(&format!("bash -c '{text}'"), "a/b"), "", "{text}");
        }
        for text in [
            "#!/bin/bash\n[[ -n a ]]",
            "set -eo pipefail",
            "function f { :; }",
            "[ a == a ]",
            "cat <(echo)",
            "echo ${a//b/c}",
            "trap : ERR",
        ] {
            let verdicts = ["alpine/k8s", "bitnami/kubectl", "a/b"].map(|image| verdict(text, image));
            assert_eq!(verdicts, ["", "error", "info"], "{text}");
        }
        for text in [
            "(set -o pipefail) && set -o pipefail",
            "i=$((i + 1))",
            "cat <<E\na\nE",
            "f() { local a=1; }",
            "echo '{a,b}' \"{a,b}\" {.a,.b} ${a}/b ${a%/*} '${a/b}'",
        ] {
            assert_eq!(verdict(text, "bitnami/kubectl"), "", "{text}");
        }
    }

    #[test]
    fn what_the_image_does_have() {
        let alone = |text: &str, image: &str| script(text).with("docker.io/clastix/kubectl:v1.36", image);
        alone("set -o pipefail", "debian:12.9").finds("no-shell:error");
        alone("set -o pipefail", "debian:13.1").finds("no-shell:info");
        alone("curl -f http://a", "busybox:1.37").finds("no-shell:error");
        alone("if which curl; then curl -f http://a; else wget http://a; fi", "busybox:1.37").finds("");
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
