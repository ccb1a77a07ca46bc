//! The objects that an earlier run of a config left in the input, and whether this config may replace them.

use std::collections::BTreeSet;

use kube::{MARKER, Object, kpt};
use serde_json::Value;
use spec::hooks::Marker;
use yaml::{
    Node,
    error::{Error, Result},
    words,
};

pub struct EarlierOutput<'t> {
    pub objects: Vec<Object<'t>>,
    /// The value of the objects' [`MARKER`] annotation.
    pub marker: String,
}

/// Whether the object identifies its set of generated objects. Each set has one such object, with its own namespace and
/// name.
fn identifies_its_set(object: &Object<'_>) -> bool {
    Marker::SkipSwitch.is(object) || object.is("batch", "CronJob")
}

impl<'t> EarlierOutput<'t> {
    /// The configs of kpt's subpackages may have the same name, and keep their own output.
    pub fn find(input: &[Object<'t>], marker: String) -> Result<Self> {
        let objects: Vec<Object<'t>> =
            kpt::of_root_package(input).filter(|object| object.annotation(MARKER).str() == marker).copied().collect();
        let mut heads = objects.iter().filter(|object| identifies_its_set(object));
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

    /// A warning if the earlier output was for another release or namespace than `generated` is.
    pub fn of_other_release(&self, generated: &[Value]) -> Option<Error> {
        let head = self.objects.iter().find(|object| identifies_its_set(object))?;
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

    /// A warning at the config if kpt filters the function's input, and no earlier output passed the filter.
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
