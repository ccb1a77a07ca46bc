//! Stand-ins for text that is not known before the uninstall, and how messages show them.

use kube::kubectl::UNKNOWN;

/// The release's namespace, where nothing tells what it is. It may be any other.
pub const RELEASE_NAMESPACE: &str = "RELEASE-NAMESPACE";

pub fn is_same_namespace(a: &str, b: &str) -> bool {
    a == b || a.contains(RELEASE_NAMESPACE) || b.contains(RELEASE_NAMESPACE)
}

/// Text from a script, with the parts that are not known shown as such.
pub fn shown(text: impl AsRef<str>) -> String {
    text.as_ref().replace(UNKNOWN, "…").replace(RELEASE_NAMESPACE, "<the release's>")
}
