//! Parses label selectors into kube-core's types, which do the matching.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube_core::{Expression, Selector};
use yaml::Node;

/// Splits kubectl's selector syntax into terms, without checking the keys and values. A `$(variable)` stays whole.
pub fn terms(selector: &str) -> Vec<Expression> {
    let mut depth = 0;
    let ends_term = |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && depth <= 0
    };
    if selector.trim().is_empty() { Vec::new() } else { selector.split(ends_term).map(str::trim).map(term).collect() }
}

fn term(text: &str) -> Expression {
    let word = |word: &str| word.trim().to_owned();
    let set_start = text.match_indices('(').map(|(start, _)| start).find(|start| !text[..*start].ends_with('$'));
    if let Some(start) = set_start
        && let Some(set) = text[start + 1..].strip_suffix(')').filter(|set| !set.trim().is_empty())
        && let Some((key, operator @ ("in" | "notin"))) = text[..start].trim_end().rsplit_once(' ')
    {
        let values: BTreeSet<String> = set.split(',').map(word).collect();
        return if operator == "in" { Expression::In(word(key), values) } else { Expression::NotIn(word(key), values) };
    }
    if let Some((key, value)) = text.split_once("!=") {
        Expression::NotEqual(word(key), word(value))
    } else if let Some((key, value)) = text.split_once("==").or_else(|| text.split_once('=')) {
        Expression::Equal(word(key), word(value))
    } else if let Some(key) = text.strip_prefix('!') {
        Expression::DoesNotExist(word(key))
    } else {
        Expression::Exists(word(text))
    }
}

/// Reads a manifest's `matchLabels` and `matchExpressions`. `None` if the API server would refuse the selector.
pub fn read(node: Node<'_>) -> Option<Selector> {
    yaml::deserialize::<LabelSelector>(node).ok()?.try_into().ok()
}

/// Like [`read`], but a missing selector selects everything.
pub fn read_or_all(node: Node<'_>) -> Option<Selector> {
    if node.is_null() { Some(Selector::default()) } else { read(node) }
}

/// Whether an object needs a label to match this term. Negative terms alone match what has no labels at all.
pub fn is_positive(term: &Expression) -> bool {
    matches!(term, Expression::In(..) | Expression::Equal(..) | Expression::Exists(_))
}

pub fn key_and_values(term: &Expression) -> (&str, Vec<&str>) {
    match term {
        Expression::In(key, values) | Expression::NotIn(key, values) => {
            (key, values.iter().map(String::as_str).collect())
        }
        Expression::Equal(key, value) | Expression::NotEqual(key, value) => (key, vec![value]),
        Expression::Exists(key) | Expression::DoesNotExist(key) => (key, Vec::new()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operator_is_read_and_a_variable_stays_whole() {
        let read: Selector = terms("a = 1, b==2,c!=$(x), d in ($(y), 3),$(z)/e notin (4),!f,g").into_iter().collect();
        assert_eq!(read.to_string(), "a=1,b=2,c!=$(x),d in ($(y),3),$(z)/e notin (4),!f,g");
        assert!(matches!(&terms("$(z)/e notin (4)")[..], [Expression::NotIn(key, _)] if key == "$(z)/e"));
    }
}
