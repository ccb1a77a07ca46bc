//! Where a finding points, and what the report says around it.

use super::{findings, leaves_its_role, report, with_charts};
use crate::{
    lint_charts::line_of,
    support::{CORRECT_SCRIPT, Folder, Run, assert_has, replaced, repository, testdata},
};

const LEAVES: &str = "before-hook-creation";
const GOES: &str = "before-hook-creation,hook-succeeded";

fn config_map(name: &str, policy: &str, data: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n  annotations:\n    helm.sh/hook: pre-delete\n    \
         helm.sh/hook-delete-policy: {policy}\ndata:\n{data}\n"
    )
}

#[test]
fn a_name_outweighs_data_that_looks_alike() {
    let folder = with_charts(&["wrong-document"]);
    assert_eq!(findings(&folder, ".", 0), ["leftover:warning wrong-document/templates/maps.yaml:7"]);
    let before = folder.read("wrong-document/templates/maps.yaml");
    assert_eq!(findings(&folder, ". --fix", 0), [""; 0]);
    assert_eq!(
        folder.read("wrong-document/templates/maps.yaml"),
        replaced(&before, "creation\n", "creation,hook-succeeded\n")
    );
}

#[test]
fn a_document_is_found_however_it_is_made() {
    let data: String = (0..30).map(|seat| format!("  seat{seat}: free\n")).collect();
    let faulty = |name: &str| config_map(name, LEAVES, "{{ include \"data\" . }}");
    let decoy = |name: &str| config_map(name, GOES, &data);
    let (first, second) = (faulty("first"), decoy("second"));
    for template in [
        format!("{second}{{{{- range list \"a\" \"b\" }}}}\n---\n{}{{{{- end }}}}\n", faulty("first-{{ . }}")),
        format!("{second}{{{{- if true }}}}\n---\n{first}{{{{- end }}}}\n"),
        format!("{first}{{{{ print \"---\" }}}}\n{second}"),
        format!("{{{{- if false }}}}\n{second}{{{{- else }}}}\n{first}{{{{- end }}}}\n"),
        format!("{}---\n{}", decoy("{{ print \"a\" }}"), faulty("{{ print \"b\" }}")),
        format!("{}---\n{first}", decoy("first").replace("ConfigMap", "Secret")),
    ] {
        let folder = Folder::new();
        folder
            .chart("shop", &template)
            .write("shop/templates/_data.tpl", format!("{{{{ define \"data\" }}}}{data}{{{{ end }}}}"));
        let mut found = findings(&folder, "shop", 0);
        found.dedup();
        let line = template.lines().position(|line| line.ends_with(LEAVES)).unwrap() + 1;
        assert_eq!(found, [format!("leftover:warning shop/templates/main.yaml:{line}")], "{template}");
        assert_eq!(findings(&folder, "shop --fix", 0), [""; 0], "{template}");
    }
}

#[test]
fn each_of_many_documents_that_look_alike_is_mended_in_its_own_place() {
    for name in ["map-N", "{{ print \"map-N\" }}"] {
        let template = |policy: &str| {
            let one = |number: usize| config_map(&name.replace('N', &number.to_string()), policy, "  a: b");
            (0..100).map(one).collect::<Vec<_>>().join("---\n")
        };
        let folder = Folder::new();
        folder.chart("shop", &template(LEAVES)).cli("lint shop --fix").run().ok();
        assert_eq!(folder.read("shop/templates/main.yaml"), template(GOES));
    }
}

#[test]
fn labels_are_listed_in_json_and_share_a_header_in_text() {
    let (folder, template) = (Folder::new(), testdata("hand-written/templates/pause.yaml"));
    folder.copy(&repository("testdata/hand-written"), "shop");
    let report = report(&folder, "shop", 1);
    let finding = report["findings"].as_array().unwrap().iter().find(|it| it["rule"] == "rbac-missing").unwrap();
    let label = serde_json::json!({"file": "shop/templates/pause.yaml", "line": line_of(&template, "resourceNames"), "column": 5, "label": "but not listed here"});
    assert_eq!(finding["related"][0], label);
    let text = folder.cli("lint shop").run().stdout;
    assert!(text.contains("\n...\n") && !text.contains(":::"), "{text}");
}

#[test]
fn adopt_is_advised_once_where_it_would_replace_the_hook() {
    let folder = Folder::new();
    folder.chart("a", &leaves_its_role()).chart("b", &replaced(&leaves_its_role(), CORRECT_SCRIPT, "/own-program"));
    let said = ["a", "b", "."].map(|path| folder.cli(&format!("lint {path}")).run().ok()).concat();
    let advice: Vec<&str> = said.lines().filter(|line| line.contains("adopt")).collect();
    assert_eq!(
        advice,
        ["advice: `krm-teardown adopt a` would replace 1 hand-written hook, and with that end 1 finding above"]
    );
    folder.cli("adopt b").run().exits(1);
    assert_has(&folder.cli("adopt a").run().exits(0).stderr, &["1 hook adopted"]);
    assert!(!folder.cli("lint a --fail-on warning").run().ok().contains("adopt"));
}
