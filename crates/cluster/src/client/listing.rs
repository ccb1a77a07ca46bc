//! Listing objects a page at a time, so that memory holds only what the caller keeps of them.

use anyhow::{Context, Result};
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    call::{Call, is_absent, refusal, unless},
    discovery::ServedType,
    session::{Patience, Session},
};

/// Even metadata can be large: `kubectl apply` copies an object into an annotation. So the length of the next page
/// follows from the size of the last.
const PAGE_BYTES: usize = 2 << 20;
const FIRST_PAGE_LENGTH: usize = 50;

#[derive(Clone, Copy, Default)]
pub struct Query<'a> {
    /// Empty for all namespaces.
    pub namespace: &'a str,
    pub labels: &'a str,
    pub fields: &'a str,
    /// Fetches whole objects, and not only their metadata.
    pub is_whole: bool,
}

impl<'a> Query<'a> {
    pub fn metadata_in(namespace: &'a str) -> Self {
        Self { namespace, ..Self::default() }
    }

    pub fn whole_in(namespace: &'a str) -> Self {
        Self { namespace, is_whole: true, ..Self::default() }
    }
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: Option<PageMetadata>,
    items: Option<Vec<T>>,
}

#[derive(Deserialize)]
struct PageMetadata {
    #[serde(rename = "continue")]
    next: Option<String>,
}

impl Session<'_> {
    /// What `keep` makes of each object. A type that has gone since it was discovered has no objects.
    pub async fn list<T: DeserializeOwned, K>(
        &self,
        of: &ServedType,
        query: Query<'_>,
        patience: Patience,
        keep: impl Fn(T) -> Option<K>,
    ) -> Result<Vec<K>> {
        let first = Call::get(of.collection(query.namespace))
            .with("labelSelector", query.labels)
            .with("fieldSelector", query.fields);
        let first = if query.is_whole { first } else { first.metadata_list() };
        let (mut kept, mut next, mut length) = (Vec::new(), String::new(), FIRST_PAGE_LENGTH);
        loop {
            let call = first.clone().with("limit", &length.to_string()).with("continue", &next);
            let answer = match unless(self.send(&call, patience).await, is_absent) {
                Ok(Some(answer)) => answer,
                Ok(None) => return Ok(Vec::new()),
                // The listing took so long that its resourceVersion has expired. The server offers to go on without it.
                Err(error) => {
                    let expired = refusal(&error).filter(|status| status.code == 410);
                    next = expired.and_then(|status| status.metadata.as_ref()?.continue_.clone()).ok_or(error)?;
                    continue;
                }
            };
            let page: Page<T> =
                serde_json::from_str(&answer).with_context(|| format!("cannot read the list of {}", of.qualified()))?;
            let items = page.items.unwrap_or_default();
            length = (PAGE_BYTES * items.len() / answer.len()).clamp(10, 10 * length);
            kept.extend(items.into_iter().filter_map(&keep));
            next = page.metadata.and_then(|metadata| metadata.next).unwrap_or_default();
            if next.is_empty() {
                return Ok(kept);
            }
        }
    }
}
