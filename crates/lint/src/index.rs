//! Positions of objects, looked up by namespace without a scan.

use script::RELEASE_NAMESPACE;

/// Each position with its namespace, or with "" if it counts in every namespace.
#[derive(Default)]
pub struct ByNamespace(Vec<(String, usize)>);

impl ByNamespace {
    pub fn add(&mut self, namespace: Option<&str>, position: usize) {
        let namespace = namespace.filter(|namespace| !namespace.contains(RELEASE_NAMESPACE));
        self.0.push((namespace.unwrap_or("").to_owned(), position));
    }

    /// Must follow the last `add`.
    pub fn sort(&mut self) {
        self.0.sort();
    }

    /// The positions that count in `namespace`. [`RELEASE_NAMESPACE`] may be any namespace, so it gives all positions.
    pub fn within<'s>(&'s self, namespace: &str) -> impl Iterator<Item = usize> + use<'s> {
        let exactly = |wanted: &str| {
            let start = self.0.partition_point(|(own, _)| own.as_str() < wanted);
            &self.0[start..self.0.partition_point(|(own, _)| own.as_str() <= wanted)]
        };
        let parts = match namespace {
            "" => [exactly(""), &[]],
            _ if namespace.contains(RELEASE_NAMESPACE) => [&self.0[..], &[]],
            _ => [exactly(""), exactly(namespace)],
        };
        parts.into_iter().flatten().map(|(_, position)| *position)
    }
}
