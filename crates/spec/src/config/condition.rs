//! When a step is on. Only a chart's values can turn one off.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use yaml::{Node, error::Result};

use super::{Expression, Piece, step::Step, variables::Variables};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Condition {
    /// This value or helper is true.
    On(Expression),
    Not(Box<Condition>),
    /// Each part is looked at only if those before it hold.
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Default for Condition {
    fn default() -> Self {
        Self::ALWAYS
    }
}

impl Condition {
    pub const ALWAYS: Self = Self::All(Vec::new());
    pub const NEVER: Self = Self::Any(Vec::new());

    pub fn of(step: &Step<'_>, variables: &Variables) -> Result<Self> {
        let read = |key, switches: &Option<Switches>| {
            switches.as_ref().map_or(Ok(Vec::new()), |switches| switches.read(step.node.get(key), variables))
        };
        let (when, unless) = (read("when", &step.common.when)?, read("unless", &step.common.unless)?);
        if unless.iter().any(|switch| when.contains(switch)) {
            return Err(step.node.get("unless").error("`when` has this too, so the step would never run"));
        }
        let mut parts: Vec<Self> = when.into_iter().chain(unless.into_iter().map(Self::not)).collect();
        // A helper may render only while the values are as the step needs them.
        parts.sort_by_key(|part| matches!(part.switch(), Some(Expression::Include(_))));
        Ok(Self::all(parts))
    }

    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::joined(parts, Self::All, Self::NEVER)
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::joined(parts, Self::Any, Self::ALWAYS)
    }

    fn joined(parts: impl IntoIterator<Item = Self>, join: fn(Vec<Self>) -> Self, decisive: Self) -> Self {
        let mut kept = Vec::new();
        for part in parts {
            if part == decisive {
                return decisive;
            }
            if part != join(Vec::new()) && !kept.contains(&part) {
                kept.push(part);
            }
        }
        if kept.len() == 1 { kept.remove(0) } else { join(kept) }
    }

    pub fn not(self) -> Self {
        match self {
            Self::Not(inner) => *inner,
            always if always == Self::ALWAYS => Self::NEVER,
            never if never == Self::NEVER => Self::ALWAYS,
            other => Self::Not(Box::new(other)),
        }
    }

    /// What all must hold.
    pub fn parts(&self) -> &[Self] {
        if let Self::All(parts) = self { parts } else { std::slice::from_ref(self) }
    }

    /// The one value or helper that it asks about.
    pub fn switch(&self) -> Option<&Expression> {
        match self {
            Self::On(switch) => Some(switch),
            Self::Not(inner) => inner.switch(),
            Self::All(_) | Self::Any(_) => None,
        }
    }
}

/// `$(values.…)` or `$(include …)`, or a list of them.
#[derive(JsonSchema)]
#[schemars(extend("type" = ["array", "string"]))]
pub struct Switches(Vec<String>);

impl Switches {
    fn read(&self, node: Node<'_>, variables: &Variables) -> Result<Vec<Condition>> {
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
