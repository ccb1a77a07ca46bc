use yaml::words;

use crate::{Finding, Rule, Severity, model::Model, pod::Pod};

pub static RULE: Rule = Rule {
    name: "pod-security",
    severity: Severity::Info,
    summary: "A pod that the restricted Pod Security level refuses.",
    explanation: "\
        In a namespace that enforces that level, the Job's pod is never created and the uninstall times out. It is a
        warning where the chart's workloads pass the level, so that the hook alone is in the way, and an error where
        the input's Namespace enforces a level that the pod breaks.",
    faulty: "securityContext: {}",
    fixed: "securityContext:\n  runAsNonRoot: true\n  runAsUser: 1000\n  allowPrivilegeEscalation: false\n  capabilities: {drop: [ALL]}\n  seccompProfile: {type: RuntimeDefault}",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let workloads_pass = std::cell::LazyCell::new(|| {
        model.workloads().next().is_some()
            && model
                .workloads()
                .all(|(_, pod)| against_baseline(&pod).is_empty() && against_restricted(&pod).is_empty())
    });
    let mut findings = Vec::new();
    for run in &model.runs {
        let baseline = against_baseline(&run.pod);
        let needs = [&baseline[..], &against_restricted(&run.pod)].concat();
        if needs.is_empty() {
            continue;
        }
        let level = model
            .find("Namespace", &run.namespace, "")
            .map(|namespace| namespace.label("pod-security.kubernetes.io/enforce"))
            .next();
        let enforced =
            level.filter(|level| level.str() == "restricted" || (level.str() == "baseline" && !baseline.is_empty()));
        let job = run.job.title();
        let finding = match enforced {
            Some(level) => Finding::new(
                Severity::Error,
                &run.job,
                format!("uninstall will fail: its namespace refuses the pod of {job}"),
            )
            .related(level, "enforced here"),
            None if *workloads_pass => Finding::new(
                Severity::Warning,
                &run.job,
                format!("the chart's workloads pass the restricted Pod Security level, but {job} does not"),
            ),
            None => Finding::new(
                Severity::Info,
                &run.job,
                format!("the restricted Pod Security level refuses the pod of {job}"),
            ),
        };
        findings.push(finding.at(run.pod.spec, "this pod").help(format!("it needs {}", words::listed(&needs))));
    }
    findings
}

fn unmet(checks: &[(bool, &'static str)]) -> Vec<&'static str> {
    checks.iter().filter(|(is_broken, _)| *is_broken).map(|(_, need)| *need).collect()
}

/// <https://kubernetes.io/docs/concepts/security/pod-security-standards/>
fn against_baseline(pod: &Pod<'_>) -> Vec<&'static str> {
    const BASELINE_CAPABILITIES: &str = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT";
    let contexts = || pod.containers().map(|container| container.get("securityContext"));
    unmet(&[
        (
            ["hostNetwork", "hostPID", "hostIPC"].iter().any(|key| pod.spec.get(key).as_bool() == Some(true)),
            "no host namespace",
        ),
        (pod.spec.get("volumes").items().any(|volume| volume.get("hostPath").exists()), "no hostPath"),
        (
            pod.containers()
                .flat_map(|it| it.get("ports").items())
                .any(|port| port.get("hostPort").as_i64().is_some_and(|port| port != 0)),
            "no hostPort",
        ),
        (contexts().any(|context| context.get("privileged").as_bool() == Some(true)), "no privileged container"),
        (
            contexts()
                .flat_map(|it| it.at("capabilities.add").strs())
                .any(|added| !BASELINE_CAPABILITIES.split(' ').any(|known| known == added)),
            "fewer capabilities",
        ),
    ])
}

fn against_restricted(pod: &Pod<'_>) -> Vec<&'static str> {
    const VOLUMES: [&str; 10] = [
        "name",
        "configMap",
        "csi",
        "downwardAPI",
        "emptyDir",
        "ephemeral",
        "persistentVolumeClaim",
        "projected",
        "secret",
        "hostPath",
    ];
    let contexts: Vec<_> = pod.containers().map(|container| container.get("securityContext")).collect();
    let effective = |path: &'static str| pod.containers().map(move |container| pod.security(container, path));
    unmet(&[
        (effective("runAsNonRoot").any(|set| set.as_bool() != Some(true)), "`runAsNonRoot: true`"),
        (effective("runAsUser").any(|user| user.as_i64() == Some(0)), "a user other than 0"),
        (
            effective("seccompProfile.type").any(|kind| !matches!(kind.str(), "RuntimeDefault" | "Localhost")),
            "`seccompProfile: {type: RuntimeDefault}`",
        ),
        (
            contexts.iter().any(|own| own.get("allowPrivilegeEscalation").as_bool() != Some(false)),
            "`allowPrivilegeEscalation: false`",
        ),
        (
            contexts.iter().any(|own| {
                !own.at("capabilities.drop").strs().any(|it| it == "ALL")
                    || own.at("capabilities.add").strs().any(|it| it != "NET_BIND_SERVICE")
            }),
            "`capabilities: {drop: [ALL]}`",
        ),
        (
            pod.spec
                .get("volumes")
                .items()
                .flat_map(|it| it.written_entries())
                .any(|(key, _)| !VOLUMES.contains(&key.str())),
            "only the usual volume types",
        ),
    ])
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

    #[test]
    fn severity_follows_the_surroundings() {
        let weak = || hook().with("runAsNonRoot: true, ", "");
        weak().finds("pod-security:info").says("it needs `runAsNonRoot: true`");
        hook().pod("hostNetwork: true").finds("pod-security:info");
        let strong = hook()
            .ordinary("Job")
            .text
            .rsplit("---\n")
            .next()
            .unwrap()
            .replace("batch/v1\nkind: Job", "apps/v1\nkind: Deployment");
        weak().plus(&strong).finds("pod-security:warning");
        let enforcing = |level: &str| {
            let namespace = format!(
                "{{apiVersion: v1, kind: Namespace, metadata: {{name: shop, labels: {{pod-security.kubernetes.io/enforce: {level}}}}}}}"
            );
            weak()
                .with("\n  name: cleanup", "\n  name: cleanup\n  namespace: shop")
                .plus(&namespace)
                .allowing_cascades()
        };
        enforcing("restricted").finds("pod-security:error");
        enforcing("baseline").finds("pod-security:info");
    }
}
