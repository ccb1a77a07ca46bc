//! How a pod reaches the API server: the address and the token.

/// Stands for the content of the pod's token file.
pub const ACCOUNT_TOKEN: &str = "TOKEN-OF-THE-ACCOUNT";

const SERVER: &str = "kubernetes.default.svc";

/// The variables with the API server's address, which the kubelet gives to every container.
pub const SERVER_VARIABLES: [(&str, &str); 5] = [
    ("KUBERNETES_SERVICE_HOST", SERVER),
    ("KUBERNETES_PORT_443_TCP_ADDR", SERVER),
    ("KUBERNETES_SERVICE_PORT", "443"),
    ("KUBERNETES_SERVICE_PORT_HTTPS", "443"),
    ("KUBERNETES_PORT_443_TCP_PORT", "443"),
];

pub fn host_and_path(url: &str) -> (&str, &str) {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    // A script puts the address in brackets if it is IPv6.
    (authority.split(':').next().unwrap_or(authority).trim_matches(['[', ']']), path)
}

pub fn path_on_api_server(url: &str) -> Option<&str> {
    let (host, path) = host_and_path(url);
    let is_service = matches!(host, "kubernetes" | "kubernetes.default" | SERVER)
        || host.strip_prefix(SERVER).is_some_and(|domain| domain.starts_with('.'));
    is_service.then_some(path)
}
