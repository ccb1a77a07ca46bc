//! Steps for a chart's controllers, and for what they make at run time.

use kube::{Object, helm::Event, labels_in, types::ADMISSION_GROUP};
use lint::{
    model::{InputObject, Model},
    needs::{RunTimeObjects, goes_with_release},
    pod::Pod,
};
use spec::draft::{DraftScope, DraftTarget, DraftType, StepDraft};
use yaml::Node;

use super::data::pod_labels;
use crate::release_samples::ReleaseSamples;

/// Stands in a step that is commented out, since only a running controller shows the name.
const UNKNOWN_NAME: &str = "its-name";

/// Deletes a workload whose pods call the API server as they stop, while they still may.
pub fn stop_early<'a>(workload: &Object<'a>, samples: &ReleaseSamples<'a>) -> Vec<StepDraft> {
    let mut comments =
        vec![format!("{} cleans up as it stops, so it must stop before its RBAC goes.", workload.title())];
    let (name, scope) = (samples.name_of(workload, &mut comments), samples.scope_of(workload, &mut comments));
    let pods = pod_labels(workload, samples, &mut comments).map(|labels| {
        DraftTarget { scope: scope.clone(), ..DraftTarget::labels(labels) }.tolerating_absent_namespace()
    });
    let delete = StepDraft::delete(
        DraftType::new("apps/v1", workload.kind),
        DraftTarget { scope, ..DraftTarget::names([name]) }.tolerating_absent_namespace(),
    );
    let wait = pods.map(|pods| StepDraft::wait_absent(DraftType::new("v1", "Pod"), pods));
    [delete.with_comments(comments)].into_iter().chain(wait).collect()
}

/// A webhook or an API that outlives its Service would stand in the way of a post-delete Job. But a running controller
/// would take its Lease again.
pub fn delete<'a>(
    objects: &RunTimeObjects<'_, 'a>,
    model: &Model<'_, 'a>,
    samples: &ReleaseSamples<'a>,
) -> Vec<(Event, StepDraft)> {
    let RunTimeObjects { workload, of, binding, .. } = objects;
    let mut comments = vec![format!("{} may make its own {}, which would outlive it.", workload.title(), of.kind)];
    let mut targets = match &objects.names[..] {
        [] if !of.namespaced => calling_services(objects, model, samples, &mut comments),
        [] => Vec::new(),
        names => vec![DraftTarget::names(names.iter().map(|name| listed_name(*name, model, samples, &mut comments)))],
    };
    let is_unknown = targets.is_empty();
    if is_unknown {
        comments
            .push("Its RBAC does not give the name. Fill that in, or let `krm-teardown verify` find it.".to_owned());
        targets.push(DraftTarget::names([UNKNOWN_NAME.to_owned()]));
    } else if !of.namespaced {
        comments.push("If it would make that again, first stop it with a `scale` step.".to_owned());
    }
    let (event, scope) = match of.namespaced {
        true if binding.kind == "RoleBinding" => (Event::PostDelete, samples.scope_of(binding, &mut comments)),
        true => (Event::PostDelete, samples.scope_of(workload, &mut comments)),
        false => (Event::PreDelete, DraftScope::Default),
    };
    let step = |target: DraftTarget| {
        let object_type = DraftType::new(&format!("{}/v1", of.group), &of.kind);
        let mut step = StepDraft::delete(
            object_type,
            DraftTarget { scope: scope.clone(), ..target }.tolerating_absent_namespace(),
        );
        step.comments = std::mem::take(&mut comments);
        step.is_commented_out = is_unknown;
        (event, step)
    };
    targets.into_iter().map(step).collect()
}

/// One of a role's `resourceNames`, as config text.
fn listed_name<'a>(
    name: Node<'a>,
    model: &Model<'_, 'a>,
    samples: &ReleaseSamples<'a>,
    cautions: &mut Vec<String>,
) -> String {
    let in_role = |role: &InputObject<'a>| {
        let position = resource_names(role.node).position(|own| own == name)?;
        Some(samples.generalise(role, |node| resource_names(node).nth(position).unwrap_or(node), cautions))
    };
    let role = model.owner_of(name).map(|position| &model.objects[position]);
    role.and_then(in_role).unwrap_or_else(|| spec::draft::escape(name.str()))
}

fn resource_names(role: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    role.get("rules").items().flat_map(|rule| rule.get("resourceNames").items())
}

/// Whatever its name, a webhook configuration or APIService that calls the workload's Service is of no use without it.
fn calling_services<'a>(
    objects: &RunTimeObjects<'_, 'a>,
    model: &Model<'_, 'a>,
    samples: &ReleaseSamples<'a>,
    cautions: &mut Vec<String>,
) -> Vec<DraftTarget> {
    let path = if objects.of.group == ADMISSION_GROUP { "webhooks[0].clientConfig.service" } else { "spec.service" };
    let labels = Pod::of(objects.workload).map(|pod| labels_in(pod.metadata)).unwrap_or_default();
    let serves_workload = |service: &&InputObject<'a>| {
        let selector = service.node.at("spec.selector").entries();
        !selector.is_empty()
            && selector.iter().all(|(key, value)| labels.get(key.str()).is_some_and(|own| own == value.str()))
            && goes_with_release(model, service)
    };
    let services = model.of_kind("Service", Some(model.namespace_of(objects.workload)));
    let target = |service: &InputObject<'a>| {
        let namespace = match samples.scope_of(service, cautions) {
            DraftScope::Namespace(namespace) => namespace,
            _ => "$(namespace)".to_owned(),
        };
        let field_values = vec![
            (format!("{path}.namespace"), namespace),
            (format!("{path}.name"), samples.name_of(service, cautions)),
        ];
        DraftTarget { field_values, ..DraftTarget::everywhere(false) }
    };
    services.into_iter().map(|position| &model.objects[position]).filter(serves_workload).map(target).collect()
}
