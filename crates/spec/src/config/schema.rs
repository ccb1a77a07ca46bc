//! The JSON Schema of both config kinds, made from the types.

use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use super::{
    API_VERSION, janitor,
    step::{STEP_SYNTAXES, StepSyntax},
    teardown,
};

pub fn schema() -> Value {
    // Draft 7 is the newest that editors' YAML support reads in full.
    let mut generator = SchemaSettings::draft07().into_generator();
    let kinds =
        [kind::<teardown::Spec>("Teardown", &mut generator), kind::<janitor::Spec>("ReleaseJanitor", &mut generator)];
    let step = step(&mut generator);
    let mut definitions = generator.take_definitions(true);
    definitions.insert("Step".to_owned(), step);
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

fn step(generator: &mut SchemaGenerator) -> Value {
    let schema = |form: &StepSyntax| {
        let properties = form.properties(generator);
        let keys = json!({"description": form.summary, "type": ["object", "null"], "additionalProperties": false, "properties": properties});
        (form.name.to_owned(), keys)
    };
    let steps: Map<String, Value> = STEP_SYNTAXES.iter().map(schema).collect();
    json!({
        "description": "One step: its name, and its keys below that.",
        "anyOf": [
            {"type": "object", "minProperties": 1, "maxProperties": 1, "additionalProperties": false, "properties": steps},
            {"const": "deleteHookLeftovers"},
        ],
    })
}

/// Makes the schema agree with the config reader, which refuses unknown keys in Kubernetes' types too, and accepts a
/// number as a quantity.
fn match_the_reader(definition: &mut Value) {
    if definition["properties"].is_object() {
        definition["additionalProperties"] = false.into();
    } else if definition["type"] == "string" {
        definition["type"] = json!(["string", "number"]);
    }
}
