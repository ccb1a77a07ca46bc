//! The generated Jobs beside one plain kubectl command, on the test control plane.

// The benchmark uses a part of the harness.
#[allow(dead_code, unused_imports)]
#[path = "../tests/cluster/harness/mod.rs"]
mod harness;
#[path = "../tests/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use harness::{Plane, Scenario, data_volume, eventually, helm_release};
use support::Run;

const SELECTOR: &str = "cluster.x-k8s.io/cluster-name=demo";
const DELETE: &str = "postDelete:\n- deleteDataVolumes: {selector: cluster.x-k8s.io/cluster-name=demo}";

fn main() {
    println!("| work | kubectl | `helm uninstall` | times as fast |\n|---|---|---|---|");
    let plane = Plane::start(true, &[]);
    thousands(
        &plane,
        "ConfigMaps",
        "configmaps",
        "delete: {apiVersion: v1, kind: ConfigMap, selector: {set: many}}",
        |s| {
            s.config_maps("many", 2000, 0);
        },
    );
    thousands(&plane, "DataVolumes without claims", "datavolumes", "deleteDataVolumes: {selector: {set: many}}", |s| {
        let path = format!("/apis/cdi.kubevirt.io/v1beta1/namespaces/{}/datavolumes", s.namespace);
        for index in 0..2000 {
            let mut volume = data_volume(&format!("many-{index:04}"), "demo");
            volume["metadata"]["labels"]["set"] = "many".into();
            s.plane.api.create(&path, &volume).unwrap();
        }
    });
    compare(
        "delete 200 DataVolumes without claims",
        &plane,
        &format!("delete datavolumes -l {SELECTOR}"),
        DELETE,
        |s| {
            let path = format!("/apis/cdi.kubevirt.io/v1beta1/namespaces/{}/datavolumes", s.namespace);
            (0..200).for_each(|index| {
                drop(s.plane.api.create(&path, &data_volume(&format!("disk-{index}"), "demo")).unwrap())
            });
        },
    );
    let names: Vec<String> = (0..100).map(|index| format!("addon-{index}")).collect();
    let patch = format!(r#"patch helmreleases {} --type=merge -p {{"spec":{{"suspend":true}}}}"#, names.join(" "));
    compare(
        "suspend 100 HelmReleases",
        &plane,
        &patch,
        &format!("preDelete:\n- suspendHelmReleases: {{names: {names:?}}}"),
        |s| {
            s.client("kubectl", "create -f -")
                .feed(names.iter().map(|name| helm_release(name, "demo", "{}")).collect::<String>())
                .ok();
        },
    );
    with_claims("the controller manager's default rate limit", &plane);
    drop(plane);
    with_claims("`--kube-api-qps=500`", &Plane::start(true, &["--kube-api-qps=500", "--kube-api-burst=1000"]));
}

/// Beside a kubectl that neither waits nor spares anything. The two take turns, and the median of three counts.
fn thousands(plane: &std::sync::Arc<Plane>, title: &str, plural: &str, step: &str, make: impl Fn(&Scenario)) {
    let time = |work: &dyn Fn(&Scenario), left: usize| {
        let s = Scenario::on(plane.clone(), "helm4");
        make(s.chart("", &format!("postDelete:\n- {step}")).install("demo"));
        s.kubectl(&format!("annotate {plural} many-1000 helm.sh/resource-policy=keep"));
        let started = Instant::now();
        work(&s);
        let took = started.elapsed().as_secs_f64();
        assert_eq!(s.find(&format!("{plural} -l set=many")).len(), left);
        took
    };
    let with_kubectl = |s: &Scenario| drop(s.kubectl(&format!("delete {plural} -l set=many --wait=false")));
    let rounds = [(); 3].map(|()| [time(&with_kubectl, 0), time(&|s| drop(s.uninstall("demo", 0)), 1)]);
    let [plain, hooks] = [0, 1].map(|side| {
        let mut times = rounds.map(|round| round[side]);
        times.sort_by(f64::total_cmp);
        times[1]
    });
    println!("| delete 2,000 {title}, less one that is kept | {plain:.1} s | {hooks:.1} s | {:.2} |", plain / hooks);
}

/// Here the garbage collector sets the pace, since the Job waits for the claims and kubectl does not.
fn with_claims(limit: &str, plane: &std::sync::Arc<Plane>) {
    let title = format!("delete 200 DataVolumes with claims, at {limit}");
    compare(&title, plane, &format!("delete datavolumes -l {SELECTOR}"), DELETE, |s| {
        (0..200).for_each(|index| s.disk(&format!("disk-{index}"), "demo"));
    });
}

fn compare(title: &str, plane: &std::sync::Arc<Plane>, kubectl: &str, spec: &str, prepare: impl Fn(&Scenario)) {
    let time = |work: &dyn Fn(&Scenario)| -> Duration {
        let s = Scenario::on(plane.clone(), "helm4");
        s.chart("", spec).install("demo");
        prepare(&s);
        let started = Instant::now();
        work(&s);
        let took = started.elapsed();
        eventually("the work is done", || s.find("datavolumes,pvc").is_empty());
        assert_eq!(s.kubectl("get hr -o jsonpath={..suspend}").matches("true").count(), s.find("hr").len());
        took
    };
    let plain = time(&|s| drop(s.kubectl(kubectl))).as_secs_f64();
    let hooks = time(&|s| drop(s.uninstall("demo", 0))).as_secs_f64();
    println!("| {title} | {plain:.1} s | {hooks:.1} s | {:.1} |", plain / hooks);
}
