//! Writes values as YAML that means the same under YAML 1.1 (kubectl) and 1.2.

use serde_json::Value;

/// A block mapping or sequence, with a final line break.
pub fn block(value: &Value) -> String {
    let mut out = String::new();
    write_collection(&mut out, value, 0);
    out
}

/// JSON, which is also YAML's flow style.
pub fn json(value: &Value) -> String {
    escape_unprintable(&format!("{value:#}"))
}

pub fn quoted(text: &str) -> String {
    escape_unprintable(&Value::from(text).to_string())
}

/// Unquoted where no reader could take it for anything else, inside brackets too.
pub fn string(text: &str) -> String {
    const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.' | '/'))
        && !KEYWORDS.iter().any(|keyword| text.eq_ignore_ascii_case(keyword));
    if is_plain { text.to_owned() } else { quoted(text) }
}

/// Outside brackets, a list of words needs no quotes either.
pub fn block_string(text: &str) -> String {
    let is_plain = |word: &str| string(word) == word;
    if text.split(", ").flat_map(|words| words.split(',')).all(is_plain) { text.to_owned() } else { string(text) }
}

/// JSON leaves some characters raw that YAML forbids or takes for line breaks.
fn escape_unprintable(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                out.push_str(&format!("\\u{:04x}", u32::from(c)));
            }
            _ => out.push(c),
        }
    }
    out
}

/// The form of a value that fits on its key's line, if it has one.
fn inline(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(block_string(text)),
        Value::Object(entries) => entries.is_empty().then(|| "{}".to_owned()),
        Value::Array(items) => {
            let words: Option<Vec<String>> = items.iter().map(|item| item.as_str().map(string)).collect();
            words.map(|words| format!("[{}]", words.join(", "))).filter(|line| line.len() <= 60)
        }
        other => Some(other.to_string()),
    }
}

fn fits_literal_block(text: &str) -> bool {
    text.ends_with('\n')
        && !text.ends_with("\n\n")
        && !text.starts_with([' ', '\n'])
        && !text.contains(" \n")
        && text.chars().all(|c| matches!(c, '\n' | ' '..='~') || crate::config::variables::is_placeholder(c))
}

/// Writes from the current position; later lines are indented by `indent`.
fn write_collection(out: &mut String, value: &Value, indent: usize) {
    let mut margins = std::iter::once(String::new()).chain(std::iter::repeat(" ".repeat(indent)));
    let mut start_line = |out: &mut String| out.extend(margins.next());
    match value {
        Value::Object(entries) => {
            for (key, value) in entries {
                start_line(out);
                out.push_str(&string(key));
                out.push(':');
                let nested = if value.is_array() { indent } else { indent + 2 };
                write_value(out, value, nested, &format!("\n{}", " ".repeat(nested)));
            }
        }
        Value::Array(items) => {
            for item in items {
                start_line(out);
                out.push('-');
                write_value(out, item, indent + 2, " ");
            }
        }
        other => write_value(out, other, indent, ""),
    }
}

fn write_value(out: &mut String, value: &Value, indent: usize, before_collection: &str) {
    if let Some(text) = value.as_str().filter(|text| fits_literal_block(text)) {
        out.push_str(" |\n");
        out.push_str(&indented(text, indent));
    } else if let Some(line) = inline(value) {
        out.push_str(&format!(" {line}\n"));
    } else {
        out.push_str(before_collection);
        write_collection(out, value, indent);
    }
}

/// Indents every line that is not empty.
pub fn indented(text: &str, indent: usize) -> String {
    let margin = " ".repeat(indent);
    text.split_inclusive('\n').flat_map(|line| [if line == "\n" { "" } else { &margin }, line]).collect()
}
