//! Findings as SARIF 2.1.0.

use serde_json::{Value, json};

use super::{Diagnostic, Excerpt, Results};
use crate::{Rule, Severity, rules};

pub fn log(results: &Results) -> Value {
    let rule = |rule: &Rule| {
        json!({
            "id": rule.name,
            "shortDescription": {"text": rule.summary},
            "help": {"text": rule.summary, "markdown": rule.explain()},
            "defaultConfiguration": {"level": level(rule.severity)},
        })
    };
    let driver = json!({"name": "krm-teardown", "version": env!("CARGO_PKG_VERSION"), "rules": rules::all().map(rule).collect::<Value>()});
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": driver},
            "columnKind": "unicodeCodePoints",
            "results": results.diagnostics.iter().map(result).collect::<Value>(),
            "properties": {"hooks": results.counts},
        }],
    })
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Info => "note",
    }
}

fn result(diagnostic: &Diagnostic) -> Value {
    let related = |(id, excerpt): (usize, &Excerpt)| json!({"id": id, "physicalLocation": location(excerpt), "message": message(&excerpt.label)});
    json!({
        "ruleId": diagnostic.rule.name,
        "ruleIndex": rules::all().position(|rule| rule.name == diagnostic.rule.name),
        "level": level(diagnostic.severity),
        "message": message(&format!("{}. Help: {}", diagnostic.message, diagnostic.advice())),
        "locations": [{"physicalLocation": location(&diagnostic.primary)}],
        "relatedLocations": diagnostic.related.iter().enumerate().map(related).collect::<Value>(),
    })
}

/// In SARIF's plain text, brackets make a link and braces a placeholder.
fn message(text: &str) -> Value {
    json!({"text": text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")})
}

fn location(excerpt: &Excerpt) -> Value {
    let encode = |byte: u8| match byte {
        b'\\' => "/".to_owned(),
        _ if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let path: String = excerpt.file.bytes().map(encode).collect();
    let uri = if path.starts_with('/') { format!("file://{path}") } else { path };
    json!({"artifactLocation": {"uri": uri}, "region": {"startLine": excerpt.line, "startColumn": excerpt.column}})
}
