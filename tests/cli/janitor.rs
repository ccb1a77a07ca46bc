//! A janitor's config and objects, and its judge alone. What a sweep does is tested on the control plane.

use serde_json::Value;

use crate::support::{Folder, Ran, Run, assert_has, documents, of_kind, replaced, testdata, text};

fn render(old: &str, new: &str) -> Ran {
    Folder::new().write("j.yaml", replaced(&testdata("janitor/teardown.yaml"), old, new)).cli("render -c j.yaml").run()
}

#[test]
fn it_is_bound_cluster_wide_only_when_asked_and_is_no_hook() {
    let kinds = |output: String| {
        assert!(!output.contains("\n    helm.sh/hook"));
        let place = |object: &Value| format!("{} {}", text(&object["kind"]), text(&object["metadata"]["namespace"]));
        documents(&output).iter().map(place).collect::<Vec<_>>()
    };
    assert_eq!(
        kinds(render("admin", "admin").ok()),
        ["ServiceAccount ops", "RoleBinding dev", "Role dev", "RoleBinding dev", "CronJob ops"]
    );
    assert_eq!(kinds(render("admin", "admin\n  clusterWide: true").ok())[1], "ClusterRoleBinding ");
}

#[test]
fn a_bad_config_is_refused_with_its_line() {
    for (old, new, cause) in [
        ("  namespace: ops\n", "", ":3: a janitor needs `metadata.namespace`"),
        ("0 0 * * *", "0 24 * * *", ":8: \"24\" is not a valid hour"),
        ("0 0 * * *", "daily", ":8: \"daily\" is not a schedule"),
        ("0 0 * * *", "0 22-2 * * *", ":8: \"22-2\" is a range that runs backwards; split it, as in `22-23,0-2`"),
        ("0 0 * * *", "@every 7d", ":8: \"7d\" is not a length of time for @every"),
        ("  namespaces", "  timeZone: Mars/Olympus\n  namespaces", ":9: \"Mars/Olympus\" is not a time zone"),
        ("  namespaces", "  timeZone: europe/oslo\n  namespaces", "did you mean Europe/Oslo?"),
        ("[dev]", "[]", ":9: the list of namespaces is empty"),
        ("[dev]", "['*']", ":9: \"*\" is not a valid namespace"),
        ("names: debug-keep, ", "", ":11: a rule must name something"),
        ("names: debug-keep", "names: []", ":11: a rule must name something"),
        ("names: debug-keep", "selector: {}", ":11: the selector is empty"),
        ("debug-*", "debug-'; reboot", ":12: \"debug-'; reboot\" is not a release's name"),
        ("ttl: 1h", "ttl: 1h30m", ":12: \"1h30m\" is not digits and one of"),
        ("  clusterRole: admin\n", "", ":7: `clusterRole` is required"),
    ] {
        assert_has(&render(old, new).exits(2).stderr, &[cause]);
    }
}

#[test]
fn its_image_is_linted_as_that_of_a_hook_is() {
    let with = |image: &str| render("  rules:", &format!("  pod: {{image: '{image}'}}\n  rules:"));
    assert_eq!(render("admin", "admin").exits(0).stderr, "");
    let retired = with("bitnami/kubectl:1.28").exits(0);
    assert_has(&retired.stderr, &["j.yaml:", "the image bitnami/kubectl:1.28 is retired"]);
    assert_has(&Folder::new().cli("lint -").feed(&retired.stdout).both(), &["warning[image]"]);
    assert_has(&with("alpine/k8s").exits(0).stderr, &["is not pinned"]);
    assert_has(&with("registry.k8s.io/kubectl:v1.34.0").exits(0).stderr, &["every sweep will fail", "no shell"]);
    assert_has(&with("clastix/kubectl:v1.36.3").exits(0).stderr, &["every sweep will fail", "no helm"]);
}

#[test]
fn plan_explains_it() {
    let plan = Folder::new().cli("plan").feed(testdata("janitor/teardown.yaml")).ok();
    assert_has(&plan, &["sweeps dev", "rule 2: named debug-*: after 1h", "ClusterRole admin in those namespaces only"]);
}

/// The shell that a janitor's container runs.
struct Shell {
    runtime: String,
    commands: String,
    functions: String,
}

impl Shell {
    /// The example's, with `rule` as one more rule before its own.
    fn with_rule(rule: Option<&str>) -> Self {
        let added = rule.map_or(String::new(), |rule| format!("    - {rule}\n"));
        let objects = documents(&render("  rules:\n", &format!("  rules:\n{added}")).ok());
        let job = &of_kind(&objects, "CronJob")[0]["spec"]["jobTemplate"];
        let container = &job["spec"]["template"]["spec"]["containers"][0];
        Self {
            runtime: text(&container["command"][2]).to_owned(),
            commands: text(&container["args"][0]).to_owned(),
            functions: text(&container["args"][1]).to_owned(),
        }
    }

    /// Runs `script` under busybox, with the rules read and `rows` in the file of that name.
    fn run(&self, script: &str, rows: &str) -> String {
        let folder = Folder::new();
        folder.write("rows", rows).write("none", "");
        folder.tool("busybox", "mkdir bin").run().ok();
        folder.tool("busybox", "--install -s bin").run().ok();
        let rules: Vec<&str> = self.commands.lines().filter(|line| line.starts_with("rule ")).collect();
        let script = format!("{}\n{}\n{script}", self.functions, rules.join("\n"));
        let mut shell = folder.tool("busybox", "sh -c");
        shell.args([&self.runtime, "sh", &script, ""]);
        shell.env("HOME", folder.path("")).env("PATH", folder.path("bin")).run().ok()
    }

    /// What an awk function of the judge gives for each input.
    fn call(&self, function: &str, inputs: &[&str]) -> Vec<String> {
        let script = format!(r#"awk "$AWK_COLUMNS $AWK_DATES $AWK_FLUX"' {{ print {function}($0) }}' rows"#);
        self.run(&script, &(inputs.join("\n") + "\n")).lines().map(str::to_owned).collect()
    }

    /// `OWNER|REASON|OUTCOME` for the one release in these rows, ten days after `DEPLOYED`.
    fn verdict(&self, rows: &[String]) -> String {
        let script = "SWEEP_START=1799625600\njudge namespace=dev owners=none revisions=rows | cut -f 6,8,9";
        self.run(script, &(rows.join("\n") + "\n")).trim_end().replace('\t', "|")
    }
}

const DEPLOYED: &str = "2027-01-01T00:00:00Z";

/// The row of a release's Secret. Of two columns with one name the first counts, so `columns` win.
fn revision(name: &str, columns: &str) -> String {
    format!("Secret dev/s v1 {columns} created={DEPLOYED} label:name={name} label:status=deployed label:version=1")
}

fn helm_release(path: &str, columns: &str) -> String {
    format!("HelmRelease {path} helm.toolkit.fluxcd.io/v2 {columns}")
}

#[track_caller]
fn assert_gives(function: &str, cases: &[(&str, &str)]) {
    let inputs: Vec<&str> = cases.iter().map(|(input, _)| *input).collect();
    let results = Shell::with_rule(None).call(function, &inputs);
    assert_eq!(inputs.into_iter().zip(results.iter().map(String::as_str)).collect::<Vec<_>>(), cases);
}

#[test]
fn only_its_commands_depend_on_the_config() {
    let example = Shell::with_rule(None);
    let other = Shell::with_rule(Some("{names: [a, b], selector: 'c,d!=e', ttl: 1s}"));
    assert_eq!(
        example.commands,
        "rule --names 'debug-keep' --ttl forever\n\
         rule --names 'debug-*' --ttl 1h\n\
         rule --labels 'stage=demo|preview,!pinned' --ttl 90d\n\
         sweep --namespaces 'dev' --own-marker 'ReleaseJanitor/janitor'\n"
    );
    assert_eq!(other.commands, format!("rule --names 'a,b' --labels 'c,d!=e' --ttl 1s\n{}", example.commands));
    assert_eq!((other.runtime, other.functions), (example.runtime, example.functions));
}

#[test]
fn its_functions_are_plain_text_and_redefine_none_of_the_runtime() {
    let Shell { runtime, functions, .. } = Shell::with_rule(None);
    let mut defined = std::collections::BTreeSet::new();
    for name in runtime.lines().chain(functions.lines()).filter_map(|line| line.strip_suffix("() {")) {
        assert!(defined.insert(name), "{name} is defined twice");
    }
    for line in functions.lines() {
        assert!(line.is_ascii() && line.len() <= 120 && line == line.trim_end(), "{line}");
        // Helm or the kubelet would replace these.
        assert!(!["{{", "$$", "$(HOME)"].iter().any(|text| line.contains(text)), "{line}");
    }
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs shellcheck")]
fn its_shell_passes_shellcheck_as_one_text() {
    let Shell { runtime, commands, functions } = Shell::with_rule(None);
    Folder::new().tool("shellcheck", "--shell=sh -").feed([runtime, functions, commands].join("\n")).ok();
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs busybox")]
fn the_judge_reads_dates() {
    let valid = [
        ("1970-01-01", "0"),
        ("2000-02-29", "951782400"),
        ("2024-12-31", "1735603200"),
        ("2027-03-01", "1803859200"),
        ("2027-03-01T12:00", "1803902400"),
        ("2027-08-09T08:09:08Z", "1817798948"),
        ("2100-03-01", "4107542400"),
    ];
    assert_gives("parse_date", &valid);
    let invalid = [
        "",
        "1969-12-31",
        "2027-02-29",
        "2100-02-29",
        "2027-04-31",
        "2027-00-10",
        "2027-13-01",
        "2027-01-00",
        "2027-3-1",
        "2027-03-01T24:00",
        "2027-03-01T12:00:00",
        "2027-03-01T12:00:00+01:00",
    ];
    assert_gives("parse_date", &invalid.map(|date| (date, "-1")));
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs busybox")]
fn the_judge_reads_and_writes_lengths_of_time() {
    let valid = [("0s", "0"), ("90m", "5400"), ("1h", "3600"), ("010d", "864000"), ("999999999w", "604799999395200")];
    assert_gives("parse_ttl", &valid);
    let invalid = ["", "h", "7", "1.5h", "-1h", "1h30m", "1H", "1y", "0x1d", "1000000000s"];
    assert_gives("parse_ttl", &invalid.map(|ttl| (ttl, "-1")));
    assert_gives("as_span", &[("119", "119s"), ("120", "2m"), ("7200", "2h"), ("172799", "47h"), ("172800", "2d")]);
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs busybox")]
fn the_judge_shortens_names_as_flux_does() {
    let (longest, too_long) = ("x".repeat(53), "x".repeat(54));
    let hash = crate::support::command("sha256sum").feed(&too_long).ok();
    let shortened = format!("{}-{}", &too_long[..40], &hash[..12]);
    let not_a_name = format!("{too_long};echo");
    assert_gives("shortened", &[(&longest, &longest), (&too_long, &shortened), (&not_a_name, &not_a_name)]);
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs busybox")]
fn the_judge_takes_the_first_rule_that_matches() {
    let shell = Shell::with_rule(Some("{names: [a.b, pr-?], selector: 'team,tier notin (db, web)', ttl: 1d}"));
    let first = "-|1: a.b,pr-? team,tier!=db|web ttl 1d|expired";
    let none = "-|none|kept: nothing marks it";
    for (name, labels, verdict) in [
        ("a.b", "label:team=", first),
        ("pr-1", "label:team=a label:tier=d", first),
        ("pr-1", "label:team=a label:tier=web", none),
        ("pr-1", "label:teams=a", none),
        ("pr-12", "label:team=a", none),
        ("axb", "label:team=a", none),
        ("debug-keep", "", "-|2: debug-keep ttl forever|kept: exempt"),
        ("debug-keeper", "", "-|3: debug-* ttl 1h|expired"),
        ("my-debug-1", "", none),
        ("shop", "label:stage=demo", "-|4: stage=demo|preview,!pinned ttl 90d|kept: expires in 80d"),
        ("shop", "label:stage=demo label:pinned=", none),
        ("shop", "label:stage=", none),
    ] {
        assert_eq!(shell.verdict(&[revision(name, labels)]), verdict, "{name} {labels}");
    }
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs busybox")]
fn the_judge_puts_labels_before_annotations_and_those_before_rules() {
    let shell = Shell::with_rule(None);
    for (labels, annotations, outcome) in [
        ("", "", "expired"),
        ("", "mark:janitor/ttl=forever", "kept: exempt"),
        ("mark:janitor/ttl=1d", "mark:janitor/ttl=forever", "expired"),
        ("mark:janitor/ttl=20d mark:janitor/expires=2027-01-14", "", "kept: expires in 3d"),
        ("mark:janitor/ttl=14d mark:janitor/expires=2028-01-01", "", "kept: expires in 4d"),
        ("mark:janitor/ttl=forever mark:janitor/expires=2020-01-01", "", "kept: exempt"),
        ("mark:janitor/ttl=1d mark:janitor/expires=soon", "", "kept: the value is not valid"),
        ("mark:janitor/ttl= mark:janitor/expires=2020-01-01", "", "kept: the value is not valid"),
        ("", r"mark:janitor/ttl=1h\x20mark:janitor/expires=2020-01-01", "kept: the value is not valid"),
    ] {
        let verdict = shell.verdict(&[revision("debug-1", labels), helm_release("dev/debug-1", annotations)]);
        assert_eq!(verdict.rsplit('|').next(), Some(outcome), "{labels} {annotations}");
    }
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs busybox")]
fn the_judge_leaves_a_release_that_is_busy_or_whose_owner_is_unclear() {
    let shell = Shell::with_rule(None);
    let owner = |columns| helm_release("dev/debug-1", columns);
    let later = |columns: &str| revision("debug-1", &format!("label:version=10 {columns}"));
    let just_begun = format!("label:status=uninstalling changed={DEPLOYED},2027-01-10T23:30:00Z");
    let busy = "left for the next run: an operation is under way";
    for (row, owner, outcome) in [
        (later("label:status=uninstalled"), "-", "left: it is uninstalled, and its history is kept"),
        (later("label:status=uninstalling"), "-", "expired"),
        (later(&just_begun), "-", busy),
        (later(&format!("{just_begun} label:krm-teardown.dev/tried=10-5")), "-", "expired"),
        (later(&format!("{just_begun} label:krm-teardown.dev/tried=1-5")), "-", busy),
        (owner("deleted=2027-01-02T00:00:00Z"), "dev/debug-1", busy),
        (owner("suspend=true"), "dev/debug-1", "left: its HelmRelease dev/debug-1 is suspended"),
        (
            owner("releaseName=new history=debug-1,old"),
            "dev/debug-1",
            "left for the next run: its HelmRelease is renaming it",
        ),
        (owner("kubeConfig=map[secretRef:map[name:a]]"), "-", "expired"),
        (owner("storageNamespace=dev storedIn=other"), "-", "expired"),
        (helm_release("ops/1", "targetNamespace=debug storageNamespace=dev"), "ops/1", "expired"),
        (
            format!("{}\n{}", owner(""), helm_release("dev/b", "releaseName=debug-1")),
            "dev/b",
            "left: several HelmReleases name it",
        ),
    ] {
        let verdict = shell.verdict(&[row.clone(), revision("debug-1", "label:version=9")]);
        assert_eq!(verdict, format!("{owner}|2: debug-* ttl 1h|{outcome}"), "{row}");
    }
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs busybox")]
fn the_judge_heeds_any_label_that_a_rollback_dropped() {
    let shell = Shell::with_rule(Some("{selector: 'pinned,status=deployed', ttl: forever}"));
    let at = |version: u8, columns: &str| revision("debug-1", &format!("label:version={version} {columns}"));
    let pinned = at(2, "label:pinned= label:status=superseded");
    let outcome = |rows: &[String]| shell.verdict(rows).rsplit('|').next().unwrap().to_owned();
    assert_eq!(outcome(&[pinned.clone(), at(3, "")]), "expired");
    assert_has(&outcome(&[pinned, at(3, ""), "Rollback 3".to_owned()]), &["a rollback undid revision 2", "pinned"]);
    // Helm has pruned the revisions before the rollback.
    assert_eq!(outcome(&[at(3, ""), at(4, ""), "Rollback 3".to_owned()]), "expired");
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs busybox")]
fn helm_gets_nearly_all_the_time_that_is_left_for_a_hook() {
    let script = r#"
        now() { echo 0; }
        call_helm() { lines "$*"; }
        RELEASE_NAME=a RELEASE_NAMESPACE=dev UNINSTALL_STATE=untried CALL_SECONDS=900 STEP_END=900
        try_uninstall"#;
    assert_eq!(Shell::with_rule(None).run(script, ""), "uninstall a --namespace=dev --timeout=840s\n");
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs busybox")]
fn a_refusal_gets_five_tries_and_a_failed_hook_gets_one() {
    // The call succeeds at its tenth try.
    let script = r#"
        sleep() { :; }
        call() { tries=$((tries + 1)); cp rows errors; [ "$tries" = 10 ]; }
        touch logged
        tries=0
        persist 60 call
        lines "status $? after $tries: $(faults)""#;
    let shell = Shell::with_rule(None);
    for (message, result) in [
        ("Error: Kubernetes cluster unreachable", "status 0 after 10"),
        ("Error: query: secrets is forbidden", "status 1 after 5"),
        ("Error from server (Forbidden): no", "status 1 after 5"),
        ("Error: job a failed: BackoffLimitExceeded", "status 1 after 1"),
        ("Error: resource Job/dev/a not ready. status: InProgress, message: Job in progress", "status 1 after 1"),
        ("Error: resource Job/dev/a still exists. status: Terminating, message: ", "status 1 after 1"),
    ] {
        assert_eq!(shell.run(script, &format!("{message}\n")), format!("{result}: {message}\n"));
    }
}
