//! The direction of imports between the folders of `src/`.

use std::{fs, path::Path};

use crate::support::repository;

/// Each module may import only from the rows above its own.
const LAYERS: [&[&str]; 9] = [
    &["error", "words"],
    &["yaml"],
    &["kube"],
    &["config"],
    &["generate"],
    &["lint"],
    &["report"],
    &["krm", "chart"],
    &["cli"],
];

fn layer_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|modules| modules.contains(&module))
}

fn sources(path: &Path) -> Vec<(String, String)> {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|entry| sources(&entry.unwrap().path())).collect();
    }
    let is_rust = path.extension().is_some_and(|extension| extension == "rs");
    is_rust.then(|| (path.display().to_string(), fs::read_to_string(path).unwrap())).into_iter().collect()
}

/// The first name of every path that starts at `crate::`, each branch of a `{…}` too.
fn imports(source: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for rest in source.split("crate::").skip(1) {
        let mut starts = vec![usize::from(rest.starts_with('{'))];
        let mut depth = 0;
        for (offset, c) in rest.char_indices().take_while(|_| rest.starts_with('{')) {
            depth += i32::from(c == '{') - i32::from(c == '}');
            starts.extend((c == ',' && depth == 1).then_some(offset + 1));
            if depth == 0 {
                break;
            }
        }
        let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
        names.extend(starts.iter().filter_map(|start| rest[*start..].trim_start().split(|c| !is_in_name(c)).next()));
    }
    names.retain(|name| !name.is_empty());
    names
}

#[test]
fn every_form_of_import_is_seen() {
    assert_eq!(imports("use crate::{\n a::{x, y},\n b,\n};\nfn f() { crate::c::g(1, h) }"), ["a", "b", "c"]);
}

#[test]
fn each_module_imports_only_from_those_above_it() {
    for entry in fs::read_dir(repository("src")).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap();
        if matches!(module, "lib" | "main") {
            continue;
        }
        let layer = layer_of(module).unwrap_or_else(|| panic!("{module} has no place in the layout"));
        for (file, source) in sources(&path) {
            for import in imports(&source) {
                let is_allowed = import == module || layer_of(import).is_some_and(|other| other < layer);
                assert!(is_allowed, "{file} imports from {import}");
            }
        }
    }
}
