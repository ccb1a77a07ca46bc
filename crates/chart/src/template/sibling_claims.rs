//! The lines that fail the install of a subchart whose steps would also delete the claims of the release's other charts.

use kube::selector;
use spec::{
    config::{
        Expression, Piece, Teardown, Text, TextTree, name_pattern,
        step::{Action, Step},
        target::Target,
    },
    plan::Plan,
    resolve::Context,
};
use yaml::error::Result;

use super::{files_with, go};
use crate::Files;

/// Empty if there is nothing to check.
pub fn checks(plan: &Plan, config: &Teardown<'_>, context: &Context<'_>, files: &Files) -> Result<String> {
    let mut lines = String::new();
    for step in config.all_steps() {
        let Some(when) = context.conditions.borrow().get(&step.node.identity()).cloned() else { continue };
        let Some(target) = context.variables.under(&when, || target_of(step, context))? else { continue };
        let paths = files_with::kind(files, "statefulset", |bare| bare.contains("volumeClaimTemplates:"));
        // A claim of the chart's own, or one that it has an operator make, asks for `storage`.
        if !paths.is_empty() || !files_with::kind(files, "pvc", |bare| bare.contains("storage")).is_empty() {
            let arguments = [go::value(&target), "$teardown".to_owned()].into_iter();
            let check = go::include("checkClaims", go::list(arguments.chain(paths.into_iter().map(go::string))));
            lines += &go::only_if(&when, &plan.when(), check);
        }
    }
    Ok(lines)
}

/// What the template `checkClaims` takes. `None` unless the step may delete a sibling's claims.
fn target_of(step: &Step<'_>, context: &Context<'_>) -> Result<Option<TextTree>> {
    let Action::Delete(of, objects) = &step.action else { return Ok(None) };
    let is_claim = of.gvk.group.is_empty() && of.gvk.kind == "PersistentVolumeClaim";
    if !is_claim || step.common.include_foreign || step.common.cluster.is_some() {
        return Ok(None);
    }
    let (node, variables) = (step.node, &context.variables);
    // All charts of a release have Helm's annotations in common.
    let is_shared = |key: &String| key.starts_with("meta.helm.sh/");
    let (selector, pattern) = match &objects.target {
        Target::Matching { selector, name_pattern, annotations } if annotations.keys().all(is_shared) => {
            (selector, name_pattern)
        }
        // Another namespace may well be this chart's alone.
        Target::All if objects.namespace.as_ref().is_none_or(|name| name == "$(namespace)") => (&None, &None),
        _ => return Ok(None),
    };
    let (mut labels, mut words) = (Vec::new(), Vec::new());
    let terms = selector.as_ref().map(|selector| selector.terms(node, variables)).transpose()?.unwrap_or_default();
    for term in terms.iter().filter(|term| selector::is_positive(term)) {
        let (key, values) = selector::key_and_values(term);
        let values = values.iter().map(|value| variables.expand(node, value)).collect::<Result<Vec<Text>>>()?;
        if let [only] = &values[..] {
            if only.expressions().any(|own| *own == Expression::Fullname) {
                return Ok(None);
            }
            // The release's name may contain the chart's, and is the same for its siblings.
            let is_own =
                |piece: &&Piece| !matches!(piece, Piece::Expression(Expression::Release | Expression::Namespace));
            if key != "app.kubernetes.io/part-of" {
                words.push(only.pieces().iter().filter(is_own).cloned().map(Text::from).collect::<Text>());
            }
        }
        labels.push((variables.expand(node, key)?, TextTree::List(values.into_iter().map(TextTree::Text).collect())));
    }
    let mut target =
        vec![("step".into(), TextTree::Text(node.path().into())), ("labels".into(), TextTree::Map(labels))];
    target.push(("words".into(), TextTree::Text(Text::join(words, "-"))));
    if let Some(pattern) = pattern {
        target.push(("pattern".into(), TextTree::Text(name_pattern::resolve(node, pattern, variables)?)));
    }
    Ok(Some(TextTree::Map(target)))
}
