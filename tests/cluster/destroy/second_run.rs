//! After a failure or Ctrl-C, the same command finishes the work.

use std::{
    io::{BufRead, BufReader, Read},
    process::Stdio,
};

use super::{DATA, assert_torn_down, config, hand_written::job, operator, populated};
use crate::{
    harness::{Proxy, Scenario, at_random, object},
    support::{Run, assert_has, command},
};

fn install(s: &Scenario, more_hooks: &str) {
    s.folder.write("all.yaml", s.render(&operator(s), &config(s, "appliedBy: kubectl\ntimeout: 90s")) + more_hooks);
    s.apply(&operator(s));
}

#[test]
fn after_a_failed_pre_delete_hook_or_command() {
    let s = populated();
    let annotations = "helm.sh/hook: pre-delete, helm.sh/hook-delete-policy: hook-succeeded";
    install(&s, &job("first", annotations, "echo no backup; false"));
    assert_has(
        &s.cli("destroy all.yaml --yes -- touch ran").run().exits(1).both(),
        &["  | no backup", "did not succeed", "again to finish"],
    );
    assert!(!s.folder.path("ran").exists());
    assert_eq!(s.find(DATA).len(), 4);

    install(&s, &job("first", annotations, "true"));
    assert_has(&s.cli("destroy all.yaml --yes -- false").run().exits(1).stderr, &["`false` has failed"]);
    assert_eq!(s.find("datavolumes").len(), 2);
    assert_has(&assert_torn_down(&s, s.cli("destroy all.yaml --yes").run()), &["Running the pre-delete hook"]);
}

#[test]
fn pre_delete_hooks_are_not_repeated_once_what_they_need_is_going_but_are_after_a_new_apply() {
    let s = populated();
    let account = object("v1", "ServiceAccount", "ordinary", "");
    let hook = job("first", "helm.sh/hook: pre-delete, helm.sh/hook-delete-policy: hook-succeeded", "true")
        .replace("\"restartPolicy\"", "\"serviceAccountName\":\"ordinary\",\"restartPolicy\"");
    install(&s, &(hook + &account));
    for _ in 0..2 {
        s.apply(&account);
        let half_done = format!("kubectl -n {} delete serviceaccount ordinary; false", s.namespace);
        assert_has(
            &s.cli("destroy all.yaml --yes -- sh -c").arg(half_done).run().exits(1).stdout,
            &["Running the pre-delete hook"],
        );
    }
    assert_has(
        &assert_torn_down(&s, s.cli("destroy all.yaml --yes").run()),
        &["pre-delete: the hooks are not run: an earlier run"],
    );
}

#[test]
fn after_ctrl_c_and_after_a_kill() {
    let s = populated();
    let secret = object("v1", "Secret", "password", "");
    install(&s, &secret);
    s.apply(&secret);
    // Without its operator the datacenter stays, and the Job goes on waiting.
    s.kubectl("delete configmap operator");
    for (signal, code) in [("-INT", Some(130)), ("-KILL", None)] {
        let mut child = s
            .cli("destroy all.yaml --yes")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        assert!(lines.any(|line| line.starts_with("  | left to delete")), "the log is shown while the Job runs");
        let second = s.cli("destroy all.yaml --yes").run().exits(2);
        assert_has(&second.stderr, &["nothing was deleted", "another `destroy` is running"]);
        command("sh").args(["-c", &format!("kill {signal} {}", child.id())]).run().ok();
        let mut said = String::new();
        child.stderr.take().unwrap().read_to_string(&mut said).unwrap();
        assert_eq!(child.wait().unwrap().code(), code, "{said}");
        // The killed run leaves its lock too, which the next one takes over.
        assert_eq!(s.hook_objects().len(), if code.is_some() { 0 } else { 5 }, "{said}");
    }
    s.apply(&operator(&s));
    assert_torn_down(&s, s.cli("destroy all.yaml --yes").run());
}

#[test]
fn its_own_calls_outlast_passing_faults() {
    let s = populated();
    install(&s, "");
    let (proxy, token) = (Proxy::start(&s.plane, at_random(3, 8)), s.plane.folder.read("tokens.csv"));
    s.folder.write("shaky", s.plane.kubeconfig_through(proxy.port, token.split(',').next().unwrap()));
    assert_torn_down(&s, s.cli("destroy all.yaml --yes --kubeconfig shaky").run());
    assert!(proxy.faults() > 5);
}

#[test]
fn work_that_the_first_run_left_undone_is_not_forgotten() {
    let s = populated();
    let impatient =
        config(&s, "appliedBy: kubectl").replace("app=$(release)", "app=$(release), timeout: 2s, onTimeout: continue");
    let secret = object("v1", "Secret", "password", "");
    s.folder.write("all.yaml", s.render(&secret, &impatient)).write("secret.yaml", &secret);
    s.apply(&secret);
    s.cli("destroy all.yaml --yes -- sh -c")
        .arg(format!("kubectl delete -n {} -f secret.yaml; false", s.namespace))
        .run()
        .exits(1);
    assert_has(
        &s.cli("destroy all.yaml --yes").run().ok(),
        &["the hooks are not run", "has ended with work left undone"],
    );
}

#[test]
fn a_command_that_has_passed_is_not_run_again() {
    let s = populated();
    let policy = "helm.sh/hook: post-delete, helm.sh/hook-delete-policy: hook-succeeded";
    s.folder.write("operator.yaml", operator(&s));
    let words = "destroy all.yaml --yes -- kubectl delete -f operator.yaml";
    install(&s, &job("last", policy, "false"));
    s.cli(words).run().exits(1);
    s.folder.write("all.yaml", s.folder.read("all.yaml").replace("\"false\"]", "\"true\"]"));
    assert_has(&assert_torn_down(&s, s.cli(words).run()), &["the command is not run"]);
}

#[test]
fn a_smaller_input_is_not_taken_for_a_teardown_that_has_begun() {
    let s = populated();
    let secret = object("v1", "Secret", "dropped-later", "");
    install(&s, &secret);
    s.apply(&secret);
    s.cli("destroy all.yaml --yes -- false").run().exits(1);
    install(&s, "");
    assert_has(&s.cli("destroy all.yaml --yes").run().ok(), &["Running the pre-delete hook"]);
}

#[test]
fn pre_delete_hooks_that_have_removed_a_namespace_of_their_own_are_not_needed_again() {
    let (s, other) = (Scenario::new("helm4").with_logs(), Scenario::new("helm4"));
    let steps = format!(
        "preDelete:\n- deleteDataVolumes: {{all: true, namespace: {0}}}\n- delete: {{apiVersion: v1, kind: Namespace, names: [{0}]}}",
        other.namespace
    );
    s.folder.write("all.yaml", s.render(&operator(&s), &crate::support::teardown(&steps)));
    s.apply(&operator(&s));
    s.cli("destroy all.yaml --yes -- false").run().exits(1);
    s.cli("destroy all.yaml --yes").run().ok();
    assert_eq!((s.find("configmap operator"), s.hook_objects()), (vec![], vec![]));
}

#[test]
fn a_config_that_is_mended_between_the_runs_keeps_the_progress() {
    let s = populated();
    install(&s, "");
    let half_done = format!("kubectl -n {} delete configmap operator; false", s.namespace);
    s.cli("destroy all.yaml --yes -- sh -c").arg(half_done).run().exits(1);
    s.folder.write("all.yaml", s.render(&operator(&s), &config(&s, "appliedBy: kubectl\ntimeout: 2m")));
    assert_has(&assert_torn_down(&s, s.cli("destroy all.yaml --yes").run()), &["pre-delete: the hooks are not run"]);
}

#[test]
fn the_jobs_of_a_plain_apply_run_again_after_a_later_hook_has_failed() {
    for event in ["pre-delete", "post-delete"] {
        let s = populated();
        let config = config(&s, "onFailedInstall: skip");
        let config = if event == "pre-delete" { config.split("  postDelete").next().unwrap() } else { &config };
        let rendered = s.render(&operator(&s), config);
        s.apply(&rendered);
        let annotations =
            format!("helm.sh/hook: {event}, helm.sh/hook-weight: '999', helm.sh/hook-delete-policy: hook-succeeded");
        let destroy = |script: &str| s.cli("destroy --yes").feed(rendered.clone() + &job("last", &annotations, script));
        assert_has(&destroy("false").exits(1).both(), &["Teardown complete", "/last did not succeed"]);
        assert_has(&destroy("true").ok(), &["The teardown has finished."]);
        assert_eq!(s.hook_objects(), [""; 0]);
    }
}

#[test]
fn post_delete_hooks_do_not_need_a_namespace_that_only_pre_delete_ones_use() {
    for first_command_fails in [false, true] {
        let (s, other) = (populated(), Scenario::new("helm4"));
        let step = format!("preDelete:\n  - deleteDataVolumes: {{all: true, namespace: {}}}", other.namespace);
        let objects = operator(&s) + &object("v1", "Namespace", &other.namespace, "");
        s.folder.write("all.yaml", s.render(&objects, &config(&s, "appliedBy: kubectl").replace("preDelete:", &step)));
        s.folder
            .write("objects.yaml", objects)
            .write("command.sh", "kubectl delete -f objects.yaml --ignore-not-found && test ! -e fails");
        s.apply(&operator(&s));
        let destroy = || s.cli("destroy all.yaml --yes -- sh command.sh").run();
        if first_command_fails {
            s.folder.write("fails", "");
            destroy().exits(1);
            std::fs::remove_file(s.folder.path("fails")).unwrap();
        }
        assert_torn_down(&s, destroy());
    }
}

#[test]
fn a_hook_that_took_the_last_object_before_it_failed_is_run_again() {
    let s = Scenario::new("helm4").with_logs();
    let steps = "appliedBy: kubectl\npreDelete:\n- delete: {apiVersion: v1, kind: ConfigMap, names: [operator]}";
    let rendered = s.render(&operator(&s), &crate::support::teardown(steps));
    s.apply(&operator(&s));
    let annotations =
        "helm.sh/hook: pre-delete, helm.sh/hook-weight: '999', helm.sh/hook-delete-policy: hook-succeeded";
    let destroy = |script: &str| s.cli("destroy --yes").feed(rendered.clone() + &job("last", annotations, script));
    destroy("false").exits(1);
    assert_eq!(s.find("configmap operator"), [""; 0]);
    assert_has(&destroy("true").ok(), &["Running the pre-delete hook", "The teardown has finished."]);
    assert_has(&destroy("true").exits(2).stderr, &["--hooks-only"]);
}

#[test]
fn a_command_that_left_objects_is_run_again() {
    let s = populated();
    let secret = object("v1", "Secret", "password", "");
    install(&s, &secret);
    s.apply(&secret);
    let destroy = |object: &str| {
        s.folder.write("command.sh", format!("kubectl delete {object} -n {}", s.namespace));
        s.cli("destroy all.yaml --yes -- sh command.sh").run()
    };
    destroy("secret password").exits(1);
    assert_torn_down(&s, destroy("configmap operator"));
}
