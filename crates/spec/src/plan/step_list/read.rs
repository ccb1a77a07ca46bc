//! Reads a step list back into a plan.

use std::{iter::Peekable, vec};

use kube::{
    Duration,
    helm::Event,
    types::{Type, Types},
};

use super::write::{self, NEXT_LINE};
use crate::{
    config::{
        Condition, Text,
        step::{OnError, OnTimeout},
        teardown::{OnFailedInstall, WhenUnsure},
    },
    plan::{
        guard::{Guard, GuardSettings, Meant},
        job::JobPlan,
        selection::{Scope, Selection, Spare},
        step::{Kubeconfig, Part, Patch, Step, Verb},
    },
};

const SWITCHES: [&str; 13] = [
    "if-installed",
    "unconfirmed",
    "all-namespaces",
    "cluster-scoped",
    "only-hooks",
    "include-kept",
    "include-in-use",
    "include-foreign",
    "no-wait",
    "optional-cluster",
    "keep-namespace",
    "beside-previous",
    "after-previous",
];

type Words = Peekable<vec::IntoIter<String>>;

/// `None` unless `list` is just what would be written for the plan. So no other shell code can hide in it.
pub fn read(list: &str, types: &Types) -> Option<JobPlan> {
    let mut words = shlex::split(&list.replace(NEXT_LINE, " "))?.into_iter().peekable();
    words.next_if_eq("job")?;
    let event = event_named(&words.next()?)?;
    let options = Options::read(&mut words)?;
    let (timeout, name_prefix) = (options.seconds("timeout")?, options.text("name-prefix")?);
    let release = options.text("release")?;
    let mut job = JobPlan { event, timeout, name_prefix, release, guards: Vec::new(), steps: Vec::new() };
    while words.next_if_eq("guard").is_some() {
        job.guards.push(guard(&mut words, types)?);
    }
    while words.next_if_eq("step").is_some() {
        job.steps.push(step(&mut words, types)?);
    }
    (write::text(&job).known()?.trim_end() == list.trim_end()).then_some(job)
}

/// Names without their dashes, and values. That of a switch is empty.
struct Options(Vec<(String, String)>);

impl Options {
    fn read(words: &mut Words) -> Option<Self> {
        let mut options = Vec::new();
        while let Some(word) = words.next_if(|word| word.starts_with("--")) {
            let name = word["--".len()..].to_owned();
            let value = if SWITCHES.contains(&name.as_str()) { String::new() } else { words.next()? };
            options.push((name, value));
        }
        Some(Self(options))
    }

    fn all<'s>(&'s self, name: &'s str) -> impl Iterator<Item = &'s str> {
        self.0.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    fn get<'s>(&'s self, name: &'s str) -> Option<&'s str> {
        self.all(name).next()
    }

    fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    fn text(&self, name: &str) -> Option<Text> {
        self.get(name).map(Text::from)
    }

    fn list(&self, name: &str) -> Vec<Text> {
        self.all(name).flat_map(str::split_whitespace).map(Text::from).collect()
    }

    fn pairs(&self, name: &str) -> Vec<(Text, Text)> {
        self.all(name).filter_map(|pair| pair.split_once('=')).map(|(key, value)| (key.into(), value.into())).collect()
    }

    fn seconds(&self, name: &str) -> Option<Duration> {
        format!("{}s", self.get(name)?).parse().ok()
    }
}

fn event_named(name: &str) -> Option<Event> {
    Event::BOTH.into_iter().find(|event| event.name() == name)
}

fn guard(words: &mut Words, types: &Types) -> Option<Guard> {
    Some(match words.next()?.as_str() {
        "not-renamed" => Guard::NotRenamed,
        "not-moved" => Guard::NotMoved(words.next()?.into()),
        "meant" => Guard::Meant(Box::new(meant(&Options::read(words)?, types))),
        _ => return None,
    })
}

fn meant(options: &Options, types: &Types) -> Meant {
    let asks = |plural| options.all("ask").any(|asked| asked == plural);
    let settings = GuardSettings {
        other_job: options.get("other-job").and_then(event_named),
        asks_flux: asks("helmreleases"),
        asks_argocd: asks("applications"),
        owner_scope: options.text("owner-namespace").map_or(Scope::Own, Scope::Namespace),
        when_unsure: if options.has("when-unsure") { WhenUnsure::Run } else { WhenUnsure::Skip },
    };
    Meant {
        on_failed_install: match options.get("on-failed-install") {
            Some("run") => Some(OnFailedInstall::Run),
            Some(_) => Some(OnFailedInstall::Skip),
            None => None,
        },
        owner: selection(options, types),
        settings: Some(settings),
    }
}

fn step(words: &mut Words, types: &Types) -> Option<Step> {
    let (title, verb_name) = (words.next()?, words.next()?);
    let options = Options::read(words)?;
    let verbs = [
        Verb::Delete,
        Verb::DeleteWithClaims,
        Verb::DeleteDependentsFirst,
        Verb::RequireAbsent,
        Verb::WaitAbsent,
        Verb::Patch(Patch { merge: options.text("merge").unwrap_or_default(), paths: options.list("merge-paths") }),
        Verb::Suspend,
        Verb::Scale(options.get("replicas").and_then(|count| count.parse().ok()).unwrap_or_default()),
        Verb::RemoveFinalizers(options.list("finalizers")),
        Verb::DrainVolumes,
        Verb::PurgeFlux { keep_namespace: options.has("keep-namespace") },
    ];
    let cluster = options.get("cluster").and_then(|path| path.split_once('/'));
    let is_optional = options.has("optional-cluster");
    let mut step = Step {
        name: title.split(' ').next()?.to_owned(),
        verb: verbs.into_iter().find(|verb| verb.name() == verb_name)?,
        selection: selection(&options, types)?,
        spares: Vec::new(),
        known_crds: options.list("known-crds"),
        when: Condition::ALWAYS,
        part: match (options.has("beside-previous"), options.has("after-previous")) {
            (true, _) => Part::BesidePrevious,
            (_, true) => Part::AfterPrevious,
            _ => Part::First,
        },
        timeout: options.seconds("timeout"),
        on_timeout: match options.get("on-timeout") {
            Some("continue") => OnTimeout::Continue,
            Some(_) => OnTimeout::RemoveFinalizers,
            None => OnTimeout::Fail,
        },
        on_error: if options.has("on-error") { OnError::Continue } else { OnError::Fail },
        waits: !options.has("no-wait"),
        cluster: cluster.map(|(secret, key)| Kubeconfig { secret: secret.into(), key: key.into(), is_optional }),
    };
    step.spares = spares(&step, &options)?;
    Some(step)
}

fn spares(step: &Step, options: &Options) -> Option<Vec<Spare>> {
    let mut spares = step.default_spares();
    spares.retain(|spare| !options.has(&write::switch_against(spare)));
    for word in options.all("spare").flat_map(str::split_whitespace) {
        spares.push(match word.split_once('=') {
            Some(("owner", path)) => Spare::Owner(path.into()),
            Some((_, name)) => Spare::LaterKubeconfig(name.into()),
            None => Spare::WITHOUT_TEXT.into_iter().find(|spare| spare.name() == word)?,
        });
    }
    Some(spares)
}

fn selection(options: &Options, types: &Types) -> Option<Selection> {
    let resource = options.get("resource")?;
    let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
    let scope = match options.text("namespace") {
        Some(namespace) => Scope::Namespace(namespace),
        None if options.has("all-namespaces") => Scope::AllNamespaces,
        None if options.has("cluster-scoped") => Scope::Cluster,
        None => Scope::Own,
    };
    let of = types.of(group, options.get("kind")?);
    Some(Selection {
        of: Type { plural: plural.to_owned(), namespaced: scope != Scope::Cluster, ..of },
        version: options.get("version").map(str::to_owned),
        is_optional: options.has("if-installed"),
        scope,
        names: options.list("names"),
        labels: options.text("selector"),
        fields: options.text("field-selector"),
        name_pattern: options.text("name-pattern"),
        annotations: options.pairs("annotation"),
        field_values: options.pairs("where"),
        release: options.text("of-release"),
        only_hooks: options.has("only-hooks"),
    })
}
