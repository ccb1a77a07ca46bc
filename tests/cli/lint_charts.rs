//! `lint` and `init` on charts.

use serde_json::Value;

use crate::{
    example_config,
    support::{
        CORRECT_SCRIPT, Folder, Run, assert_has, correct_hook, documents, items, replaced, repository, testdata, text,
        verdicts,
    },
};

const POLICY: &str = "before-hook-creation,hook-succeeded\nrules";

/// Each finding as `rule file:line`.
pub fn places(folder: &Folder, words: &str) -> Vec<String> {
    let report: Value = serde_json::from_str(&folder.cli(&format!("lint --format json {words}")).run().stdout).unwrap();
    items(&report["findings"])
        .iter()
        .map(|it| format!("{} {}:{}", text(&it["rule"]), text(&it["file"]), it["line"]))
        .collect()
}

pub fn line_of(template: &str, words: &str) -> usize {
    template.lines().position(|line| line.contains(words)).unwrap() + 1
}

fn example_places(file: &str) -> Vec<String> {
    let template = testdata("hand-written/templates/pause.yaml");
    let lines = [
        ("split-command", line_of(&template, "kubectl patch")),
        ("rbac-missing", line_of(&template, "-mesh")),
        ("leftover", 38),
    ];
    lines.map(|(rule, line)| format!("{rule} {file}:{line}")).to_vec()
}

#[test]
fn findings_point_at_the_template_of_a_chart_a_subchart_or_an_archive() {
    let folder = Folder::new();
    folder.copy(&repository("testdata/hand-written"), "shop");
    for helm in ["helm3", "helm4"] {
        assert_has(
            &folder.cli("lint shop").env("HELM_BIN", helm).run().exits(1).stdout,
            &["{{ .Release.Name }}-mesh\n", "but not listed here"],
        );
    }
    for words in ["shop", "shop/Chart.yaml shop/templates/pause.yaml", "."] {
        assert_eq!(places(&folder, words), example_places("shop/templates/pause.yaml"));
    }
    folder.tool("helm4", "package shop").run().ok();
    let packed = "hand-written-0.1.0.tgz/hand-written/templates/pause.yaml";
    assert_eq!(places(&folder, "hand-written-0.1.0.tgz"), example_places(packed));

    let dependency = "dependencies: [{name: hand-written, version: 0.1.0, alias: other}]\n";
    for (top, from, name) in [("a", "shop", "any-folder"), ("b", "hand-written-0.1.0.tgz", "hand-written-0.1.0.tgz")] {
        let metadata = format!("{top}/Chart.yaml");
        folder
            .chart(top, "")
            .write(&metadata, folder.read(&metadata) + dependency)
            .write(&format!("{top}/charts/.keep"), "");
        folder.copy(&folder.path(from), &format!("{top}/charts/{name}"));
    }
    assert_eq!(places(&folder, "a"), example_places("a/charts/any-folder/templates/pause.yaml"));
    assert_eq!(places(&folder, "b --fix --unsafe-fixes"), example_places(&format!("b/charts/{packed}")));
}

#[test]
fn the_three_faults_are_mended_in_the_template() {
    let folder = Folder::new();
    folder.copy(&repository("testdata/hand-written"), "shop");
    let before = folder.read("shop/templates/pause.yaml");
    assert_has(
        &folder.cli("lint shop --diff --unsafe-fixes").run().exits(1).stdout,
        &["+      - {{ .Release.Name }}-mesh\n"],
    );
    assert_eq!(folder.read("shop/templates/pause.yaml"), before);
    folder.cli("lint shop --fix --unsafe-fixes --fail-on info").run().ok();
    let mended = [
        ("patch helmrelease\n", "patch helmrelease \\\n"),
        (
            "}}-dns\n                {{ .Release.Name }}-mesh\n",
            "}}-dns \\\n                {{ .Release.Name }}-mesh \\\n",
        ),
        ("before-hook-creation\n", "before-hook-creation,hook-succeeded\n"),
        ("- {{ .Release.Name }}-dns\n", "- {{ .Release.Name }}-dns\n      - {{ .Release.Name }}-mesh\n"),
    ];
    assert_eq!(
        folder.read("shop/templates/pause.yaml"),
        mended.iter().fold(before, |text, (old, new)| replaced(&text, old, new))
    );
}

#[test]
fn a_name_keeps_its_helper_and_goes_outside_a_condition() {
    let names = "delete]\n  resourceNames:\n  - first\n  {{- if not .Values.off }}\n  - second\n  {{- end }}\n";
    let template = replaced(&correct_hook(), "delete]\n", names)
        .replace("configmap state", "cm {{ include \"shop.fullname\" . }}-state");
    let folder = Folder::new();
    folder.chart("shop", &template).cli("lint shop --fix --unsafe-fixes").run().ok();
    assert_has(
        &folder.read("shop/templates/main.yaml"),
        &["{{- end }}\n  - {{ include \"shop.fullname\" . }}-state\n---"],
    );
}

#[test]
fn a_hook_that_helm_would_drop_is_seen() {
    let template = format!(
        "{{{{- if .Values.on }}}}\n{}{{{{- end }}}}\n",
        correct_hook().replace("pre-delete\n    helm.sh/hook-weight: \"10\"", "pre-delet")
    );
    let folder = Folder::new();
    folder.chart("shop", &template).write("on.yaml", "'on': true");
    assert_eq!(places(&folder, "shop"), ["not-analysed shop/templates/main.yaml:7"]);
    let line = template.lines().position(|line| line.ends_with("pre-delet")).unwrap() + 1;
    for flags in ["--set on=true", "-f on.yaml"] {
        assert_eq!(
            places(&folder, &format!("shop {flags}")),
            [format!("hook-annotation shop/templates/main.yaml:{line}")]
        );
    }
}

#[test]
fn a_line_of_a_range_or_of_a_helper_is_found() {
    let looped = "set -e\n          {{- range list \"a\" \"b\" }}\n          kubectl get secret {{ . }}\n          {{- end }}\n          {{ include \"more\" . }}";
    let template = replaced(&correct_hook(), CORRECT_SCRIPT, looped);
    let folder = Folder::new();
    folder
        .chart("shop", &template)
        .write("shop/templates/_more.tpl", "{{ define \"more\" }}kubectl get pod c{{ end }}");
    let lines = ["get secret", "get secret", "include"]
        .map(|words| format!("rbac-missing shop/templates/main.yaml:{}", line_of(&template, words)));
    assert_eq!(places(&folder, "shop"), lines);
}

#[test]
fn a_fix_that_changes_more_than_was_meant_is_only_printed() {
    let faulty = replaced(&correct_hook(), POLICY, "before-hook-creation\nrules");
    let other = |value: &str| {
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata:\n  a: {{{{ {value} | quote }}}}\n")
    };
    let folder = Folder::new();
    folder
        .chart("shop", &faulty)
        .write("shop/templates/other.yaml", other("include (print .Template.BasePath \"/main.yaml\") . | sha256sum"));
    assert_has(
        &folder.cli("lint shop --fix").run().exits(1).stderr,
        &["main.yaml is left as it was", "+    helm.sh/hook-delete-policy"],
    );
    assert_eq!(folder.read("shop/templates/main.yaml"), faulty);

    folder.write("shop/templates/other.yaml", other("randAlphaNum 20")).cli("lint shop --fix").run().ok();
    assert_eq!(folder.read("shop/templates/main.yaml"), correct_hook());
}

#[test]
fn a_value_is_not_replaced_by_a_fix() {
    let template = replaced(&correct_hook(), POLICY, "{{ .Values.policy }}\nrules");
    let folder = Folder::new();
    let report = folder.chart("shop", &template).cli("lint shop --fix --set policy=before-hook-creation").run().ok();
    assert!(report.contains("leftover") && !report.contains("--fix does"), "{report}");
    assert_eq!(folder.read("shop/templates/main.yaml"), template);
}

#[test]
fn a_chart_that_does_not_render_gets_helms_message() {
    let folder = Folder::new();
    folder.chart("shop", "{{ required \"set the licence\" .Values.licence }}");
    assert_has(&folder.cli("lint shop").run().exits(2).stderr, &["shop: helm cannot render", "set the licence"]);
    assert_has(&folder.cli("lint shop").env("HELM_BIN", "no-such-helm").run().exits(2).stderr, &["is Helm installed?"]);
}

#[test]
fn a_generated_template_is_clean_with_its_own_account_or_another() {
    let folder = Folder::new();
    folder.chart("shop", "").write("shop/teardown.yaml", example_config()).cli("chart shop").run().ok();
    assert_eq!(verdicts(&folder.cli("lint shop --format json").run().ok()), [""; 0]);
    folder.cli("lint shop --set teardown.serviceAccountName=ops --fail-on warning").run().ok();
}

#[test]
fn init_proposes_a_config_that_loads_with_its_data_steps_off() {
    let template = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: '{{ .Release.Name }}-csi'}\nspec: {kubeConfig: {}}\n---\n\
                    apiVersion: apps/v1\nkind: StatefulSet\nmetadata: {name: db}\n\
                    spec: {volumeClaimTemplates: [{}], selector: {matchLabels: {instance: '{{ .Release.Name }}'}}}\n---\n\
                    apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: '{{ .Release.Name }}-setup', annotations: {helm.sh/hook: pre-install}}\n";
    let folder = Folder::new();
    let config = folder.chart("shop", template).cli("init shop").run().ok();
    assert_eq!(folder.read("shop/teardown.yaml"), config);
    let spec = serde_json::json!({"preDelete": [{"suspendHelmReleases": {"fromInput": true}}], "postDelete": [{"deleteHookLeftovers": {}}]});
    assert_eq!(documents(&config)[0]["spec"], spec);
    let all_on = replaced(&config, "# - delete", "- delete");
    folder.write("shop/teardown.yaml", &all_on).cli("chart shop").run().ok();
    assert_has(&folder.read("shop/templates/teardown.yaml"), &["'instance={{ .Release.Name }}'"]);
    assert_has(&folder.cli("init shop").run().exits(0).stderr, &["is left as it is"]);
    assert_eq!(folder.read("shop/teardown.yaml"), all_on);

    assert_has(
        &folder.chart("plain", "").cli("init plain").run().exits(0).stderr,
        &["no need for a teardown was seen", "looked for", "cannot see"],
    );
    assert!(!folder.path("plain/teardown.yaml").exists());
}

#[test]
fn a_fix_is_trusted_less_if_values_can_add_to_the_script() {
    let more = "\n          {{- if .Values.purge }}\n          kubectl delete pvc --all\n          {{- end }}";
    let cannot_watch = replaced(&correct_hook(), "[get, list, watch, delete]", "[get, delete]");
    let never_ends = replaced(&correct_hook(), "  activeDeadlineSeconds: 240\n", "");
    let never_ends = replaced(&never_ends, "--timeout=60s", "--cascade=foreground");
    let is_fixed = |hook: &str, flags: &str| {
        let folder = Folder::new();
        folder.chart("shop", &format!("{{{{- if true }}}}\n{hook}{{{{- end }}}}"));
        !folder.cli(&format!("lint shop --diff {flags}")).run().stdout.is_empty()
    };
    let extended = |hook: &str, last: &str| replaced(hook, last, &format!("{last}{more}"));
    assert!(is_fixed(&cannot_watch, "") && is_fixed(&never_ends, "--unsafe-fixes"));
    assert!(!is_fixed(&extended(&cannot_watch, "=60s"), ""));
    assert!(is_fixed(&extended(&cannot_watch, "=60s"), "--unsafe-fixes"));
    assert!(!is_fixed(&extended(&never_ends, "=foreground"), "--unsafe-fixes"));
}

#[test]
fn a_fix_is_not_safe_if_other_values_may_need_its_object() {
    let leaves_its_role = replaced(&correct_hook(), POLICY, "before-hook-creation\nrules");
    let is_fixed = |hook: &str, other: &str, flags: &str| {
        let folder = Folder::new();
        folder.chart("shop", hook).write("shop/templates/other.yaml", other);
        !folder.cli(&format!("lint shop --diff {flags}")).run().stdout.is_empty()
    };
    let off = "{{ if .Values.on }}\nkind: Job\nmetadata: {annotations: {helm.sh/hook: post-delete}}\n{{ end }}";
    let also_at_install = leaves_its_role.replace("pre-delete", "pre-delete{{ if .Values.on }},pre-install{{ end }}");
    assert!(is_fixed(&leaves_its_role, "", ""));
    for (hook, other) in [(&leaves_its_role, off), (&also_at_install, "")] {
        assert!(!is_fixed(hook, other, "") && is_fixed(hook, other, "--unsafe-fixes"));
    }
}
