//! What an uninstall will do, as a timeline.

use std::collections::HashSet;

use kube::{
    Duration, helm,
    helm::{Event, HELM_TIMEOUT, ON_SUCCESS},
    kubectl::verbs::Action,
    types::{CRD, HELM_RELEASE},
};
use script::{
    ListingFilter,
    call::{Call, Reach},
    shown,
};
use serde_json::{Value, json};
use spec::hooks::Marker;
use spec::plan::{Guard, JobPlan, Spare, Step};
use yaml::{
    Node,
    words::{count, listed, one_line},
};

use crate::{
    model::{HookRun, InputObject, Model},
    needs::goes_with_release,
    rbac::{DenialCause, Grant},
    timeline,
};

pub fn uninstall(model: &Model<'_, '_>) -> String {
    let is_the_releases = |object: &&InputObject<'_>| {
        object.hook.is_none() && !object.is_in_crds_folder() && !Marker::ALL.iter().any(|marker| marker.is(object))
    };
    let (deleted, kept): (Vec<_>, Vec<_>) =
        model.objects.iter().filter(is_the_releases).partition(|object| goes_with_release(model, object));
    let mut lines = hooks(model, Event::PreDelete, false);
    lines.push(format!("Helm deletes the release's {}", count(deleted.len(), "object")));
    let with_stake =
        |object: &&InputObject<'_>| Some(format!("        deletes {}, {}", object.title(), at_stake(object)?));
    lines.extend(deleted.iter().filter_map(with_stake));
    let holders: Vec<_> = deleted.iter().filter(|object| object.is_crd() || object.is("", "Namespace")).collect();
    lines.extend(kept.iter().map(|object| match holders.iter().find(|holder| holds(model, holder, object)) {
        Some(holder) => format!("        loses {}, in spite of its keep mark, with {}", object.title(), holder.title()),
        None => format!("        keeps {}", object.title()),
    }));
    lines.extend(hooks(model, Event::PostDelete, false));
    if !model.runs.is_empty() {
        let total: Option<u64> = model.runs.iter().map(worst_case).sum();
        let total = total.map_or("no limit of their own".to_owned(), |seconds| Duration { seconds }.to_string());
        lines.push(format!(
            "Worst case for the hooks: {total}. Helm waits {HELM_TIMEOUT} for each, unless --timeout says otherwise."
        ));
    }
    lines.iter().map(|line| one_line(line) + "\n").collect()
}

fn holds<'t>(model: &Model<'_, 't>, holder: &InputObject<'t>, object: &InputObject<'t>) -> bool {
    let of = model.types.of(object.group, object.kind);
    if holder.is_crd() {
        holder.name == of.qualified()
    } else {
        of.namespaced && holder.name == model.namespace_of(object)
    }
}

/// What goes with the object, if it holds data or takes other objects along.
fn at_stake(object: &InputObject<'_>) -> Option<String> {
    let spec = object.node.get("spec");
    let takes_claims = spec.at("persistentVolumeClaimRetentionPolicy.whenDeleted").str() == "Delete"
        && spec.get("volumeClaimTemplates").items().next().is_some();
    Some(match (object.group, object.kind) {
        CRD => format!("and every {} in the cluster", spec.at("names.kind").str()),
        ("", "Namespace") => "and all that is in it".to_owned(),
        ("apps", "StatefulSet") if takes_claims => "and its PersistentVolumeClaims".to_owned(),
        HELM_RELEASE => "whose release Flux then uninstalls".to_owned(),
        _ if object.holds_data() => "which holds data".to_owned(),
        _ => return None,
    })
}

/// The lines for one event. `is_meant` if the Jobs will be told so, as by `destroy`.
pub fn hooks(model: &Model<'_, '_>, event: Event, is_meant: bool) -> Vec<String> {
    let mut hooks: Vec<_> = model.delete_hooks().filter(|(_, object)| object.runs_at(event)).collect();
    hooks.sort_by(|(_, a), (_, b)| timeline::order(a, b));
    let mut lines = vec![format!("{}{}", event.name(), if hooks.is_empty() { ": no hooks" } else { "" })];
    for (position, object) in hooks {
        let run = model.runs.iter().find(|run| run.job_position == position && run.event == event);
        let time = run.map(|run| {
            worst_case(run).map_or("no time limit".to_owned(), |seconds| format!("at most {}", Duration { seconds }))
        });
        let retention = match object.hook.as_ref().and_then(helm::Hook::unknown_event) {
            Some(_) => Some("dropped: unknown event".to_owned()),
            None => (!object.has_policy(ON_SUCCESS)).then(|| "stays".to_owned()),
        };
        let notes: Vec<String> = time.into_iter().chain(retention).collect();
        let notes = if notes.is_empty() { String::new() } else { format!("  ({})", notes.join("; ")) };
        lines.push(format!("{:>6}  {} {}{notes}", object.weight(), object.kind, object.name));
        lines.extend(run.map(|run| details(run, is_meant)).unwrap_or_default());
    }
    lines
}

/// A verb, and the rest of a line.
type Detail = (&'static str, String);

/// The lines below a Job: what it does, and then its permissions.
fn details(run: &HookRun<'_>, is_meant: bool) -> Vec<String> {
    let line = |(verb, text): Detail| format!("          {verb:<9}{}", shown(text));
    let mut lines: Vec<String> =
        run.guards().iter().flat_map(|guard| guard.in_words(is_meant)).map(|words| line(("guard", words))).collect();
    match &run.plan {
        Some(plan) => {
            for (number, step) in plan.numbered_steps() {
                lines.push(format!("          {number}. {}", step.title()));
                lines.extend(step.in_words().into_iter().map(|detail| format!("   {}", line(detail))));
            }
        }
        None => lines.extend(without_repeats(work_of_script(run)).map(line)),
    }
    lines.extend(without_repeats(permissions(run)).map(line));
    lines
}

fn without_repeats(details: Vec<Detail>) -> impl Iterator<Item = Detail> {
    let mut seen = HashSet::new();
    details.into_iter().filter(move |detail| seen.insert(detail.clone()))
}

/// Each Job and Pod, in the order in which they run. A hand-written one has `calls` in place of steps.
pub fn jobs_as_json(model: &Model<'_, '_>) -> Vec<Value> {
    let words = |details: Vec<Detail>| -> Value {
        without_repeats(details).map(|(verb, text)| format!("{verb} {}", shown(text))).collect()
    };
    let step = |plan: &JobPlan, (number, step): (usize, &Step)| {
        let spares: Value = plan.spares_of(step).iter().map(Spare::name).collect();
        json!({"step": step.name, "kind": step.selection.of.kind, "spares": spares, "number": number, "words": words(step.in_words())})
    };
    let job = |position: &usize| {
        let run = &model.runs[*position];
        let steps: Value = run.plan.iter().flat_map(|plan| plan.numbered_steps().map(|own| step(plan, own))).collect();
        let guards: Value = run.guards().iter().map(Guard::name).collect();
        let mut job = json!({"event": run.event.name(), "name": run.job.name, "guards": guards, "steps": steps});
        if run.plan.is_none() {
            job["calls"] = words(work_of_script(run));
        }
        job
    };
    model.run_order.iter().map(job).collect()
}

/// The longest that a run can take, in seconds. Without a deadline, the waits of every try add up.
fn worst_case(run: &HookRun<'_>) -> Option<u64> {
    if !run.is_awaited() {
        return Some(0);
    }
    let waits = run.trace.calls.iter().filter(|call| call.waits());
    let is_followed = run.trace.beyond_calls().next().is_none() && run.trace.endless_loops.is_empty();
    let tries = if run.job.kind == "Job" {
        run.job.node.at("spec.backoffLimit").as_i64().unwrap_or(6).clamp(0, 1000) + 1
    } else {
        1
    };
    let all_tries = || {
        Some(
            waits.map(|call| Some(call.timeout?.seconds)).sum::<Option<u64>>().filter(|sum| is_followed && *sum > 0)?
                * tries.unsigned_abs(),
        )
    };
    run.deadline().map(|seconds| seconds.clamp(0, i32::MAX.into()).unsigned_abs()).or_else(all_tries)
}

fn work_of_script(run: &HookRun<'_>) -> Vec<Detail> {
    let calls = &run.trace.calls;
    let is_changed = |call: &Call<'_>| {
        calls.iter().any(|other| !other.request.action.changes_nothing() && other.request.of == call.request.of)
    };
    let mut lines = Vec::new();
    for call in calls.iter().filter(|call| call.request.of.kind != "SelfSubjectAccessReview") {
        let verb = match call.request.action {
            Action::Delete { .. } | Action::DeleteCollection => "deletes",
            Action::Uninstall { .. } => "purges",
            Action::Wait { .. } | Action::Watch | Action::RolloutStatus => "awaits",
            Action::Get | Action::Logs if is_changed(call) => continue,
            Action::Get | Action::Logs => "reads",
            Action::Create | Action::Apply | Action::ServerSideApply => "creates",
            Action::Exec => "runs in",
            Action::Scale => "scales",
            Action::Patch { .. } | Action::Edit | Action::Replace | Action::Update => "changes",
        };
        lines.push((verb, objects(run, call)));
    }
    lines.extend(run.trace.unfollowed.iter().map(|(_, reason)| ("unknown", reason.clone())));
    lines.extend(run.trace.bad_calls.iter().map(|bad| ("FAILS", bad.mistake.what.clone())));
    let others = run.trace.programs.iter().filter(|program| matches!(program.name.as_str(), "curl" | "wget"));
    lines.extend(others.map(|program| ("runs", program.name.clone())));
    lines
}

fn permissions(run: &HookRun<'_>) -> Vec<Detail> {
    let grants = run.grants.iter().filter(|grant| grant.is_direct && grant.presence().is_there());
    // The markers' names start as the Job's, which stands just above.
    let short =
        |text: String| run.plan.as_ref().map_or(text.clone(), |plan| text.replace(&plan.name_prefix.to_string(), "…"));
    let mut lines: Vec<Detail> =
        grants.flat_map(|grant| rights(run, grant)).map(|text| ("rights", short(text))).collect();
    let lacking = run.denials.iter().filter(|denial| denial.cause != DenialCause::Uncertain);
    lines.extend(lacking.map(|denial| {
        let name = denial.name.as_ref().map_or(String::new(), |name| format!(" ({name})"));
        (
            "LACKS",
            format!(
                "{} {}{name}{}",
                denial.verbs.join(","),
                denial.resource,
                if denial.only_for_wait { ", to wait" } else { "" }
            ),
        )
    }));
    lines
}

fn objects(run: &HookRun<'_>, call: &Call<'_>) -> String {
    let calls = &run.trace.calls;
    let listing = call.listings(calls).first().copied().unwrap_or(call);
    let terms: Vec<&str> =
        [&listing.request.labels, &listing.request.fields].into_iter().flatten().map(String::as_str).collect();
    let some = if *call.filter() == ListingFilter::None { "" } else { ", less those that the script leaves out" };
    let which = match call.possible_names(calls) {
        Some(names) => format!(" {}", listed(&names)),
        None if listing.name.is_some() || listing.selected_name().is_some() => " named at run time".to_owned(),
        None if call.request.action == Action::Create => String::new(),
        None if terms.is_empty() => format!(": all{some}"),
        None => format!(" with {}{some}", terms.join(",")),
    };
    let place = match &call.reach {
        Reach::UnknownNamespace => " in namespaces found at run time".to_owned(),
        reach => reach.in_words(&run.namespace),
    };
    format!(
        "{}{which}{place}{}",
        call.request.of.plural,
        if call.uses_account { "" } else { " (through a kubeconfig)" }
    )
}

fn rights(run: &HookRun<'_>, grant: &Grant<'_>) -> Vec<String> {
    /// A role with more rules is only named. An operator's role has dozens.
    const MAX_RULES: usize = 12;
    let place = match &grant.namespace {
        None => " cluster-wide".to_owned(),
        Some(other) if *other != run.namespace => format!(" in namespace {other}"),
        Some(_) => String::new(),
    };
    if grant.role.is_none() || grant.rules.len() > MAX_RULES {
        return vec![format!("those of {}{place}", grant.role_name)];
    }
    let rule = |rule: &Node<'_>| {
        let list = |key| rule.get(key).strs().collect::<Vec<_>>().join(",");
        let names = Some(list("resourceNames"))
            .filter(|names| !names.is_empty())
            .map_or(String::new(), |names| format!(" ({names})"));
        format!("{} {}{}{names}{place}", list("verbs"), list("resources"), list("nonResourceURLs"))
    };
    grant.rules.iter().map(rule).collect()
}
