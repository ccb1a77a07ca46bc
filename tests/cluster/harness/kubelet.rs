//! A stand-in for the kubelet. It runs the pods of Jobs under bubblewrap, in a root that holds only busybox, kubectl
//! and helm, with the pod's own token, user, environment and volumes.

use std::{
    collections::HashSet,
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    process::Stdio,
    sync::Arc,
    thread::{self, sleep},
    time::Duration,
};

use serde_json::{Value, json};

use super::{Plane, api::path_of, node::Node};
use crate::support::{Folder, Run, command, items, kubelet_expand, name_of, text, tool};

#[derive(Default)]
pub struct Kubelet {
    started: HashSet<String>,
}

impl Kubelet {
    pub fn start_new_pods(&mut self, plane: &Arc<Plane>) {
        let pending = "/api/v1/pods?labelSelector=job-name&fieldSelector=status.phase%3DPending";
        for metadata in plane.api.list_metadata(pending).unwrap_or_default() {
            let path = format!("/api/v1/namespaces/{}/pods/{}", text(&metadata["namespace"]), text(&metadata["name"]));
            if !self.started.contains(text(&metadata["uid"]))
                && let Some(pod) = plane.api.get(&path)
                && self.started.insert(text(&pod["metadata"]["uid"]).to_owned())
            {
                let plane = plane.clone();
                thread::spawn(move || Pod { plane: &plane, pod: &pod }.run());
            }
        }
    }
}

/// Says that every pod but a Job's is ready, without running it.
pub fn mark_workloads_ready(plane: &Plane) {
    let status = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    for pod in plane.api.list("/api/v1/pods?labelSelector=!job-name&fieldSelector=status.phase%3DPending") {
        plane.api.patch(&format!("{}/status", path_of("/api/v1", "pods", &pod)), &status);
    }
}

struct Pod<'a> {
    plane: &'a Plane,
    pod: &'a Value,
}

impl Pod<'_> {
    fn namespace(&self) -> &str {
        text(&self.pod["metadata"]["namespace"])
    }

    /// A pod goes on running while the API server is down.
    fn is_alive(&self) -> bool {
        let path =
            format!("/api/v1/namespaces/{}/pods?fieldSelector=metadata.name%3D{}", self.namespace(), name_of(self.pod));
        let is_this_pod = |now: &Value| now["uid"] == self.pod["metadata"]["uid"] && now["deletionTimestamp"].is_null();
        self.plane.api.list_metadata(&path).is_none_or(|pods| pods.iter().any(is_this_pod))
    }

    fn node(&self) -> Option<&Node> {
        let has_node = self.plane.with_logs.lock().unwrap().contains(self.namespace());
        self.plane.node.get().filter(|_| has_node)
    }

    fn run(&self) {
        self.node().inspect(|node| node.take(self.plane, self.pod));
        let spec = &self.pod["spec"];
        let mut containers = items(&spec["initContainers"]).iter().chain(items(&spec["containers"]));
        let succeeded = containers.all(|container| {
            // Like the kubelet, wait for a Secret or ConfigMap that is required.
            while self.is_alive() {
                match self.run_container(container) {
                    Some(succeeded) => return succeeded,
                    None => sleep(Duration::from_millis(500)),
                }
            }
            false
        });
        let status = json!({"status": {"phase": if succeeded { "Succeeded" } else { "Failed" }}});
        let path = format!("{}/status", path_of("/api/v1", "pods", self.pod));
        while self.plane.api.patch(&path, &status).is_none() && self.is_alive() {
            sleep(Duration::from_millis(500));
        }
        self.node().inspect(|node| node.release(self.plane, self.pod));
    }

    /// The data of a ConfigMap or Secret. `None` if it is required and absent.
    fn data(&self, plural: &str, name: &Value, reference: &Value) -> Option<Vec<(String, String)>> {
        let Some(object) =
            self.plane.api.get(&format!("/api/v1/namespaces/{}/{plural}/{}", self.namespace(), text(name)))
        else {
            return (reference["optional"] == true).then(Vec::new);
        };
        let decode = |value: &str| {
            if plural == "secrets" { command("base64").arg("-d").feed(value).ok() } else { value.to_owned() }
        };
        Some(
            object["data"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(key, value)| (key.clone(), decode(text(value))))
                .collect(),
        )
    }

    fn environment(&self, container: &Value) -> Option<Vec<(String, String)>> {
        let port = self.plane.proxied.lock().unwrap().get(self.namespace()).unwrap_or(&self.plane.port).to_string();
        let fixed = [
            ("PATH", "/bin"),
            ("KUBERNETES_SERVICE_HOST", "127.0.0.1"),
            ("KUBERNETES_SERVICE_PORT", &port),
            // A kubectl that drops the pod's credentials would else try localhost:8080, which is not ours.
            ("KUBERNETES_MASTER", &format!("http://127.0.0.1:{port}")),
        ];
        let mut env = fixed.map(|(name, value)| (name.to_owned(), value.to_owned())).to_vec();
        // scripts/test.sh sets it, to save time.
        env.extend(std::env::var("GOGC").map(|percent| ("GOGC".to_owned(), percent)));
        for variable in items(&container["env"]) {
            let (field, key) = (&variable["valueFrom"]["fieldRef"], &variable["valueFrom"]["configMapKeyRef"]);
            let value = if field.is_object() {
                let path = text(&field["fieldPath"]).split(['.', '[', ']', '\'']).filter(|key| !key.is_empty());
                Some(text(path.fold(self.pod, |value, key| &value[key])).to_owned())
            } else if key.is_object() {
                self.data("configmaps", &key["name"], key)?
                    .into_iter()
                    .find(|(own, _)| key["key"] == **own)
                    .map(|(_, value)| value)
            } else {
                Some(kubelet_expand(text(&variable["value"]), &env))
            };
            env.extend(value.map(|value| (text(&variable["name"]).to_owned(), value)));
        }
        Some(env)
    }

    fn volume_files(&self, volume: &Value) -> Option<Vec<(String, String)>> {
        if volume["secret"].is_object() {
            self.data("secrets", &volume["secret"]["secretName"], &volume["secret"])
        } else if volume["configMap"].is_object() {
            self.data("configmaps", &volume["configMap"]["name"], &volume["configMap"])
        } else if volume["projected"].is_object() {
            let account = text(&self.pod["spec"]["serviceAccountName"]);
            let path = format!("/api/v1/namespaces/{}/serviceaccounts/{account}/token", self.namespace());
            let token = text(&self.plane.api.create(&path, &json!({"spec": {}}))?["status"]["token"]).to_owned();
            let files = [
                ("token", token),
                ("namespace", self.namespace().to_owned()),
                ("ca.crt", self.plane.folder.read("tls.crt")),
            ];
            Some(files.map(|(name, content)| (name.to_owned(), content)).to_vec())
        } else {
            Some(Vec::new())
        }
    }

    /// `None` if the container cannot be created yet.
    fn run_container(&self, container: &Value) -> Option<bool> {
        let (folder, env) = (Folder::new(), self.environment(container)?);
        let user = self.pod["spec"]["securityContext"]["runAsUser"].as_u64().unwrap_or(1000);
        let isolation =
            format!("--unshare-user --unshare-pid --die-with-parent --uid {user} --clearenv --dev /dev --proc /proc");
        let mut sandbox = folder
            .tool("bwrap", &format!("{isolation} --ro-bind /lib /lib --ro-bind-try /lib64 /lib64 --ro-bind bin /bin"));
        for (name, program) in self.lay_out_image(&folder, text(&container["image"])) {
            sandbox.arg("--ro-bind").arg(fs::canonicalize(tool(program)).unwrap()).arg(format!("/bin/{name}"));
        }
        for mount in items(&container["volumeMounts"]) {
            let name = text(&mount["name"]);
            let volume = items(&self.pod["spec"]["volumes"]).iter().find(|volume| volume["name"] == name)?;
            fs::create_dir_all(folder.path(&format!("{name}/..data"))).unwrap();
            for (file, content) in self.volume_files(volume)? {
                let path = format!("{name}/{file}");
                fs::set_permissions(folder.write(&path, content).path(&path), fs::Permissions::from_mode(0o755))
                    .unwrap();
            }
            sandbox.args([
                if volume["emptyDir"].is_object() { "--bind" } else { "--ro-bind" },
                name,
                text(&mount["mountPath"]),
            ]);
        }
        if container["securityContext"]["readOnlyRootFilesystem"] == true {
            sandbox.args(["--remount-ro", "/"]);
        }
        for (name, value) in &env {
            sandbox.args(["--setenv", name, value]);
        }
        let entrypoint = [json!("kubectl")];
        let program = if container["command"].is_array() { items(&container["command"]) } else { &entrypoint };
        sandbox.args(program.iter().chain(items(&container["args"])).map(|word| kubelet_expand(text(word), &env)));

        let log = fs::File::create(folder.path("log")).unwrap();
        let mut child = sandbox.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let serve_log = || self.node().inspect(|node| node.set_log(self.pod, container, folder.read("log")));
        // A skipped Job may delete itself, and ends within its pod's grace period. Other pods get none, to save time.
        let has_grace = env.iter().any(|(name, _)| name == "SKIP_REASON");
        for tick in 1.. {
            sleep(Duration::from_millis(50));
            serve_log();
            if let Some(peak) = self.plane.peak_memory.lock().unwrap().get_mut(self.namespace()) {
                *peak = memory_below(child.id()).max(*peak);
            }
            let period = if has_grace { 600 } else { 20 };
            if child.try_wait().unwrap().is_some() || (tick % period == 0 && !self.is_alive() && child.kill().is_ok()) {
                break;
            }
        }
        let succeeded = child.wait().unwrap().success();
        serve_log();
        self.plane.logs.lock().unwrap().push((self.namespace().to_owned(), folder.read("log")));
        Some(succeeded)
    }

    /// Makes `bin`, and gives the programs to mount in it with the tool that each is.
    fn lay_out_image(&self, folder: &Folder, image: &str) -> Vec<(&'static str, &'static str)> {
        let mut programs = vec![("kubectl", "kubectl")];
        if image.contains("alpine/k8s") {
            programs.push(("helm", if image.ends_with("helm4") { "helm4" } else { "helm3" }));
        }
        let has_shell = !image.contains("registry.k8s.io/kubectl");
        programs.extend(has_shell.then_some(("busybox", "busybox")));
        for (name, _) in &programs {
            folder.write(&format!("bin/{name}"), "");
        }
        for applet in folder.tool("busybox", "--list").run().ok().lines().filter(|name| has_shell && *name != "busybox")
        {
            symlink("busybox", folder.path("bin").join(applet)).unwrap();
        }
        programs
    }
}

/// The sum of the peak resident sizes, in kB, of the processes that now run below `process`.
fn memory_below(process: u32) -> u64 {
    let children = fs::read_to_string(format!("/proc/{process}/task/{process}/children")).unwrap_or_default();
    let peak = |child: u32| {
        let status = fs::read_to_string(format!("/proc/{child}/status")).unwrap_or_default();
        let kilobytes =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        kilobytes.unwrap_or(0) + memory_below(child)
    };
    children.split_whitespace().map(|child| peak(child.parse().unwrap())).sum()
}
