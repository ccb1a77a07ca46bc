//! The API server, as an administrator, through `kubectl proxy`.

use serde_json::{Value, json};

use crate::support::{items, name_of, text};

const JSON: (&str, &str) = ("Content-Type", "application/json");
const MERGE_PATCH: (&str, &str) = ("Content-Type", "application/merge-patch+json");
const METADATA_ONLY: (&str, &str) = ("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1");

#[derive(Clone)]
pub struct Api {
    pub port: u16,
    agent: ureq::Agent,
}

impl Api {
    pub fn new(port: u16) -> Self {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build();
        Self { port, agent: config.into() }
    }

    /// `None` unless the call succeeds.
    fn call(&self, method: &str, path: &str, (header, media_type): (&str, &str), body: String) -> Option<Value> {
        let request =
            ureq::http::Request::builder().method(method).uri(format!("http://127.0.0.1:{}{path}", self.port));
        let mut response = self.agent.run(request.header(header, media_type).body(body).ok()?).ok()?;
        let answer = response.body_mut().with_config().limit(u64::MAX).read_to_string().ok()?;
        response.status().is_success().then(|| serde_json::from_str(&answer).unwrap_or_default())
    }

    pub fn get(&self, path: &str) -> Option<Value> {
        self.call("GET", path, JSON, String::new())
    }

    pub fn list(&self, path: &str) -> Vec<Value> {
        self.get(path).map_or(Vec::new(), |list| items(&list["items"]).to_vec())
    }

    /// Each object's `metadata`. It is for polling pods, which are large since they hold the runtime.
    pub fn list_metadata(&self, path: &str) -> Option<Vec<Value>> {
        let list = self.call("GET", path, METADATA_ONLY, String::new())?;
        Some(items(&list["items"]).iter().map(|object| object["metadata"].clone()).collect())
    }

    pub fn create(&self, path: &str, object: &Value) -> Option<Value> {
        self.call("POST", path, JSON, object.to_string())
    }

    pub fn patch(&self, path: &str, patch: &Value) -> Option<Value> {
        self.call("PATCH", path, MERGE_PATCH, patch.to_string())
    }

    pub fn delete(&self, path: &str) -> Option<Value> {
        self.call("DELETE", path, JSON, String::new())
    }

    /// Gives the object at `path` the finalizer, or takes it away, and leaves its other finalizers as they are.
    pub fn set_finalizer(&self, path: &str, finalizer: &str, is_wanted: bool) {
        while let Some(object) = self.get(path).filter(|object| has_finalizer(object, finalizer) != is_wanted) {
            let mut finalizers = items(&object["metadata"]["finalizers"]).to_vec();
            finalizers.retain(|own| own != finalizer);
            if is_wanted {
                if object["metadata"]["deletionTimestamp"].is_string() {
                    return;
                }
                finalizers.push(finalizer.into());
            }
            let version = &object["metadata"]["resourceVersion"];
            self.patch(path, &json!({"metadata": {"resourceVersion": version, "finalizers": finalizers}}));
        }
    }

    /// The path at which `object` is created, in `default_namespace` if it names none. `None` if its type is not served.
    pub fn collection_of(&self, object: &Value, default_namespace: &str) -> Option<String> {
        let version = text(&object["apiVersion"]);
        let prefix = if version == "v1" { "/api/v1".to_owned() } else { format!("/apis/{version}") };
        let served = self.get(&prefix)?;
        let is_own_type =
            |resource: &&Value| resource["kind"] == object["kind"] && !text(&resource["name"]).contains('/');
        let resource = items(&served["resources"]).iter().find(is_own_type)?;
        let plural = text(&resource["name"]);
        if resource["namespaced"] == true {
            let namespace = object["metadata"]["namespace"].as_str().unwrap_or(default_namespace);
            Some(format!("{prefix}/namespaces/{namespace}/{plural}"))
        } else {
            Some(format!("{prefix}/{plural}"))
        }
    }
}

/// The path of a namespaced object. `prefix` is as in `/apis/apps/v1`.
pub fn path_of(prefix: &str, plural: &str, object: &Value) -> String {
    format!("{prefix}/namespaces/{}/{plural}/{}", text(&object["metadata"]["namespace"]), name_of(object))
}

/// The entry of `status.conditions` with this type, or null.
pub fn condition<'v>(object: &'v Value, condition_type: &str) -> &'v Value {
    items(&object["status"]["conditions"]).iter().find(|own| own["type"] == condition_type).unwrap_or(&Value::Null)
}

pub fn has_finalizer(object: &Value, finalizer: &str) -> bool {
    items(&object["metadata"]["finalizers"]).iter().any(|own| own == finalizer)
}

/// Whether a Job is complete or has failed.
pub fn has_ended(job: &Value) -> bool {
    condition(job, "Complete").is_object() || condition(job, "Failed").is_object()
}
