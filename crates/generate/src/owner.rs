//! The `owner`: while it lives, the Jobs do nothing.

use spec::config::{Text, teardown, text, type_name::TypeName};
use yaml::{Node, error::Result};

use super::{
    Context,
    library::call,
    selection::{Choice, Selection, name_syntax},
    steps::Part,
};

pub struct Owner {
    pub name: Text,
    pub selection: Selection,
}

impl Owner {
    pub fn resolve(owner: &teardown::Owner, of: &TypeName, node: Node<'_>, context: &Context<'_>) -> Result<Self> {
        let of = of.resolve(node, &context.types)?;
        let name = context.variables.expand_checked(node.get("name"), &owner.name, name_syntax(&of))?;
        let namespace = context.namespace_key(node, owner.namespace.as_deref(), &of)?;
        let selection = Selection::new(of, namespace, Choice::Names(vec![name.clone()]), context);
        Ok(Self { name, selection })
    }

    /// Leaves the file `skipped` if the owner lives.
    pub fn part(&self, context: &Context<'_>) -> Part {
        let message = format!("the owner is a {}, and the cluster does not serve that type", self.selection.of.kind);
        self.selection.part(context, text!["is_served || ", call("fail", [message])]).then("check_owner")
    }
}
