//! The API calls of a generated Job. They come from its plan, and not from following its shell.

use kube::{
    kubectl::{requests::Request, verbs::Action},
    types::Types,
};
use script::{
    ListingFilter, Place, Trace, Value,
    call::{Call, Poll, Reach},
};
use spec::{
    config::Text,
    hooks::{HOOK_LABEL, Marker, runtime},
    plan::{ApiCall, JobPlan, Polling, Scope, Spare, step_list},
};
use yaml::Node;

use crate::pod::Pod;

/// The plan and the container, if the pod's only container gives a step list to a known runtime.
pub fn plan_of<'t>(pod: &Pod<'t>, types: &Types) -> Option<(JobPlan, Node<'t>)> {
    let [container] = pod.containers().collect::<Vec<_>>()[..] else { return None };
    let words: Vec<&str> = container.get("command").strs().chain(container.get("args").strs()).collect();
    Some((step_list::read(runtime::step_list(&words)?, types)?, container))
}

/// `namespace` is the Job's.
pub fn trace<'t>(plan: &JobPlan, container: Node<'t>, job_name: &str, namespace: &str) -> Trace<'t> {
    let at = Place::from(container.get("args").item(0));
    let mut trace = Trace::default();
    for program in ["sh", "kubectl"] {
        trace.required_programs.push((container, program.to_owned(), container.get("command").item(0).into()));
    }
    let mut last_listing = 0;
    // A Job that cannot leave its Event, or give up its permissions, works all the same.
    let on_markers = plan.calls_on_markers().into_iter().filter(|call| call.action != Action::Create);
    let (reads, at_the_end): (Vec<_>, _) = on_markers.partition(|call| call.action == Action::Get);
    for mut planned in [reads, plan.calls_on_applier(), plan.calls_of_config(), at_the_end].concat() {
        if planned.objects.of.is("", "ConfigMap") {
            rename_markers(&mut planned.objects.names, plan, container, job_name);
        }
        let call = call_of(&planned, namespace, &at);
        if planned.action == Action::Get {
            last_listing = trace.calls.len();
        }
        match (&planned.objects.names[..], planned.action) {
            ([], Action::Get) if planned.is_by_name => {
                trace.calls.push(Call { name: Some(Value::unknown(at.clone())), ..call });
            }
            ([], Action::Get) => trace.calls.push(call),
            ([], _) => {
                let takes_all_listed = !call.is_narrowed && !call.spares_kept;
                let filter = if takes_all_listed { ListingFilter::None } else { ListingFilter::Other };
                let name =
                    Value { listings: vec![last_listing], filter, is_one_item: true, ..Value::unknown(at.clone()) };
                trace.calls.push(Call { name: Some(name), ..call });
            }
            (_, Action::Get) if planned.names().is_none() => trace.calls.push(Call { is_narrowed: true, ..call }),
            (names, _) => trace
                .calls
                .extend(names.iter().map(|name| on_one_object(call.clone(), &name.to_string(), planned.is_by_name))),
        }
    }
    trace
}

/// If a later transformer gave the Job's name a prefix or suffix, the runtime adds those to each marker's name too.
fn rename_markers(names: &mut [Text], plan: &JobPlan, container: Node<'_>, job_name: &str) {
    let variable = container.get("env").items().find(|variable| variable.get("name").str() == runtime::GENERATED_AS);
    let Some((prefix, suffix)) = variable.and_then(|variable| job_name.split_once(variable.get("value").text()?))
    else {
        return;
    };
    for name in names {
        if Marker::ALL.iter().any(|marker| marker.name(&plan.name_prefix) == *name) {
            *name = format!("{prefix}{name}{suffix}").into();
        }
    }
}

fn call_of<'t>(planned: &ApiCall, namespace: &str, at: &Place<'t>) -> Call<'t> {
    let objects = &planned.objects;
    let mut request = Request::new(planned.action, objects.of.clone());
    request.subresource = planned.subresource.map(str::to_owned);
    if planned.action == Action::Get {
        let not_a_hook = planned.spares.contains(&Spare::Hooks).then(|| format!("!{HOOK_LABEL}"));
        let terms: Vec<String> = objects.labels.iter().map(Text::to_string).chain(not_a_hook).collect();
        request.labels = (!terms.is_empty()).then(|| terms.join(","));
    }
    // A change by name is also only of the objects that have these fields.
    request.fields = objects.fields.as_ref().map(Text::to_string);
    let reach = match &objects.scope {
        Scope::Own => Reach::Namespace(namespace.to_owned()),
        Scope::Namespace(other) => Reach::Namespace(other.to_string()),
        Scope::AllNamespaces => Reach::AllNamespaces,
        Scope::Cluster => Reach::Cluster,
    };
    Call {
        poll: match planned.polling {
            Polling::No => Poll::No,
            Polling::ForAWhile => Poll::ForAWhile,
            Polling::UntilGone => Poll::UntilGone,
        },
        // The runtime changes only what it has listed, takes a missing type or object for done, and limits every call.
        is_guarded: planned.action != Action::Get,
        follows_probe: true,
        ignores_not_found: true,
        is_bounded: true,
        is_optional: planned.is_optional,
        is_narrowed: objects.is_narrowed_by_the_job(),
        spares_kept: planned.spares.contains(&Spare::Kept),
        ..Call::new(request, reach, at.clone())
    }
}

/// The runtime lists one object through a field selector.
fn on_one_object<'t>(mut call: Call<'t>, name: &str, is_by_name: bool) -> Call<'t> {
    if !is_by_name {
        let others = call.request.fields.take().map_or(String::new(), |fields| format!(",{fields}"));
        call.request.fields = Some(format!("metadata.name={name}{others}"));
    } else {
        call.request.name = Some((name.to_owned(), None));
        call.name = Some(Value::new(name, call.at.clone()));
    }
    call
}
