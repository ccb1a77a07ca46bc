//! Decides whether a counter or the clock ends a loop, whatever the cluster does.

use std::{cell::RefCell, collections::BTreeSet};

use crate::{
    ast::{Statement, StatementKind, Word},
    error_handling::is_test,
    walker::Walker,
};

const CLOCKS: [&str; 3] = ["SECONDS", "EPOCHSECONDS", "EPOCHREALTIME"];
/// How often the loop is scanned for counters. A variable may be computed from another that is set further down.
const PASSES: usize = 3;

struct Counters<'s> {
    /// The variables that change in each round.
    advancing: RefCell<BTreeSet<String>>,
    /// The variables that each round resets to a constant, so that incrementing them never ends the loop.
    reset: BTreeSet<&'s str>,
}

impl<'s> Counters<'s> {
    fn new(round: impl Iterator<Item = &'s Statement>) -> Self {
        let constants = round
            .flat_map(Statement::assignments)
            .filter(|own| !own.appends && matches!(&own.words[..], [word] if word.literal().is_some()));
        Self { advancing: RefCell::default(), reset: constants.map(|own| own.name.as_str()).collect() }
    }

    fn has(&self, name: &str) -> bool {
        (CLOCKS.contains(&name) && !self.reset.contains(name)) || self.advancing.borrow().contains(name)
    }

    fn changes_each_round(&self, word: &Word) -> bool {
        word.runs("date") || word.reads(&|name| self.has(name))
    }

    fn are_tested_by(&self, statement: &Statement) -> bool {
        let compares = is_test(statement) || matches!(statement.kind, StatementKind::Case { .. });
        compares && (statement.reads(&|name| self.has(name)) || statement.own_words().any(|word| word.runs("date")))
    }

    fn learn_from(&self, statement: &Statement) {
        let counted: Vec<String> = match &statement.kind {
            StatementKind::Arithmetic { names, assigns: true } => names.clone(),
            _ if statement.name() == Some("let") => {
                let texts = statement.words()[1..].iter().filter_map(Word::literal);
                texts
                    .flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'))
                    .map(str::to_owned)
                    .collect()
            }
            _ if statement.name() == Some("shift") => vec!["#".to_owned()],
            _ => (statement.assignments().iter())
                .filter(|own| own.appends || own.words.iter().any(|word| word.reads(&|name| name == own.name)))
                .map(|own| own.name.clone())
                .collect(),
        };
        let derived =
            statement.assignments().iter().filter(|own| own.words.iter().any(|word| self.changes_each_round(word)));
        let derived: Vec<String> = derived.map(|own| own.name.clone()).collect();
        let counted = counted.into_iter().filter(|name| !self.reset.contains(name.as_str()));
        self.advancing.borrow_mut().extend(counted.chain(derived));
    }
}

impl Walker<'_, '_> {
    pub(crate) fn ends_by_count(&self, condition: &[Statement], body: &[Statement], is_until: bool) -> bool {
        let counters = Counters::new(condition.iter().chain(body));
        let runs = |block: &[Statement], predicate: &dyn Fn(&Statement) -> bool| {
            block.iter().any(|statement| self.may_run(statement, predicate))
        };
        for block in [condition, body].repeat(PASSES) {
            runs(block, &|statement| {
                counters.learn_from(statement);
                false
            });
        }
        let is_counted = |block: &[Statement]| runs(block, &|statement| counters.are_tested_by(statement));
        let leaves =
            |block: &&[Statement]| runs(block, &|inner| matches!(inner.name(), Some("break" | "exit" | "return")));
        let leaves_by_count = |statement: &Statement| match (&statement.kind, &statement.blocks()[..]) {
            (StatementKind::If { .. } | StatementKind::And(..) | StatementKind::Or(..), [test, branches @ ..]) => {
                is_counted(test) && branches.iter().any(leaves)
            }
            (StatementKind::Case { .. }, arms) => counters.are_tested_by(statement) && arms.iter().any(leaves),
            _ => false,
        };
        condition.last().is_some_and(|test| can_force(test, is_until, &is_counted))
            || [condition, body].iter().any(|block| runs(block, &leaves_by_count))
            || (self.state.errexit && body.iter().any(|statement| counters.are_tested_by(statement)))
    }
}

/// Whether a counter alone can make `test` succeed, or fail if `succeeds` is false, whatever the test's other parts do.
fn can_force(test: &Statement, succeeds: bool, is_counted: &dyn Fn(&[Statement]) -> bool) -> bool {
    let succeeds = succeeds != test.is_negated;
    let forces = |part: &Statement| can_force(part, succeeds, is_counted);
    match (&test.kind, succeeds) {
        (StatementKind::And(left, right), false) | (StatementKind::Or(left, right), true) => {
            forces(left) || forces(right)
        }
        (StatementKind::And(left, right) | StatementKind::Or(left, right), _) => forces(left) && forces(right),
        _ => is_counted(std::slice::from_ref(test)),
    }
}
