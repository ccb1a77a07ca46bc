//! A step's target, resolved: which objects of which type in which namespace.

use super::{
    Context, HOOK_LABEL, Input, MARKER,
    library::{call, quote},
    rights::{Rights, Scope},
    steps::Part,
};
use crate::{
    config::{selector, step::Step, variables},
    error::{Error, Result},
    kube::{
        Object,
        helm::{self, Hook},
        kubectl::verbs::Action,
        syntax::Syntax,
        types::{Origin, RBAC_GROUP, Type},
    },
};

/// Each takes a kubectl process of its own, at every look.
const MAX_LISTED_ONE_BY_ONE: usize = 30;

#[derive(Clone)]
pub enum Target {
    /// Listed by the user, which overrides every protection.
    Names(Vec<String>),
    /// Found in the input.
    Found(Vec<String>),
    Labels(String),
    All,
    /// What Helm marked as the release's.
    Release,
}

#[derive(Clone)]
pub struct Selection {
    pub of: Type,
    pub scope: Scope,
    pub target: Target,
    pub fields: Option<String>,
    pub is_remote: bool,
}

pub fn name_syntax(of: &Type) -> Syntax {
    match (of.group.as_str(), of.kind.as_str()) {
        ("", "Namespace") => Syntax::Namespace,
        (RBAC_GROUP | "certificates.k8s.io" | "storage.k8s.io", _) => Syntax::RoleName,
        _ => Syntax::Name,
    }
}

impl Selection {
    /// `namespace` is `None` for the release's.
    pub fn new(of: Type, namespace: Option<&str>, target: Target, context: &Context<'_>) -> Self {
        let scope = match namespace {
            _ if !of.namespaced => Scope::Cluster,
            Some(other) if other != context.namespace() => Scope::Namespace(other.to_owned()),
            _ => Scope::Own,
        };
        Self { of, scope, target, fields: None, is_remote: false }
    }

    /// This selection, with the keys that any step may add.
    pub fn for_step(mut self, step: &Step<'_>, context: &Context<'_>) -> Result<Self> {
        let fields = step.options.field_selector.as_ref();
        let resolve =
            |text: &String| selector::resolve_fields(step.node.get("fieldSelector"), text, &context.variables);
        self.fields = fields.map(resolve).transpose()?;
        let is_metadata = |term: &str| term.starts_with("metadata.");
        if self.of.origin != Origin::BuiltIn
            && self.fields.as_ref().is_some_and(|fields| !fields.split(',').all(is_metadata))
        {
            let warning = "a custom kind has only metadata.name and its CRD's selectableFields; any other field fails the uninstall";
            context.warn(step.node.get("fieldSelector"), warning);
        }
        self.is_remote = step.options.cluster.is_some();
        // In another cluster a namespace that is named does not move with the Job.
        if self.is_remote && self.scope == Scope::Own && step.options.namespace.is_some() {
            self.scope = Scope::Namespace(context.namespace().to_owned());
        }
        Ok(self)
    }

    pub fn names(&self) -> Option<&[String]> {
        match &self.target {
            Target::Names(names) | Target::Found(names) => Some(names),
            _ => None,
        }
    }

    /// Allows a command on the objects that were found. Commands always name them.
    pub fn allow(&self, rights: &mut Rights, of: &Type, action: Action) {
        rights.allow(&self.scope, of, action, true, self.names());
    }

    /// Allows the shell function `fetch`.
    pub fn allow_fetch(&self, rights: &mut Rights, of: &Type) {
        rights.allow(&self.scope, of, Action::Get, false, self.names().filter(|_| !self.is_listed_at_once()));
    }

    /// That takes the right to list the whole type, which for Secrets is too much.
    fn is_listed_at_once(&self) -> bool {
        self.names().is_some_and(|names| names.len() > MAX_LISTED_ONE_BY_ONE) && !self.is_of("Secret")
    }

    /// The lines that select these objects, and the right to find them. `if_not_installed` is a command.
    pub fn part(&self, context: &Context<'_>, if_not_installed: &str) -> Part {
        let mut lines =
            vec![format!("{} {}", call("select_type", &[&self.of.kind, &self.of.qualified()]), self.scope.word())];
        // Under HELM_DRIVER=configmap, Helm's records are ConfigMaps.
        let not_a_hook = format!("!{HOOK_LABEL}{}", if self.is_of("ConfigMap") { ",owner!=helm" } else { "" });
        lines.push(match &self.target {
            Target::Names(names) => call("select_names", names),
            Target::Found(names) => call("select_found", names),
            Target::Release => call("select_release", &[context.release(), context.namespace()]),
            Target::All => call("select_labels", &[not_a_hook]),
            Target::Labels(labels) if self.may_be_a_hook() => {
                call("select_labels", &[format!("{labels},{not_a_hook}")])
            }
            Target::Labels(labels) => call("select_labels", &[labels]),
        });
        lines.extend(self.is_listed_at_once().then(|| "list_at_once".to_owned()));
        let not_a_release = self.is_of("Secret") && self.names().is_none();
        let fields: Vec<&str> =
            self.fields.as_deref().into_iter().chain(not_a_release.then_some("type!=helm.sh/release.v1")).collect();
        if !fields.is_empty() {
            lines.push(call("select_fields", &[fields.join(",")]));
        }
        if !matches!(self.target, Target::Names(_)) {
            lines.extend(self.spared(context));
        }
        if self.of.origin != Origin::BuiltIn {
            lines.push(format!("is_installed {} || {if_not_installed}", self.of.namespaced));
        }
        let mut rights = Rights::default();
        self.allow_fetch(&mut rights, &self.of);
        Part { lines, rights }
    }

    fn is_of(&self, core_kind: &str) -> bool {
        self.of.is("", core_kind)
    }

    fn may_be_a_hook(&self) -> bool {
        self.of.group == RBAC_GROUP
            || self.of.is("batch", "Job")
            || ["ConfigMap", "ServiceAccount", "Pod"].iter().any(|kind| self.is_of(kind))
    }

    /// The lines that protect what the Job depends on, and what Kubernetes would only put back.
    fn spared(&self, context: &Context<'_>) -> Vec<String> {
        let mut lines = Vec::new();
        for (kind, name) in [("ConfigMap", "kube-root-ca.crt"), ("ServiceAccount", "default")] {
            if self.is_of(kind) && matches!(self.target, Target::All) {
                lines.push(call("spare", &[name]));
            }
        }
        if self.is_remote {
            return lines;
        }
        if let Some(account) = context.existing_account().filter(|_| self.is_of("ServiceAccount")) {
            lines.push(format!("spare_in {} {}", Scope::Own.word(), quote(&account)));
        }
        if self.is_of("Namespace") {
            lines.push(format!("spare {}", Scope::Own.word()));
        }
        if let Some(owner) = &context.owner {
            let (of, scope) = (&owner.selection.of, &owner.selection.scope);
            if self.of.is(&of.group, &of.kind) {
                lines.push(format!("spare_in {} {}", scope.word(), quote(&owner.name)));
            } else if self.is_of("Namespace") && matches!(scope, Scope::Namespace(_)) {
                lines.push(format!("spare {}", scope.word()));
            }
        }
        lines
    }
}

/// The step's target, as one selection for each namespace. `rank` orders objects from the input: lower ranks go
/// first, in selections of their own.
pub fn resolve(
    step: &Step<'_>,
    of: &Type,
    context: &Context<'_>,
    rank: fn(&[&Object<'_>], &str) -> Vec<usize>,
) -> Result<Vec<Selection>> {
    let (options, node) = (&step.options, step.node);
    let namespace = context.namespace_key(node, options.namespace.as_deref(), of)?;
    let target = match (&options.names, &options.selector, options.all, options.from_input) {
        (Some(names), None, false, false) => Target::Names(resolve_names(step, names, of, context)?),
        (None, Some(labels), false, false) => Target::Labels(labels.resolve(node.get("selector"), &context.variables)?),
        (None, None, true, false) => Target::All,
        (None, None, false, true) => match context.input {
            Input::Chart { .. } => Target::Release,
            Input::Manifests(objects) => return from_input(step, of, namespace.as_deref(), objects, context, rank),
        },
        (None, None, false, false) => return Err(wrong_targets(step, "has no target")),
        _ => return Err(wrong_targets(step, "has more than one target")),
    };
    Ok(vec![Selection::new(of.clone(), namespace.as_deref(), target, context).for_step(step, context)?])
}

/// For [`resolve`], where the order does not matter.
pub fn unranked(objects: &[&Object<'_>], _: &str) -> Vec<usize> {
    vec![0; objects.len()]
}

fn wrong_targets(step: &Step<'_>, fault: &str) -> Error {
    let name = step.kind.name;
    step.node.error(format!("{name} {fault}; give it one of `names`, `selector`, `all: true` and `fromInput: true`"))
}

fn resolve_names(step: &Step<'_>, names: &[String], of: &Type, context: &Context<'_>) -> Result<Vec<String>> {
    let node = step.node.get("names");
    if names.is_empty() {
        return Err(node.error("the list of names is empty"));
    }
    let mut resolved: Vec<String> = Vec::new();
    for (name, node) in names.iter().zip(node.items().chain(std::iter::repeat(node))) {
        let name = context.variables.expand_checked(node, name, name_syntax(of))?;
        if !resolved.contains(&name) {
            resolved.push(name);
        }
    }
    Ok(resolved)
}

fn from_input(
    step: &Step<'_>,
    of: &Type,
    only_in: Option<&str>,
    objects: &[Object<'_>],
    context: &Context<'_>,
    rank: fn(&[&Object<'_>], &str) -> Vec<usize>,
) -> Result<Vec<Selection>> {
    let namespace_of = |object: &Object<'_>| match of.namespaced {
        true => object.namespace.unwrap_or(context.namespace()).to_owned(),
        false => String::new(),
    };
    let belongs_to_release = |object: &Object<'_>| {
        Hook::of(object).is_none() && !object.is_local_config() && !object.annotation(MARKER).exists()
    };
    let matching: Vec<&Object<'_>> = (objects.iter())
        .filter(|object| object.is(&of.group, &of.kind) && belongs_to_release(object) && !helm::is_kept(object))
        .filter(|object| only_in.is_none_or(|namespace| namespace == namespace_of(object)))
        .collect();
    if matching.is_empty() {
        let place =
            only_in.map_or(String::new(), |namespace| format!(" in namespace {}", variables::as_written(namespace)));
        let message =
            format!("fromInput matches nothing: the input has no {}{place}, other than hooks and kept ones", of.kind);
        return Err(step.node.get("fromInput").error(message));
    }
    let mut groups = std::collections::BTreeMap::<(usize, String), Vec<String>>::new();
    for (object, rank) in matching.iter().zip(rank(&matching, context.namespace())) {
        object.check_identity(name_syntax(of))?;
        groups.entry((rank, namespace_of(object))).or_default().push(object.name.to_owned());
    }
    let selection = |((_, namespace), names): ((usize, String), Vec<String>)| {
        Selection::new(of.clone(), Some(&namespace), Target::Found(names), context).for_step(step, context)
    };
    groups.into_iter().map(selection).collect()
}
