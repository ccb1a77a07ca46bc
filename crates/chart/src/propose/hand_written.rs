//! Where a chart has delete hooks that were written by hand.

use kube::{
    Object,
    helm::{self, Hook},
};

use crate::{Files, is_generated};

/// The files with a hand-written delete hook, whether or not the given values render that hook.
pub fn files_with_hooks(files: &Files, objects: &[Object<'_>]) -> Vec<String> {
    let templates = files.files.iter().filter(|(path, _)| path.contains("templates/"));
    let texts = templates.map(|(_, file)| (file, String::from_utf8_lossy(&file.bytes)));
    let written = texts.filter(|(_, text)| !is_generated(text) && annotates_a_delete_hook(text));
    let mut found: Vec<String> = written.map(|(file, _)| file.shown.clone()).collect();
    if found.is_empty() {
        let is_hook = |object: &&Object<'_>| {
            Hook::of_any_applier(object).is_some_and(|hook| hook.events.iter().any(|event| event.ends_with("-delete")))
        };
        found.extend(objects.iter().filter(is_hook).filter(|object| !object.is_generated()).map(Object::title));
    }
    found
}

/// Whether a template's text annotates an object as a delete hook, under any values.
pub fn annotates_a_delete_hook(text: &str) -> bool {
    let mut lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let has = |line: &str, words: &[&str]| words.iter().any(|word| line.contains(word));
    lines.any(|line| {
        has(line, &[helm::HOOK, "argoproj.io/hook"])
            && has(line, &["pre-delete", "post-delete", "PreDelete", "PostDelete"])
    })
}
