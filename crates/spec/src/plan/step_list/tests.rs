use kube::types::Types;
use proptest::{
    prelude::*,
    sample::{select, subsequence},
    test_runner::RngSeed,
};
use serde_json::json;
use yaml::Tree;

use super::{read, text, write::NEXT_LINE};
use crate::{
    config::{Config, variables::Variables},
    plan::Plan,
    resolve::{Context, Input, resolve},
};

fn plan_of(spec: &str) -> yaml::error::Result<Plan> {
    let config =
        format!("{{apiVersion: krm-teardown.dev/v1alpha1, kind: Teardown, metadata: {{name: a}}, spec: {{{spec}}}}}");
    let tree = Tree::parse("config", config)?;
    let Config::Teardown(config) = Config::from_file(&tree)? else { unreachable!() };
    let variables = Variables::known(Some("demo".into()), Some("shop".into()), None);
    resolve(&config, &Context::new(&config, variables, Input::Manifests(&[]), Types::default())?)
}

const STEPS: [&str; 10] = [
    "delete: {apiVersion: v1, kind: ConfigMap",
    "delete: {apiVersion: v1, kind: Secret",
    "delete: {apiVersion: v1, kind: PersistentVolumeClaim",
    "deleteDataVolumes: {onTimeout: removeFinalizers",
    "suspendHelmReleases: {timeout: 5s",
    "requireAbsent: {apiVersion: example.com/v1, kind: Mouse, resource: mice",
    "waitAbsent: {apiVersion: v1, kind: ServiceAccount, onTimeout: continue",
    "patch: {apiVersion: apps/v1, kind: Deployment, merge: {spec: {strategy: {type: TEXT}}}",
    "scale: {apiVersion: apps/v1, kind: StatefulSet, replicas: 2, wait: false",
    "removeFinalizers: {apiVersion: v1, kind: Pod, finalizers: [a.io/b, a.io/c]",
];
const TARGETS: [&str; 6] = [
    "names: [a, b]",
    "names: [a, b, c, d, e]",
    "selector: 'a in (b, c),!d'",
    "namePattern: '$(release)-$(namespace)\\d+', allNamespaces: true",
    "annotations: {a.io/b: TEXT}, namespace: other",
    "all: true",
];
const KEYS: [&str; 8] = [
    "includeInUse: true",
    "includeForeign: true",
    "optional: true",
    "includeKept: true",
    "onError: continue",
    "cluster: {secret: a, optional: true}",
    "where: {'metadata.finalizers[0]': TEXT, 'metadata.labels.b\\.c': TEXT}",
    "fieldSelector: metadata.name!=x",
];
const GUARDS: [&str; 5] = [
    "onFailedInstall: skip",
    "onRename: run",
    "owner: {apiVersion: v1, kind: Secret, name: a, namespace: b}",
    "ownerNamespace: flux-system",
    "whenUnsure: run",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_written_list_is_read_as_the_same_plan(
        step in select(&STEPS[..]),
        target in select(&TARGETS[..]),
        keys in subsequence(&KEYS[..], 0..=KEYS.len()),
        guards in subsequence(&GUARDS[..], 0..=GUARDS.len()),
        users_text in "[-a '\"\\\\\n#;={}é]{0,12}",
    ) {
        prop_assume!(!step.starts_with("requireAbsent") || !keys.contains(&"onError: continue"));
        let step = [&[step, target], &keys[..]].concat().join(", ").replace("TEXT", &json!(users_text).to_string());
        let steps = format!("preDelete: [{{{step}}}}}], postDelete: [{{deleteHelmReleases: {{all: true}}}}]");
        let plan = plan_of(&[&[steps.as_str()], &guards[..]].concat().join(", ")).unwrap();
        prop_assert_eq!(plan.jobs.len(), 2);
        for job in plan.jobs {
            prop_assert_eq!(read(&text(&job).to_string(), &Types::default()), Some(job));
        }
    }
}

#[test]
fn a_list_with_any_other_shell_code_is_not_read() {
    let plan =
        plan_of("preDelete: [{purgeFlux: {cluster: {secret: a}}}, {drainVolumes: {cluster: {secret: a}}}]").unwrap();
    let list = text(&plan.jobs[0]).to_string();
    assert_eq!(read(&list, &Types::default()).as_ref(), Some(&plan.jobs[0]));
    for edited in [
        format!("{list}kubectl delete pvc --all\n"),
        list.replace("'flux-system'", "\"$(id)\""),
        list.replace("--kind Namespace", "--kind `id`"),
        list.replace("--cluster-scoped", "--cluster-scoped --unknown x"),
        list.replace(NEXT_LINE, "\n"),
    ] {
        assert_ne!(edited, list);
        assert_eq!(read(&edited, &Types::default()), None, "{edited}");
    }
}
