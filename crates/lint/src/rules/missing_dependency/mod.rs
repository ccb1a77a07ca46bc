mod deleted_earlier;
mod running_release;

use kube::helm::{BEFORE_CREATION, DELETE_POLICY, Event, HOOK, ON_SUCCESS, WEIGHT};
use spec::config::teardown::AppliedBy;
use yaml::Node;

use crate::{
    Finding, Fix, Rule, Safety, Severity, edits, fixes,
    model::{Dependency, HookRun, InputObject, Model},
    timeline::Presence,
};

pub static RULE: Rule = Rule {
    name: "missing-dependency",
    severity: Severity::Error,
    summary: "An object that the Job needs is deleted before it runs, or its ServiceAccount is not defined.",
    explanation: "\
        Ordinary objects, and the chart's own Namespace, are gone before post-delete hooks run. A hook with
        `hook-succeeded` goes at the end of its event. A Job never starts without its account, volumes, runtime
        class or scheduler, and cannot call a Service that has gone.

        It is a warning for a pull secret, for another event's leftover, for a Namespace that a failed install
        lacks, and for a script that deletes its own RBAC too early or changes what Helm has deleted. It is info for
        an undefined ConfigMap or Secret, and for an ordinary object that a pre-delete Job needs.

        The unsafe fix makes the object a hook of the Job's event, unless something else uses it. If the account is
        made outside the chart, silence the rule.",
    faulty: "kind: ServiceAccount\nmetadata: {name: cleanup}",
    fixed: "kind: ServiceAccount\nmetadata: {name: cleanup, annotations: {helm.sh/hook: post-delete, helm.sh/hook-weight: \"-1\"}}",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    for run in &model.runs {
        findings.extend(
            run.dependencies
                .iter()
                .filter(|dependency| dependency.found.is_none())
                .filter_map(|dependency| undefined(model, run, dependency)),
        );
        findings.extend(
            run.lacking(model, Presence::Gone)
                .into_iter()
                .map(|position| absent(model, run, position, Severity::Error)),
        );
        let leftovers = run.used().filter(|(_, presence)| *presence == Presence::Leftover);
        findings.extend(leftovers.map(|(position, _)| absent(model, run, position, Severity::Warning)));
        findings.extend(run.pod.spec.get("imagePullSecrets").items().filter_map(|it| pull_secret(model, run, it)));
        let checks = [
            missing_key,
            kubeconfig,
            namespace,
            after_failed_install,
            deleted_earlier::calls_after_deleting_own_rbac,
            deleted_earlier::gone_object,
            running_release::service,
            running_release::scheduler,
            running_release::neighbour,
        ];
        findings.extend(checks.iter().filter_map(|check| check(model, run)));
    }
    findings.extend(model.delete_hooks().filter_map(|(_, hook)| in_late_namespace(model, hook)));
    findings
}

fn undefined<'t>(model: &Model<'_, 't>, run: &HookRun<'t>, dependency: &Dependency<'t>) -> Option<Finding<'t>> {
    let (kind, name) = (dependency.kind, dependency.name.str());
    let (severity, outcome) = match kind {
        "ServiceAccount" => (Severity::Error, format!("{}: ", run.consequence())),
        // Kubernetes puts it into every namespace.
        "ConfigMap" if name == "kube-root-ca.crt" => return None,
        _ if dependency.is_in_core_group() => (Severity::Info, String::new()),
        // A class or a driver usually comes with the cluster.
        _ => return None,
    };
    let help = match model.nearest_name(kind, name) {
        Some(same) if same == name => format!("one of that name is in another namespace than {}", run.namespace),
        Some(near) => format!("did you mean {near:?}?"),
        None => "define it as a hook with a lower weight, or make sure that it exists at uninstall".to_owned(),
    };
    let message = format!("{outcome}{} needs {kind} {name:?}, which the input does not define", run.job.title());
    Some(Finding::new(severity, &run.job, message).at(dependency.name, "needed here").help(help))
}

fn absent<'t>(model: &Model<'_, 't>, run: &HookRun<'t>, position: usize, severity: Severity) -> Finding<'t> {
    let (used, job, event) = (&model.objects[position], run.job.title(), run.event.name());
    let is_still_to_come = run.event == Event::PreDelete && used.is_only_for_uninstall();
    let state = if is_still_to_come { "does not exist yet" } else { "is gone" };
    let message = match severity {
        Severity::Error => format!("{}: {} {state} when the {event} {job} needs it", run.consequence(), used.title()),
        _ => format!("the {event} {job} needs {}, which exists only as another event's leftover", used.title()),
    };
    let mut finding = Finding::new(severity, &run.job, message).also_on(used);
    if let Some(dependency) =
        run.dependencies.iter().find(|dependency| dependency.found.is_some_and(|(found, _)| found == position))
    {
        finding = finding.at(dependency.name, "needed here");
    }
    let finding = match used.hook {
        Some(_) if used.runs_at(run.event) => finding.related(used.annotation(WEIGHT), "is created only after the Job"),
        Some(_) => finding.related(used.events(), format!("is not a {event} hook")),
        None => finding.related(used.node.at("metadata.name"), "is deleted with the release"),
    };
    let help = match model.user_at_other_times(position, Some(run.event)) {
        Some(user) => format!("give the Job a {} of its own, as a {event} hook; {user} may need this one", used.kind),
        None => format!("make it a {event} hook with a lower weight than the Job's"),
    };
    finding
        .help(help)
        .fix(make_hook(model, run, position))
        .caused_by(&run.job, if severity == Severity::Error { "gone" } else { "left over" })
}

/// Finds a pull secret that is gone. Only a warning: a public or cached image starts without the secret.
fn pull_secret<'t>(model: &Model<'_, 't>, run: &HookRun<'t>, reference: Node<'t>) -> Option<Finding<'t>> {
    let (name, event) = (reference.get("name"), run.event.name());
    let found =
        model.best_definition("Secret", name.str(), &run.namespace, &model.objects[run.job_position], run.event);
    let secret = &model.objects[found.filter(|(_, presence)| *presence == Presence::Gone)?.0];
    let message = format!("the pull secret {:?} is gone when the {event} {} starts", secret.name, run.job.title());
    let help = format!("give it a copy under another name, as a {event} hook with a lower weight than the Job's");
    Some(Finding::new(Severity::Warning, &run.job, message).also_on(secret).at(name, "needed here").help(help))
}

fn make_hook<'t>(model: &Model<'_, 't>, run: &HookRun<'t>, position: usize) -> Option<Fix<'t>> {
    let (used, event) = (&model.objects[position], run.event.name());
    if used.runs_at(run.event) {
        return fixes::create_before_job(model, run, used);
    }
    // As a hook, the object would be deleted and created again: without its data, or while pods use it.
    let is_in_use = model.user_at_other_times(position, Some(run.event)).is_some();
    if used.holds_data() || is_in_use || used.is_argo_cd_hook() || model.objects[run.job_position].is_argo_cd_hook() {
        return None;
    }
    let title = format!("make {} a {event} hook", used.title());
    if used.hook.is_some() {
        return Fix::new(Safety::Unsafe, title, [edits::add_word(used, HOOK, event)]);
    }
    let weight = model.objects[run.job_position].weight().saturating_sub(1).to_string();
    let annotations = [(HOOK, event), (WEIGHT, &weight), (DELETE_POLICY, &format!("{BEFORE_CREATION},{ON_SUCCESS}"))];
    if used.annotations.exists() {
        // Entries added to an empty `{}` would have no commas between them.
        let count = if used.annotations.entries().is_empty() { 1 } else { annotations.len() };
        return Fix::new(
            Safety::Unsafe,
            title,
            annotations[..count].iter().map(|(key, value)| edits::set_annotation(used, key, value)),
        );
    }
    let metadata = used.node.get("metadata");
    let edit = metadata.insert_entry("annotations", &annotations.into_iter().collect(), Some(metadata.get("name")));
    Fix::new(Safety::Unsafe, title, [Some((metadata, edit))])
}

fn missing_key<'t>(model: &Model<'_, 't>, run: &HookRun<'t>) -> Option<Finding<'t>> {
    let sources =
        run.pod.containers().flat_map(|container| container.get("env").items()).map(|own| own.get("valueFrom"));
    let references = sources.map(|source| source.get("configMapKeyRef"));
    references.filter(|reference| reference.get("optional").as_bool() != Some(true)).find_map(|reference| {
        let (key, mut maps) =
            (reference.get("key"), model.find("ConfigMap", reference.get("name").text()?, &run.namespace));
        // A ConfigMap without data is probably filled at run time.
        let map = maps.next().filter(|map| maps.next().is_none() && !map.node.get("data").entries().is_empty())?;
        let message = format!(
            "uninstall will fail: {} needs the key {:?}, which {} lacks",
            run.job.title(),
            key.str(),
            map.title()
        );
        let finding = Finding::new(Severity::Error, &run.job, message).at(key, "needed here").also_on(map);
        (!map.node.get("data").get(key.str()).exists()).then(|| finding.help("add the key, or mend its name"))
    })
}

/// A generated Job mounts the Secret of a `cluster` as optional, so that its script can say what is wrong.
fn kubeconfig<'t>(model: &Model<'_, 't>, run: &HookRun<'t>) -> Option<Finding<'t>> {
    let volumes = run.pod.spec.get("volumes").items().filter(|_| run.job.is_generated());
    volumes.map(|volume| volume.at("secret.secretName")).find_map(|name| {
        let (position, presence) = model.best_definition(
            "Secret",
            name.text()?,
            &run.namespace,
            &model.objects[run.job_position],
            run.event,
        )?;
        let secret = Some(&model.objects[position]).filter(|_| presence == Presence::Gone)?;
        let message = format!("{} cannot reach its cluster: {} is gone by then", run.job.title(), secret.title());
        Some(
            Finding::new(Severity::Warning, &run.job, message)
                .at(name, "needed here")
                .also_on(secret)
                .help("move the step to `preDelete`"),
        )
    })
}

fn namespace<'t>(model: &Model<'_, 't>, run: &HookRun<'t>) -> Option<Finding<'t>> {
    // Under `appliedBy: kubectl`, only `destroy` runs a generated Job.
    if model.settings.is_for_destroy
        || (run.job.is_generated() && model.settings.applied_by == Some(AppliedBy::Kubectl))
    {
        return None;
    }
    let job = &model.objects[run.job_position];
    let own_hooks = run.used().map(|(position, _)| &model.objects[position]).filter(|used| used.runs_at(run.event));
    let (hook, namespace) = [job].into_iter().chain(own_hooks).find_map(|hook| {
        let (position, presence) = model.best_definition("Namespace", model.namespace_of(hook), "", job, run.event)?;
        let is_gone =
            presence == Presence::Gone && model.objects[position].hook.is_none() && !hook.kind.starts_with("Cluster");
        is_gone.then(|| (hook, &model.objects[position]))
    })?;
    let message = format!(
        "uninstall will fail: {} cannot be created, since the release deletes its namespace first",
        hook.title()
    );
    let finding = Finding::new(Severity::Error, &run.job, message)
        .related(namespace.node.at("metadata.name"), "is deleted with the release");
    Some(finding.also_on(namespace).help(
        "run it at pre-delete or in another namespace, or annotate the Namespace `helm.sh/resource-policy: keep`",
    ))
}

/// Finds a pre-delete hook in a Namespace that only a post-install hook creates.
fn in_late_namespace<'t>(model: &Model<'_, 't>, hook: &InputObject<'t>) -> Option<Finding<'t>> {
    let is_late = |namespace: &InputObject<'t>| {
        namespace.hook.as_ref().is_some_and(|own| !own.runs_at("pre-install") && !own.runs_at("pre-delete"))
    };
    let namespaces: Vec<_> = model.find("Namespace", hook.namespace?, "").collect();
    let namespace =
        namespaces.first().filter(|_| hook.runs_at(Event::PreDelete) && namespaces.iter().all(|own| is_late(own)))?;
    let message =
        format!("after an install that failed early, {} has no namespace, and blocks the uninstall", hook.title());
    let finding = Finding::new(Severity::Warning, hook, message).related(namespace.events(), "is created only then");
    Some(
        finding
            .also_on(namespace)
            .caused_by(namespace, "")
            .help("create the Namespace at pre-install, or drop this hook"),
    )
}

fn after_failed_install<'t>(model: &Model<'_, 't>, run: &HookRun<'t>) -> Option<Finding<'t>> {
    let dependency = run.dependencies.iter().find(|dependency| {
        run.event == Event::PreDelete && dependency.found.is_some_and(|(_, presence)| presence == Presence::Installed)
    })?;
    let used = &model.objects[dependency.found?.0];
    let message = format!(
        "after an install that failed early, {} would lack {} and block the uninstall",
        run.job.title(),
        used.title()
    );
    Some(
        Finding::new(Severity::Info, &run.job, message)
            .at(dependency.name, "is an ordinary object")
            .help("give the Job hooks of its own"),
    )
}

#[cfg(test)]
mod tests {
    use crate::{Safety::*, rules::case::*};

    fn post_delete() -> Case {
        hook().with("pre-delete", "post-delete")
    }

    #[test]
    fn ordinary_objects_are_gone_after_the_release() {
        for kind in ["ServiceAccount", "Role", "RoleBinding"] {
            post_delete()
                .ordinary(kind)
                .finds("missing-dependency:error")
                .fixes_to(Unsafe, "helm.sh/hook-weight: \"9\"")
                .finds("");
        }
        post_delete().ordinary("Role").with("example.com/hook:", "helm.sh/resource-policy: keep\n    x:").finds("");
        hook().ordinary("ServiceAccount").finds("missing-dependency:info");
        let in_use = post_delete().ordinary("ServiceAccount").plus(&format!("{DEPLOYMENT}serviceAccountName: cleanup"));
        in_use.finds("missing-dependency:error").has_no_fix();
    }

    #[test]
    fn another_events_hook() {
        let earlier = || hook().on("ServiceAccount", "pre-delete", "pre-install");
        earlier().finds("missing-dependency:error").fixes_to(Unsafe, "pre-install,pre-delete").finds("");
        let leftover = earlier().on("ServiceAccount", ",hook-succeeded", "").on("ServiceAccount", "\"0\"", "\"20\"");
        leftover
            .finds("missing-dependency:warning leftover:warning")
            .fixes_to(Unsafe, "pre-install,pre-delete")
            .finds("");
    }

    #[test]
    fn an_account_is_not_made_anew_under_a_workload() {
        let left = hook().on("ServiceAccount", "pre-delete", "pre-install").on("ServiceAccount", ",hook-succeeded", "");
        left.plus(&format!("{DEPLOYMENT}serviceAccountName: cleanup"))
            .finds("missing-dependency:warning leftover:warning")
            .has_no_fix();
    }

    #[test]
    fn a_pull_secret_of_the_release() {
        let pulling = || hook().pod("imagePullSecrets: [{name: a}]");
        let secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}}";
        pulling().plus(secret).with("pre-delete", "post-delete").finds("missing-dependency:warning");
        pulling().plus(secret).finds("");
        pulling().with("pre-delete", "post-delete").finds("");
    }

    #[test]
    fn a_key_that_its_config_map_lacks() {
        let with = |data: &str| {
            hook()
                .with("command:", "env: [{name: A, valueFrom: {configMapKeyRef: {name: a, key: b}}}]\n        command:")
                .plus(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {{{data}}}}}"))
        };
        with("c: d").finds("missing-dependency:error missing-dependency:info");
        with("b: d").finds("missing-dependency:info");
    }

    #[test]
    fn what_is_nowhere() {
        let misnamed = hook().with("AccountName: cleanup", "AccountName: clean-up");
        misnamed.finds("missing-dependency:error not-analysed:info").says("did you mean \"cleanup\"");
        hook().pod("volumes: [{name: a, secret: {secretName: b}}]").finds("missing-dependency:info");
        hook().pod("volumes: [{name: a, secret: {secretName: b, optional: true}}]").finds("");
    }

    #[test]
    fn the_charts_own_namespace() {
        let in_own = |case: Case| {
            case.with("\n  name: cleanup", "\n  name: cleanup\n  namespace: shop")
                .plus("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
                .allowing_cascades()
        };
        in_own(post_delete()).finds("missing-dependency:error");
        in_own(hook()).finds("");
    }
}
