//! Names and conditions go back to what the template had.

use super::{POD, adopted, assert_stays, assert_steps, chart, job, job_with};
use crate::support::{Run, assert_has, documents, of_kind, step_list_of};

const DELETE: &str = "kubectl delete cm a";

#[test]
fn a_name_is_what_the_template_had_and_not_what_it_happens_to_equal() {
    let script = "kubectl delete cm -n default release-name orders {{ .Release.Name }}-a {{ include \"shop.fullname\" . }} \
                  {{ .Values.db.name | quote }} {{ index .Values \"my-db\" }} {{ template \"shop.own\" $ }}-b {{ $named }} \
                  {{ with .Values.db }}{{ .name }}-c{{ end }}";
    let start = "{{ define \"shop.own\" }}own{{ end }}{{ $named := printf \"%s-%s\" $.Release.Namespace \"d\" }}\n";
    let names = "[release-name, orders, $(release)-a, $(fullname), $(values.db.name), $(values.my-db), $(include shop.own)-b, $(namespace)-d]";
    assert_steps(
        &adopted(&chart(&format!("{start}{}", job(script)), "db: {name: orders}\nmy-db: users")),
        &format!(
            "- delete: {{kind: ConfigMap, namespace: default, names: {names}}}\n\
             - delete: {{when: $(values.db), kind: ConfigMap, namespace: default, names: [$(values.db.name)-c]}}"
        ),
    );
}

#[test]
fn any_other_pipeline_becomes_a_helper_with_the_variables_that_it_needs() {
    let start = "{{- $unused := 1 }}{{- $name := .Values.name | lower }}\n{{- if .Values.short }}{{ $name = trunc 2 $name }}{{ end }}\n";
    let folder = chart(&format!("{start}{}", job("kubectl delete cm {{ $name }}")), "name: ORDERS");
    assert_steps(&adopted(&folder), "- delete: {kind: ConfigMap, names: [$(include shop.teardown.name)]}");
    assert!(!folder.read("shop/templates/_teardown.tpl").contains("unused"));
    for (flags, name) in [("", "orders"), ("--set short=true,name=USERS", "us")] {
        assert_has(
            &folder.tool("helm4", &format!("template shop {flags}")).run().ok(),
            &[&format!("--names '{name}'")],
        );
    }
}

#[test]
fn conditions_that_are_off_are_carried_over_too() {
    let script = "{{- if .Values.a }}\nkubectl delete cm a\n{{- else if eq .Values.mode \"b\" }}\nkubectl delete cm b\n{{- end }}\n\
                  {{- range list \"c\" \"d\" }}\nkubectl delete secret {{ . }}\n{{- end }}";
    let template = format!("{{{{- if and .Values.hook (not .Values.keep) }}}}\n{}{{{{- end }}}}\n", job(script));
    let folder = chart(&template, "{hook: false, keep: false, a: false, mode: x}");
    assert_steps(
        &adopted(&folder),
        "- delete: {when: [$(values.hook), $(include shop.teardown.condition)], unless: [$(values.keep), $(values.a)], kind: ConfigMap, names: [b]}\n\
         - delete: {when: [$(values.hook), $(values.a)], unless: $(values.keep), kind: ConfigMap, names: [a]}\n\
         - delete: {when: $(values.hook), unless: $(values.keep), kind: Secret, names: [c, d]}",
    );
    let names = |flags: &str| {
        let rendered = folder.tool("helm3", &format!("template shop --set {flags}")).run().ok();
        let objects = documents(&rendered);
        let lines = of_kind(&objects, "Job").into_iter().flat_map(|job| step_list_of(job).lines());
        lines
            .filter_map(|line| line.trim().strip_prefix("--names "))
            .map(|names| names.trim_end_matches([' ', '\\']))
            .collect::<String>()
    };
    assert_eq!(
        ["a=true", "hook=true", "hook=true,mode=b", "hook=true,a=true,mode=b"].map(names),
        ["", "'c d'", "'b''c d'", "'a''c d'"]
    );
}

#[test]
fn a_script_in_a_helper_or_a_config_map_is_followed_there() {
    let line = "kubectl delete cm {{ .Release.Name }}{{ if .Values.more }} more{{ end }}";
    let steps = "- delete: {kind: ConfigMap, names: [$(release)]}\n- delete: {when: $(values.more), kind: ConfigMap, names: [more]}";
    let folder = chart(&job("{{- include \"shop.script\" . | nindent 10 }}"), "more: false");
    folder.write("shop/templates/_script.tpl", format!("{{{{ define \"shop.script\" }}}}{line}{{{{ end }}}}"));
    assert_steps(&adopted(&folder), steps);

    let pod = format!(
        "volumes: [{{name: a, configMap: {{name: script}}}}]\n{POD}  volumeMounts: [{{name: a, mountPath: /a}}]\n"
    );
    let folder = chart(&job_with(&pod, "sh /a/run"), "more: false");
    folder.write(
        "shop/templates/script.yaml",
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: script\ndata:\n  run: |\n    {line}\n"),
    );
    assert_steps(&adopted(&folder), steps);
    assert!(!folder.path("shop/templates/script.yaml").exists());
}

#[test]
fn what_a_value_could_make_more_of_stays() {
    let stays = |template: &str, line, reason| {
        assert_stays(&chart(template, "names: [a]\nscript: kubectl delete cm a\nflags: a b"), line, reason)
    };
    stays(&format!("{{{{ range .Values.names }}}}\n{}{{{{ end }}}}", job(DELETE)), 1, "a hook for each item");
    stays(&job(&format!("{DELETE}\n{{{{ .Values.none }}}}")), 19, "known only at run time");
    for (jump, name) in [("continue", "{{ . }}"), ("break", "{{ lower . }}")] {
        let skip = format!("{{{{- if eq . \"kept\" }}}}\n{{{{- {jump} }}}}\n{{{{- end }}}}");
        let script =
            format!("echo a\n{{{{- range .Values.names }}}}\n{skip}\nkubectl delete cm {name}\n{{{{- end }}}}");
        stays(&job(&script), 21, "skips items");
    }
    stays(&job("{{ .Values.script }}"), 18, "known only at run time");
    stays(&job("kubectl delete cm {{ .Values.flags }}"), 2, "the changed chart would fail");
    stays(&job("{{ with .Values.none }}kubectl delete cm -l a=b,{{ . }}{{ end }}"), 18, "whole terms of its selector");
    let whole = job("").split("        command:").next().unwrap().to_owned()
        + "        command: {{ splitList \" \" .Values.script | toJson }}\n";
    stays(&whole, 14, "printed by a helper or a value");
}

#[test]
fn a_selector_from_a_helper_and_a_script_from_a_file_are_followed() {
    let folder = chart(&job("{{- tpl (.Files.Get \"run.sh\") . | nindent 10 }}"), "");
    folder.write("shop/run.sh", "kubectl delete cm -l {{ include \"shop.selector\" . }}");
    folder.write("shop/templates/_a.tpl", "{{ define \"shop.selector\" }}app=shop,of={{ .Release.Name }}{{ end }}");
    assert_steps(&adopted(&folder), "- delete: {kind: ConfigMap, selector: {app: shop, of: $(release)}}");
}

#[test]
fn what_other_values_could_change_outside_the_script_stays() {
    let helpers = "{{ define \"shop.place\" }}{{ with .Values.place }}namespace: {{ . }}{{ end }}{{ end }}\n\
                   {{ define \"shop.first\" }}\n{{- if .Values.backup }}\ninitContainers: []\n{{- end }}\n{{- end }}";
    let with = |from: &str, to: &str| job(DELETE).replacen(from, to, 1);
    let kubeconfig = "{{- if .Values.far }}\n  volumeMounts:\n  - mountPath: /root/.kube\n    name: far\n{{- end }}\n";
    let other = "{{ else }}\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n{{ end }}";
    for (template, line, reason) in [
        (with("pre-delete", "{{ .Values.event | default \"pre-delete\" }}"), 2, "values may decide when it runs"),
        (
            with("  annotations:", "  {{- include \"shop.place\" . | nindent 2 }}\n  annotations:"),
            5,
            "this helper can add",
        ),
        (
            with("      containers:", "      {{- include \"shop.first\" . | nindent 6 }}\n      containers:"),
            11,
            "this helper can add",
        ),
        (with("spec:", "spec:\n  suspend: {{ .Values.keep | default false }}"), 8, "whether the Job runs"),
        (job_with(&format!("{POD}{kubeconfig}"), DELETE), 16, "credentials of its own"),
        (format!("{{{{ if not .Values.keep }}}}\n{}{other}", job(DELETE)), 22, "a second object"),
        (
            job_with(&format!("{POD}  env: {{{{ toJson .Values.env }}}}\n"), "kubectl delete cm a $FLAGS"),
            19,
            "only when the script runs",
        ),
    ] {
        let folder = chart(&template, "env: []");
        folder.write("shop/templates/_more.tpl", helpers);
        assert_stays(&folder, line, reason);
    }
}

#[test]
fn a_value_that_helm_and_a_step_would_read_otherwise_keeps_the_hook() {
    let template = format!("{{{{ if not .Values.keep }}}}\n{}{{{{ end }}}}", job(DELETE));
    assert_stays(&chart(&template, "keep: \"false\""), 3, "the steps would reach configmaps a");
}

#[test]
fn a_range_over_names_follows_its_list() {
    let script = "{{- range .Values.queues }}\nkubectl delete cm {{ $.Release.Name }}-{{ . }}\n{{- end }}\n\
                  {{- range $index := until (int .Values.count) }}\nkubectl delete secret s{{ $index }}\n{{- end }}";
    let folder = chart(&job(script), "{queues: [a], count: 1}");
    assert_steps(
        &adopted(&folder),
        "- delete: {kind: ConfigMap, names: [$(release)-$(each values.queues)]}\n\
         - delete: {kind: Secret, names: [s$(each include shop.teardown.names)]}",
    );
    let rendered = folder.tool("helm4", "template demo shop --set queues={b,c},count=2").run().ok();
    assert_has(step_list_of(of_kind(&documents(&rendered), "Job")[0]), &["'demo-b demo-c'", "'s0 s1'"]);
}

#[test]
fn a_list_of_names_in_one_call_is_followed_too() {
    for names in ["{{ range .Values.names }} {{ . }}{{ end }}", " {{ join \" \" .Values.names }}"] {
        let folder = chart(&job(&format!("kubectl delete cm{names}")), "names: [a]");
        adopted(&folder);
        let rendered = folder.tool("helm4", "template demo shop --set names={b,c}").run().ok();
        assert_has(step_list_of(of_kind(&documents(&rendered), "Job")[0]), &["--names 'b c'"]);
    }
}

#[test]
fn a_check_of_the_values_outlasts_the_hook() {
    let folder = chart(&format!("{{{{ if .Values.bad }}}}{{{{ fail \"not so\" }}}}{{{{ end }}}}\n{}", job(DELETE)), "");
    adopted(&folder);
    assert_has(&folder.tool("helm4", "template shop --set bad=true").run().exits(1).stderr, &["not so"]);
}
