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
        let active: Vec<usize> = (0..steps.len()).filter(|&position| !steps[position].1.is_commented_out).collect();
        let check = |positions: &[usize]| self.check(positions.iter().map(|&position| &steps[position]));
        let (mut accepted, mut refusals) = (Vec::new(), Vec::new());
        // Each check runs Helm, so steps are tried together, and a run that fails is halved. The last run is next.
        let mut runs: Vec<&[usize]> = vec![&active];
        while let Some(run) = runs.pop() {
            if run.is_empty() {
                continue;
            }
            let Err(error) = check(&[&accepted, run].concat()) else {
                accepted.extend(run);
                continue;
            };
            // Then the fault is not in the new steps.
            if run.len() == active.len() && self.config.is_some() && check(&[]).is_err() {
                break;
            }
            if run.len() > 1 {
                let (first, second) = run.split_at(run.len() / 2);
                runs.extend([second, first]);
                continue;
            }
            // The file and line are of a config that the user never sees.
            let reason = error.downcast_ref::<Error>().map_or_else(|| error.to_string(), |own| own.message.clone());
            refusals.push((run[0], reason.clone()));
            // A step that passes alone has found its Job full, and so would the Job's later steps.
            if !accepted.is_empty() && check(run).is_ok() {
                let later = &active[active.partition_point(|&position| position <= run[0])..];
                let count = later.iter().take_while(|&&position| steps[position].0 == steps[run[0]].0).count();
                refusals.extend(later[..count].iter().map(|&position| (position, reason.clone())));
                runs = vec![&later[count..]];
            }
        }
        refusals
    }

    fn check<'s>(&self, steps: impl Iterator<Item = &'s (Event, StepDraft)>) -> Result<()> {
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
