//! Texts, conditions and JSON in Go's template language.

use spec::config::{Condition, Escape, Expression, Piece, Text, TextTree};
use yaml::emit;

use crate::fixed;

/// An action that prints no white space of its own, on a line.
pub fn action(code: impl AsRef<str>) -> String {
    format!("{{{{- {} }}}}\n", code.as_ref())
}

/// A line that calls one of the fixed templates.
pub fn include(template: &str, argument: impl AsRef<str>) -> String {
    action(format!("include \"{}\" {}", fixed::name_of(template), argument.as_ref()))
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("(list{})", items.into_iter().map(|item| format!(" {item}")).collect::<String>())
}

/// These lines, under `condition`. `known` is what holds wherever they stand.
pub fn only_if(condition: &Condition, known: &Condition, lines: String) -> String {
    let is_known = |part: &Condition| part == known || known.parts().contains(part);
    let is_open = |part: &&Condition| match part {
        Condition::Any(alternatives) if alternatives.iter().any(is_known) => false,
        part => !is_known(part),
    };
    let condition = Condition::all(condition.parts().iter().flat_map(Condition::parts).filter(is_open).cloned());
    if condition == Condition::ALWAYS || lines.is_empty() {
        return lines;
    }
    let test = operand_of(&condition);
    let test = test.strip_prefix('(').and_then(|test| test.strip_suffix(')')).unwrap_or(&test);
    action(format!("if {test}")) + &lines + &action("end")
}

fn operand_of(condition: &Condition) -> String {
    let all = |parts: &[Condition]| parts.iter().map(|part| format!(" {}", operand_of(part))).collect::<String>();
    match condition {
        Condition::On(own @ (Expression::Account | Expression::AsksFlux)) => expression(own),
        Condition::On(switch) => format!("(hasKey $teardown.on {})", key(switch)),
        Condition::Not(inner) => format!("(not {})", operand_of(inner)),
        Condition::All(parts) if !parts.is_empty() => format!("(and{})", all(parts)),
        Condition::Any(parts) if !parts.is_empty() => format!("(or{})", all(parts)),
        _ => (*condition == Condition::ALWAYS).to_string(),
    }
}

/// An operand with the expression's value.
pub fn expression(own: &Expression) -> String {
    match own {
        Expression::Release => ".Release.Name".to_owned(),
        Expression::Namespace => ".Release.Namespace".to_owned(),
        Expression::Fullname => "$fullname".to_owned(),
        Expression::NamePrefix => "$prefix".to_owned(),
        Expression::Account => "$teardown.pod.serviceAccountName".to_owned(),
        Expression::AsksFlux => "$teardown.asksFlux".to_owned(),
        Expression::GuardSettings => format!("(include \"{}\" $job)", fixed::name_of("guardSettings")),
        Expression::Value(_) | Expression::Include(_) | Expression::Each(_) => {
            format!("(get $teardown.given {})", key(own))
        }
        Expression::Names(text) => {
            let is_list = |piece: &Piece| matches!(piece, Piece::Expression(Expression::Each(_)));
            let mut ends =
                text.pieces().split(is_list).map(|end| end.iter().cloned().map(Text::from).collect::<Text>());
            let (start, end) = (ends.next().unwrap_or_default(), ends.next().unwrap_or_default());
            let between: Text = [end.clone(), " ".into(), start.clone()].into_iter().collect();
            let items: String = text.lists().map(expression).collect();
            format!("(print {} (replace \" \" {} {items}) {})", string(start), string(between), string(end))
        }
        Expression::Escaped(inner, escape) => {
            let as_json = if *escape == Escape::Json { r#" | toJson | trimPrefix "\"" | trimSuffix "\"""# } else { "" };
            let replace = |(from, to): &(&str, &str)| format!(" | replace {} {}", string(*from), string(*to));
            format!("({}{as_json}{})", expression(inner), escape.replacements().iter().map(replace).collect::<String>())
        }
    }
}

/// What the fixed templates call a value or helper.
pub fn key(given: &Expression) -> String {
    string(given.to_string().trim_start_matches("$(").trim_end_matches(')'))
}

/// An operand whose value is `text`.
pub fn string(text: impl Into<Text>) -> String {
    let operand = |piece: &Piece| match piece {
        Piece::Literal(text) => emit::quoted(text),
        Piece::Expression(own) => expression(own),
    };
    match text.into().pieces() {
        [] => emit::quoted(""),
        [only] => operand(only),
        pieces => format!("(print {})", pieces.iter().map(operand).collect::<Vec<_>>().join(" ")),
    }
}

/// An operand whose value is `tree`.
pub fn value(tree: &TextTree) -> String {
    match tree {
        TextTree::Plain(plain) => plain.to_string(),
        TextTree::Text(text) => string(text),
        TextTree::List(items) => list(items.iter().map(value)),
        TextTree::Map(entries) => {
            let entries = entries.iter().map(|(key, own)| format!(" {} {}", string(key), value(own)));
            format!("(dict{})", entries.collect::<String>())
        }
    }
}

/// Template text that prints `text`.
pub fn printing(text: &Text) -> String {
    let piece = |piece: &Piece| match piece {
        Piece::Literal(text) => verbatim(text),
        Piece::Expression(own) => format!("{{{{ {} }}}}", expression(own)),
    };
    text.pieces().iter().map(piece).collect()
}

/// Template text that prints `text` as it is, even if an action follows.
fn verbatim(text: &str) -> String {
    let escaped = text.replace("{{", "{{ \"{{\" }}");
    escaped.strip_suffix('{').map_or(escaped.clone(), |start| format!("{start}{{{{ \"{{\" }}}}"))
}
