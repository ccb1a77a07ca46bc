//! Input as people have it gives what a clean file does, and bad input ends calmly, natively and in wasm.

use std::{ffi::OsString, fs, process::Command};

use proptest::prelude::*;
use serde_json::Value;

use crate::{
    example_config, indent, resource_list, seeded,
    support::{
        BINARY, CORRECT_SCRIPT, Folder, HAS_TOOLS, Run, assert_has, correct_hook, documents, of_kind, replaced,
        testdata, verdicts, wasm,
    },
};

fn builds() -> Vec<OsString> {
    [BINARY.into()].into_iter().chain(HAS_TOOLS.then(|| wasm("npm/bin/krm-teardown.js").into())).collect()
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

/// The forms that any file can take.
fn spellings(clean: &str) -> Vec<(&'static str, Vec<u8>)> {
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    vec![
        ("CRLF", clean.replace('\n', "\r\n").into()),
        ("BOM", format!("\u{feff}{clean}").into()),
        ("UTF-16", utf16(&windows, u16::to_le_bytes)),
        ("UTF-16BE", utf16(&windows, u16::to_be_bytes)),
        ("no final newline", clean.trim_end().into()),
        ("empty documents", format!("---\n---\n# nothing\n---\n{clean}---\n\n...\n").into()),
        ("banner", format!("Pulled: example.com/charts/shop:1.0\nDigest: sha256:0123\n---\n{clean}").into()),
        ("JSON", documents(clean).iter().map(|document| format!("{document:#}\n")).collect::<String>().into()),
    ]
}

#[test]
fn manifests_in_any_form_give_the_same_result() {
    let clean = replaced(&correct_hook(), ", delete]", "]");
    let items = resource_list(&clean, "");
    let mut forms = spellings(&clean);
    forms.extend([
        ("List", items.replace("ResourceList", "List").replace("functionConfig:\n", "").into()),
        ("repeated key", replaced(&clean, "  verbs:", "  verbs: ['*']\n  verbs:").into()),
        (
            "merge key",
            replaced(
                &clean,
                "rules:\n- apiGroups: [\"\"]",
                "base: &base {apiGroups: [\"\"], verbs: ['*']}\nrules:\n- <<: *base",
            )
            .into(),
        ),
        (
            "alias",
            replaced(
                &clean,
                "  name: cleanup\n  annotations:\n    helm.sh/hook: pre-delete\n    helm.sh/hook-weight: \"10\"",
                "  name: &name cleanup\n  annotations:\n    helm.sh/hook: pre-delete\n    helm.sh/hook-weight: \"10\"",
            )
            .replace("AccountName: cleanup", "AccountName: *name")
            .into(),
        ),
        ("lone dash", clean.replace("metadata:", "args: [apply, -f, -]\nmore: [-, -]\nmetadata:").into()),
    ]);
    let folder = Folder::new();
    folder.write("c.yaml", example_config());
    let results = |bytes: &[u8]| {
        let run =
            |words: &str| folder.write("my chärt/a b.yaml", bytes).cli(words).arg("my chärt/a b.yaml").run().stdout;
        let output = run("render -c c.yaml");
        (
            verdicts(&run("lint --format json")),
            run("plan"),
            output.matches("demo-teardown").count(),
            output.contains("Pulled"),
        )
    };
    let expected = results(clean.as_bytes());
    assert!(expected.0 == ["rbac-missing:error"] && expected.2 > 0);
    for (form, bytes) in forms {
        assert_eq!(results(&bytes), expected, "{form}");
    }
}

#[test]
fn a_config_in_any_form_gives_the_same_result() {
    let folder = Folder::new();
    let results = |bytes: &[u8]| {
        folder.chart("shop", "").write("shop/teardown.yaml", bytes).cli("chart shop").run().ok();
        (folder.read("shop/templates/teardown.yaml"), folder.cli("render -c shop/teardown.yaml").run().ok())
    };
    let expected = results(example_config().as_bytes());
    let repeated = replaced(
        &example_config(),
        "        timeout: 2m\n",
        "        <<: {timeout: 1s}\n        timeout: 2m\n        timeout: 2m\n",
    );
    for (form, bytes) in spellings(&example_config()).into_iter().chain([("merged and repeated keys", repeated.into())])
    {
        assert!(results(&bytes) == expected, "{form}");
    }
}

#[test]
fn a_resource_list_in_any_form_gives_the_same_result() {
    for (form, bytes) in
        spellings(&resource_list(&correct_hook(), &example_config())).into_iter().filter(|(form, _)| *form != "banner")
    {
        let output = documents(&Folder::new().cli("").feed(bytes).ok()).remove(0);
        assert_eq!(of_kind(output["items"].as_array().unwrap(), "Job").len(), 3, "{form}");
    }
}

#[test]
fn a_file_that_cannot_be_decoded_is_refused_and_left_as_it_is() {
    let fixable = replaced(&correct_hook(), ",hook-succeeded", "");
    let latin1 = [b"#\n# caf\xe9\n", fixable.as_bytes()].concat();
    for (bytes, cause) in [
        (
            utf16(&fixable, u16::to_le_bytes),
            "a.yaml:1: control character 0x00: the input is binary, or is UTF-16 without",
        ),
        (latin1, "a.yaml:2: not valid UTF-8"),
    ] {
        let folder = Folder::new();
        folder.write("in/a.yaml", &bytes);
        for words in ["lint --fix in/a.yaml", "lint --fix in", "render in"] {
            assert_has(&folder.cli(words).run().exits(2).stderr, &[cause]);
        }
        assert_eq!(fs::read(folder.path("in/a.yaml")).unwrap(), bytes);
    }
}

/// The native build runs with 2 GB of address space. Node reserves more than that for any wasm module.
fn capped(folder: &Folder, build: &OsString, words: &str) -> Command {
    let mut shell = folder.command("sh", "-c");
    shell
        .arg(if build == BINARY { "ulimit -v 2000000; exec \"$@\"" } else { "exec \"$@\"" })
        .arg("sh")
        .arg(build)
        .args(words.split_whitespace());
    shell
}

#[test]
fn bad_input_exits_2_with_its_place_and_cause() {
    let laughs = (1..12).fold("a0: &a0 [a, a]\n".to_owned(), |text, level| {
        text + &format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(9))
    });
    let cases: [(Vec<u8>, &str); 18] = [
        ("a:\u{a0}b\nc: d\n".into(), "no-break space"),
        (b"a: b\nc: \x1b[2J".to_vec(), ":2: control character"),
        ("apiVersion: batch/v1\nkind: Job\nmetadata:\n".into(), "is the input cut off?"),
        ("apiVersion: v1\nkind: Pod\nmetadata: {name: \"a".into(), ":3: invalid YAML"),
        (r#"{"apiVersion": "v1", "kind": "Pod", "metadata": {"#.into(), "cut off"),
        (correct_hook()[..correct_hook().find("kind: Role").unwrap()].into(), ":10: this object has no `kind`"),
        (b"a: b\n\xff\xfe\x00\x01".to_vec(), ":2: not valid UTF-8"),
        (b"a: b\n\0\0".to_vec(), ":2: control character"),
        ("apiVersion: v1\nmetadata:\n\tname: a\n".into(), ":3: a tab is used as indentation"),
        ("apiVersion: v1\nmetadata:\n \tname: a\n".into(), ":3: a tab is used as indentation"),
        ("spec:\n  openAPIV3Schema:\n    enum:\n    \t- a\n".into(), ":4: a tab is used as indentation"),
        ("items:\n- a: b\n\tc: d\n".into(), ":3: a tab is used as indentation"),
        (correct_hook().replace('\n', "\r").into(), ":1: a line ends in a lone carriage return"),
        (testdata("hand-written/templates/pause.yaml").into(), "unrendered template"),
        (
            "apiVersion: v1\nkind: Pod\nmetadata:\n  name: {{ .Release.Name }}\n".into(),
            ":4: this is an unrendered template",
        ),
        ("[".repeat(100_000).into(), ":1: nested more deeply than the limit"),
        (laughs.into(), "aliases expand to more than the limit"),
        (vec![b'#'; (128 << 20) + 1], "larger than the limit of 128 MiB"),
    ];
    let folder = Folder::new();
    for (bytes, cause) in cases {
        folder.write("bad.yaml", &bytes);
        for (build, command) in
            builds().iter().flat_map(|build| ["render", "lint", "plan"].map(|command| (build, command)))
        {
            let ran = capped(&folder, build, &format!("{command} bad.yaml")).run().exits(2);
            assert_has(&ran.stderr, &["bad.yaml", cause]);
            assert_eq!(ran.stdout, "");
        }
    }
}

#[test]
fn a_script_without_end_is_not_analysed() {
    let nested = |open: &str, close: &str| format!("{}kubectl version{}", open.repeat(3000), close.repeat(3000));
    let scripts = [
        nested("(", ")"),
        nested("{ ", "; }"),
        nested("echo \"$(", ")\""),
        nested("if true; then ", "; fi"),
        nested("echo ${a:-", "}").replace("kubectl version", "$(kubectl delete secret a)"),
        format!("{}kubectl version", "true && ".repeat(20_000)),
        format!("{}kubectl version", "env ".repeat(20_000)),
        format!("f() {{ {}f{}; }}; f", "if true; then ".repeat(40), "; fi".repeat(40)),
        "s='eval \"$s\"'; eval \"$s\"".to_owned(),
        "f() { f \"$@\" \"$@\" a; }; f a".to_owned(),
        "f() { x=$x$x$(f); f; }; x=a; f".to_owned(),
    ];
    for script in scripts {
        let hook = replaced(&correct_hook(), CORRECT_SCRIPT, &script);
        for build in builds() {
            let report: Value =
                serde_json::from_str(&capped(&Folder::new(), &build, "lint --format json").feed(&hook).ok()).unwrap();
            assert_eq!(report["hooks"]["notAnalysed"], 1, "{script:.60}");
        }
    }
}

#[test]
fn a_closed_pipe_ends_quietly_and_a_full_disk_does_not() {
    let folder = Folder::new();
    folder.write(
        "big.yaml",
        format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata:\n{}",
            indent(&"a: b\n".repeat(100_000), 2)
        ),
    );
    for build in builds() {
        let shell = |script: &str| folder.command("bash", "-o pipefail -c").arg(script).arg(&build).run();
        assert_eq!(shell("\"$0\" render big.yaml | head -c 1").exits(0).stderr, "");
        assert_has(&shell("\"$0\" render big.yaml >/dev/full").exits(2).stderr, &["cannot write the output"]);
    }
}

#[test]
fn a_failed_write_leaves_the_old_file_whole() {
    let (folder, faulty) = (Folder::new(), testdata("lint-cases/account-left-behind.yaml"));
    for build in builds() {
        let mut shell = folder.write("a.yaml", &faulty).command("bash", "-c");
        let ran = shell.arg("trap '' XFSZ; ulimit -f 1; exec \"$0\" lint --fix a.yaml").arg(&build).run();
        assert_has(&ran.exits(2).stderr, &["a.yaml: cannot write it"]);
        assert_eq!((folder.read("a.yaml"), fs::read_dir(folder.path("")).unwrap().count()), (faulty.clone(), 1));
    }
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs Node")]
fn the_wasm_executable_has_every_command() {
    let [native, in_node] = [BINARY.into(), wasm("npm/bin/krm-teardown.js")].map(|build| {
        let folder = Folder::new();
        folder.copy(&crate::support::repository("testdata/hand-written"), "shop").write("shop/teardown.yaml", example_config());
        folder.copy(&crate::support::repository("testdata/charts/adopt"), "old");
        let commands = "--help;--version;nonsense;init shop;chart shop --check;chart shop;lint shop --format sarif;lint shop --fix --unsafe-fixes;\
                        plan shop;render -c shop/teardown.yaml;explain;schema;completions bash;adopt old --diff;adopt old";
        let ran = commands.split(';').map(|words| folder.command(&build, words).run()).map(|ran| (ran.code, ran.both()));
        (ran.collect::<Vec<_>>(), folder.read("shop/templates/pause.yaml"))
    });
    assert_eq!(
        native.0.iter().map(|(code, _)| *code).collect::<Vec<_>>(),
        [0, 0, 2, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0]
    );
    assert!(native == in_node);
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn no_cut_or_stray_text_makes_it_panic(cut in 0..1500usize, length in 0..40usize, stray in "[\\[\\]{}:,&*!|>'\"#\\n\\t $()`\\\\é-]{0,4}") {
        let mut text = testdata("lint-cases/command-split-over-lines.yaml");
        text.replace_range(text.len() - cut - length..text.len() - cut, &stray);
        let outcome = krm_teardown::render(&text, Some(&crate::support::teardown("existingHooks: fixAll")), None, None);
        prop_assert!(outcome.exit_code == 0 || (outcome.output.is_empty() && outcome.messages.starts_with("error: <manifests>:")));
    }
}

#[test]
fn files_that_were_joined_keep_their_byte_order_marks() {
    let faulty = replaced(
        &correct_hook(),
        "rules:\n- apiGroups: [\"\"]\n  resources: [configmaps]\n  verbs: [get, list, watch, delete]\n",
        "",
    );
    let fixed = |text: &str| Folder::new().cli("lint --fix --unsafe-fixes").feed(text).ok();
    let marked = |text: &str| text.replace("---\n", "---\n\u{feff}");
    assert_has(&fixed(&faulty), &["\nrules:"]);
    assert_eq!(fixed(&marked(&faulty)), marked(&fixed(&faulty)));
}

#[test]
fn only_what_may_be_cut_off_is_said_to_be() {
    let folder = Folder::new();
    assert_has(
        &folder.write("in/a.yaml", "apiVersion: v1\n").cli("lint in").run().exits(2).stderr,
        &["a.yaml:1", "cut off"],
    );
    assert!(!folder.cli("lint").feed("a: b: c\n").exits(2).stderr.contains("cut off"));
}

#[test]
fn the_inputs_text_starts_no_line_of_an_error() {
    let ran = Folder::new()
        .cli("lint --format github")
        .feed("apiVersion: v1\nkind: \"A\\n::error::x\"\nmetadata: {}\n")
        .exits(2);
    assert_has(&ran.stderr, &["::error::x"]);
    let said = ran.both();
    let commands: Vec<&str> = said.lines().filter(|line| line.trim_start().starts_with("::")).collect();
    assert!(matches!(commands[..], [own] if own.starts_with("::notice file=<stdin>,")), "{ran:?}");
}

#[test]
fn a_hook_is_not_removed_from_under_an_alias() {
    let list = |other_labels: &str| {
        format!(
            "kind: List\nitems:\n- apiVersion: v1\n  kind: Secret\n  data: &a {{a: b}}\n  \
             metadata: {{name: a, labels: *a, annotations: {{helm.sh/hook: pre-delete}}}}\n\
             - {{apiVersion: v1, kind: ConfigMap, metadata: {{name: b, labels: {other_labels}}}}}\n"
        )
    };
    assert_has(&crate::render("existingHooks: remove", list("*a")).exits(2).stderr, &[":6:", "an alias shares"]);
    assert!(!crate::render("existingHooks: remove", list("{}")).ok().contains("Secret"));
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs helm")]
fn a_charts_definitions_are_read_like_any_file() {
    let definition = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: a\n";
    let folder = Folder::new();
    folder.chart("shop", &correct_hook()).chart("shop/charts/db", "");
    for (form, bytes) in spellings(definition).into_iter().filter(|(form, _)| *form != "banner") {
        assert_eq!(folder.write("shop/charts/db/crds/a.yaml", bytes).cli("lint shop").run().code, 0, "{form}");
    }
    folder.write("shop/charts/db/crds/a.yaml", definition.replace("  ", "\t"));
    assert_has(&folder.cli("lint shop").run().exits(2).stderr, &["shop/charts/db/crds/a.yaml:4: a tab"]);
}

#[test]
fn the_template_is_current_if_helm_reads_it_the_same() {
    let (folder, path) = (Folder::new(), "shop/templates/teardown.yaml");
    folder.chart("shop", "").write("shop/teardown.yaml", example_config()).cli("chart shop").run().ok();
    let template = folder.read(path);
    folder.write(path, template.trim_end()).cli("chart shop --check").run().ok();
    folder.write(path, utf16(&format!("\u{feff}{template}"), u16::to_le_bytes));
    folder.cli("chart shop --check").run().exits(1);
    folder.cli("chart shop").run().ok();
    assert_eq!(folder.read(path), template);
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs git")]
fn git_applies_a_patch_however_the_file_was_named() {
    let (folder, file) = (Folder::new(), "in é/a b.yaml");
    for build in builds() {
        for path in [file.into(), "in é/../in é/a b.yaml".into(), folder.path(file)] {
            folder.write(file, correct_hook().replacen("\"0\"", "0", 1));
            let patch = folder.command(&build, "lint --diff --unsafe-fixes").arg(path).run().exits(1).stdout;
            folder.command("git", "apply").feed(patch).ok();
            assert_eq!(folder.read(file), correct_hook());
        }
    }
}
