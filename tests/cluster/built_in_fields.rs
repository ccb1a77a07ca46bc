//! The table of the built-in kinds' fields is what the API server publishes. `SNAPSHOTS=overwrite` rewrites it.

use std::collections::BTreeMap;

use kube::types::{Origin, Types};
use serde_json::{Map, Value};

use crate::{
    harness::Plane,
    support::{items, repository, text},
};

/// The server's schemas, and the line of the table for each that a known kind leads to.
struct Table {
    schemas: Map<String, Value>,
    lines: BTreeMap<String, String>,
}

impl Table {
    /// A kind goes by its API version and name. Any other type goes by the shortest end of its name that is unique.
    fn name_of(&self, id: &str) -> String {
        if let [of] = items(&self.schemas[id]["x-kubernetes-group-version-kind"]) {
            let name = format!("{}/{}/{}", text(&of["group"]), text(&of["version"]), text(&of["kind"]));
            return name.trim_start_matches('/').to_owned();
        }
        let mut ends = id.rmatch_indices('.').map(|(dot, _)| &id[dot..]);
        let unique = ends.find(|end| self.schemas.keys().filter(|other| other.ends_with(end)).count() == 1);
        unique.unwrap()[1..].to_owned()
    }

    fn shape(&mut self, schema: &Value) -> String {
        if let Some(reference) = schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str()) {
            return self.add(reference.rsplit('/').next().unwrap());
        }
        match text(&schema["type"]) {
            "array" => format!("[{}", self.shape(&schema["items"])),
            "object" if schema["additionalProperties"].is_object() => {
                format!("{{{}", self.shape(&schema["additionalProperties"]))
            }
            "object" => "?".to_owned(),
            "" if !schema["oneOf"].is_array() => "?".to_owned(),
            _ => String::new(),
        }
    }

    fn add(&mut self, id: &str) -> String {
        let schema = self.schemas[id].clone();
        let Some(properties) = schema["properties"].as_object() else { return self.shape(&schema) };
        let name = self.name_of(id);
        if !self.lines.contains_key(&name) {
            self.lines.insert(name.clone(), String::new());
            let field =
                |(field, own): (&String, _)| format!(" {field}:{}", self.shape(own)).trim_end_matches(':').to_owned();
            let line = properties.iter().map(field).collect();
            self.lines.insert(name.clone(), line);
        }
        name
    }
}

#[test]
fn the_table_agrees_with_the_api_server() {
    let (plane, types) = (Plane::shared(), Types::default());
    let is_built_in = |group: &str| types.all().any(|of| of.origin == Origin::BuiltIn && of.group == group);
    let mut table = Table { schemas: Map::new(), lines: BTreeMap::new() };
    for path in plane.api.get("/openapi/v3").unwrap()["paths"].as_object().unwrap().keys() {
        match path.split('/').collect::<Vec<_>>()[..] {
            ["api", _] => {}
            ["apis", group, _] if is_built_in(group) => {}
            _ => continue,
        }
        let document = plane.api.get(&format!("/openapi/v3/{path}")).unwrap();
        table.schemas.extend(document["components"]["schemas"].as_object().unwrap().clone());
    }
    for (id, schema) in table.schemas.clone() {
        if let [of] = items(&schema["x-kubernetes-group-version-kind"])
            && types.find(text(&of["group"]), text(&of["kind"])).is_some()
        {
            table.add(&id);
        }
    }
    let fresh: String = table.lines.iter().map(|(name, fields)| format!("{name}{fields}\n")).collect();
    let path = repository("crates/kube/src/fields.txt");
    if std::env::var("SNAPSHOTS").is_ok_and(|mode| mode == "overwrite") {
        std::fs::write(&path, &fresh).unwrap();
    }
    assert!(std::fs::read_to_string(&path).unwrap() == fresh, "run this test with SNAPSHOTS=overwrite");
}
