//! A step's `when` and `unless`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use yaml::{Node, error::Result};

use super::{condition::Condition, text::Piece, variables::Variables};

/// `$(values.…)` or `$(include …)`, or a list of them.
#[derive(JsonSchema)]
#[schemars(extend("type" = ["array", "string"]))]
pub struct Switches(Vec<String>);

impl Switches {
    pub fn read(&self, node: Node<'_>, variables: &Variables) -> Result<Vec<Condition>> {
        if self.0.is_empty() {
            return Err(node.error("this list is empty"));
        }
        let switch = |(text, node): (&String, Node<'_>)| match variables.expand_unchecked(node, text)?.pieces() {
            [Piece::Expression(switch)] if switch.is_given() => Ok(Condition::On(switch.clone())),
            _ => Err(node.error(format!(
                "{text:?} is not one variable such as $(values.persistence.delete); for a comparison, write a helper \
                 that prints true or false, and use $(include NAME)"
            ))),
        };
        self.0.iter().zip(node.items().chain(std::iter::repeat(node))).map(switch).collect()
    }
}

impl<'de> Deserialize<'de> for Switches {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        struct Either;
        impl<'de> de::Visitor<'de> for Either {
            type Value = Switches;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a variable such as $(values.persistence.delete), or a list of them")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> std::result::Result<Switches, E> {
                Ok(Switches(vec![text.to_owned()]))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> std::result::Result<Switches, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(Switches)
            }
        }
        deserializer.deserialize_any(Either)
    }
}
