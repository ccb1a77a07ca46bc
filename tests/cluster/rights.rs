//! No generated permission outlives its Job. `controllers` has the same for Flux and Argo CD.

use std::{
    process::{Child, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use serde_json::json;

use crate::{
    CONTROL_PLANE,
    harness::{Call, Fault, Scenario, eventually, object},
    support::{Run, assert_has, command, documents, repository, teardown},
    with_both_helms,
};

/// Its Job has a ClusterRoleBinding, and a RoleBinding both in its own namespace and in `other`.
fn steps(s: &Scenario, other: &str) -> String {
    format!(
        "preDelete:\n\
         - requireAbsent: {{apiVersion: v1, kind: Secret, selector: blocks={}, allNamespaces: true}}\n\
         - delete: {{apiVersion: v1, kind: Secret, names: [password], namespace: {other}}}\n",
        s.namespace
    )
}

fn install(s: &Scenario) {
    s.chart(CONTROL_PLANE, &steps(s, &s.neighbour().namespace)).install("demo");
}

fn block(s: &Scenario) {
    s.apply(&object("v1", "Secret", "blocker", &format!("labels: {{blocks: {}}}", s.namespace)));
}

/// Whether the API server lets an account of a Job list every Secret.
fn may_list_secrets(s: &Scenario) -> bool {
    let accounts = s.find("serviceaccounts -l krm-teardown.dev/hook");
    assert!(!accounts.is_empty(), "the applier has cleaned up, so this proves nothing");
    accounts.iter().any(|account| {
        let user = account.replace("serviceaccount/", &format!("system:serviceaccount:{}:", s.namespace));
        let review = json!({"spec": {"user": user, "resourceAttributes": {"verb": "list", "resource": "secrets"}}});
        let answer = s.plane.api.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).unwrap();
        answer["status"]["allowed"] == true
    })
}

#[track_caller]
fn assert_no_right(s: &Scenario) {
    assert_eq!(s.bindings(), [""; 0]);
    eventually("the account may not list Secrets", || !may_list_secrets(s));
}

fn start(mut program: std::process::Command) -> Child {
    program.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// Starts an uninstall, and kills Helm once its Job exists.
fn kill_helm(s: &Scenario) {
    let mut helm = start(s.client(s.helm, "uninstall demo"));
    eventually("the Job exists", || !s.find("jobs").is_empty());
    helm.kill().unwrap();
    helm.wait().unwrap();
}

/// Fails the pods' calls until the answer is set.
fn hold_pods(s: &Scenario) -> Arc<AtomicBool> {
    let may_go_on = Arc::new(AtomicBool::new(false));
    let shared = may_go_on.clone();
    s.inject(move |_| (!shared.load(Ordering::SeqCst)).then_some(Fault::Status(503)));
    may_go_on
}

/// The log of a Job that runs after Helm has been killed.
fn run_without_helm(s: &Scenario) -> String {
    let may_go_on = hold_pods(s);
    kill_helm(s);
    assert!(may_list_secrets(s));
    assert_eq!(s.bindings().len(), 3);
    may_go_on.store(true, Ordering::SeqCst);
    s.await_pods(1)
}

/// Runs the commands that the docs give.
fn clean_up(s: &Scenario) {
    let page = std::fs::read_to_string(repository("docs/guide/stuck-uninstall.md")).unwrap();
    assert!(page.contains("```sh\n"));
    for block in page.split("```sh\n").skip(1) {
        s.shell(&block.split_once("```").unwrap().0.replace("shop", &s.namespace)).run().ok();
    }
}

with_both_helms! {
    fn a_missing_namespace_leaves_no_right(s) {
        s.chart(CONTROL_PLANE, &steps(&s, "missing")).install("demo");
        assert_has(&s.helm("uninstall demo").exits(1).stderr, &["\"missing\" not found"]);
        s.helm("uninstall demo --no-hooks").ok();
        assert_no_right(&s);
    }

    fn a_job_that_passes_after_helm_was_killed_leaves_no_right(s) {
        install(&s);
        let log = run_without_helm(&s);
        assert!(log.ends_with("Teardown complete\n"), "{log}");
        assert_no_right(&s);
    }

    fn a_job_that_fails_after_helm_was_killed_keeps_its_log_and_can_run_again(s) {
        install(&s);
        block(&s);
        assert_has(&run_without_helm(&s), &["The uninstall has stopped"]);
        assert_no_right(&s);
        s.await_jobs(1);
        assert_eq!(s.kubectl("get jobs -o jsonpath={..ttlSecondsAfterFinished}"), "");
        s.kubectl("delete secret blocker");
        assert_has(&s.uninstall("demo", 0), &["Teardown complete"]);
        assert_eq!(s.hook_objects(), [""; 0]);
    }

    fn a_skipped_job_leaves_no_right_and_stays_for_helm_to_see(s) {
        install(&s);
        let switch = s.find("configmaps -l krm-teardown.dev/marker=live")[0].replace("-live", "-skip").replace('/', " ");
        s.kubectl(&format!("create {switch} --from-literal=reason=keep"));
        assert!(s.uninstall("demo", 0).ends_with("Teardown skipped: keep\n"));
        let calls = s.calls();
        let deleted = calls.iter().filter(|call| call["verb"] == "delete").map(|call| &call["objectRef"]["resource"]);
        let mut deleted: Vec<String> = deleted.map(|resource| resource.as_str().unwrap().to_owned()).collect();
        deleted.sort();
        assert_eq!(deleted, ["clusterrolebindings", "rolebindings", "rolebindings"]);
    }
}

#[test]
fn in_plain_manifests_a_missing_owner_namespace_leaves_no_right() {
    let s = Scenario::new("helm4");
    s.rendered_chart("", &format!("ownerNamespace: missing\n{}", steps(&s, &s.neighbour().namespace))).install("demo");
    assert_has(&s.helm("uninstall demo").exits(1).stderr, &["\"missing\" not found"]);
    assert_no_right(&s);
}

#[test]
fn the_last_call_outlasts_passing_faults() {
    for fault in [Fault::Status(500), Fault::Reset, Fault::LostAnswer, Fault::Hang] {
        let s = Scenario::new("helm4");
        install(&s);
        let mut is_first = true;
        let proxy = s.inject(move |call: &Call| {
            (call.is("DELETE", "/clusterrolebindings/") && std::mem::take(&mut is_first)).then_some(fault)
        });
        kill_helm(&s);
        let log = s.await_pods(1);
        assert!(log.ends_with("Teardown complete\n") && !log.contains("warning"), "{fault:?}: {log}");
        assert_eq!(proxy.faults(), 1);
        assert_no_right(&s);
    }
}

#[test]
fn bindings_that_cannot_be_deleted_show_and_do_not_fail_the_uninstall() {
    let s = Scenario::new("helm4");
    install(&s);
    let proxy = s.inject(|call| call.is("DELETE", "rolebindings/").then_some(Fault::Status(403)));
    let log = s.uninstall("demo", 0);
    assert!(proxy.faults() > 3 && log.ends_with("Teardown complete\n"), "{log}");
    assert_has(&log, &["warning: this Job could not delete its bindings"]);
    assert_has(&s.warnings("TeardownFailed"), &["could not delete its bindings"]);
}

/// With a Job for each event.
fn plain_manifests(s: &Scenario) -> String {
    let post_delete = "postDelete:\n- delete: {apiVersion: v1, kind: Secret, names: [password]}";
    let config = teardown(&format!("{}{post_delete}", steps(s, &s.neighbour().namespace)));
    s.render(&object("v1", "ConfigMap", "app", &format!("namespace: {}", s.namespace)), &config)
}

#[test]
fn no_apply_by_kubectl_leaves_a_right() {
    for verb in ["apply", "apply --server-side", "apply --server-side --field-manager=ci"] {
        let s = Scenario::new("helm4");
        let manifests = plain_manifests(&s);
        for _ in 0..3 {
            s.plane.client("kubectl", &format!("{verb} -f -")).feed(&manifests).ok();
            // The next apply comes at the worst moment: the bindings are gone, and the pods may still run.
            eventually("the bindings have gone", || s.bindings().is_empty());
        }
        assert_eq!(s.await_pods(6).matches("Teardown skipped: these hooks were applied").count(), 6);
        assert_no_right(&s);
        assert_eq!(s.find("jobs"), [""; 0]);
    }
}

#[test]
fn a_second_apply_while_the_jobs_run_leaves_no_right() {
    let s = Scenario::new("helm4");
    let (manifests, may_go_on) = (plain_manifests(&s), hold_pods(&s));
    for _ in 0..2 {
        s.plane.client("kubectl", "apply -f -").feed(&manifests).ok();
    }
    assert!(may_list_secrets(&s));
    may_go_on.store(true, Ordering::SeqCst);
    s.await_pods(2);
    assert_no_right(&s);
}

#[test]
fn a_job_that_an_overlay_has_moved_finds_its_bindings() {
    let (s, moved) = (Scenario::new("helm4"), Scenario::new("helm4"));
    s.folder.write("all.yaml", plain_manifests(&s));
    s.folder.write("kustomization.yaml", format!("namespace: {}\nresources: [all.yaml]\n", moved.namespace));
    s.shell("kubectl apply -k .").run().ok();
    moved.await_pods(2);
    assert_no_right(&moved);
}

#[test]
fn a_renamed_job_deletes_no_binding_and_says_so() {
    let s = Scenario::new("helm4");
    s.folder.write("all.yaml", plain_manifests(&s));
    s.folder.write("kustomization.yaml", "namePrefix: eu-\nresources: [all.yaml]\n");
    s.shell("kubectl apply -k .").run().ok();
    assert_eq!(s.await_pods(2).matches("could not delete its bindings").count(), 2);
    assert!(s.calls().iter().all(|call| call["verb"] != "delete"));
    clean_up(&s);
    assert_eq!(s.bindings(), [""; 0]);
}

#[test]
fn the_commands_in_the_docs_remove_what_no_job_could_and_nothing_else() {
    let [never_starts, refused, bystander] = [(); 3].map(|()| Scenario::new("helm4"));
    for s in [&never_starts, &bystander] {
        install(s);
        s.kubectl("create quota none --hard=pods=0");
        kill_helm(s);
    }
    install(&refused);
    refused.kubectl("create quota none --hard=count/jobs.batch=0");
    assert_has(&refused.helm("uninstall demo").exits(1).stderr, &["quota"]);
    for s in [&never_starts, &refused] {
        s.helm("uninstall demo --no-hooks").ok();
        assert!(may_list_secrets(s));
        clean_up(s);
        assert_eq!((s.bindings(), s.find("jobs,roles,serviceaccounts -l krm-teardown.dev/hook")), (vec![], vec![]));
    }
    assert_eq!(bystander.bindings().len(), 3);
}

#[test]
fn a_destroy_that_fails_leaves_no_right_of_an_earlier_apply() {
    let s = Scenario::new("helm4").with_logs();
    let manifests = plain_manifests(&s);
    s.folder.write("all.yaml", &manifests);
    // As if the Jobs had not started yet.
    let objects = documents(&manifests);
    let others = objects.iter().filter(|object| object["kind"] != "Job");
    s.plane.client("kubectl", "apply -f -").feed(others.map(ToString::to_string).collect::<String>()).ok();
    assert_eq!(s.bindings().len(), 4);
    block(&s);
    assert_has(&s.cli("destroy all.yaml --yes").run().exits(1).both(), &["did not succeed"]);
    assert_no_right(&s);
}

#[test]
fn ctrl_c_leaves_no_right() {
    for words in ["destroy all.yaml --yes --hooks-only", "plan --live all.yaml"] {
        let s = Scenario::new("helm4").with_logs();
        s.folder.write("all.yaml", plain_manifests(&s));
        hold_pods(&s);
        let mut child = start(s.cli(words));
        eventually("the Job exists", || !s.find("jobs").is_empty());
        assert!(may_list_secrets(&s));
        command("sh").args(["-c", &format!("kill -INT {}", child.id())]).run().ok();
        assert_eq!((child.wait().unwrap().code(), s.bindings()), (Some(130), vec![]), "{words}");
    }
}
