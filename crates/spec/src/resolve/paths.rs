//! Whether a type has the fields that a step's `where` and `merge` name. The API server would not say: a misspelt
//! `where` selects nothing, and a misspelt key of a patch is dropped.

use kube::{
    schema::{Schema, Shape},
    types::{Origin, Type},
};
use yaml::{Node, error::Result, words};

use super::{
    context::{Context, Input},
    narrowing::field_keys,
};
use crate::config::step::Step;

pub(super) fn check(step: &Step<'_>, of: &Type, context: &Context<'_>) -> Result<()> {
    let (paths, merge) = (step.node.get("where"), step.node.get("merge"));
    if !paths.exists() && !merge.exists() {
        return Ok(());
    }
    let schema = schema_of(step, of, context);
    let checker = PathChecker { of, context };
    for (path, _) in paths.entries() {
        checker.path(&schema.root, path)?;
    }
    if let Some(key) = merge.get("status").key().filter(|_| merge.get("status").exists()) {
        match schema.ignores_patch_of_status {
            Some(true) => {
                let kind = &of.kind;
                return Err(key.error(format!(
                    "the API server ignores a patch of a {kind}'s `status`, which only its controller sets; remove it"
                )));
            }
            Some(false) => {}
            None => context.warn(key, "for most kinds the API server ignores a patch of `status`"),
        }
    }
    checker.patch(&schema.root, merge, "")
}

fn schema_of(step: &Step<'_>, of: &Type, context: &Context<'_>) -> Schema {
    let version = step.type_name().map(|name| name.gvk.version.as_str());
    if of.origin == Origin::BuiltIn {
        return Schema::built_in(of, version.unwrap_or(""));
    }
    let defined = |root| Schema::defined_by(root, of, version);
    let found = match &context.input {
        // The input's CRDs say nothing about another cluster.
        _ if step.common.cluster.is_some() => None,
        Input::Manifests(objects) => objects.iter().map(|object| object.node).find_map(defined),
        Input::Chart { definitions, .. } => {
            let files = definitions.iter().filter_map(|tree| kube::objects(std::slice::from_ref(tree)).ok());
            files.flatten().map(|object| object.node).find_map(defined)
        }
    };
    found.unwrap_or_else(Schema::unknown)
}

struct PathChecker<'a> {
    of: &'a Type,
    context: &'a Context<'a>,
}

impl PathChecker<'_> {
    fn path(&self, root: &Shape, path: Node<'_>) -> Result<()> {
        let (mut shape, mut parent) = (root.clone(), String::new());
        for key in field_keys(path.str()).unwrap_or_default() {
            shape = self.field(&shape, &parent, &key, path)?;
            parent = joined(&parent, &key);
        }
        let advice = match shape {
            Shape::Any | Shape::Scalar => return Ok(()),
            Shape::List(_) => format!("name an item, as in `{parent}[0]`"),
            _ => "name one of its fields".to_owned(),
        };
        Err(path.error(format!("`{parent}` is not a single value, so this would match nothing; {advice}")))
    }

    /// `value` is the part of the patch at the path `parent`. The key of a `null` counts too: a misspelt one removes
    /// nothing.
    fn patch(&self, shape: &Shape, value: Node<'_>, parent: &str) -> Result<()> {
        if let Shape::List(item) = shape {
            for (index, own) in value.items().enumerate() {
                self.patch(item, own, &joined(parent, &index.to_string()))?;
            }
        }
        for (key, own) in value.entries() {
            let inner = match (self.context.variables.expand(key, key.str())?.known(), shape) {
                (Some(name), _) => self.field(shape, parent, name, key)?,
                (None, Shape::Map(inner)) => (**inner).clone(),
                (None, _) => Shape::Any,
            };
            self.patch(&inner, own, &joined(parent, key.str()))?;
        }
        Ok(())
    }

    /// The shape of the field `key` of `shape`, which is at the path `parent`. A fault is shown at `node`.
    fn field(&self, shape: &Shape, parent: &str, key: &str, node: Node<'_>) -> Result<Shape> {
        let kind = &self.of.kind;
        let missing = format!("{kind} has no field `{}`", joined(parent, key));
        let fields = match shape.field(key) {
            Some(inner) => return Ok(inner),
            None if matches!(shape, Shape::List(_)) => {
                return Err(node.error(format!("{missing}: `{parent}` is a list; name an item, as in `{parent}[0]`")));
            }
            None if matches!(shape, Shape::Scalar) => {
                return Err(node.error(format!("{missing}: `{parent}` is a single value, so end the path there")));
            }
            None => shape.fields(),
        };
        let names: Vec<&str> = fields.iter().map(|(name, _)| name.as_str()).collect();
        let near = words::nearest(key, names.iter().copied());
        let advice = match near {
            Some(near) => format!("did you mean `{near}`?"),
            None if names.is_empty() => "its schema has no fields there".to_owned(),
            None => format!("expected one of: {}", names.join(", ")),
        };
        let may_be_newer = self.of.origin == Origin::BuiltIn && parent != "metadata" && !parent.is_empty();
        if !may_be_newer || near.is_some_and(|near| is_slip(key, near)) {
            return Err(node.error(format!("{missing}; {advice}")));
        }
        self.context.warn(node, format!("{missing}, unless a newer Kubernetes has added it; {advice}"));
        Ok(Shape::Any)
    }
}

fn is_slip(written: &str, known: &str) -> bool {
    strsim::osa_distance(&written.to_lowercase(), &known.to_lowercase()) <= if known.len() > 4 { 2 } else { 1 }
}

fn joined(parent: &str, key: &str) -> String {
    match key.parse::<u16>() {
        _ if parent.is_empty() => key.to_owned(),
        Ok(index) => format!("{parent}[{index}]"),
        Err(_) => format!("{parent}.{key}"),
    }
}
