//! Starting and stopping a control plane.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsString,
    fs,
    io::Write,
    net::TcpListener,
    path::Path,
    process::{Child, Command, Stdio},
    sync::{
        Arc, LazyLock, Mutex, OnceLock,
        atomic::{AtomicU16, Ordering},
    },
    thread::{self, sleep},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{api::Api, controllers, kubelet, node::Node};
use crate::support::{Folder, Run, command, tool};

/// Stubs without a schema: group, version, kind, plural, scope.
const DEFINITIONS: [[&str; 5]; 6] = [
    ["argoproj.io", "v1alpha1", "Application", "applications", "Namespaced"],
    ["helm.toolkit.fluxcd.io", "v2", "HelmRelease", "helmreleases", "Namespaced"],
    ["cdi.kubevirt.io", "v1beta1", "DataVolume", "datavolumes", "Namespaced"],
    ["cassandra.datastax.com", "v1beta1", "CassandraDatacenter", "cassandradatacenters", "Namespaced"],
    ["example.com", "v1", "Mouse", "mice", "Namespaced"],
    ["example.com", "v1", "Tenant", "tenants", "Cluster"],
];

pub(super) const DEFINITIONS_PATH: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

const AUDIT_POLICY: &str = "---\n{apiVersion: audit.k8s.io/v1, kind: Policy, omitStages: [RequestReceived], rules: \
                            [{level: Metadata, userGroups: ['system:serviceaccounts']}, {level: None}]}";

pub struct Plane {
    pub api: Api,
    pub port: u16,
    pub folder: Folder,
    /// What the pods printed, by namespace.
    pub logs: Mutex<Vec<(String, String)>>,
    /// What the stand-in operators saw, by namespace.
    pub events: Mutex<Vec<(String, String)>>,
    /// The namespaces whose pods reach the API server through a proxy, with its port.
    pub proxied: Mutex<HashMap<String, u16>>,
    /// The most memory that a pod has held, in kB, for each namespace that a benchmark has put here.
    pub peak_memory: Mutex<HashMap<String, u64>>,
    /// The namespaces whose pods run on a node that serves their logs.
    pub(super) with_logs: Mutex<HashSet<String>>,
    pub(super) node: OnceLock<Node>,
    servers: Mutex<Vec<Child>>,
}

static SHARED: LazyLock<Arc<Plane>> = LazyLock::new(|| Plane::start(true, &[]));

impl Plane {
    /// The one that tests share, each in namespaces of its own.
    pub fn shared() -> Arc<Self> {
        SHARED.clone()
    }

    pub fn start(with_definitions: bool, controller_flags: &[&str]) -> Arc<Self> {
        Self::start_after(|_| (), with_definitions, controller_flags)
    }

    /// `define` makes definitions, each of which takes the place of the stub of that name.
    pub(super) fn start_after(
        define: impl FnOnce(&Self),
        with_definitions: bool,
        controller_flags: &[&str],
    ) -> Arc<Self> {
        let [etcd, peer, port, proxy] = [(); 4].map(|()| free_port());
        let (logs, events, proxied, peak_memory, with_logs, node, servers) = Default::default();
        let plane = Arc::new(Self {
            api: Api::new(proxy),
            port,
            folder: Folder::new(),
            logs,
            events,
            proxied,
            peak_memory,
            with_logs,
            node,
            servers,
        });
        plane.write_credentials();
        plane.serve(
            "etcd",
            &format!(
                "--data-dir etcd --listen-client-urls http://127.0.0.1:{etcd} --advertise-client-urls http://127.0.0.1:{etcd} \
                 --listen-peer-urls http://127.0.0.1:{peer} --initial-advertise-peer-urls http://127.0.0.1:{peer} \
                 --initial-cluster default=http://127.0.0.1:{peer} --unsafe-no-fsync \
                 --quota-backend-bytes 8000000000"
            ),
        );
        plane.serve(
            "kube-apiserver",
            &format!(
                "--etcd-servers http://127.0.0.1:{etcd} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 \
                 --secure-port {port} --tls-cert-file tls.crt --tls-private-key-file tls.key --authorization-mode RBAC \
                 --client-ca-file tls.crt --token-auth-file tokens.csv --service-account-key-file tls.key --service-account-signing-key-file tls.key \
                 --service-account-issuer https://kubernetes.default.svc --endpoint-reconciler-type none \
                 --service-cluster-ip-range 10.96.0.0/16 --enable-aggregator-routing \
                 --audit-policy-file audit.yaml --audit-log-path audit.log \
                 --audit-log-maxsize 1000"
            ),
        );
        // When a caller hangs up early, the API server ends an HTTP/2 connection, and with it other callers' writes.
        let flags = format!("--kubeconfig kubeconfig proxy --address 127.0.0.1 --port {proxy}");
        plane.serve_program(&tool("kubectl"), &flags, &[("DISABLE_HTTP2", "true".into())]);
        plane.await_start("kube-apiserver", "/readyz");
        // The garbage collector finds later definitions only after 30 s.
        define(&plane);
        for definition @ [group, _, _, plural, _] in DEFINITIONS {
            if with_definitions && plane.api.get(&format!("{DEFINITIONS_PATH}/{plural}.{group}")).is_none() {
                plane.define(definition);
            }
        }
        // A pod on an unknown node is collected.
        plane.api.create("/api/v1/nodes", &json!({"metadata": {"name": "node"}})).unwrap();
        let flags = "--kubeconfig kubeconfig --secure-port 0 --leader-elect=false --root-ca-file tls.crt";
        plane.serve("kube-controller-manager", &format!("{flags} {}", controller_flags.join(" ")));
        plane.await_start("kube-controller-manager", "/api/v1/namespaces/default/serviceaccounts/default");
        plane.repeat(kubelet::Kubelet::default(), kubelet::Kubelet::start_new_pods);
        // Their lists grow with every test, and a shared control plane is polled until the last test has ended.
        plane.repeat_every(Duration::from_millis(500), (), |(), plane| controllers::reconcile(plane));
        plane
    }

    fn write_credentials(&self) {
        let request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1 \
                       -keyout tls.key -out tls.crt";
        self.folder.command("openssl", request).run().ok();
        let token = self.folder.command("openssl", "rand -hex 16").run().ok();
        self.folder.write("tokens.csv", format!("{},admin,admin,system:masters\n", token.trim()));
        self.folder.write("audit.yaml", AUDIT_POLICY).write("kubeconfig", self.kubeconfig_with(token.trim()));
    }

    pub fn kubeconfig_with(&self, token: &str) -> String {
        self.kubeconfig_through(self.port, token)
    }

    pub fn kubeconfig_through(&self, port: u16, token: &str) -> String {
        let authority = self.folder.command("base64", "-w0 tls.crt").run().ok();
        let cluster = json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority-data": authority});
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        config.to_string()
    }

    fn serve(&self, name: &str, flags: &str) {
        self.serve_program(&tool(name), flags, &[]);
    }

    /// The shell kills the server when its input closes, which happens however this process ends. Given a line, it
    /// kills the server, waits that many seconds, and starts it again.
    pub(super) fn serve_program(&self, program: &Path, flags: &str, environment: &[(&str, OsString)]) {
        let name = program.file_name().unwrap().display();
        let log = fs::File::create(self.folder.path(&format!("{name}.log"))).unwrap();
        let script = r#"folder=$PWD
            while "$@" & read -r pause; kill -9 $!; wait; [ -n "$pause" ]; do sleep "$pause"; done
            rm -rf "$folder""#;
        let mut shell = self.folder.command("sh", "-c");
        // Unlike the clients, a server would grow too large with the `GOGC` of scripts/test.sh.
        shell.arg(script).arg("sh").env_remove("GOGC").envs(environment.iter().cloned());
        shell.arg(program).args(flags.split_whitespace()).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(log);
        self.servers.lock().unwrap().push(shell.spawn().unwrap());
    }

    /// Has `kubectl logs` work in a namespace, which need not exist yet.
    pub fn serve_logs(&self, namespace: &str) {
        self.node.get_or_init(|| Node::start(self));
        self.with_logs.lock().unwrap().insert(namespace.to_owned());
    }

    /// From now on the pods of workloads become ready. Only for a control plane that no other test uses.
    pub fn run_workloads(self: &Arc<Self>) {
        self.repeat((), |(), plane| kubelet::mark_workloads_ready(plane));
    }

    /// Only for a control plane that no other test uses.
    pub fn restart_api_server(&self, pause_seconds: u32) {
        const API_SERVER: usize = 1;
        writeln!(self.servers.lock().unwrap()[API_SERVER].stdin.as_mut().unwrap(), "{pause_seconds}").unwrap();
        eventually("the API server is down", || self.api.get("/readyz").is_none());
        self.await_start("kube-apiserver", "/readyz");
    }

    fn await_start(&self, name: &str, path: &str) {
        self.await_server(name, || self.api.get(path).is_some());
    }

    pub(super) fn await_server(&self, name: &str, has_started: impl FnMut() -> bool) {
        let started = holds_within(Duration::from_secs(120), has_started);
        assert!(started, "{name} did not start:\n{}", self.folder.read(&format!("{name}.log")));
    }

    pub fn define(&self, definition: [&str; 5]) {
        self.define_with_subresources(definition, &Value::Null);
    }

    pub(super) fn define_with_subresources(
        &self,
        [group, version, kind, plural, scope]: [&str; 5],
        subresources: &Value,
    ) {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let short_names = if kind == "HelmRelease" { vec!["hr"] } else { Vec::new() };
        let definition = json!({
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group, "scope": scope, "names": {"kind": kind, "plural": plural, "shortNames": short_names},
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema, "subresources": subresources}],
            },
        });
        self.api.create(DEFINITIONS_PATH, &definition).unwrap();
        eventually("the definition is served", || self.api.get(&format!("/apis/{group}/{version}/{plural}")).is_some());
    }

    /// Calls `step` again and again, for as long as this control plane lives.
    pub(super) fn repeat<S: Send + 'static>(self: &Arc<Self>, state: S, step: fn(&mut S, &Arc<Self>)) {
        self.repeat_every(Duration::from_millis(200), state, step);
    }

    fn repeat_every<S: Send + 'static>(self: &Arc<Self>, pause: Duration, mut state: S, step: fn(&mut S, &Arc<Self>)) {
        let plane = Arc::downgrade(self);
        thread::spawn(move || {
            while plane.upgrade().map(|plane| step(&mut state, &plane)).is_some() {
                sleep(pause);
            }
        });
    }

    /// A tool that talks to this control plane as its administrator.
    pub fn client(&self, name: &str, words: &str) -> Command {
        let mut client = command(tool(name));
        client.env("KUBECONFIG", self.folder.path("kubeconfig")).env("HOME", self.folder.path("home"));
        client.args(words.split_whitespace());
        client
    }

    #[track_caller]
    pub fn kubectl(&self, words: &str) -> String {
        self.client("kubectl", words).run().ok()
    }

    /// The objects that `kubectl get` finds, as `kind/name`.
    #[track_caller]
    pub fn find(&self, words: &str) -> Vec<String> {
        let found = self.kubectl(&format!("get {words} --ignore-not-found -o name"));
        let short =
            |line: &str| line.split_once('/').map(|(kind, name)| format!("{}/{name}", kind.split('.').next().unwrap()));
        found.lines().filter_map(short).collect()
    }

    /// The calls that the service accounts of a namespace have made.
    pub fn audit(&self, namespace: &str) -> Vec<Value> {
        let user = format!(r#""user":{{"username":"system:serviceaccount:{namespace}:"#);
        // The log holds the calls of every test, and is too long to parse whole.
        let log = self.folder.read("audit.log");
        log.lines().filter(|line| line.contains(&user)).filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}

impl Drop for Plane {
    fn drop(&mut self) {
        for mut server in self.servers.get_mut().unwrap().drain(..) {
            // Waiting closes its input.
            let _ = server.wait();
        }
    }
}

/// Below the range that the system gives to clients, so that none of them takes it before the server does.
pub(super) fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let first = 12_000 + (std::process::id() % 100) as u16 * 200;
    let mut ports = std::iter::repeat_with(|| first + NEXT.fetch_add(1, Ordering::Relaxed));
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

pub(super) fn holds_within(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !condition() {
        if started.elapsed() > limit {
            return false;
        }
        sleep(Duration::from_millis(150));
    }
    true
}

#[track_caller]
pub fn eventually(what: &str, condition: impl FnMut() -> bool) {
    assert!(holds_within(Duration::from_secs(90), condition), "gave up waiting until {what}");
}
