//! Files that several charts or environments share, or define each in their own way.

use super::{findings, leaves_its_role, link, report, with_charts};
use crate::support::{Run, correct_hook, replaced};

#[test]
fn a_shared_template_is_mended_only_where_every_chart_agrees() {
    let folder = with_charts(&[]);
    let template = format!("{{{{- if .Values.hooks }}}}\n{}{{{{- end }}}}\n", leaves_its_role());
    folder.chart("a", &template).chart("b", "").write("a/values.yaml", "hooks: true");
    link(&folder, "../../a/templates/main.yaml", "b/templates/hook.yaml");
    assert_eq!(report(&folder, ". --fix", 0)["fixed"], serde_json::json!([]));
    assert_eq!(folder.read("a/templates/main.yaml"), template);

    let patch = folder.write("b/values.yaml", "hooks: true").cli("lint . --diff").run().exits(1).stdout;
    assert_eq!(patch.matches("+++ ").count(), 1, "{patch}");
}

#[test]
fn no_link_leads_a_fix_to_an_excluded_file() {
    let folder = with_charts(&[]);
    folder.chart("a", "").chart("vendor/db", &leaves_its_role()).write("a/charts/.keep", "");
    link(folder.write(".krm-teardown.yaml", "exclude: [vendor/**]"), "../../vendor/db", "a/charts/db");
    assert_eq!(findings(&folder, ". --fix", 0), [""; 0]);
    assert_eq!(folder.read("vendor/db/templates/main.yaml"), leaves_its_role());
}

#[test]
fn environments_that_define_the_same_objects_are_checked_apart() {
    let without_delete = replaced(&correct_hook(), "delete]", "patch]");
    for (faulty, correct) in [("dev/a.yaml", "prod/a.yaml"), ("prod/a/a.yaml", "dev/b.yaml"), ("dev.yaml", "prod.yaml")]
    {
        let folder = with_charts(&[]);
        folder.write(faulty, &without_delete).write(correct, correct_hook());
        assert_eq!(findings(&folder, ".", 1), findings(&folder, faulty, 1));
        assert_eq!(report(&folder, ". --fix --unsafe-fixes", 0)["hooks"]["checked"], 2);
        assert_eq!(folder.read(correct), correct_hook());
    }
}

#[test]
fn an_environment_may_rely_on_what_lies_around_it_but_does_not_mend_that() {
    let (folder, hook) = (with_charts(&[]), correct_hook());
    let (rights, job) = hook.rsplit_once("---\n").unwrap();
    folder.write("common/rights.yaml", rights).write("dev/job.yaml", job);
    folder.write("prod/job.yaml", replaced(job, "delete configmap", "delete secret"));
    let found = findings(&folder, ". --fix --unsafe-fixes", 1);
    assert!(matches!(&found[..], [one] if one.starts_with("rbac-missing:error prod/job.yaml")), "{found:?}");
    assert_eq!(folder.read("common/rights.yaml"), rights);
}

#[test]
fn a_folders_own_rules_hold_in_a_run_from_above() {
    let folder = with_charts(&[]);
    folder.write("x/a.yaml", leaves_its_role()).write("x/.krm-teardown.yaml", "rules: {leftover: error}");
    folder.write("y/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}");
    assert_eq!(findings(&folder, ".", 1), ["leftover:error x/a.yaml:17"]);
}
