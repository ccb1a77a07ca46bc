//! A template cannot list the chart's other templates, so a check at render time is told which may hold a kind. No
//! subchart is read, since the check's line must be the same whether or not the dependencies have been fetched.

use std::borrow::Cow;

use crate::{Files, is_generated};

/// The paths, below `templates/`, of the files that Helm renders to objects and that may hold a kind. `name` is the kind
/// in lower case. `spells_it_out` gets a text without its spaces and quotes.
pub fn kind<'f>(files: &'f Files, name: &str, spells_it_out: fn(&str) -> bool) -> Vec<&'f str> {
    let templates: Vec<(&str, Cow<'_, str>)> = (files.for_helm())
        .filter_map(|(path, file)| Some((path.strip_prefix("templates/")?, String::from_utf8_lossy(&file.bytes))))
        .filter(|(_, text)| !is_generated(text))
        .collect();
    let prints_it = |text: &str, helpers: &[&str]| {
        spells_it_out(&text.replace([' ', '"', '\''], ""))
            || helpers.iter().any(|helper| text.contains(&format!("\"{helper}\"")))
    };
    // The helpers that print the kind, themselves or through other helpers.
    let mut found = Vec::new();
    let mut helpers: Vec<(&str, &str)> = templates.iter().flat_map(|(_, text)| helpers_in(text)).collect();
    while let Some(position) = helpers.iter().position(|(_, text)| prints_it(text, &found)) {
        found.push(helpers.swap_remove(position).0);
    }
    let holds_it = |(path, text): &&(&str, Cow<'_, str>)| {
        // A file that only calls a library chart's helper is known by its name.
        let is_named_so = path.to_lowercase().replace(['-', '_'], "").contains(name);
        is_rendered(path) && (is_named_so || prints_it(text, &found))
    };
    templates.iter().filter(holds_it).map(|(path, _)| *path).collect()
}

fn is_rendered(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    !name.starts_with(['_', '.']) && !name.ends_with("NOTES.txt")
}

/// Each helper's name, and the text from there to the next helper.
fn helpers_in(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("define \"").skip(1).filter_map(|rest| rest.split_once('"'))
}
