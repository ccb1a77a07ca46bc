//! Helm does not tell a post-renderer the release, so `render` compares `--release` with the input.

use crate::{render, support::assert_has};

/// Runs `render` for the release `demo`, on what Helm printed for an object with this `metadata`.
fn render_beside(metadata: &str) -> crate::support::Ran {
    let input =
        format!("---\n# Source: shop/templates/a.yaml\napiVersion: v1\nkind: ConfigMap\nmetadata: {{{metadata}}}\n");
    render("postDelete:\n- deleteDataVolumes: {names: [$(release)]}", input)
}

fn instance(name: &str) -> String {
    format!("name: a, labels: {{app.kubernetes.io/instance: {name}}}")
}

/// The skip switch that `chart` generates for this release.
fn generated(release: &str) -> String {
    format!("name: {release}-teardown-0123abcd-skip, annotations: {{krm-teardown.dev/generated-by: Chart/teardown}}")
}

#[test]
fn input_of_another_release_is_an_error() {
    for (metadata, shown) in [
        (instance("shop-eu"), "shop-eu"),
        (instance("demo2"), "demo2"),
        (instance("nodemo-eu"), "nodemo-eu"),
        ("name: a, labels: {heritage: Helm, release: shop}".to_owned(), "shop"),
        (instance("demo-eu") + ", annotations: {meta.helm.sh/release-name: demo-eu}", "demo-eu"),
        (generated("demo-eu"), "demo-eu"),
    ] {
        assert_has(&render_beside(&metadata).exits(2).stderr, &["\"demo\"", shown, "--release"]);
    }
}

#[test]
fn a_label_that_may_be_the_release_with_a_suffix_is_a_warning() {
    for label in ["demo-eu", "shop-demo", "tenant-a_demo"] {
        let said = render_beside(&instance(label)).exits(0).stderr;
        assert_has(&said, &["warning", label, "the Jobs will refuse to run"]);
    }
}

#[test]
fn input_of_this_release_passes() {
    for metadata in [
        instance("demo"),
        instance("demo-shop") + ", annotations: {meta.helm.sh/release-name: demo}",
        generated("demo"),
        "name: a, labels: {release: prometheus}".to_owned(),
    ] {
        assert_eq!(render_beside(&metadata).exits(0).stderr, "", "{metadata}");
    }
}
