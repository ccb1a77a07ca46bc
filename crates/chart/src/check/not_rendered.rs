//! The finding about a chart that cannot be read or rendered.

use lint::{
    Severity,
    report::{Diagnostic, Excerpt},
    rules,
};
use spec::config::repository::SETTINGS_FILE;
use yaml::error::Error;

use crate::{Files, RenderFailure, hook_signs};

/// `files` is `None` if the chart could not even be read. `is_harmless` says that no file of it can hold a delete hook.
pub fn not_rendered(shown: &str, files: Option<&Files>, error: &anyhow::Error, is_harmless: bool) -> Diagnostic {
    let no_files = Files::default();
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
    let whole_chart = || excerpt(files.files.get("Chart.yaml").map_or(shown, |file| &file.shown), 1);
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
