//! Whether a loop ends by a count or by the clock, whatever the cluster does.

use std::{cell::RefCell, collections::BTreeSet};

use super::{
    ast::{Kind, Statement, Word},
    habits::is_test,
    walk::Walker,
};

const CLOCKS: [&str; 3] = ["SECONDS", "EPOCHSECONDS", "EPOCHREALTIME"];
/// A variable may be computed from another that is set further down.
const PASSES: usize = 3;

/// The variables that move on in each round.
#[derive(Default)]
struct Counters(RefCell<BTreeSet<String>>);

impl Counters {
    fn has(&self, name: &str) -> bool {
        CLOCKS.contains(&name) || self.0.borrow().contains(name)
    }

    fn move_word(&self, word: &Word) -> bool {
        word.runs("date") || word.reads(&|name| self.has(name))
    }

    fn are_tested_by(&self, statement: &Statement) -> bool {
        let compares = is_test(statement) || matches!(statement.kind, Kind::Case { .. });
        compares && (statement.reads(&|name| self.has(name)) || statement.own_words().any(|word| word.runs("date")))
    }

    fn learn_from(&self, statement: &Statement) {
        let counted: Vec<String> = match &statement.kind {
            Kind::Arithmetic { names, assigns: true } => names.clone(),
            _ if statement.name() == Some("let") => {
                let texts = statement.words()[1..].iter().filter_map(Word::literal);
                texts
                    .flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'))
                    .map(str::to_owned)
                    .collect()
            }
            _ if statement.name() == Some("shift") => vec!["#".to_owned()],
            _ => (statement.assignments().iter())
                .filter(|own| {
                    let moves = |word: &Word| word.reads(&|name| name == own.name) || self.move_word(word);
                    own.appends || own.words.iter().any(moves)
                })
                .map(|own| own.name.clone())
                .collect(),
        };
        self.0.borrow_mut().extend(counted);
    }
}

impl Walker<'_, '_> {
    pub(super) fn ends_by_count(&self, condition: &[Statement], body: &[Statement]) -> bool {
        let counters = Counters::default();
        let runs = |block: &[Statement], is_such: &dyn Fn(&Statement) -> bool| {
            block.iter().any(|statement| self.may_run(statement, is_such))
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
            (Kind::If { .. } | Kind::And(..) | Kind::Or(..), [test, branches @ ..]) => {
                is_counted(test) && branches.iter().any(leaves)
            }
            (Kind::Case { .. }, arms) => counters.are_tested_by(statement) && arms.iter().any(leaves),
            _ => false,
        };
        is_counted(condition)
            || runs(body, &leaves_by_count)
            || (self.state.errexit && body.iter().any(|statement| counters.are_tested_by(statement)))
    }
}
