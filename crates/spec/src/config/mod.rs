//! The config files: reading and validating them. Every error has a line number.

mod condition;
mod cron;
pub mod helm_values;
pub mod janitor;
mod key_values;
pub mod name_pattern;
pub mod pod;
pub mod release;
pub mod repository;
pub mod schema;
pub mod selector;
pub mod step;
pub mod switches;
pub mod target;
pub mod teardown;
mod text;
mod text_tree;
pub mod type_name;
pub mod variables;

pub use condition::Condition;
pub use janitor::Janitor;
use kube::syntax::Syntax;
pub use release::Overrides;
pub use teardown::Teardown;
pub use text::{Escape, Expression, Piece, Text};
pub use text_tree::TextTree;
use yaml::{
    Node, Tree,
    error::{Error, Result},
    words,
};

pub use crate::text;

pub const API_VERSION: &str = "krm-teardown.dev/v1alpha1";

const KINDS: [&str; 2] = ["Teardown", "ReleaseJanitor"];

/// Whether this document has a config's `apiVersion`. It may still be invalid, and is never applied to a cluster.
pub fn is_config(root: Node<'_>) -> bool {
    root.get("apiVersion").str() == API_VERSION
}

/// Like [`is_config`], but also true of a config whose `apiVersion` is misspelt or missing.
pub fn is_meant_as_config(root: Node<'_>) -> bool {
    let (api_version, kind) = (root.get("apiVersion").str().to_lowercase(), root.get("kind").str());
    let group = |api_version: &str| api_version.split('/').next().unwrap_or("").to_owned();
    let has_steps = ["preDelete", "postDelete"].iter().any(|key| root.get("spec").get(key).is_sequence());
    strsim::osa_distance(&group(&api_version), &group(API_VERSION)) <= 3
        || (KINDS.contains(&kind) && (has_steps || !api_version.contains('.') || api_version.contains("teardown")))
}

/// Guesses whether text that does not parse as YAML was meant as a config.
pub fn may_hold_config(text: &str) -> bool {
    let value_of =
        |key: &'static str| text.split(key).skip(1).map(|rest| rest.trim_start_matches(['"', '\'', ':', ' ', '\t']));
    value_of("apiVersion").any(|value| value.starts_with("krm-teardown"))
        || value_of("kind")
            .any(|value| value.split(|c: char| !c.is_alphabetic()).take(1).any(|kind| KINDS.contains(&kind)))
}

pub enum Config<'t> {
    Teardown(Box<Teardown<'t>>),
    Janitor(Box<Janitor<'t>>),
}

impl<'t> Config<'t> {
    pub fn from_file(tree: &'t Tree) -> Result<Self> {
        let mut roots = tree.roots();
        let root = roots.next().ok_or_else(|| Error::at_line(&tree.name, 1, "the config file is empty"))?;
        if let Some(second) = roots.next() {
            return Err(second.error("a config file holds one document"));
        }
        Self::read(root)?.ok_or_else(|| root.error("this ConfigMap has no data"))
    }

    /// Outside a chart, the `generated-by` annotation of this config's objects. A later run finds them by it.
    pub fn marker(&self) -> String {
        match self {
            Self::Teardown(config) => config.marker(),
            Self::Janitor(config) => config.marker(),
        }
    }

    /// `None` for the empty config that a host passes when it was given none.
    pub fn read(node: Node<'t>) -> Result<Option<Self>> {
        if node.is_null() || (node.is_mapping() && node.entries().is_empty()) {
            return Ok(None);
        }
        let kind = node.get("kind");
        if kind.str() == "ConfigMap" {
            return Ok(key_values::read(node)?.map(|teardown| Self::Teardown(Box::new(teardown))));
        }
        yaml::check_keys(node, &["apiVersion", "kind", "metadata", "spec"])?;
        if !KINDS.contains(&kind.str()) {
            return Err(kind.error(words::unknown("kind", kind.str(), &KINDS)));
        }
        let api_version = node.get("apiVersion");
        if api_version.str() != API_VERSION {
            return Err(api_version.error(format!("apiVersion must be {API_VERSION}")));
        }
        let name = node.at("metadata.name");
        let name = Syntax::Name.checked(name, name.text().ok_or_else(|| name.error("`metadata.name` is required"))?)?;
        Ok(Some(match kind.str() {
            "Teardown" => Self::Teardown(Box::new(Teardown::read(node, name)?)),
            _ => Self::Janitor(Box::new(Janitor::read(node, name)?)),
        }))
    }
}
