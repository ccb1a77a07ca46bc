//! JSON whose keys and strings may hold a chart's expressions.

use serde_json::Value;
use yaml::{Node, error::Result};

use super::{text::Text, variables::Variables};

#[derive(Clone, PartialEq)]
pub enum TextTree {
    /// A number, a boolean or null.
    Plain(Value),
    Text(Text),
    List(Vec<TextTree>),
    Map(Vec<(Text, TextTree)>),
}

impl TextTree {
    /// `value`, which is written at `node`, with the variables in its keys and strings replaced.
    pub fn expand(value: &Value, node: Node<'_>, variables: &Variables) -> Result<Self> {
        Ok(match value {
            Value::String(text) => Self::Text(variables.expand(node, text)?),
            Value::Array(items) => {
                let nodes = node.items().chain(std::iter::repeat(node));
                let item = |(item, node)| Self::expand(item, node, variables);
                Self::List(items.iter().zip(nodes).map(item).collect::<Result<_>>()?)
            }
            Value::Object(entries) => {
                let entry = |(key, value): (&String, _)| {
                    Ok((variables.expand(node.get(key), key)?, Self::expand(value, node.get(key), variables)?))
                };
                Self::Map(entries.iter().map(entry).collect::<Result<_>>()?)
            }
            plain => Self::Plain(plain.clone()),
        })
    }

    /// Converts to plain JSON. Only for use outside a chart, where there are no expressions.
    pub fn to_json(&self) -> Value {
        match self {
            Self::Plain(value) => value.clone(),
            Self::Text(text) => text.to_string().into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(entries) => entries.iter().map(|(key, value)| (key.to_string(), value.to_json())).collect(),
        }
    }
}
