//! The commands with which a user removes what a run has left. `verify` never runs them.

use serde_json::json;

use super::compare::{Difference, Verdict};
use crate::cli::cluster::{Key, Kubectl};

pub struct Removal<'a> {
    pub kubectl: &'a Kubectl<'a>,
    /// The namespace that `verify` has created, and since deleted.
    pub namespace: &'a str,
    pub is_namespace_gone: bool,
}

impl Removal<'_> {
    /// `None` if the object has gone by now, or goes once the others have.
    pub fn command(&self, difference: &Difference<'_>) -> Option<String> {
        let (seen, Key { namespace, name, .. }) = (difference.seen, &difference.seen.key);
        let is_inside = |key: &Key| key.namespace == self.namespace;
        if matches!(difference.verdict, Verdict::Collateral | Verdict::Collecting)
            || (is_inside(&seen.key) && self.is_namespace_gone)
        {
            return None;
        }
        let mut start = vec!["kubectl"];
        start.extend(self.kubectl.given.kubeconfig.iter().flat_map(|path| ["--kubeconfig", path]));
        start.extend(["--context", &self.kubectl.context]);
        start.extend(["-n", namespace].into_iter().filter(|_| !namespace.is_empty()));
        let (start, object) = (shlex::try_join(start).ok()?, format!("{}/{name}", seen.type_name()));
        let object = shlex::try_quote(&object).ok()?;
        let delete = format!("{start} delete {object} --ignore-not-found");
        // Only built-in kinds take a patch that removes single finalizers, and theirs may also guard a disk.
        let (patch_type, metadata) = match seen.key.group.as_str() {
            "" => ("strategic", json!({"$deleteFromPrimitiveList/finalizers": seen.operators_finalizers()})),
            _ => ("merge", json!({"finalizers": null})),
        };
        let patch = json!({"metadata": metadata}).to_string().replace('\'', "\\u0027");
        let let_go = format!("{start} patch {object} --type={patch_type} -p '{patch}'");
        match (seen.is_leaving || is_inside(&seen.key), seen.needs_operator()) {
            (true, true) => Some(let_go),
            (true, false) => None,
            // Its operator may still be there, and gets the first try.
            (false, true) => Some(format!("{delete} --timeout=10s || {let_go}")),
            (false, false) if difference.goes_with.is_some() => None,
            (false, false) => Some(format!("{delete} --wait=false")),
        }
    }
}
