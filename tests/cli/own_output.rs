//! What each applier is given, the linting of it, and `render --check`.

use serde_json::Value;

use crate::{
    example_config, example_manifests,
    hosts::HOSTS,
    render,
    support::{Folder, Run, assert_has, correct_hook, documents, replaced, teardown, testdata},
};

const STEP: &str = "postDelete:\n- deleteDataVolumes: {selector: a=b}";

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs helm")]
fn a_job_in_a_namespace_that_the_package_deletes_is_reported_everywhere() {
    let (namespace, config) =
        (testdata("overlays/own-namespace/ns.yaml"), testdata("overlays/own-namespace/teardown.yaml"));
    let cause = "the release deletes its namespace first";
    for (config, fails) in [(config.clone(), false), (config + "  existingHooks: check\n", true)] {
        let folder = Folder::new();
        folder.chart("shop", &namespace).write("shop/teardown.yaml", &config);
        let severity = if fails { "error" } else { "warning" };
        for ran in [folder.cli("render -c shop/teardown.yaml").feed(&namespace), folder.cli("chart shop").run()] {
            assert_has(
                &ran.exits(fails.into()).stderr,
                &[&format!("{severity}[missing-dependency]: shop/teardown.yaml:6: "), cause],
            );
        }
        assert_eq!(folder.path("shop/templates/teardown.yaml").exists(), !fails);
        for host in HOSTS {
            let ran = host.run(&Folder::new(), &namespace, &config);
            assert_has(&ran.stderr, &[cause]);
            assert_eq!(ran.code != 0, fails, "{host:?}");
        }
    }
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs helm")]
fn a_chart_that_does_not_render_gets_its_template_and_a_word_that_it_was_not_linted() {
    let folder = Folder::new();
    folder.chart("shop", "{{ required \"set a\" .Values.a }}").write("shop/teardown.yaml", teardown(STEP));
    assert_has(&folder.cli("chart shop").run().exits(0).stderr, &["info: ", "not linted", "set a", "wrote "]);
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs helm")]
fn flux_ignores_every_hook_and_a_plain_applier_is_given_nothing() {
    let annotation = |object: &Value, key: &str| object["metadata"]["annotations"][key].as_str().map(str::to_owned);
    for object in documents(&render(STEP, "").ok()) {
        let ignored = annotation(&object, "helm.sh/hook").map(|_| "Ignore".to_owned());
        assert_eq!(annotation(&object, "kustomize.toolkit.fluxcd.io/ssa"), ignored);
        assert_eq!(annotation(&object, "config.kubernetes.io/local-config"), None);
    }
    let local = documents(&render(&format!("appliedBy: kubectl\n{STEP}"), "").ok());
    assert_eq!(
        local.iter().filter_map(|object| annotation(object, "config.kubernetes.io/local-config")).collect::<String>(),
        "true".repeat(9)
    );
    let config = example_config() + "  appliedBy: kubectl\n";
    let built = crate::hosts::Host::Kustomize.run(&Folder::new(), &example_manifests(), &config).exits(0);
    assert_eq!((documents(&built.stdout).len(), built.stderr.as_str()), (3, ""));
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs git")]
fn check_gives_a_patch_that_brings_committed_output_up_to_date() {
    let folder = Folder::new();
    folder.write("c.yaml", example_config()).write("all.yaml", example_manifests());
    let check = || folder.cli("render --check -c c.yaml all.yaml").run();
    for config in [
        example_config(),
        replaced(&example_config(), "2m", "1m"),
        teardown(&format!("release: {{name: demo, namespace: tenant-a}}\n{STEP}")),
    ] {
        folder.write("c.yaml", config);
        let (expected, ran) = (folder.cli("render -c c.yaml all.yaml").run().ok(), check().exits(1));
        assert_has(&ran.stderr, &["all.yaml is out of date"]);
        folder.command("git", "apply -").feed(ran.stdout).ok();
        assert_eq!((folder.read("all.yaml"), check().ok()), (expected, String::new()));
    }
    // Neither another layout nor a hand-written hook that `render` would mend is out of date.
    let as_json: String = documents(&folder.read("all.yaml")).iter().map(|object| format!("---\n{object}\n")).collect();
    folder.write("all.yaml", as_json + "---\n" + &correct_hook().replace(",hook-succeeded", ""));
    assert_eq!(check().ok(), "");
    folder.cli("render --check all.yaml").run().exits(2);
}

#[test]
fn destroy_refuses_some_input_without_asking_a_cluster() {
    let folder = Folder::new();
    assert_has(&folder.cli("destroy --yes").feed(example_manifests()).exits(2).stderr, &["no delete hook", "-c"]);
    folder
        .write("base/hooks/a.yaml", correct_hook())
        .write("base/kustomization.yaml", "resources: [hooks/a.yaml]\nnamePrefix: a-\n");
    assert_has(
        &folder.cli("destroy --yes base").run().exits(2).stderr,
        &["base/kustomization.yaml: ", "pipe `kustomize build` in"],
    );
    folder.write("base/Kptfile", "{apiVersion: kpt.dev/v1, kind: Kptfile, metadata: {name: base}}");
    assert_has(&folder.cli("destroy --yes base").run().exits(2).stderr, &["pipe `kustomize build` in"]);
    assert_has(&folder.cli("destroy --yes base -- kpt live destroy base").run().exits(2).stderr, &["finds no cluster"]);
    assert_has(&folder.cli("destroy --yes base/hooks/a.yaml").run().exits(2).stderr, &["finds no cluster"]);
    assert_has(
        &folder.cli("destroy --yes -n staging").feed(render(STEP, "").ok()).exits(2).stderr,
        &["generated for tenant-a"],
    );
    folder.write("teardown.yaml", teardown(STEP));
    for nothing in ["", "\n---\n# a comment\n"] {
        assert_has(&folder.cli("destroy --yes -c teardown.yaml -").feed(nothing).exits(2).stderr, &["no manifests"]);
    }
    folder.write("staging/kustomization.yaml", "resources: [../base]\n").write("staging/teardown.yaml", teardown(STEP));
    assert_has(
        &folder.cli("destroy --yes -c staging/teardown.yaml staging").run().exits(2).stderr,
        &["staging/kustomization.yaml: "],
    );
    assert_has(&folder.cli("plan --context a base").run().exits(2).stderr, &["--live"]);
}
