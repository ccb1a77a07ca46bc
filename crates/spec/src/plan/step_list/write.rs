//! Writes a step list. Each key of a config has a line of its own, so that a changed key makes a small diff.

use kube::types::Origin;
use serde_json::Value;

use crate::{
    config::{
        Condition, Expression, Text,
        step::{OnError, OnTimeout},
        teardown::{OnFailedInstall, WhenUnsure},
    },
    hooks::{runtime, short_hash},
    plan::{
        guard::{Guard, GuardSettings, Meant},
        job::JobPlan,
        selection::{Scope, Selection, Spare},
        step::{Part, Step, Verb},
    },
    text,
};

/// A step list is one argument of the shell, and Linux starts no program with a longer one.
pub const MAX_BYTES: usize = 128 * 1024 - 1;

pub(super) const NEXT_LINE: &str = " \\\n  ";
/// More names get a line each.
pub const MAX_NAMES_ON_ONE_LINE: usize = 3;

/// One shell command, with its line break. A chart leaves it out unless `when` holds.
pub struct Statement {
    pub text: Text,
    pub when: Condition,
}

/// The whole list, with every statement in it.
pub fn text(job: &JobPlan) -> Text {
    statements(job).into_iter().map(|statement| statement.text).collect()
}

/// A Job's name outside a chart, given its pod's settings. An applier cannot change a Job, so the name ends in a hash of
/// all that its pod depends on.
pub fn job_name(job: &JobPlan, pod: &Value) -> String {
    let hash = short_hash(&format!("{}\n{}\n{pod}", runtime::current(), text(job)));
    format!("{}-{}-{hash}", job.name_prefix, job.event.name())
}

pub fn statements(job: &JobPlan) -> Vec<Statement> {
    let statement = |lines: Vec<Text>, when: &Condition| Statement {
        text: text![Text::join(lines, NEXT_LINE), "\n"],
        when: when.clone(),
    };
    let start = format!("job {} --timeout {} ", job.event.name(), job.timeout.seconds);
    let mut statements = vec![statement(
        vec![text![start, option("name-prefix", &job.name_prefix)], option("release", &job.release)],
        &Condition::ALWAYS,
    )];
    statements.extend(job.guards.iter().map(|guard| statement(guard_lines(guard), &Condition::ALWAYS)));
    statements.extend(job.steps.iter().map(|step| statement(step_lines(step), &step.when)));
    statements
}

/// A chart's template checks that no expression in the text gives a quote.
fn quoted(text: impl Into<Text>) -> Text {
    text!["'", text.into().replace("'", r"'\''"), "'"]
}

/// For a kind or the like, which needs no quotes unless a CRD of the input is odd.
fn bare(word: &str) -> Text {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
    if is_plain { word.into() } else { quoted(word) }
}

fn option(name: &str, value: impl Into<Text>) -> Text {
    text![format!("--{name} "), quoted(value)]
}

/// `None` for an empty list.
fn list_option(name: &str, items: &[Text]) -> Option<Text> {
    let separator = if items.len() > MAX_NAMES_ON_ONE_LINE { "\n    " } else { " " };
    (!items.is_empty()).then(|| option(name, Text::join(items, separator)))
}

fn guard_lines(guard: &Guard) -> Vec<Text> {
    let start = Text::from(format!("guard {}", guard.name()));
    match guard {
        Guard::NotRenamed => vec![start],
        Guard::NotMoved(namespace) => vec![text![start, " ", quoted(namespace)]],
        Guard::Meant(meant) => meant_lines(start, meant),
    }
}

fn meant_lines(start: Text, meant: &Meant) -> Vec<Text> {
    let settings = meant.settings.as_ref().map_or(Expression::GuardSettings.into(), guard_settings);
    let mut lines = vec![text![start, settings]];
    match meant.on_failed_install {
        None => {}
        Some(OnFailedInstall::Run) => lines.push("--on-failed-install run".into()),
        Some(OnFailedInstall::Skip) => lines.push("--on-failed-install skip".into()),
    }
    lines.extend(meant.owner.iter().flat_map(selection_lines));
    lines
}

/// Each option has a space before it. A chart's fixed template `guardSettings` prints the same.
fn guard_settings(settings: &GuardSettings) -> Text {
    let mut options = Vec::new();
    options.extend(settings.other_job.map(|event| Text::from(format!("--other-job {}", event.name()))));
    if settings.asks_flux {
        options.push("--ask helmreleases".into());
    }
    if settings.asks_argocd {
        options.push("--ask applications".into());
    }
    if let Scope::Namespace(namespace) = &settings.owner_scope {
        options.push(option("owner-namespace", namespace));
    }
    if settings.when_unsure == WhenUnsure::Run {
        options.push("--when-unsure run".into());
    }
    options.into_iter().map(|option| text![" ", option]).collect()
}

fn step_lines(step: &Step) -> Vec<Text> {
    let part = match step.part {
        Part::First => "",
        Part::BesidePrevious => " --beside-previous",
        Part::AfterPrevious => " --after-previous",
    };
    let mut lines = vec![text!["step ", quoted(step.title()), " ", step.verb.name(), part]];
    lines.extend(selection_lines(&step.selection));
    match &step.verb {
        Verb::Patch(patch) => {
            lines.push(option("merge", &patch.merge));
            lines.extend(list_option("merge-paths", &patch.paths));
        }
        Verb::Scale(replicas) => lines.push(format!("--replicas {replicas}").into()),
        Verb::RemoveFinalizers(finalizers) => lines.push(option("finalizers", Text::join(finalizers, " "))),
        Verb::PurgeFlux { keep_namespace: true } => lines.push("--keep-namespace".into()),
        _ => {}
    }
    lines.extend(spare_lines(step));
    if let Some(cluster) = &step.cluster {
        lines.push(option("cluster", text![&cluster.secret, "/", &cluster.key]));
        if cluster.is_optional {
            lines.push("--optional-cluster".into());
        }
    }
    if !step.waits {
        lines.push("--no-wait".into());
    }
    if let Some(timeout) = step.timeout {
        lines.push(format!("--timeout {}", timeout.seconds).into());
    }
    match step.on_timeout {
        OnTimeout::Fail => {}
        OnTimeout::Continue => lines.push("--on-timeout continue".into()),
        OnTimeout::RemoveFinalizers => lines.push("--on-timeout removeFinalizers".into()),
    }
    if step.on_error == OnError::Continue {
        lines.push("--on-error continue".into());
    }
    lines
}

/// The switch that turns one of the default reasons to spare off.
pub(super) fn switch_against(spare: &Spare) -> String {
    format!("include-{}", spare.name().replace("inUse", "in-use"))
}

/// The runtime has the default reasons to spare an object unless it is told not to.
fn spare_lines(step: &Step) -> Vec<Text> {
    let turned_off = step.default_spares().into_iter().filter(|spare| !step.spares.contains(spare));
    let mut lines: Vec<Text> = turned_off.map(|spare| format!("--{}", switch_against(&spare)).into()).collect();
    lines.extend(list_option("known-crds", &step.known_crds));
    let word = |spare: &Spare| match spare {
        Spare::Kept | Spare::InUse(_) | Spare::Foreign => None,
        Spare::Owner(path) | Spare::LaterKubeconfig(path) => Some(text![spare.name(), "=", path]),
        other => Some(other.name().into()),
    };
    let others: Vec<Text> = step.spares.iter().filter_map(word).collect();
    if !others.is_empty() {
        lines.push(option("spare", Text::join(others, " ")));
    }
    lines
}

fn type_line(selection: &Selection) -> Text {
    let of = &selection.of;
    let version =
        selection.version.as_deref().map_or_else(Text::default, |version| text![" --version ", bare(version)]);
    let presence = match of.origin {
        _ if selection.is_optional => " --if-installed",
        Origin::BuiltIn => "",
        _ => " --unconfirmed",
    };
    text!["--kind ", bare(&of.kind), " --resource ", bare(&of.qualified()), version, presence]
}

fn selection_lines(selection: &Selection) -> Vec<Text> {
    let mut lines = vec![type_line(selection)];
    match &selection.scope {
        Scope::Own => {}
        Scope::Namespace(namespace) => lines.push(option("namespace", namespace)),
        Scope::AllNamespaces => lines.push("--all-namespaces".into()),
        Scope::Cluster => lines.push("--cluster-scoped".into()),
    }
    lines.extend(list_option("names", &selection.names));
    lines.extend(selection.labels.iter().map(|labels| option("selector", labels)));
    lines.extend(selection.fields.iter().map(|fields| option("field-selector", fields)));
    lines.extend(selection.name_pattern.iter().map(|pattern| option("name-pattern", pattern)));
    lines.extend(selection.annotations.iter().map(|(key, value)| option("annotation", text![key, "=", value])));
    lines.extend(selection.field_values.iter().map(|(path, value)| option("where", text![path, "=", value])));
    lines.extend(selection.release.iter().map(|release| option("of-release", release)));
    if selection.only_hooks {
        lines.push("--only-hooks".into());
    }
    lines
}
