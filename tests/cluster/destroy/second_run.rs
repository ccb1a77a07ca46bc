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
    install(&s, "");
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
        command("sh").args(["-c", &format!("kill {signal} {}", child.id())]).run().ok();
        let mut said = String::new();
        child.stderr.take().unwrap().read_to_string(&mut said).unwrap();
        assert_eq!(child.wait().unwrap().code(), code, "{said}");
        assert_eq!(s.hook_objects().len(), if code.is_some() { 0 } else { 4 }, "{said}");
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
