//! Renders a hook so that its script shows the template behind it. Each pipeline that can vary prints a placeholder,
//! and each condition is forced both ways. So no value is taken for text, and no branch is overlooked.

use std::{collections::BTreeMap, ops::Range};

use super::{
    outline::{Action, Arm, Line, Role, Template, assignment, indent_of},
    pipeline::{self, Scope},
    rendering::{Chart, Edits, Origin},
};
use crate::{
    config::{Expression, Piece, Text},
    error::Result,
    kube::kubectl::UNKNOWN,
    lint::model::RELEASE_NAMESPACE,
    yaml::{Tree, edit, edit::Edit},
};

/// Each doubles the number of renders.
const MAX_CONDITIONS: usize = 6;
const MAX_NESTED_HELPERS: usize = 8;
/// A placeholder is the linter's sign for unknown text, followed by a private character from this one on.
const FIRST_PLACEHOLDER: u32 = 0xE000;
const MAX_PLACEHOLDERS: usize = 0x1900;
/// Added beside a container's `command` and `args`, where the template itself has these.
pub const SEEN_PREFIX: &str = "krm-teardown-";

/// The position of the placeholder that this character ends.
pub fn placeholder(c: char) -> Option<usize> {
    Some(u32::from(c).checked_sub(FIRST_PLACEHOLDER)? as usize).filter(|position| *position < MAX_PLACEHOLDERS)
}

/// Survives Helm's quoting and YAML, unlike the placeholder that it then becomes.
fn token(position: usize) -> String {
    format!("zqzq{position}qzqz")
}

/// The pipeline of an `if` or `with`.
#[derive(Clone)]
pub struct Decision<'t> {
    pub scope: Scope<'t>,
    pub pipeline: &'t str,
    /// Equal for those that must turn out the same.
    key: String,
}

impl<'t> Decision<'t> {
    pub fn of(template: &'t Template, arm: Arm<'t>) -> Self {
        let scope = Scope::new(template, template.actions[arm.action].span.start);
        let pipeline = assignment(arm.pipeline).map_or(arm.pipeline, |(_, pipeline)| pipeline);
        let code = pipeline.split_whitespace().collect::<Vec<_>>().join(" ").replace("$.", ".");
        let key = match scope.meaning(pipeline).and_then(|meaning| meaning.text()) {
            Some(text) => text.to_string(),
            None if !scope.sources("").is_empty() => format!("{}:{}", template.path, scope.offset),
            None if !pipeline::variables(pipeline).is_empty() => format!("{} {code}", template.path),
            None => code,
        };
        Self { scope, pipeline, key }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

fn forced(template: &Template, arm: Arm<'_>, holds: bool) -> Edit {
    let pipeline = assignment(arm.pipeline).map_or(arm.pipeline, |(_, pipeline)| pipeline);
    let end = template.actions[arm.action].code.end;
    let text = match (holds, arm.keyword == "if" && pipeline == arm.pipeline) {
        (true, false) => format!("({pipeline}) | default (dict \"forced\" true)"),
        _ => holds.to_string(),
    };
    Edit { range: end - pipeline.len()..end, text }
}

/// Edits that make these decisions turn out as given, wherever the templates at `positions` make them.
pub fn forcing(chart: &Chart<'_>, decisions: &[(Decision<'_>, bool)], positions: Range<usize>) -> Edits {
    let in_template = |position: usize| {
        let template = &chart.templates[position];
        let arms = template.blocks.iter().flat_map(|block| &block.arms).map(|arm| template.arm(*arm));
        let edit = |arm: Arm<'_>| {
            let own = matches!(arm.keyword, "if" | "with").then(|| Decision::of(template, arm))?;
            decisions
                .iter()
                .find(|(decision, _)| decision.is_like(&own))
                .map(|(_, holds)| forced(template, arm, *holds))
        };
        (position, arms.filter_map(edit).collect())
    };
    positions.map(in_template).collect()
}

/// A document, or the body of a helper that prints a part of the script.
struct Region<'t> {
    position: usize,
    template: &'t Template,
    /// The body of a helper, which is rendered from a copy, since others may use it too.
    helper: Option<Range<usize>>,
    edits: Vec<Edit>,
    /// Each with its position among the probe's decisions.
    arms: Vec<(Arm<'t>, usize)>,
}

pub struct Probe<'t> {
    chart: &'t Chart<'t>,
    /// What turns the hook on.
    fixed: &'t [(Decision<'t>, bool)],
    /// The hook's own.
    namespace: &'t Text,
    regions: Vec<Region<'t>>,
    /// The pipeline that each placeholder stands for.
    pub pipelines: Vec<(Scope<'t>, &'t str)>,
    pub decisions: Vec<Decision<'t>>,
}

impl<'t> Probe<'t> {
    /// `sources` are the ConfigMaps and Secrets that the hook's pod reads.
    pub fn new(
        chart: &'t Chart<'t>,
        fixed: &'t [(Decision<'t>, bool)],
        namespace: &'t Text,
        hook: Origin,
        sources: &[Origin],
    ) -> Result<Self> {
        let mut probe =
            Self { chart, fixed, namespace, regions: Vec::new(), pipelines: Vec::new(), decisions: Vec::new() };
        for origin in [hook].iter().chain(sources) {
            let template = &chart.templates[origin.template];
            let mut lines = template.lines(&template.documents[origin.document]);
            let mut edits = Vec::new();
            if *origin == hook {
                edits.extend(lines.iter().filter_map(|line| own_key(template, line)));
                lines.retain(|line| {
                    is_of_the_command(line) || line.is(&["metadata", "annotations", crate::kube::helm::HOOK])
                });
            } else {
                lines.retain(|line| line.is_under(&["data"]) || line.is_under(&["stringData"]));
            }
            probe.add(
                Region { position: origin.template, template, helper: None, edits, arms: Vec::new() },
                &lines,
                0,
            )?;
        }
        Ok(probe)
    }

    /// Adds a region in which these lines matter, and gives its position.
    fn add(&mut self, mut region: Region<'t>, lines: &[Line], depth: usize) -> Result<usize> {
        let template = region.template;
        for line in lines {
            let is_environment =
                line.keys.iter().any(|key| key == "env" || key == "envFrom") && region.helper.is_none();
            let actions = template.actions_in(&line.span);
            if is_environment && actions.iter().any(|action| indent_of(template.code(action)).is_some()) {
                // The variables that these lines set stay unknown, which matters only if the script needs one.
                let printing = actions.iter().filter(|action| action.role == Role::Prints);
                region
                    .edits
                    .extend(printing.map(|action| Edit { range: action.code.clone(), text: "\"\"".to_owned() }));
                continue;
            }
            let touching = template
                .blocks
                .iter()
                .filter(|block| block.span.start < line.span.end && line.span.start < block.span.end);
            for arm in touching.flat_map(|block| &block.arms).map(|arm| template.arm(*arm)) {
                self.add_decision(&mut region, arm)?;
            }
            for action in actions
                .iter()
                .filter(|action| action.role == Role::Prints && !line.is_under(&["metadata", "annotations"]))
            {
                let text = self.stand_in(template, action, depth)?;
                region.edits.extend(text.map(|text| Edit { range: action.code.clone(), text }));
            }
        }
        self.regions.push(region);
        Ok(self.regions.len() - 1)
    }

    fn add_decision(&mut self, region: &mut Region<'t>, arm: Arm<'t>) -> Result<()> {
        let decision = Decision::of(region.template, arm);
        let is_known = region.arms.iter().any(|(own, _)| own.action == arm.action);
        let is_fixed = self.fixed.iter().any(|(own, _)| own.is_like(&decision));
        if !matches!(arm.keyword, "if" | "with" | "range") || is_known || decision.scope.is_constant(arm.pipeline) {
            return Ok(());
        }
        let refusal = |message: String| Err(region.template.error(decision.scope.offset, message));
        if arm.keyword == "range" {
            return refusal("what the hook does depends on this `range`, which a config cannot repeat; a `selector` or `namePattern` may do instead".into());
        }
        if is_fixed {
            return Ok(());
        }
        let position = self.decisions.iter().position(|own| own.is_like(&decision)).unwrap_or(self.decisions.len());
        if position == MAX_CONDITIONS {
            return refusal(format!("the hook's script depends on more than {MAX_CONDITIONS} conditions"));
        }
        self.decisions.extend((position == self.decisions.len()).then_some(decision));
        region.arms.push((arm, position));
        Ok(())
    }

    /// The code to put in the place of an action's, unless that is constant.
    fn stand_in(&mut self, template: &'t Template, action: &Action, depth: usize) -> Result<Option<String>> {
        let (scope, code) = (Scope::new(template, action.span.start), template.code(action));
        if scope.is_constant(code) {
            return Ok(None);
        }
        let (head, formatters) = pipeline::without_formatters(code);
        let meaning = scope.meaning(head).and_then(|meaning| meaning.text()).unwrap_or_default();
        if let [Piece::Expression(Expression::Include(name))] = meaning.pieces()
            && indent_of(code).is_some()
            && depth < MAX_NESTED_HELPERS
            && let Some(position) = self.add_helper(name, depth)?
        {
            return Ok(Some(format!("include \"{SEEN_PREFIX}{position}\" ${formatters}")));
        }
        if meaning == *self.namespace {
            return Ok(Some(format!("\"{RELEASE_NAMESPACE}\"{formatters}")));
        }
        // The linter compares words, so equal pipelines must give equal placeholders.
        let is_equal = |(own, pipeline): &(Scope<'_>, &str)| match own.meaning(pipeline) {
            Some(known) => Some(known) == scope.meaning(head),
            None => *pipeline == head && std::ptr::eq(own.template, template) && own.has_same_sources(scope, head),
        };
        let position = self.pipelines.iter().position(is_equal).unwrap_or(self.pipelines.len());
        if position == MAX_PLACEHOLDERS {
            return Err(template.error(action.span.start, "the hook's script has more pipelines than can be followed"));
        }
        self.pipelines.extend((position == self.pipelines.len()).then_some((scope, head)));
        Ok(Some(format!("\"{}\"{formatters}", token(position))))
    }

    /// `None` if the chart's own templates do not define it.
    fn add_helper(&mut self, name: &str, depth: usize) -> Result<Option<usize>> {
        let is_it = |(position, template): (usize, &'t Template)| {
            let mut definitions = template.blocks.iter().filter(|block| template.is_definition(block));
            let block = definitions.find(|block| template.arm(block.arms[0]).pipeline.trim_matches('"') == name)?;
            Some((position, template, block))
        };
        let Some((position, template, block)) = self.chart.templates.iter().enumerate().find_map(is_it) else {
            return Ok(None);
        };
        let mut lines = template.lines(&template.body(block));
        // Of a manifest, `kubectl delete -f` reads only what tells the object apart.
        if lines.iter().any(|line| line.is(&["kind"])) {
            let keys: [&[&str]; 4] = [&["apiVersion"], &["kind"], &["metadata", "name"], &["metadata", "namespace"]];
            lines.retain(|line| keys.iter().any(|keys| line.is(keys)));
        }
        let region =
            Region { position, template, helper: Some(block.span.clone()), edits: Vec::new(), arms: Vec::new() };
        self.add(region, &lines, depth + 1).map(Some)
    }

    /// With each decision turning out as the bit of `outcomes` at its position says.
    pub fn render(&self, outcomes: usize, mut edits: Edits) -> anyhow::Result<Tree> {
        let mut copies = String::new();
        for (position, region) in self.regions.iter().enumerate() {
            let template = region.template;
            let forced = region.arms.iter().map(|(arm, bit)| forced(template, *arm, outcomes >> bit & 1 == 1));
            let own = region.edits.iter().cloned().chain(forced);
            let Some(span) = &region.helper else {
                edits.entry(region.position).or_default().extend(own);
                continue;
            };
            let opening = template.actions_in(span)[0].code.clone();
            let name = Edit { range: opening, text: format!("define \"{SEEN_PREFIX}{position}\"") };
            let around =
                [0..span.start, span.end..template.text.len()].map(|range| Edit { range, text: String::new() });
            copies += &edit::apply(&template.text, &own.chain([name]).chain(around).collect::<Vec<_>>());
        }
        let mut files = self.chart.edited(edits, |_| true);
        files.set(&format!("templates/_{SEEN_PREFIX}probe.tpl"), copies.as_bytes());
        let rendered = (self.chart.render)(&files, self.chart.install)?;
        let placeholders: BTreeMap<String, String> = (0..self.pipelines.len())
            .map(|position| {
                (
                    token(position),
                    [Some(UNKNOWN), char::from_u32(FIRST_PLACEHOLDER + position as u32)]
                        .into_iter()
                        .flatten()
                        .collect(),
                )
            })
            .collect();
        let text = placeholders
            .iter()
            .fold(rendered.text.clone(), |text, (token, placeholder)| text.replace(token, placeholder));
        Ok(Tree::parse(&rendered.name, text)?)
    }
}

fn is_of_the_command(line: &Line) -> bool {
    let is_in = |pair: &[String]| {
        matches!(pair[0].as_str(), "containers" | "initContainers")
            && matches!(pair[1].as_str(), "command" | "args" | "env" | "envFrom")
    };
    line.keys.windows(2).any(is_in)
}

/// Shows that the template itself has a container's `command` or `args`. Hides the hook's namespace, so that the
/// linter uses its own word for that.
fn own_key(template: &Template, line: &Line) -> Option<Edit> {
    let (start, _) = line.entry.as_ref()?;
    match &line.keys[..] {
        [parent, key] if parent == "metadata" && key == "namespace" => Some(Edit::insert(
            start + usize::from(template.text[*start..].starts_with(['"', '\''])),
            SEEN_PREFIX.to_owned(),
        )),
        [.., parent, key] if parent.ends_with("ontainers") && (key == "command" || key == "args") => {
            Some(Edit::insert(*start, format!("{SEEN_PREFIX}{key}: true\n{}", " ".repeat(start - line.span.start))))
        }
        _ => None,
    }
}
