//! A teardown must not follow an overlay to the wrong data.

use crate::{
    harness::{Application, Scenario},
    support::{Run, assert_has, replaced, repository},
};

/// A copy of the overlay `name`, with the test's namespace for `shop`.
fn copy(s: &Scenario, name: &str) {
    s.folder.copy(&repository(&format!("testdata/overlays/{name}")), "env");
    let script = format!("sed -i -E 's/namespace: shop([}}]|$)/namespace: {}\\1/' env/*/*.yaml", s.namespace);
    s.folder.command("sh", "-c").arg(script).run().ok();
}

fn edit(s: &Scenario, path: &str, old: &str, new: &str) {
    s.folder.write(path, replaced(&s.folder.read(path), old, new));
}

fn application<'s>(s: &'s Scenario, source: &'s Scenario, overlay: &'static str) -> Application<'s> {
    let words = format!("build --enable-alpha-plugins --enable-exec env/{overlay}");
    Application::new(s, overlay, move || source.folder.tool("kustomize", &words).run().ok())
}

const PRODUCTION: [&str; 2] = ["helmrelease/db", "datavolume/disk"];

#[test]
fn a_renamed_job_that_names_objects_refuses_and_names_its_real_switch() {
    let s = Scenario::new("helm4");
    copy(&s, "name-prefix");
    edit(&s, "env/staging/kustomization.yaml", "namePrefix", "nameSuffix: -eu\nnamePrefix");
    application(&s, &s, "base").sync();
    let staging = application(&s, &s, "staging");
    let log = staging.sync().delete(true).unwrap_err();
    assert_has(
        &log,
        &[
            "renamed to staging-shop-teardown-",
            "Run krm-teardown last",
            "create configmap staging-shop-teardown-",
            "-skip-eu ",
        ],
    );
    assert_eq!(s.find("hr,datavolumes").len(), 4);

    s.follow(&log, "skip the teardown with: ");
    assert_eq!(staging.delete(true).unwrap().matches("Teardown skipped: skipped by hand").count(), 2);
    assert_eq!(s.find("hr,datavolumes"), PRODUCTION);
    assert!(s.calls_of_steps().is_empty());
}

#[test]
fn a_renamed_job_that_only_selects_refuses_unless_it_is_told_to_run() {
    let s = Scenario::new("helm4");
    copy(&s, "name-prefix");
    let config = "env/base/teardown.yaml";
    edit(&s, config, "  preDelete:\n    - deleteHelmReleases: {fromInput: true}\n", "");
    edit(&s, config, "{fromInput: true}", "{selector: cluster.x-k8s.io/cluster-name=demo}");
    s.disk("selected", "demo");
    let staging = application(&s, &s, "staging");
    assert_has(&staging.sync().delete(true).unwrap_err(), &["so it deletes nothing"]);

    edit(&s, config, "  postDelete:", "  onRename: run\n  postDelete:");
    // The live marker is renamed too, and production's is not staging's.
    assert_has(&staging.sync().delete(false).unwrap(), &["Teardown skipped: ConfigMap staging-shop-teardown-"]);
    assert_eq!(s.find("datavolume selected").len(), 1);
    application(&s, &s, "base").sync();
    assert_has(&staging.sync().delete(true).unwrap(), &["Teardown complete"]);
    assert_eq!(s.find("hr,datavolumes"), PRODUCTION);
}

#[test]
fn on_rename_run_lets_a_job_with_names_run() {
    let s = Scenario::new("helm4");
    copy(&s, "name-prefix");
    edit(&s, "env/base/teardown.yaml", "  preDelete:", "  onRename: run\n  preDelete:");
    edit(&s, "env/base/teardown.yaml", "DataVolumes: {fromInput: true}", "DataVolumes: {names: [cache]}");
    s.disk("cache", "demo");
    application(&s, &s, "staging").sync().delete(true).unwrap();
    assert_eq!(s.find("datavolumes"), [""; 0]);
}

#[test]
fn the_input_namespace_takes_the_hooks_along_with_an_overlay() {
    let (production, staging) = (Scenario::new("helm4"), Scenario::new("helm4"));
    copy(&production, "overlay-namespace");
    edit(&production, "env/staging/kustomization.yaml", "shop-staging", &staging.namespace);
    edit(&production, "env/staging/teardown.yaml", &production.namespace, "$(inputNamespace)");
    application(&production, &production, "base").sync();
    staging.disk("made-later", "demo");
    staging.kubectl("label datavolume made-later app=shop");
    application(&staging, &production, "staging").sync().delete(true).unwrap();
    assert_eq!(staging.find("hr,datavolumes"), [""; 0]);
    assert_eq!(production.find("hr,datavolumes"), PRODUCTION);
    assert!(production.calls().is_empty());
}

#[test]
fn a_moved_job_refuses_if_a_step_outside_its_namespace_would_stay_behind() {
    let (production, staging) = (Scenario::new("helm4"), Scenario::new("helm4"));
    let tenant = format!("tenant/{}", production.namespace);
    production.apply(&crate::harness::object("example.com/v1", "Tenant", &production.namespace, ""));
    copy(&production, "name-prefix");
    edit(
        &production,
        "env/staging/kustomization.yaml",
        "namePrefix: staging-",
        &format!("namespace: {}", staging.namespace),
    );
    // The overlay would move the Role on Applications too.
    edit(&production, "env/base/teardown.yaml", "ownerNamespace: argocd", "whenUnsure: run");
    let moved = application(&staging, &production, "staging");
    assert_eq!(moved.sync().delete(true).unwrap().matches("Teardown complete").count(), 2);

    let step = "delete: {apiVersion: example.com/v1, kind: Tenant, clusterScoped: true, names: [$(namespace)]}";
    edit(&production, "env/base/teardown.yaml", "deleteHelmReleases: {fromInput: true}", step);
    assert_has(
        &moved.sync().delete(true).unwrap_err(),
        &[&format!("and moved to {}, so it deletes nothing", staging.namespace)],
    );
    assert_eq!(production.find(&tenant), [tenant]);
}
