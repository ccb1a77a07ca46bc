//! Works out exactly what a call does to its objects, or why no step does the same.

use kube::kubectl::{arguments::Arguments, verbs::Action};
use lint::call::Call;
use serde_json::{Map, Value, json};

use super::{call_target, refusal::TranslationResult, script_step::StepOperation};

/// Flags that any call may have. They choose the objects, or affect only kubectl's output and timeouts.
const COMMON_FLAGS: [&str; 12] = [
    "namespace",
    "all-namespaces",
    "all",
    "selector",
    "field-selector",
    "output",
    "v",
    "timeout",
    "request-timeout",
    "ignore-not-found",
    "no-headers",
    "chunk-size",
];

const LEAVES_DEPENDENTS: &str = "it leaves the objects' dependents in place, and a step would take them along";

/// `None` for a call that only reads.
pub fn of(call: &Call<'_>) -> TranslationResult<Option<StepOperation>> {
    if call.client != "kubectl" {
        return of_http_request(call);
    }
    let arguments = call.arguments();
    let (operation, own_flags): (_, &[&str]) = match (call.request.action, arguments.subcommand()) {
        (Action::Get, "get" | "describe") | (Action::Logs, _) => {
            return if arguments.flag("raw").is_some() { Err("no step makes a `--raw` call".into()) } else { Ok(None) };
        }
        (Action::Delete { .. }, _) if matches!(arguments.value("cascade"), Some("orphan" | "false")) => {
            return Err(LEAVES_DEPENDENTS.into());
        }
        (Action::Delete { waits }, _) => {
            (StepOperation::Delete { waits }, &["wait", "cascade", "force", "grace-period", "now", "filename"])
        }
        (Action::Wait { for_deletion: true }, _) => (StepOperation::WaitAbsent, &["for"]),
        (Action::Patch { .. }, _) => (StepOperation::Patch(patch(&arguments)?), &["type", "patch", "field-manager"]),
        (Action::Edit, map @ ("label" | "annotate")) => {
            (StepOperation::Patch(metadata_patch(&arguments, map)?), &["overwrite", "field-manager"])
        }
        (Action::Scale, _) => {
            let replicas = arguments.value("replicas").and_then(|count| count.parse().ok());
            (StepOperation::Scale(replicas.ok_or("its number of replicas is not written out")?), &["replicas"])
        }
        (Action::Wait { .. }, _) => return Err("no step waits for a condition, only for objects to go".into()),
        (_, subcommand) => return Err(format!("no step does what this `kubectl {subcommand}` does")),
    };
    for flag in &arguments.flags {
        if !COMMON_FLAGS.contains(&flag.name) && !own_flags.contains(&flag.name) {
            return Err(format!("no step does what `--{}` asks for", lint::shown(flag.name.trim_start_matches('-'))));
        }
        let is_switch = matches!(flag.name, "all" | "all-namespaces" | "wait" | "cascade");
        if is_switch && flag.value.is_some_and(|value| value.contains(kube::kubectl::UNKNOWN)) {
            return Err(format!("the value of `--{}` is not written out", flag.name));
        }
    }
    let selects = arguments.is_on("all") || call.request.labels.is_some() || call.request.fields.is_some();
    if call.name.is_none() && !selects {
        return Err("it chooses no objects".into());
    }
    Ok(Some(operation))
}

fn of_http_request(call: &Call<'_>) -> TranslationResult<Option<StepOperation>> {
    if call.request.action == Action::Get {
        return Ok(None);
    }
    let of = &call.request.of;
    let says = |words: &[&str]| call.words.iter().any(|word| words.iter().any(|own| word.text.contains(own)));
    // Unlike kubectl, the API server leaves the pods of these two kinds unless it is told otherwise.
    let orphans = (of.is("batch", "Job") || of.is("", "ReplicationController")) && !says(&["Background", "Foreground"]);
    if !call.deletes() || call.request.subresource.is_some() {
        Err(format!("no step does what this `{}` does", call.client))
    } else if orphans || says(&["Orphan", "orphanDependents"]) {
        Err(LEAVES_DEPENDENTS.into())
    } else if says(&["dryRun", "preconditions"]) || call.words.iter().any(|word| word.text.starts_with('@')) {
        Err("no step has the options of this delete".into())
    } else {
        Ok(Some(StepOperation::Delete { waits: false }))
    }
}

fn patch(arguments: &Arguments<'_>) -> TranslationResult<Value> {
    let text =
        call_target::stated(arguments.value("patch").ok_or("its patch is not on the command line")?, "its patch")?;
    let patch: Value = serde_json::from_str(&text).map_err(|_| "its patch is not plain JSON")?;
    match arguments.value("type").unwrap_or("strategic") {
        "merge" => Some(patch),
        "strategic" => Some(patch).filter(means_the_same_when_merged),
        "json" => patch.as_array().and_then(|operations| operations.iter().try_fold(json!({}), with_operation)),
        _ => None,
    }
    .filter(Value::is_object)
    .ok_or_else(|| "no merge patch does the same as its patch".into())
}

/// Whether a strategic patch is also a merge patch. A strategic patch merges some lists, and has `$` directives.
fn means_the_same_when_merged(patch: &Value) -> bool {
    let is_plain = |(key, value): (&String, _)| !key.starts_with('$') && means_the_same_when_merged(value);
    !patch.is_array() && patch.as_object().into_iter().flatten().all(is_plain)
}

/// `merge`, with one operation of a JSON patch added.
fn with_operation(mut merge: Value, operation: &Value) -> Option<Value> {
    let value = match (operation["op"].as_str()?, &operation["value"]) {
        ("remove", _) => Value::Null,
        ("add" | "replace", value) if !value.is_object() && !value.is_null() => value.clone(),
        _ => return None,
    };
    let mut place = &mut merge;
    for key in operation["path"].as_str()?.strip_prefix('/')?.split('/') {
        if key == "-" || key.parse::<usize>().is_ok() {
            return None;
        }
        place = place.as_object_mut()?.entry(key.replace("~1", "/").replace("~0", "~")).or_insert(json!({}));
    }
    *place = value;
    Some(merge)
}

/// The patch for `kubectl label` or `kubectl annotate`.
fn metadata_patch(arguments: &Arguments<'_>, subcommand: &str) -> TranslationResult<Value> {
    let mut entries = Map::new();
    for (_, word) in arguments.operands.iter().skip_while(|(_, word)| !word.contains('=') && !word.ends_with('-')) {
        let word = call_target::stated(word, "what it sets")?;
        match (word.split_once('='), word.strip_suffix('-')) {
            (Some(_), _) if !arguments.is_on("overwrite") => {
                return Err("without `--overwrite` it spares what is set, and a patch would not".into());
            }
            (Some((key, value)), _) => entries.insert(key.to_owned(), json!(value)),
            (None, Some(key)) => entries.insert(key.to_owned(), Value::Null),
            (None, None) => return Err("what it sets is not written out".into()),
        };
    }
    Ok(json!({"metadata": {if subcommand == "label" { "labels" } else { "annotations" }: entries}}))
}
