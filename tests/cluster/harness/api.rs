//! The API server, as an administrator, through `kubectl proxy`.

use serde_json::Value;

use crate::support::{items, name_of, text};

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
    fn call(&self, method: &str, path: &str, content_type: &str, body: String) -> Option<Value> {
        let request =
            ureq::http::Request::builder().method(method).uri(format!("http://127.0.0.1:{}{path}", self.port));
        let mut response = self.agent.run(request.header("Content-Type", content_type).body(body).ok()?).ok()?;
        let answer = response.body_mut().with_config().limit(u64::MAX).read_to_string().ok()?;
        response.status().is_success().then(|| serde_json::from_str(&answer).unwrap_or_default())
    }

    pub fn get(&self, path: &str) -> Option<Value> {
        self.call("GET", path, "application/json", String::new())
    }

    pub fn list(&self, path: &str) -> Vec<Value> {
        self.get(path).map_or(Vec::new(), |list| items(&list["items"]).to_vec())
    }

    pub fn create(&self, path: &str, object: &Value) -> Option<Value> {
        self.call("POST", path, "application/json", object.to_string())
    }

    pub fn patch(&self, path: &str, patch: &Value) -> Option<Value> {
        self.call("PATCH", path, "application/merge-patch+json", patch.to_string())
    }

    pub fn delete(&self, path: &str) -> Option<Value> {
        self.call("DELETE", path, "application/json", String::new())
    }
}

/// The path of a namespaced object. `prefix` is as in `/apis/apps/v1`.
pub fn path_of(prefix: &str, plural: &str, object: &Value) -> String {
    format!("{prefix}/namespaces/{}/{plural}/{}", text(&object["metadata"]["namespace"]), name_of(object))
}
