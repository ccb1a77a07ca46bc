//! Starting the real Argo CD: redis, the repo-server and the application controller.

use std::{env, ffi::OsString, fs, net::TcpStream, os::unix::fs::symlink, sync::Arc};

use serde_json::json;

use super::{super::plane::free_port, NAMESPACE, Plane, RealPrograms, Settings, Tracking};
use crate::support::tools_folder;

pub fn start(programs: &RealPrograms, settings: Settings) -> Arc<Plane> {
    let define = |plane: &Plane| {
        programs.define(plane, "application-crd.yaml");
        programs.define(plane, "appproject-crd.yaml");
    };
    let plane = Plane::start_after(define, true, &[]);
    configure(&plane, settings);
    let environment = environment(&plane, programs, settings);
    // The one program takes its role from its name, which also becomes the field manager of the hooks.
    let serve_as = |name: &str, flags: &str| {
        symlink(programs.path("argocd"), plane.folder.path(name)).unwrap();
        plane.serve_program(&plane.folder.path(name), flags, &environment);
    };
    let [redis, repo_server, repo_metrics, controller_metrics] = [(); 4].map(|()| free_port());
    plane.serve_program(&programs.path("redis-server"), &format!("--bind 127.0.0.1 --port {redis}"), &[]);
    serve_as(
        "argocd-repo-server",
        &format!(
            "--address 127.0.0.1 --port {repo_server} --metrics-address 127.0.0.1 --metrics-port {repo_metrics} \
             --redis 127.0.0.1:{redis} --disable-tls --client-ca-path="
        ),
    );
    plane.await_server("argocd-repo-server", || TcpStream::connect(("127.0.0.1", repo_server)).is_ok());
    serve_as(
        "argocd-application-controller",
        &format!(
            "--namespace {NAMESPACE} --redis 127.0.0.1:{redis} --repo-server 127.0.0.1:{repo_server} \
             --repo-server-plaintext --metrics-port {controller_metrics}"
        ),
    );
    plane
}

fn configure(plane: &Plane, settings: Settings) {
    let create = |prefix: &str, plural: &str, object| {
        plane.api.create(&format!("{prefix}/namespaces/{NAMESPACE}/{plural}"), &object).unwrap();
    };
    let metadata = |name: &str| json!({"name": name, "labels": {"app.kubernetes.io/part-of": "argocd"}});
    plane.api.create("/api/v1/namespaces", &json!({"metadata": {"name": NAMESPACE}})).unwrap();
    let tracking = if settings.tracking == Tracking::Label { "label" } else { "annotation" };
    let data = json!({"application.resourceTrackingMethod": tracking});
    create("/api/v1", "configmaps", json!({"metadata": metadata("argocd-cm"), "data": data}));
    let data = json!({"server.secretkey": "no server runs"});
    create("/api/v1", "secrets", json!({"metadata": metadata("argocd-secret"), "stringData": data}));
    let spec = json!({
        "sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    });
    let project = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": metadata("default"), "spec": spec});
    create("/apis/argoproj.io/v1alpha1", "appprojects", project);
}

fn environment(plane: &Plane, programs: &RealPrograms, settings: Settings) -> Vec<(&'static str, OsString)> {
    let inherited = env::var_os("PATH").unwrap();
    let folders = [programs.folder.clone(), tools_folder().join("bin")].into_iter().chain(env::split_paths(&inherited));
    let scratch = plane.folder.path("argocd-scratch");
    fs::create_dir(&scratch).unwrap();
    let mut environment = vec![
        ("PATH", env::join_paths(folders).unwrap()),
        ("HOME", scratch.clone().into()),
        ("ARGOCD_ASK_PASS_SOCK", scratch.join("ask-pass.sock").into()),
        ("TMPDIR", scratch.into()),
        ("KUBECONFIG", plane.folder.path("kubeconfig").into()),
        // The destination `https://kubernetes.default.svc` then stands for the cluster in that file.
        ("ARGOCD_FAKE_IN_CLUSTER", "true".into()),
        ("ARGOCD_GPG_ENABLED", "false".into()),
    ];
    if settings.has_slow_cache {
        environment.push(("ARGOCD_CLUSTER_CACHE_EVENTS_PROCESSING_INTERVAL", "1s".into()));
    }
    environment
}
