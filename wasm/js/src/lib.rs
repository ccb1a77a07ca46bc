//! The library and the command line, for JavaScript. `package/` wraps these exports.

#![cfg(target_family = "wasm")]

mod host;

use krm_teardown::Outcome;
use serde_json::json;
use wasm_bindgen::prelude::wasm_bindgen;

/// As JSON, so that JavaScript gets a plain object with nothing to free.
fn to_json(outcome: Outcome) -> String {
    json!({"output": outcome.output, "messages": outcome.messages, "exitCode": outcome.exit_code}).to_string()
}

#[wasm_bindgen(js_name = runFunction)]
pub fn run_function(resource_list: &str) -> String {
    to_json(krm_teardown::run_function(resource_list))
}

#[wasm_bindgen]
pub fn render(manifests: &str, config: Option<String>, release: Option<String>, namespace: Option<String>) -> String {
    to_json(krm_teardown::render(manifests, config.as_deref(), release.as_deref(), namespace.as_deref()))
}

#[wasm_bindgen(js_name = runCommand)]
pub fn run_command(arguments: Vec<String>, host: &host::NodeHost) -> u8 {
    krm_teardown::cli::run(arguments, host)
}
