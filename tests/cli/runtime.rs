//! The runtime's functions alone, under busybox. What whole Jobs do is tested on the control plane.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    sync::LazyLock,
};

use serde_json::{Value, json};

use crate::{
    render,
    support::{Folder, Ran, Run, assert_has, command, documents, of_kind, text, tool},
};

static RUNTIME: LazyLock<String> = LazyLock::new(|| {
    let objects = documents(&render("preDelete:\n- deleteDataVolumes: {all: true}", "").ok());
    text(&of_kind(&objects, "Job")[0]["spec"]["template"]["spec"]["containers"][0]["command"][2]).to_owned()
});

/// Runs the runtime with these arguments, and only busybox and `kubectl` on its PATH.
fn start(folder: &Folder, kubectl: &str, arguments: &[&str]) -> Ran {
    let kubectl = format!("#!/bin/sh\nreal={}\n{kubectl}\n", tool("kubectl").display());
    folder.write("bin/kubectl", kubectl);
    fs::set_permissions(folder.path("bin/kubectl"), fs::Permissions::from_mode(0o755)).unwrap();
    for applet in folder.tool("busybox", "--list").run().ok().lines() {
        symlink(tool("busybox"), folder.path("bin").join(applet)).unwrap();
    }
    let mut shell = command(folder.path("bin/sh"));
    shell.env("PATH", folder.path("bin")).env("HOME", folder.path(""));
    shell.envs([("POD_NAMESPACE", "shop"), ("JOB_NAME", "job"), ("GENERATED_AS", "job")]);
    shell.args(["-c", &RUNTIME, "krm-teardown"]).args(arguments).run()
}

/// Runs `script` as a step with a minute's time. `kubectl` is a script in which `$real` is the real one.
fn in_step(folder: &Folder, kubectl: &str, script: &str) -> Ran {
    let setup =
        "set -e; start_verdict; read_guard_options; STEP_END=$(($(now) + 60)); touch to-change awaited logged errors";
    start(folder, kubectl, &[script, setup])
}

fn output(script: &str) -> String {
    in_step(&Folder::new(), "exit 1", script).ok()
}

/// The rows that `script` prints, when the API server answers every call with these ConfigMaps.
fn with_items(items: &[Value], script: &str) -> String {
    let folder = Folder::new();
    folder.write("list.json", json!({"kind": "ConfigMapList", "apiVersion": "v1", "items": items}).to_string());
    in_step(&folder, r#"[ "$1" = get ] && exec cat "$HOME/list.json"; exec "$real" "$@""#, script).ok()
}

const LIST: &str = "list_objects into=rows resource=configmaps";

#[test]
fn the_whole_runtime_passes_shellcheck_and_every_function_is_called() {
    let checked = command(tool("shellcheck")).args(["--shell=sh", "--norc", "-"]).feed(&*RUNTIME);
    assert_eq!(checked.code, 0, "{}", checked.stdout);
    let code: Vec<&str> = RUNTIME.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
    let words: Vec<&str> =
        code.iter().flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_')).collect();
    let functions: Vec<&str> = code.iter().filter_map(|line| line.strip_suffix("() {")).collect();
    assert!(functions.len() > 100);
    for function in &functions {
        assert_eq!(functions.iter().filter(|other| *other == function).count(), 1, "{function} is defined twice");
        let is_called = words.iter().filter(|word| *word == function).count() > 1;
        assert!(is_called || ["job", "guard", "step"].contains(function), "{function} is never called");
    }
}

#[test]
fn a_step_gets_the_time_that_the_later_ones_can_spare() {
    let seconds = |options: &str, later: &str| {
        output(&format!(
            "now() {{ echo 0; }}; JOB_END=240 JOB_SECONDS=240; read_step_options {options}; lines {later} | spare_seconds"
        ))
    };
    assert_eq!(seconds("", &"moment ".repeat(9)), "195\n");
    assert_eq!(seconds("", "100 moment"), "135\n");
    assert_eq!(seconds("", "equal-share moment"), "155\n");
    assert_eq!(seconds("", &"moment ".repeat(59)), "122\n");
    assert_eq!(seconds("", "half-share moment"), "195\n");
    assert_eq!(seconds("--on-timeout continue", "moment"), "180\n");
    assert_eq!(seconds("--on-error continue", "moment moment"), "160\n");
}

/// The titles of the steps that ran, the log's last line and the exit code, where each step's `--names` is its outcome.
fn job(event: &str, steps: &[&str]) -> (String, String, i32) {
    let step = |(index, words): (usize, &&str)| format!("step {index} {words}\n");
    let steps: String = steps.iter().enumerate().map(step).collect();
    let list = format!("run_verb() {{ eval exit \\$$STEP_NAMES; }}\njob {event} --timeout 60 --name-prefix a\n{steps}");
    let ran = start(&Folder::new(), "exit 0", &[&list]);
    let titles = ran.stdout.lines().filter(|line| line.starts_with("== ")).filter_map(|line| line.rsplit(' ').next());
    (titles.collect(), ran.stdout.lines().last().unwrap().split([',', ';', '.']).next().unwrap().to_owned(), ran.code)
}

#[test]
fn what_follows_a_steps_outcome() {
    let (done, failed) = ("delete --names DONE", "delete --names FAILED");
    let ends = |event, steps: &[&str], ran: &str, last: &str, code| {
        assert_eq!(job(event, steps), (ran.to_owned(), last.to_owned(), code), "{steps:?}");
    };
    let (stopped, unfinished) = ("Then run the uninstall again", "Teardown ended with work left undone");
    ends("pre-delete", &[done, done], "01", "Teardown complete", 0);
    ends("pre-delete", &[failed, done], "0", stopped, 1);
    ends(
        "pre-delete",
        &[failed, &format!("{done} --beside-previous"), &format!("{done} --after-previous")],
        "01",
        stopped,
        1,
    );
    ends("pre-delete", &[&format!("{failed} --on-error continue"), done], "01", unfinished, 0);
    ends("pre-delete", &["require-absent --names REFUSED --on-error continue", done], "0", stopped, 1);
    ends("pre-delete", &["delete --names NOT_AWAITED", done], "01", "Teardown done", 0);
    ends("post-delete", &["delete --names NOT_AWAITED", "delete --names LEFT_UNDONE"], "01", unfinished, 0);
    ends("post-delete", &[failed, done], "01", "The teardown has failed", 1);
    ends("post-delete", &["wait-absent --names FAILED", done], "0", "The teardown has failed", 1);
}

#[test]
fn a_command_that_fails_unforeseen_fails_the_job() {
    let list = "run_verb() { cat absent; echo went on; }\njob pre-delete --timeout 9 --name-prefix a\nstep a delete";
    let log = start(&Folder::new(), "exit 0", &[list]).exits(1).stdout;
    assert!(log.contains("error: a command has failed") && !log.contains("went on"), "{log}");
}

#[test]
fn any_name_is_one_word_of_its_row_and_comes_back_in_its_manifest() {
    let names =
        ["a", "a b", "a\nb", "a\tb", "é\u{85}😀", "\\", "\\\"", "'$(b)'", "a, deleted=1 mark:helm.sh/resource-policy="];
    let items = names
        .map(|name| json!({"metadata": {"name": name, "namespace": "shop", "uid": "u", "finalizers": ["a", "b"]}}));
    let rows = with_items(&items, &format!("{LIST}; cat rows"));
    assert_eq!(rows.lines().next(), Some("ConfigMap shop/a v1 uid=u deleted= finalizers=a,b"));
    assert_eq!(rows.lines().map(|row| row.split(' ').count()).collect::<Vec<_>>(), [6; 9]);
    let manifests =
        documents(&with_items(&items, &format!("{LIST}; not_terminating <rows | as_manifests; marked_kept <rows")));
    assert_eq!(manifests.iter().map(|own| text(&own["metadata"]["name"])).collect::<Vec<_>>(), names);
}

#[test]
fn each_filter_passes_just_its_rows() {
    let item = |namespace: &str, name: &str, more: Value| {
        let mut metadata = json!({"namespace": namespace, "name": name, "uid": name});
        metadata.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        json!({"metadata": metadata, "spec": {"ports": [{"a.b": name}]}})
    };
    let items = [
        item("x", "plain", json!({"annotations": {"a/b": "yes!"}})),
        item("y", "plain", json!({})),
        item("x", "going", json!({"deletionTimestamp": "2030-01-01T00:00:00Z", "finalizers": ["a.io/b", "a.io/c"]})),
        item(
            "x",
            "kept",
            json!({"annotations": {"helm.sh/resource-policy": "", "a/b": "yes"}, "finalizers": ["a.io/bc"]}),
        ),
    ];
    let cases = [
        ("", "terminating", "x/going"),
        ("", "marked_kept", "x/kept"),
        ("", "with_finalizers", "x/going x/kept"),
        ("", "with_finalizer a.io/b other", "x/going"),
        ("", "only_names 'plai going'", "x/going"),
        ("", "only_name_pattern 'p.*|k'", "x/plain y/plain"),
        ("", "not_in first", "y/plain x/going x/kept"),
        ("", "not_in awaited", "x/plain y/plain x/going x/kept"),
        ("", "also_in first", "x/plain"),
        ("--annotation a/b=yes", "cat", "x/kept"),
        (r"--where 'spec.ports.0.a\.b=going'", "cat", "x/going"),
        ("--where spec.ports.a=going", "cat", ""),
    ];
    let script = |(options, filter, _): &(&str, &str, &str)| {
        let list = format!("read_step_options {options}; {LIST} tests=\"$(where_tests)\"; head -n 1 rows >first");
        format!("{list}; {filter} <rows | cut -d ' ' -f 2 | xargs\n")
    };
    let printed = with_items(&items, &cases.iter().map(script).collect::<String>());
    assert_eq!(printed.lines().collect::<Vec<_>>(), cases.map(|(.., expected)| expected));
}

#[test]
fn a_page_that_is_too_large_is_asked_for_with_fewer_objects_and_no_page_is_lost() {
    // Twenty objects of 300 bytes, in pages. Each object claims to be the end of the list.
    let server = r#"[ "$1" = get ] || exec "$real" "$@"
        limit=${3##*limit=}
        case $3 in *continue=*) first=${3##*continue=}; first=${first%%&*} ;; *) first=1 ;; esac
        last=$((first + limit - 1)) next=$((first + limit))
        [ "$last" -lt 20 ] || last=20 next=''
        echo "$limit" >>"$HOME/limits"
        printf '{"kind":"ConfigMapList","apiVersion":"v1","items":['
        seq "$first" "$last" | xargs printf '{"metadata":{"name":"%s","continue":""},"a":"PAD"}\n' | paste -sd , -
        printf '],"metadata":{"continue":"%s"}}' "$next""#;
    let folder = Folder::new();
    let script = format!("MAX_PAGE_BYTES=3000; {LIST}; names_of <rows | xargs");
    let names = in_step(&folder, &server.replace("PAD", &"x".repeat(250)), &script).ok();
    assert_eq!(names, (1..=20).map(|number| number.to_string()).collect::<Vec<_>>().join(" ") + "\n");
    let limits: Vec<usize> = folder.read("limits").lines().map(|line| line.parse().unwrap()).collect();
    assert!(limits.starts_with(&[500, 63, 8]) && limits[3..].iter().all(|limit| *limit < 8), "{limits:?}");
}

#[test]
fn an_answer_that_is_no_whole_list_is_never_taken_for_an_empty_one() {
    let secret = r#"{"kind":"SecretList","apiVersion":"v1","items":[{"metadata":{"name":"a"},"data":{"a":"hunter2"#;
    for answer in ["", "<html>", r#"{"kind":"SecretList","apiVersion":"v1","items":[{"meta"#, secret] {
        let kubectl = format!(r#"[ "$1" = get ] && exec echo '{answer}'; exec "$real" "$@""#);
        let log = in_step(&Folder::new(), &kubectl, &format!("STEP_END=$(($(now) - 5)); {LIST}")).exits(9).stdout;
        assert!(log.contains("error: ") && !log.contains("hunter2"), "{log}");
    }
}

#[test]
fn a_call_is_repeated_until_it_has_an_answer() {
    let ending = |answers: &str| {
        let folder = Folder::new();
        let kubectl = format!(
            r#"echo >>"$HOME/calls"; answer=$(echo {answers} | cut -d ' ' -f "$(wc -l <"$HOME/calls")")
               [ "$answer" = ok ] || ! echo "Error from server ($answer): no" >&2"#
        );
        let ran = in_step(&folder, &kubectl, "sleep() { :; }; MAX_REFUSALS=4; retry call_kubectl get");
        (ran.code, folder.read("calls").len())
    };
    assert_eq!(ending("InternalError Forbidden ok"), (0, 3));
    assert_eq!(ending("NotFound NotFound NotFound ok"), (44, 3));
    assert_eq!(ending("NotFound NotFound InternalError NotFound ok"), (0, 5));
    assert_eq!(ending("Forbidden Invalid InternalError Forbidden Forbidden ok"), (1, 5));
}

#[test]
fn small_helpers() {
    assert_eq!(output("lines a b c >rows; rotate_lines 4 rows | xargs"), "b c a\n");
    assert_eq!(output("as_json_list a.io/b,c; as_json_list ''"), "[\"a.io/b\",\"c\"]\n[]\n");
    assert_eq!(output("url_encode 'a in (b),c=%&d#+;'"), "a%20in%20(b),c=%25%26d%23%2B%3B\n");
    assert_eq!(output("NAME_PREFIX=p JOB_NAME=eu-job-2; marker_name live"), "eu-p-live-2\n");
    assert_has(&output("log_once a; log_once b; log_once a; echo end"), &["a\nb\nend"]);
}

#[test]
fn a_tool_that_fails_never_widens_a_selection() {
    for (tool, pattern) in [("sed", "*%25*"), ("grep", "*mark:*"), ("awk", "*listed*"), ("tr", "*")] {
        let folder = Folder::new();
        let kept = json!({"metadata": {"name": "a", "annotations": {"helm.sh/resource-policy": "keep"}}});
        folder.write("list.json", json!({"kind": "ServiceList", "apiVersion": "v1", "items": [kept]}).to_string());
        let kubectl = r#"echo "$*" >>"$HOME/calls"; [ "$1" = get ] && exec cat "$HOME/list.json"; exec "$real" "$@""#;
        let broken =
            format!(r#"{tool}() {{ case "$*" in {pattern}) touch broke; return 137 ;; esac; command {tool} "$@"; }}"#);
        let step = "read_step_options --kind Service --resource services --selector a=b; delete_selected";
        folder.write("calls", "");
        let ran = in_step(&folder, kubectl, &format!("{broken}; STEP_END=$(($(now) - 5)); DRY_RUN=''; {step}"));
        assert!(ran.code != 0 && folder.path("broke").exists(), "{tool}: {ran:?}");
        let calls = folder.read("calls");
        assert!(
            calls.lines().all(|call| call.starts_with("annotate") || call.contains("labelSelector=a=b")),
            "{calls}"
        );
    }
}

#[test]
fn an_empty_option_stops_the_job_before_any_step() {
    let list = "job pre-delete --timeout 9 --name-prefix a\nstep a delete --names a\nstep b delete --selector ''";
    let log = start(&Folder::new(), "exit 1", &[list]).exits(9).stdout;
    assert_eq!(log, "error: the step list is not valid: --selector is empty\n");
}

/// kubectl 1.33.4 leaves out the path of the server's URL in `get --raw`, and 1.34.3 keeps it.
#[test]
fn an_older_kubectl_is_given_the_path_of_the_servers_url() {
    let path = |version: &str, url: &str| {
        let kubectl = format!(r#"echo '{{"gitVersion": "{version}"}}'"#);
        in_step(&Folder::new(), &kubectl, &format!("find_server_path {url}; echo \"$SERVER_PATH\"")).ok()
    };
    assert_eq!(path("v1.33.4", "https://proxy.example.com/k8s/c/"), "/k8s/c\n");
    assert_eq!(path("v1.33.4", "https://example.com:6443/"), "\n");
    assert_eq!(path("v1.34.3", "https://proxy.example.com/k8s/c"), "\n");
}
