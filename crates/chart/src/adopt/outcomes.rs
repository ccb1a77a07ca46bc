//! From a hook's steps under each outcome of its conditions, to the conditions of each step.

use super::step::Step;

pub struct Conditional {
    /// The positions of the decisions that it depends on, each with how that must turn out.
    pub needs: Vec<(usize, bool)>,
    pub step: Step,
}

/// A step, and the outcomes under which it was seen.
struct Seen<'s> {
    step: &'s Step,
    /// How many equal ones came before it, since a script may delete something twice.
    repeats: usize,
    outcomes: Vec<usize>,
}

/// Each bit of a position in `by_outcomes` is one decision. `None` if a step's condition is no plain "all of these".
pub fn conditional_steps(by_outcomes: &[Vec<Step>]) -> Option<Vec<Conditional>> {
    let decisions = by_outcomes.len().ilog2() as usize;
    let mut steps: Vec<Conditional> = Vec::new();
    for Seen { step, outcomes, .. } in in_one_order(by_outcomes)? {
        let is_always =
            |(bit, holds): &(usize, bool)| outcomes.iter().all(|outcome| (outcome >> bit & 1 == 1) == *holds);
        let needs: Vec<(usize, bool)> =
            (0..decisions).flat_map(|bit| [(bit, true), (bit, false)]).filter(is_always).collect();
        if outcomes.len() != 1 << (decisions - needs.len()) {
            return None;
        }
        if !steps.last_mut().is_some_and(|last| last.needs == needs && last.step.absorb(step)) {
            steps.push(Conditional { needs, step: step.clone() });
        }
    }
    Some(steps)
}

/// `None` if two outcomes have the same steps in different orders.
fn in_one_order(by_outcomes: &[Vec<Step>]) -> Option<Vec<Seen<'_>>> {
    let mut all: Vec<Seen<'_>> = Vec::new();
    for (outcome, steps) in by_outcomes.iter().enumerate().rev() {
        let mut next = 0;
        for (position, step) in steps.iter().enumerate() {
            let repeats = steps[..position].iter().filter(|earlier| *earlier == step).count();
            match all.iter().position(|seen| seen.step == step && seen.repeats == repeats) {
                Some(known) if known < next => return None,
                Some(known) => next = known,
                None => all.insert(next, Seen { step, repeats, outcomes: Vec::new() }),
            }
            all[next].outcomes.push(outcome);
            next += 1;
        }
    }
    Some(all)
}
