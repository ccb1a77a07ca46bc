//! Label and field selectors.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::variables::{self, Variables};
use crate::{error::Result, kube::syntax::Syntax, yaml::Node};

/// Labels that must all match, or kubectl's selector string. At least one term must be positive.
#[derive(Clone, Debug, JsonSchema)]
#[serde(untagged)]
pub enum Selector {
    Labels(BTreeMap<String, String>),
    Text(String),
}

// By hand, because serde's untagged enums would turn the label value `on` into a boolean.
impl<'de> Deserialize<'de> for Selector {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        struct Either;
        impl<'de> de::Visitor<'de> for Either {
            type Value = Selector;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map of labels, or a selector such as `app=web`")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> std::result::Result<Selector, E> {
                Ok(Selector::Text(text.to_owned()))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, labels: A) -> std::result::Result<Selector, A::Error> {
                BTreeMap::deserialize(de::value::MapAccessDeserializer::new(labels)).map(Selector::Labels)
            }
        }
        deserializer.deserialize_any(Either)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    pub key: String,
    /// None: the label only has to exist.
    pub values: Vec<String>,
    pub positive: bool,
}

impl Term {
    /// `label` is an object's value for the key.
    pub fn matches(&self, label: Option<&str>) -> bool {
        label.is_some_and(|label| self.values.is_empty() || self.values.iter().any(|value| value == label))
            == self.positive
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, not) = (&self.key, if self.positive { "" } else { "!" });
        match &self.values[..] {
            [] => write!(f, "{not}{key}"),
            [value] => write!(f, "{key}{not}={value}"),
            values => write!(f, "{key} {} ({})", if self.positive { "in" } else { "notin" }, values.join(",")),
        }
    }
}

/// Splits kubectl's selector syntax into terms, without checking the keys and values.
pub fn terms(selector: &str) -> Vec<Term> {
    let mut in_set = false;
    let ends_term = |c: char| {
        in_set = (in_set || c == '(') && c != ')';
        c == ',' && !in_set
    };
    if selector.trim().is_empty() { Vec::new() } else { selector.split(ends_term).map(str::trim).map(term).collect() }
}

fn term(text: &str) -> Term {
    let term = |key: &str, values: Vec<&str>, positive| Term {
        key: key.trim().to_owned(),
        values: values.into_iter().map(|value| value.trim().to_owned()).collect(),
        positive,
    };
    if let Some((head, set)) = text.strip_suffix(')').and_then(|text| text.split_once('('))
        && let Some((key, operator @ ("in" | "notin"))) = head.trim_end().rsplit_once(' ')
        && !set.trim().is_empty()
    {
        return term(key, set.split(',').collect(), operator == "in");
    }
    match [("!=", false), ("==", true), ("=", true)].iter().find_map(|(sign, is)| Some((text.split_once(sign)?, *is))) {
        Some(((key, value), positive)) => term(key, vec![value], positive),
        None => term(text.strip_prefix('!').unwrap_or(text), Vec::new(), !text.starts_with('!')),
    }
}

impl Selector {
    /// The selector for kubectl's `-l`.
    pub fn resolve(&self, node: Node<'_>, variables: &Variables) -> Result<String> {
        let terms: Vec<(Node<'_>, Term)> = match self {
            Self::Text(text) => terms(&variables.expand(node, text)?).into_iter().map(|term| (node, term)).collect(),
            Self::Labels(labels) => (labels.iter())
                .map(|(key, value)| {
                    let node = node.get(key);
                    let (key, value) = (variables.expand(node, key)?, variables.expand(node, value)?);
                    Ok((node, Term { key, values: vec![value], positive: true }))
                })
                .collect::<Result<_>>()?,
        };
        for (node, term) in &terms {
            variables.check(*node, &term.key, Syntax::LabelKey)?;
            term.values.iter().try_for_each(|value| variables.check(*node, value, Syntax::LabelValue))?;
        }
        if !terms.iter().any(|(_, term)| term.positive) {
            let fault = if terms.is_empty() { "is empty" } else { "has no positive term" };
            return Err(node.error(format!("the selector {fault}, so it would match objects of other releases")));
        }
        Ok(terms.iter().map(|(_, term)| term.to_string()).collect::<Vec<_>>().join(","))
    }
}

/// The selector for kubectl's `--field-selector`.
pub fn resolve_fields(node: Node<'_>, text: &str, variables: &Variables) -> Result<String> {
    let text = variables.expand(node, text)?;
    let is_safe = |word: &str| {
        word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@".contains(c) || variables::is_placeholder(c))
    };
    let is_valid =
        |term: &Term| !term.key.is_empty() && is_safe(&term.key) && matches!(&term.values[..], [one] if is_safe(one));
    let terms = terms(&text);
    if terms.is_empty() || !terms.iter().all(is_valid) {
        let text = variables::as_written(&text);
        return Err(node.error(format!(
            "{text:?} is not a field selector such as `spec.type=LoadBalancer`, of letters, digits and `-_./:@`"
        )));
    }
    Ok(terms.iter().map(Term::to_string).collect::<Vec<_>>().join(","))
}
