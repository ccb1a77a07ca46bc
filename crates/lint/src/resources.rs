//! A container's requests and limits, as they stand once the API server has added the defaults.

use kube::quantity;
use yaml::Node;

/// A quantity, and where it is written.
#[derive(Clone, Copy)]
pub struct Quantity<'t> {
    pub value: u128,
    pub node: Node<'t>,
}

impl<'t> Quantity<'t> {
    pub fn of(node: Node<'t>) -> Option<Self> {
        Some(Self { value: quantity::parse(node.text()?)?, node })
    }
}

pub struct ResourceRequirement<'t> {
    pub request: Option<Quantity<'t>>,
    pub limit: Option<Quantity<'t>>,
}

impl<'t> ResourceRequirement<'t> {
    /// `ranges` are the items of type Container in the namespace's LimitRanges.
    pub fn of(container: Node<'t>, resource: &str, ranges: &[Node<'t>]) -> Self {
        let own = |key: &str| Quantity::of(container.get("resources").get(key).get(resource));
        let default = |keys: &[&str]| {
            ranges.iter().find_map(|range| keys.iter().find_map(|key| Quantity::of(range.get(key).get(resource))))
        };
        Self {
            request: own("requests")
                .or(own("limits"))
                .or_else(|| default(&["defaultRequest", "default", "max", "min"])),
            limit: own("limits").or_else(|| default(&["default", "max"])),
        }
    }
}
