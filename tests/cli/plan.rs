//! `plan`, for generated hooks: from their config, or read back from the Jobs.

use serde_json::{Value, json};

use crate::{
    example_config, example_manifests, examples, render, render_example,
    support::{Folder, Run, assert_has, documents, items, name_of, of_kind, replaced, teardown, text, verdicts},
};

const CLAIMS: &str = "delete: {apiVersion: v1, kind: PersistentVolumeClaim, selector: a=b}";

fn plan(flags: &str, manifests: &str) -> String {
    Folder::new().cli(&format!("plan {flags} -")).feed(manifests).ok()
}

fn jobs(plan: &str) -> Vec<Value> {
    items(&serde_json::from_str::<Value>(plan).unwrap()["jobs"]).to_vec()
}

fn step_names(plan: &str) -> Vec<String> {
    jobs(plan).iter().flat_map(|job| items(&job["steps"])).map(|step| text(&step["step"]).to_owned()).collect()
}

#[test]
fn each_step_is_named_with_what_it_spares() {
    let kept = "spares   objects with a keep mark";
    for (step, spares) in [
        (CLAIMS.to_owned(), json!(["kept", "inUse", "foreign", "older", "notMeant"])),
        (CLAIMS.replace("a=b", "a=b, includeKept: true"), json!(["inUse", "foreign", "older", "notMeant"])),
        (CLAIMS.replace("a=b", "a=b, includeInUse: true"), json!(["kept", "foreign", "older", "notMeant"])),
        (CLAIMS.replace("a=b", "a=b, includeForeign: true"), json!(["kept", "inUse", "older", "notMeant"])),
        (CLAIMS.replace("a=b", "a=b, cluster: {secret: a}"), json!(["kept", "inUse", "older", "notMeant"])),
        (CLAIMS.replace("selector: a=b", "names: [data]"), json!(["kept", "inUse", "older", "notMeant"])),
    ] {
        let hooks = render(&format!("postDelete:\n- {step}"), "").ok();
        let words = plan("", &hooks);
        assert_has(&words, &["1. delete PersistentVolumeClaims\n", "deletes  persistentvolumeclaims"]);
        assert_eq!(words.contains(kept), spares[0] == "kept", "{words}");
        assert_eq!(jobs(&plan("--format json", &hooks))[0]["steps"][0]["spares"], spares, "{step}");
    }
}

#[test]
fn json_has_each_job_and_its_steps_in_order() {
    let hooks = Folder::new().write("c.yaml", example_config()).cli("render -c c.yaml").run().ok();
    let step = |step: &Value| json!([step["step"], step["kind"], step["spares"][0]]);
    let job =
        |job: &Value| json!([job["event"], job["name"], items(&job["steps"]).iter().map(step).collect::<Value>()]);
    let objects = documents(&hooks);
    let names: Vec<&str> = of_kind(&objects, "Job").into_iter().map(name_of).collect();
    let expected = json!([
        [
            "pre-delete",
            names[0],
            [["suspendHelmReleases", "HelmRelease", "older"], ["deleteHelmReleases", "HelmRelease", "kept"]]
        ],
        ["post-delete", names[1], [["deleteDataVolumes", "DataVolume", "kept"]]],
    ]);
    assert_eq!(jobs(&plan("--format json", &hooks)).iter().map(job).collect::<Value>(), expected);
    assert!(jobs(&plan("--format json", &example_manifests())).is_empty());
}

#[test]
fn a_named_config_stands_for_its_hooks_and_replaces_its_earlier_output() {
    let folder = Folder::new();
    folder.write("c.yaml", example_config()).write("app.yaml", example_manifests());
    let hooks = folder.cli("render -c c.yaml").run().ok();
    assert_eq!(folder.cli("plan -c c.yaml").run().ok(), plan("", &hooks));
    let output = folder.cli("render -c c.yaml app.yaml").run().ok();
    let with_manifests = folder.cli("plan -c c.yaml app.yaml").run().ok();
    assert_eq!(with_manifests, plan("", &output));

    folder.write("all.yaml", &output);
    assert_eq!(folder.cli("plan -c c.yaml all.yaml").run().ok(), with_manifests);
    folder.write("c.yaml", teardown(&format!("release: {{name: demo, namespace: tenant-a}}\npostDelete:\n- {CLAIMS}")));
    assert_eq!(step_names(&folder.cli("plan -c c.yaml --format json all.yaml").run().ok()), ["delete"]);
    folder.write("c.yaml", teardown("postDelete: [delet]"));
    assert_has(&folder.cli("plan -c c.yaml app.yaml").run().exits(2).stderr, &["c.yaml:7: "]);
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs helm")]
fn a_named_config_is_planned_as_if_the_chart_held_it() {
    let folder = Folder::new();
    folder.chart("shop", "").chart("blog", "").write("c.yaml", example_config());
    let planned = folder.cli("plan -c c.yaml shop").run().ok();
    assert!(!folder.path("shop/templates/teardown.yaml").exists());
    folder.write("shop/teardown.yaml", example_config()).cli("chart shop").run().ok();
    assert_eq!(folder.cli("plan shop").run().ok(), planned);

    folder.write("c.yaml", teardown(&format!("postDelete:\n- {CLAIMS}")));
    let replaced = folder.cli("plan -c c.yaml --format json shop").run().ok();
    assert_eq!((step_names(&replaced), &jobs(&replaced)[0]["chart"]), (vec!["delete".to_owned()], &json!("shop")));
    assert_has(&folder.cli("plan -c c.yaml shop blog").run().exits(2).stderr, &["--config is for one release"]);
}

#[test]
fn hooks_without_their_config_are_read_back_into_its_steps() {
    for example in examples() {
        let config = &documents(&std::fs::read_to_string(example.join("teardown.yaml")).unwrap())[0];
        let steps = ["preDelete", "postDelete"].into_iter().flat_map(|event| items(&config["spec"][event]));
        let mut expected: Vec<&str> =
            steps.map(|step| step.as_object().unwrap().keys().next().unwrap().as_str()).collect();
        let mut found = step_names(&plan("--format json", &render_example(&example)));
        // A step on several kinds has an entry for each.
        expected.dedup();
        found.dedup();
        assert_eq!(found, expected, "{example:?}");
    }
}

#[test]
fn an_edited_runtime_or_step_list_is_never_taken_for_a_plan() {
    let hooks = render(&format!("preDelete:\n- {CLAIMS}"), "").ok();
    let last_line = "--selector 'a=b'\n";
    let lint = |hooks: &str| Folder::new().cli("lint --format json -").feed(hooks).stdout;
    assert_eq!(verdicts(&lint(&hooks)), [""; 0]);
    for (old, new) in [
        (" step() {\n", " step() { kubectl delete secrets --all\n"),
        (last_line, "--selector 'a=b'; kubectl delete secrets --all\n"),
        (last_line, "--selector \"$(kubectl delete secrets --all)\"\n"),
        (last_line, "--selector 'a=b' --selector 'c=d'\n"),
        (last_line, "--selector 'a=b' --unknown\n"),
    ] {
        let edited = replaced(&hooks, old, new);
        let job = &jobs(&plan("--format json", &edited))[0];
        assert!(items(&job["steps"]).is_empty() && !items(&job["calls"]).is_empty(), "{new}: {job}");
        assert!(!verdicts(&lint(&edited)).is_empty(), "{new}");
    }
}
