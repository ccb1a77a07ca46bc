//! Lints a chart and fixes its templates. A fix is kept only if the chart then renders as the fix intended.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, HashSet},
    slice,
};

use anyhow::Result;
use kube::helm::HOOK;
use lint::{
    Fix, Safety, Settings,
    repair::{Fixable, edits_for, repair},
    report::{Diagnostic, Results},
};
use serde_json::Value;
use yaml::{Node, Tree, edit, edit::Edit};

use super::{Files, Install, Render, RenderFailure, hook_signs, source_map::SourceMap};

/// The hook annotation and its disguise. They have the same length, so that no line or column moves.
const HOOK_DISGUISE: (&str, &str) = ("helm.sh/hook", "helm.sh/h00k");

/// Renders with every hook disguised as an ordinary object, since Helm would drop a hook whose event is misspelt.
pub fn render_all(files: &Files, install: Install<'_>, render: Render<'_>) -> Result<Tree> {
    let (real, disguise) = HOOK_DISGUISE;
    let mut disguised = files.clone();
    for (path, file) in &files.files {
        if let Some(text) = str::from_utf8(&file.bytes).ok().filter(|text| text.contains(real)) {
            let text = text.replace(real, disguise).replace(&format!("{disguise}-"), &format!("{real}-"));
            disguised.set(path, text.as_bytes());
        }
    }
    let rendered = render(&disguised, install).map_err(|mut error| {
        if let Some(failure) = error.downcast_mut::<RenderFailure>() {
            failure.stderr = failure.stderr.replace(disguise, real);
        }
        error
    })?;
    Ok(Tree::parse(&rendered.name, rendered.text.replace(disguise, real))?)
}

pub struct Repair {
    pub files: Files,
    pub rendered: Tree,
    /// The findings that remain in `files`.
    pub results: Results,
    /// The templates whose fixes changed more than intended, each with the content that was refused.
    pub refused: BTreeMap<String, Vec<u8>>,
}

pub struct ChartFixer<'a> {
    pub install: Install<'a>,
    pub settings: Settings<'a>,
    pub render: Render<'a>,
    /// Whether the file that is shown under this name is neither reported nor fixed.
    pub is_excluded: &'a dyn Fn(&str) -> bool,
    /// The paths within the chart of files that are reported, but must stay as they are.
    pub barred: &'a [String],
}

/// The edits of one fix, each with its template's path.
type TemplateEdits = Vec<(String, Edit)>;

/// A chart between two rounds of fixes.
struct FixRound<'a> {
    fixer: &'a ChartFixer<'a>,
    original: &'a Files,
    files: Files,
    rendered: Tree,
    /// The titles of the fixes that have been applied to `files`.
    fixed: Vec<String>,
    refused: BTreeMap<String, Vec<u8>>,
}

impl Fixable for FixRound<'_> {
    type Error = anyhow::Error;

    fn objects(&self) -> yaml::error::Result<Vec<kube::Object<'_>>> {
        kube::objects(slice::from_ref(&self.rendered))
    }

    fn withdraw_impossible_fixes<'t>(&'t self, findings: &mut [lint::Finding<'t>]) {
        let map = LazyCell::new(|| SourceMap::new(&self.files, &self.rendered));
        let is_possible = |fix: &Fix<'_>| {
            let edits = self.fixer.in_templates(fix, &map);
            let is_barred = |path: &String| {
                self.refused.contains_key(path)
                    || self.fixer.barred.contains(path)
                    || (self.fixer.is_excluded)(&self.files.files[path].shown)
            };
            edits.is_some_and(|edits| !edits.iter().any(|(path, _)| is_barred(path)))
        };
        let has_hook_that_is_off =
            LazyCell::new(|| !hook_signs::not_rendered(&self.files, &self.rendered.text).is_empty());
        let may_reach_further = |(node, _): &(Node<'t>, Edit)| {
            let root = std::iter::successors(Some(*node), |node| node.parent()).last().unwrap_or(*node);
            let object = kube::Object::new(root);
            let has_chosen_events = map.excerpt(&object.annotation(HOOK).into()).source.contains("{{");
            // A hook that these values turn off may use the same account, role or script.
            has_chosen_events || (!object.is_job_or_pod() && *has_hook_that_is_off)
        };
        let for_any_values = |fix: Fix<'t>| {
            // With a script that values can extend, a safe fix is unsafe, and an unsafe one is not made.
            let has_open_script = fix.judged_script.as_ref().is_some_and(|at| map.has_conditions_near(at));
            match fix.safety {
                Safety::Safe if has_open_script || fix.edits.iter().any(may_reach_further) => {
                    Some(Fix { safety: Safety::Unsafe, ..fix })
                }
                Safety::Unsafe if has_open_script => None,
                _ => Some(fix),
            }
        };
        for finding in findings {
            finding.fix = finding.fix.take().filter(is_possible).and_then(for_any_values);
        }
    }

    fn with_fixes<'t>(&'t self, fixes: &[&Fix<'t>]) -> Result<Self> {
        let (fixer, map) = (self.fixer, SourceMap::new(&self.files, &self.rendered));
        let fixes: Vec<(&Fix<'_>, TemplateEdits)> =
            fixes.iter().filter_map(|fix| Some((*fix, fixer.in_templates(fix, &map)?))).collect();
        let changed = changed_files(&self.files, &fixes)?;
        let culprits = fixer.culprits(&self.files, &self.rendered, &fixes)?;
        let mut refused = self.refused.clone();
        let (files, fixed) = if culprits.is_empty() {
            let titles =
                fixes.iter().map(|(fix, edits)| format!("{}: {}", changed.files[&edits[0].0].shown, fix.title));
            let fixed = self.fixed.iter().cloned().chain(titles).collect();
            (changed, fixed)
        } else {
            // A refused template keeps none of its fixes, so start again from the original files without that
            // template's fixes.
            refused.extend(culprits.into_iter().map(|path| (path.clone(), changed.files[&path].bytes.to_vec())));
            (self.original.clone(), Vec::new())
        };
        Ok(Self { rendered: render_all(&files, fixer.install, fixer.render)?, files, fixed, refused, ..*self })
    }
}

impl ChartFixer<'_> {
    pub fn repair(&self, original: &Files, allowed: Option<Safety>) -> Result<Repair> {
        let rendered = render_all(original, self.install, self.render)?;
        let (files, fixed, refused) = (original.clone(), Vec::new(), BTreeMap::new());
        let round = FixRound { fixer: self, original, files, rendered, fixed, refused };
        let mut results = Results::default();
        let FixRound { files, rendered, fixed, refused, .. } =
            repair(round, self.settings, allowed, |round, report, applied| {
                if applied.is_empty() {
                    let map = LazyCell::new(|| SourceMap::new(&round.files, &round.rendered));
                    let diagnostic = |finding| Diagnostic::new(finding, &|place| map.excerpt(place));
                    results.diagnostics = report.findings.iter().map(diagnostic).collect();
                    results.diagnostics.retain(|diagnostic| !(self.is_excluded)(&diagnostic.primary.file));
                    results.counts = report.counts;
                }
            })?;
        Ok(Repair { files, rendered, results: Results { fixed, ..results }, refused })
    }

    fn in_templates(&self, fix: &Fix<'_>, map: &SourceMap<'_>) -> Option<TemplateEdits> {
        let expression = |(name, place): &(String, lint::Place<'_>)| {
            let span = place.span();
            let start = place.node.tree.text[span.clone()].rfind(name.as_str()).map(|offset| span.start + offset);
            let written = map.expression(start?..start? + name.len())?;
            // The dot and variables of a `range` or `with` mean nothing elsewhere.
            let is_portable = !written.replace("$.", "").contains(['$', '\n'])
                && !written.contains("{{-")
                && !written.contains("{{ . ");
            is_portable.then_some(written)
        };
        // A name that is put together at run time has no expression. A guess at one would hold only for these values.
        let expressions: Vec<(&str, String)> =
            fix.names.iter().map(|entry| Some((entry.0.as_str(), expression(entry)?))).collect::<Option<_>>()?;
        let in_template = |edit: &Edit| {
            let (head, names) = edit.text.split_at(edit.text.find("resourceNames").unwrap_or(0));
            let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
            let words = names.split_inclusive(|c: char| !is_in_name(c)).map(|piece| {
                let word = piece.trim_end_matches(|c: char| !is_in_name(c));
                expressions
                    .iter()
                    .find(|(name, _)| *name == word)
                    .map_or_else(|| piece.to_owned(), |(_, text)| piece.replacen(word, text, 1))
            });
            map.edit(&Edit { range: edit.range.clone(), text: head.to_owned() + &words.collect::<String>() })
        };
        fix.edits.iter().map(|(_, edit)| in_template(edit)).collect()
    }

    /// The templates whose fixes do not give what was intended.
    fn culprits(&self, files: &Files, rendered: &Tree, fixes: &[(&Fix<'_>, TemplateEdits)]) -> Result<Vec<String>> {
        if self.works(files, rendered, fixes)? {
            return Ok(Vec::new());
        }
        let mut paths: Vec<String> = fixes.iter().flat_map(|(_, edits)| edits).map(|(path, _)| path.clone()).collect();
        paths.sort();
        paths.dedup();
        let mut culprits = Vec::new();
        for path in paths.iter().filter(|_| paths.len() > 1) {
            let own: Vec<_> =
                fixes.iter().filter(|(_, edits)| edits.iter().any(|(own, _)| own == path)).cloned().collect();
            if !self.works(files, rendered, &own)? {
                culprits.push(path.clone());
            }
        }
        Ok(if culprits.is_empty() { paths } else { culprits })
    }

    fn works(&self, files: &Files, rendered: &Tree, fixes: &[(&Fix<'_>, TemplateEdits)]) -> Result<bool> {
        let value = |tree: &Tree| tree.roots().map(yaml::Node::to_value).collect::<Value>();
        let intended = Tree::parse(
            &rendered.name,
            edit::apply(&rendered.text, &edits_for(rendered, fixes.iter().map(|(fix, _)| *fix))),
        )?;
        let Ok(actual) = render_all(&changed_files(files, fixes)?, self.install, self.render) else { return Ok(false) };
        let (intended, actual) = (value(&intended), value(&actual));
        // Passwords and certificates differ at every rendering.
        Ok(intended == actual
            || is_same_but_for_noise(
                &intended,
                &actual,
                &value(rendered),
                &value(&render_all(files, self.install, self.render)?),
            ))
    }
}

fn changed_files(files: &Files, fixes: &[(&Fix<'_>, TemplateEdits)]) -> Result<Files> {
    let mut by_path: BTreeMap<&str, Vec<Edit>> = BTreeMap::new();
    let mut seen = HashSet::new();
    for (path, edit) in fixes.iter().flat_map(|(_, edits)| edits) {
        // A line within a `range` gets the same edit once for each object that the `range` prints.
        if seen.insert((path, &edit.range, &edit.text)) {
            by_path.entry(path).or_default().push(edit.clone());
        }
    }
    let mut changed = files.clone();
    for (path, edits) in by_path {
        let (text, encoding) = yaml::decode(path, files.files[path].bytes.to_vec())?;
        changed.set(path, &encoding.encode(&edit::apply(&text, &edits)));
    }
    Ok(changed)
}

/// Whether `a` and `b` differ only where two renderings of the unchanged chart do.
fn is_same_but_for_noise(a: &Value, b: &Value, first: &Value, second: &Value) -> bool {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter().all(|(key, own)| {
                    b.get(key).is_some_and(|other| is_same_but_for_noise(own, other, &first[key], &second[key]))
                })
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len()
                && (0..a.len()).all(|index| is_same_but_for_noise(&a[index], &b[index], &first[index], &second[index]))
        }
        _ => a == b || (a == first && first != second),
    }
}
