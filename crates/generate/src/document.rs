//! A generated object. It is JSON, but for the parts that a chart's template fills in.

use serde_json::Value;
use spec::config::{Condition, Text, variables::Variables};
use yaml::{Node, error::Result};

#[derive(Clone, PartialEq)]
pub enum Document {
    /// A map leaves out an entry with this value.
    Absent,
    /// A number or a boolean.
    Plain(Value),
    Text(Text),
    List(Vec<Document>),
    Map(Vec<(Text, Document)>),
    Script(ScriptText),
    FromValues(Setting),
    /// An object, or an item of a list, that is left out unless the condition holds.
    OnlyIf(Condition, Box<Document>),
}

/// A Job's script. Its functions are kept apart, so that a template can hold those of two Jobs once.
#[derive(Clone, PartialEq)]
pub struct ScriptText {
    pub steps: Text,
    pub functions: Vec<String>,
}

impl ScriptText {
    /// Its length in bytes, if every expression in it gives `value`.
    pub fn len_with(&self, value: &str) -> usize {
        self.steps.filled(|_| value).len() + self.functions.iter().map(String::len).sum::<usize>()
    }
}

/// A whole field that depends on a chart's values.
#[derive(Clone, PartialEq)]
pub enum Setting {
    /// This key of the pod's settings.
    Pod(&'static str),
    /// The pod's labels, and this one.
    PodLabelsWith(&'static str, &'static str),
    /// The existing account, or else this one.
    AccountOr(Text),
    /// This text if the Jobs run as an existing account, and else no field.
    IfExistingAccount(&'static str),
    /// This text under `printLogs`, and else no field.
    IfPrintLogs(&'static str),
}

/// A [`Document::Map`] of `key => value` pairs.
macro_rules! map {
    ($($key:expr => $value:expr),* $(,)?) => {
        $crate::Document::map([$(($key.into(), $value.into())),*])
    };
}
pub(super) use map;

impl Document {
    pub fn map(entries: impl IntoIterator<Item = (Text, Self)>) -> Self {
        Self::Map(entries.into_iter().filter(|(_, value)| *value != Self::Absent).collect())
    }

    /// `value`, which is written at `node`, with the variables in its keys and strings replaced.
    pub fn expanded(value: &Value, node: Node<'_>, variables: &Variables) -> Result<Self> {
        Ok(match value {
            Value::String(text) => Self::Text(variables.expand(node, text)?),
            Value::Array(items) => {
                let nodes = node.items().chain(std::iter::repeat(node));
                let item = |(item, node)| Self::expanded(item, node, variables);
                Self::List(items.iter().zip(nodes).map(item).collect::<Result<_>>()?)
            }
            Value::Object(entries) => {
                let entry = |(key, value): (&String, _)| {
                    Ok((variables.expand(node.get(key), key)?, Self::expanded(value, node.get(key), variables)?))
                };
                Self::map(entries.iter().map(entry).collect::<Result<Vec<_>>>()?)
            }
            other => other.clone().into(),
        })
    }

    pub fn only_if(self, condition: &Condition) -> Self {
        match self {
            _ if *condition == Condition::ALWAYS => self,
            Self::OnlyIf(own, inner) if own == *condition => Self::OnlyIf(own, inner),
            Self::OnlyIf(own, inner) => Self::OnlyIf(Condition::all([condition.clone(), own]), inner),
            other => Self::OnlyIf(condition.clone(), Box::new(other)),
        }
    }

    pub fn get(&self, key: &str) -> &Self {
        let Self::Map(entries) = self else { return &Self::Absent };
        entries.iter().find(|(own, _)| own.known() == Some(key)).map_or(&Self::Absent, |(_, value)| value)
    }

    /// This map, with the entries of `more` in place of or after its own.
    pub fn with(self, more: Self) -> Self {
        let (Self::Map(mut entries), Self::Map(more)) = (self, more) else { return Self::Absent };
        entries.retain(|(key, _)| more.iter().all(|(other, _)| other != key));
        entries.extend(more);
        Self::Map(entries)
    }

    /// Calls `see` on this value, and on every key and value inside it.
    pub fn visit(&self, see: &mut impl FnMut(&Self)) {
        see(self);
        match self {
            Self::List(items) => items.iter().for_each(|item| item.visit(see)),
            Self::Map(entries) => entries.iter().for_each(|(key, value)| {
                see(&key.into());
                value.visit(see);
            }),
            Self::OnlyIf(_, inner) => inner.visit(see),
            _ => {}
        }
    }

    /// For a document that was not generated for a chart.
    pub fn to_json(&self) -> Value {
        match self {
            Self::Absent | Self::FromValues(_) => Value::Null,
            Self::OnlyIf(_, inner) => inner.to_json(),
            Self::Plain(value) => value.clone(),
            Self::Text(text) => text.to_string().into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(entries) => entries.iter().map(|(key, value)| (key.to_string(), value.to_json())).collect(),
            Self::Script(ScriptText { steps, functions }) => format!("{steps}{}", functions.concat()).into(),
        }
    }
}

impl From<Value> for Document {
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::Absent,
            Value::String(text) => Self::Text(text.into()),
            Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Value::Object(entries) => Self::map(entries.into_iter().map(|(key, value)| (key.into(), value.into()))),
            plain => Self::Plain(plain),
        }
    }
}

macro_rules! from_text {
    ($($source:ty),*) => {$(
        impl From<$source> for Document {
            fn from(text: $source) -> Self {
                Self::Text(text.into())
            }
        }
    )*};
}
from_text!(Text, &Text, String, &String, &str);

impl From<Vec<Document>> for Document {
    fn from(items: Vec<Document>) -> Self {
        Self::List(items)
    }
}

impl From<Option<Document>> for Document {
    fn from(value: Option<Document>) -> Self {
        value.unwrap_or(Self::Absent)
    }
}
