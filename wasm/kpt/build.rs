fn main() {
    if std::env::var("CARGO_CFG_TARGET_FAMILY").is_ok_and(|family| family == "wasm") {
        // The shell parser recurses deeply.
        println!("cargo::rustc-link-arg-cdylib=-zstack-size=4194304");
        // kpt looks for the memory under the name that Go gives it.
        println!("cargo::rustc-link-arg-cdylib=--export-memory=mem");
    }
}
