//! When a step is on. Only a chart's values can turn one off.

use std::ops::Not;

use super::text::Expression;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Condition {
    /// This value or helper is true. For [`Expression::Account`], an existing account is named.
    On(Expression),
    Not(Box<Condition>),
    /// An AND that stops at its first false operand.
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

    /// The operands of an AND, or else the condition itself.
    pub fn parts(&self) -> &[Self] {
        if let Self::All(parts) = self { parts } else { std::slice::from_ref(self) }
    }

    /// The value or helper that the condition tests. `None` for an AND or an OR.
    pub fn switch(&self) -> Option<&Expression> {
        match self {
            Self::On(switch) => Some(switch),
            Self::Not(inner) => inner.switch(),
            Self::All(_) | Self::Any(_) => None,
        }
    }
}

impl Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Not(inner) => *inner,
            always if always == Self::ALWAYS => Self::NEVER,
            never if never == Self::NEVER => Self::ALWAYS,
            other => Self::Not(Box::new(other)),
        }
    }
}
