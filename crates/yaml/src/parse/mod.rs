//! From text to a [`Tree`].

mod build;
mod events;

use std::{cell::OnceCell, ops::Range};

pub use build::UNRENDERED;

use self::build::Builder;
use crate::{
    decode::decode,
    error::{Error, Result},
    tree::Tree,
};

impl Tree {
    /// Parses text in any encoding that [`decode`] knows.
    pub fn read(name: &str, bytes: Vec<u8>) -> Result<Self> {
        Self::parse(name, decode(name, bytes)?.0)
    }

    pub fn parse(name: &str, text: String) -> Result<Self> {
        let body_start = banner_length(&text);
        let json_values = json_values(&text, body_start);
        let is_json = json_values.is_some();
        let mut builder = Builder::default();
        let read = match json_values {
            Some(values) => values.into_iter().try_for_each(|value| events::read(&mut builder, &text, value)),
            None => events::read(&mut builder, &text, body_start..text.len()),
        };
        if let Err(failure) = read {
            let (offset, message) = control_character(&text).unwrap_or_else(|| failure.explained(&text));
            return Err(Error::after(name, &text.as_bytes()[..offset.min(text.len().saturating_sub(1))], message));
        }
        let Builder { slots, cooked, documents, .. } = builder;
        let name = name.to_owned();
        Ok(Self {
            name,
            text,
            body_start,
            is_json,
            slots,
            cooked,
            documents,
            line_starts: OnceCell::new(),
            characters: Default::default(),
        })
    }
}

fn control_character(text: &str) -> Option<build::ParseFault> {
    let offset = text.bytes().position(|byte| byte < b' ' && !matches!(byte, b'\t' | b'\n' | b'\r'))?;
    let cause = match text.as_bytes()[offset] {
        0 => "the input is binary, or is UTF-16 without a byte-order mark; save it as UTF-8",
        _ => "the input is binary, not YAML",
    };
    Some((offset, format!("control character {:#04x}: {cause}", text.as_bytes()[offset])))
}

/// The length of the lines that Helm prints above the manifests of an OCI chart.
fn banner_length(text: &str) -> usize {
    let is_banner = |line: &&str| line.starts_with("Pulled: ") || line.starts_with("Digest: ");
    text.split_inclusive('\n').take_while(is_banner).map(str::len).sum()
}

/// kubectl reads JSON values that follow one another, which YAML does not allow.
fn json_values(text: &str, from: usize) -> Option<Vec<Range<usize>>> {
    let body = &text[from..];
    if !body.trim_start().starts_with('{') {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(body).into_iter::<serde::de::IgnoredAny>();
    let mut ranges: Vec<Range<usize>> = Vec::new();
    while let Some(value) = values.next() {
        value.ok()?;
        let rest = &text[ranges.last().map_or(from, |last| last.end)..];
        ranges.push(text.len() - rest.trim_start().len()..from + values.byte_offset());
    }
    Some(ranges)
}

#[cfg(test)]
mod tests;
