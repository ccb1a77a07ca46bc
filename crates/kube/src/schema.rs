//! The fields that a type has: from its CRD, or from a table of the built-in kinds.
//!
//! Each line of `fields.txt` is a type's name and its fields. A field is `NAME` for a scalar, or else `NAME:SHAPE`, where
//! a shape is a type's name, `?` for anything, `[SHAPE` for a list or `{SHAPE` for a map. A cluster test compares the
//! table with the API server's OpenAPI documents, and rewrites it.

use std::{collections::HashMap, sync::LazyLock};

use yaml::Node;

use crate::{Object, types::Type};

/// Each type's fields, by the type's name.
static BUILT_IN: LazyLock<HashMap<&str, &str>> =
    LazyLock::new(|| include_str!("fields.txt").lines().filter_map(|line| line.split_once(' ')).collect());

pub fn is_field_of_some_type(name: &str) -> bool {
    BUILT_IN.values().flat_map(|fields| fields.split(' ')).any(|field| field.split(':').next() == Some(name))
}

#[derive(Clone)]
pub enum Shape {
    Any,
    Scalar,
    List(Box<Shape>),
    Map(Box<Shape>),
    /// `is_open` if fields other than these are kept.
    Object {
        fields: Vec<(String, Shape)>,
        is_open: bool,
    },
    /// An object with the fields on this line of the table. They are read on demand, since types can hold themselves.
    BuiltIn(&'static str),
}

pub struct Schema {
    pub root: Shape,
    /// `None` if that is not known.
    pub ignores_patch_of_status: Option<bool>,
}

impl Schema {
    /// What every type has.
    pub fn unknown() -> Self {
        Self { root: with_object_fields(Vec::new(), true), ignores_patch_of_status: None }
    }

    pub fn built_in(of: &Type, version: &str) -> Self {
        let root = match Shape::parse(format!("{}/{version}/{}", of.group, of.kind).trim_start_matches('/')) {
            Shape::Any => Self::unknown().root,
            known => known,
        };
        Self { root, ignores_patch_of_status: Some(true) }
    }

    /// `None` unless `node` is the type's CRD, with a schema for `version`. Without a `version`, it must serve only one.
    pub fn defined_by(node: Node<'_>, of: &Type, version: Option<&str>) -> Option<Self> {
        let spec = node.get("spec");
        let is_its_crd = Object::new(node).is("apiextensions.k8s.io", "CustomResourceDefinition")
            && spec.get("group").str() == of.group
            && spec.at("names.kind").str() == of.kind;
        if !is_its_crd {
            return None;
        }
        let is_meant = |own: &Node<'_>| match version {
            Some(version) => own.get("name").str() == version,
            None => own.get("served").as_bool() != Some(false),
        };
        let [version] = spec.get("versions").items().filter(is_meant).collect::<Vec<_>>()[..] else { return None };
        let schema = Some(version.at("schema.openAPIV3Schema")).filter(|schema| schema.is_mapping())?;
        let root = match Shape::read(schema) {
            Shape::Object { fields, is_open } if spec.get("preserveUnknownFields").as_bool() != Some(true) => {
                with_object_fields(fields, is_open)
            }
            _ => Self::unknown().root,
        };
        Some(Self { root, ignores_patch_of_status: Some(version.at("subresources.status").is_mapping()) })
    }
}

/// The API server keeps these three fields of an object, whatever its schema says of them.
fn with_object_fields(mut fields: Vec<(String, Shape)>, is_open: bool) -> Shape {
    let fixed = [("apiVersion", Shape::Scalar), ("kind", Shape::Scalar), ("metadata", Shape::parse("ObjectMeta"))];
    fields.retain(|(name, _)| fixed.iter().all(|(own, _)| own != name));
    fields.extend(fixed.map(|(name, shape)| (name.to_owned(), shape)));
    Shape::Object { fields, is_open }
}

impl Shape {
    /// A shape as the table writes it.
    fn parse(text: &str) -> Self {
        if let Some(item) = text.strip_prefix('[') {
            return Self::List(Box::new(Self::parse(item)));
        }
        if let Some(value) = text.strip_prefix('{') {
            return Self::Map(Box::new(Self::parse(value)));
        }
        if text.is_empty() {
            return Self::Scalar;
        }
        BUILT_IN.get(text).copied().map_or(Self::Any, Self::BuiltIn)
    }

    /// A CRD's schema is structural: a field under `anyOf` and the like must also be listed outside of it.
    fn read(schema: Node<'_>) -> Self {
        let is_set = |key| schema.get(key).as_bool() == Some(true);
        let (others, is_open) = (schema.get("additionalProperties"), is_set("x-kubernetes-preserve-unknown-fields"));
        let properties = schema.get("properties").entries().into_iter();
        let fields: Vec<_> = properties.map(|(name, own)| (name.str().to_owned(), Self::read(own))).collect();
        match schema.get("type").str() {
            "array" if is_open => Self::List(Box::new(Self::Any)),
            "array" => Self::List(Box::new(Self::read(schema.get("items")))),
            "object" if is_set("x-kubernetes-embedded-resource") => with_object_fields(fields, is_open),
            "object" if others.is_mapping() && fields.is_empty() => Self::Map(Box::new(Self::read(others))),
            "object" => {
                Self::Object { fields, is_open: is_open || others.is_mapping() || is_set("additionalProperties") }
            }
            "" if !is_set("x-kubernetes-int-or-string") => Self::Any,
            _ => Self::Scalar,
        }
    }

    /// The fields that an object is known to have.
    pub fn fields(&self) -> Vec<(String, Self)> {
        match self {
            Self::Object { fields, .. } => fields.clone(),
            Self::BuiltIn(line) => {
                let fields = line.split(' ').map(|field| field.split_once(':').unwrap_or((field, "")));
                fields.map(|(name, shape)| (name.to_owned(), Self::parse(shape))).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The shape of the field, or of the list's item, that `key` names. `None` if there can be none.
    pub fn field(&self, key: &str) -> Option<Self> {
        match self {
            Self::Any => Some(Self::Any),
            Self::Scalar => None,
            Self::List(item) => key.parse::<usize>().is_ok().then(|| (**item).clone()),
            Self::Map(value) => Some((**value).clone()),
            Self::Object { .. } | Self::BuiltIn(_) => {
                let known = self.fields().into_iter().find(|(name, _)| name == key).map(|(_, shape)| shape);
                known.or(matches!(self, Self::Object { is_open: true, .. }).then_some(Self::Any))
            }
        }
    }
}
