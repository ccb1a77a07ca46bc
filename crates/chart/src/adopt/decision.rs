//! The conditions in a template, and edits that force a condition to be true or false.

use std::ops::Range;

use yaml::edit::Edit;

use super::{
    outline::{Arm, Template},
    pipeline::{self, TemplateScope},
    rendering::{Edits, RenderableChart},
};
use crate::actions::assignment;

/// The pipeline of an `if`, a `with` or a `range`. That of a `range` is true if it has any items.
#[derive(Clone)]
pub struct Decision<'t> {
    pub scope: TemplateScope<'t>,
    pub pipeline: &'t str,
    pub is_range: bool,
    /// Two decisions with the same key always have the same result.
    key: String,
}

/// A decision, and whether its pipeline is true.
pub type Decided<'t> = (Decision<'t>, bool);

impl<'t> Decision<'t> {
    pub fn of(template: &'t Template, arm: Arm<'t>) -> Self {
        let (scope, pipeline) = (TemplateScope::new(template, template.actions[arm.action].span.start), tested(arm));
        let code = pipeline.split_whitespace().collect::<Vec<_>>().join(" ").replace("$.", ".");
        let key = match scope.meaning(pipeline).and_then(|meaning| meaning.text()) {
            Some(text) => text.to_string(),
            None if !scope.sources("").is_empty() => format!("{}:{}", template.path, scope.offset),
            None if !pipeline::variables(pipeline).is_empty() => format!("{} {code}", template.path),
            None => code,
        };
        Self { scope, pipeline, is_range: arm.keyword == "range", key }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

fn tested(arm: Arm<'_>) -> &str {
    assignment(arm.pipeline).map_or(arm.pipeline, |(_, pipeline)| pipeline)
}

pub fn forced(template: &Template, arm: Arm<'_>, holds: bool) -> Edit {
    let (pipeline, end) = (tested(arm), template.actions[arm.action].code.end);
    let is_value_used = arm.keyword == "with" || pipeline != arm.pipeline;
    let text = if arm.keyword == "range" {
        if holds { "list dict" } else { "list" }.to_owned()
    } else if holds && is_value_used {
        format!("({pipeline}) | default (dict \"forced\" true)")
    } else {
        holds.to_string()
    };
    Edit { range: end - pipeline.len()..end, text }
}

/// Edits that force each decision to its given result, wherever it occurs in the templates at `positions`.
pub fn forcing(chart: &RenderableChart<'_>, decided: &[Decided<'_>], positions: Range<usize>) -> Edits {
    let in_template = |position: usize| {
        let template = &chart.templates[position];
        let arms = template.blocks.iter().flat_map(|block| &block.arms).map(|arm| template.arm(*arm));
        let edit = |arm: Arm<'_>| {
            let own = matches!(arm.keyword, "if" | "with").then(|| Decision::of(template, arm))?;
            decided.iter().find(|(decision, _)| decision.is_like(&own)).map(|(_, holds)| forced(template, arm, *holds))
        };
        (position, arms.filter_map(edit).collect())
    };
    positions.map(in_template).collect()
}
