//! Writes values as YAML that means the same under YAML 1.1 (kubectl) and 1.2.

use serde_json::Value;

use crate::lines::line_start;

/// A mapping that would make a line longer than this is written as a block.
const MAX_LINE_LENGTH: usize = 120;
const MAX_INLINE_LIST_LENGTH: usize = 60;

/// A block mapping or sequence, with a final line break, to be put into a user's own text. Its entries are blocks too.
pub fn block(value: &Value) -> String {
    let mut out = String::new();
    Layout::of(value).write_collection(&mut out, 0, false);
    out
}

/// A whole document, in which a short mapping takes one line.
pub fn document(value: &Value) -> String {
    let mut out = String::new();
    Layout::of(value).write_collection(&mut out, 0, true);
    out
}

/// A value whose scalars are already spelt, and which only has to be laid out in lines.
enum Layout {
    /// A scalar's spelling in block style, and in flow style.
    Scalar {
        in_block: String,
        in_flow: String,
    },
    /// The lines of a literal block scalar.
    Lines(String),
    List(Vec<Layout>),
    Map(Vec<(String, Layout)>),
}

/// JSON, which is also YAML's flow style.
pub fn json(value: &Value) -> String {
    escape_unprintable(&format!("{value:#}"))
}

pub fn quoted(text: &str) -> String {
    escape_unprintable(&Value::from(text).to_string())
}

/// Unquoted where no reader could take `text` for anything but that string, in block or flow style.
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

fn fits_literal_block(text: &str) -> bool {
    text.ends_with('\n')
        && !text.ends_with("\n\n")
        && !text.starts_with([' ', '\n'])
        && !text.contains(" \n")
        && text.chars().all(|c| matches!(c, '\n' | ' '..='~'))
}

impl Layout {
    fn of(value: &Value) -> Self {
        match value {
            Value::String(text) if fits_literal_block(text) => Self::Lines(text.clone()),
            Value::String(text) => Self::Scalar { in_block: block_string(text), in_flow: string(text) },
            Value::Array(items) => Self::List(items.iter().map(Self::of).collect()),
            Value::Object(entries) => {
                Self::Map(entries.iter().map(|(key, own)| (string(key), Self::of(own))).collect())
            }
            other => Self::Scalar { in_block: other.to_string(), in_flow: other.to_string() },
        }
    }

    /// This value in flow style. `None` if it cannot stand inside brackets.
    fn flow(&self) -> Option<String> {
        let entry = |(key, value): &(String, Self)| Some(format!("{key}: {}", value.flow()?));
        match self {
            Self::Scalar { in_flow, .. } => Some(in_flow.clone()),
            Self::Lines(_) => None,
            Self::List(items) => {
                Some(format!("[{}]", items.iter().map(Self::flow).collect::<Option<Vec<_>>>()?.join(", ")))
            }
            Self::Map(entries) => {
                Some(format!("{{{}}}", entries.iter().map(entry).collect::<Option<Vec<_>>>()?.join(", ")))
            }
        }
    }

    /// This value on the line of its key or dash, which already has `column` characters. `None` if a block reads better.
    fn inline(&self, column: usize, may_inline_maps: bool) -> Option<String> {
        let fits = |line: &String| column + line.len() < MAX_LINE_LENGTH;
        match self {
            Self::Scalar { in_block, .. } => Some(in_block.clone()),
            Self::List(items) if items.iter().all(|item| matches!(item, Self::Scalar { .. })) => {
                self.flow().filter(|line| line.len() <= MAX_INLINE_LIST_LENGTH)
            }
            Self::List(items) if may_inline_maps && items.len() == 1 => self.flow().filter(fits),
            Self::Map(entries) if entries.is_empty() => self.flow(),
            Self::Map(_) if may_inline_maps => self.flow().filter(fits),
            _ => None,
        }
    }

    /// Writes from the current position; later lines are indented by `indent`.
    fn write_collection(&self, out: &mut String, indent: usize, may_inline_maps: bool) {
        let mut margins = std::iter::once(String::new()).chain(std::iter::repeat(" ".repeat(indent)));
        let mut start_line =
            |out: &mut String, start: &str| out.extend([margins.next().unwrap_or_default().as_str(), start]);
        match self {
            Self::Map(entries) => {
                for (key, value) in entries {
                    start_line(out, &format!("{key}:"));
                    let nested = if matches!(value, Self::List(_)) { indent } else { indent + 2 };
                    value.write_value(out, nested, may_inline_maps, &format!("\n{}", " ".repeat(nested)));
                }
            }
            Self::List(items) => {
                for item in items {
                    start_line(out, "-");
                    item.write_value(out, indent + 2, may_inline_maps, " ");
                }
            }
            other => other.write_value(out, indent, may_inline_maps, ""),
        }
    }

    fn write_value(&self, out: &mut String, indent: usize, may_inline_maps: bool, before_collection: &str) {
        if let Self::Lines(text) = self {
            out.push_str(" |\n");
            out.push_str(&indented(text, indent));
        } else if let Some(line) = self.inline(out.len() - line_start(out, out.len()), may_inline_maps) {
            out.push_str(&format!(" {line}\n"));
        } else {
            out.push_str(before_collection);
            self.write_collection(out, indent, true);
        }
    }
}

/// Indents every line that is not empty.
pub fn indented(text: &str, indent: usize) -> String {
    let margin = " ".repeat(indent);
    text.split_inclusive('\n').flat_map(|line| [if line == "\n" { "" } else { &margin }, line]).collect()
}
