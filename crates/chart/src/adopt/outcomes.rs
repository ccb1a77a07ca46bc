//! Derives each step's conditions from the steps that a hook has under every combination of its conditions.

use super::script_step::ScriptStep;

pub struct ConditionalStep {
    /// The index of each decision that the step depends on, with the result that the step needs.
    pub needs: Vec<(usize, bool)>,
    pub step: ScriptStep,
}

/// A step, and the outcomes under which the script has it.
struct ObservedStep<'s> {
    step: &'s ScriptStep,
    /// How many equal steps came before this one, since a script may delete something twice.
    repeats: usize,
    outcomes: Vec<usize>,
}

/// Each bit of an index into `by_outcomes` is one decision's result. `None` if a step's condition is not a plain AND.
pub fn conditional_steps(by_outcomes: &[Vec<ScriptStep>]) -> Option<Vec<ConditionalStep>> {
    let decisions = by_outcomes.len().ilog2() as usize;
    let mut steps: Vec<ConditionalStep> = Vec::new();
    for ObservedStep { step, outcomes, .. } in in_one_order(by_outcomes)? {
        let is_always =
            |(bit, holds): &(usize, bool)| outcomes.iter().all(|outcome| (outcome >> bit & 1 == 1) == *holds);
        let needs: Vec<(usize, bool)> =
            (0..decisions).flat_map(|bit| [(bit, true), (bit, false)]).filter(is_always).collect();
        if outcomes.len() != 1 << (decisions - needs.len()) {
            return None;
        }
        if !steps.last_mut().is_some_and(|last| last.needs == needs && last.step.absorb(step)) {
            steps.push(ConditionalStep { needs, step: step.clone() });
        }
    }
    Some(steps)
}

/// Merges the outcomes' steps into one order. `None` if two outcomes have the same steps in different orders.
fn in_one_order(by_outcomes: &[Vec<ScriptStep>]) -> Option<Vec<ObservedStep<'_>>> {
    let mut all: Vec<ObservedStep<'_>> = Vec::new();
    for (outcome, steps) in by_outcomes.iter().enumerate().rev() {
        let mut next = 0;
        for (position, step) in steps.iter().enumerate() {
            let repeats = steps[..position].iter().filter(|earlier| *earlier == step).count();
            match all.iter().position(|seen| seen.step == step && seen.repeats == repeats) {
                Some(known) if known < next => return None,
                Some(known) => next = known,
                None => all.insert(next, ObservedStep { step, repeats, outcomes: Vec::new() }),
            }
            all[next].outcomes.push(outcome);
            next += 1;
        }
    }
    Some(all)
}
