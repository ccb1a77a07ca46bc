//! Which chart's `.Values` and `.Chart` a helper must be given.
//!
//! All charts of a release share one set of helper names, so a chart can call its subchart's helper with its own dot. The
//! helper then prints the parent's name instead of the one that the subchart's objects have.

use std::collections::BTreeSet;

use anyhow::bail;
use spec::config::{Condition, Expression, Teardown, variables::Variables};

use crate::{Files, template::go};

/// The names or aliases that lead from the chart down to one of its subcharts.
type SubchartPath = Vec<String>;

/// An operand with the dot of the subchart whose helper this is. `None` if the chart's own dot is the right one.
pub fn subchart_dot(files: &Files, helper: &str) -> Option<String> {
    let keys: Vec<String> = owners(files, helper).first()?.iter().map(go::string).collect();
    Some(format!("(index .Subcharts {})", keys.join(" \"Subcharts\" ")))
}

/// A pipeline that prints `$(fullname)`.
pub fn include_fullname(files: &Files) -> String {
    let helper = files.fullname_helper();
    format!("include {} {}", go::string(&helper), subchart_dot(files, &helper).as_deref().unwrap_or("."))
}

/// Fails if the config uses a helper whose chart cannot be told.
pub fn check(config: &Teardown<'_>, variables: &Variables, files: &Files) -> anyhow::Result<()> {
    for variable in used_variables(variables) {
        let helper = match &variable {
            Expression::Include(name) => name.clone(),
            Expression::Fullname => files.fullname_helper(),
            _ => continue,
        };
        let step = config.all_steps().map(|step| step.node).find(|keys| keys.mentions(&variable.to_string()));
        let place = step.unwrap_or(config.node);
        if !files.has_helper(&helper) && files.lacks_dependency("") {
            let message = format!(
                "{variable} may be a helper of a dependency that is not in charts/; run `helm dependency build` first"
            );
            // Passed on as text, since `lint` takes an error with a position for a fault of the config.
            bail!("{}", place.error(message));
        }
        if let [first, second, ..] = &owners(files, &helper)[..] {
            let (first, second) = (first.join("/"), second.join("/"));
            let message = format!(
                "{variable} is a helper of both the subcharts {first} and {second}. Use a helper of this chart's own that \
                 picks one, as in `include {helper:?} {}`",
                subchart_dot(files, &helper).unwrap_or_default()
            );
            return Err(place.error(message).into());
        }
    }
    Ok(())
}

/// The variables in the config's conditions and texts, once it has been resolved.
pub fn used_variables(variables: &Variables) -> BTreeSet<Expression> {
    let checks = variables.deferred.borrow();
    let switches = checks.keys().flat_map(Condition::parts).filter_map(Condition::switch);
    switches
        .chain(checks.values().flatten().flat_map(|(text, _)| text.expressions()))
        .map(Expression::source)
        .cloned()
        .collect()
}

/// The subcharts that define the helper, once for each alias. Empty if it is the chart's own, or a library's.
fn owners(files: &Files, helper: &str) -> Vec<SubchartPath> {
    let mut found = Vec::new();
    // Helm lets the chart's definition override a subchart's.
    if files.defines_helper("", helper) {
        return found;
    }
    for folder in files.chart_folders().into_iter().filter(|folder| files.defines_helper(folder, helper)) {
        if files.only_lends_helpers(folder) {
            return Vec::new();
        }
        found.extend(paths_to(files, folder));
    }
    found
}

fn paths_to(files: &Files, folder: &str) -> Vec<SubchartPath> {
    let parents = files.chart_folders().into_iter().filter(|other| *other != folder && folder.starts_with(other));
    let Some(parent) = parents.max_by_key(|parent| parent.len()) else { return vec![Vec::new()] };
    let mut paths = Vec::new();
    for start in paths_to(files, parent) {
        paths.extend(files.names_in_parent(parent, folder).into_iter().map(|name| [&start[..], &[name]].concat()));
    }
    paths
}
