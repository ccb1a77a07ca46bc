//! The names of a chart's install hooks, as patterns. Helm does not label a hook with its release, so the chart is
//! rendered under several release names to learn how each hook's name is built.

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

use super::{Files, Install, Render, helper_scope};

const PROBE: &str = "krm-teardown-fullname-probe";
/// Stands for what the API server adds to a `generateName`.
const RANDOM_SUFFIX: char = '*';

/// The chart, rendered under one release name and namespace.
struct Rendering {
    /// The values of `$(fullname)`, `$(release)` and `$(namespace)` in this rendering.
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

    /// The patterns that could have produced `text`: the first may use `$(fullname)`, and the second does not.
    fn patterns(&self, text: &Text) -> [Text; 2] {
        [true, false].map(|with_fullname| {
            let values =
                self.values.iter().filter(|(expression, _)| with_fullname || *expression != Expression::Fullname);
            values.fold(text.clone(), |text, (expression, value)| text.replace(value, expression.clone()))
        })
    }

    fn has(&self, pattern: &Leftover) -> bool {
        let namespace = pattern.namespace.as_ref().map(|namespace| self.fill(namespace));
        let name = self.fill(&pattern.name);
        self.leftovers.iter().any(|own| own.of == pattern.of && own.namespace == namespace && own.name == name)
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
        let fullname = format!("{{{{ {} | quote }}}}", helper_scope::include_fullname(&files));
        let probe =
            format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {PROBE}}}\ndata:\n  fullname: {fullname}\n");
        files.set(&format!("templates/{PROBE}.yaml"), probe.as_bytes());
    }
    let chart: String = files.name.to_lowercase().replace('_', "-").chars().take(48).collect();
    // The trial names start with the user's release name and namespace, since some charts insist on a prefix.
    let release = |rest: &str| {
        format!("{:.53}", format!("{:.20}{rest}", install.release)).trim_end_matches(['-', '.']).to_owned()
    };
    // The usual fullname helper has a separate branch for a release name that contains the chart's name.
    let containing_chart_name =
        Some(release(&format!("qz-{chart}"))).filter(|name| name.contains(&chart)).unwrap_or(chart);
    let containing_chart_name =
        if Syntax::Name.fault(&containing_chart_name).is_none() { containing_chart_name } else { release("qz") };
    // Kept hooks are listed if any step has `includeKept`. A step without it spares them at run time.
    let include_kept =
        config.all_steps().any(|step| matches!(step.action, Action::DeleteHookLeftovers) && step.common.include_kept);
    let rendering = |files: &Files, release: &str, letter: char| {
        let namespace = &format!("{:.20}zq{letter}", install.namespace);
        read(&render(files, Install { release, namespace, set: &[] })?, release, namespace, include_kept)
    };
    let first = rendering(&files, &release("qza"), 'a')?;
    let others = [
        rendering(&files, &release(&"qz".repeat(27)), 'b')?,
        rendering(&at_later_revision(&files), &containing_chart_name, 'c')?,
    ];

    let mut patterns = Vec::new();
    for leftover in &first.leftovers {
        let namespaces =
            leftover.namespace.as_ref().map_or([None, None], |namespace| first.patterns(namespace).map(Some));
        let candidates: Vec<Leftover> = (first.patterns(&leftover.name).into_iter())
            .flat_map(|name| {
                namespaces.clone().map(|namespace| Leftover { namespace, name: name.clone(), ..leftover.clone() })
            })
            .collect();
        let is_deleted_by_a_step = candidates.iter().any(|candidate| has_delete_step(config, candidate));
        let fits_every_rendering = |candidate: &Leftover| {
            candidate.name.expressions().any(|expression| *expression != Expression::Namespace)
                && !candidate.name.sample().ends_with(RANDOM_SUFFIX)
                && others.iter().all(|other| other.has(candidate))
        };
        let Some(pattern) = candidates.into_iter().find(fits_every_rendering) else {
            if is_deleted_by_a_step {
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

/// Makes the chart render as revision 2, which shows up hooks that have the revision in their names.
///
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
            let name = format!("{}{RANDOM_SUFFIX}", object.node.at("metadata.generateName").str());
            Ok(Leftover {
                of: types.of(object.group, object.kind),
                namespace: None,
                name: name.into(),
                is_shared: false,
            })
        }
        _ => Leftover::of(object, &types, release, namespace),
    };
    let leftovers = objects.iter().filter(|object| is_leftover(object, include_kept)).map(leftover);
    Ok(Rendering { values, leftovers: leftovers.collect::<Result<_, _>>()?, types })
}

/// Whether the config has a `delete` step that names this object, or selects objects of its kind.
fn has_delete_step(config: &Teardown<'_>, leftover: &Leftover) -> bool {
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
