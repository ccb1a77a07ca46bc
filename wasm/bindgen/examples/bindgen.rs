//! wasm-bindgen's command, at the version in Cargo.lock: `bindgen MODULE FOLDER`.
//!
//! It is an example so that the repository has one binary, and `cargo install --git` needs no package name.

use std::{env, error::Error};

fn main() -> Result<(), Box<dyn Error>> {
    let [module, folder] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: bindgen MODULE FOLDER".into());
    };
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    bindgen
        .input_path(module)
        .out_name("core")
        .web(true)?
        .typescript(true)
        .remove_name_section(true)
        .omit_default_module_path(false);
    Ok(bindgen.generate(folder)?)
}
