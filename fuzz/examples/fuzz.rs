//! The targets of `fuzz/run.sh`, chosen by `FUZZ_TARGET`.

#![no_main]

use std::sync::LazyLock;

use krm_teardown::{render, run_function};
use serde_json::json;

const HOOK: &str = include_str!("../../crates/lint/src/rules/correct_hook.yaml");
const CONFIG: &str = include_str!("../../testdata/tenant-cluster/teardown.yaml");
const FIX_ALL: &str =
    "{apiVersion: krm-teardown.dev/v1alpha1, kind: Teardown, metadata: {name: a}, spec: {existingHooks: fixAll}}";

static TARGET: LazyLock<String> = LazyLock::new(|| std::env::var("FUZZ_TARGET").unwrap_or_default());

/// What can be read can be transformed, and a second run changes nothing.
fn assert_settles(manifests: &str, config: &str) {
    let first = render(manifests, Some(config), None, None);
    let is_readable = || render(manifests, Some(&FIX_ALL.replace("fixAll", "ignore")), None, None).exit_code == 0;
    if first.exit_code == 0 {
        let second = render(&first.output, Some(config), None, None);
        assert!(second.output == first.output, "{}", second.messages);
    } else {
        assert!(config != FIX_ALL || !is_readable(), "{}", first.messages);
    }
}

fn with_command(command: &serde_json::Value) -> String {
    format!("{}command: {command}\n", HOOK.split("command:").next().unwrap_or(HOOK))
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    match TARGET.as_str() {
        "yaml" => {
            run_function(text);
            render("", Some(text), None, None);
            assert_settles(text, CONFIG);
        }
        "kubectl" => assert_settles(&with_command(&["kubectl"].into_iter().chain(text.split(' ')).collect()), FIX_ALL),
        "shell" => assert_settles(&with_command(&json!(["sh", "-c", text])), FIX_ALL),
        "fixer" => assert_settles(text, FIX_ALL),
        other => panic!("unknown FUZZ_TARGET {other:?}"),
    }
});
