//! The line that fails the install if the post-delete Job's existing ServiceAccount is deleted with the release.
//!
//! A template cannot list the chart's other templates, so this names those that may hold a ServiceAccount. It reads no
//! subchart, since the line must be the same whether or not the dependencies have been fetched.

use std::borrow::Cow;

use kube::helm::Event;
use spec::{
    config::{Teardown, teardown::AppliedBy},
    plan::Plan,
};

use super::go;
use crate::{Files, is_generated};

/// Empty if there is nothing to check.
pub fn check(plan: &Plan, config: &Teardown<'_>, files: &Files) -> String {
    let Some(job) = plan.jobs.iter().find(|job| job.event == Event::PostDelete) else { return String::new() };
    let paths = templates_with_accounts(files);
    // `destroy` heeds more keep marks than the template knows, and checks the account itself.
    if paths.is_empty() || config.spec.applied_by == Some(AppliedBy::Kubectl) {
        return String::new();
    }
    let arguments = std::iter::once("$teardown".to_owned()).chain(paths.into_iter().map(go::string));
    go::only_if(&job.when(), &plan.when(), go::include("checkAccount", go::list(arguments)))
}

/// The paths, below `templates/`, of the files that Helm renders to objects and that may hold a ServiceAccount.
fn templates_with_accounts(files: &Files) -> Vec<&str> {
    let templates: Vec<(&str, Cow<'_, str>)> = (files.for_helm())
        .filter_map(|(path, file)| Some((path.strip_prefix("templates/")?, String::from_utf8_lossy(&file.bytes))))
        .filter(|(_, text)| !is_generated(text))
        .collect();
    let helpers = helpers_with_accounts(templates.iter().flat_map(|(_, text)| helpers_in(text)).collect());
    let holds_account = |(path, text): &&(&str, Cow<'_, str>)| {
        // A file that only calls a library chart's helper is known by its name.
        let is_named_so = path.to_lowercase().replace(['-', '_'], "").contains("serviceaccount");
        is_rendered(path) && (is_named_so || prints_account(text, &helpers))
    };
    templates.iter().filter(holds_account).map(|(path, _)| *path).collect()
}

fn is_rendered(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    !name.starts_with(['_', '.']) && !name.ends_with("NOTES.txt")
}

/// Each helper's name, and the text from there to the next helper.
fn helpers_in(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("define \"").skip(1).filter_map(|rest| rest.split_once('"'))
}

/// The names of those of `helpers` that print a ServiceAccount, themselves or through other helpers.
fn helpers_with_accounts<'t>(mut helpers: Vec<(&'t str, &'t str)>) -> Vec<&'t str> {
    let mut found = Vec::new();
    while let Some(position) = helpers.iter().position(|(_, text)| prints_account(text, &found)) {
        found.push(helpers.swap_remove(position).0);
    }
    found
}

/// Whether `text` spells out a ServiceAccount, or names one of `helpers`. A binding's subject has no `apiVersion`.
fn prints_account(text: &str, helpers: &[&str]) -> bool {
    let bare = text.replace([' ', '"', '\''], "");
    (bare.contains("kind:ServiceAccount") && bare.contains("apiVersion:v1"))
        || helpers.iter().any(|name| text.contains(&format!("\"{name}\"")))
}
