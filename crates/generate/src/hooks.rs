//! The hook objects of a `Teardown`.

use kube::{Duration, LOCAL_CONFIG, MARKER, Object, helm, helm::Event, types::Types};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use spec::config::{
    Condition, Teardown, Text,
    step::{Common, OnError, OnTimeout, Step},
    target::Target,
    teardown::AppliedBy,
    text,
    variables::Variables,
};
use yaml::error::{Error, Result};

use super::{
    Context, Document, HOOK_LABEL, IGNORE_PREFIX, Input, Marker, Setting,
    document::map,
    guards::Guards,
    markers::AsHook,
    pod::{self, Container},
    rights::{self, Scope},
    script::{self, KUBECONFIGS, Planned, Script},
};

pub const DEFAULT_TIMEOUT: Duration = Duration { seconds: 240 };
/// How long Helm waits for a hook, unless it is told otherwise.
pub const HELM_TIMEOUT: Duration = Duration { seconds: 300 };
/// The Job's deadline is this many seconds after the script's, so that the pod can start and report in time.
const DEADLINE_MARGIN: u64 = 45;

/// After its account and its roles.
pub const JOB_WEIGHT: i32 = 10;

const LOGGED_OUTCOMES: &str = "hook-succeeded,hook-failed";
const OWN_ACCOUNT: &str = "the config names an existing account";

/// The variables that hold the name that a Job has, and the one that it was generated with.
pub const JOB_NAME: &str = "JOB_NAME";
pub const GENERATED_AS: &str = "GENERATED_AS";
/// The variable that is set while the skip switch exists.
pub const SKIP_REASON: &str = "SKIP_REASON";

pub fn short_hash(text: &str) -> String {
    format!("{:.8x}", Sha256::digest(text))
}

/// What every name starts with. The hash keeps names apart when they are cut, and across namespaces.
pub fn stem(release: &str, namespace: &str, config: &str) -> String {
    let readable: String = format!("{release}-{config}").replace('.', "-").chars().take(32).collect();
    format!("{}-{}", readable.trim_end_matches('-'), short_hash(&format!("{namespace}/{release}/{config}")))
}

/// The objects for plain manifests, and warnings.
pub fn for_manifests(
    config: &Teardown<'_>,
    variables: Variables,
    input: &[Object<'_>],
) -> Result<(Vec<Value>, Vec<Error>)> {
    let context = Context::new(config, variables, Input::Manifests(input), Types::new(input))?;
    let settings = pod::settings(pod::KUBECTL_IMAGE, &context.pod);
    let settings = Document::expanded(&settings, config.node.get("pod"), &context.variables)?;
    for key in ["globals", "lock"].into_iter().filter(|key| config.node.get(key).exists()) {
        context.warn(config.node.get(key), format!("`{key}` is about a chart's values, and has no effect here"));
    }
    let (generated, _) = generate(config, &context, &settings)?;
    Ok((generated.iter().map(Document::to_json).collect(), context.warnings.take()))
}

/// The skip switch and the other markers, then each event's account, RBAC and Job. `settings` are the pods'. All are
/// left out unless the condition that comes with them holds.
pub fn generate(
    config: &Teardown<'_>,
    context: &Context<'_>,
    settings: &Document,
) -> Result<(Vec<Document>, Condition)> {
    let budget = config.spec.timeout.unwrap_or(DEFAULT_TIMEOUT);
    if budget > DEFAULT_TIMEOUT {
        let needed = Duration { seconds: (budget.seconds + DEADLINE_MARGIN).next_multiple_of(60) };
        let needed = if needed.seconds < 86_400 { needed.to_string() } else { format!("{}s", needed.seconds) };
        let message =
            format!("Helm waits {HELM_TIMEOUT} for a hook, start-up included; use `helm uninstall --timeout {needed}`");
        context.warn(config.node.get("timeout"), message);
    }
    let plan = |event| script::plan(event, config.steps(event), budget, context);
    let (pre_delete, post_delete) = (plan(Event::PreDelete)?, plan(Event::PostDelete)?);
    let all = || pre_delete.iter().chain(&post_delete);
    let (has_pre_delete, has_post_delete, has_any) =
        (any_is_on(&pre_delete), any_is_on(&post_delete), any_is_on(all()));
    if has_any == Condition::NEVER {
        return Ok((Vec::new(), has_any));
    }
    let guards = Guards::new(config, context, has_post_delete.clone())?;
    let writer = Writer { config, context, settings, budget };

    let finds_by_applier = |planned: &&Planned<'_>| {
        context.is_chart() && planned.step.is_from_input() && planned.step.common.cluster.is_none()
    };
    let only_if = |is_needed, condition: &Condition| if is_needed { condition.clone() } else { Condition::NEVER };
    let markers = [
        (Marker::SkipSwitch, Condition::ALWAYS),
        (Marker::InstallBegun, only_if(guards.skips_failed_install(), &Condition::ALWAYS)),
        (Marker::Installed, only_if(guards.skips_failed_install(), &Condition::ALWAYS)),
        (Marker::Sample, any_is_on(all().filter(finds_by_applier))),
        (Marker::Live, only_if(guards.has_live_marker(), &has_post_delete)),
    ];
    let unless_implied = |condition: Condition| if condition == has_any { Condition::ALWAYS } else { condition };
    let markers = markers.into_iter().filter(|(_, condition)| *condition != Condition::NEVER);
    let mut objects: Vec<Document> =
        markers.map(|(marker, condition)| writer.marker(marker).only_if(&unless_implied(condition))).collect();
    let events = [(Event::PreDelete, pre_delete, has_pre_delete), (Event::PostDelete, post_delete, has_post_delete)];
    for (event, planned, has_steps) in events {
        let Some(script) = script::write(event, planned, budget, &guards, context)? else { continue };
        let (name, has_steps) = (text![&context.stem, "-", event.name()], unless_implied(has_steps));
        let rbac = context.configured_account.is_none().then(|| writer.account_and_rbac(event, &name, &script));
        let job = writer.job(event, &name, script);
        objects.extend(rbac.into_iter().flatten().chain([job]).map(|object| object.only_if(&has_steps)));
    }
    Ok((objects, has_any))
}

fn any_is_on<'p>(steps: impl IntoIterator<Item = &'p Planned<'p>>) -> Condition {
    Condition::any(steps.into_iter().map(|planned| planned.condition.clone()))
}

struct Writer<'a> {
    config: &'a Teardown<'a>,
    context: &'a Context<'a>,
    /// The pods' settings.
    settings: &'a Document,
    budget: Duration,
}

impl Writer<'_> {
    fn metadata(&self, name: &Text, scope: &Scope, (label, value): (&str, &str), hook: Option<AsHook>) -> Document {
        let namespace = match scope {
            Scope::Own => self.context.namespace().into(),
            Scope::Namespace(other) => other.into(),
            Scope::Cluster => Document::Absent,
        };
        // The marker differs in a chart, so that a pipeline after it does not take these hooks for its own earlier output.
        let origin = if self.context.is_chart() { "Chart" } else { "Teardown" };
        let as_hook = hook.map_or(map! {}, |AsHook { events, weight, policies }| {
            map! {
                helm::HOOK => events,
                helm::WEIGHT => weight.to_string(),
                helm::DELETE_POLICY => policies.join(","),
                // Flux's kustomize-controller knows no hooks, and would apply this one.
                "kustomize.toolkit.fluxcd.io/ssa" => "Ignore",
            }
        });
        // kpt and kustomize then apply none of it, and `destroy` runs the hooks.
        let is_local = self.config.spec.applied_by == Some(AppliedBy::Kubectl);
        let annotations = as_hook.with(map! {
            MARKER => format!("{origin}/{}", self.config.name),
            LOCAL_CONFIG => is_local.then(|| Document::from("true")),
        });
        map! {"name" => name, "namespace" => namespace, "labels" => map! {label => value}, "annotations" => annotations}
    }

    fn marker(&self, marker: Marker) -> Document {
        let metadata = self.metadata(&marker.name(&self.context.stem), &Scope::Own, marker.label(), marker.as_hook());
        map! {"apiVersion" => "v1", "kind" => "ConfigMap", "metadata" => metadata, "data" => map! {"reason" => marker.reason()}}
    }

    fn account_and_rbac(&self, event: Event, name: &Text, script: &Script) -> Vec<Document> {
        let hook = |weight| Some(AsHook { events: event.name(), weight, policies: &helm::POLICIES });
        let metadata =
            |name: &Text, scope: &Scope, weight| self.metadata(name, scope, (HOOK_LABEL, event.name()), hook(weight));
        let mut objects = vec![rights::service_account(metadata(name, &Scope::Own, 0))];
        for (index, (scope, rules)) in script.rights.rules().enumerate() {
            // Two namespaces of a chart's config can turn out to be the same one, so their Roles are numbered.
            let role =
                if matches!(scope, Scope::Namespace(_)) { text![name, format!("-{index}")] } else { name.clone() };
            let account = (name, &self.context.namespace());
            let pair = rights::role_and_binding(metadata(&role, scope, 5), rules, account);
            objects.extend(pair.map(|object| object.only_if(&script.rights.condition_of(scope))));
        }
        objects
    }

    fn job(&self, event: Event, name: &Text, script: Script) -> Document {
        let switch =
            map! {"name" => Marker::SkipSwitch.name(&self.context.stem), "key" => "reason", "optional" => json!(true)};
        let mut env = vec![
            pod::from_field("POD_NAMESPACE", "metadata.namespace"),
            pod::from_field(JOB_NAME, "metadata.labels['job-name']"),
            map! {"name" => SKIP_REASON, "valueFrom" => map! {"configMapKeyRef" => switch}},
        ];
        if script.text.functions.iter().any(|function| function.contains("$POD_UID")) {
            env.extend([pod::from_field("POD_NAME", "metadata.name"), pod::from_field("POD_UID", "metadata.uid")]);
        }
        let (labels, account) = if self.context.is_chart() {
            let settings = [Setting::PodLabelsWith(HOOK_LABEL, event.name()), Setting::AccountOr(name.clone())];
            settings.map(Document::FromValues).into()
        } else {
            let labels = self.settings.get("labels").clone().with(map! {HOOK_LABEL => event.name()});
            (labels, self.context.configured_account.as_ref().unwrap_or(name).into())
        };
        let folders = (0..).map(|index| format!("{KUBECONFIGS}/{index}"));
        let secrets =
            script.secrets.into_iter().zip(folders).map(|((secret, when), folder)| (secret, folder, when)).collect();
        let mut container = Container {
            name: "teardown",
            script: Document::Script(script.text),
            env,
            secrets,
            account,
            needs_token: !script.rights.is_empty(),
        };
        let settings = self.settings.clone().with(map! {"labels" => labels});
        let spec_with = |container| pod::job_spec(self.budget.seconds + DEADLINE_MARGIN, &settings, container);
        // An applier cannot change a Job, so a changed one needs a new name.
        let name = match self.context.is_chart() {
            true => name.clone(),
            false => text![name, "-", short_hash(&spec_with(container.clone()).to_json().to_string())],
        };
        container.env.push(map! {"name" => GENERATED_AS, "value" => &name});
        let spec = spec_with(container);
        let hook =
            AsHook { events: event.name(), weight: JOB_WEIGHT, policies: &[helm::BEFORE_CREATION, helm::ON_SUCCESS] };
        let metadata = self.metadata(&name, &Scope::Own, (HOOK_LABEL, event.name()), Some(hook));
        let annotations = metadata.get("annotations").clone().with(self.job_annotations(event));
        let metadata = metadata.with(map! {"annotations" => annotations});
        map! {"apiVersion" => "batch/v1", "kind" => "Job", "metadata" => metadata, "spec" => spec}
    }

    fn job_annotations(&self, event: Event) -> Document {
        let (log_policy, own_account) = if self.context.is_chart() {
            let settings = [Setting::IfPrintLogs(LOGGED_OUTCOMES), Setting::IfExistingAccount(OWN_ACCOUNT)];
            settings.map(|setting| Some(Document::FromValues(setting))).into()
        } else {
            let has_account = self.context.configured_account.is_some();
            (self.config.spec.print_logs.then(|| LOGGED_OUTCOMES.into()), has_account.then(|| OWN_ACCOUNT.into()))
        };
        let silenced = silenced_rules(self.config.steps(event));
        let silenced = silenced.map(|(rule, reason)| (format!("{IGNORE_PREFIX}{rule}").into(), reason.into()));
        let annotations = map! {
            // Not by default: Flux's helm-controller crashes on this annotation, and retries the uninstall for ever.
            helm::LOG_POLICY => log_policy,
            "kustomize.toolkit.fluxcd.io/substitute" => "disabled",
            format!("{IGNORE_PREFIX}missing-dependency") => own_account,
        };
        annotations.with(Document::map(silenced))
    }
}

/// The lint rules that warn of what the steps ask for.
fn silenced_rules(steps: &[Step<'_>]) -> impl Iterator<Item = (&'static str, &'static str)> {
    let objects = || steps.iter().filter_map(Step::objects).map(|(_, objects)| objects);
    let takes_all = objects().any(|objects| matches!(objects.target, Target::All));
    let broad = (takes_all.then_some("the config asks for all objects of a kind"))
        .or(objects().any(|objects| objects.all_namespaces).then_some("the config asks for all namespaces"));
    let any = |asks: fn(&Common) -> bool| steps.iter().any(|step| asks(&step.common));
    let goes_on = (any(|step| step.on_error == OnError::Continue)
        .then_some("the config asks to continue after an error"))
    .or(any(|step| step.on_timeout == OnTimeout::Continue).then_some("the config asks to continue after a timeout"));
    [("broad-delete", broad), ("swallowed-error", goes_on)]
        .into_iter()
        .filter_map(|(rule, reason)| Some((rule, reason?)))
}
