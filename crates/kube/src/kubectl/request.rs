//! What a command line or an HTTP call asks of the API server.

use super::verbs::Action;
use crate::types::Type;

#[derive(Clone)]
pub struct Request {
    pub action: Action,
    pub of: Type,
    /// The type's group was not written, and was found by its name alone.
    pub is_bare: bool,
    /// The object's name, with the index of its word unless the name came from a manifest or a path. `None` for a
    /// selector or `--all`.
    pub name: Option<(String, Option<usize>)>,
    /// The namespace, if it comes from a manifest or a path and not from `--namespace`.
    pub namespace: Option<String>,
    pub subresource: Option<String>,
    pub labels: Option<String>,
    pub fields: Option<String>,
}

impl Request {
    /// A request for all objects of a type.
    pub fn new(action: Action, of: Type) -> Self {
        Self { action, of, is_bare: false, name: None, namespace: None, subresource: None, labels: None, fields: None }
    }
}

pub enum Reading {
    Requests(Vec<Request>),
    /// The command asks which types are served, which needs no permissions.
    Discovery,
    /// The command needs no permissions.
    Free,
    /// kubectl would refuse the command, or only print help.
    Incomplete,
    /// The command cannot be analysed, for this reason.
    Unknown(String),
}
