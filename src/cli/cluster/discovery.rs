//! Which types a cluster serves.

use std::collections::HashMap;

use anyhow::{Result, bail};

use super::Cluster;
use crate::kube::types::group_of;

#[derive(Clone)]
pub struct Served {
    pub api_version: String,
    pub plural: String,
    pub namespaced: bool,
}

#[derive(Default)]
pub struct Discovery {
    types: HashMap<(String, String), Served>,
    /// kubectl's words about the API groups that did not answer.
    complaint: String,
}

impl Cluster<'_> {
    /// One aggregated API that is down fails the command, although it lists all the others.
    pub(super) fn discover(&self) -> Result<()> {
        let words = ["api-resources", "--no-headers"];
        let (table, complaint) = match self.kubectl.attempt(&words, "")? {
            partial if !partial.stdout.is_empty() => {
                (String::from_utf8_lossy(&partial.stdout).into_owned(), partial.stderr)
            }
            _ => (self.kubectl.call(&words, "")?, String::new()),
        };
        let row = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [plural, .., api_version, namespaced, kind] => {
                let served = Served {
                    api_version: api_version.to_owned(),
                    plural: plural.to_owned(),
                    namespaced: namespaced == "true",
                };
                Some(((group_of(api_version).to_owned(), kind.to_owned()), served))
            }
            _ => None,
        };
        self.discovery.replace(Discovery { types: table.lines().filter_map(row).collect(), complaint });
        Ok(())
    }

    /// `None` if the cluster does not have the type, and so has no such object.
    pub fn served(&self, group: &str, kind: &str) -> Result<Option<Served>> {
        let Discovery { types, complaint } = &*self.discovery.borrow();
        let served = types.get(&(group.to_owned(), kind.to_owned()));
        if served.is_none()
            && complaint.contains(&if group.is_empty() { " v1:".to_owned() } else { format!(" {group}/") })
        {
            bail!("cannot tell whether the cluster has any {kind}:\n{}", complaint.lines().last().unwrap_or(""));
        }
        Ok(served.cloned())
    }
}
