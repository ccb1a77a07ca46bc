use serde::Deserialize;
use serde_json::Value;

use crate::{Node, Tree, emit::indented};

const SAMPLES: [&str; 2] = [include_str!("samples/definition.yaml"), include_str!("samples/styles.yaml")];

#[test]
fn the_values_are_those_that_another_reader_finds() {
    let nested = format!("data:\n  copy: |-\n{}\n---\n# a\nb: &c d\ne: *c\n--- [f]\n", indented(SAMPLES[0], 4));
    for text in SAMPLES.map(str::to_owned).into_iter().chain([nested]) {
        for text in [text.replace('\n', "\r\n"), text] {
            let own: Vec<Value> = Tree::parse("a.yaml", text.clone()).unwrap().roots().map(Node::to_value).collect();
            let other = serde_yaml::Deserializer::from_str(&text).map(|document| Value::deserialize(document).unwrap());
            assert_eq!(own, other.collect::<Vec<_>>());
        }
    }
}

#[test]
fn a_fault_deep_in_a_document_is_refused() {
    let deep = (0..250).map(|level| format!("{:level$}a:\n", "")).collect::<String>() + &" ".repeat(250) + "a";
    let long_key = format!("{}: a", "a".repeat(2000));
    for fault in ["a: {{ .b }}", "a: \"b", "a: b: c", "a:\n\tb: c", "a: \x1b", "a: |\n  \0", &deep, &long_key] {
        let text = format!("versions:\n- schema:\n{}\n", indented(fault, 4));
        assert!(Tree::parse("a.yaml", text).is_err(), "{fault}");
    }
}

#[test]
fn lone_dashes_are_read_however_many_there_are_and_text_around_them_stays() {
    let text = format!("a: 'Q [x, -]'\nb: |\n  Q -, Q\n  [-]\nc: [{}Q]\n", "-, ".repeat(50_000));
    let value = Tree::parse("a.yaml", text).unwrap().roots().next().unwrap().to_value();
    assert_eq!((&value["a"], &value["b"]), (&"Q [x, -]".into(), &"Q -, Q\n[-]\n".into()));
    assert_eq!((&value["c"][49_999], &value["c"][50_000]), (&"-".into(), &"Q".into()));
}
