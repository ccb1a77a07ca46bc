//! serde over a [`Node`]: strict about keys, and every error knows its line.

use std::{collections::HashMap, fmt};

use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};
use serde_json::Value;

use crate::{error::Error, node::Node, words};

pub fn deserialize<T: DeserializeOwned>(node: Node<'_>) -> Result<T, Error> {
    T::deserialize(NodeDeserializer(node)).map_err(|fault| fault.located_at(node))
}

/// Reads a struct from some of a mapping's keys. The caller checks that no key is unknown.
pub fn deserialize_part<T: DeserializeOwned>(node: Node<'_>) -> Result<T, Error> {
    let entries = Entries { rest: node.entries().into_iter(), value: node };
    T::deserialize(de::value::MapAccessDeserializer::new(entries)).map_err(|fault| fault.located_at(node))
}

/// Refuses a key that is not in `known`, and one that is written twice with different values.
pub fn check_keys(node: Node<'_>, known: &[&str]) -> Result<(), Error> {
    if !node.is_mapping() && !node.is_null() {
        return Err(node.error(format!("expected a mapping with some of: {}", known.join(", "))));
    }
    check_repeats(node)?;
    match node.entries().into_iter().find(|(key, _)| !known.contains(&key.str())) {
        Some((key, _)) => Err(key.error(words::unknown("key", key.str(), known))),
        None => Ok(()),
    }
}

/// In a config, dropping one of two values could change what is deleted.
fn check_repeats(node: Node<'_>) -> Result<(), Error> {
    let mut seen: HashMap<&str, Node<'_>> = HashMap::new();
    for (key, value) in node.written_entries().filter(|(key, _)| key.str() != "<<") {
        if seen.insert(key.str(), value).is_some_and(|earlier| earlier.to_value() != value.to_value()) {
            return Err(key.error(format!("`{}` is written twice with different values", key.str())));
        }
    }
    Ok(())
}

#[derive(Debug)]
enum DeserializeError {
    WithoutLine(String),
    WithLine(Error),
}

impl DeserializeError {
    fn located_at(self, node: Node<'_>) -> Error {
        match self {
            Self::WithoutLine(message) => node.error(message),
            Self::WithLine(error) => error,
        }
    }
}

impl fmt::Display for DeserializeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WithoutLine(message) => f.write_str(message),
            Self::WithLine(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for DeserializeError {}

impl de::Error for DeserializeError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::WithoutLine(message.to_string())
    }

    fn unknown_variant(word: &str, known: &'static [&'static str]) -> Self {
        Self::WithoutLine(words::unknown("value", word, known))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::WithoutLine(format!("`{key}` is required"))
    }
}

struct NodeDeserializer<'t>(Node<'t>);

fn read<'de, S: DeserializeSeed<'de>>(seed: S, node: Node<'_>) -> Result<S::Value, DeserializeError> {
    seed.deserialize(NodeDeserializer(node)).map_err(|fault| DeserializeError::WithLine(fault.located_at(node)))
}

impl<'de> de::Deserializer<'de> for NodeDeserializer<'_> {
    type Error = DeserializeError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        if self.0.is_mapping() {
            return self.deserialize_map(visitor);
        }
        if self.0.is_sequence() {
            return visitor.visit_seq(Items(self.0.items()));
        }
        match self.0.to_value() {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(value),
            Value::Number(number) => match number.as_i64() {
                Some(integer) => visitor.visit_i64(integer),
                None => visitor.visit_f64(number.as_f64().unwrap_or_default()),
            },
            _ => visitor.visit_str(self.0.str()),
        }
    }

    /// Where a string is wanted, `on` and `0755` are taken as they are written.
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        match self.0.text() {
            Some(text) => visitor.visit_str(text),
            None if self.0.is_null() => Err(de::Error::custom("a value is missing here")),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        self.deserialize_str(visitor)
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, DeserializeError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        if self.0.is_null() { visitor.visit_seq(Items(self.0.items())) } else { self.deserialize_any(visitor) }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        if !self.0.is_mapping() && !self.0.is_null() {
            return self.deserialize_any(visitor);
        }
        check_repeats(self.0).map_err(DeserializeError::WithLine)?;
        visitor.visit_map(Entries { rest: self.0.entries().into_iter(), value: self.0 })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        keys: &[&str],
        visitor: V,
    ) -> Result<V::Value, DeserializeError> {
        check_keys(self.0, keys).map_err(DeserializeError::WithLine)?;
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, DeserializeError> {
        visitor.visit_enum(self.0.str().into_deserializer())
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct
    }
}

struct Items<I>(I);

impl<'de, 't, I: Iterator<Item = Node<'t>>> de::SeqAccess<'de> for Items<I> {
    type Error = DeserializeError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, DeserializeError> {
        self.0.next().map(|item| read(seed, item)).transpose()
    }
}

struct Entries<'t> {
    rest: std::vec::IntoIter<(Node<'t>, Node<'t>)>,
    value: Node<'t>,
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = DeserializeError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, DeserializeError> {
        let Some((key, value)) = self.rest.next() else { return Ok(None) };
        self.value = value;
        read(seed, key).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, DeserializeError> {
        read(seed, self.value)
    }
}
