//! What the steps of one config are resolved against.

use std::{cell::RefCell, collections::HashMap};

use kube::{
    Object,
    syntax::Syntax,
    types::{Type, Types},
};
use serde_json::Value;
use yaml::{
    Node, Tree,
    error::{Error, Result},
};

use super::{claims_in_use::Deletion, hook_leftovers::Leftover, name_syntax::name_syntax, own_crds::OwnCrd};
use crate::{
    config::{
        Condition, Expression, Teardown, Text, TextTree,
        repository::SharedPod,
        teardown::{LockKey, Owner, OwnerNamespace},
        type_name::TypeName,
        variables::Variables,
    },
    hooks,
    plan::{Scope, Selection},
};

pub enum Input<'a> {
    Manifests(&'a [Object<'a>]),
    /// A chart's objects depend on its values. Its CRDs, and what its hooks leave behind, were found by rendering it.
    Chart {
        leftovers: Vec<Leftover>,
        crds: Vec<OwnCrd>,
        /// Files that may hold the CRDs of the types whose fields the config names.
        definitions: Vec<Tree>,
    },
}

pub struct Context<'a> {
    pub variables: Variables,
    pub input: Input<'a>,
    /// What the names of the generated objects start with.
    pub name_prefix: Text,
    pub types: Types,
    /// The keys that the config's `pod` sets, checked.
    pub pod: TextTree,
    /// The settings that a chart's values may not override.
    pub lock: Vec<LockKey>,
    /// The config's `owner`, as a selection of that one object.
    pub owner: Option<Selection>,
    /// Where the config's `ownerNamespace` lets the Jobs read a HelmRelease or Application.
    pub owner_scope: Option<Scope>,
    pub warnings: RefCell<Vec<Error>>,
    /// What `preDelete` deletes. In a chart, only a rendering can tell whether that includes a claim in use.
    pub deletions: RefCell<Vec<Deletion>>,
    /// When each step that has something to do is on, by the identity of the step's node.
    pub conditions: RefCell<HashMap<(usize, usize), Condition>>,
}

impl<'a> Context<'a> {
    pub fn new(config: &Teardown<'_>, variables: Variables, input: Input<'a>, types: Types) -> Result<Self> {
        let pod = config.spec.pod.checked(config.node.get("pod"), &variables)?;
        let known = |value: &Option<Text>| value.clone().unwrap_or_default().to_string();
        let name_prefix = match input {
            Input::Chart { .. } => Expression::NamePrefix.into(),
            Input::Manifests(_) => {
                hooks::name_prefix(&known(&variables.release), &known(&variables.namespace), &config.name).into()
            }
        };
        let mut context = Self {
            variables,
            input,
            name_prefix,
            types,
            pod,
            lock: config.spec.lock.clone(),
            owner: None,
            owner_scope: None,
            warnings: RefCell::default(),
            deletions: RefCell::default(),
            conditions: RefCell::default(),
        };
        if let Some((owner, of)) = config.spec.owner.as_ref().zip(config.owner_type.as_ref()) {
            context.owner = Some(context.select_owner(owner, of, config.node.get("owner"))?);
        }
        let node = config.node.get("ownerNamespace");
        match &config.spec.owner_namespace {
            Some(OwnerNamespace::Switch(true)) => return Err(node.error("expected the name of a namespace, or false")),
            // A chart's value cannot tell this text from the boolean either.
            Some(OwnerNamespace::Name(name)) if name != "false" => {
                let name = context.variables.expand_checked(node, name, Syntax::Namespace)?;
                context.owner_scope = Some(context.scope_of_namespace(name));
            }
            _ => {}
        }
        Ok(context)
    }

    pub fn for_manifests(config: &Teardown<'_>, variables: Variables, input: &'a [Object<'a>]) -> Result<Self> {
        Self::new(config, variables, Input::Manifests(input), Types::new(input))
    }

    /// Lays the config's `pod` over the repository's, and locks what either of them locks.
    pub fn inherit(&mut self, shared: SharedPod) {
        self.pod = hooks::pod::laid_over(&self.pod, shared.pod);
        for key in shared.lock {
            if !self.lock.contains(&key) {
                self.lock.push(key);
            }
        }
    }

    fn select_owner(&self, owner: &Owner, of: &TypeName, node: Node<'_>) -> Result<Selection> {
        let of = of.resolve(node, &self.types)?;
        let name = self.variables.expand_checked(node.get("name"), &owner.name, name_syntax(&of))?;
        let scope = self.scope(&of, self.namespace_key(node, owner.namespace.as_deref(), &of)?);
        Ok(Selection { names: vec![name], ..Selection::new(of, scope) })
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

    /// Whether the config names an existing ServiceAccount. A chart's values can name one even if it does not.
    pub fn has_configured_account(&self) -> bool {
        let is_account = |(key, _): &(Text, _)| key.known() == Some("serviceAccountName");
        matches!(&self.pod, TextTree::Map(entries) if entries.iter().any(is_account))
    }

    /// The final settings of the pods, outside a chart.
    pub fn pod_settings(&self) -> Value {
        hooks::pod::settings(self.pod.to_json())
    }

    pub fn warn(&self, node: Node<'_>, message: impl std::fmt::Display) {
        self.warnings.borrow_mut().push(node.error(message));
    }

    /// Checks and expands `text`, which is the `namespace` key of `node`, for objects of the type `of`.
    pub(super) fn namespace_key(&self, node: Node<'_>, text: Option<&str>, of: &Type) -> Result<Option<Text>> {
        let node = node.get("namespace");
        if text.is_some() && !of.namespaced {
            return Err(node.error(format!("{} is cluster-scoped, so it takes no `namespace`", of.kind)));
        }
        text.map(|text| self.variables.expand_checked(node, text, Syntax::Namespace)).transpose()
    }

    /// `namespace` is `None` for the release's.
    pub(super) fn scope(&self, of: &Type, namespace: Option<Text>) -> Scope {
        if of.namespaced { namespace.map_or(Scope::Own, |name| self.scope_of_namespace(name)) } else { Scope::Cluster }
    }

    fn scope_of_namespace(&self, name: Text) -> Scope {
        if name == self.namespace() { Scope::Own } else { Scope::Namespace(name) }
    }
}
