use std::{
    cell::LazyCell,
    collections::{BTreeMap, HashSet},
};

use kube::{
    helm::{ARGO_CD_DELETE_POLICY, DELETE_POLICY, Event, ON_SUCCESS},
    keep,
};

use crate::{
    Finding, Rule, Severity, fixes,
    model::{InputObject, Model},
    timeline::Presence,
};

pub static RULE: Rule = Rule {
    name: "leftover",
    severity: Severity::Warning,
    summary: "A hook object that is never removed.",
    explanation: "\
        Helm does not delete hooks with the release. Without `hook-succeeded` the Job, its account and its rights
        stay for ever. The same goes for an install hook that a delete hook uses. It is only info if the object left
        behind is the Job itself, since a finished Job holds neither rights nor data.

        The fix adds the policy. It is unsafe on a claim, a Namespace, a custom resource or an object with another
        event too, and is not made where something may need the object at another time.",
    faulty: "helm.sh/hook-delete-policy: before-hook-creation",
    fixed: "helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    // For the position of each hook object, the position of the Job that uses the object.
    let mut owners: BTreeMap<usize, usize> = BTreeMap::new();
    for run in &model.runs {
        let is_a_hook = |(position, presence): &(usize, Presence)| {
            *presence == Presence::Leftover || model.objects[*position].is_delete_hook()
        };
        run.used().filter(is_a_hook).for_each(|(position, _)| _ = owners.entry(position).or_insert(run.job_position));
    }
    model.delete_hooks().for_each(|(position, _)| _ = owners.entry(position).or_insert(position));
    let deleted = LazyCell::new(|| deleted_by_scripts(model));
    owners.retain(|position, _| {
        let object = &model.objects[*position];
        !is_removed(model, object) && !deleted.contains(&(object.group, object.kind, object.name))
    });
    owners.into_iter().map(|(position, owner)| finding(model, position).caused_by(&model.objects[owner], "")).collect()
}

fn finding<'t>(model: &Model<'_, 't>, position: usize) -> Finding<'t> {
    let object = &model.objects[position];
    let (key, policy) =
        if object.is_argo_cd_hook() { (ARGO_CD_DELETE_POLICY, "HookSucceeded") } else { (DELETE_POLICY, ON_SUCCESS) };
    let written = Some(object.annotation(key)).filter(|policy| policy.exists()).unwrap_or(object.events());
    let help = match model.user_at_other_times(position, None) {
        Some(user) => format!(
            "{user} may need it at another time, and would lose it to {policy}; give the hook its own {}",
            object.kind
        ),
        None => format!("add {policy} to its delete policy"),
    };
    // An install hook must become a delete hook first, or `hook-succeeded` would delete it before the uninstall.
    let fix = object.is_delete_hook().then(|| fixes::add_policy(model, position, ON_SUCCESS)).flatten();
    // A finished Job or Pod holds neither permissions nor data.
    let severity = if object.is_job_or_pod() { Severity::Info } else { Severity::Warning };
    Finding::new(severity, object, format!("{} stays in the cluster after the uninstall", object.title()))
        .at(written, format!("no {policy}"))
        .help(help)
        .fix(fix)
}

fn is_removed(model: &Model<'_, '_>, object: &InputObject<'_>) -> bool {
    let replaces_it = |twin: &InputObject<'_>| {
        twin.has_policy(ON_SUCCESS)
            && (twin.runs_at(Event::PostDelete)
                || (twin.runs_at(Event::PreDelete) && !object.runs_at(Event::PostDelete)))
    };
    object.has_policy(ON_SUCCESS)
        || object.kind == "CustomResourceDefinition"
        // A backup or snapshot is meant to outlast the release.
        || ["Backup", "Snapshot"].iter().any(|word| object.kind.ends_with(word))
        || keep::is_kept(object)
        || object.node.at("spec.ttlSecondsAfterFinished").exists()
        || model.find(object.kind, object.name, model.namespace_of(object)).any(replaces_it)
}

/// The group, kind and name of each object that a hook's script deletes.
fn deleted_by_scripts<'m>(model: &'m Model<'_, '_>) -> HashSet<(&'m str, &'m str, &'m str)> {
    let (mut deleted, mut seen) = (HashSet::new(), HashSet::new());
    for run in &model.runs {
        let allowed = run.deletes_own_rbac(model).map_or(usize::MAX, |(position, _)| position + 1);
        for call in run.trace.calls.iter().take(allowed).filter(|call| call.deletes() && call.uses_account) {
            let is_new = call.selection().is_some()
                && seen.insert((&call.request.of, &call.reach, &call.request.labels, run.event));
            let selected = is_new.then(|| model.selected_by(run, call)).into_iter().flatten().map(|object| object.name);
            let names = call.possible_names(&run.trace.calls).into_iter().flatten().chain(selected);
            deleted.extend(names.map(|name| (call.request.of.group.as_str(), call.request.of.kind.as_str(), name)));
        }
    }
    deleted
}

#[cfg(test)]
mod tests {
    use crate::{Safety::*, rules::case::*};

    const POLICY: &str = "    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded\n";

    #[test]
    fn the_policy_is_added_and_the_default_kept() {
        hook()
            .on("Role", ",hook-succeeded", "")
            .finds("leftover:warning")
            .fixes_to(Safe, &format!("{POLICY}rules"))
            .finds("");
        hook()
            .on("Role", POLICY, "")
            .finds("leftover:warning")
            .fixes_to(Safe, &format!("pre-delete\n{POLICY}"))
            .finds("");
        hook().on("Job", ",hook-succeeded", "").finds("leftover:info").fixes_to(Safe, &format!("{POLICY}spec"));
        hook().on("Job", ",hook-succeeded\nspec:", "\nspec:\n  ttlSecondsAfterFinished: 60").finds("");
    }

    #[test]
    fn what_holds_data_or_serves_others_is_not_safely_removed() {
        let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: backup, annotations: {helm.sh/hook: pre-delete}}}";
        hook().plus(claim).finds("leftover:warning").fixes_to(Unsafe, "hook-succeeded\"}").finds("");
        let shared = || {
            hook().on("ServiceAccount", ",hook-succeeded", "").on(
                "ServiceAccount",
                "pre-delete",
                "pre-install,pre-delete",
            )
        };
        shared().fixes_to(Unsafe, POLICY).finds("");
        shared()
            .plus(&format!("{DEPLOYMENT}serviceAccountName: cleanup"))
            .finds("leftover:warning")
            .says("Deployment \"web\" may need it at another time")
            .has_no_fix();
    }

    #[test]
    fn what_an_install_leaves_is_not_taken_from_a_user_without_a_pod() {
        let left = |kind: &str| hook().on(kind, ",hook-succeeded", "").on(kind, "pre-delete", "pre-install,pre-delete");
        let release = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a}, spec: {serviceAccountName: cleanup}}";
        for kind in ["ServiceAccount", "Role", "RoleBinding"] {
            left(kind).plus(release).finds("leftover:warning").says("HelmRelease \"a\" may need it").has_no_fix();
        }
        left("RoleBinding")
            .with("subjects:", "subjects:\n- {kind: Group, name: ops}")
            .finds("leftover:warning")
            .has_no_fix();
        let both = "annotations: {helm.sh/hook: 'pre-install,pre-delete'}";
        let secret = format!("{{apiVersion: v1, kind: Secret, metadata: {{name: tls, {both}}}}}");
        hook().plus(&secret).fixes_to(Unsafe, "hook-succeeded\"}");
        hook().plus(&secret.replace("name: tls", "name: tls, labels: {grafana_dashboard: a}")).has_no_fix();
        hook().plus(&secret).plus(&format!("{DEPLOYMENT}args: [--secret=tls]")).has_no_fix();
        hook().plus(&format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: a, {both}}}}}")).has_no_fix();
    }

    #[test]
    fn one_hooks_objects_are_one_finding() {
        hook()
            .with(",hook-succeeded", "")
            .finds("leftover:warning")
            .says("(and 3 more)")
            .fixes_to(Safe, POLICY)
            .finds("");
    }

    #[test]
    fn what_the_script_deletes_is_no_leftover() {
        let seed = "{apiVersion: v1, kind: ConfigMap, metadata: {name: seed, labels: {a: b}, annotations: {helm.sh/hook: pre-delete}}}";
        script("kubectl delete cm -l a=b").plus(seed).finds("").with("a=b", "a=c").finds("leftover:warning");
    }

    #[test]
    fn a_last_backup_stays() {
        let custom = |kind| {
            hook().plus(&format!("{{apiVersion: a.io/v1, kind: {kind}, metadata: {{name: a, annotations: {{helm.sh/hook: pre-delete}}}}}}"))
        };
        custom("VolumeSnapshot").finds("");
        custom("Export").finds("leftover:warning").fixes_to(Unsafe, "hook-succeeded\"}");
    }

    #[test]
    fn a_data_volume_holds_data_too() {
        let volume = "{apiVersion: cdi.kubevirt.io/v1beta1, kind: DataVolume, metadata: {name: a, annotations: {helm.sh/hook: pre-delete}}}";
        hook().plus(volume).finds("leftover:warning").fixes_to(Unsafe, "hook-succeeded\"}").finds("");
    }
}
