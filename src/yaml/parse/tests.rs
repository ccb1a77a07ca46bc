//! `Tree::parse` compares itself with the parser alone in each of these.

use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

use super::{block::read_document, build::Builder};
use crate::yaml::{Tree, emit::indented};

const DEFINITION: &str = include_str!("samples/definition.yaml");
const HANDED_OVER: &str = include_str!("samples/handed_over.yaml");

fn definition(schema: &str) -> String {
    format!("versions:\n- schema:\n    openAPIV3Schema:\n{}\n", indented(schema, 6))
}

fn parse(text: &str) -> Option<Tree> {
    Tree::parse("a.yaml", text.to_owned()).ok()
}

fn is_passed_over(text: &str) -> bool {
    parse(text).is_some_and(|tree| {
        let schema = tree.roots().last().unwrap().get("versions").item(0).at("schema.openAPIV3Schema");
        schema.is_mapping() && schema.entries().is_empty()
    })
}

#[test]
fn usual_documents_are_read_the_quick_way() {
    for text in [DEFINITION.to_owned(), HANDED_OVER.to_owned(), format!("--- # a\n{}\n", indented(HANDED_OVER, 2))] {
        for text in [text.replace('\n', "\r\n"), text] {
            assert_eq!(read_document(&mut Builder::default(), &text, 0), Some(text.len()), "{text}");
            assert!(parse(&text).is_some());
        }
    }
}

#[test]
fn a_generated_schema_is_passed_over() {
    let text = DEFINITION.to_owned();
    let after_odd_documents = format!("Pulled: a\n# b\n---\n---\nc: &d e\nf: *d\n--- [g]\n---\n{text}");
    let beside_a_copy = format!("data:\n  crd: |-\n{}\n{text}", indented(&text, 4));
    for text in [text.replace('\n', "\r\n"), after_odd_documents, beside_a_copy, text] {
        assert!(is_passed_over(&text), "{text}");
    }
}

#[test]
fn any_other_schema_is_read_or_refused() {
    let deep = (0..250).map(|level| format!("{:level$}a:\n", "")).collect::<String>() + &" ".repeat(250) + "a";
    let long_key = format!("{}: a", "a".repeat(2000));
    for schema in ["a: {{ .b }}", "a: \"b", "a: b: c", "a:\n\tb: c", "a: \x1b", "a: |\n  \0", &deep, &long_key] {
        assert!(parse(&definition(schema)).is_none(), "{schema}");
    }
    for schema in ["a: &b c", "a: |+\n  b", HANDED_OVER] {
        assert!(parse(&definition(schema)).is_some() && !is_passed_over(&definition(schema)), "{schema}");
    }
}

#[test]
fn lone_dashes_are_read_however_many_there_are_and_text_around_them_stays() {
    let text = format!("a: 'Q [x, -]'\nb: |\n  Q -, Q\n  [-]\nc: [{}Q]\n", "-, ".repeat(50_000));
    let value = Tree::parse("a.yaml", text).unwrap().roots().next().unwrap().to_value();
    assert_eq!((&value["a"], &value["b"]), (&"Q [x, -]".into(), &"Q -, Q\n[-]\n".into()));
    assert_eq!((&value["c"][49_999], &value["c"][50_000]), (&"-".into(), &"Q".into()));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_text_gives_the_parsers_tree_or_error(
        mut text in prop::sample::select(vec![DEFINITION.to_owned(), DEFINITION.replace("V3", "V4"), HANDED_OVER.to_owned()]),
        damage in prop::collection::vec(
            (
                any::<Index>(),
                0..4usize,
                r#"( |  |\n|\n {1,14}|\n---|\n\.\.\.|: |- | #|[-:#'"\\|>{}\[\],&*!?%a\t\r\x7f\u{85}\u{2028}\u{feff}é]){0,2}"#,
            ),
            1..4,
        ),
        cut in prop::option::weighted(0.2, any::<Index>()),
    ) {
        for (index, length, new) in damage {
            let start = text.floor_char_boundary(index.index(text.len()));
            text.replace_range(start..text.ceil_char_boundary(start + length), &new);
        }
        text.truncate(cut.map_or(text.len(), |index| text.floor_char_boundary(index.index(text.len()))));
        super::reference::assert_reads_as_the_parser_alone(&text);
    }
}
