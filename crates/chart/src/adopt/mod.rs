//! `adopt`: from a chart's hand-written delete hooks to a config.
//!
//! `discovery` finds the hooks. `hook` translates each: `probe` renders it with placeholders, and `script` reads the
//! linter's calls as steps. `change` edits the files in memory, and `check` renders the result.

mod aim;
mod change;
mod check;
mod config;
mod cutting;
mod decision;
mod differences;
mod discovery;
mod helpers;
mod hook;
mod looks;
mod outcomes;
mod outline;
mod pipeline;
mod placeholders;
mod pod;
mod probe;
mod removal;
mod rendering;
mod script;
mod step;
mod types;
mod unseen;
mod work;

use generate::JOB_WEIGHT;
use spec::config::Overrides;
use yaml::error::Error;

use self::{
    change::Change,
    discovery::{Staying, Turn},
    helpers::Helpers,
    hook::Translation,
    rendering::Chart,
};
use super::{Files, Render};

#[derive(Default)]
pub struct Adoption {
    /// In the order in which to make them.
    pub changes: Vec<Change>,
    pub adopted: Vec<Adopted>,
    /// The titles of the objects that go: the adopted hooks, and what only they used.
    pub removed: Vec<String>,
    pub staying: Vec<Staying>,
    /// What differs for the whole chart.
    pub notes: Vec<String>,
    /// What `chart` says of the new config.
    pub warnings: Vec<Error>,
}

pub struct Adopted {
    /// With its file and line.
    pub summary: Error,
    pub differences: Vec<String>,
}

pub fn adopt(files: &Files, given: Overrides<'_>, render: Render<'_>) -> anyhow::Result<Adoption> {
    let files = &change::with_current_template(files, given, render)?;
    let chart = Chart { files, templates: outline::own_templates(files), install: given.into(), render };
    let (found, mut staying) = discovery::hooks(&chart)?;
    let (mut helpers, mut translations) = (Helpers::new(files), Vec::new());
    for hook in &found {
        match hook::translate(&chart, hook, &mut helpers) {
            Ok(translation) => translations.push(translation),
            Err(reason) => staying.push(hook.stays(reason)),
        }
    }
    translations.sort_by_key(|own| (own.hook.turn.weight, &own.hook.turn.name));
    let mut going: Vec<&Translation<'_>> = translations.iter().collect();
    let replace = |hooks: &[&Translation<'_>]| change::replace(&chart, given, &helpers, hooks);
    // Each round that fails leaves one more hook as it is, which may hold back another in turn.
    loop {
        let (position, reason) = match out_of_turn(&going, &staying) {
            Some(first) => first,
            None => match replace(&going) {
                Ok(adoption) => return Ok(Adoption { staying, ..adoption }),
                Err(reason) => {
                    let fails_with = |position: usize| Some((position, replace(&going[..=position]).err()?));
                    (0..going.len() - 1).find_map(fails_with).unwrap_or((going.len() - 1, reason))
                }
            },
        };
        let hook = going.remove(position).hook;
        staying.push(hook.stays(hook.error(reason)));
    }
}

/// The position of a hook whose steps would run on the other side of one that stays, and that reason in words.
fn out_of_turn(going: &[&Translation<'_>], staying: &[Staying]) -> Option<(usize, String)> {
    let new_weight = i64::from(JOB_WEIGHT);
    let conflict = |own: &Turn, other: &Staying| {
        let theirs = other.turn.as_ref().filter(|turn| turn.events.iter().any(|event| own.events.contains(event)))?;
        let (side, needed) = match own.weight.cmp(&theirs.weight) {
            std::cmp::Ordering::Less if theirs.weight <= new_weight => ("before", "above"),
            std::cmp::Ordering::Greater if theirs.weight >= new_weight => ("after", "below"),
            _ => return None,
        };
        Some(format!(
            "it runs {side} {}, which stays, and the steps would not; give that one a weight {needed} {new_weight}",
            other.title
        ))
    };
    going
        .iter()
        .enumerate()
        .find_map(|(position, own)| Some((position, staying.iter().find_map(|other| conflict(&own.hook.turn, other))?)))
}
