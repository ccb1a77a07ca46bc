//! Renders a hook so that the script reveals the template behind it. Each pipeline that can vary prints a placeholder,
//! and each condition is forced both ways. So no value is mistaken for literal text, and no branch is overlooked.

use std::ops::Range;

use spec::config::{Expression, Piece, Text};
use yaml::{Tree, edit, edit::Edit, error::Result};

use super::{
    decision::{self, Decided, Decision},
    helpers,
    outline::{Arm, OutlineLine, Template},
    pipeline::{self, TemplateScope},
    placeholders::Placeholders,
    rendering::{Edits, RenderableChart, SourceDocument},
};
use crate::actions::{ActionRole, TemplateAction, indent_of};

/// Each condition doubles the number of renders.
const MAX_CONDITIONS: usize = 6;
const MAX_NESTED_HELPERS: usize = 8;
/// The prefix of the keys and the helpers that a probe adds.
pub const PREFIX: &str = "krm-teardown-";

/// A document, or the body of a helper that prints a part of the script.
struct ProbedRegion<'t> {
    position: usize,
    template: &'t Template,
    /// The span of a helper's definition. The probe edits a copy, since other templates may use the helper too.
    helper: Option<Range<usize>>,
    edits: Vec<Edit>,
    /// The region's conditional arms, each with its index in the probe's `decisions`.
    arms: Vec<(Arm<'t>, usize)>,
}

pub struct Probe<'t> {
    chart: &'t RenderableChart<'t>,
    /// The conditions that turn the hook on, which the probe does not vary.
    fixed: &'t [Decided<'t>],
    regions: Vec<ProbedRegion<'t>>,
    pub placeholders: Placeholders<'t>,
    pub decisions: Vec<Decision<'t>>,
    /// A helper or a value can add to a container's variables.
    pub may_set_any_variable: bool,
}

impl<'t> Probe<'t> {
    /// `namespace` is the hook's, and `read` are the ConfigMaps and Secrets that its pod reads.
    pub fn new(
        chart: &'t RenderableChart<'t>,
        fixed: &'t [Decided<'t>],
        namespace: Text,
        hook: SourceDocument,
        read: &[SourceDocument],
    ) -> Result<Self> {
        let placeholders = Placeholders::new(namespace);
        let mut probe = Self {
            chart,
            fixed,
            regions: Vec::new(),
            placeholders,
            decisions: Vec::new(),
            may_set_any_variable: false,
        };
        probe.add_hook(hook)?;
        for source in read {
            let mut lines = chart.lines(*source);
            lines.retain(|line| line.is_under(&["data"]) || line.is_under(&["stringData"]));
            probe.add(probe.region(source.template, None), &lines, 0)?;
        }
        Ok(probe)
    }

    fn region(&self, position: usize, helper: Option<Range<usize>>) -> ProbedRegion<'t> {
        ProbedRegion {
            position,
            template: &self.chart.templates[position],
            helper,
            edits: Vec::new(),
            arms: Vec::new(),
        }
    }

    fn add_hook(&mut self, hook: SourceDocument) -> Result<()> {
        let (mut region, mut commands) = (self.region(hook.template, None), Vec::new());
        let template = region.template;
        for line in self.chart.lines(hook) {
            region.edits.extend(own_key(template, &line));
            let printing = || template.actions_in(&line.span).iter().filter(|action| action.role == ActionRole::Prints);
            let prints_lines = printing().any(|action| indent_of(template.code(action)).is_some());
            match line.keys_in_pod()[..] {
                ["spec", "containers" | "initContainers", "env" | "envFrom", ..] if prints_lines => {
                    region
                        .edits
                        .extend(printing().map(|action| Edit { range: action.code.clone(), text: "\"\"".to_owned() }));
                    self.may_set_any_variable = true;
                }
                ["spec", "containers" | "initContainers", "command" | "args" | "env" | "envFrom", ..] => {
                    commands.push(line)
                }
                // A condition around a whole container matters too, since an image's entrypoint needs no `command`.
                ["spec", "containers" | "initContainers", "name"] if line.entry.is_some() => {
                    self.add_decisions(&mut region, &line)?
                }
                _ => {}
            }
        }
        self.add(region, &commands, 0).map(drop)
    }

    /// Adds a region whose `lines` are probed, and returns the region's index.
    fn add(&mut self, mut region: ProbedRegion<'t>, lines: &[OutlineLine], depth: usize) -> Result<usize> {
        let template = region.template;
        for line in lines {
            self.add_decisions(&mut region, line)?;
            for action in template.actions_in(&line.span).iter().filter(|action| action.role == ActionRole::Prints) {
                let text = self.stand_in(template, action, depth)?;
                region.edits.extend(text.map(|text| Edit { range: action.code.clone(), text }));
            }
        }
        self.regions.push(region);
        Ok(self.regions.len() - 1)
    }

    /// Records the conditions around the line and within the line.
    fn add_decisions(&mut self, region: &mut ProbedRegion<'t>, line: &OutlineLine) -> Result<()> {
        let template = region.template;
        let touching =
            template.blocks.iter().filter(|block| block.span.start < line.span.end && line.span.start < block.span.end);
        for arm in touching.flat_map(|block| &block.arms).map(|arm| template.arm(*arm)) {
            let decision = Decision::of(template, arm);
            let is_known = region.arms.iter().any(|(own, _)| own.action == arm.action);
            if !matches!(arm.keyword, "if" | "with" | "range") || is_known || decision.scope.is_constant(arm.pipeline) {
                continue;
            }
            if arm.keyword != "range" && self.fixed.iter().any(|(own, _)| own.is_like(&decision)) {
                continue;
            }
            let position = self.decisions.iter().position(|own| own.is_like(&decision)).unwrap_or(self.decisions.len());
            if position == MAX_CONDITIONS {
                let message = format!("the hook's script depends on more than {MAX_CONDITIONS} conditions");
                return Err(template.error(decision.scope.offset, message));
            }
            if position == self.decisions.len() {
                self.decisions.push(decision);
            }
            region.arms.push((arm, position));
        }
        Ok(())
    }

    /// The code that replaces an action's code in the probe. `None` if the action is constant.
    fn stand_in(&mut self, template: &'t Template, action: &TemplateAction, depth: usize) -> Result<Option<String>> {
        let (scope, code) = (TemplateScope::new(template, action.span.start), template.code(action));
        if scope.is_constant(code) {
            return Ok(None);
        }
        let (head, formatters) = pipeline::without_formatters(code);
        let variables = helpers::as_variables(self.chart.files, scope, head);
        let helper = match variables.as_ref().map(Text::pieces) {
            Some([Piece::Expression(Expression::Include(name))]) => Some(name.clone()),
            _ => pipeline::templated_file(scope, head),
        };
        if let Some(name) = helper.filter(|_| depth < MAX_NESTED_HELPERS)
            && let Some(position) = self.add_helper(&name, indent_of(code).is_some(), depth)?
        {
            return Ok(Some(format!("include \"{PREFIX}{position}\" ${formatters}")));
        }
        let string = match variables {
            Some(text) => self.placeholders.for_text(&text),
            None => self.placeholders.for_pipeline(scope, head),
        };
        Ok(Some(string + &formatters))
    }

    /// Probes the body of one of the chart's helpers, if the helper prints several lines or a selector. A variable can
    /// hold neither.
    fn add_helper(&mut self, name: &str, prints_lines: bool, depth: usize) -> Result<Option<usize>> {
        let Some((position, block)) = self.chart.helper(name) else { return Ok(None) };
        let template = &self.chart.templates[position];
        let body = template.body(block);
        let is_in_code = |offset: usize| template.actions_in(&body).iter().any(|action| action.span.contains(&offset));
        let prints_a_selector =
            template.text[body.clone()].match_indices('=').any(|(offset, _)| !is_in_code(body.start + offset));
        if !prints_lines && !prints_a_selector {
            return Ok(None);
        }
        let mut lines = template.lines(&body);
        // `kubectl delete -f` reads only the fields of a manifest that identify the object.
        if lines.iter().any(|line| line.is(&["kind"])) && !template.text[body].contains("kubectl ") {
            let keys: [&[&str]; 4] = [&["apiVersion"], &["kind"], &["metadata", "name"], &["metadata", "namespace"]];
            lines.retain(|line| keys.iter().any(|keys| line.is(keys)));
        }
        self.add(self.region(position, Some(block.span.clone())), &lines, depth + 1).map(Some)
    }

    /// Renders the chart. Bit N of `outcomes` is the forced result of decision N.
    pub fn render(&self, outcomes: usize, mut edits: Edits) -> anyhow::Result<Tree> {
        let mut copies = String::new();
        for (position, region) in self.regions.iter().enumerate() {
            let template = region.template;
            let forced =
                region.arms.iter().map(|(arm, bit)| decision::forced(template, *arm, outcomes >> bit & 1 == 1));
            let own = region.edits.iter().cloned().chain(forced);
            let Some(span) = &region.helper else {
                edits.entry(region.position).or_default().extend(own);
                continue;
            };
            let name = Edit {
                range: template.actions_in(span)[0].code.clone(),
                text: format!("define \"{PREFIX}{position}\""),
            };
            let around =
                [0..span.start, span.end..template.text.len()].map(|range| Edit { range, text: String::new() });
            copies += &edit::apply(&template.text, &own.chain([name]).chain(around).collect::<Vec<_>>());
        }
        let mut files = self.chart.edited(edits, |_| true);
        files.set(&format!("templates/_{PREFIX}probe.tpl"), copies.as_bytes());
        let rendered = (self.chart.render)(&files, self.chart.install)?;
        Ok(Tree::parse(&rendered.name, self.placeholders.placed_in(&rendered.text))?)
    }
}

/// An edit that marks a `command` or `args` key as written in the template itself, or that hides the hook's `namespace`
/// key so that the linter uses its own stand-in for the namespace.
fn own_key(template: &Template, line: &OutlineLine) -> Option<Edit> {
    let (start, _) = line.entry.as_ref()?;
    if line.is(&["metadata", "namespace"]) {
        return Some(Edit::insert(
            start + usize::from(template.text[*start..].starts_with(['"', '\''])),
            PREFIX.to_owned(),
        ));
    }
    let ["spec", "containers" | "initContainers", key @ ("command" | "args")] = line.keys_in_pod()[..] else {
        return None;
    };
    Some(Edit::insert(*start, format!("{PREFIX}{key}: true\n{}", " ".repeat(start - line.span.start))))
}
