//! What the steps of one config are planned against.

use std::cell::RefCell;

use kube::{
    Object,
    syntax::Syntax,
    types::{Type, Types},
};
use serde_json::{Map, Value};
use spec::config::{Expression, Teardown, Text, variables::Variables};
use yaml::{
    Node,
    error::{Error, Result},
};

use super::{Document, leftovers::Leftover, owner::Owner};

pub enum Input<'a> {
    Manifests(&'a [Object<'a>]),
    /// A chart's objects depend on its values. What its hooks leave behind was found by rendering it.
    Chart {
        leftovers: Vec<Leftover>,
    },
}

pub struct Context<'a> {
    pub variables: Variables,
    pub input: Input<'a>,
    /// What the names of the generated objects start with.
    pub stem: Text,
    pub types: Types,
    /// The config's `pod`, checked, with the variables still in it.
    pub pod: Map<String, Value>,
    /// The existing account that the config names.
    pub configured_account: Option<Text>,
    pub owner: Option<Owner>,
    pub warnings: RefCell<Vec<Error>>,
}

impl<'a> Context<'a> {
    pub fn new(config: &Teardown<'_>, variables: Variables, input: Input<'a>, types: Types) -> Result<Self> {
        let node = config.node.get("pod");
        let pod = config.spec.pod.checked(node, &variables)?;
        let configured_account =
            match Document::expanded(&pod.clone().into(), node, &variables)?.get("serviceAccountName") {
                Document::Text(account) => Some(account.clone()),
                _ => None,
            };
        let known = |value: &Option<Text>| value.clone().unwrap_or_default().to_string();
        let stem = match input {
            Input::Chart { .. } => Expression::Stem.into(),
            Input::Manifests(_) => {
                super::stem(&known(&variables.release), &known(&variables.namespace), &config.name).into()
            }
        };
        let mut context =
            Self { variables, input, stem, types, pod, configured_account, owner: None, warnings: RefCell::default() };
        if let Some((owner, of)) = config.spec.owner.as_ref().zip(config.owner_type.as_ref()) {
            context.owner = Some(Owner::resolve(owner, of, config.node.get("owner"), &context)?);
        }
        Ok(context)
    }

    pub fn is_chart(&self) -> bool {
        matches!(self.input, Input::Chart { .. })
    }

    pub fn release(&self) -> Text {
        self.variables.release.clone().unwrap_or_default()
    }

    pub fn namespace(&self) -> Text {
        self.variables.namespace.clone().unwrap_or_default()
    }

    /// The existing account that the Jobs may run as. A chart's values can name one that the config does not.
    pub fn existing_account(&self) -> Option<Text> {
        if self.is_chart() { Some(Expression::Account.into()) } else { self.configured_account.clone() }
    }

    pub fn warn(&self, node: Node<'_>, message: impl std::fmt::Display) {
        self.warnings.borrow_mut().push(node.error(message));
    }

    /// `text`, which is the `namespace` key of `node`, for objects of the type `of`.
    pub fn namespace_key(&self, node: Node<'_>, text: Option<&str>, of: &Type) -> Result<Option<Text>> {
        let node = node.get("namespace");
        if text.is_some() && !of.namespaced {
            return Err(node.error(format!("{} is cluster-scoped, so it takes no `namespace`", of.kind)));
        }
        text.map(|text| self.variables.expand_checked(node, text, Syntax::Namespace)).transpose()
    }
}
