//! What is the same for every config, what a config adds to a chart, and that a chart gives what `render` does.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    sync::LazyLock,
};

use serde_json::Value;

use crate::{
    examples,
    support::{
        Folder, Run, assert_has, container_of, documents, items, name_of, of_kind, replaced, runtime_of, step_list_of,
        teardown, testdata, text, verdicts,
    },
};

const STEPS: &str = "preDelete:\n- delete: {apiVersion: v1, kind: Service, selector: a=$(release)}\n\
                     postDelete:\n- deleteDataVolumes: {names: [$(release)-disk]}";

/// Settings that no example has.
const SETTINGS: [&str; 7] = [
    "pod: {serviceAccountName: $(release)-ops}",
    "appliedBy: kubectl",
    "appliedBy: helm\nonFailedInstall: skip\ntimeout: 90s",
    "onRename: run\nwhenUnsure: run\nownerNamespace: false",
    "pod: {hostNetwork: true}",
    "owner: {apiVersion: argoproj.io/v1alpha1, kind: Application, name: $(release), namespace: argocd}",
    "pod:
  image: mirror.example.com/kubectl:1.33.1
  imagePullSecrets: [one, {name: $(release)-two}]
  nodeSelector: {pool: infra}
  tolerations: [{key: a, operator: Exists, effect: NoExecute, tolerationSeconds: 30}]
  priorityClassName: low
  resources: {requests: {cpu: 100m}, limits: {memory: 1Gi}}
  labels: {team: $(release)}
  annotations: {example.com/note: a b}
  securityContext: {runAsUser: 1000650000, fsGroup: 5}",
];

/// One config, and all that is generated from it.
struct Case {
    name: String,
    from_render: Vec<Value>,
    /// Under Helm 3 and under Helm 4.
    from_chart: [Vec<Value>; 2],
    fixed_files: BTreeMap<String, String>,
}

static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let mut cases = Vec::new();
    for example in examples() {
        let config = fs::read_to_string(example.join("teardown.yaml")).unwrap();
        if config.contains("kind: Teardown") {
            let manifests = fs::read_to_string(example.join("manifests.yaml")).unwrap_or_default();
            cases.push(Case::new(&example.display().to_string(), &config, &manifests));
        }
    }
    cases.extend(SETTINGS.map(|settings| Case::new(settings, &teardown(&format!("{settings}\n{STEPS}")), "")));
    cases
});

impl Case {
    fn new(name: &str, config: &str, manifests: &str) -> Self {
        let folder = Folder::new();
        let template = manifests.replace("demo", "{{ .Release.Name }}").replace("tenant-a", "{{ .Release.Namespace }}");
        folder.chart("shop", &template).write("shop/teardown.yaml", config);
        // Helm sorts the objects, and steps that are derived from them follow that order.
        let input = match manifests {
            "" => String::new(),
            _ => folder.tool("helm4", "template demo shop -n tenant-a").run().ok(),
        };
        folder.cli("chart shop").run().ok();
        let generated = |output: String| {
            let mut objects = documents(&output);
            objects.retain(|object| object["metadata"]["annotations"]["krm-teardown.dev/generated-by"].is_string());
            objects
        };
        let template = |helm| generated(folder.tool(helm, "template demo shop -n tenant-a").run().ok());
        let rendered = folder.cli("render -c shop/teardown.yaml --release demo --namespace tenant-a").feed(input);
        Self {
            name: name.to_owned(),
            from_render: generated(rendered.ok()),
            from_chart: ["helm3", "helm4"].map(template),
            fixed_files: fixed_files(&folder, "shop"),
        }
    }
}

/// The text of each of a chart's fixed files, by its name.
pub fn fixed_files(folder: &Folder, chart: &str) -> BTreeMap<String, String> {
    let entries = fs::read_dir(folder.path(chart).join("templates")).into_iter().flatten().map(Result::unwrap);
    let files = entries.map(|entry| (entry.file_name().into_string().unwrap(), entry.path()));
    files
        .filter(|(name, _)| name.starts_with("_krm-teardown"))
        .map(|(name, path)| (name, fs::read_to_string(path).unwrap()))
        .collect()
}

#[test]
fn every_job_holds_the_same_runtime_and_takes_no_code_from_a_config_map() {
    let runtime = runtime_of(of_kind(&CASES[0].from_render, "Job")[0]);
    assert_has(runtime, &["\nstep() {\n"]);
    for case in CASES.iter() {
        for objects in case.from_chart.iter().chain([&case.from_render]) {
            let jobs = of_kind(objects, "Job");
            assert!(!jobs.is_empty(), "{}", case.name);
            for job in jobs {
                assert!(runtime_of(job) == runtime, "{}", case.name);
                let (container, volumes) = (container_of(job), &job["spec"]["template"]["spec"]["volumes"]);
                assert!(container["envFrom"].is_null() && !volumes.to_string().contains("configMap"), "{}", case.name);
                let from_config_maps =
                    items(&container["env"]).iter().filter(|own| own["valueFrom"]["configMapKeyRef"].is_object());
                assert_eq!(from_config_maps.map(|own| text(&own["name"])).collect::<Vec<_>>(), ["SKIP_REASON"]);
                // The kubelet would paste the ConfigMap's text in.
                assert!(!container.to_string().contains("$(SKIP_REASON)"));
            }
        }
    }
}

#[test]
fn the_fixed_files_are_the_same_for_every_config_and_can_be_read() {
    let files = &CASES[0].fixed_files;
    assert_eq!(files.len(), 5);
    for case in CASES.iter() {
        assert!(case.fixed_files == *files, "{}", case.name);
    }
    let versioned = format!("krm-teardown.{}.", env!("CARGO_PKG_VERSION"));
    for (name, content) in files {
        for line in content.lines() {
            assert!(line.chars().count() <= 140, "{name}: {line}");
        }
        let defined: Vec<&str> = content.split("define \"").skip(1).collect();
        assert!(!defined.is_empty() && defined.iter().all(|rest| rest.starts_with(&versioned)), "{name}");
    }
}

/// The objects by kind and name, without their runtime, the hashes in their names, and the word that tells who made them.
fn comparable(objects: &[Value]) -> BTreeMap<String, Value> {
    let prefix = objects.iter().find_map(|object| name_of(object).strip_suffix("-skip")).unwrap();
    let mut all = Value::from(objects).to_string();
    for job in of_kind(objects, "Job") {
        let event = text(&job["metadata"]["annotations"]["helm.sh/hook"]);
        all = all.replace(&Value::from(runtime_of(job)).to_string(), "null");
        all = all.replace(name_of(job), &format!("{prefix}-{event}"));
    }
    let all = all.replace(prefix, "PREFIX").replace("\"Chart/", "\"Teardown/");
    // A chart's values can name an existing account, so a chart's step on ServiceAccounts spares that.
    let all = all.replace(r" \\\n  --spare 'account'", "");
    // A chart's values can leave its CRDs to someone else, so its step on them looks for Helm's annotations.
    let is_on_crds = all.contains("deleteUnusedCRDs");
    let all = if is_on_crds { all.replace(r" \\\n  --of-release 'tenant-a/demo'", "") } else { all };
    // A chart is always rendered for the release that it is installed as, and knows whether that is new.
    let all = all.replace(r" \\\n  --release 'demo'", "");
    let all = all.replace(r#",{"name":"IS_FIRST_INSTALL","value":"yes"}"#, "");
    let title = |object: &Value| format!("{} {} {}", object["kind"], object["metadata"]["namespace"], name_of(object));
    let mut objects: Vec<Value> = serde_json::from_str(&all).unwrap();
    for rules in objects.iter_mut().filter_map(|object| object.get_mut("rules")) {
        *rules = permissions(rules).into_iter().collect();
    }
    objects.into_iter().map(|object| (title(&object), object)).collect()
}

/// Each verb on each name. A chart has a separate rule for what its values can turn off.
fn permissions(rules: &Value) -> BTreeSet<String> {
    let mut permissions = BTreeSet::new();
    for rule in items(rules) {
        let names = rule.get("resourceNames").map_or(&[Value::Null][..], items);
        for verb in items(&rule["verbs"]) {
            permissions
                .extend(names.iter().map(|name| format!("{verb} {} {} {name}", rule["apiGroups"], rule["resources"])));
        }
    }
    permissions
}

/// The fixed templates and the generator are written separately.
#[test]
fn a_chart_gives_the_objects_that_render_does() {
    for case in CASES.iter() {
        let expected = comparable(&case.from_render);
        for objects in &case.from_chart {
            let actual = comparable(objects);
            assert!(actual.keys().eq(expected.keys()), "{}: {:?} {:?}", case.name, actual.keys(), expected.keys());
            for (title, object) in &expected {
                assert_eq!(&actual[title], object, "{}: {title}", case.name);
            }
        }
    }
}

#[test]
fn the_readmes_template_is_short_and_one_key_changes_at_most_ten_lines() {
    let config = testdata("claims-and-load-balancers/teardown.yaml");
    let folder = Folder::new();
    folder.chart("shop", "").write("shop/values.yaml", "clean: true\n");
    let template = |config: &str| {
        folder.write("shop/teardown.yaml", config).cli("chart shop").run().ok();
        folder.read("shop/templates/teardown.yaml")
    };
    let before = template(&config);
    assert!(before.lines().count() < 200, "{before}");

    let step_keys = [
        "wait: false",
        "timeout: 1m",
        "includeKept: true",
        "onError: continue",
        "onTimeout: continue",
        "onTimeout: removeFinalizers",
        "namespace: edge",
        "allNamespaces: true\n        includeForeign: true",
        "namePattern: $(release)-.*",
        "when: $(values.clean)",
    ];
    let spec_keys = [
        "timeout: 3m",
        "onFailedInstall: skip",
        "onRename: run",
        "ownerNamespace: flux-system",
        "whenUnsure: run",
        "printLogs: true",
        "globals: true",
        "lock: [image]",
        "pod: {image: \"mirror.example.com/kubectl:1.33.1\"}",
        "pod: {hostNetwork: true}",
    ];
    let mut changed = vec![
        ("selector".to_owned(), config.replacen("app.kubernetes.io/instance", "app", 1)),
        ("where".to_owned(), replaced(&config, "LoadBalancer", "NodePort")),
    ];
    for kind in ["kind: Service\n", "kind: PersistentVolumeClaim\n"] {
        let with = |key| (format!("{kind}{key}"), replaced(&config, kind, &format!("{kind}        {key}\n")));
        changed.extend(step_keys.map(with));
    }
    changed.extend(spec_keys.map(|key| (key.to_owned(), format!("{config}  {key}\n"))));
    for (key, config) in changed {
        let diff = diffy::create_patch(&before, &template(&config)).to_string();
        let count = diff.lines().skip(2).filter(|line| line.starts_with(['+', '-'])).count();
        assert!((1..=10).contains(&count), "{key}\n{diff}");
    }
}

#[test]
fn two_subcharts_of_one_release_each_keep_their_own_config() {
    let folder = Folder::new();
    folder.chart("top", "");
    for (chart, settings) in [("a", "printLogs: true\npod: {labels: {team: a}}\n"), ("b", "")] {
        let spec = format!("{settings}preDelete:\n- deleteDataVolumes: {{names: [$(fullname)]}}");
        let path = format!("top/charts/{chart}");
        folder.chart(&path, "").write(&format!("{path}/teardown.yaml"), teardown(&spec));
    }
    folder.cli("chart top/charts/a top/charts/b").run().ok();
    for helm in ["helm3", "helm4"] {
        let output = folder.tool(helm, "template demo top --set b.teardown.priorityClassName=low").run().ok();
        let objects = documents(&output);
        let summary = |chart: &str| {
            let names = format!("--names 'demo-{chart}'");
            let job = of_kind(&objects, "Job").into_iter().find(|job| step_list_of(job).contains(&names)).unwrap();
            let pod = &job["spec"]["template"];
            let policy = &job["metadata"]["annotations"]["helm.sh/hook-output-log-policy"];
            (text(&pod["metadata"]["labels"]["team"]), text(&pod["spec"]["priorityClassName"]), policy.is_string())
        };
        assert_eq!([summary("a"), summary("b")], [("a", "", true), ("", "low", false)]);
        let jobs = of_kind(&objects, "Job");
        assert!(jobs.len() == 2 && name_of(jobs[0]) != name_of(jobs[1]));
    }
    assert_eq!(verdicts(&folder.cli("lint top --format json").run().ok()), [""; 0]);
}
