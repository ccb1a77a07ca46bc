//! What users stored with a released version. Each folder of `testdata/released/` is the output of that commit.

use std::fs;

use crate::support::{Folder, Run, assert_has, documents, repository};

fn copy_of(name: &str) -> Folder {
    let folder = Folder::new();
    folder.copy(&repository(&format!("testdata/released/a0d7ff3/{name}")), "old");
    folder.copy(&folder.path("old"), "fresh");
    folder
}

#[test]
fn a_template_is_replaced_by_what_a_fresh_chart_gets() {
    let folder = copy_of("chart");
    let names = || {
        let objects = documents(&folder.tool("helm4", "template demo old").run().ok());
        objects.iter().map(|object| format!("{} {}", object["kind"], object["metadata"]["name"])).collect::<Vec<_>>()
    };
    let before = names();
    let report = folder.cli("lint old").run().ok();
    assert_has(&report, &["2 hooks checked, 0 not analysed in full: 0 errors, 3 warnings", "warning[stale-hook]"]);
    assert_eq!(report.matches("warning[flux-log-policy]").count(), 2);
    folder.cli("chart old --check").run().exits(1);
    fs::remove_file(folder.path("fresh/templates/teardown.yaml")).unwrap();
    folder.cli("chart old fresh").run().ok();
    folder.command("diff", "-r old fresh").run().ok();
    // The skip switch keeps its name, so one that was made by hand still counts.
    let (marker, others): (Vec<_>, Vec<_>) = names().into_iter().partition(|name| name.contains("-live"));
    assert_eq!((marker.len(), others.len(), others), (1, 9, before));
}

#[test]
fn a_kpt_packages_output_is_replaced_where_it_stands() {
    let folder = copy_of("kpt");
    let switch = || documents(&folder.read("old/teardown-generated.yaml"))[0]["metadata"]["name"].clone();
    let before = switch();
    fs::remove_file(folder.path("fresh/teardown-generated.yaml")).unwrap();
    for package in ["old", "fresh"] {
        folder.tool("kpt", &format!("fn render {package} --allow-exec")).run().ok();
    }
    let [old, fresh] = ["old", "fresh"].map(|name| documents(&folder.read(&format!("{name}/teardown-generated.yaml"))));
    assert_eq!((old.len(), switch()), (10, before));
    assert_eq!(old, fresh);
    folder.command("diff", "-r -x teardown-generated.yaml old fresh").run().ok();
}
