//! The names of a chart's install hooks, as patterns. Hooks carry no mark of their release, so the chart is rendered
//! under several names to learn how theirs are made.

use std::slice;

use kube::{syntax::Syntax, types::Types};
use spec::{
    config::{
        Expression, Teardown, Text,
        step::{Action, Step},
        target::Target,
        variables::Variables,
    },
    resolve::hook_leftovers::{Leftover, is_leftover},
};
use yaml::Tree;

use super::{Files, Install, Render, template::go};

const PROBE: &str = "krm-teardown-fullname-probe";
/// Stands for what the API server adds to a `generateName`.
const GENERATED: char = '*';

struct Rendering {
    /// What each expression gave.
    values: Vec<(Expression, String)>,
    leftovers: Vec<Leftover>,
    types: Types,
}

impl Rendering {
    fn fill(&self, pattern: &Text) -> Text {
        let value = |expression: &Expression| {
            self.values.iter().find(|(own, _)| own == expression).map_or("", |(_, value)| value)
        };
        pattern.filled(value).into()
    }

    /// The ways in which `text` could have been made: first with `$(fullname)`, then without it.
    fn patterns(&self, text: &Text) -> [Text; 2] {
        [true, false].map(|with_fullname| {
            let values =
                self.values.iter().filter(|(expression, _)| with_fullname || *expression != Expression::Fullname);
            values.fold(text.clone(), |text, (expression, value)| text.replace(value, expression.clone()))
        })
    }

    fn has(&self, pattern: &Leftover) -> bool {
        let namespace = pattern.namespace.as_ref().map(|namespace| self.fill(namespace));
        self.leftovers.contains(&Leftover { of: pattern.of.clone(), namespace, name: self.fill(&pattern.name) })
    }
}

pub fn find(
    config: &Teardown<'_>,
    step: &Step<'_>,
    files: &Files,
    install: Install<'_>,
    render: Render<'_>,
) -> anyhow::Result<(Types, Vec<Leftover>)> {
    let mut files = files.clone();
    if files.has_fullname_helper() {
        let fullname = format!("{{{{ include {} . | quote }}}}", go::string(files.fullname_helper()));
        let probe =
            format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {PROBE}}}\ndata:\n  fullname: {fullname}\n");
        files.set(&format!("templates/{PROBE}.yaml"), probe.as_bytes());
    }
    let chart: String = files.name.to_lowercase().replace('_', "-").chars().take(48).collect();
    // The names start like the given ones, since some charts insist on a prefix.
    let release = |rest: &str| {
        format!("{:.53}", format!("{:.20}{rest}", install.release)).trim_end_matches(['-', '.']).to_owned()
    };
    let with_chart = Some(release(&format!("qz-{chart}"))).filter(|name| name.contains(&chart)).unwrap_or(chart);
    let with_chart = if Syntax::Name.fault(&with_chart).is_none() { with_chart } else { release("qz") };
    // Where only one of two steps includes them, the other spares them when it runs.
    let include_kept =
        config.all_steps().any(|step| matches!(step.action, Action::DeleteHookLeftovers) && step.common.include_kept);
    let rendering = |files: &Files, release: &str, letter: char| {
        let namespace = &format!("{:.20}zq{letter}", install.namespace);
        read(&render(files, Install { release, namespace, set: &[] })?, release, namespace, include_kept)
    };
    let first = rendering(&files, &release("qza"), 'a')?;
    let others =
        [rendering(&files, &release(&"qz".repeat(27)), 'b')?, rendering(&at_later_revision(&files), &with_chart, 'c')?];

    let mut patterns = Vec::new();
    for leftover in &first.leftovers {
        let namespaces =
            leftover.namespace.as_ref().map_or([None, None], |namespace| first.patterns(namespace).map(Some));
        let candidates: Vec<Leftover> = (first.patterns(&leftover.name).into_iter())
            .flat_map(|name| {
                namespaces.clone().map(|namespace| Leftover { of: leftover.of.clone(), namespace, name: name.clone() })
            })
            .collect();
        let is_in_hand = candidates.iter().any(|candidate| has_own_step(config, candidate));
        let holds = |candidate: &Leftover| {
            candidate.name.expressions().any(|expression| *expression != Expression::Namespace)
                && !candidate.name.sample().ends_with(GENERATED)
                && others.iter().all(|other| other.has(candidate))
        };
        let Some(pattern) = candidates.into_iter().find(holds) else {
            if is_in_hand {
                continue;
            }
            let name = first.patterns(&leftover.name)[0].to_string();
            return Err(step
                .node
                .error(format!(
                    "the name of the hook {} {name:?} follows neither $(release) nor $(fullname) for every release; \
                 it is fixed, random, numbered or cut short. Give it a `delete` step, or the policy hook-succeeded",
                    leftover.of.kind
                ))
                .into());
        };
        patterns.push(pattern);
    }
    Ok((first.types, patterns))
}

/// `helm template` has no flag for the revision. But all templates share `.Release`, and Helm renders the one with the
/// deepest path first, so a template that deep can set it for the others.
fn at_later_revision(files: &Files) -> Files {
    let mut files = files.clone();
    files.set(&format!("templates/{}{PROBE}.yaml", "z/".repeat(16)), br#"{{ $_ := set .Release "Revision" 2 }}"#);
    files
}

fn read(tree: &Tree, release: &str, namespace: &str, include_kept: bool) -> anyhow::Result<Rendering> {
    let objects = kube::objects(slice::from_ref(tree))?;
    let types = Types::new(&objects);
    let fullname =
        objects.iter().find(|object| object.name == PROBE).and_then(|probe| probe.node.at("data.fullname").text());
    let values = [
        (Expression::Fullname, fullname.unwrap_or("")),
        (Expression::Release, release),
        (Expression::Namespace, namespace),
    ];
    let values = values
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(expression, value)| (expression, value.to_owned()))
        .collect();
    let leftover = |object: &kube::Object<'_>| match object.name {
        "" => {
            let name = format!("{}{GENERATED}", object.node.at("metadata.generateName").str());
            Ok(Leftover { of: types.of(object.group, object.kind), namespace: None, name: name.into() })
        }
        _ => Leftover::of(object, &types),
    };
    let leftovers = objects.iter().filter(|object| is_leftover(object, include_kept)).map(leftover);
    Ok(Rendering { values, leftovers: leftovers.collect::<Result<_, _>>()?, types })
}

/// Whether the user has taken this object in hand with a `delete` step: by its name, or by labels.
fn has_own_step(config: &Teardown<'_>, leftover: &Leftover) -> bool {
    config.all_steps().filter(|step| step.common.cluster.is_none()).any(|step| {
        let is_its_name =
            |name: &String| Variables::of_chart(true).expand(step.node, name).as_ref() == Ok(&leftover.name);
        let Action::Delete(of, objects) = &step.action else { return false };
        of.gvk.kind == leftover.of.kind
            && match &objects.target {
                Target::Names(names) => names.iter().any(is_its_name),
                Target::Matching { .. } => true,
                Target::All | Target::FromInput => false,
            }
    })
}
