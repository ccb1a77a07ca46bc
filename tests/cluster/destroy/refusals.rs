//! What `destroy` will not do, and what it will not call finished.

use serde_json::{Value, json};

use super::{DATA, config, operator, populated};
use crate::{
    harness::{Plane, Scenario, object, rule},
    support::{Ran, Run, assert_has, teardown},
};

fn installed(more: &str) -> Scenario {
    let s = populated();
    s.folder.write("all.yaml", s.render(&operator(&s), &config(&s, &format!("appliedBy: kubectl\n{more}"))));
    s.apply(&operator(&s));
    s
}

#[track_caller]
fn assert_nothing_went(s: &Scenario, ran: Ran, code: i32, causes: &[&str]) {
    let said = ran.exits(code).both();
    assert_has(&said, causes);
    assert!(!said.contains("has finished"), "{said}");
    assert_eq!((s.find(DATA).len(), s.find("configmap operator").len(), s.hook_objects()), (4, 1, vec![]));
}

#[test]
fn an_api_group_that_is_down_is_not_taken_for_one_without_objects() {
    let s = Scenario::on(Plane::start(false, &[]), "helm4");
    let spec = "spec: {group: example.org, version: v1, groupPriorityMinimum: 1, versionPriority: 1, \
                service: {namespace: default, name: absent}}";
    s.apply(&(object("apiregistration.k8s.io/v1", "APIService", "v1.example.org", "") + spec + "\n" + &operator(&s)));
    let manifests = operator(&s) + &object("example.org/v1", "Goose", "first", "");
    s.folder.write("all.yaml", s.render(&manifests, &config(&s, "appliedBy: kubectl")));
    assert_has(
        &s.cli("destroy all.yaml --yes").run().exits(2).stderr,
        &["cannot tell whether the cluster has any Goose"],
    );
    assert_eq!(s.find("configmap operator").len(), 1);
}

#[test]
fn a_missing_terminal_tool_or_cluster() {
    let s = installed("");
    assert_nothing_went(&s, s.cli("destroy all.yaml").feed("y\n"), 2, &["Cluster: https://", "pass --yes"]);
    assert_nothing_went(
        &s,
        s.cli("destroy all.yaml --yes -- no-such-kpt live destroy").run(),
        2,
        &["cannot run `no-such-kpt`"],
    );
    assert_nothing_went(&s, s.cli("destroy all.yaml --yes --context other").run(), 2, &["finds no cluster", "other"]);
    s.folder.write("stranger", s.plane.kubeconfig_with("not-a-token"));
    assert_nothing_went(
        &s,
        s.cli("destroy all.yaml --yes --kubeconfig stranger").run(),
        2,
        &["refuses the credentials"],
    );
    let down = crate::harness::Proxy::start(&s.plane, |_| Some(crate::harness::Fault::Status(503)));
    s.folder.write("down", s.plane.kubeconfig_through(down.port, "any"));
    assert_nothing_went(&s, s.cli("destroy all.yaml --yes --kubeconfig down").run(), 2, &["is unreachable"]);
}

/// What docs/guide/manifests.md says that its user needs, for this input.
#[test]
fn each_missing_right_and_then_none() {
    let s = installed("");
    let rules = [
        rule("", "configmaps serviceaccounts", "get list create delete"),
        rule("", "pods persistentvolumeclaims", "get list"),
        rule("", "pods/log", "get"),
        rule("batch", "jobs", "get list create delete patch"),
        rule("rbac.authorization.k8s.io", "roles rolebindings", "get create delete"),
        rule("cassandra.datastax.com", "cassandradatacenters", "list delete"),
        rule("cdi.kubevirt.io", "datavolumes", "list delete"),
        rule("", "configmaps", "patch"),
        rule("", "events", "create"),
        rule("apps", "statefulsets deployments", "list"),
        rule("batch", "cronjobs", "list"),
    ];
    let user = s.neighbour();
    user.kubectl("create serviceaccount user");
    s.kubectl(&format!("create rolebinding user --role=user --serviceaccount={}:user", user.namespace));
    s.folder.write("limited", s.plane.kubeconfig_with(user.kubectl("create token user").trim()));
    let with = |rules: Value| {
        s.apply(&(object("rbac.authorization.k8s.io/v1", "Role", "user", "") + &format!("rules: {rules}")));
        s.cli("destroy all.yaml --yes --kubeconfig limited").run()
    };
    let lacking = [
        (0, rule("", "configmaps serviceaccounts", "get list create"), "delete configmaps operator in namespace"),
        (2, rule("", "pods", "list"), "get pods/log"),
        (3, rule("batch", "jobs", "get list delete patch"), "cannot create resource \"jobs\""),
        (6, rule("cdi.kubevirt.io", "datavolumes", "list"), "attempting to grant RBAC permissions not currently held"),
    ];
    for (position, weaker, cause) in lacking {
        let mut rules = json!(rules);
        rules[position] = weaker;
        assert_nothing_went(&s, with(rules), 2, &["nothing was deleted", cause]);
    }
    assert_eq!(with(json!(rules)).exits(0).stderr, "");
    assert_eq!(s.find(DATA).len(), 2);
}

#[test]
fn a_guard_that_stops_a_job_stops_the_teardown() {
    let s = installed("owner: {apiVersion: v1, kind: ConfigMap, name: operator}");
    let causes = ["a guard stopped Job ", "the owner, ConfigMap operator", "The teardown has not finished"];
    assert_nothing_went(&s, s.cli("destroy all.yaml --yes").run(), 1, &causes);

    let switch = s.folder.read("all.yaml").split_whitespace().find(|word| word.ends_with("-skip")).unwrap().to_owned();
    s.kubectl(&format!("create configmap {switch} --from-literal=reason=mine"));
    assert_nothing_went(&s, s.cli("destroy all.yaml --yes").run(), 2, &["was made by hand"]);
}

#[test]
fn a_job_whose_log_cannot_be_read_is_not_taken_on_trust() {
    let s = Scenario::new("helm4");
    s.apply(&operator(&s));
    let ran = s.cli("destroy --yes").feed(s.render(&operator(&s), &config(&s, "")));
    assert_has(&ran.exits(1).stderr, &["without its log"]);
    assert_eq!(s.find("configmap operator").len(), 1);
}

#[test]
fn a_command_that_leaves_the_objects_stops_the_teardown() {
    for more in ["appliedBy: kubectl", ""] {
        let s = populated();
        s.folder.write("all.yaml", s.render(&operator(&s), &config(&s, more)));
        s.kubectl("apply -f all.yaml");
        let stopped = s.cli("destroy all.yaml --yes -- true").run().exits(1);
        assert_has(&stopped.stderr, &["1 object of the input", "/operator", "--allow-remaining"]);
        assert_eq!(s.find("datavolumes").len(), 2);

        let ran = s.cli("destroy all.yaml --yes --allow-remaining -- true").run().exits(0);
        assert_has(
            &ran.both(),
            &["/operator is still in the cluster", "has ended with 1 object of the input in place"],
        );
        assert_eq!((s.find("datavolumes").len(), s.find("configmaps").len(), s.hook_objects()), (1, 2, vec![]));
    }
}

#[test]
fn objects_that_stay_stop_a_teardown_without_post_delete_hooks_too() {
    let s = Scenario::new("helm4").with_logs();
    s.apply(&operator(&s));
    let input = operator(&s) + &super::hand_written::job("first", "helm.sh/hook: pre-delete", "true");
    let ran = s.cli(&format!("destroy --yes -n {} -- true", s.namespace)).feed(input);
    assert_has(&ran.exits(1).stderr, &["--allow-remaining"]);
}

#[test]
fn a_command_may_leave_the_namespace_of_the_hooks_and_what_kubernetes_puts_there() {
    let s = installed("");
    let input = object("v1", "Namespace", &s.namespace, "") + &object("v1", "ServiceAccount", "default", "");
    let words = format!("destroy --yes -- kubectl delete configmap operator -n {}", s.namespace);
    s.cli(&words).feed(input + &s.folder.read("all.yaml")).ok();
    assert_eq!(s.find(DATA).len(), 2);
}

#[test]
fn a_cluster_that_has_none_of_the_input() {
    let s = installed("");
    // Generated objects show nothing, and neither does what every namespace has.
    let hooks = s.render("", &config(&s, ""));
    let absent = object("v1", "Secret", "absent", "") + &object("v1", "ServiceAccount", "default", "");
    for (input, cause) in [(absent + &hooks, "none of the input's objects is in"), (hooks.clone(), "has only hooks")] {
        assert_nothing_went(&s, s.cli("destroy --yes").feed(input), 2, &[cause, "--hooks-only"]);
    }
    s.apply(&hooks);
    assert_has(&s.cli("destroy --yes").feed(&hooks).exits(2).stderr, &["--hooks-only"]);
    s.cli("destroy --yes --hooks-only").feed(&hooks).ok();
    assert_eq!((s.find(DATA).len(), s.find("configmaps").len(), s.hook_objects()), (2, 2, vec![]));
}

#[test]
fn names_that_belong_to_a_helm_release() {
    let s = installed("");
    s.kubectl("delete configmap operator");
    s.folder.chart("shop", &operator(&s));
    s.install("shop");
    for flags in ["", "--hooks-only --allow-remaining -- true"] {
        let ran = s.cli(&format!("destroy all.yaml --yes {flags}")).run();
        assert_nothing_went(&s, ran, 2, &["/operator belongs to the Helm release shop", "helm uninstall"]);
    }

    // The live marker shows the release too, when the input has nothing else of it.
    let hooks = s.render("", &config(&s, ""));
    s.folder.chart("shop", &hooks);
    s.install("demo");
    let ran = s.cli("destroy --yes --hooks-only").feed(hooks);
    assert_has(&ran.exits(2).stderr, &["-live belongs to the Helm release demo"]);
}

#[test]
fn a_post_delete_hook_that_could_not_run_is_found_first() {
    let s = installed("");
    s.kubectl("create serviceaccount ordinary");
    let hook = super::hand_written::job("last", "helm.sh/hook: post-delete", "true");
    let as_account =
        |name: &str| hook.replace("\"restartPolicy\"", &format!("\"serviceAccountName\":\"{name}\",\"restartPolicy\""));
    let inputs = [
        (as_account("ordinary") + &object("v1", "ServiceAccount", "ordinary", ""), "which would be gone by then"),
        (as_account("nowhere"), "serviceaccount \"nowhere\" not found"),
        (hook.replace("\"runAsNonRoot\":true", "\"runAsNonRoot\":false"), "violates PodSecurity"),
    ];
    for (hooks, cause) in inputs {
        let ran = s.cli(&format!("destroy --yes -n {}", s.namespace)).feed(operator(&s) + &hooks);
        assert_nothing_went(&s, ran, 2, &[cause]);
    }
}

#[test]
fn on_a_terminal_it_asks_again_if_the_command_has_deleted_nothing() {
    let s = installed("");
    let ran = s.shell("script -qec 'krm-teardown destroy all.yaml -- true' /dev/null").feed("y\nn\n").exits(1);
    assert_has(&ran.stdout, &["1 object of the input", "all the same? [y/N]"]);
    assert_eq!(s.find("datavolumes").len(), 2);
}

#[test]
fn a_config_with_the_names_from_before_an_overlay() {
    let s = installed("");
    s.disk("staging-demo", "staging");
    let built = object("cdi.kubevirt.io/v1beta1", "DataVolume", "staging-demo", &format!("namespace: {}", s.namespace));
    let destroy = |name: &str| {
        let release = format!("release: {{name: demo, namespace: {}}}\nappliedBy: kubectl", s.namespace);
        s.folder.write(
            "teardown.yaml",
            teardown(&format!("{release}\npreDelete:\n- deleteDataVolumes: {{names: [{name}]}}")),
        );
        s.cli("destroy --yes -c teardown.yaml -").feed(&built)
    };
    assert_has(&destroy("demo").exits(2).stderr, &["nothing was deleted", "the input has only \"staging-demo\""]);
    s.folder.write("built.yaml", &built);
    let asked = s.shell("script -qec 'krm-teardown destroy -c teardown.yaml built.yaml' /dev/null").feed("n\n");
    assert_has(&asked.exits(1).stdout, &["the input has only", "[y/N]"]);
    assert_eq!(s.find("datavolumes").len(), 3);
    destroy("staging-demo").ok();
    assert_eq!(s.find("datavolumes"), ["datavolume/demo", "datavolume/other"]);
}

#[test]
fn a_keep_mark_that_a_hook_cannot_see() {
    let s = installed("");
    s.folder.write("teardown.yaml", config(&s, "appliedBy: kubectl"));
    let destroy = |api_version: &str, kind: &str| {
        let kept = object(api_version, kind, "demo", "annotations: {helm.sh/resource-policy: keep}");
        s.cli("destroy --yes -c teardown.yaml -").feed(operator(&s) + &kept)
    };
    for (api_version, kind) in [("cdi.kubevirt.io/v1beta1", "DataVolume"), ("v1", "PersistentVolumeClaim")] {
        assert_nothing_went(&s, destroy(api_version, kind), 2, &[kind, "Apply the mark first"]);
    }
    s.kubectl("annotate persistentvolumeclaim demo helm.sh/resource-policy=keep");
    destroy("v1", "PersistentVolumeClaim").ok();
    assert_eq!((s.find("datavolumes").len(), s.find("configmap operator").len()), (2, 0));
}

#[test]
fn an_object_that_sticks_after_a_command_which_does_not_wait() {
    let s = Scenario::new("helm4").with_logs();
    let stuck =
        object("v1", "Secret", "stuck", &format!("namespace: {}\n  finalizers: [example.com/hold]", s.namespace));
    s.apply(&stuck);
    let hook = super::hand_written::job(
        "first",
        "helm.sh/hook: pre-delete, helm.sh/hook-delete-policy: hook-succeeded",
        "true",
    );
    s.folder.write("stuck.yaml", &stuck).write("hook.yaml", hook);
    let words = format!(
        "destroy stuck.yaml hook.yaml -n {} --yes --timeout 15s -- kubectl delete --wait=false -f stuck.yaml",
        s.namespace
    );
    assert_has(&s.cli(&words).run().exits(1).stderr, &["/stuck", "example.com/hold", "has not finished"]);
}

#[test]
fn a_command_that_takes_the_namespace_from_the_post_delete_hooks() {
    let s = Scenario::new("helm4").with_logs();
    s.folder.write("namespace.yaml", object("v1", "Namespace", &s.namespace, ""));
    s.folder.write("teardown.yaml", config(&s, "appliedBy: kubectl"));
    let ran =
        s.cli("destroy --yes -c teardown.yaml namespace.yaml -- kubectl delete --wait=false -f namespace.yaml").run();
    assert_has(&ran.exits(1).stderr, &["is gone or being deleted", "run this again without the command"]);
}

#[test]
fn a_command_that_would_look_in_another_namespace_draws_a_warning() {
    let s = installed("");
    let hooks = s.render("", &config(&s, "appliedBy: kubectl"));
    let said = |manifest: String| s.cli("destroy - -- true").feed(manifest + &hooks).exits(2).stderr;
    let cause = "Unless the command says so too, it will delete in the context's, default";
    assert_has(&said(object("v1", "ConfigMap", "operator", "")), &[cause]);
    assert!(!said(operator(&s)).contains(cause));
}
