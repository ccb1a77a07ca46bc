use std::{cell::LazyCell, collections::BTreeMap, ops::Deref};

use kube::{
    helm::{Event, ON_SUCCESS},
    kubectl::verbs::Action,
    selector,
    types::{ADMISSION_GROUP, Type, WEBHOOK_KINDS},
};
use kube_core::SelectorExt;
use script::{
    RELEASE_NAMESPACE,
    call::{Call, Reach},
};
use spec::config::teardown::AppliedBy;
use yaml::Node;

use crate::{
    Finding, Rule, Severity,
    changes::{ChangeTimes, Effect, Moment},
    model::{HookRun, InputObject, Model},
    needs::goes_with_release,
    timeline,
};

pub static RULE: Rule = Rule {
    name: "webhook-blocks",
    severity: Severity::Error,
    summary: "The release's own webhook refuses the hook's pod, or the uninstall.",
    explanation: "\
        A webhook whose Service is gone refuses all that it matches, unless it has `failurePolicy: Ignore`. A
        configuration that is kept, or is an install hook, outlives its Service, and then refuses even the
        post-delete pod that would delete it.

        It is a warning if it blocks nothing of this uninstall but stays for good, and for an ordinary configuration
        that matches deletes, since Helm 3 deletes that late.

        Delete the configuration in a pre-delete hook, or leave the release's namespace out of its selector.",
    faulty: "helm.sh/hook: post-delete",
    fixed: "helm.sh/hook: pre-delete",
};

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// A webhook that refuses every matching request once the release's Service is gone.
struct Webhook<'m, 't> {
    configuration: &'m InputObject<'t>,
    position: usize,
    node: Node<'t>,
    service: &'m InputObject<'t>,
    /// The first moment at which a hook may delete or change the configuration.
    removed_at: Option<Moment>,
}

/// The parts of an API request that decide whether a webhook matches.
struct Admission<'a> {
    operation: &'static str,
    of: &'a Type,
    namespace: &'a str,
    /// The object's labels. `None` if they are not known.
    labels: Option<BTreeMap<String, String>>,
}

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let (mut findings, changes) = (Vec::new(), LazyCell::new(|| ChangeTimes::of(model)));
    for webhook in webhooks(model, &changes) {
        let post_delete = model.runs.iter().filter(|run| run.event == Event::PostDelete);
        let mut own: Vec<_> = post_delete.filter_map(|run| refuses_hook(model, &webhook, run)).collect();
        own.extend(refuses_uninstall(model, &webhook, &changes));
        if own.is_empty() {
            own.extend(stays(model, &webhook));
        }
        findings.extend(own);
    }
    findings
}

fn webhooks<'m, 't>(model: &'m Model<'_, 't>, changes: &impl Deref<Target = ChangeTimes<'m>>) -> Vec<Webhook<'m, 't>> {
    let mut webhooks = Vec::new();
    for position in WEBHOOK_KINDS.iter().flat_map(|kind| model.of_kind(kind, None)) {
        let configuration = &model.objects[position];
        let is_strict = |node: &Node<'t>| {
            node.get("failurePolicy").str() != "Ignore" && node.get("matchConditions").items().next().is_none()
        };
        for node in configuration.node.get("webhooks").items().filter(is_strict) {
            let reference = node.at("clientConfig.service");
            let mut services = model.find("Service", reference.get("name").str(), reference.get("namespace").str());
            let Some(service) = services.find(|service| goes_with_release(model, service)) else { continue };
            let effects = [Effect::Deleted, Effect::Changed]
                .map(|own| changes.first(own, configuration.kind, "", configuration.name));
            let removed_at = effects.into_iter().chain([changes.unknown_from]).flatten().min();
            webhooks.push(Webhook { configuration, position, node, service, removed_at });
        }
    }
    webhooks
}

impl<'t> Webhook<'_, 't> {
    fn matches(&self, model: &Model<'_, 't>, admission: &Admission<'_>) -> bool {
        let of = admission.of;
        let is_its_rule = |rule: Node<'_>| {
            let has = |key: &str, word: &str| rule.get(key).strs().any(|own| own == word || own == "*" || own == "*/*");
            has("operations", admission.operation)
                && has("apiGroups", &of.group)
                && has("resources", &of.plural)
                && rule.get("scope").str() != if of.namespaced { "Cluster" } else { "Namespaced" }
        };
        let selects = |key: &str, labels: Option<BTreeMap<String, String>>| {
            let selector = selector::read_or_all(self.node.get(key));
            selector.is_some_and(|own| own.selects_all() || labels.is_some_and(|labels| own.matches(&labels)))
        };
        of.group != ADMISSION_GROUP
            && self.node.get("rules").items().any(is_its_rule)
            && selects("objectSelector", admission.labels.clone())
            && (!(of.namespaced || of.is("", "Namespace"))
                || selects("namespaceSelector", labels_of(model, admission.namespace)))
    }

    fn finding(&self, severity: Severity, object: &InputObject<'t>, message: String) -> Finding<'t> {
        // Something outside the input may have given the namespace a label that exempts it from the webhook.
        let terms = self.node.at("namespaceSelector.matchExpressions").items();
        let may_be_spared = terms.map(|term| term.get("key").str()).any(|key| key != NAME_LABEL);
        let (severity, message) = match may_be_spared {
            true => (Severity::Warning, format!("unless a label spares the namespace, {message}")),
            false => (severity, message),
        };
        Finding::new(severity, object, message)
            .related(self.service.node.at("metadata.name"), "its Service is gone by then")
            .also_on(self.configuration)
            .help(format!("delete {} in a pre-delete hook, or narrow what it matches", self.configuration.title()))
    }
}

/// A namespace outside the input is taken to have only the labels that `--create-namespace` gives it.
fn labels_of(model: &Model<'_, '_>, namespace: &str) -> Option<BTreeMap<String, String>> {
    let mut labels = model.find("Namespace", namespace, "").next().map_or_else(BTreeMap::new, |own| own.labels());
    labels.extend([NAME_LABEL, "name"].map(|key| (key.to_owned(), namespace.to_owned())));
    (!namespace.is_empty() && !namespace.contains(RELEASE_NAMESPACE)).then_some(labels)
}

fn refuses_hook<'t>(model: &Model<'_, 't>, webhook: &Webhook<'_, 't>, run: &HookRun<'t>) -> Option<Finding<'t>> {
    let job = &model.objects[run.job_position];
    let is_there = model.presence(webhook.position, job, run.event).is_there();
    if !is_there || webhook.removed_at.is_some_and(|(turn, _)| turn < run.turn) {
        return None;
    }
    let is_created = |group: &str, kind: &str, labels| {
        let of = &model.types.of(group, kind);
        webhook.matches(model, &Admission { operation: "CREATE", of, namespace: &run.namespace, labels: Some(labels) })
    };
    let own_hooks = run.used().map(|(position, _)| &model.objects[position]).filter(|used| used.runs_at(run.event));
    let refused =
        (own_hooks.chain([job]).find(|own| is_created(own.group, own.kind, own.labels())).map(|own| own.title()))
            .or_else(|| is_created("", "Pod", run.labels()).then(|| format!("the pod of {}", job.title())));
    let configuration = webhook.configuration.title();
    if let Some(refused) = refused {
        let message = format!("uninstall will fail: {configuration} outlives its Service, and refuses {refused}");
        return Some(webhook.finding(Severity::Error, job, message).related(webhook.node.get("rules"), "matched here"));
    }
    let is_refused = |call: &&Call<'t>| {
        let operation = match call.request.action {
            Action::Delete { .. } | Action::DeleteCollection => "DELETE",
            Action::Patch { .. } | Action::Edit | Action::Replace | Action::Update => "UPDATE",
            Action::Create => "CREATE",
            _ => return false,
        };
        let namespace = if let Reach::Namespace(own) = &call.reach { own } else { "" };
        call.uses_account
            && !call.is_optional
            && call.request.subresource.is_none()
            && webhook.matches(model, &Admission { operation, of: &call.request.of, namespace, labels: None })
    };
    let before_removal = webhook.removed_at.filter(|(turn, _)| *turn == run.turn).map_or(usize::MAX, |(_, call)| call);
    let call = run.trace.calls.iter().take(before_removal).find(is_refused)?;
    let message = format!("{}: {configuration} outlives its Service, and refuses this call", call.consequence());
    Some(webhook.finding(Severity::Error, job, message).at(call.at.clone(), "refused"))
}

fn outlives_release<'t>(model: &Model<'_, 't>, configuration: &InputObject<'t>) -> bool {
    configuration.hook.as_ref().map_or(!goes_with_release(model, configuration), |hook| hook.outlives_install())
}

fn stays<'t>(model: &Model<'_, 't>, webhook: &Webhook<'_, 't>) -> Option<Finding<'t>> {
    let configuration = webhook.configuration;
    // A delete hook of the same name replaces it, and then goes.
    let mut twins = model.find(configuration.kind, configuration.name, "");
    let is_replaced = twins.any(|twin| twin.is_delete_hook() && twin.has_policy(ON_SUCCESS));
    (outlives_release(model, configuration) && webhook.removed_at.is_none() && !is_replaced).then(|| {
        let message = format!("{} outlives its Service, and then refuses all that it matches", configuration.title());
        let finding = Finding::new(Severity::Warning, configuration, message)
            .related(webhook.service.node.at("metadata.name"), "is deleted with the release")
            .help(
                "make it an ordinary object, or delete it in a pre-delete hook, as the step deleteHookLeftovers does",
            );
        Finding { asks_for_a_hook: true, ..finding }
    })
}

fn refuses_uninstall<'t>(
    model: &Model<'_, 't>,
    webhook: &Webhook<'_, 't>,
    changes: &ChangeTimes<'_>,
) -> Option<Finding<'t>> {
    let configuration = webhook.configuration;
    let is_at_pre_delete = |moment: Option<Moment>| {
        moment.is_some_and(|(turn, _)| model.runs[model.run_order[turn]].event == Event::PreDelete)
    };
    let outlives = outlives_release(model, configuration);
    let sees_deletes = || {
        webhook
            .node
            .get("rules")
            .items()
            .flat_map(|rule| rule.get("operations").strs())
            .any(|own| matches!(own, "DELETE" | "*"))
    };
    let is_applied_by_helm = model.settings.applied_by == Some(AppliedBy::Helm);
    if !is_applied_by_helm
        || is_at_pre_delete(webhook.removed_at)
        || (configuration.hook.is_some() && !outlives)
        || !sees_deletes()
    {
        return None;
    }
    let is_refused = |object: &&InputObject<'t>| {
        let is_in_between = timeline::is_deleted_before("Service", object.kind)
            && (outlives || timeline::is_deleted_before(object.kind, configuration.kind));
        is_in_between && goes_with_release(model, object) && {
            let of = &model.types.of(object.group, object.kind);
            let namespace = if of.is("", "Namespace") { object.name } else { model.namespace_of(object) };
            webhook.matches(model, &Admission { operation: "DELETE", of, namespace, labels: Some(object.labels()) })
                && !is_at_pre_delete(changes.first(Effect::Deleted, object.kind, namespace, object.name))
        }
    };
    let refused = model.objects.iter().find(is_refused)?;
    let (severity, when) = if outlives { (Severity::Error, "") } else { (Severity::Warning, "under Helm 3 ") };
    let message =
        format!("{when}the uninstall will fail: {} refuses the delete of {}", configuration.title(), refused.title());
    let finding = webhook.finding(severity, configuration, message).at(webhook.node.get("rules"), "matches it");
    Some(Finding { asks_for_a_hook: true, ..finding }.caused_by(configuration, "refuses a delete"))
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

    const LEFTOVER: &str = "annotations: {helm.sh/hook: post-install}";
    const ERROR: &str = "webhook-blocks:error";

    fn beside(case: Case, metadata: &str, rule: &str, more: &str) -> Case {
        let (operation, resource) = rule.split_once(' ').unwrap();
        let case = case.plus("{apiVersion: v1, kind: Service, metadata: {name: gate}}").plus(&format!(
            "{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {{name: gate, {metadata}}}, \
             webhooks: [{{clientConfig: {{service: {{name: gate, namespace: shop}}}}, \
             rules: [{{operations: [{operation}], apiGroups: ['*'], resources: [{resource}]}}], {more}}}]}}"
        ));
        case.namespace("shop")
    }

    fn post_delete() -> Case {
        hook().with("pre-delete", "post-delete")
    }

    #[test]
    fn a_configuration_that_outlives_its_service() {
        for rule in ["CREATE pods", "CREATE jobs", "CREATE roles", "DELETE configmaps"] {
            beside(post_delete(), LEFTOVER, rule, "").finds(ERROR);
            beside(post_delete(), "annotations: {helm.sh/resource-policy: keep}", rule, "").finds(ERROR);
            beside(post_delete(), "", rule, "").finds("");
            beside(hook(), LEFTOVER, rule, "").finds("webhook-blocks:warning");
        }
        beside(post_delete(), LEFTOVER, "UPDATE pods", "").finds("webhook-blocks:warning").says("all that it matches");
    }

    #[test]
    fn what_the_webhook_leaves_out() {
        let outside = |name: &str| {
            format!(
                "namespaceSelector: {{matchExpressions: [{{key: kubernetes.io/metadata.name, operator: NotIn, values: [{name}]}}]}}"
            )
        };
        for more in [
            "failurePolicy: Ignore",
            "objectSelector: {matchLabels: {a: b}}",
            "matchConditions: [{name: a}]",
            &outside("shop"),
        ] {
            let stays = if more.starts_with(['f', 'm']) { "" } else { "webhook-blocks:warning" };
            beside(post_delete(), LEFTOVER, "CREATE pods", more).finds(stays);
        }
        beside(post_delete(), LEFTOVER, "CREATE pods", &outside("kube-system")).finds(ERROR);
        let opt_out = "namespaceSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}";
        beside(post_delete(), LEFTOVER, "CREATE pods", opt_out).finds("webhook-blocks:warning");
    }

    #[test]
    fn the_rest_of_the_uninstall() {
        let with = |case: Case, metadata| {
            beside(case, metadata, "DELETE secrets", "").plus("{apiVersion: v1, kind: Secret, metadata: {name: a}}")
        };
        with(hook(), "").finds("webhook-blocks:warning");
        with(hook(), LEFTOVER).finds(ERROR);
        let removing = script("kubectl delete validatingwebhookconfiguration gate --ignore-not-found");
        assert!(!with(removing, "").verdicts().concat().contains("webhook-blocks"));
        beside(hook(), "", "DELETE ingresses", "")
            .plus("{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}}")
            .finds("");
    }
}
