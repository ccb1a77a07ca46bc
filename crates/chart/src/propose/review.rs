//! Puts proposed steps through the checks of `chart`, the linter's among them, before a user sees them.

use anyhow::{Result, bail};
use kube::helm::Event;
use lint::{Settings, Severity};
use serde_json::{Value, json};
use spec::{
    config::{API_VERSION, teardown::ExistingHooks},
    draft::{StepDraft, event_key},
};
use yaml::{Tree, emit, error::Error};

use crate::{CONFIG_PATH, Files, Install, Render, config_faults, generated::generate_without_advice};

pub struct Reviewer<'a> {
    pub files: &'a Files,
    /// The config that the steps are to be added to.
    pub config: Option<Value>,
    pub install: Install<'a>,
    pub render: Render<'a>,
}

impl Reviewer<'_> {
    /// The position of each step that would be refused, with the reason. Steps that are commented out are not tried.
    pub fn refusals(&self, steps: &[(Event, StepDraft)]) -> Vec<(usize, String)> {
        let active = || steps.iter().enumerate().filter(|(_, (_, step))| !step.is_commented_out);
        let all: Vec<_> = active().map(|(_, step)| step).collect();
        if all.is_empty() || self.check(&all).is_ok() {
            return Vec::new();
        }
        // Then the fault is not in the new steps.
        if self.config.is_some() && self.check(&[]).is_err() {
            return Vec::new();
        }
        let (mut accepted, mut refusals) = (Vec::new(), Vec::new());
        for (position, step) in active() {
            accepted.push(step);
            if let Err(error) = self.check(&accepted) {
                accepted.pop();
                // The file and line are of a config that the user never sees.
                let reason = error.downcast_ref::<Error>().map_or_else(|| error.to_string(), |own| own.message.clone());
                refusals.push((position, reason));
            }
        }
        refusals
    }

    fn check(&self, steps: &[&(Event, StepDraft)]) -> Result<()> {
        let Self { files, install, render, .. } = *self;
        let empty = || json!({"apiVersion": API_VERSION, "kind": "Teardown", "metadata": {"name": "teardown"}});
        let mut config = self.config.clone().unwrap_or_else(empty);
        for (event, step) in steps {
            match &mut config["spec"][event_key(*event)] {
                Value::Array(list) => list.push(step.to_value()),
                absent => *absent = json!([step.to_value()]),
            }
        }
        let tree = Tree::parse(CONFIG_PATH, emit::json(&config))?;
        let config = config_faults::teardown_in(&tree)?;
        let (generated, _) = generate_without_advice(&config, files, install, render)?;
        // Like `chart`, this accepts the steps of a chart that renders only in a cluster.
        let Ok(rendered) = render(&generated.added_to(files), install) else { return Ok(()) };
        let settings = install.lint_settings(Settings { applied_by: config.spec.applied_by, ..Settings::default() });
        let rendered = [rendered];
        let findings = lint::generated::findings(&kube::objects(&rendered)?, settings, ExistingHooks::Check);
        match findings.iter().find(|finding| finding.severity == Severity::Error) {
            Some(finding) => bail!("{} [{}]", finding.message, finding.rule.name),
            None => Ok(()),
        }
    }
}
