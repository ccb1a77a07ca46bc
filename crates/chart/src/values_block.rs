//! The commented `teardown:` block that `init` adds to a chart's values.yaml.

use serde_json::{Value, json};
use yaml::Tree;

pub const VALUES_PATH: &str = "values.yaml";

const BLOCK: &str = include_str!("values_block.yaml");

#[derive(Debug, PartialEq, Eq)]
pub enum BlockInsertion {
    /// The file's new content.
    Added(Vec<u8>),
    /// The file already has the key `teardown`, if only in a comment.
    AlreadyThere,
    /// Uncommenting the block would break the file, as when the file is `{}` or JSON.
    DoesNotFit,
}

/// Adds the block to the content of a values.yaml, which is empty if the file does not exist. Every byte stays.
pub fn insert(values: &[u8]) -> BlockInsertion {
    let Ok((text, encoding)) = yaml::decode(VALUES_PATH, values.to_vec()) else { return BlockInsertion::DoesNotFit };
    if mentions_the_key(&text) {
        return BlockInsertion::AlreadyThere;
    }
    let Some(before) = parse(&text) else { return BlockInsertion::DoesNotFit };
    let newline = yaml::newline_of(&text);
    let commented = BLOCK.replace("\r\n", "\n").replace('\n', newline);
    let uncommented = commented.replace("\n# ", "\n");

    let line_end = if text.is_empty() || text.ends_with('\n') { "" } else { newline };
    let gap = if text.is_empty() || text.ends_with(&newline.repeat(2)) { "" } else { newline };
    let at_end = |block: &str| [&text, line_end, gap, block].concat();
    // If the file ends in a block scalar, even a line break after it can change that scalar's value.
    let at_start = |block: &str| [block, newline, &text].concat();
    let placements: [&dyn Fn(&str) -> String; 2] = [&at_end, &at_start];
    for place in placements {
        let adds_only_the_key = parse(&place(&uncommented)).is_some_and(|mut after| {
            after.as_object_mut().and_then(|keys| keys.remove("teardown")).is_some() && after == before
        });
        if adds_only_the_key && parse(&place(&commented)).as_ref() == Some(&before) {
            return BlockInsertion::Added(encoding.encode(&place(&commented)));
        }
    }
    BlockInsertion::DoesNotFit
}

fn mentions_the_key(text: &str) -> bool {
    text.match_indices("teardown").any(|(start, key)| {
        let ends_a_longer_word = text[..start].ends_with(|c: char| c.is_alphanumeric() || matches!(c, '-' | '_'));
        !ends_a_longer_word && text[start + key.len()..].trim_start_matches(['"', '\'', ' ']).starts_with(':')
    })
}

/// `None` unless the text is at most one YAML document.
fn parse(text: &str) -> Option<Value> {
    let tree = Tree::parse(VALUES_PATH, text.to_owned()).ok()?;
    match tree.roots().collect::<Vec<_>>()[..] {
        [] => Some(json!({})),
        [root] => Some(root.to_value()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_block_is_added_once_and_every_byte_stays() {
        let with_crlf = BLOCK.replace('\n', "\r\n");
        for (old, new) in [
            ("", BLOCK.to_owned()),
            ("a: 1\n", format!("a: 1\n\n{BLOCK}")),
            ("a: 1\n\n", format!("a: 1\n\n{BLOCK}")),
            ("---\na: 1", format!("---\na: 1\n\n{BLOCK}")),
            ("# see krm-teardown: x", format!("# see krm-teardown: x\n\n{BLOCK}")),
            ("\u{feff}a: 1\r\nb: 2", format!("\u{feff}a: 1\r\nb: 2\r\n\r\n{with_crlf}")),
            ("a: |\n  text", format!("{BLOCK}\na: |\n  text")),
            ("a: |+\n  text\n", format!("{BLOCK}\na: |+\n  text\n")),
        ] {
            assert_eq!(insert(old.as_bytes()), BlockInsertion::Added(new.clone().into_bytes()), "{old:?}");
            assert_eq!(insert(new.as_bytes()), BlockInsertion::AlreadyThere);
        }
    }

    #[test]
    fn a_file_that_has_the_key_or_cannot_take_it_is_left_alone() {
        for old in ["teardown: {}", "# teardown:\n", "\"teardown\" : {}"] {
            assert_eq!(insert(old.as_bytes()), BlockInsertion::AlreadyThere, "{old:?}");
        }
        for old in ["{}\n", "{\"a\": 1}", "  a: 1\n", "a: 1\n---\nb: 2\n", "a: ["] {
            assert_eq!(insert(old.as_bytes()), BlockInsertion::DoesNotFit, "{old:?}");
        }
    }
}
