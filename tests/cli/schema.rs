//! The JSON Schema, and the configs that the docs show.

use std::fs;

use serde_json::Value;

use crate::{
    examples,
    manual::pages,
    support::{Folder, Run, documents, teardown},
};

pub fn schema() -> Value {
    serde_json::from_str(&Folder::new().cli("schema").run().ok()).unwrap()
}

fn validator() -> impl Fn(&str) -> Result<(), String> {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:config", schema()).unwrap();
    let index = compiler.compile("urn:config", &mut schemas).unwrap();
    move |config| schemas.validate(&documents(config)[0], index).map_err(|error| format!("{error:#}"))
}

#[test]
fn every_example_validates_and_a_misspelt_key_does_not() {
    let validate = validator();
    for example in examples() {
        assert_eq!(validate(&fs::read_to_string(example.join("teardown.yaml")).unwrap()), Ok(()), "{example:?}");
    }
    let good = "pod: {imagePullSecrets: [a, {name: b}], resources: {limits: {cpu: 1}}}\npreDelete:\npostDelete: [deleteHookLeftovers]";
    assert_eq!(validate(&teardown(good)), Ok(()));
    for bad in [
        "timeout: soon",
        "pod: {securityContext: {runAsUsr: 1}}",
        "preDelete: [{purgeFlux: {all: true}}]",
        "preDelete: [{delet: {}}]",
    ] {
        assert!(validate(&teardown(bad)).is_err(), "{bad}");
    }
}

#[test]
fn every_key_has_a_description() {
    fn check(schema: &Value) {
        for (key, property) in schema["properties"].as_object().into_iter().flatten() {
            assert!(property["description"].is_string(), "{key}");
        }
        let children = schema
            .as_object()
            .into_iter()
            .flat_map(|entries| entries.values())
            .chain(schema.as_array().into_iter().flatten());
        children.for_each(check);
    }
    check(&schema());
}

#[test]
fn the_whole_configs_in_the_docs_load() {
    let text: String = pages().iter().map(|page| fs::read_to_string(page).unwrap()).collect();
    let blocks = text.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next());
    let configs: Vec<&str> = blocks
        .filter(|block| block.starts_with("apiVersion: krm-teardown.dev") && block.contains("\nspec:\n"))
        .collect();
    assert!(configs.len() > 1);
    for config in configs {
        assert_eq!(validator()(config), Ok(()));
        assert_eq!(krm_teardown::render("", Some(config), None, None).messages, "", "{config}");
    }
}
