//! Findings about input that never became objects, such as a file that does not parse.

use spec::config::repository::SETTINGS_FILE;
use yaml::error::Error;

use crate::{
    Rule, Settings,
    report::{Diagnostic, Excerpt},
    rules,
};

/// Gives the finding the severity that the settings have for its rule. `None` if the rule is off.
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

pub fn under_generators(error: &Error, primary: Excerpt) -> Diagnostic {
    let help = "list it under `transformers`".to_owned();
    Diagnostic { kind: "Teardown".to_owned(), ..of_file(&rules::BAD_CONFIG, error.message.clone(), primary, help) }
}

/// The report's entry for a file that could not be read.
pub fn broken_file(error: &Error) -> Diagnostic {
    passed_over(error, &format!("mend it, or exclude it in {SETTINGS_FILE}"))
}

pub fn passed_over(why: &Error, help: &str) -> Diagnostic {
    let primary = Excerpt::of_line(&why.file, "", why.line.unwrap_or(1));
    of_file(&rules::NOT_ANALYSED, format!("this file was not checked: {}", why.message), primary, help.to_owned())
}
