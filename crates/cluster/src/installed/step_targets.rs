//! What the steps of a generated Job select. This follows `select.sh` and `spares.sh` in the Jobs' runtime.

use std::rc::Rc;

use kube::{helm::HOOK, keep};
use lint::model::HookRun;
use serde_json::Value;
use spec::{
    config::{Text, name_pattern, step::OnTimeout},
    hooks::{HOOK_LABEL, MARKER_LABEL},
    plan::{JobPlan, Scope, Selection, Spare, Step, Verb},
    resolve::field_keys,
};

use super::targets::{Effect, HookTargets, TargetFinder, Targets};
use crate::{
    client::Query,
    model::{LiveObject, RecordLabels, ReleaseName, TRACKING_ID},
};

pub fn find(finder: &mut TargetFinder<'_>, run: &HookRun<'_>, plan: &JobPlan, found: &mut HookTargets) {
    for step in &plan.steps {
        if step.cluster.is_some() {
            found.unread.push(format!("its step {} acts in another cluster", step.title()));
            continue;
        }
        let effects = [
            (Effect::Deletes, step.verb.deletes()),
            (Effect::RequiresAbsence, step.verb == Verb::RequireAbsent),
            (Effect::RemovesFinalizers, matches!(step.verb, Verb::RemoveFinalizers(_))),
            (Effect::Forces, step.on_timeout == OnTimeout::RemoveFinalizers),
        ];
        for (effect, _) in effects.into_iter().filter(|(_, has_it)| *has_it) {
            match selected(finder, run, plan, step) {
                Ok(uids) => {
                    found.targets.push(Targets { effect, uids, spares: Some(step.spares.clone()), is_blanket: false })
                }
                Err(cause) => found.miss_delete(&step.selection.of, format!("its step {}: {cause}", step.title())),
            }
        }
    }
}

fn selected(
    finder: &mut TargetFinder<'_>,
    run: &HookRun<'_>,
    plan: &JobPlan,
    step: &Step,
) -> Result<Vec<String>, String> {
    let selection = &step.selection;
    let served = finder.cluster.served(&selection.of.group, &selection.of.kind).map_err(|error| error.to_string())?;
    let Some(mut of) = served else { return Ok(Vec::new()) };
    if let Some(version) = &selection.version {
        of = Rc::new(of.in_version(format!("{}/{version}", of.group()).trim_start_matches('/')));
    }
    let namespace = match &selection.scope {
        Scope::Own => run.namespace.clone(),
        Scope::Namespace(other) => other.to_string(),
        Scope::AllNamespaces | Scope::Cluster => String::new(),
    };
    let [labels, fields] =
        [&selection.labels, &selection.fields].map(|text| text.clone().unwrap_or_default().to_string());
    let query =
        Query { namespace: &namespace, labels: &labels, fields: &fields, is_whole: !selection.field_values.is_empty() };
    let (release, names) = (&finder.release.name, Vec::from_iter(selection.names.iter().map(Text::to_string)));
    finder.select(&of, query, |object, sent| {
        (names.is_empty() || names.contains(&object.key.name))
            && passes_tests(selection, object, sent)
            && !step.spares.iter().any(|spare| is_spared(spare, object, sent, release, run, plan))
    })
}

fn passes_tests(selection: &Selection, object: &LiveObject, sent: &Value) -> bool {
    let annotations = &sent["metadata"]["annotations"];
    let is_of_release = |release: &Text| {
        object.label("app.kubernetes.io/managed-by") == Some("Helm")
            && object
                .helm_release
                .as_ref()
                .is_some_and(|own| format!("{}/{}", own.namespace, own.name) == release.to_string())
    };
    selection.name_pattern.iter().all(|pattern| name_pattern::matches(&pattern.to_string(), &object.key.name))
        && selection.annotations.iter().all(|(key, wanted)| has_value(&annotations[key.to_string()], wanted))
        && selection.field_values.iter().all(|(path, wanted)| has_value(field(sent, path), wanted))
        && selection.release.iter().all(is_of_release)
        && (!selection.only_hooks || annotations[HOOK].is_string())
}

fn field<'v>(object: &'v Value, path: &Text) -> &'v Value {
    let keys = field_keys(&path.to_string()).unwrap_or_default();
    keys.iter().fold(object, |value, key| match key.parse::<usize>() {
        Ok(index) if value.is_array() => &value[index],
        _ => &value[key],
    })
}

/// `wanted` is escaped as in JSON.
fn has_value(field: &Value, wanted: &Text) -> bool {
    let wanted: String = serde_json::from_str(&format!("\"{wanted}\"")).unwrap_or_default();
    match field {
        Value::String(text) => *text == wanted,
        Value::Number(number) => wanted.parse().ok() == number.as_f64(),
        Value::Bool(flag) => wanted.parse() == Ok(*flag),
        _ => false,
    }
}

fn is_spared(
    spare: &Spare,
    object: &LiveObject,
    sent: &Value,
    release: &ReleaseName,
    run: &HookRun<'_>,
    plan: &JobPlan,
) -> bool {
    let key = &object.key;
    let is_here = |name: &str| key.namespace == run.namespace && key.name == name;
    match spare {
        Spare::Kept => object.is_kept,
        Spare::KeptByOtherMark => keep::MARKS.iter().filter(|mark| mark.key != keep::HELM_MARK).any(|mark| {
            mark.is_set_by(sent["metadata"]["annotations"][mark.key].as_str(), |key| object.label(key).unwrap_or(""))
        }),
        // The Job also heeds a tracking id that a controller has copied.
        Spare::Foreign => {
            object.other_holder(release).is_some() || sent["metadata"]["annotations"][TRACKING_ID].is_string()
        }
        Spare::Hooks => object.label(HOOK_LABEL).is_some(),
        Spare::Markers => object.label(MARKER_LABEL).is_some(),
        Spare::HelmRecords => RecordLabels::of(object).is_some(),
        Spare::Defaults => {
            matches!((key.kind.as_str(), key.name.as_str()), ("ServiceAccount", "default") | (_, "kube-root-ca.crt"))
        }
        Spare::Account => is_here(run.pod.account()),
        Spare::Credentials => {
            run.pod.spec.get("imagePullSecrets").items().any(|secret| is_here(secret.get("name").str()))
                || plan.kubeconfig_secrets().iter().any(|(secret, _)| is_here(&secret.to_string()))
        }
        Spare::OwnNamespace => key.name == run.namespace,
        Spare::LaterKubeconfig(path) | Spare::Owner(path) => {
            is_here(&path.to_string()) || path.to_string() == format!("{}/{}", key.namespace, key.name)
        }
        // Use depends on what has gone before, and the uninstall is taken to be meant.
        Spare::InUse(_) | Spare::Older | Spare::NotMeant => false,
    }
}
