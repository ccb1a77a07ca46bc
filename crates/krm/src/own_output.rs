//! Linting what a pipeline is about to emit.

use std::slice;

use kube::Object;
use lint::{Finding, Settings};
use serde_json::Value;
use spec::config::teardown::ExistingHooks;
use yaml::{Node, Tree, edit, error::Result};

use super::{Notice, earlier_output::EarlierOutput};

/// Newly generated objects, and the earlier output that they replace.
pub struct GeneratedOutput<'t> {
    pub generated: Vec<Value>,
    pub earlier: EarlierOutput<'t>,
    /// The config's `spec`.
    pub spec: Node<'t>,
}

/// Lints the generated hooks as they will be in the output, including the hooks of other configs.
pub fn check(
    input: &[Object<'_>],
    output: Option<&GeneratedOutput<'_>>,
    settings: Settings<'_>,
    mode: ExistingHooks,
) -> Result<Vec<Notice>> {
    let fresh =
        Tree::parse("<generated>", output.map_or(String::new(), |output| edit::documents(&output.generated, false)))?;
    let is_replaced = |object: &Object<'_>| {
        output.is_some_and(|output| output.earlier.objects.iter().any(|old| old.node == object.node))
    };
    let mut objects: Vec<Object<'_>> = input.iter().filter(|object| !is_replaced(object)).copied().collect();
    objects.extend(kube::objects(slice::from_ref(&fresh))?);
    let notice = |finding: &Finding<'_>| {
        // New objects are in no file yet, so report at their config, where the user can fix the cause.
        let own_config = output.filter(|_| std::ptr::eq(finding.object.node.tree, &fresh)).map(|output| output.spec);
        Notice::of_finding(finding, own_config.unwrap_or(finding.object.node))
    };
    Ok(lint::generated::findings(&objects, settings, mode).iter().map(notice).collect())
}
