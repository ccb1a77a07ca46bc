//! The `owner`: while it lives, the Jobs do nothing.

use super::{
    Context,
    context::TypeKeys,
    selection::{self, Selection, Target},
    steps::Part,
};
use crate::{config::teardown, error::Result, yaml::Node};

pub struct Owner {
    pub name: String,
    pub selection: Selection,
}

impl Owner {
    pub fn resolve(owner: &teardown::Owner, node: Node<'_>, context: &Context<'_>) -> Result<Self> {
        let keys = TypeKeys {
            api_version: Some(&owner.api_version),
            kind: Some(&owner.kind),
            resource: owner.resource.as_deref(),
            cluster_scoped: owner.cluster_scoped,
        };
        let of = context.resolve_type(node, &keys)?;
        let name = context.variables.expand_checked(node.get("name"), &owner.name, selection::name_syntax(&of))?;
        let namespace = context.namespace_key(node, owner.namespace.as_deref(), &of)?;
        let selection = Selection::new(of, namespace.as_deref(), Target::Names(vec![name.clone()]), context);
        Ok(Self { name, selection })
    }

    /// Prints the reason to do nothing, if there is one.
    pub fn part(&self, context: &Context<'_>) -> Part {
        let message = format!("the owner is a {}, and the cluster does not serve that type", self.selection.of.kind);
        let mut part = self.selection.part(context, &super::library::call("abort", &[message]));
        part.lines.push("check_owner".to_owned());
        part
    }
}
