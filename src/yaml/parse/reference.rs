//! In unit tests and under the fuzzer, every text is also read by the parser alone, and must come out the same.

use super::{Read, events, read_documents, skim::SCHEMA_KEY};
use crate::yaml::{Node, Tree};

pub fn assert_reads_as_the_parser_alone(text: &str) {
    let alone: Read = |builder, text, start| events::read(builder, text, start..text.len(), 0);
    let [quick, alone] = [read_documents, alone].map(|read| {
        Tree::parse_with(read, "", text.to_owned()).map(|tree| outline(&tree)).map_err(|error| error.to_string())
    });
    match (&quick, &alone) {
        (Ok(quick), Ok(alone)) => {
            quick.iter().zip(alone).for_each(|(quick, alone)| assert_eq!(quick, alone, "in {text:?}"));
            assert_eq!(quick.len(), alone.len(), "in {text:?}");
        }
        _ => assert_eq!(quick.err(), alone.err(), "in {text:?}"),
    }
}

fn outline(tree: &Tree) -> Vec<String> {
    let mut lines: Vec<String> = tree.documents.iter().map(|document| format!("--- {}", document.start)).collect();
    tree.roots().for_each(|root| describe(root, false, &mut lines));
    lines
}

fn describe(node: Node<'_>, is_schema: bool, lines: &mut Vec<String>) {
    let shape = (node.is_mapping(), node.is_sequence(), node.is_flow(), node.style(), node.is_shared());
    lines.push(format!("{:?} {shape:?} {:?}", node.span(), node.text()));
    if is_schema {
        return lines.push(node.to_value().to_string());
    }
    let mut follows_schema_key = false;
    for child in node.children() {
        describe(child, follows_schema_key, lines);
        follows_schema_key = child.str() == SCHEMA_KEY;
    }
}
