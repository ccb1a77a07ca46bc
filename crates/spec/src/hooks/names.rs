//! The names and labels of generated objects.

use sha2::{Digest, Sha256};

/// On every hook object and pod, so that no selector can take them.
pub const HOOK_LABEL: &str = "krm-teardown.dev/hook";
/// The same for the markers that are no hooks.
pub const MARKER_LABEL: &str = "krm-teardown.dev/marker";
/// Followed by a rule's name, this annotation silences the rule.
pub const IGNORE_PREFIX: &str = "ignore.krm-teardown.dev/";
/// A Job comes after its account and its roles.
pub const JOB_WEIGHT: i32 = 10;

pub fn short_hash(text: &str) -> String {
    format!("{:.8x}", Sha256::digest(text))
}

/// What every name starts with. The hash keeps names apart when they are cut, and across namespaces.
pub fn name_prefix(release: &str, namespace: &str, config: &str) -> String {
    format!("{}-{}", readable_prefix(release, config), short_hash(&format!("{namespace}/{release}/{config}")))
}

/// The part before the hash, which is the same in a chart.
pub fn readable_prefix(release: &str, config: &str) -> String {
    let readable: String = format!("{release}-{config}").replace('.', "-").chars().take(32).collect();
    readable.trim_end_matches('-').to_owned()
}
