//! One call of the API server, and how it can fail.

use std::{error::Error, fmt, time::Duration};

use http::{Method, Request, header};
use kube_client::Client;
use kube_core::Status;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

const CALL_TIME: Duration = Duration::from_secs(30);
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A part of a URL's path or query.
pub fn escaped(text: &str) -> impl fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

#[derive(Clone)]
pub struct Call {
    pub method: Method,
    /// With its query.
    pub path: String,
    accept: &'static str,
    body: Vec<u8>,
}

impl Call {
    pub fn get(path: String) -> Self {
        Self { method: Method::GET, path, accept: "application/json, */*", body: Vec::new() }
    }

    /// A PATCH is a merge patch.
    pub fn write(method: Method, path: String, body: &Value) -> Self {
        Self { method, body: body.to_string().into(), ..Self::get(path) }
    }

    /// Adds a parameter to the query, unless its value is empty.
    pub fn with(mut self, key: &str, value: &str) -> Self {
        if !value.is_empty() {
            self.path += &format!("{}{key}={}", if self.path.contains('?') { '&' } else { '?' }, escaped(value));
        }
        self
    }

    /// Asks for only the metadata of one object. An aggregated API may send all of it.
    pub fn metadata_only(self) -> Self {
        Self { accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1, application/json", ..self }
    }

    pub fn metadata_list(self) -> Self {
        Self { accept: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json", ..self }
    }

    /// One try.
    pub async fn send(&self, client: &Client) -> Result<String, CallError> {
        let is_patch = self.method == Method::PATCH;
        let request = Request::builder()
            .method(self.method.clone())
            .uri(&self.path)
            .header(header::ACCEPT, self.accept)
            .header(header::CONTENT_TYPE, if is_patch { "application/merge-patch+json" } else { "application/json" })
            .header(header::USER_AGENT, concat!("krm-teardown/", env!("CARGO_PKG_VERSION")))
            .body(self.body.clone())
            .map_err(|error| CallError::NoAnswer(error.to_string()))?;
        match tokio::time::timeout(CALL_TIME, client.request_text(request)).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(kube_client::Error::Api(status))) => Err(CallError::Refused(status)),
            // A log need not be UTF-8.
            Ok(Err(kube_client::Error::FromUtf8(error))) => Ok(String::from_utf8_lossy(error.as_bytes()).into_owned()),
            Ok(Err(error)) => Err(CallError::NoAnswer(anyhow::Error::new(error).root_cause().to_string())),
            Err(_) => Err(CallError::NoAnswer(format!("no answer within {}s", CALL_TIME.as_secs()))),
        }
    }
}

#[derive(Debug)]
pub enum CallError {
    Refused(Box<Status>),
    NoAnswer(String),
}

impl CallError {
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Refused(status) => matches!(status.code, 408 | 429 | 500 | 502..=504),
            Self::NoAnswer(_) => true,
        }
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(status) if status.message.is_empty() => {
                write!(f, "the answer has the status {}", status.code)
            }
            Self::Refused(status) => f.write_str(&status.message),
            Self::NoAnswer(cause) => f.write_str(cause),
        }
    }
}

impl Error for CallError {}

/// The API server's answer, if `error` is a refused call.
pub fn refusal(error: &anyhow::Error) -> Option<&Status> {
    match error.downcast_ref()? {
        CallError::Refused(status) => Some(status),
        CallError::NoAnswer(_) => None,
    }
}

/// Turns a refusal that `is_harmless` into `None`.
pub fn unless<T>(result: anyhow::Result<T>, is_harmless: impl Fn(&Status) -> bool) -> anyhow::Result<Option<T>> {
    match result {
        Err(error) if refusal(&error).is_some_and(is_harmless) => Ok(None),
        result => result.map(Some),
    }
}

/// Unlike [`Status::is_not_found`], this also holds for a path that is not served at all.
pub fn is_absent(status: &Status) -> bool {
    status.code == 404
}
