//! Suspending a HelmRelease that installs into the Job's own cluster leaves its workloads running.

use crate::{
    example_config, example_manifests, render,
    support::{Folder, Run, assert_has},
};

const WARNING: [&str; 3] = ["warning[suspended-release]", "HelmRelease \"demo-csi\"", "kubeConfig"];

/// The example's manifests, with no `kubeConfig` in the HelmRelease `demo-csi`.
fn with_local_child() -> String {
    let manifests = example_manifests();
    let (before, after) = manifests.rsplit_once("kubeConfig").unwrap();
    format!("{before}values{after}")
}

#[test]
fn render_warns() {
    let spec = "preDelete:\n- suspendHelmReleases: {fromInput: true}";
    assert_has(&render(spec, with_local_child()).exits(0).stderr, &WARNING);
    assert_eq!(render(spec, example_manifests()).exits(0).stderr, "");
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs helm")]
fn chart_warns() {
    let folder = Folder::new();
    for target in ["names: [$(release)-cilium, $(release)-csi]", "fromInput: true"] {
        let config = example_config().replace("names: [$(release)-cilium, $(release)-csi]", target);
        folder.write("shop/teardown.yaml", config);
        assert_has(&folder.chart("shop", &with_local_child()).cli("chart shop").run().exits(0).stderr, &WARNING);
        assert!(!folder.chart("shop", &example_manifests()).cli("chart shop").run().stderr.contains("warning"));
    }
}
