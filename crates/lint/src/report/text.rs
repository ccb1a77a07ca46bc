//! Findings for a terminal.

use annotate_snippets::{Annotation, AnnotationKind, Level, Renderer, Snippet};
use yaml::words::{count, one_line};

use super::{Diagnostic, Excerpt, Results};
use crate::Severity;

/// The most related labels that are shown beside the primary label. JSON and SARIF have all labels.
const MAX_LABELS: usize = 6;
/// Labels that are more lines apart than this get separate snippets, since rendering takes time for each line between
/// them.
const MAX_GAP: usize = 2000;

pub fn report(results: &Results, in_colour: bool) -> String {
    let renderer = if in_colour { Renderer::styled() } else { Renderer::plain() };
    let fixed = results.fixed.iter().map(|fix| format!("fixed: {}\n", one_line(fix)));
    let findings = results.diagnostics.iter().map(|diagnostic| render(diagnostic, &renderer) + "\n\n");
    let advice = results.advice.iter().map(|advice| format!("advice: {}\n", one_line(advice)));
    findings.chain(fixed).chain(advice).chain([summary(results)]).collect()
}

fn render(diagnostic: &Diagnostic, renderer: &Renderer) -> String {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Info => Level::INFO,
    };
    let (shown, left_out) = diagnostic.related.split_at(diagnostic.related.len().min(MAX_LABELS));
    let mut snippets: Vec<Vec<&Excerpt>> = Vec::new();
    for excerpt in [&diagnostic.primary].into_iter().chain(shown) {
        match snippets.iter_mut().find(|others| can_share(others, excerpt)) {
            Some(others) => others.push(excerpt),
            None => snippets.push(vec![excerpt]),
        }
    }
    let more = (!left_out.is_empty()).then(|| Level::NOTE.message(format!("and {} more", left_out.len())));
    let group = (level.primary_title(one_line(&diagnostic.message)).id(diagnostic.rule.name))
        .elements(snippets.into_iter().map(|excerpts| snippet(excerpts, &diagnostic.primary)))
        .elements(more)
        .element(Level::HELP.message(one_line(&diagnostic.advice())));
    renderer.render(&[group])
}

/// Whether `excerpt` fits in the snippet of `others`. Two excerpts of one very long line may hold different parts of
/// that line, and then do not fit.
fn can_share(others: &[&Excerpt], excerpt: &Excerpt) -> bool {
    others[0].file == excerpt.file
        && others[0].line.abs_diff(excerpt.line) <= MAX_GAP
        && others.iter().all(|other| other.line != excerpt.line || other.source == excerpt.source)
}

/// The lines between the excerpts are left blank, and the renderer folds them away.
fn snippet(mut excerpts: Vec<&Excerpt>, primary: &Excerpt) -> Snippet<'static, Annotation<'static>> {
    excerpts.sort_by_key(|excerpt| excerpt.line);
    let (mut source, mut annotations) = (String::new(), Vec::new());
    let mut above: Option<&Excerpt> = None;
    for on_line in excerpts.chunk_by(|a, b| a.line == b.line) {
        let line = on_line[0];
        match above.map(|above| (above, line.line - above.line)) {
            Some((above, 2)) => source += &format!("\n{}\n", one_line(&above.below)),
            Some((_, gap)) => source += &"\n".repeat(gap),
            None => {}
        }
        for excerpt in on_line {
            // `one_line` escapes characters, which shifts the offsets.
            let [start, end] =
                [excerpt.span.start, excerpt.span.end].map(|at| source.len() + one_line(&line.source[..at]).len());
            let kind = if std::ptr::eq(*excerpt, primary) { AnnotationKind::Primary } else { AnnotationKind::Context };
            annotations.push(kind.span(start..end).label(one_line(&excerpt.label)));
        }
        source += &one_line(&line.source);
        above = Some(line);
    }
    Snippet::source(source).path(one_line(&excerpts[0].file)).line_start(excerpts[0].line).annotations(annotations)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules;

    #[test]
    fn many_labels_share_a_snippet_and_are_capped() {
        let text: String = (1..=40).map(|line| format!("key{line}: a\n")).collect();
        let at = |line: usize| {
            let start = text.find(&format!("key{line}:")).unwrap();
            Excerpt { label: "here".to_owned(), ..Excerpt::new("a.yaml", &text, start..start + 3, line) }
        };
        let diagnostic = Diagnostic {
            rule: &rules::NOT_ANALYSED,
            severity: Severity::Info,
            message: String::new(),
            kind: String::new(),
            name: String::new(),
            primary: at(10),
            related: [2, 4, 20, 21, 22, 23, 30, 31].map(at).into(),
            help: String::new(),
            fix: None,
        };
        let shown = render(&diagnostic, &Renderer::plain());
        assert_eq!(shown.matches("a.yaml").count(), 1, "{shown}");
        for part in ["--> a.yaml:10:1", " 3 | key3: a\n", "23 | key23: a\n", "and 2 more"] {
            assert!(shown.contains(part), "{part} is not in {shown}");
        }
        assert!(!shown.contains("key30"));
    }
}
