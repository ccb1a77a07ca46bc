//! The JSON Schema of both config kinds, made from the types.

use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use super::{API_VERSION, janitor, step::Options, teardown};
use crate::generate::steps::{self, StepKind};

pub fn schema() -> Value {
    // Draft 7 is the newest that editors' YAML support reads in full.
    let mut generator = SchemaSettings::draft07().into_generator();
    let kinds =
        [kind::<teardown::Spec>("Teardown", &mut generator), kind::<janitor::Spec>("ReleaseJanitor", &mut generator)];
    let options = Options::json_schema(&mut generator).to_value();
    let mut definitions = generator.take_definitions(true);
    definitions.insert("Step".to_owned(), step(&options["properties"]));
    for (_, definition) in definitions.iter_mut().filter(|(name, _)| name.starts_with("io.k8s.")) {
        match_the_reader(definition);
    }
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "krm-teardown config",
        "description": "A Teardown or a ReleaseJanitor.",
        "oneOf": kinds,
        "definitions": definitions,
    })
}

fn kind<Spec: JsonSchema>(name: &str, generator: &mut SchemaGenerator) -> Value {
    json!({
        "type": "object",
        "required": ["apiVersion", "kind", "metadata"],
        "additionalProperties": false,
        "properties": {
            "apiVersion": {"description": "The version of this format.", "const": API_VERSION},
            "kind": {"description": "The kind of config.", "const": name},
            "metadata": {
                "description": "The config's name, which marks its output.",
                "type": "object",
                "required": ["name"],
                "properties": {"name": {"description": "A DNS name.", "type": "string"}},
            },
            "spec": {"description": "What to generate.", "allOf": [generator.subschema_for::<Spec>()]},
        },
    })
}

fn step(options: &Value) -> Value {
    let of_kind = |kind: &&StepKind| {
        let keys: Map<String, Value> =
            kind.keys().into_iter().map(|key| (key.to_owned(), options[key].clone())).collect();
        (
            kind.name.to_owned(),
            json!({"description": kind.summary, "type": ["object", "null"], "additionalProperties": false, "properties": keys}),
        )
    };
    let steps: Map<String, Value> = steps::ALL.iter().map(of_kind).collect();
    json!({
        "description": "One step: its name, and its keys below that.",
        "anyOf": [
            {"type": "object", "minProperties": 1, "maxProperties": 1, "additionalProperties": false, "properties": steps},
            {"const": steps::DELETE_HOOK_LEFTOVERS.name},
        ],
    })
}

/// The reader refuses unknown keys in Kubernetes' types too, and takes a quantity as a number.
fn match_the_reader(definition: &mut Value) {
    if definition["properties"].is_object() {
        definition["additionalProperties"] = false.into();
    } else if definition["type"] == "string" {
        definition["type"] = json!(["string", "number"]);
    }
}
