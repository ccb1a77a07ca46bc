//! Findings about input that never became objects.

use std::path::Path;

use chart::{Files, RenderFailure, hook_signs};
use lint::{
    Rule, Settings, Severity,
    report::{Diagnostic, Excerpt, Results},
    rules,
};
use spec::config::repository::SETTINGS_FILE;
use yaml::error::Error;

use crate::cli::inputs;

/// While the finding is an error at its rule's level, so is its `cause`, which ends the run with exit code 2.
pub fn add(
    finding: Diagnostic,
    cause: anyhow::Error,
    settings: Settings<'_>,
    results: &mut Results,
    errors: &mut Vec<anyhow::Error>,
) {
    let Some(finding) = at_its_level(finding, settings) else { return };
    errors.extend((finding.severity == Severity::Error).then_some(cause));
    results.diagnostics.push(finding);
}

/// Gives the finding its rule's level, which may be off.
pub fn at_its_level(finding: Diagnostic, settings: Settings<'_>) -> Option<Diagnostic> {
    Some(Diagnostic { severity: settings.severity(finding.rule, finding.severity)?, ..finding })
}

/// A finding about a file, and not about an object.
pub fn of_file(rule: &'static Rule, message: String, primary: Excerpt, help: String) -> Diagnostic {
    let (kind, name, related) = Default::default();
    Diagnostic { rule, severity: rule.severity, message, kind, name, primary, related, help, fix: None }
}

pub fn bad_config(error: &Error, primary: Excerpt) -> Diagnostic {
    let (message, help) =
        (format!("this config does not load: {}", error.message), "mend it, and generate the hooks again");
    Diagnostic { kind: "Teardown".to_owned(), ..of_file(&rules::BAD_CONFIG, message, primary, help.to_owned()) }
}

/// The trace in the report of a file that could not be checked.
pub fn broken_file(error: &Error) -> Diagnostic {
    passed_over(error, &format!("mend it, or exclude it in {SETTINGS_FILE}"))
}

pub fn passed_over(why: &Error, help: &str) -> Diagnostic {
    let primary = Excerpt::of_line(&why.file, "", why.line.unwrap_or(1));
    of_file(&rules::NOT_ANALYSED, format!("this file was not checked: {}", why.message), primary, help.to_owned())
}

/// `files` is `None` if the chart could not even be read.
pub fn not_rendered(chart: &Path, files: Option<&Files>, error: &anyhow::Error, is_harmless: bool) -> Diagnostic {
    let (shown, no_files) = (inputs::shown(chart), Files::default());
    let files = files.unwrap_or(&no_files);
    let excerpt = |file: &str, line: usize| {
        let known = files.files.values().find(|own| own.shown == file);
        Excerpt::of_line(file, &known.map(|own| hook_signs::text_of(&own.bytes)).unwrap_or_default(), line)
    };
    let (message, mut places, help) = match (error.downcast_ref::<RenderFailure>(), error.downcast_ref::<Error>()) {
        (Some(failure), _) => (
            format!("helm cannot render {shown} as release {:?}: {}", failure.release, failure.cause()),
            failure.places(files).iter().map(|(path, line)| excerpt(&files.files[path].shown, *line)).collect(),
            format!(
                "mend it, or give it the values, names or API versions that it needs, with flags or in {SETTINGS_FILE}"
            ),
        ),
        (None, own) => (
            format!("the chart {shown} cannot be read: {error:#}"),
            // What Helm has rendered is no file that the user could open.
            Vec::from_iter(
                own.filter(|own| !own.file.ends_with(" (rendered)"))
                    .map(|own| excerpt(&own.file, own.line.unwrap_or(1))),
            ),
            format!("mend it, or exclude it in {SETTINGS_FILE}"),
        ),
    };
    let whole_chart = || excerpt(files.files.get("Chart.yaml").map_or(&shown, |file| &file.shown), 1);
    let primary = if places.is_empty() { whole_chart() } else { places.remove(0) };
    Diagnostic {
        rule: &rules::NOT_RENDERED,
        severity: if is_harmless { Severity::Info } else { Severity::Error },
        message,
        kind: "Chart".to_owned(),
        name: files.name.clone(),
        primary,
        related: places.into_iter().map(|place| Excerpt { label: "which leads here".to_owned(), ..place }).collect(),
        help: if is_harmless {
            "nothing in it can be a delete hook, so none has gone unchecked".to_owned()
        } else {
            help
        },
        fix: None,
    }
}
