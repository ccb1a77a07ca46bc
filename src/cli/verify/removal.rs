//! The commands with which a user removes what a run has left. `verify` never runs them.

use super::compare::{Difference, Verdict};
use crate::cli::cluster::{Key, Kubectl};

pub struct Removal<'a> {
    pub kubectl: &'a Kubectl<'a>,
    /// The run's own, which has been deleted.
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
        let let_go = format!(r#"{start} patch {object} --type=merge -p '{{"metadata":{{"finalizers":null}}}}'"#);
        match (seen.is_leaving || is_inside(&seen.key), seen.needs_controller()) {
            (true, true) => Some(let_go),
            (true, false) => None,
            // Its controller may still be there, and gets the first try.
            (false, true) => Some(format!("{delete} --timeout=10s || {let_go}")),
            (false, false) if difference.goes_with.is_some() => None,
            (false, false) => Some(format!("{delete} --wait=false")),
        }
    }
}
