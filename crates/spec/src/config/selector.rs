//! Label and field selectors.

use std::{collections::BTreeMap, fmt};

use kube::{selector, syntax::Syntax};
use kube_core::Expression as Term;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use yaml::{Node, error::Result};

use super::{Text, variables::Variables};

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

impl Selector {
    /// The selector's validated terms, with their variables not yet replaced.
    pub fn terms(&self, node: Node<'_>, variables: &Variables) -> Result<Vec<Term>> {
        let terms: Vec<(Node<'_>, Term)> = match self {
            Self::Text(text) => {
                // An unknown or unclosed variable is reported as that, and not as a bad term.
                variables.expand(node, text)?;
                selector::terms(text).into_iter().map(|term| (node, term)).collect()
            }
            Self::Labels(labels) => {
                labels.iter().map(|(key, value)| (node.get(key), Term::Equal(key.clone(), value.clone()))).collect()
            }
        };
        for (node, term) in &terms {
            let (key, values) = selector::key_and_values(term);
            variables.expand_checked(*node, key, Syntax::LabelKey)?;
            values.iter().try_for_each(|value| variables.expand_checked(*node, value, Syntax::LabelValue).map(drop))?;
        }
        if !terms.iter().any(|(_, term)| selector::is_positive(term)) {
            let fault = if terms.is_empty() { "is empty" } else { "has no positive term" };
            return Err(node.error(format!("the selector {fault}, so it would match objects of other releases")));
        }
        Ok(terms.into_iter().map(|(_, term)| term).collect())
    }

    /// The selector for kubectl's `-l`.
    pub fn resolve(&self, node: Node<'_>, variables: &Variables) -> Result<Text> {
        variables.expand(node, &self.terms(node, variables)?.into_iter().collect::<kube_core::Selector>().to_string())
    }
}

/// The selector for kubectl's `--field-selector`.
pub fn resolve_fields(node: Node<'_>, text: &str, variables: &Variables) -> Result<Text> {
    let whole = variables.expand(node, text)?;
    let is_safe = |word: &str| variables.expand_checked(node, word, Syntax::FieldWord).is_ok();
    // A field selector has no sets, but one with a single value means the same as `=` or `!=`.
    let as_field_term = |term: &Term| match selector::key_and_values(term) {
        (key, values) if !key.is_empty() && is_safe(key) && matches!(values[..], [value] if is_safe(value)) => {
            Some(format!("{key}{}={}", if selector::is_positive(term) { "" } else { "!" }, values[0]))
        }
        _ => None,
    };
    match selector::terms(text).iter().map(as_field_term).collect::<Option<Vec<String>>>() {
        Some(terms) if !terms.is_empty() => variables.expand(node, &terms.join(",")),
        _ => Err(node.error(format!(
            "{:?} is not a field selector such as `status.phase=Failed`, of letters, digits and `-_./:@`",
            whole.to_string()
        ))),
    }
}
