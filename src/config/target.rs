//! Which objects a step acts on.

use schemars::JsonSchema;
use serde::Deserialize;

use super::selector::Selector;
use crate::{
    error::Result,
    yaml::{self, Node},
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct TargetKeys {
    /// Target: the objects with these names, even if they are marked to be kept.
    names: Option<Vec<String>>,
    /// Target: the objects with these labels.
    selector: Option<Selector>,
    /// Target: every object of the kind in the namespace.
    all: bool,
    /// Target: the input's objects of the kind. In a chart, those that Helm marked as the release's.
    from_input: bool,
    /// The namespace to act in. Default: the release's.
    namespace: Option<String>,
    /// Narrows the target by fields, as in `spec.type=LoadBalancer`.
    field_selector: Option<String>,
}

pub enum Target {
    Names(Vec<String>),
    Selector(Selector),
    All,
    FromInput,
}

/// A target, and what narrows it.
pub struct Objects {
    pub target: Target,
    pub namespace: Option<String>,
    pub field_selector: Option<String>,
}

impl From<Target> for Objects {
    fn from(target: Target) -> Self {
        Self { target, namespace: None, field_selector: None }
    }
}

impl Objects {
    /// `node` holds the keys of the step called `step`.
    pub(super) fn read(node: Node<'_>, step: &str) -> Result<Self> {
        let TargetKeys { names, selector, all, from_input, namespace, field_selector } = yaml::deserialize_part(node)?;
        let given = [
            names.map(Target::Names),
            selector.map(Target::Selector),
            all.then_some(Target::All),
            from_input.then_some(Target::FromInput),
        ];
        let mut given = given.into_iter().flatten();
        let fault = match (given.next(), given.next()) {
            (Some(target), None) => return Ok(Self { target, namespace, field_selector }),
            (None, _) => "has no target",
            _ => "has more than one target",
        };
        Err(node
            .error(format!("{step} {fault}; give it one of `names`, `selector`, `all: true` and `fromInput: true`")))
    }
}
