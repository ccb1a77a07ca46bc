//! What an uninstall will do, as a timeline.

use generate::HELM_TIMEOUT;
use kube::{
    Duration, helm,
    helm::{Event, ON_SUCCESS},
    kubectl::verbs::Action,
};
use yaml::{
    Node,
    words::{count, listed, one_line},
};

use crate::{
    Filter,
    call::{Call, Reach},
    denials::Cause,
    model::{Model, Runner},
    rbac::Grant,
    shown, timeline,
};

pub fn uninstall(model: &Model<'_, '_>) -> String {
    let (kept, deleted): (Vec<_>, Vec<_>) = model
        .entries
        .iter()
        .filter(|entry| entry.hook.is_none())
        .partition(|entry| timeline::is_kept(entry, model.settings.applied_by));
    let mut lines = hooks(model, Event::PreDelete);
    lines.push(format!("Helm deletes the release's {}", count(deleted.len(), "object")));
    lines.extend(kept.iter().map(|entry| format!("        keeps {}", entry.title())));
    lines.extend(hooks(model, Event::PostDelete));
    if !model.runners.is_empty() {
        let total: Option<u64> = model.runners.iter().map(worst_case).sum();
        let total = total.map_or("no limit of their own".to_owned(), |seconds| Duration { seconds }.to_string());
        lines.push(format!(
            "Worst case for the hooks: {total}. Helm waits {HELM_TIMEOUT} for each, unless --timeout says otherwise."
        ));
    }
    lines.iter().map(|line| one_line(line) + "\n").collect()
}

/// The lines for one event.
pub fn hooks(model: &Model<'_, '_>, event: Event) -> Vec<String> {
    let mut hooks: Vec<_> = model.delete_hooks().filter(|(_, entry)| entry.runs_at(event)).collect();
    hooks.sort_by(|(_, a), (_, b)| timeline::order(a, b));
    let mut lines = vec![format!("{}{}", event.name(), if hooks.is_empty() { ": no hooks" } else { "" })];
    for (position, entry) in hooks {
        let runner = model.runners.iter().find(|runner| runner.entry == position && runner.event == event);
        let time = runner.map(|runner| {
            worst_case(runner).map_or("no time limit".to_owned(), |seconds| format!("at most {}", Duration { seconds }))
        });
        let fate = match entry.hook.as_ref().and_then(helm::Hook::unknown_event) {
            Some(_) => Some("dropped: unknown event".to_owned()),
            None => (!entry.has_policy(ON_SUCCESS)).then(|| "stays".to_owned()),
        };
        let notes: Vec<String> = time.into_iter().chain(fate).collect();
        let notes = if notes.is_empty() { String::new() } else { format!("  ({})", notes.join("; ")) };
        lines.push(format!("{:>6}  {} {}{notes}", entry.weight(), entry.kind, entry.name));
        let mut seen = std::collections::HashSet::new();
        let details = runner.map(work).unwrap_or_default().into_iter().filter(|detail| seen.insert(detail.clone()));
        lines.extend(details.map(|(verb, text)| format!("          {verb:<9}{}", shown(text))));
    }
    lines
}

/// In seconds. Without a deadline, the waits of every try add up.
fn worst_case(runner: &Runner<'_>) -> Option<u64> {
    let waits = runner.trace.calls.iter().filter(|call| call.waits());
    let is_followed = runner.trace.beyond_kubectl().next().is_none() && runner.trace.endless_loops.is_empty();
    let tries = if runner.job.kind == "Job" {
        runner.job.node.at("spec.backoffLimit").as_i64().unwrap_or(6).clamp(0, 1000) + 1
    } else {
        1
    };
    let all_tries = || {
        Some(
            waits.map(|call| Some(call.timeout?.seconds)).sum::<Option<u64>>().filter(|sum| is_followed && *sum > 0)?
                * tries.unsigned_abs(),
        )
    };
    runner.deadline().map(|seconds| seconds.clamp(0, i32::MAX.into()).unsigned_abs()).or_else(all_tries)
}

fn work(runner: &Runner<'_>) -> Vec<(&'static str, String)> {
    let calls = &runner.trace.calls;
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
        lines.push((verb, objects(runner, call)));
    }
    lines.extend(runner.trace.unfollowed.iter().map(|(_, reason)| ("unknown", reason.clone())));
    lines.extend(runner.trace.bad_calls.iter().map(|bad| ("FAILS", bad.mistake.what.clone())));
    let others = runner.trace.programs.iter().filter(|program| matches!(program.name.as_str(), "curl" | "wget"));
    lines.extend(others.map(|program| ("runs", program.name.clone())));
    lines.extend(
        runner
            .grants
            .iter()
            .filter(|grant| grant.is_direct && grant.presence().is_there())
            .flat_map(|grant| rights(runner, grant))
            .map(|text| ("rights", text)),
    );
    let lacking = runner.denials.iter().filter(|denial| denial.cause != Cause::InDoubt);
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

fn objects(runner: &Runner<'_>, call: &Call<'_>) -> String {
    let calls = &runner.trace.calls;
    let listing = call.listings(calls).first().copied().unwrap_or(call);
    let terms: Vec<&str> =
        [&listing.request.labels, &listing.request.fields].into_iter().flatten().map(String::as_str).collect();
    let some = if *call.filter() == Filter::None || call.narrowed_to.is_some() {
        ""
    } else {
        ", less those that the script leaves out"
    };
    let narrowing = call.narrowed_to.as_ref().map_or(String::new(), |words| format!(", only those with {words}"));
    let which = match call.possible_names(calls) {
        Some(names) => format!(" {}", listed(&names)),
        None if listing.name.is_some() || listing.selected_name().is_some() => " named at run time".to_owned(),
        None if call.request.action == Action::Create => String::new(),
        None if terms.is_empty() => format!(": all{some}"),
        None => format!(" with {}{some}", terms.join(",")),
    };
    let place = match &call.reach {
        Reach::UnknownNamespace => " in namespaces found at run time".to_owned(),
        reach => reach.in_words(&runner.namespace),
    };
    format!(
        "{}{which}{place}{narrowing}{}",
        call.request.of.plural,
        if call.uses_account { "" } else { " (through a kubeconfig)" }
    )
}

fn rights(runner: &Runner<'_>, grant: &Grant<'_>) -> Vec<String> {
    /// An operator's own role has dozens.
    const MAX_RULES: usize = 12;
    let place = match &grant.namespace {
        None => " cluster-wide".to_owned(),
        Some(other) if *other != runner.namespace => format!(" in namespace {other}"),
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
