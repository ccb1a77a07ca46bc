//! `render`: plain manifests in, plain manifests out.

use kube::objects;
use lint::Severity;
use serde_json::Value;
use spec::{
    config,
    config::{Config, Overrides},
};
use yaml::{Tree, edit, edit::Edit, error::Result};

use super::{Notice, Outcome, host::Host, notice, transform::transform};

pub fn render(input: &[Tree], config: Option<&Tree>, overrides: Overrides<'_>) -> Result<Outcome> {
    render_in(Host::Stream, input, config, overrides)
}

/// The same, without the warnings that hold only if another applier runs the hooks.
pub fn render_for_destroy(input: &[Tree], config: &Tree, overrides: Overrides<'_>) -> Result<Outcome> {
    render_in(Host::Destroy, input, Some(config), overrides)
}

fn render_in(host: Host, input: &[Tree], config: Option<&Tree>, overrides: Overrides<'_>) -> Result<Outcome> {
    let config = config.map(Config::from_file).transpose()?;
    let mut changes = transform(input, config.as_ref(), overrides, host)?;
    if config.is_none() {
        let unused = objects(input)?.into_iter().filter(|object| config::is_config(object.node));
        let warning = "this config is passed through as a manifest; to use it, name its file with --config";
        changes.notices.extend(unused.map(|object| Notice::new(Severity::Warning, object.node.error(warning))));
    }
    let exit_code = notice::exit_code(&changes.notices);
    let trees = changes.repaired.as_deref().unwrap_or(input);
    let output = if exit_code == 0 { join(trees, changes.edits, changes.appended)? } else { String::new() };
    Ok(Outcome { output, messages: notice::messages(&changes.notices), exit_code })
}

/// A file whose generated objects are out of date.
pub struct Outdated {
    pub name: String,
    pub old: String,
    pub new: String,
}

/// The files whose generated objects `render` would change. The outcome has `render`'s messages, and no output.
pub fn outdated(input: &[Tree], config: &Tree, overrides: Overrides<'_>) -> Result<(Vec<Outdated>, Outcome)> {
    let mut changes = transform(input, Some(&Config::from_file(config)?), overrides, Host::Stream)?;
    let trees = changes.repaired.as_deref().unwrap_or(input);
    let mut files = Vec::new();
    for (position, ((old, tree), edits)) in input.iter().zip(trees).zip(changes.edits).enumerate() {
        let appended = if position + 1 == input.len() { std::mem::take(&mut changes.appended) } else { Vec::new() };
        if !edits.is_empty() || !appended.is_empty() {
            let new = join(std::slice::from_ref(tree), vec![edits], appended)?;
            files.push(Outdated { name: old.name.clone(), old: old.text.clone(), new });
        }
    }
    let exit_code = notice::exit_code(&changes.notices).max((!files.is_empty()).into());
    Ok((files, Outcome { output: String::new(), messages: notice::messages(&changes.notices), exit_code }))
}

/// Joins the files into one stream, all JSON or all YAML, since kubectl picks the format by the first character.
fn join(trees: &[Tree], mut edits: Vec<Vec<Edit>>, mut appended: Vec<Value>) -> Result<String> {
    let as_json = !trees.is_empty() && trees.iter().all(|tree| tree.is_json);
    let newline = trees.last().map_or("\n", Tree::newline);
    if let ([tree], [edits]) = (trees, &mut edits[..])
        && let [list] = tree.roots().collect::<Vec<_>>()[..]
        && as_json
        && list.get("kind").str() == "List"
        && !appended.is_empty()
    {
        edits.push(list.extend_sequence("items", &std::mem::take(&mut appended)));
    }
    let mut output = String::new();
    for (tree, edits) in trees.iter().zip(edits) {
        let mut text = edit::apply(&tree.text, &edits);
        text.drain(..tree.body_start);
        if tree.is_json && !as_json {
            text = with_separators(Tree::parse(&tree.name, text)?);
        }
        if output.is_empty() {
            output = text;
            continue;
        }
        end_line(&mut output, newline);
        if !as_json && !text.starts_with("---") {
            output.extend(["---", newline]);
        }
        output += &text;
    }
    if !appended.is_empty() {
        // A stream that starts with a brace but is not JSON must still be taken for YAML.
        if !as_json && output.trim_start().starts_with('{') {
            output.insert_str(0, &format!("---{newline}"));
        }
        end_line(&mut output, newline);
        output += &edit::documents(&appended, as_json).replace('\n', newline);
    }
    Ok(output)
}

fn end_line(text: &mut String, newline: &str) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push_str(newline);
    }
}

/// JSON values as the documents of a YAML stream.
fn with_separators(json: Tree) -> String {
    let newline = json.newline();
    json.roots().flat_map(|root| ["---", newline, &json.text[root.span()], newline]).collect()
}
