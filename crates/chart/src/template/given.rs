//! The lines that read a config's values and helpers, and fail the install if one makes a text invalid.

use std::collections::{BTreeMap, BTreeSet};

use kube::syntax::Syntax;
use spec::config::{Condition, Expression, Piece, Text};

use super::go;
use crate::{Files, helper_scope};

/// The texts to check, by the condition of their step.
type Checks = BTreeMap<Condition, BTreeSet<(Text, Syntax)>>;

pub fn read(template: &str, given: &Expression, files: &Files) -> String {
    let subchart_dot = match given.source() {
        Expression::Include(helper) => helper_scope::subchart_dot(files, helper),
        _ => None,
    };
    // The template calls the helper with `root`, and stores the result in the two maps, which this copy shares.
    let with_root = |dot| format!(r#"(dict "root" {dot} "given" $teardown.given "on" $teardown.on)"#);
    let teardown = subchart_dot.map_or("$teardown".to_owned(), with_root);
    go::include(template, go::list([teardown, go::key(given)]))
}

/// Finds out which steps are on. A helper is run only if the parts of the condition before it hold.
pub fn conditions(checks: &Checks, files: &Files) -> String {
    let (mut lines, mut seen) = (String::new(), BTreeSet::new());
    for parts in checks.keys().map(Condition::parts) {
        for (position, part) in parts.iter().enumerate() {
            let Some(switch) = part.switch() else { continue };
            let before = if matches!(switch, Expression::Value(_)) { &[] } else { &parts[..position] };
            let reader = if matches!(switch, Expression::Each(_)) { "readList" } else { "readCondition" };
            let before = Condition::all(before.iter().cloned());
            if seen.insert((before.clone(), switch)) {
                lines += &go::only_if(&before, &Condition::ALWAYS, read(reader, switch, files));
            }
        }
    }
    lines
}

/// Reads and checks the texts of the steps that are on. `known` is what holds wherever this stands.
pub fn checks(checks: &Checks, known: &Condition, files: &Files) -> String {
    let for_all = checks.get(&Condition::ALWAYS);
    let under = |(condition, texts): (&Condition, &BTreeSet<(Text, Syntax)>)| {
        let is_checked_anyway =
            |text: &&(Text, Syntax)| *condition != Condition::ALWAYS && for_all.is_some_and(|all| all.contains(*text));
        let texts: Vec<&(Text, Syntax)> = texts.iter().filter(|text| !is_checked_anyway(text)).collect();
        let given: BTreeSet<&Expression> =
            texts.iter().flat_map(|(text, _)| text.expressions()).filter(is_variable).collect();
        // A missing value is reported as that before it is reported as a bad name. But a text that is one value needs
        // only the stricter check.
        let has_stricter_check =
            |text: &Text| texts.iter().any(|(other, syntax)| other == text && *syntax != Syntax::Text);
        let (parts, wholes): (Vec<_>, Vec<_>) = texts.iter().copied().partition(|(_, syntax)| *syntax == Syntax::Text);
        let texts = parts.into_iter().filter(|(text, _)| !has_stricter_check(text)).chain(wholes);
        let reads = given.into_iter().map(|given| read("readVariable", given, files));
        go::only_if(condition, known, reads.chain(texts.map(|(text, syntax)| check(text, *syntax))).collect())
    };
    checks.iter().map(under).collect()
}

/// Whether `readVariable` reads it. A list is read with the conditions.
pub fn is_variable(expression: &&Expression) -> bool {
    matches!(expression, Expression::Value(_) | Expression::Include(_))
}

fn check(text: &Text, syntax: Syntax) -> String {
    let of = |operand| {
        go::include("checkText", go::list([go::string(format!("{syntax:?}")), go::string(text.to_string()), operand]))
    };
    match text.expressions().next() {
        Some(Expression::Names(name)) => {
            let without_list = |piece: &Piece| match piece {
                Piece::Expression(Expression::Each(_)) => Text::from("0"),
                other => other.clone().into(),
            };
            // The names are split at spaces, so a space from another variable must be found before that.
            let one_name = of(go::string(name.pieces().iter().map(without_list).collect::<Text>()));
            let each_name = go::action(format!("range splitList \" \" {}", go::string(text)));
            one_name + &each_name + &of(".".to_owned()) + &go::action("end")
        }
        _ => of(go::string(text)),
    }
}
