//! What the calls of a hand-written hook select, as far as its script could be followed.

use kube::kubectl::{UNKNOWN, verbs::Action};
use lint::{
    ListingFilter,
    call::{Call, Reach},
    model::HookRun,
    shown,
};
use spec::config::name_pattern;

use super::targets::{Effect, HookTargets, TargetFinder, Targets};
use crate::client::Query;

pub fn find(finder: &mut TargetFinder<'_>, run: &HookRun<'_>, found: &mut HookTargets) {
    let trace = &run.trace;
    found.unread.extend(trace.unfollowed.iter().map(|(_, reason)| reason.clone()));
    found.unread.extend(trace.programs.iter().map(|program| format!("it runs `{}`", shown(&program.name))));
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
            Ok(uids) => found.targets.push(Targets { effect, uids, spares: None }),
            Err(cause) if effect == Effect::Deletes => {
                found.unread.push(format!("it deletes {}: {cause}", call.objects()))
            }
            Err(_) => {}
        }
    }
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
    // A call by a name that is not known takes its names from earlier calls.
    let sources = if call.name.is_none() || call.known_name().is_some() { vec![call] } else { call.listings(calls) };
    let pattern = match call.filter() {
        ListingFilter::None => ".*".to_owned(),
        // `\|` is grep's alternation, and `^` may stand before the type or the name.
        ListingFilter::Substring(pattern) => format!(".*({}).*", pattern.replace("\\|", "|").replace('^', "")),
        ListingFilter::Other => return Err(AT_RUN_TIME.to_owned()),
    };
    if sources.is_empty() || pattern.contains(UNKNOWN) {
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
        uids.extend(finder.select(of, Query { namespace, labels, fields, is_whole: false }, |object, _| {
            let line = format!("{}/{}", object.key.kind.to_lowercase(), object.key.name);
            name.is_none_or(|name| name == object.key.name) && name_pattern::matches(&pattern, &line)
        })?);
    }
    Ok(uids)
}
