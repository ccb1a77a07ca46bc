//! An API server on loopback that only reads: discovery, paged lists with label selectors, and single objects. Each
//! object's uid is its name, unless it states one.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    sync::{Arc, Mutex},
    thread,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use crate::support::{Folder, documents, name_of, text};

/// API version, kind and plural. A `/` starts the plural of a cluster-scoped type.
const TYPES: &str = "v1 Namespace /namespaces, v1 Secret secrets, v1 ConfigMap configmaps, v1 Pod pods, \
    v1 Service services, v1 Endpoints endpoints, v1 ServiceAccount serviceaccounts, \
    v1 PersistentVolumeClaim persistentvolumeclaims, v1 PersistentVolume /persistentvolumes, \
    apps/v1 Deployment deployments, apps/v1 ReplicaSet replicasets, apps/v1 StatefulSet statefulsets, batch/v1 Job jobs, \
    rbac.authorization.k8s.io/v1 Role roles, rbac.authorization.k8s.io/v1 RoleBinding rolebindings, \
    rbac.authorization.k8s.io/v1 ClusterRole /clusterroles, \
    rbac.authorization.k8s.io/v1 ClusterRoleBinding /clusterrolebindings, \
    apiextensions.k8s.io/v1 CustomResourceDefinition /customresourcedefinitions, \
    admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration /validatingwebhookconfigurations, \
    apiregistration.k8s.io/v1 APIService /apiservices, helm.toolkit.fluxcd.io/v2 HelmRelease helmreleases, \
    source.toolkit.fluxcd.io/v1 HelmChart helmcharts, argoproj.io/v1alpha1 Application applications, \
    example.com/v1 Widget widgets";

struct Type {
    version: &'static str,
    kind: &'static str,
    plural: &'static str,
    is_namespaced: bool,
}

fn types() -> impl Iterator<Item = Type> {
    TYPES.split(", ").map(|row| {
        let [version, kind, plural] = row.split(' ').collect::<Vec<_>>()[..] else { panic!("{row}") };
        Type { version, kind, plural: plural.trim_start_matches('/'), is_namespaced: !plural.starts_with('/') }
    })
}

#[derive(Default)]
struct State {
    objects: Vec<Value>,
    /// The start of a path, and the status with which to refuse it.
    refusals: Vec<(String, u16)>,
    /// Each as `METHOD PATH`.
    calls: Vec<String>,
}

/// Its context's namespace is `shop`. It serves until the process ends.
pub struct FakeCluster {
    pub folder: Folder,
    pub server: String,
    state: Arc<Mutex<State>>,
}

impl FakeCluster {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = format!("http://{}", listener.local_addr().unwrap());
        let cluster = Self { folder: Folder::new(), server, state: Arc::default() };
        let state = cluster.state.clone();
        thread::spawn(move || listener.incoming().flatten().for_each(|client| serve(&client, &state)));
        let kubeconfig = json!({
            "current-context": "fake", "clusters": [{"name": "fake", "cluster": {"server": cluster.server}}],
            "contexts": [{"name": "fake", "context": {"cluster": "fake", "namespace": "shop"}}],
        });
        cluster.folder.write("kubeconfig", kubeconfig.to_string());
        cluster.add(&["Namespace shop", "Namespace team"]);
        cluster
    }

    /// Each is `KIND [NAMESPACE/]NAME`, and then perhaps more of the object as YAML's flow mapping, without its braces.
    /// There, `metadata`'s own keys may stand at the top.
    pub fn add(&self, objects: &[&str]) -> &Self {
        objects.iter().for_each(|words| self.put(object(words)));
        self
    }

    pub fn put(&self, mut object: Value) {
        let is_namespaced = types().any(|of| of.kind == object["kind"] && of.is_namespaced);
        if is_namespaced && object["metadata"]["namespace"].is_null() {
            object["metadata"]["namespace"] = "shop".into();
        }
        if object["metadata"]["uid"].is_null() {
            object["metadata"]["uid"] = name_of(&object).into();
        }
        let identity = |it: &Value| [it["kind"].clone(), it["metadata"]["namespace"].clone(), name_of(it).into()];
        let objects = &mut self.state.lock().unwrap().objects;
        objects.retain(|old| identity(old) != identity(&object));
        objects.push(object);
    }

    /// The release `demo` in `shop`, with its ordinary objects. `hooks` are only stored.
    pub fn install(&self, manifest: &[&str], hooks: &str) -> &Self {
        self.store("demo", 1, "deployed", &stream(manifest), hooks);
        for mut object in manifest.iter().map(|words| object(words)) {
            object["metadata"]["annotations"]["meta.helm.sh/release-name"] = "demo".into();
            object["metadata"]["annotations"]["meta.helm.sh/release-namespace"] = "shop".into();
            self.put(object);
        }
        self
    }

    /// Only Helm's record, in `shop`.
    pub fn store(&self, name: &str, revision: u32, status: &str, manifest: &str, hooks: &str) -> &Self {
        let hooks: Vec<Value> = documents(hooks).iter().map(|hook| json!({"manifest": hook.to_string()})).collect();
        let record = json!({
            "name": name, "namespace": "shop", "version": revision, "info": {"status": status},
            "chart": {"metadata": {"name": "shop", "version": "1.0.0"}}, "manifest": manifest, "hooks": hooks,
        });
        let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
        packed.write_all(record.to_string().as_bytes()).unwrap();
        let data = BASE64_STANDARD.encode(BASE64_STANDARD.encode(packed.finish().unwrap()));
        self.add(&[&format!(
            "Secret sh.helm.release.v1.{name}.v{revision} data: {{release: {data}}}, \
             labels: {{owner: helm, name: {name}, version: '{revision}', status: {status}}}"
        )])
    }

    pub fn refuse(&self, start_of_path: &str, status: u16) -> &Self {
        self.state.lock().unwrap().refusals.push((start_of_path.to_owned(), status));
        self
    }

    pub fn calls(&self) -> Vec<String> {
        self.state.lock().unwrap().calls.clone()
    }

    #[track_caller]
    pub fn assert_only_read(&self) {
        let calls = self.calls();
        assert!(!calls.is_empty() && calls.iter().all(|call| call.starts_with("GET ")), "{calls:#?}");
    }

    /// Its helm would fail.
    pub fn cli(&self, words: &str) -> Command {
        let mut command = self.folder.cli(words);
        command.env("KUBECONFIG", self.folder.path("kubeconfig")).env("HELM_BIN", "false").env_remove("HELM_DRIVER");
        command
    }
}

/// See [`FakeCluster::add`].
pub fn object(words: &str) -> Value {
    let (kind, rest) = words.split_once(' ').unwrap();
    let (path, more) = rest.split_once(' ').unwrap_or((rest, ""));
    let version = types().find(|of| of.kind == kind).map_or("example.com/v0", |of| of.version);
    let mut object = json!({"apiVersion": version, "kind": kind, "metadata": {"name": path}});
    if let Some((namespace, name)) = path.split_once('/') {
        object["metadata"] = json!({"name": name, "namespace": namespace});
    }
    let more: serde_json::Map<String, Value> = serde_yaml::from_str(&format!("{{{more}}}")).unwrap();
    for (key, value) in more {
        match key.as_str() {
            "owners" => {
                let owner = |uid: &Value| json!({"apiVersion": "v1", "kind": "ConfigMap", "name": uid, "uid": uid});
                object["metadata"]["ownerReferences"] = value.as_array().unwrap().iter().map(owner).collect();
            }
            "manager" => object["metadata"]["managedFields"] = json!([{"manager": value}]),
            "labels" | "annotations" | "finalizers" | "deletionTimestamp" | "uid" => object["metadata"][key] = value,
            _ => object[key] = value,
        }
    }
    object
}

pub fn stream(objects: &[&str]) -> String {
    objects.iter().map(|words| format!("---\n{}\n", object(words))).collect()
}

fn serve(mut client: &TcpStream, state: &Mutex<State>) {
    let mut request = BufReader::new(client);
    let head: Vec<String> =
        request.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some((call, _)) = head.first().and_then(|line| line.rsplit_once(' ')) else { return };
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    std::io::copy(&mut request.take(length.unwrap_or(0)), &mut std::io::sink()).ok();
    let mut state = state.lock().unwrap();
    state.calls.push(call.to_owned());
    let (status, body) = match answer(&state, call, head.iter().any(|line| line.contains("as=PartialObjectMetadata"))) {
        Ok(body) => (200, body.to_string()),
        Err(code) => {
            let reason = if code == 403 { "Forbidden" } else { "" };
            (
                code,
                json!({"status": "Failure", "code": code, "reason": reason, "message": format!("refused with {code}")})
                    .to_string(),
            )
        }
    };
    write!(client, "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len()).ok();
}

fn answer(state: &State, call: &str, is_metadata_only: bool) -> Result<Value, u16> {
    if call.ends_with("/selfsubjectaccessreviews") {
        return Ok(json!({"status": {"allowed": false}}));
    }
    let url = call.strip_prefix("GET ").ok_or(405_u16)?.replace("%3D", "=").replace("%2C", ",").replace("%2F", "/");
    if let Some((_, status)) = state.refusals.iter().find(|(start, _)| url.starts_with(start)) {
        return Err(*status);
    }
    let (path, query) = url.split_once('?').unwrap_or((&url, ""));
    let parameter = |key: &str| query.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='));
    let (version, rest) = match path.split('/').collect::<Vec<_>>()[1..] {
        ["api"] => return Ok(json!({"versions": ["v1"]})),
        ["apis"] => return Ok(groups()),
        ["api", version, ref rest @ ..] => (version.to_owned(), rest.to_vec()),
        ["apis", group, version, ref rest @ ..] => (format!("{group}/{version}"), rest.to_vec()),
        _ => return Err(404),
    };
    let (namespace, plural, name) = match rest[..] {
        [] => return Ok(resources(&version)),
        ["namespaces", namespace, plural, ref name @ ..] => (Some(namespace), plural, name.first().copied()),
        [plural, ref name @ ..] => (None, plural, name.first().copied()),
    };
    let of = types().find(|of| of.version == version && of.plural == plural).ok_or(404_u16)?;
    let has_label = |object: &Value, term: &str| match term.split_once('=') {
        Some((key, value)) => object["metadata"]["labels"][key] == value,
        None => object["metadata"]["labels"][term].is_string(),
    };
    let mut found = state.objects.iter().filter(|object| {
        object["kind"] == of.kind
            && namespace.is_none_or(|namespace| text(&object["metadata"]["namespace"]) == namespace)
            && name.is_none_or(|name| name_of(object) == name)
            && parameter("labelSelector").is_none_or(|terms| terms.split(',').all(|term| has_label(object, term)))
    });
    let shown =
        |object: &Value| if is_metadata_only { json!({"metadata": object["metadata"]}) } else { object.clone() };
    if name.is_some() {
        return found.next().map(shown).ok_or(404);
    }
    let [start, limit] = ["continue", "limit"].map(|key| parameter(key).map_or(0, |number| number.parse().unwrap()));
    let page: Vec<Value> = found.by_ref().skip(start).take(limit).map(shown).collect();
    Ok(json!({"metadata": {"continue": found.next().map(|_| (start + limit).to_string())}, "items": page}))
}

fn groups() -> Value {
    let mut versions: Vec<_> = types().filter_map(|of| Some((of.version, of.version.split_once('/')?))).collect();
    versions.dedup();
    let group = |(both, (name, version)): (&str, (&str, &str))| json!({"name": name, "versions": [{"groupVersion": both, "version": version}]});
    json!({"groups": versions.into_iter().map(group).collect::<Value>()})
}

fn resources(version: &str) -> Value {
    let resource = |of: Type| {
        let (name, kind, verbs) = (of.plural, of.kind, ["list", "delete"]);
        json!({"name": name, "singularName": "", "kind": kind, "namespaced": of.is_namespaced, "verbs": verbs})
    };
    let resources: Value = types().filter(|of| of.version == version).map(resource).collect();
    json!({"groupVersion": version, "resources": resources})
}
