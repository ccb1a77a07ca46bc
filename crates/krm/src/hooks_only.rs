//! `render --hooks-only`: the generated objects alone, for an input that reaches the cluster by another way.

use kube::objects;
use lint::Severity;
use spec::config::{Config, Overrides, Teardown, teardown::ExistingHooks};
use yaml::{Tree, edit, error::Result};

use super::{Notice, Outcome, host::Host, no_input, notice, transform::transform};

/// The output is YAML whatever the input is, since it becomes a file of its own.
pub fn render_hooks(input: &[Tree], config: &Tree, overrides: Overrides<'_>) -> Result<Outcome> {
    let config = Config::from_file(config)?;
    let mut notices = Vec::new();
    if let Config::Teardown(teardown) = &config {
        notices.extend(warn_of_mode_without_effect(teardown));
        if objects(input)?.is_empty() {
            notices.push(check_without_input(teardown)?);
        }
    }
    let changes = transform(input, Some(&config), overrides, Host::HooksOnly)?;
    notices.extend(changes.notices);
    let exit_code = notice::exit_code(&notices);
    let output = if exit_code == 0 { edit::documents(&changes.appended, false) } else { String::new() };
    Ok(Outcome { output, messages: notice::messages(&notices), exit_code })
}

fn warn_of_mode_without_effect(config: &Teardown<'_>) -> Option<Notice> {
    let mode = config.node.get("existingHooks");
    let changes_hooks = !matches!(config.spec.existing_hooks, ExistingHooks::Check | ExistingHooks::Ignore);
    let message = format!("--hooks-only prints no hand-written hook, so `existingHooks: {}` changes none", mode.str());
    (changes_hooks && mode.exists()).then(|| Notice::new(Severity::Warning, mode.error(message)))
}

/// A `helm template` that fails leaves its pipe empty, and the output would not show that.
fn check_without_input(config: &Teardown<'_>) -> Result<Notice> {
    const CAUSE: &str = "the input holds no manifests";
    if let Some(step) = no_input::step_made_from_input(config) {
        return Err(step.node.error(format!("this step is made from the input, but {CAUSE}; pipe `helm template` in")));
    }
    let message = format!("{CAUSE}, so the hooks are not checked against the chart; pipe `helm template` in");
    Ok(Notice::new(Severity::Warning, config.node.error(message)))
}
