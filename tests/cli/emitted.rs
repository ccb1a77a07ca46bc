//! The objects that are emitted. What their scripts do is tested on the control plane.

use std::{collections::BTreeSet, sync::LazyLock};

use serde_json::{Value, json};
use snapbox::{Assert, Data};

use crate::{
    example_config, examples, render, render_example,
    support::{
        Folder, Run, assert_has, command, container_of, documents, items, kubelet_expand, name_of, of_kind, runtime_of,
        step_list_of, teardown, text, tool,
    },
};

const STEP: &str = "preDelete:\n- deleteDataVolumes: {names: [disk]}";

#[test]
fn the_main_example_is_as_recorded() {
    let folder = crate::support::repository("testdata/tenant-cluster");
    let recorded = Data::read_from(&folder.join("expected.txt"), None).raw();
    let masked = command("sed").arg("-f").arg(folder.join("mask.sed")).feed(render_example(&folder)).ok();
    Assert::new().action_env("SNAPSHOTS").eq(masked, recorded);
}

#[test]
fn a_job_shows_its_steps_in_order_and_before_the_runtime() {
    let output = render_example(&crate::support::repository("testdata/tenant-cluster"));
    let parts =
        ["' suspend", "--names 'demo-cilium demo-csi'", "--selector 'example.com/cluster=demo'", "# The runtime"];
    assert!(parts.map(|words| output.find(words).unwrap()).is_sorted());
}

#[test]
fn names_too_many_for_one_step_list_are_refused() {
    let with = |count: usize| {
        let names: Vec<String> =
            (0..count).map(|index| format!("$(release)-a-name-of-some-length-{index:04}")).collect();
        format!("preDelete:\n- deleteHelmReleases: {{all: true}}\n- deleteDataVolumes: {{names: {names:?}}}")
    };
    let longest = step_list_of(of_kind(&documents(&render(&with(3600), "").ok()), "Job")[0]).len();
    assert!((125_000..131_072).contains(&longest), "{longest}");
    let causes = ["teardown.yaml:9: ", "a pod cannot start", "`selector`"];
    assert_has(&render(&with(3700), "").exits(2).stderr, &causes);
    let folder = Folder::new();
    folder.chart("shop", "").write("shop/teardown.yaml", teardown(&with(5000)));
    assert_has(&folder.cli("chart shop").run().exits(2).stderr, &causes);
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs helm")]
fn default_images_have_fixed_tags() {
    for job in JOBS.iter() {
        let image = text(&job["spec"]["template"]["spec"]["containers"][0]["image"]);
        assert_eq!(image.rsplit(':').next().unwrap().split('.').count(), 3, "{image}");
    }
}

#[test]
fn weights_and_policies_are_as_designed() {
    let objects = documents(&render("appliedBy: helm\npostDelete:\n- deleteDataVolumes: {names: [disk]}", "").ok());
    let summary = |object: &Value| {
        let annotation = |key: &str| text(&object["metadata"]["annotations"][format!("helm.sh/hook{key}")]);
        assert_eq!(object["metadata"]["namespace"], "tenant-a");
        format!(
            "{} {} {} {}",
            text(&object["kind"]),
            annotation(""),
            annotation("-weight"),
            annotation("-delete-policy")
        )
    };
    let expected = [
        "ConfigMap pre-install,post-rollback 2147483647 before-hook-creation,hook-succeeded,hook-failed",
        "ConfigMap   ",
        "ConfigMap   ",
        "ConfigMap pre-install -2147483648 before-hook-creation",
        "ConfigMap post-install,post-upgrade,post-rollback 2147483647 before-hook-creation",
        "ServiceAccount post-delete 0 before-hook-creation,hook-succeeded,hook-failed",
        "Role post-delete 5 before-hook-creation,hook-succeeded,hook-failed",
        "RoleBinding post-delete 6 before-hook-creation,hook-succeeded,hook-failed",
        "Job post-delete 10 before-hook-creation,hook-succeeded",
    ];
    assert_eq!(objects.iter().map(summary).collect::<Vec<_>>(), expected);
    assert!(name_of(&objects[0]).ends_with("-skip"));
}

#[test]
fn an_existing_account_means_no_rbac() {
    let objects = documents(&render(&format!("pod: {{serviceAccountName: $(release)-ops}}\n{STEP}"), "").ok());
    let others: Vec<&Value> = objects.iter().filter(|object| object["kind"] != "ConfigMap").collect();
    assert_eq!(others.len(), 1);
    assert_eq!(others[0]["spec"]["template"]["spec"]["serviceAccountName"], "demo-ops");
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs helm")]
fn a_job_is_told_its_pull_secrets_and_has_no_bindings_with_an_existing_account() {
    for (pod, expected) in
        [("imagePullSecrets: [{name: a}, {name: b}]", ("a b", true)), ("serviceAccountName: ops", ("", false))]
    {
        let (folder, spec) = (Folder::new(), format!("pod: {{{pod}}}\n{STEP}"));
        folder.chart("shop", "").write("shop/teardown.yaml", teardown(&spec)).cli("chart shop").run().ok();
        for output in [render(&spec, "").ok(), folder.tool("helm4", "template demo shop").run().ok()] {
            let objects = documents(&output);
            let variables = items(&of_kind(&objects, "Job")[0]["spec"]["template"]["spec"]["containers"][0]["env"]);
            let value = |name: &str| variables.iter().find(|own| own["name"] == name).map(|own| text(&own["value"]));
            assert_eq!((value("PULL_SECRETS").unwrap_or_default(), value("BINDINGS").is_some()), expected);
        }
    }
}

/// The Jobs of every example, and of steps that no example has.
static JOBS: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let steps = ["fail", "continue", "removeFinalizers"].map(|on_timeout| {
        format!("postDelete:\n- deleteDataVolumes: {{all: true, onTimeout: {on_timeout}}}\n- deleteHelmReleases: {{names: [done], onTimeout: {on_timeout}}}")
    });
    let guarded = ["pre", "post"].map(|event| {
        format!("onFailedInstall: skip\n{event}Delete:\n- deleteDataVolumes: {{all: true, includeKept: true}}")
    });
    let narrowed = ["wait: false", "onError: continue"].map(|key| {
        format!(
            "preDelete:\n- deleteDataVolumes: {{allNamespaces: true, namePattern: a.*, where: {{a: b}}, {key}}}\n\
             - scale: {{apiVersion: apps/v1, kind: Deployment, allNamespaces: true, names: [a], replicas: 0, {key}}}"
        )
    });
    let folder = Folder::new();
    folder.chart("shop", "").write(
        "shop/teardown.yaml",
        teardown("preDelete:\n- deleteHelmReleases: {fromInput: true}\npostDelete:\n- deleteHelmReleases: {all: true}"),
    );
    folder.cli("chart shop").run().ok();
    let outputs = examples()
        .into_iter()
        .map(|folder| render_example(&folder))
        .chain(steps.iter().chain(&guarded).chain(&narrowed).map(|spec| render(spec, "").ok()))
        .chain([folder.tool("helm4", "template shop").run().ok()]);
    let generated = outputs
        .flat_map(|output| documents(&output))
        .filter(|object| object["metadata"]["annotations"]["krm-teardown.dev/generated-by"].is_string());
    let job = |object: Value| if object["kind"] == "CronJob" { object["spec"]["jobTemplate"].clone() } else { object };
    generated.filter(|object| text(&object["kind"]).ends_with("Job")).map(job).collect()
});

/// Each different runtime and step list.
fn scripts() -> BTreeSet<&'static str> {
    JOBS.iter().flat_map(|job| [runtime_of(job), step_list_of(job)]).collect()
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs shellcheck")]
fn step_lists_pass_shellcheck() {
    let lists: BTreeSet<&str> = JOBS.iter().map(step_list_of).filter(|list| list.starts_with("job ")).collect();
    assert!(lists.len() > 20);
    command(tool("shellcheck")).args(["--shell=sh", "-"]).feed(lists.into_iter().collect::<String>()).ok();
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs helm")]
fn neither_the_kubelet_nor_helm_rewrites_a_script() {
    let variables = JOBS.iter().flat_map(|job| items(&container_of(job)["env"]));
    let env: Vec<_> = variables.map(|variable| (text(&variable["name"]).to_owned(), "value".to_owned())).collect();
    for script in scripts() {
        assert_eq!(kubelet_expand(script, &env), script);
        assert!(!script.contains("{{"));
    }
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs kubectl")]
fn strings_are_still_those_strings_when_kubectl_reads_them() {
    let words = ["on", "No", "y", "0755", "1e3", "1_000", "0x1f", "1.10", "null", "2001-01-01"];
    let texts = [
        "",
        "~",
        "=",
        "<<",
        "12:30",
        ".inf",
        " padded ",
        "a{",
        "a: b",
        "a #b",
        "- a",
        "two\nlines\n",
        "\n---\n",
        "tab\there",
        "\"'`\\",
        "{{ .Values.x }}",
        "{{{ }}}",
        "*/}}",
        "<no value>",
        "$$",
        "${HOME}",
        "é😀\u{1}\u{2028}",
    ];
    let numbered = |texts: &[&str]| -> Value {
        texts.iter().enumerate().map(|(index, text)| (format!("k{index}"), *text)).collect()
    };
    let mut annotations = numbered(&texts);
    annotations["escaped"] = "$$(HOME)".into();
    let labels: Value = words.iter().map(|word| (*word, *word)).collect();
    let spec = format!("pod: {}\n{STEP}", json!({"annotations": annotations, "labels": labels}));
    let spec = spec.replace('\u{2028}', r"\u2028");
    annotations["escaped"] = "$(HOME)".into();

    let folder = Folder::new();
    folder.chart("shop", "").write("shop/teardown.yaml", teardown(&spec)).cli("chart shop").run().ok();
    let outputs = [
        folder.cli("render -c shop/teardown.yaml --release 1e3 --namespace 0755").run().ok(),
        folder.tool("helm3", "template 1e3 shop --namespace 0755").run().ok(),
        folder.tool("helm4", "template 1e3 shop --namespace 0755").run().ok(),
    ];
    for output in outputs {
        let read = folder.tool("kubectl", "label --local -f - read=yes -o json").feed(output).ok();
        let objects: Vec<Value> = serde_json::Deserializer::from_str(&read).into_iter().map(Result::unwrap).collect();
        let job = of_kind(&objects, "Job")[0];
        assert_eq!(job["metadata"]["namespace"], "0755");
        for (field, expected) in [("labels", &labels), ("annotations", &annotations)] {
            for (key, value) in expected.as_object().unwrap() {
                assert_eq!(&job["spec"]["template"]["metadata"][field][key], value);
            }
        }
    }
}

#[test]
fn an_unquoted_word_in_the_config_is_taken_as_written() {
    let objects = documents(&render("preDelete:\n- deleteDataVolumes: {selector: {a: on, b: 0755, c: 1.10}}", "").ok());
    assert!(step_list_of(of_kind(&objects, "Job")[0]).contains("'a=on,b=0755,c=1.10'"));
}

#[test]
fn names_are_valid_and_distinct() {
    let long = "x".repeat(52);
    let releases = [
        format!("{long}a"),
        format!("{long}b"),
        "a.b".into(),
        "a-b".into(),
        "a".into(),
        format!("{}.b", "a".repeat(31)),
    ];
    let mut seen = BTreeSet::new();
    for release in &releases {
        for (namespace, config) in [("one", "teardown"), ("two", "teardown"), ("one", "b-teardown")] {
            let config = example_config().replace("name: teardown", &format!("name: {config}"));
            for object in documents(&krm_teardown::render("", Some(&config), Some(release), Some(namespace)).output) {
                let name = name_of(&object);
                assert!(name.len() <= 63 && !name.contains('.') && !name.contains("--"), "{name}");
                assert!(seen.insert(format!("{} {name}", object["kind"])), "{name}");
            }
        }
    }
    assert_eq!(seen.len(), 6 * 3 * 13);
}

#[test]
fn pod_settings_and_paths_that_would_fail_the_uninstall_are_mended_or_refused() {
    let objects = documents(&render(&format!("pod: {{imagePullSecrets: [a, b, {{name: a}}]}}\n{STEP}"), "").ok());
    let secrets = &of_kind(&objects, "Job")[0]["spec"]["template"]["spec"]["imagePullSecrets"];
    assert_eq!(*secrets, json!([{"name": "a"}, {"name": "b"}]));
    let refusal = |spec: &str| render(spec, "").exits(2).stderr;
    assert_has(&refusal(&format!("pod: {{labels: {{job-name: a}}}}\n{STEP}")), &["the Job controller sets"]);
    assert_has(&refusal("preDelete:\n- deleteDataVolumes: {all: true, where: {kind: A}}"), &["has the same `kind`"]);
}
