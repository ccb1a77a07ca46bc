//! What the calls of a hand-written hook select, as far as its script could be followed.

use kube::{
    kubectl::{UNKNOWN, verbs::Action},
    selector::is_positive,
};
use lint::{
    FailureEffect, ListingFilter,
    call::{Call, Reach},
    model::HookRun,
    shown,
};
use spec::config::name_pattern;

use super::targets::{Effect, HookTargets, TargetFinder, Targets};
use crate::client::{Discovery, Query};

pub fn find(finder: &mut TargetFinder<'_>, run: &HookRun<'_>, found: &mut HookTargets) {
    let trace = &run.trace;
    found.unread.extend(trace.unfollowed.iter().map(|(_, reason)| reason.clone()));
    let unexplained =
        trace.programs.iter().filter(|it| !trace.unfollowed.iter().any(|(_, why)| why.contains(&it.name)));
    found.unread.extend(unexplained.map(|program| format!("it runs `{}`", shown(&program.name))));
    for call in &trace.calls {
        let effect = match call.request.action {
            _ if call.deletes() => Effect::Deletes,
            Action::Patch { .. } if call.words.iter().any(|word| word.text.contains("finalizers")) => {
                Effect::RemovesFinalizers
            }
            Action::Uninstall { .. } => {
                found.unread.push("it uninstalls a Helm release".to_owned());
                continue;
            }
            Action::Exec => {
                found.unread.push("it runs a command in another pod".to_owned());
                continue;
            }
            _ => continue,
        };
        match selected(finder, call, &trace.calls) {
            Ok(uids) => {
                found.targets.push(Targets { effect, uids, spares: None, is_blanket: is_blanket(call, &trace.calls) })
            }
            Err(cause) if effect == Effect::Deletes => {
                found.miss_delete(&call.request.of, format!("it deletes {}: {cause}", call.objects()));
            }
            Err(_) => {}
        }
    }
    let discovery = finder.cluster.discovery();
    let failing = trace.calls.iter().find(|call| fails_for_lack_of_type(call, &discovery));
    found.failure =
        failing.map(|call| format!("it fails, since the cluster has no type {}", call.request.of.qualified()));
}

fn fails_for_lack_of_type(call: &Call<'_>, discovery: &Discovery) -> bool {
    let (of, is_conditional) = (&call.request.of, call.is_guarded || call.is_optional || call.follows_probe);
    call.uses_account
        && call.on_failure == FailureEffect::Fails
        && !is_conditional
        && !of.qualified().contains(UNKNOWN)
        && !discovery.unavailable_groups.contains_key(&of.group)
        && discovery.named_like(of, call.request.is_bare).is_none()
}

/// The calls that choose this one's objects: itself, or the earlier ones from which it takes its names.
fn sources<'c, 't>(call: &'c Call<'t>, calls: &'c [Call<'t>]) -> Vec<&'c Call<'t>> {
    if call.name.is_none() || call.known_name().is_some() { vec![call] } else { call.listings(calls) }
}

fn is_blanket(call: &Call<'_>, calls: &[Call<'_>]) -> bool {
    let takes_all = |source: &&Call<'_>| source.selection().is_some_and(|terms| !terms.iter().any(is_positive));
    *call.filter() == ListingFilter::None && sources(call, calls).iter().any(takes_all)
}

fn selected(finder: &mut TargetFinder<'_>, call: &Call<'_>, calls: &[Call<'_>]) -> Result<Vec<String>, String> {
    const AT_RUN_TIME: &str = "which ones is decided as it runs";
    if !call.uses_account {
        return Err("it uses another kubeconfig for that".to_owned());
    }
    let (discovery, wanted) = (finder.cluster.discovery(), &call.request.of);
    let Some(of) = discovery.named_like(wanted, call.request.is_bare) else {
        let unknown = wanted.qualified().contains(UNKNOWN).then(|| AT_RUN_TIME.to_owned());
        return unknown.or(discovery.unavailable_groups.get(&wanted.group).cloned()).map_or(Ok(Vec::new()), Err);
    };
    let sources = sources(call, calls);
    let pattern = match call.filter() {
        ListingFilter::None => ".*".to_owned(),
        // `\|` is grep's alternation, and `^` may stand before the type or the name.
        ListingFilter::Substring(pattern) => format!(".*({}).*", pattern.replace("\\|", "|").replace('^', "")),
        ListingFilter::Other => return Err(AT_RUN_TIME.to_owned()),
    };
    if sources.is_empty() || call.name.as_ref().is_some_and(|name| name.is_filter_inexact) || pattern.contains(UNKNOWN)
    {
        return Err(AT_RUN_TIME.to_owned());
    }
    let mut uids = Vec::new();
    for source in sources {
        let namespace = match (&call.reach, &source.reach) {
            (Reach::Namespace(namespace), _) | (_, Reach::Namespace(namespace)) => namespace.as_str(),
            (_, Reach::UnknownNamespace) if of.namespaced => return Err(AT_RUN_TIME.to_owned()),
            _ => "",
        };
        let name = source.name.as_ref().map(|name| name.text.as_str());
        let [labels, fields] = [&source.request.labels, &source.request.fields].map(|it| it.as_deref().unwrap_or(""));
        if [namespace, name.unwrap_or(""), labels, fields].iter().any(|text| text.contains(UNKNOWN)) {
            return Err(AT_RUN_TIME.to_owned());
        }
        let is_table = source.arguments().value("output") != Some("name");
        // An unusual name would need escaping, and is only compared.
        let by_name = name.filter(|name| !name.contains([',', '=', '\\'])).map(|name| format!("metadata.name={name}"));
        let fields = by_name.as_deref().unwrap_or(fields);
        uids.extend(finder.select(of, Query { namespace, labels, fields, is_whole: false }, |object, _| {
            // A table of all namespaces starts with their names.
            let column =
                if namespace.is_empty() && is_table { format!("{} ", object.key.namespace) } else { String::new() };
            let line = format!("{column}{}/{}", object.key.kind.to_lowercase(), object.key.name);
            name.is_none_or(|name| name == object.key.name) && name_pattern::matches(&pattern, &line)
        })?);
    }
    Ok(uids)
}
