//! The janitor uninstalls what has expired, and nothing else.

mod bad_day;

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::{
    CONTROL_PLANE,
    harness::{Scenario, eventually, helm_release},
    support::{Run, assert_has, documents, of_kind, replaced, testdata, text},
    with_both_helms,
};

const DAY: u64 = 86_400;

const CLUSTER_ROLE: &str = "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\n\
                            metadata: {name: '{{ .Release.Namespace }}-{{ .Release.Name }}'}\n";

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

/// The example's janitor, in a namespace of its own.
struct Janitor {
    home: Scenario,
    config: String,
    /// Replacements in the script, for limits that a test cannot wait for.
    shortcuts: Vec<(&'static str, &'static str)>,
}

impl Janitor {
    fn of(swept: &[&Scenario], more: &str) -> Self {
        let home = swept[0].neighbour();
        let namespaces: Vec<&str> = swept.iter().map(|s| s.namespace.as_str()).collect();
        let config = testdata("janitor/teardown.yaml")
            .replace("[dev]", &format!("{namespaces:?}"))
            .replace("namespace: ops", &format!("namespace: {}", home.namespace));
        // The stand-in kubelet picks the Helm by the image's tag.
        let config = format!("{config}  pod: {{image: 'docker.io/alpine/k8s:{}'}}\n{more}", home.helm)
            .replace("0 0 * * *", "0 0 29 2 *");
        Self { home, config, shortcuts: Vec::new() }
    }

    /// The log of one run. A Secret's age cannot be set, so `clock` stands in for the script's time.
    #[track_caller]
    fn sweep(&self, clock: Option<u64>, succeeds: bool) -> String {
        let objects = self.home.render("", &self.config);
        self.home.plane.client("kubectl", "apply -f -").feed(&objects).ok();
        let spec = of_kind(&documents(&objects), "CronJob")[0]["spec"]["jobTemplate"]["spec"].clone();
        let job =
            json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "run"}, "spec": spec}).to_string();
        let job = self.shortcuts.iter().fold(job, |job, (old, new)| replaced(&job, old, new));
        self.home.apply(&clock.map_or(job.clone(), |clock| replaced(&job, "date +%s", &format!("echo {clock}"))));
        self.home.await_jobs(1);
        let log = self.home.take_log();
        assert_eq!(self.home.kubectl("get job run -o jsonpath={.status.succeeded}") == "1", succeeds, "{log}");
        self.home.kubectl("delete job run");
        log
    }
}

fn releases(s: &Scenario) -> Vec<String> {
    let listed = s.kubectl("get secrets -l owner=helm -o jsonpath={.items[*].metadata.labels.name}");
    listed.split_whitespace().map(str::to_owned).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

fn install(s: &Scenario, release: &str, labels: &str) {
    s.helm(&format!(
        "install {release} ./shop {}",
        if labels.is_empty() { String::new() } else { format!("--labels {labels}") }
    ))
    .ok();
}

fn plain(s: &Scenario) -> &Scenario {
    s.folder.chart("shop", CONTROL_PLANE);
    s
}

#[track_caller]
fn assert_logs(log: &str, release: &str, words: &[&str]) {
    let line = log
        .lines()
        .find(|line| line.contains(&format!("/{release} age=")))
        .unwrap_or_else(|| panic!("{release} is not in:\n{log}"));
    assert_has(line, words);
}

with_both_helms! {
    fn expired_releases_go_whole(s) {
        s.disk("disk", "debug-1");
        let steps = "postDelete:\n- deleteDataVolumes: {selector: cluster.x-k8s.io/cluster-name=$(release)}";
        s.chart(&format!("{CONTROL_PLANE}{CLUSTER_ROLE}"), steps).install("debug-1").helm("upgrade debug-1 ./shop").ok();
        let role = format!("clusterrole {}-debug-1", s.namespace);

        let log = Janitor::of(&[&s], "").sweep(Some(now() + DAY), false);
        assert_logs(&log, "debug-1", &["FAILED", "cannot delete resource \"clusterroles\""]);
        assert_eq!((s.find("configmap debug-1").len(), s.find("datavolumes").len()), (1, 1));

        let mut janitor = Janitor::of(&[&s], "  clusterWide: true\n");
        janitor.config = janitor.config.replace("clusterRole: admin", "clusterRole: cluster-admin");
        let other = s.neighbour();
        install(plain(&other), "debug-1", "");
        assert_logs(&janitor.sweep(Some(now() + DAY), true), "debug-1", &["age=24h rule=\"2: debug-* ttl 1h\" uninstalled"]);
        assert_eq!(s.find("secrets,datavolumes,pvc"), [""; 0]);
        assert_eq!((s.find("configmap debug-1").len(), s.plane.find(&role).len()), (0, 0));
        assert_eq!(releases(&other), ["debug-1"]);
    }
}

with_both_helms! {
    fn a_rollback_makes_no_release_expire(s) {
        let histories = [
            ("debug-dropped", "", vec!["janitor/ttl=forever", "rollback"]),
            ("debug-pinned", "", vec!["janitor/ttl=forever", "rollback", "a=b"]),
            ("ended", "janitor/ttl=forever", vec!["janitor/ttl=1h"]),
            ("ended-later", "", vec!["janitor/ttl=forever", "rollback", "janitor/ttl=1h"]),
            ("shortened", "janitor/ttl=1h", vec!["janitor/ttl=30d", "rollback"]),
        ];
        for (name, labels, changes) in histories {
            install(plain(&s), name, labels);
            for change in changes {
                match change {
                    "rollback" => s.helm(&format!("rollback {name} 1")).ok(),
                    labels => s.helm(&format!("upgrade {name} ./shop --labels {labels}")).ok(),
                };
            }
        }
        let log = Janitor::of(&[&s], "").sweep(Some(now() + DAY), true);
        assert_eq!(releases(&s), ["debug-dropped", "debug-pinned", "shortened"], "{log}");
        assert_logs(&log, "debug-pinned", &["left: a rollback undid revision 2", "janitor/ttl=forever"]);
    }
}

#[test]
fn a_release_that_another_applier_has_taken_over_is_left() {
    let s = Scenario::new("helm4");
    for name in ["debug-annotated", "debug-by-label", "debug-kustomized", "debug-plain"] {
        install(plain(&s), name, "");
    }
    s.kubectl("annotate configmap debug-annotated argocd.argoproj.io/tracking-id=shop:/ConfigMap:dev/debug-annotated");
    s.kubectl("label configmap debug-by-label app.kubernetes.io/instance=shop --field-manager=argocd-controller");
    s.kubectl("label configmap debug-kustomized kustomize.toolkit.fluxcd.io/name=apps");
    let log = Janitor::of(&[&s], "").sweep(Some(now() + DAY), true);
    assert_eq!(releases(&s), ["debug-annotated", "debug-by-label", "debug-kustomized"], "{log}");
    assert_logs(&log, "debug-annotated", &["left: the Argo CD Application shop has taken it over"]);
}

#[test]
fn rules_and_labels_decide() {
    let s = Scenario::new("helm3");
    let stay = [
        ("bad-date", "janitor/expires=2001-02-29"),
        ("debug-exempt", "janitor/ttl=forever"),
        ("debug-keep", ""),
        ("debug-mislabelled", "janitor/ttl=1.5h"),
        ("debug-own-label", "janitor/ttl=15w"),
        ("debugger", ""),
        ("future", "janitor/expires=2999-01-01"),
        ("pinned", "stage=preview,pinned=yes"),
        ("production", "stage=production"),
    ];
    let go = [
        ("by-date", "janitor/expires=2004-02-29"),
        ("by-label", "janitor/ttl=14w"),
        ("by-selector", "stage=demo"),
        ("debug-1", ""),
    ];
    stay.iter().chain(&go).for_each(|(name, labels)| install(plain(&s), name, labels));
    s.folder.chart("shop", "{apiVersion: v1, kind: ConfigMap, metadata: {name: Invalid}}");
    s.helm("install debug-failed ./shop").exits(1);
    let clock = Some(now() + 100 * DAY);

    let log = Janitor::of(&[&s], "  dryRun: true\n").sweep(clock, true);
    assert_eq!((log.matches("would be uninstalled").count(), releases(&s).len()), (5, 14), "{log}");
    let log = Janitor::of(&[&s], "").sweep(clock, true);
    assert_eq!(releases(&s), stay.map(|(name, _)| name), "{log}");
    assert_logs(&log, "debug-mislabelled", &["janitor/ttl=1.5h", "not valid"]);
    assert_logs(&log, "debug-own-label", &["age=100d", "expires in 4d"]);
    assert_eq!(log.lines().count(), 14, "{log}");
}

#[test]
fn an_upgrade_renews_a_release() {
    let s = Scenario::new("helm4");
    ["debug-old", "debug-renewed"].into_iter().for_each(|name| install(plain(&s), name, ""));
    let installed = now();
    std::thread::sleep(Duration::from_secs(2));
    s.helm("upgrade debug-renewed ./shop").ok();
    Janitor::of(&[&s], "").sweep(Some(installed + 3601), true);
    assert_eq!(releases(&s), ["debug-renewed"]);
}

#[test]
fn a_failure_is_logged_and_retried_and_an_operation_under_way_is_left() {
    let s = Scenario::new("helm3");
    s.chart(CONTROL_PLANE, "preDelete:\n- requireAbsent: {apiVersion: v1, kind: ConfigMap, names: [guard]}");
    install(&s, "a-guarded", "janitor/ttl=0s");
    s.kubectl("create configmap guard");
    std::fs::remove_file(s.folder.path("shop/templates/teardown.yaml")).unwrap();
    for (name, status) in
        [("b-plain", "deployed"), ("c-upgrading", "pending-upgrade"), ("d-uninstalling", "uninstalling")]
    {
        install(&s, name, "janitor/ttl=0s");
        s.kubectl(&format!("label secrets -l name={name} status={status} --overwrite"));
    }
    let janitor = Janitor::of(&[&s], "");
    let log = janitor.sweep(None, false);
    assert_logs(&log, "a-guarded", &["FAILED"]);
    assert_logs(&log, "c-upgrading", &["under way"]);
    assert_eq!(releases(&s), ["a-guarded", "c-upgrading", "d-uninstalling"]);
    s.kubectl("delete configmap guard");
    janitor.sweep(None, true);
    assert_eq!(releases(&s), ["c-upgrading", "d-uninstalling"]);
}

#[test]
fn a_release_of_flux_goes_by_its_helm_release() {
    let (s, control, outside) = (Scenario::new("helm4"), Scenario::new("helm4"), Scenario::new("helm4"));
    let long = format!("{}-{}", s.namespace, "x".repeat(55));
    let hash = crate::support::command("sha256sum").feed(&long).ok();
    let shortened = format!("{}-{}", &long[..40], &hash[..12]);
    for name in [
        "debug-same",
        "debug-renamed",
        "debug-suspended",
        "debug-exempt",
        "annotated",
        "debug-outside",
        "debug-orphan",
        "debug-twice",
        "debug-old",
        &shortened,
    ] {
        install(plain(&s), name, "");
    }
    s.apply(
        &(helm_release("debug-same", "debug-same", "{}")
            + &helm_release("debug-exempt", "debug-same", "{}")
            + &helm_release("annotated", "debug-same", "{}")),
    );
    s.apply(&helm_release("debug-suspended", "debug-same", "{suspend: true}"));
    s.apply(&helm_release("debug-twice", "debug-same", "{}"));
    s.apply(&(helm_release("debug-new", "debug-same", "{}") + "status: {history: [{name: debug-old}]}\n"));
    s.kubectl("annotate hr debug-exempt janitor/ttl=forever");
    s.kubectl("annotate hr annotated janitor/expires=2020-01-01T10:00:00Z");
    control.kubectl("create configmap flux");
    control.apply(&helm_release(
        "other-name",
        "flux",
        &format!("{{releaseName: debug-renamed, storageNamespace: {}}}", s.namespace),
    ));
    control.apply(&helm_release(
        &"x".repeat(55),
        "flux",
        &format!("{{targetNamespace: {0}, storageNamespace: {0}}}", s.namespace),
    ));
    control.kubectl(&format!("annotate hr {} janitor/ttl=1h", "x".repeat(55)));
    for (name, namespace) in [
        ("debug-outside", &outside.namespace),
        ("debug-twice", &outside.namespace),
        ("debug-orphan", &control.namespace),
    ] {
        s.kubectl(&format!(
            "label configmap {name} helm.toolkit.fluxcd.io/name=a helm.toolkit.fluxcd.io/namespace={namespace}"
        ));
    }

    let log = Janitor::of(&[&s, &control], "").sweep(Some(now() + DAY), true);
    assert_eq!(
        s.find("hr"),
        ["exempt", "new", "suspended", "twice"].map(|name| format!("helmrelease/debug-{name}")),
        "{log}"
    );
    assert_eq!(control.find("hr"), [""; 0], "{log}");
    assert_logs(&log, "debug-renamed", &[&format!("deleted HelmRelease {}/other-name", control.namespace)]);
    assert_logs(&log, "debug-suspended", &["is suspended"]);
    assert_logs(&log, "debug-outside", &["outside the listed namespaces"]);
    // Uninstalling the others is Flux's work, which the stand-in does not do.
    assert_logs(&log, "debug-orphan", &["uninstalled"]);
    assert_eq!(releases(&s).len(), 9);
}

#[test]
fn a_release_that_changes_during_the_sweep_is_left() {
    let s = Scenario::new("helm4");
    let changed = ["debug-exempted", "debug-suspended", "debug-upgraded"];
    for name in changed.iter().chain(&["debug-a", "debug-unchanged"]) {
        install(plain(&s), name, "");
    }
    // The sweep waits at the first release until the ConfigMap `gate` exists.
    s.apply(&["debug-a", "debug-exempted", "debug-suspended"].map(|name| helm_release(name, "gate", "{}")).concat());
    let log = std::thread::scope(|scope| {
        let sweep = scope.spawn(|| Janitor::of(&[&s], "").sweep(Some(now() + DAY), true));
        eventually("the sweep waits", || !s.kubectl("get hr debug-a -o jsonpath={..deletionTimestamp}").is_empty());
        s.kubectl("annotate hr debug-exempted janitor/ttl=forever");
        s.kubectl(r#"patch hr debug-suspended --type=merge -p {"spec":{"suspend":true}}"#);
        s.helm("upgrade debug-upgraded ./shop").ok();
        s.kubectl("create configmap gate");
        sweep.join().unwrap()
    });
    changed.iter().for_each(|name| assert_logs(&log, name, &["it has just changed"]));
    assert_logs(&log, "debug-unchanged", &["uninstalled"]);
    assert_eq!(s.find("hr"), ["helmrelease/debug-exempted", "helmrelease/debug-suspended"]);
    assert!(releases(&s).contains(&"debug-upgraded".to_owned()));
}

#[test]
fn it_never_uninstalls_its_own_release_and_runs_on_its_schedule() {
    let s = Scenario::new("helm4");
    let config = testdata("janitor/teardown.yaml")
        .replace("[dev]", &format!("[{}]", s.namespace))
        .replace("0 0 * * *", "@every 2s");
    // Saved on Windows, and with the marker never on a document's last line, which Helm trims.
    let objects = s.render("", &config.replace("namespace: ops", &format!("namespace: {}", s.namespace)));
    s.folder.chart(
        "shop",
        &objects
            .replace("by: ReleaseJanitor/janitor\n", "by: ReleaseJanitor/janitor\n    a: b\n")
            .replace('\n', "\r\n"),
    );
    install(&s, "holder", "janitor/ttl=0s");
    assert_eq!(s.kubectl("get cronjob janitor -o jsonpath={.spec.concurrencyPolicy}"), "Forbid");
    let mut log = String::new();
    crate::harness::eventually("a run has ended", || {
        log += &s.take_log();
        !log.is_empty()
    });
    s.kubectl("delete cronjob janitor");
    assert_logs(&log, "holder", &["it holds this janitor"]);
    assert_eq!(releases(&s), ["holder"]);
}

#[test]
fn the_calls_of_a_sweep_do_not_grow_with_the_releases() {
    let calls_for = |count: usize| {
        let s = Scenario::new("helm3");
        for index in 0..count {
            let labels =
                json!({"owner": "helm", "name": format!("debug-{index}"), "status": "deployed", "version": "1"});
            let secret =
                json!({"metadata": {"name": format!("sh.helm.release.v1.debug-{index}.v1"), "labels": labels}});
            s.plane.api.create(&format!("/api/v1/namespaces/{}/secrets", s.namespace), &secret).unwrap();
        }
        let janitor = Janitor::of(&[&s], "");
        assert_eq!(janitor.sweep(None, true).matches("kept: expires in").count(), count);
        let calls: Vec<Value> = janitor.home.calls();
        assert!(calls.iter().all(|call| ["", &s.namespace].contains(&text(&call["objectRef"]["namespace"]))));
        calls.len()
    };
    assert_eq!(calls_for(500), calls_for(1));
}

#[test]
fn a_schedule_is_refused_exactly_when_the_api_server_refuses_it() {
    let s = Scenario::new("helm4");
    let config = testdata("janitor/teardown.yaml");
    let cron_job = of_kind(&documents(&s.render("", &config)), "CronJob")[0].clone();
    let schedules = [
        "0 22-2 * * *",
        "0 2-22 * * *",
        "0 0 * * fri-mon",
        "0 0 * * MON-fri",
        "0 0 * dec-jan *",
        "0 0 * * 7",
        "5/15 * * * *",
        "*/0 * * * *",
        "0 0 0 * *",
        "1-2-3 * * * *",
        "? ? ? ? ?",
        "0 0 L * *",
        "0 0 * * * *",
        "@every 7d",
        "@every 1w",
        "@every 9999999h",
        "@every 168h",
        "@every 1.5h",
        "@every 90",
        "@every  1h",
        "@every 1h 30m",
        "@daily",
        "@Daily",
        "@reboot",
        "TZ=UTC 0 0 * * *",
    ];
    let zones =
        ["Mars/Olympus", "Europe/Oslo", "europe/oslo", "UTC", "Etc/GMT+5", "Local", "Europe", "CEST", "US/Pacific"];
    let cases = schedules.map(|schedule| (schedule, "UTC")).into_iter().chain(zones.map(|zone| ("@daily", zone)));
    for (schedule, zone) in cases {
        let mut object = cron_job.clone();
        (object["spec"]["schedule"], object["spec"]["timeZone"]) = (schedule.into(), zone.into());
        let path = format!("/apis/batch/v1/namespaces/{}/cronjobs?dryRun=All", s.namespace);
        let config = replaced(&config, "\"0 0 * * *\"", &format!("{schedule:?}\n  timeZone: {zone}"));
        let ran = s.folder.write("config.yaml", config).cli("render -c config.yaml").run();
        assert_eq!(ran.code == 0, s.plane.api.create(&path, &object).is_some(), "{schedule} in {zone}: {}", ran.stderr);
    }
}
