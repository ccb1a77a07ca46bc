//! What a path of the API server names, for `kubectl --raw`, curl and wget.

use super::{
    UNKNOWN,
    request::{Reading, Request},
    verbs::Action,
};
use crate::types::Types;

/// `action` is what the HTTP method does to one object.
pub fn read(path: &str, action: Action, types: &Types) -> Reading {
    let (path, query) = path.split_once('?').unwrap_or((path, ""));
    let segments: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
    let unknown = || Reading::Unknown("its path is known only at run time, or is not a resource's".into());
    let (group, rest) = match &segments[..] {
        ["version" | "healthz" | "livez" | "readyz"] => return Reading::Free,
        ["api"] | ["api", _] | ["apis"] | ["apis", _] | ["apis", _, _] => {
            // A part that is known only at run time may be several.
            let may_go_on = action != Action::Get && path.contains(UNKNOWN);
            return if may_go_on { unknown() } else { Reading::Discovery };
        }
        ["api", _, rest @ ..] => ("", rest),
        ["apis", group, _, rest @ ..] => (*group, rest),
        _ => return unknown(),
    };
    let (namespace, rest) = match rest {
        ["namespaces", namespace, rest @ ..] if !matches!(rest, [] | ["finalize" | "status"]) => (*namespace, rest),
        _ => ("", rest),
    };
    let [plural, rest @ ..] = rest else { return unknown() };
    if plural.contains(UNKNOWN) || group.contains(UNKNOWN) {
        return unknown();
    }
    let parameter = |key: &str| {
        let value = query.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))?;
        Some(percent_encoding::percent_decode_str(value).decode_utf8_lossy().into_owned())
    };
    let action = match action {
        Action::Delete { .. } if rest.is_empty() => Action::DeleteCollection,
        Action::Delete { .. } => Action::Delete { waits: false },
        Action::Replace => Action::Update,
        Action::Get if parameter("watch").is_some_and(|value| matches!(value.as_str(), "true" | "1")) => Action::Watch,
        action => action,
    };
    Reading::Requests(vec![Request {
        name: rest.first().map(|name| ((*name).to_owned(), None)),
        namespace: Some(namespace.to_owned()),
        subresource: rest.get(1).map(|part| (*part).to_owned()),
        labels: parameter("labelSelector"),
        fields: parameter("fieldSelector"),
        ..Request::new(action, types.by_plural(group, plural))
    }])
}
