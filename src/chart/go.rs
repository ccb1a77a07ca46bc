//! Documents and text in Go's template language.

use serde_json::Value;

use super::scripts::Shared;
use crate::{
    config::{Expression, Piece, Text},
    generate::{Document, Setting},
    yaml::emit::{self, Entry, Layout},
};

pub fn expression(expression: Expression) -> &'static str {
    match expression {
        Expression::Release => ".Release.Name",
        Expression::Namespace => ".Release.Namespace",
        Expression::Fullname => "$fullname",
        Expression::Stem => "$stem",
        Expression::Account => "$account",
    }
}

/// An operand whose value is `text`.
pub fn string(text: impl Into<Text>) -> String {
    let operand = |piece: &Piece| match piece {
        Piece::Literal(text) => emit::quoted(text),
        Piece::Expression(own) => expression(*own).to_owned(),
    };
    match text.into().pieces() {
        [] => emit::quoted(""),
        [only] => operand(only),
        pieces => format!("(print {})", pieces.iter().map(operand).collect::<Vec<_>>().join(" ")),
    }
}

/// An operand whose value is `document`.
pub fn value(document: &Document) -> String {
    match document {
        Document::Text(text) => string(text),
        Document::List(items) => {
            format!("(list{})", items.iter().map(|item| format!(" {}", value(item))).collect::<String>())
        }
        Document::Map(entries) => {
            let entries = entries.iter().map(|(key, own)| format!(" {} {}", string(key), value(own)));
            format!("(dict{})", entries.collect::<String>())
        }
        other => other.to_json().to_string(),
    }
}

/// Template text that prints `text`. `spell` turns each literal part into what must be printed for it.
pub fn printing(text: &Text, spell: impl Fn(&str) -> String) -> String {
    let piece = |piece: &Piece| match piece {
        Piece::Literal(text) => verbatim(&spell(text)),
        Piece::Expression(own) => format!("{{{{ {} }}}}", expression(*own)),
    };
    text.pieces().iter().map(piece).collect()
}

/// Template text that prints `text` as it is, even if an action follows.
pub fn verbatim(text: &str) -> String {
    let escaped = text.replace("{{", "{{ \"{{\" }}");
    escaped.strip_suffix('{').map_or(escaped.clone(), |start| format!("{start}{{{{ \"{{\" }}}}"))
}

/// An object as template text.
pub fn object(object: &Document, shared: &Shared<'_>) -> String {
    layout(object, shared).to_document()
}

fn layout(document: &Document, shared: &Shared<'_>) -> Layout {
    match document {
        Document::Absent | Document::Plain(_) => Layout::of(&document.to_json()),
        Document::Text(text) => match text.known().filter(|text| !text.contains("{{")) {
            Some(plain) => Layout::of(&Value::from(plain)),
            None => Layout::word(quoted(text)),
        },
        Document::List(items) => Layout::List(items.iter().map(|item| layout(item, shared)).collect()),
        Document::Map(entries) => {
            let entry = |(key, value): &(Text, Document)| {
                let key = key.known().map_or_else(|| quoted(key), |key| verbatim(&emit::string(key)));
                match value {
                    Document::FromValues(setting) if may_be_empty(setting) => {
                        let between = Some((format!("{{{{- with {} }}}}", pipeline(setting)), "{{- end }}".to_owned()));
                        Entry { key, value: as_json("."), between }
                    }
                    _ => Entry { key, value: layout(value, shared), between: None },
                }
            };
            Layout::Map(entries.iter().map(entry).collect())
        }
        Document::Script(script) => Layout::Lines(shared.printing(script)),
        Document::FromValues(setting) => as_json(&pipeline(setting)),
    }
}

/// `text` as a double-quoted YAML string. No expression gives a character that would need an escape there.
fn quoted(text: &Text) -> String {
    let escaped = |literal: &str| {
        let quoted = emit::quoted(literal);
        quoted[1..quoted.len() - 1].to_owned()
    };
    format!("\"{}\"", printing(text, escaped))
}

fn as_json(pipeline: &str) -> Layout {
    Layout::Scalar { in_block: format!("{{{{ {pipeline} | toJson }}}}"), in_flow: None }
}

fn pipeline(setting: &Setting) -> String {
    match setting {
        Setting::Pod(key) => format!("$pod.{key}"),
        Setting::PodLabelsWith(key, value) => format!("set (deepCopy $pod.labels) {} {}", string(*key), string(*value)),
        Setting::AccountOr(own) => format!("$account | default {}", string(own)),
        Setting::IfExistingAccount(text) => format!("and $account {}", string(*text)),
        Setting::IfPrintLogs(text) => format!("and $printLogs {}", string(*text)),
    }
}

/// Such a field is left out where its value is empty.
fn may_be_empty(setting: &Setting) -> bool {
    match setting {
        Setting::Pod(key) => matches!(*key, "nodeSelector" | "priorityClassName" | "imagePullSecrets"),
        Setting::PodLabelsWith(..) | Setting::AccountOr(_) => false,
        Setting::IfExistingAccount(_) | Setting::IfPrintLogs(_) => true,
    }
}
