//! `init`: where its steps use variables, and the block that it adds to values.yaml.

use serde_json::{Value, json};

use crate::support::{Folder, Run, assert_has, documents};

fn stateful_set(labels: &str) -> String {
    format!(
        "apiVersion: apps/v1\nkind: StatefulSet\nmetadata:\n  name: db\n  namespace: {{{{ .Release.Namespace }}}}\n\
         spec:\n  volumeClaimTemplates: [{{}}]\n  selector:\n    matchLabels: {{{labels}}}\n"
    )
}

/// What `init` proposes for the chart `shop`, and the keys of its one step once that is uncommented.
fn proposal(template: &str, release: &str) -> (String, Value) {
    let folder = Folder::new();
    let config = folder.chart("shop", template).cli(&format!("init shop --release {release}")).run().ok();
    let turned_on = config.replace("    # - ", "    - ").replace("    #   ", "      ");
    folder.write("shop/teardown.yaml", &turned_on).cli("chart shop").run().ok();
    (config, documents(&turned_on)[0]["spec"]["postDelete"][0]["delete"].clone())
}

#[test]
fn a_label_gets_a_variable_only_where_it_follows_the_release() {
    let template = stateful_set(
        "app: mongodb, role: db, chart: shop, instance: '{{ .Release.Name }}', space: '{{ .Release.Namespace }}', \
         full: '{{ include \"shop.fullname\" . }}-db', both: '{{ .Release.Name }}-shop'",
    );
    let selector = json!({
        "app": "mongodb", "role": "db", "chart": "shop", "instance": "$(release)", "space": "$(namespace)",
        "full": "$(fullname)-db", "both": "$(release)-shop",
    });
    for release in ["db", "shop", "default"] {
        let (config, step) = proposal(&template, release);
        assert_eq!(step, json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "selector": selector}));
        assert!(!config.contains("other releases"), "{config}");
    }
}

#[test]
fn a_selector_that_may_not_fit_other_releases_gets_a_caution() {
    let (config, step) = proposal(&stateful_set("app: mongodb"), "db");
    assert_eq!(step["selector"], json!({"app": "mongodb"}));
    assert_has(&config, &["would take other releases' claims too"]);

    let (config, _) = proposal(&stateful_set("id: 'a{{ .Release.Name | sha256sum | trunc 8 }}'"), "db");
    assert_has(&config, &["fits only the release db"]);

    let only_db = "{{ if ne .Release.Name \"db\" }}{{ fail \"must be db\" }}{{ end }}\n";
    let (config, step) = proposal(&(only_db.to_owned() + &stateful_set("app: mongodb, id: db-0")), "db");
    assert_eq!(step["selector"], json!({"app": "mongodb", "id": "$(release)-0"}));
    assert_has(&config, &["it is a guess"]);
}

#[test]
fn the_values_block_is_added_once_and_changes_nothing_when_uncommented() {
    let template = "apiVersion: v1\nkind: ServiceAccount\n\
                    metadata: {name: '{{ .Release.Name }}-setup', annotations: {helm.sh/hook: pre-install}}\n";
    let folder = Folder::new();
    assert_has(&folder.chart("shop", template).cli("init shop").run().exits(0).stderr, &["shop/values.yaml"]);
    let values = folder.read("shop/values.yaml");
    std::fs::remove_file(folder.path("shop/teardown.yaml")).unwrap();
    folder.cli("init shop").run().ok();
    assert_eq!(folder.read("shop/values.yaml"), values);

    folder.cli("chart shop").run().ok();
    let rendered = folder.tool("helm", "template demo shop").run().ok();
    folder.write("shop/values.yaml", values.replace("\n# ", "\n"));
    assert_eq!(documents(&folder.read("shop/values.yaml"))[0]["teardown"]["enabled"], true);
    assert_eq!(folder.tool("helm", "template demo shop").run().ok(), rendered);
}

#[test]
fn values_are_left_alone_unless_a_config_is_written() {
    let folder = Folder::new();
    folder.chart("plain", "").cli("init plain").run().ok();
    assert!(!folder.path("plain/values.yaml").exists());
    folder.chart("shop", &stateful_set("app: db")).write("shop/teardown.yaml", "").cli("init shop").run().ok();
    assert!(!folder.path("shop/values.yaml").exists());
}
