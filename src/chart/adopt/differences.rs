//! What the steps do otherwise than the hook did.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::{
    aim,
    helpers::Helpers,
    hook::Found,
    outline::{Action, Role},
    pipeline::{self, Scope},
    rendering::Chart,
    step::{Step, Work},
};
use crate::{
    config::{Expression, Text},
    kube::{
        Object,
        helm::Event,
        types::{CDI_GROUP, Origin},
    },
    lint::{self, Fate, Settings, Severity, model::Runner},
    words,
};

pub struct Translated<'a> {
    /// The steps for the values that were given.
    pub concrete: &'a [Step],
    /// As the config has them.
    pub steps: &'a [Value],
    pub pod: &'a Map<String, Value>,
    /// The old hook's.
    pub namespace: &'a Text,
}

pub fn of<'t>(
    chart: &Chart<'_>,
    found: &Found<'_>,
    objects: &[Object<'t>],
    runner: &Runner<'t>,
    new: &Translated<'_>,
    helpers: &Helpers<'_>,
) -> Vec<String> {
    let keys = || new.steps.iter().filter_map(|step| step.as_object()?.values().next());
    let changes = || runner.changes();
    let has_flag = |is_such: fn(&str, Option<&str>) -> bool| {
        changes().any(|call| aim::arguments(call).flags.iter().any(|flag| is_such(flag.name, flag.value)))
    };
    let has_step = |is_such: &dyn Fn(&Step) -> bool| new.concrete.iter().any(is_such);
    let may_spare = keys().any(|keys| {
        keys["names"].is_null()
            || ["$(values.", "$(include "].iter().any(|given| keys["names"].to_string().contains(given))
    });
    let mentions = |word| {
        objects.iter().any(|object| {
            (object.node == runner.job.node
                || runner.needs.iter().any(|need| need.kind == object.kind && need.name.str() == object.name))
                && object.node.mentions(word)
        })
    };
    let guessed: BTreeSet<String> = new
        .concrete
        .iter()
        .map(|step| &step.aim.of)
        .filter(|of| of.origin == Origin::Guessed)
        .map(|of| of.qualified())
        .collect();
    let elsewhere: Vec<&str> =
        keys().filter_map(|keys| keys["namespace"].as_str()).collect::<BTreeSet<_>>().into_iter().collect();
    let notes = [
        (!elsewhere.is_empty(), format!("a Role is made in {} when the Job starts, so that namespace must exist then", words::listed(&elsewhere))),
        (may_spare, "objects that are marked to be kept are now spared, as by helm.sh/resource-policy, and so are Helm's release records; see `includeKept`".to_owned()),
        (changes().any(|call| matches!(call.fate, Fate::Lost(_))), "a failed call went unnoticed, and now fails the uninstall once it has been tried again; see `onError`".to_owned()),
        (changes().any(|call| call.name.is_some() && !call.ignores_not_found && call.fate == Fate::Fails), "an object that does not exist is no longer an error".to_owned()),
        (runner.event == Event::PostDelete && new.steps.len() > 1 && changes().any(|call| !matches!(call.fate, Fate::Lost(_))), "a step that fails no longer keeps the later ones from running".to_owned()),
        (keys().any(|keys| keys["timeout"].is_null() && keys["wait"] != json!(false)), "a step without a `timeout` gets a share of the Job's time, and fails if objects remain by then".to_owned()),
        (has_flag(|name, value| name == "cascade" && value == Some("foreground")), "it waits for the objects themselves, and no longer for their dependents".to_owned()),
        (has_flag(|name, _| matches!(name, "force" | "grace-period" | "now")), "objects get their own grace period, and are not forced".to_owned()),
        (has_step(&|step| matches!(step.work, Work::Delete { waits: true }) && step.aim.of.is(CDI_GROUP, "DataVolume")), "it also waits for the DataVolumes' claims".to_owned()),
        (has_step(&|step| matches!(step.work, Work::Scale(_))), "it waits until the surplus pods are gone".to_owned()),
        (mentions("sleep "), "the script's `sleep` is gone; a `waitAbsent` step can wait for what it stood for".to_owned()),
        (keys().any(|keys| !keys["namePattern"].is_null()), "a variable in a `namePattern` matches only its own text".to_owned()),
        (keys().any(|keys| ["when", "unless"].iter().any(|key| keys[key].to_string().contains("$(values."))), "in `when` and `unless` the string \"false\" is false, which Helm's `if` took for true".to_owned()),
        (*new.namespace != Expression::Namespace.into(), format!("the Job runs in the release's namespace, and no longer in {}", new.namespace)),
        (!guessed.is_empty(), format!("the chart has no CRD for {}, so the kind is taken from the script; if it is wrong, the step fails", words::listed(&Vec::from_iter(&guessed)))),
    ];
    let notes = notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note);
    earlier_faults(chart, objects, runner)
        .into_iter()
        .chain(notes)
        .chain(unread_values(chart, found, new, helpers))
        .collect()
}

/// What kept the old hook from its work no longer does.
fn earlier_faults<'t>(chart: &Chart<'_>, objects: &[Object<'t>], runner: &Runner<'t>) -> Option<String> {
    let settings = Settings {
        release: Some(chart.install.release),
        namespace: Some(chart.install.namespace),
        ..Settings::default()
    };
    let findings = lint::lint(objects, settings).findings;
    let own =
        findings.iter().filter(|finding| finding.severity == Severity::Error && finding.object.node == runner.job.node);
    let rules: Vec<&str> = own.map(|finding| finding.rule.name).collect::<BTreeSet<_>>().into_iter().collect();
    (!rules.is_empty())
        .then(|| format!("the old hook could not do all that its script says ({}), and the steps do", rules.join(", ")))
}

fn unread_values(chart: &Chart<'_>, found: &Found<'_>, new: &Translated<'_>, helpers: &Helpers<'_>) -> Option<String> {
    let template = &chart.templates[found.origin.template];
    let config = json!([new.steps, new.pod]).to_string();
    let definitions = helpers.definitions(&config);
    let actions = template.actions_in(&template.documents[found.origin.document]).iter();
    let code = actions.filter(|action| action.role != Role::Comment && action.span.start >= found.offset);
    let values_in = |action: &Action| {
        let (scope, code) = (Scope::new(template, action.span.start), template.code(action));
        // A variable that merges values stands for all of them.
        let opaque = pipeline::variables(code).into_iter().filter(|name| scope.meaning(name).is_none());
        let sources = opaque.flat_map(|name| scope.sources(name));
        let behind = sources.flat_map(|(source, pipeline)| Scope::new(template, source.span.start).values_in(pipeline));
        behind.chain(scope.values_in(code)).collect::<Vec<_>>()
    };
    let read: BTreeSet<String> = code.flat_map(values_in).collect();
    let is_still_read = |path: &String| {
        let last_key = path.rsplit('.').next().unwrap_or(path);
        config.contains(&format!("$(values.{path}"))
            || definitions.contains(&format!(".Values.{path}"))
            || definitions.contains(&format!("\"{last_key}\""))
    };
    let is_a_parent = |path: &String| read.iter().any(|other| other.starts_with(&format!("{path}.")));
    let unread: Vec<&str> =
        read.iter().filter(|path| !is_still_read(path) && !is_a_parent(path)).map(String::as_str).collect();
    (!unread.is_empty()).then(|| {
        format!("the hook no longer reads the values {}; those under `teardown` set its pod", unread.join(", "))
    })
}
