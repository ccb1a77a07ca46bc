//! Where a Secret's values are, so that no report quotes them.
//!
//! A report also quotes templates, and files that do not parse. So [`masked`] goes by the text, and in doubt hides too
//! much.

use std::{borrow::Cow, ops::Range};

use yaml::{Node, line_start, next_line};

const VALUE_KEYS: [&str; 2] = ["data", "stringData"];
const OTHER_KEYS: [&str; 5] = ["apiVersion", "kind", "metadata", "type", "immutable"];
const QUOTES: [char; 3] = ['"', '\'', '\\'];

/// Whether `node` is one of the values of a Secret.
pub fn is_value(node: Node<'_>) -> bool {
    let is_in = |map: Node<'_>| {
        map.parent().is_some_and(|object| {
            object.get("kind").str() == "Secret" && VALUE_KEYS.iter().any(|key| object.get(key) == map)
        })
    };
    node.parent().is_some_and(is_in)
}

/// `text` with an asterisk for each byte of a Secret's data. Offsets and lines stay as they are.
pub fn masked(text: &str) -> Cow<'_, str> {
    let mut hidden = in_step_lists(text);
    let mut start = 0;
    // The dashes of a PEM block start no document.
    let ends = text.match_indices("\n---").map(|(end, _)| end).filter(|end| !text[*end..].starts_with("\n----"));
    for end in ends.chain([text.len()]) {
        hidden.extend(in_document(&text[start..end]).into_iter().map(|range| start + range.start..start + range.end));
        start = end;
    }
    if hidden.is_empty() {
        return text.into();
    }
    let mut bytes = text.as_bytes().to_vec();
    for range in hidden {
        for line in bytes[range].split_mut(|byte| matches!(byte, b'\n' | b'\r')) {
            line.iter_mut().skip_while(|byte| **byte == b' ').for_each(|byte| *byte = b'*');
        }
    }
    String::from_utf8_lossy(&bytes).into_owned().into()
}

/// The options with which a step list matches or patches a Secret's data.
fn in_step_lists(text: &str) -> Vec<Range<usize>> {
    let mut hidden = Vec::new();
    for (start, kind) in text.match_indices("--kind Secret ") {
        let step = text[start + kind.len()..].split("--kind ").next().unwrap_or("");
        for (offset, option) in step.match_indices("--merge ").chain(step.match_indices("--where ")) {
            let value = step[offset + option.len()..].lines().next().unwrap_or("");
            if VALUE_KEYS.iter().any(|key| value.contains(key)) {
                let start = start + kind.len() + offset + option.len();
                hidden.push(start..start + value.len());
            }
        }
    }
    hidden
}

/// The data of each map that has `kind: Secret`: a manifest, or a config's step with its `merge` and `where`.
fn in_document(text: &str) -> Vec<Range<usize>> {
    let (mut hidden, mut done) = (Vec::new(), 0);
    for (key, value) in keys(text, "kind") {
        let rest = text[value..].trim_start_matches(' ').trim_start_matches(QUOTES).strip_prefix("Secret");
        if key < done || rest.is_none_or(|rest| rest.starts_with(char::is_alphanumeric)) {
            continue;
        }
        let Range { start, end } = map_around(text, key);
        let map = &text[start..end];
        for name in VALUE_KEYS.into_iter().chain(["where"]) {
            for (key, value) in keys(map, name) {
                let rest = map[value..].trim_start_matches(' ');
                let is_flow = rest.starts_with('{') && !rest.starts_with("{{");
                let value_end = if is_flow { value + flow_length(&map[value..]) } else { block_end(map, key, name) };
                if name != "where" || map[value..value_end].contains("data.") {
                    hidden.push(start + value..start + value_end);
                }
            }
        }
        done = end;
    }
    hidden
}

/// Where each key of this name starts, and where its value does.
fn keys<'t>(text: &'t str, name: &'t str) -> impl Iterator<Item = (usize, usize)> + 't {
    text.match_indices(name).filter_map(move |(start, _)| {
        let before = text[..start].trim_end_matches(QUOTES);
        let value = text[start + name.len()..].trim_start_matches(QUOTES).trim_start_matches(' ').strip_prefix(':')?;
        let is_whole_key = before.is_empty() || before.ends_with([' ', '\t', '\n', '{', ',']);
        is_whole_key.then_some((before.len(), text.len() - value.len()))
    })
}

/// The lines of the map that has the key at `offset`, by their indentation, and the line that opens it.
fn map_around(text: &str, offset: usize) -> Range<usize> {
    let column_of = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
    let own_start = line_start(text, offset);
    let column = column_of(&text[own_start..]);
    // The dash of a list's item stands further left, so it ends the item before.
    let is_inside = |line: &&str| has_no_indentation(line) || line.len() - line.trim_start().len() >= column;
    let own_end = next_line(text, offset);
    let above: usize = text[..own_end].split_inclusive('\n').rev().take_while(is_inside).map(str::len).sum();
    let below: usize = text[own_end..].split_inclusive('\n').take_while(is_inside).map(str::len).sum();
    line_start(text, (own_end - above).saturating_sub(1))..own_end + below
}

/// Whether the line's indentation says nothing of where it belongs.
fn has_no_indentation(line: &str) -> bool {
    let content = line.trim_start();
    content.is_empty() || content.starts_with("{{") || content.starts_with('#')
}

/// The length of a map in braces. All of `text` if the map never ends.
fn flow_length(text: &str) -> usize {
    let (mut depth, mut quote, mut bytes) = (0, None, text.bytes().enumerate());
    while let Some((offset, byte)) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => drop(bytes.next()),
            (_, Some(open)) if byte == open => quote = None,
            (b'"' | b'\'', None) => quote = Some(byte),
            (b'{', None) => depth += 1,
            (b'}', None) if depth == 1 => return offset + 1,
            (b'}', None) => depth -= 1,
            _ => {}
        }
    }
    text.len()
}

/// Where the value of the key `name`, which starts at `key`, ends. A Secret's data ends only at another of the Secret's
/// keys, since a value with too little indentation is just what a parse error would quote.
fn block_end(text: &str, key: usize, name: &str) -> usize {
    let (column, mut end) = (key - line_start(text, key), next_line(text, key));
    let mut start = end;
    for line in text[end..].split_inclusive('\n') {
        let content = line.trim_start();
        let indent = line.len() - content.len();
        let word = content.split(':').next().unwrap_or("").trim_matches(QUOTES);
        let is_sibling = name == "where" || VALUE_KEYS.contains(&word) || OTHER_KEYS.contains(&word);
        start += line.len();
        if indent <= column && has_no_indentation(line) {
            continue;
        }
        if indent < column || (indent == column && is_sibling) {
            break;
        }
        end = start;
    }
    end
}

#[cfg(test)]
mod tests {
    use super::masked;

    #[test]
    fn values_are_hidden_in_every_style_and_the_rest_stays() {
        for text in [
            "kind: Secret\ndata:\n  a: hush\n  b: |\n    hüsh\n\n    hush\ntype: shown\n",
            "stringData:\r\n{{- if .Values.a }}\r\n  a: hush\r\n{{- end }}\r\nkind: 'Secret'\r\nmetadata: shown",
            "kind: Secret\nstringData:\n  a: |\n    hush\nhush: [\n---\nkind: ConfigMap\ndata: shown\n",
            "items:\n- data:\n    a: hush\n  kind: Secret\n- shown\n",
            "{kind: Secret, stringData: {a: 'hush}', b: \"\\\"}hush\",\n  c: hush}, type: shown}",
            r#"{"data":{"a":"hush"},"kind":"Secret","type":"shown"}"#,
            r#"applied: "{\"data\":{\"a\":\"hush\"},\"kind\":\"Secret\",\"type\":\"shown\"}""#,
            "kind: ConfigMap\ndata:\n  run: |\n    shown\n    kind: Secret\n    data:\n      a: hush\n",
            "- patch:\n    kind: Secret\n    where:\n      data.a: hush\n    names: shown\n    merge: {data: {a: hush}}\n",
            "step --kind Secret \\\n  --where 'data.a=hush' \\\n  --merge 'data hush'\nstep --kind Pod --merge 'data shown'",
            "kind: Secret\nstringData:\n  a: |\n-----BEGIN\nhush\n-----END\ntype: shown\n",
            "- patch: {kind: Secret, merge: {data: {a: hush}}}\n- patch: {kind: Pod, merge: {data: shown}}",
            "- patch:\n    kind: Secret\n    where: {type: shown}\n",
            "[\n  {\n    \"data\": {\n      \"a\": \"hush\"\n    },\n    \"kind\": \"Secret\"\n  },\n  {\"data\": \"shown\"}\n]",
            "kind: SecretStore\ndata: shown\n",
        ] {
            let masked = masked(text);
            assert!(masked.contains("shown") && !masked.replace("shown", "").contains("sh"), "{masked}");
            assert_eq!((masked.len(), masked.lines().count()), (text.len(), text.lines().count()));
        }
    }
}
