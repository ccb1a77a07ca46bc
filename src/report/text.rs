//! Findings for a terminal.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::{Diagnostic, Excerpt, Results};
use crate::{
    lint::Severity,
    words::{count, one_line},
};

pub fn report(results: &Results, in_colour: bool) -> String {
    let renderer = if in_colour { Renderer::styled() } else { Renderer::plain() };
    let fixed = results.fixed.iter().map(|fix| format!("fixed: {}\n", one_line(fix)));
    let findings = results.diagnostics.iter().map(|diagnostic| render(diagnostic, &renderer) + "\n\n");
    findings.chain(fixed).chain([summary(results)]).collect()
}

fn render(diagnostic: &Diagnostic, renderer: &Renderer) -> String {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Info => Level::INFO,
    };
    let snippet = |excerpt: &Excerpt, kind: AnnotationKind| {
        // Escaping changes lengths, so each part is escaped by itself.
        let parts = [0..excerpt.span.start, excerpt.span.clone(), excerpt.span.end..excerpt.source.len()];
        let [before, meant, after] = parts.map(|part| one_line(&excerpt.source[part]));
        let annotation = kind.span(before.len()..before.len() + meant.len()).label(one_line(&excerpt.label));
        Snippet::source(before + &meant + &after)
            .path(one_line(&excerpt.file))
            .line_start(excerpt.line)
            .annotation(annotation)
    };
    let group = (level.primary_title(one_line(&diagnostic.message)).id(diagnostic.rule.name))
        .element(snippet(&diagnostic.primary, AnnotationKind::Primary))
        .elements(diagnostic.related.iter().map(|excerpt| snippet(excerpt, AnnotationKind::Context)))
        .element(Level::HELP.message(one_line(&diagnostic.advice())));
    renderer.render(&[group])
}

pub fn summary(results: &Results) -> String {
    let of = |severity| results.diagnostics.iter().filter(|diagnostic| diagnostic.severity == severity).count();
    let counts = &results.counts;
    format!(
        "{} checked, {} not analysed in full: {}, {}, {} info, {} silenced\n",
        count(counts.checked, "hook"),
        counts.not_analysed,
        count(of(Severity::Error), "error"),
        count(of(Severity::Warning), "warning"),
        of(Severity::Info),
        counts.silenced,
    )
}
