//! The module that kpt loads. kpt speaks Go's `syscall/js` convention, not WASI or wasm-bindgen.

#![cfg(target_family = "wasm")]

mod js;

use js::Value;

/// kpt calls the second entry point only if the first one's result does not look like a ResourceList. Both give the
/// same result.
const ENTRY_POINTS: [&str; 2] = ["processResourceList", "processResourceListErrors"];

#[unsafe(no_mangle)]
extern "C" fn run(_argc: u32, _argv: u32) {
    for name in ENTRY_POINTS {
        Value::GLOBAL.set(name, Value::GO.call("_makeFuncWrapper", Value::number(1.0)));
    }
}

/// The host calls this whenever JavaScript calls one of the entry points.
#[unsafe(no_mangle)]
extern "C" fn resume() {
    let event = Value::GO.get("_pendingEvent");
    let outcome = krm::run_function(event.get("args").index(0).to_text().into());
    event.set("result", Value::string(&outcome.output));
    let process = Value::GLOBAL.get("process");
    if !outcome.messages.is_empty() {
        process.get("stderr").call("write", Value::string(&outcome.messages));
    }
    if outcome.exit_code != 0 {
        process.set("exitCode", Value::number(outcome.exit_code.into()));
    }
}
