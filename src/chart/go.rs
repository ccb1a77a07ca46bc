//! Values and text in Go's template language.

use serde_json::Value;

use crate::{
    config::variables::{ACCOUNT, FIELD, FULLNAME, NAMESPACE, RELEASE, STEM},
    yaml::emit,
};

fn expression_for(placeholder: char) -> Option<&'static str> {
    match placeholder {
        RELEASE => Some(".Release.Name"),
        NAMESPACE => Some(".Release.Namespace"),
        FULLNAME => Some("$fullname"),
        STEM => Some("$stem"),
        ACCOUNT => Some("$account"),
        _ => None,
    }
}

/// An expression whose value is `text`, with its placeholders filled in.
pub fn string(text: &str) -> String {
    let mut pieces = Vec::new();
    for piece in text.split_inclusive(|c| expression_for(c).is_some()) {
        let expression = piece.chars().next_back().and_then(expression_for);
        let literal = piece.trim_end_matches(|c| expression_for(c).is_some());
        pieces.extend((!literal.is_empty()).then(|| emit::quoted(literal)));
        pieces.extend(expression.map(str::to_owned));
    }
    match &pieces[..] {
        [] => emit::quoted(""),
        [only] => only.clone(),
        _ => format!("(print {})", pieces.join(" ")),
    }
}

pub fn value(value: &Value) -> String {
    match value {
        Value::String(text) => string(text),
        Value::Array(items) => {
            format!("(list{})", items.iter().map(|item| format!(" {}", self::value(item))).collect::<String>())
        }
        Value::Object(entries) => {
            let entries = entries.iter().map(|(key, value)| format!(" {} {}", string(key), self::value(value)));
            format!("(dict{})", entries.collect::<String>())
        }
        other => other.to_string(),
    }
}

/// An object as template text. A field that is an expression is left out where its value is empty.
pub fn object(object: &Value) -> String {
    let mut out = String::new();
    for line in emit::block(object).lines() {
        if let Some((key, quoted)) = line.split_once(&format!("\"{FIELD}")) {
            let expression: String = serde_json::from_str(&format!("\"{quoted}")).unwrap_or_default();
            let margin = &key[..key.len() - key.trim_start().len()];
            out += &format!("{margin}{{{{- with {expression} }}}}\n{key}{{{{ toJson . }}}}\n{margin}{{{{- end }}}}\n");
            continue;
        }
        for c in line.replace("{{", "{{ \"{{\" }}").chars() {
            match expression_for(c) {
                Some(expression) => out += &format!("{{{{ {expression} }}}}"),
                None => out.push(c),
            }
        }
        out.push('\n');
    }
    out
}
