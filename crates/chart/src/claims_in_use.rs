//! Renders a chart to see whether `preDelete` deletes a claim that the chart's workloads use.

use std::collections::BTreeSet;

use spec::{
    config::{Condition, Expression, Teardown, Text},
    plan::{Scope, Selection},
    resolve::{
        Context,
        claims_in_use::{self, Deletion},
    },
};
use yaml::error::Result;

use crate::{
    Files, Install, Render, fixed, helper_scope,
    template::{given, go},
};

/// The kind of the extra objects through which a rendering shows the deletions that are on, and their variables.
const PROBE_KIND: &str = "KrmTeardownDeletion";

/// Passes if the chart does not render, which is reported elsewhere.
pub fn check(
    config: &Teardown<'_>,
    context: &Context<'_>,
    files: &Files,
    install: Install<'_>,
    render: Render<'_>,
) -> Result<()> {
    let deletions = context.deletions.borrow();
    // Such a step is often off by default, so each is turned on.
    let on_claims = deletions.iter().filter(|deletion| deletion.spares_claims_in_use(config));
    let settings: BTreeSet<Vec<String>> = on_claims.map(|deletion| turning_on(&deletion.when)).collect();
    for set in settings {
        let set = [install.set, &set].concat();
        let Ok(rendered) = render(&with_probe(files, &deletions, context), Install { set: &set, ..install }) else {
            continue;
        };
        let objects = kube::objects(std::slice::from_ref(&rendered)).unwrap_or_default();
        let mut filled = Vec::new();
        for probe in objects.iter().filter(|object| object.kind == PROBE_KIND) {
            let Some(mut deletion) = probe.name.parse().ok().and_then(|index: usize| deletions.get(index)).cloned()
            else {
                continue;
            };
            for (text, value) in texts_of(&mut deletion.selection).into_iter().zip(probe.node.get("texts").strs()) {
                *text = value.into();
            }
            // `$(each …)` gives several names in one text.
            let names = Text::join(&deletion.selection.names, " ").to_string();
            deletion.selection.names = names.split_whitespace().map(Text::from).collect();
            filled.push(deletion);
        }
        claims_in_use::check(config, &filled, &objects, install.namespace)?;
    }
    Ok(())
}

/// As `--set` takes them. A helper's result cannot be set.
fn turning_on(condition: &Condition) -> Vec<String> {
    let setting = |part: &Condition| match part.switch()? {
        Expression::Value(path) => Some(format!("{path}={}", matches!(part, Condition::On(_)))),
        _ => None,
    };
    condition.parts().iter().filter_map(setting).collect()
}

fn texts_of(selection: &mut Selection) -> Vec<&mut Text> {
    let Selection { scope, names, labels, fields, name_pattern, annotations, field_values, .. } = selection;
    let mut texts: Vec<&mut Text> = names.iter_mut().chain(labels).chain(fields).chain(name_pattern).collect();
    texts.extend(annotations.iter_mut().chain(field_values).flat_map(|(key, value)| [key, value]));
    if let Scope::Namespace(namespace) = scope {
        texts.push(namespace);
    }
    texts
}

fn with_probe(files: &Files, deletions: &[Deletion], context: &Context<'_>) -> Files {
    let mut probe = go::action(r#"$teardown := dict "root" . "given" dict "on" dict"#);
    if files.has_fullname_helper() {
        probe += &go::action(format!("$fullname := {}", helper_scope::include_fullname(files)));
    }
    let checks = context.variables.deferred.borrow();
    probe += &given::conditions(&checks, files);
    for (index, deletion) in deletions.iter().enumerate() {
        let used = checks.get(&deletion.when).into_iter().flatten().flat_map(|(text, _)| text.expressions());
        let mut lines: String =
            used.filter(given::is_variable).map(|own| given::read("readVariable", own, files)).collect();
        let texts = go::list(texts_of(&mut deletion.selection.clone()).into_iter().map(|text| go::string(&*text)));
        lines +=
            &format!("---\napiVersion: krm-teardown.dev/v1\nkind: {PROBE_KIND}\nmetadata: {{name: \"{index}\"}}\n");
        lines += &format!("texts: {{{{ toJson {texts} }}}}\n");
        probe += &go::only_if(&deletion.when, &Condition::ALWAYS, lines);
    }
    let mut files = files.clone();
    files.set("templates/krm-teardown-deletions.yaml", probe.as_bytes());
    for (path, text) in fixed::FILES.iter() {
        files.set(path, text.as_bytes());
    }
    files
}
