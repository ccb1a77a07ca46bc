//! `chart --library`: the fixed files in a library chart.

use std::fs;

use crate::{
    example_config,
    generated_files::fixed_files,
    support::{Folder, Run, assert_has, correct_hook, documents, of_kind, replaced},
};

const RUNTIME_FILE: &str = "lib/templates/_krm-teardown-runtime.tpl";
const ASKS_FOR_UPDATE: &str = "run `helm dependency update shop`";

fn add_library(folder: &Folder, name: &str) {
    folder
        .write(&format!("{name}/Chart.yaml"), format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\ntype: library\n"));
}

fn add_chart(folder: &Folder, name: &str, library: &str) {
    let dependency =
        format!("dependencies: [{{name: {library}, version: 1.0.0, repository: \"file://../{library}\"}}]\n");
    let metadata = format!("{name}/Chart.yaml");
    folder.chart(name, "").write(&format!("{name}/teardown.yaml"), example_config());
    folder.write(&metadata, folder.read(&metadata) + &dependency);
}

/// The chart `shop`, which depends on the empty library `lib`.
fn repository() -> Folder {
    let folder = Folder::new();
    add_library(&folder, "lib");
    add_chart(&folder, "shop", "lib");
    folder
}

fn fetch_dependencies(folder: &Folder, chart: &str) {
    // With a list of its own, Helm contacts none of the user's repositories.
    let words =
        format!("dependency update {chart} --skip-refresh --repository-config none.yaml --repository-cache cache");
    folder.tool("helm4", &words).run().ok();
}

fn template(folder: &Folder, helm: &str, chart: &str) -> String {
    folder.tool(helm, &format!("template demo {chart}")).run().ok()
}

#[test]
fn a_chart_moves_to_a_library_and_back_and_renders_the_same() {
    let folder = repository();
    fetch_dependencies(&folder, "shop");
    folder.cli("chart shop").run().ok();
    let (files, own_template) = (fixed_files(&folder, "shop"), folder.read("shop/templates/teardown.yaml"));
    let rendered = ["helm3", "helm4"].map(|helm| template(&folder, helm, "shop"));
    assert_eq!(of_kind(&documents(&rendered[0]), "Job").len(), 2);

    let check = || folder.cli("chart shop --library lib --check").run();
    assert_has(&check().exits(1).stderr, &[RUNTIME_FILE, "shop/templates/_krm-teardown-runtime.tpl is out of date"]);
    assert!(fixed_files(&folder, "lib").is_empty());
    let said = folder.cli("chart shop --library lib").run().exits(0).stderr;
    assert_has(&said, &[&format!("wrote {RUNTIME_FILE}"), "removed shop/templates/_krm-teardown-", ASKS_FOR_UPDATE]);
    assert!(fixed_files(&folder, "lib") == files && fixed_files(&folder, "shop").is_empty());
    assert_eq!(folder.read("shop/templates/teardown.yaml"), own_template);

    fetch_dependencies(&folder, "shop");
    assert!(["helm3", "helm4"].map(|helm| template(&folder, helm, "shop")) == rendered);
    assert_eq!(check().exits(0).both(), "");
    assert_eq!(folder.cli("chart shop --library lib").run().exits(0).both(), "");
    // Whoever forgets the flag gets no second copy.
    assert_eq!(folder.cli("chart shop").run().exits(0).both(), "");
    assert_has(&folder.cli("lint shop").run().ok(), &["2 hooks checked, 0 not analysed in full: 0 errors, 0 warnings"]);

    fs::remove_dir_all(folder.path("shop/charts")).unwrap();
    folder.chart("shop", "").cli("chart shop").run().ok();
    assert!(fixed_files(&folder, "shop") == files && template(&folder, "helm4", "shop") == rendered[1]);
}

#[test]
fn the_setting_names_a_library_for_all_charts_or_for_some() {
    let folder = repository();
    add_chart(&folder, "blog", "lib");
    add_library(&folder, "extra");
    add_chart(&folder, "queue", "extra");
    folder.write(".krm-teardown.yaml", "library: lib\ncharts:\n  queue: {library: extra}\n");
    let said = folder.cli("chart shop blog").run().exits(0).stderr;
    assert_eq!(said.matches(RUNTIME_FILE).count(), 1, "{said}");
    assert!(fixed_files(&folder, "extra").is_empty());
    // The path starts at the settings' folder.
    folder.cli("chart .").current_dir(folder.path("queue")).run().ok();
    assert!(fixed_files(&folder, "extra") == fixed_files(&folder, "lib"));
    for chart in ["shop", "blog", "queue"] {
        assert!(fixed_files(&folder, chart).is_empty());
        fetch_dependencies(&folder, chart);
        assert_eq!(of_kind(&documents(&template(&folder, "helm4", chart)), "Job").len(), 2);
    }
    folder.cli("chart --check shop blog queue").run().ok();
    assert_has(&folder.cli("lint .").run().ok(), &["6 hooks checked", "0 errors, 0 warnings, 0 info"]);
    assert_has(&folder.cli("chart shop --library extra").run().exits(2).stderr, &["does not depend on", "\"extra\""]);
}

#[test]
fn an_outdated_library_is_noticed() {
    let folder = repository();
    folder.cli("chart shop --library lib").run().ok();
    let runtime = folder.read(RUNTIME_FILE);
    folder.write(RUNTIME_FILE, replaced(&runtime, "\nstep() {\n", "\n# An older comment.\nstep() {\n"));
    fetch_dependencies(&folder, "shop");
    assert_has(&folder.cli("chart shop --library lib --check").run().exits(1).stdout, &["-# An older comment."]);
    assert_has(&folder.cli("lint shop").run().both(), &["warning[stale-hook]", "_krm-teardown-runtime.tpl"]);

    assert_has(&folder.cli("chart shop --library lib").run().exits(0).stderr, &[ASKS_FOR_UPDATE]);
    assert!(folder.read(RUNTIME_FILE) == runtime);
    // Helm still has the old copy.
    assert_has(&folder.cli("lint shop").run().both(), &["warning[stale-hook]", "helm dependency update"]);
    fetch_dependencies(&folder, "shop");
    assert_has(&folder.cli("lint shop").run().ok(), &["0 errors, 0 warnings"]);
}

#[test]
fn a_library_that_cannot_hold_the_files_is_refused_and_nothing_is_written() {
    let folder = repository();
    let refuses = |library: &str, cause: &str| {
        assert_has(&folder.cli(&format!("chart shop --library {library}")).run().exits(2).stderr, &[cause]);
        assert!(!folder.path("shop/templates/teardown.yaml").exists());
    };
    refuses("missing", "missing: not a library chart: it has no Chart.yaml");
    folder.chart("app", "");
    refuses("app", "lacks `type: library`");
    add_library(&folder, "other");
    refuses("other", "does not depend on the library \"other\"");
    folder.write("lib/.helmignore", "*.tpl\n");
    refuses("lib", ".helmignore hides templates/_krm-teardown-");
    folder.write("lib/.helmignore", "").write(RUNTIME_FILE, "# mine\n");
    refuses("lib", "was not generated by krm-teardown");
    assert_eq!(fixed_files(&folder, "lib").into_values().collect::<Vec<_>>(), ["# mine\n"]);
}

#[test]
fn a_chart_does_not_rely_on_the_library_of_a_subchart_that_may_be_off() {
    let folder = repository();
    folder.cli("chart shop --library lib").run().ok();
    folder.chart("top", "").chart("top/charts/db", "").write("top/charts/db/charts/.keep", "");
    folder.copy(&folder.path("lib"), "top/charts/db/charts/lib").write("top/teardown.yaml", example_config());
    folder.cli("chart top").run().ok();
    assert!(fixed_files(&folder, "top") == fixed_files(&folder, "lib"));
}

#[test]
fn adopt_and_fix_leave_the_fixed_files_to_the_library() {
    let folder = repository();
    folder.write(".krm-teardown.yaml", "library: lib\n").cli("chart shop").run().ok();
    fetch_dependencies(&folder, "shop");
    let files = fixed_files(&folder, "lib");
    folder.write("shop/templates/main.yaml", replaced(&correct_hook(), ",hook-succeeded", ""));
    folder.cli("chart shop").run().ok();
    folder.cli("lint . --fix --unsafe-fixes").run().ok();
    assert_has(&folder.read("shop/templates/main.yaml"), &["hook-succeeded"]);
    let said = folder.cli("adopt shop").run().exits(0).stderr;
    assert!(!said.contains("_krm-teardown"), "{said}");
    assert!(fixed_files(&folder, "shop").is_empty() && fixed_files(&folder, "lib") == files);
    folder.cli("chart shop --check").run().ok();
}
