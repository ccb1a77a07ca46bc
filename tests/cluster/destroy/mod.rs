//! `destroy`: the whole life of a kpt package, of a kustomize build and of plain manifests.

mod hand_written;
mod refusals;
mod second_run;

use crate::{
    harness::{Scenario, helm_release, object},
    support::{Ran, Run, assert_has, teardown, testdata},
};

const STEPS: &str = "preDelete:\n- delete: {apiVersion: cassandra.datastax.com/v1beta1, kind: CassandraDatacenter, selector: app=$(release)}\n\
                     postDelete:\n- deleteDataVolumes: {selector: cluster.x-k8s.io/cluster-name=$(release)}";
const NEIGHBOURS: [&str; 2] = ["cassandradatacenter/other", "datavolume/other"];
const DATA: &str = "cassandradatacenters,datavolumes";

fn config(s: &Scenario, more: &str) -> String {
    teardown(&format!("release: {{name: demo, namespace: {}}}\n{more}\n{STEPS}", s.namespace))
}

/// The ConfigMap stands for an operator, which clears its objects' finalizers only while it exists.
fn operator(s: &Scenario) -> String {
    object("v1", "ConfigMap", "operator", &format!("namespace: {}", s.namespace))
}

/// A namespace with what users and the operator have made since the install, and with a neighbour's.
fn populated() -> Scenario {
    let s = Scenario::new("helm4").with_logs();
    for name in ["demo", "other"] {
        let rest = format!(
            "labels: {{app: {name}}}\n  annotations: {{test/needs: operator}}\n  finalizers: [finalizer.cassandra.datastax.com]"
        );
        s.apply(&object("cassandra.datastax.com/v1beta1", "CassandraDatacenter", name, &rest));
        s.disk(name, name);
    }
    s
}

#[track_caller]
fn assert_torn_down(s: &Scenario, ran: Ran) -> String {
    let output = ran.ok();
    assert!(output.ends_with("The teardown has finished.\n"), "{output}");
    assert_eq!(s.find(DATA), NEIGHBOURS);
    assert_eq!(s.take_events(), ["demo: active, release present"]);
    assert_eq!(
        (s.find("configmaps,jobs,roles,rolebindings"), s.hook_objects()),
        (vec!["configmap/kube-root-ca.crt".to_owned()], vec![])
    );
    output
}

#[test]
fn a_kpt_package() {
    let s = populated();
    let kpt = |words: &str| s.plane.client("kpt", words).current_dir(s.folder.path("")).run().ok();
    let follows_the_package =
        teardown(&format!("release: {{name: $(package), namespace: $(inputNamespace)}}\nappliedBy: kubectl\n{STEPS}"));
    s.folder.write("pkg/operator.yaml", operator(&s)).write("pkg/teardown.yaml", follows_the_package);
    kpt("pkg init pkg");
    s.folder.write(
        "pkg/package-context.yaml",
        s.folder.read("pkg/package-context.yaml").replace("name: example", "name: demo"),
    );
    s.folder.write(
        "pkg/Kptfile",
        s.folder.read("pkg/Kptfile") + "pipeline: {mutators: [{exec: krm-teardown, configPath: teardown.yaml}]}\n",
    );
    kpt("fn render pkg --allow-exec");
    kpt(&format!("live init pkg --namespace {}", s.namespace));
    kpt("live apply pkg --install-resource-group --reconcile-timeout 60s");
    assert_eq!((s.find("configmap operator").len(), s.hook_objects()), (1, vec![]));

    let output = assert_torn_down(&s, s.cli("destroy pkg --yes -- kpt live destroy pkg").run());
    let cluster = format!("Cluster: https://127.0.0.1:{} (context test)", s.plane.port);
    let order = [
        &cluster,
        "runs kpt live destroy pkg",
        "  | == 1/1 delete CassandraDatacenters\n",
        "configmap/operator delete successful",
        "  | == 1/1 deleteDataVolumes",
    ];
    assert!(
        order.map(|words| output.find(words).unwrap_or_else(|| panic!("{words}:\n{output}"))).is_sorted(),
        "{output}"
    );
    assert_eq!(s.find("resourcegroups"), [""; 0]);
}

#[test]
fn a_kustomize_build_that_is_piped_in_while_the_terminal_answers() {
    let s = populated();
    let config =
        config(&s, "appliedBy: kubectl").replace("local-config: \"true\"", "function: 'exec: {path: krm-teardown}'");
    s.folder.write("operator.yaml", operator(&s)).write("teardown.yaml", config);
    s.folder.write("kustomization.yaml", "resources: [operator.yaml]\ntransformers: [teardown.yaml]\n");
    let build = "kustomize build --enable-alpha-plugins --enable-exec .";
    s.apply(&s.shell(build).run().ok());
    assert_eq!(s.hook_objects(), [""; 0]);

    let on_a_terminal = |answer: &str| {
        s.shell(&format!("script -qec '{build} | krm-teardown destroy -c teardown.yaml -' /dev/null")).feed(answer)
    };
    assert_has(
        &on_a_terminal("n\n").exits(1).stdout,
        &["deletes  ConfigMap ", "(context test)? [y/N] ", "Nothing was deleted."],
    );
    assert_eq!((s.find(DATA).len(), s.hook_objects()), (4, vec![]));
    let mut ran = on_a_terminal("y\n");
    assert_has(&ran.stdout, &["\r\x1b[K[", "s] waiting for Job "]);
    ran.stdout = ran.stdout.replace("\r\n", "\n");
    assert_torn_down(&s, ran);
}

#[test]
fn plain_manifests_whose_apply_left_a_switch_and_the_jobs_of_two_versions() {
    let s = populated();
    for (more, jobs) in [("timeout: 3m", 2), ("", 4)] {
        // With an existing account, a Job cannot remove itself.
        let config = config(&s, &format!("pod: {{serviceAccountName: default}}\n{more}"));
        s.apply(&s.render(&operator(&s), &config));
        s.await_jobs(jobs);
    }
    s.folder.write("all.yaml", s.render(&operator(&s), &config(&s, "")));
    let ran = s.cli("destroy all.yaml --yes").run();
    assert!(!ran.stderr.contains('\x1b'));
    assert_has(&assert_torn_down(&s, ran), &["-skip, which an earlier apply or run left"]);
}

#[test]
fn a_command_runs_in_the_context_that_was_named() {
    let s = populated();
    s.folder
        .write("all.yaml", s.render(&operator(&s), &config(&s, "appliedBy: kubectl")))
        .write("operator.yaml", operator(&s));
    s.kubectl("apply -f operator.yaml");
    s.folder.write(
        "two",
        s.plane.folder.read("kubeconfig").replace("\"current-context\":\"test\"", "\"current-context\":\"production\""),
    );
    let words = "destroy all.yaml --yes --kubeconfig two --context test -- kubectl delete -f operator.yaml";
    assert_torn_down(&s, s.folder.cli(words).env("HOME", s.folder.path("")).run());
    s.kubectl("apply -f operator.yaml");
    s.folder.cli(words).env("HOME", s.folder.path("")).run().ok();
    assert_eq!(s.find("configmap operator"), [""; 0]);
}

#[test]
fn a_switch_of_context_meanwhile_moves_neither_the_command_nor_the_hooks() {
    let s = populated();
    s.folder.write("all.yaml", s.render(&operator(&s), &config(&s, "appliedBy: kubectl")));
    s.apply(&operator(&s));
    let own = s.plane.folder.read("kubeconfig");
    let switched = own.replace("\"current-context\":\"test\"", "\"current-context\":\"production\"");
    assert_ne!(own, switched);
    s.folder.write("own", own).write("switched", switched);
    s.folder.write("command.sh", format!("cp switched own && kubectl delete configmap operator -n {}", s.namespace));
    assert_torn_down(&s, s.cli("destroy all.yaml --yes --kubeconfig own -- sh command.sh").run());
}

#[test]
fn kept_and_local_objects_stay_with_their_namespace_and_definition() {
    let s = Scenario::new("helm4").with_logs();
    let (spare, group) = (format!("{}-spare", s.namespace), format!("{}.example.com", s.namespace));
    s.plane.define([&group, "v1", "Widget", "widgets", "Namespaced"]);
    let definition = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("widgets.{group}"), "")
        + &format!("spec: {{group: {group}, scope: Namespaced, names: {{kind: Widget, plural: widgets}}}}\n");
    let objects = [
        object("v1", "Namespace", &spare, ""),
        object("v1", "Secret", "goes", &format!("namespace: {spare}")),
        object(&format!("{group}/v1"), "Widget", "kept", "annotations: {cli-utils.sigs.k8s.io/on-remove: keep}"),
        object("v1", "Secret", "local", "annotations: {config.kubernetes.io/local-config: 'true'}"),
        object("v1", "Secret", "marked-later", ""),
        helm_release("goes", "nothing", "{suspend: true}"),
    ];
    s.plane.client("kubectl", "apply -f -").feed(objects[..2].concat()).ok();
    s.apply(&objects[2..].concat());
    s.kubectl("label secret marked-later kustomize.toolkit.fluxcd.io/prune=disabled");
    let input = [
        objects.concat(),
        definition,
        object("v1", "Namespace", &s.namespace, ""),
        object("example.org/v1", "Unserved", "a", ""),
    ];
    s.folder.write("teardown.yaml", config(&s, ""));
    let output = s.cli("destroy --yes -c teardown.yaml").feed(input.concat()).ok();
    assert_has(&output, &[&format!("keeps    Namespace {}: it would take a kept object along", s.namespace)]);
    assert_eq!(s.find(&format!("secrets,hr,widgets.{group}")), ["secret/local", "secret/marked-later", "widget/kept"]);
    assert_eq!(s.plane.find(&format!("namespace {spare}")), [""; 0]);
}

#[test]
fn a_namespace_that_holds_the_hooks_goes_after_them() {
    let s = populated();
    s.kubectl("patch cassandradatacenter other --type=merge -p {\"metadata\":{\"finalizers\":null}}");
    s.folder.write(
        "all.yaml",
        s.render(&(object("v1", "Namespace", &s.namespace, "") + &operator(&s)), &config(&s, "appliedBy: kubectl")),
    );
    s.apply(&operator(&s));
    s.folder.write("teardown.yaml", config(&s, "appliedBy: kubectl"));
    let ran = s.cli("destroy all.yaml --yes -c teardown.yaml").run();
    assert!(!ran.stderr.contains("will fail"), "{}", ran.stderr);
    let output = ran.ok();
    assert_has(&output, &[&format!("loses    DataVolume {}/other", s.namespace)]);
    assert!(output.rfind("Teardown complete") < output.find("Deleting Namespace"), "{output}");
    assert_eq!(
        (output.matches("Teardown complete").count(), s.plane.find(&format!("namespace {}", s.namespace))),
        (2, vec![])
    );
    assert_has(&s.cli("destroy all.yaml --yes").run().exits(2).stderr, &["gone already"]);
    let output = s.cli("destroy all.yaml --yes --hooks-only").run().ok();
    assert_has(&output, &["the hooks are not run: Namespace ", "No hook was run."]);
}

#[test]
fn a_kept_object_that_is_not_in_the_input_holds_its_namespace_too() {
    let s = Scenario::new("helm4").with_logs();
    s.disk("golden", "demo");
    s.kubectl("annotate datavolume golden helm.sh/resource-policy=keep");
    s.folder.write("teardown.yaml", config(&s, ""));
    let output = s.cli("destroy --yes -c teardown.yaml").feed(object("v1", "Namespace", &s.namespace, "")).ok();
    assert_has(&output, &["it would take a kept object along, DataVolume "]);
    assert_eq!(s.find("datavolumes"), ["datavolume/golden"]);
}

#[test]
fn a_data_volume_whose_claim_is_kept_stays() {
    let s = populated();
    s.disk("spare", "none");
    s.kubectl("annotate persistentvolumeclaim other helm.sh/resource-policy=keep");
    s.apply(&operator(&s));
    s.folder.write("teardown.yaml", config(&s, "appliedBy: kubectl"));
    let volumes = ["other", "spare"].map(|name| object("cdi.kubevirt.io/v1beta1", "DataVolume", name, ""));
    let ran = s.cli("destroy --yes -c teardown.yaml").feed(operator(&s) + &volumes.concat());
    assert_has(&assert_torn_down(&s, ran), &["it would take a kept object along, PersistentVolumeClaim "]);
}

#[test]
fn the_jobs_of_the_released_format_still_run_after_a_command() {
    let s = Scenario::new("helm4").with_logs();
    let read = |file: &str| testdata(&format!("released/7e3b085/kpt/{file}")).replace("tenant-a", &s.namespace);
    s.folder.write("manifests.yaml", read("manifests.yaml")).write("hooks.yaml", read("teardown-generated.yaml"));
    s.disk("demo", "demo");
    s.kubectl("apply -f manifests.yaml -f hooks.yaml");
    s.await_jobs(2);
    let words = "destroy manifests.yaml hooks.yaml --yes -- kubectl delete --ignore-not-found -f manifests.yaml";
    assert_has(&s.cli(words).run().ok(), &["The teardown has finished."]);
    assert_eq!(
        (s.find("datavolumes,hr,configmaps"), s.hook_objects()),
        (vec!["configmap/kube-root-ca.crt".to_owned()], vec![])
    );
}

#[test]
fn the_record_is_not_kept_and_holds_no_namespace() {
    let s = Scenario::new("helm4").with_logs();
    let namespace = object("v1", "Namespace", &s.namespace, "");
    s.folder.write("all.yaml", s.render(&(namespace + &operator(&s)), &config(&s, "")));
    s.kubectl("apply -f all.yaml");
    assert_eq!(s.find("configmaps -l krm-teardown.dev/marker=record").len(), 1);
    let output = s.cli("destroy all.yaml --yes").run().ok();
    assert!(!output.contains("keeps ") && output.ends_with("The teardown has finished.\n"), "{output}");
    assert_eq!(s.plane.find(&format!("namespace {}", s.namespace)), [""; 0]);
}
