//! The rules of a role, looked up by the name of an object.

use std::collections::HashMap;

use yaml::Node;

/// Indexed by `resourceNames`, because a role that many hooks share can have a rule for each hook.
#[derive(Default)]
pub struct RoleRules<'t> {
    all: Vec<Node<'t>>,
    for_any_name: Vec<Node<'t>>,
    by_name: HashMap<&'t str, Vec<Node<'t>>>,
}

impl<'t> RoleRules<'t> {
    pub fn new(all: Vec<Node<'t>>) -> Self {
        let mut rules = Self::default();
        for rule in &all {
            let mut names = rule.get("resourceNames").strs().peekable();
            if names.peek().is_none() {
                rules.for_any_name.push(*rule);
            }
            names.for_each(|name| rules.by_name.entry(name).or_default().push(*rule));
        }
        Self { all, ..rules }
    }

    pub fn for_any_name(&self) -> &[Node<'t>] {
        &self.for_any_name
    }

    pub fn listing(&self, name: &str) -> &[Node<'t>] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }
}

impl<'t> std::ops::Deref for RoleRules<'t> {
    type Target = [Node<'t>];

    fn deref(&self) -> &[Node<'t>] {
        &self.all
    }
}
