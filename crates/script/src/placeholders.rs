//! Stand-ins for text that is not known before the uninstall, and how messages show them.

use kube::kubectl::UNKNOWN;

/// Stands for the release's namespace when that is not known. It compares as equal to every namespace.
pub const RELEASE_NAMESPACE: &str = "RELEASE-NAMESPACE";

pub fn is_same_namespace(a: &str, b: &str) -> bool {
    a == b || a.contains(RELEASE_NAMESPACE) || b.contains(RELEASE_NAMESPACE)
}

/// Text for a message, with the placeholders for unknown parts made readable.
pub fn shown(text: impl AsRef<str>) -> String {
    text.as_ref().replace(UNKNOWN, "…").replace(RELEASE_NAMESPACE, "<the release's>")
}
