//! What an earlier run of a config has left in the input, and whether it is that config's to replace.

use std::collections::BTreeSet;

use generate::Marker;
use kube::{MARKER, Object, kpt};
use serde_json::Value;
use yaml::{
    Node,
    error::{Error, Result},
    words,
};

pub struct EarlierOutput<'t> {
    pub objects: Vec<Object<'t>>,
    /// The value of [`MARKER`] on them.
    pub marker: String,
}

/// Each set of generated objects has one such object, whose namespace and name tell the sets apart.
fn is_head(object: &Object<'_>) -> bool {
    Marker::SkipSwitch.is(object) || object.is("batch", "CronJob")
}

impl<'t> EarlierOutput<'t> {
    /// The configs of kpt's subpackages may have the same name, and keep their own output.
    pub fn find(input: &[Object<'t>], marker: String) -> Result<Self> {
        let objects: Vec<Object<'t>> =
            kpt::of_root_package(input).filter(|object| object.annotation(MARKER).str() == marker).copied().collect();
        let mut heads = objects.iter().filter(|object| is_head(object));
        let sets: BTreeSet<String> =
            heads.clone().map(|head| format!("{}/{}", head.namespace.unwrap_or(""), head.name)).collect();
        match heads.next_back().filter(|_| sets.len() > 1) {
            Some(last) => Err(last.node.at("metadata.name").error(format!(
                "the input holds the output of {marker} for {} releases ({}), and this config has that name too, \
                 so it would remove them all. Give it another `metadata.name`",
                sets.len(),
                words::listed(&sets.iter().take(4).collect::<Vec<_>>()),
            ))),
            None => Ok(Self { objects, marker }),
        }
    }

    /// A warning, if it was not generated for the release and namespace that `generated` is.
    pub fn of_other_release(&self, generated: &[Value]) -> Option<Error> {
        let head = self.objects.iter().find(|object| is_head(object))?;
        let is_its_successor = |new: &Value| {
            new["kind"] == head.kind
                && new["metadata"]["name"] == head.name
                && new["metadata"]["namespace"].as_str() == head.namespace
        };
        let message = format!(
            "replacing earlier output of {}, which was for another release, name or namespace ({}/{}); \
             if that one still needs its hooks, give each config its own `metadata.name`",
            self.marker,
            head.namespace.unwrap_or(""),
            head.name
        );
        (!generated.is_empty() && !generated.iter().any(is_its_successor))
            .then(|| Error::at_line(&head.node.tree.name, head.node.line(), message))
    }

    /// A warning at the config, if kpt shows the function only a part of the package, and none of its output is in that.
    pub fn warning_if_hidden(&self, input: &[Object<'_>], spec: Node<'_>) -> Option<Error> {
        let config = Object::new(spec.parent().unwrap_or(spec));
        let message = format!(
            "kpt's `selectors` or `exclude` hide part of the package from this function. If they hide its own output, \
             every render adds another copy of it. Add the selector `- annotations: {{{MARKER}: {}}}`, or remove them",
            self.marker
        );
        let is_filtered = input.first().into_iter().chain([&config]).any(kpt::is_filtered);
        (is_filtered && self.objects.is_empty())
            .then(|| Error::at_line(&config.node.tree.name, config.node.line(), message))
    }
}
