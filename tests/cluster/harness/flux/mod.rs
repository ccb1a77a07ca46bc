//! A control plane with Flux's helm-controller: the real program, or a stand-in for version 1.6.

mod helm;
mod helm_release;
mod queue;
mod reconcile;
mod relay;
mod source;

use std::sync::{Arc, LazyLock};

pub use helm_release::HelmRelease;
use serde_json::{Value, json};

use super::{Plane, Scenario, real_programs::RealPrograms};
use crate::support::{Run, documents, text};

/// The name of the repository from which the tests' HelmReleases take their charts.
pub const SOURCE: &str = "published-charts";

const HELM_API: &str = "/apis/helm.toolkit.fluxcd.io/v2";
const SOURCE_API: &str = "/apis/source.toolkit.fluxcd.io/v1";

pub struct Flux {
    plane: Arc<Plane>,
}

impl Flux {
    /// The one that tests share, each in namespaces of its own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Flux> = LazyLock::new(Flux::start);
        &SHARED
    }

    pub fn start() -> Self {
        let real = RealPrograms::find();
        let plane = Plane::start_after(|plane| define_types(plane, real.as_ref()), true, &[]);
        plane.api.create("/api/v1/namespaces", &json!({"metadata": {"name": "flux-system"}})).unwrap();
        // Flux's own installation gives a namespace's admin these rights.
        let role = json!({
            "metadata": {"name": "flux-edit", "labels": {"rbac.authorization.k8s.io/aggregate-to-admin": "true"}},
            "rules": [{"apiGroups": ["helm.toolkit.fluxcd.io"], "resources": ["*"], "verbs": [
                "get", "list", "watch", "create", "update", "patch", "delete", "deletecollection",
            ]}],
        });
        plane.api.create("/apis/rbac.authorization.k8s.io/v1/clusterroles", &role).unwrap();
        if let Some(real) = real {
            source::start(&plane);
            let environment = [("KUBECONFIG", "kubeconfig".into()), ("HOME", plane.folder.path("home").into())];
            plane.serve_program(&real.path("helm-controller"), "--metrics-addr 0 --health-addr 0", &environment);
        } else {
            relay::start(&plane);
            helm::install_post_renderer(&plane);
            plane.repeat(queue::Queue::default(), queue::Queue::dispatch);
        }
        Self { plane }
    }

    pub fn scenario(&self) -> Scenario {
        Scenario::on(self.plane.clone(), "helm4")
    }

    /// Publishes the chart in the folder `chart` of the scenario, and gives the `spec` of a HelmRelease of it.
    pub fn publish(s: &Scenario, chart: &str) -> Value {
        let metadata = documents(&s.folder.read(&format!("{chart}/Chart.yaml"))).remove(0);
        let package = format!("{}/{}-{}.tgz", s.namespace, text(&metadata["name"]), text(&metadata["version"]));
        let destination = s.plane.folder.path(&format!("charts/{}", s.namespace));
        s.folder.tool("helm4", &format!("package {chart} --destination")).arg(destination).run().ok();
        let source = json!({"kind": "Bucket", "name": SOURCE});
        json!({"interval": "1h", "chart": {"spec": {"chart": package, "sourceRef": source}}})
    }
}

fn define_types(plane: &Plane, real: Option<&RealPrograms>) {
    let define = |group, version, kind, plural| {
        plane.define_with_subresources([group, version, kind, plural, "Namespaced"], &json!({"status": {}}));
    };
    define("source.toolkit.fluxcd.io", "v1", "HelmChart", "helmcharts");
    if let Some(real) = real {
        // helm-controller does not start unless it can watch this type.
        define("source.toolkit.fluxcd.io", "v1", "OCIRepository", "ocirepositories");
        real.define(plane, "helm.toolkit.fluxcd.io_helmreleases.yaml");
    } else {
        define("helm.toolkit.fluxcd.io", "v2", "HelmRelease", "helmreleases");
    }
}
