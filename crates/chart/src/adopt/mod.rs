//! `adopt`: turns a chart's hand-written delete hooks into a config.
//!
//! `discovery` finds the hooks, and `hook` translates each one: `probe` renders the hook with placeholders, and
//! `calls_to_steps` turns the calls that the linter found into steps. `reach` takes those as far as the hook went, and
//! `rights` no further. `change` edits the files in memory, and `check` compares the renderings before and after.

mod adoption;
mod call_target;
mod calls_to_steps;
mod change;
mod check;
mod comments;
mod config;
mod context;
mod cut_documents;
mod decision;
mod differences;
mod discovery;
mod helpers;
mod hook;
mod operation;
mod outcomes;
mod outline;
mod pipeline;
mod placeholders;
mod pod;
mod probe;
mod reach;
mod read_calls;
mod refusal;
mod removal;
mod rendering;
mod rights;
mod role_trials;
mod script_step;
mod side_effects;
mod types;

use spec::{config::Overrides, hooks::JOB_WEIGHT};

pub use self::{
    adoption::{Adopted, Adoption},
    discovery::UnadoptedHook,
};
use self::{discovery::HookOrder, helpers::Helpers, hook::Translation, rendering::RenderableChart};
use super::{Files, Render};

pub fn adopt(stored: &Files, given: Overrides<'_>, render: Render<'_>) -> anyhow::Result<Adoption> {
    let files = &change::with_current_template(stored, given, render)?;
    let chart = RenderableChart { files, templates: outline::own_templates(files), install: given.into(), render };
    let (found, mut staying) = discovery::hooks(&chart)?;
    let (mut helpers, mut translations) = (Helpers::new(files), Vec::new());
    for hook in &found {
        match hook::translate(&chart, hook, &mut helpers) {
            Ok(translation) => translations.push(translation),
            Err(reason) => staying.push(hook.stays(reason, hook::understood_steps(&chart, hook))),
        }
    }
    translations.sort_by_key(|own| (own.hook.order.weight, &own.hook.order.name));
    let mut going: Vec<&Translation<'_>> = translations.iter().collect();
    let replace = |hooks: &[&Translation<'_>]| change::replace(&chart, stored, given, &helpers, &found, hooks);
    // Each failed round leaves one more hook unadopted, which may in turn block the adoption of another.
    loop {
        let (position, reason) = match order_conflict(&going, &staying) {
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
        staying.push(hook.stays(hook.error(reason), hook::understood_steps(&chart, hook)));
    }
}

/// The index of a hook whose steps would change order with an unadopted hook, and the reason to report.
fn order_conflict(going: &[&Translation<'_>], staying: &[UnadoptedHook]) -> Option<(usize, String)> {
    let new_weight = i64::from(JOB_WEIGHT);
    let conflict = |own: &HookOrder, other: &UnadoptedHook| {
        let theirs =
            other.order.as_ref().filter(|order| order.events.iter().any(|event| own.events.contains(event)))?;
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
    going.iter().enumerate().find_map(|(position, own)| {
        Some((position, staying.iter().find_map(|other| conflict(&own.hook.order, other))?))
    })
}
