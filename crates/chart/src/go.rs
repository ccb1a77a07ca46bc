//! Documents and text in Go's template language.

use generate::{Document, Setting};
use serde_json::Value;
use spec::config::{Condition, Escape, Expression, Piece, Text};
use yaml::{
    emit,
    emit::{Entry, Layout},
};

use super::scripts::Shared;

/// An operand whose value is that of `own`.
pub fn expression(own: &Expression) -> String {
    match own {
        Expression::Release => ".Release.Name".to_owned(),
        Expression::Namespace => ".Release.Namespace".to_owned(),
        Expression::Fullname => "$fullname".to_owned(),
        Expression::Stem => "$stem".to_owned(),
        Expression::Account => "$account".to_owned(),
        Expression::Value(_) | Expression::Include(_) => format!("(get $given {})", key(own)),
        Expression::Escaped(inner, escape) => {
            let as_json = if *escape == Escape::Json { r#" | toJson | trimPrefix "\"" | trimSuffix "\"""# } else { "" };
            let replace = |(from, to): &(&str, &str)| format!(" | replace {} {}", string(*from), string(*to));
            format!("({}{as_json}{})", expression(inner), escape.replacements().iter().map(replace).collect::<String>())
        }
        Expression::Sum(terms) => {
            let term = |(when, number): &(Condition, u64)| match *when == Condition::ALWAYS {
                true => format!(" {number}"),
                false => format!(" (ternary {number} 0 {})", condition(when)),
            };
            format!("(add{})", terms.iter().map(term).collect::<String>())
        }
    }
}

/// What a value or helper goes by in the template's `$given` and `$on`.
pub fn key(given: &Expression) -> String {
    string(given.to_string().trim_start_matches("$(").trim_end_matches(')'))
}

/// An operand that is `true` or `false`.
pub fn condition(own: &Condition) -> String {
    let all = |parts: &[Condition]| parts.iter().map(|part| format!(" {}", condition(part))).collect::<String>();
    match own {
        Condition::On(switch) => format!("(hasKey $on {})", key(switch)),
        Condition::Not(inner) => format!("(not {})", condition(inner)),
        Condition::All(parts) if !parts.is_empty() => format!("(and{})", all(parts)),
        Condition::Any(parts) if !parts.is_empty() => format!("(or{})", all(parts)),
        _ => (*own == Condition::ALWAYS).to_string(),
    }
}

pub fn start_if(own: &Condition) -> String {
    format!("{{{{- if {} }}}}", condition(own))
}

pub const END: &str = "{{- end }}";

/// An operand whose value is `text`.
pub fn string(text: impl Into<Text>) -> String {
    let operand = |piece: &Piece| match piece {
        Piece::Literal(text) => emit::quoted(text),
        Piece::Expression(own) => expression(own),
        Piece::If(_) | Piece::End => emit::quoted(""),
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
        Piece::Expression(own) => format!("{{{{ {} }}}}", expression(own)),
        Piece::If(own) => start_if(own),
        Piece::End => END.to_owned(),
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
                        let between = Some((format!("{{{{- with {} }}}}", pipeline(setting)), END.to_owned()));
                        Entry { key, value: as_json("."), between }
                    }
                    _ => Entry { key, value: layout(value, shared), between: None },
                }
            };
            Layout::Map(entries.iter().map(entry).collect())
        }
        Document::OnlyIf(own, item) => Layout::Between(start_if(own), Box::new(layout(item, shared)), END.to_owned()),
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
