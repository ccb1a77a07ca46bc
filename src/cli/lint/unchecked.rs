//! Findings about input that never became objects.

use std::path::Path;

use crate::{
    chart::{Files, RenderFailure, hook_signs},
    cli::inputs,
    config::repository::SETTINGS_FILE,
    error::Error,
    lint::{Settings, Severity, rules},
    report::{Diagnostic, Excerpt, Results},
};

/// Gives the finding its rule's level. While it is an error, so is its `cause`, which ends the run with exit code 2.
pub fn add(
    finding: Diagnostic,
    cause: anyhow::Error,
    settings: Settings<'_>,
    results: &mut Results,
    errors: &mut Vec<anyhow::Error>,
) {
    let Some(severity) = settings.severity(finding.rule, finding.severity) else { return };
    errors.extend((severity == Severity::Error).then_some(cause));
    results.diagnostics.push(Diagnostic { severity, ..finding });
}

pub fn bad_config(error: &Error, primary: Excerpt) -> Diagnostic {
    Diagnostic {
        rule: &rules::BAD_CONFIG,
        severity: Severity::Error,
        message: format!("this config does not load: {}", error.message),
        kind: "Teardown".to_owned(),
        name: String::new(),
        primary,
        related: Vec::new(),
        help: "mend it, and generate the hooks again".to_owned(),
        fix: None,
    }
}

/// The trace in the report of a file whose error is on standard error.
pub fn broken_file(error: &Error) -> Diagnostic {
    Diagnostic {
        rule: &rules::NOT_ANALYSED,
        severity: Severity::Info,
        message: format!("this file was not checked: {}", error.message),
        kind: String::new(),
        name: String::new(),
        primary: Excerpt::of_line(&error.file, "", error.line.unwrap_or(1)),
        related: Vec::new(),
        help: format!("mend it, or exclude it in {SETTINGS_FILE}"),
        fix: None,
    }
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
