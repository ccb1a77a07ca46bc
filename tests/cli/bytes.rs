//! What is not changed comes out byte for byte, and a second run changes nothing.

use krm_teardown::{render, run_function};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{
    example_config, example_manifests, example_without_steps, resource_list, seeded,
    support::{Folder, Run, documents, items, of_kind},
};

const ODD: &str = "# leading comment\napiVersion:   \"v1\"   # trailing\nkind: 'ConfigMap'\nmetadata: &meta\n    name: odd\n\n\
                   data: {z: 0755, a: 1e3, m: 1_000, 'on': on, é: \"\\u00e9\"}\ncopy: {<<: *meta}\nargs: [apply, -f, -]\n\
                   text: |+\n  kept\n\n";

fn rendered(manifests: &str, config: &str) -> String {
    let outcome = render(manifests, Some(config), None, None);
    assert_eq!(outcome.exit_code, 0, "{}", outcome.messages);
    outcome.output
}

fn without_post_delete() -> String {
    example_config().split("  postDelete").next().unwrap().to_owned()
}

#[test]
fn render_keeps_its_input_as_a_prefix() {
    for input in [ODD.to_owned(), ODD.replace('\n', "\r\n"), example_manifests().trim_end().to_owned(), String::new()] {
        let output = rendered(&input, &example_config());
        assert!(output.starts_with(&input) && output.len() > input.len());
        assert_eq!(rendered(&output, &example_config()), output);
        if input.contains('\r') {
            assert_eq!(output.matches('\n').count(), output.matches("\r\n").count());
        }
    }
}

#[test]
fn earlier_output_is_replaced_where_it_stands() {
    let full = |config: &str| format!("{}---\n{ODD}", rendered(&example_manifests(), config));
    let (both, one) = (example_config(), without_post_delete());
    for (before, after) in [(&both, &one), (&one, &both), (&both, &both.replace("2m", "1m"))] {
        assert_eq!(rendered(&full(before), after), full(after));
    }
    assert_eq!(rendered(&full(&both), &example_without_steps()), format!("{}---\n{ODD}", example_manifests()));
}

#[test]
fn the_output_of_another_config_stays() {
    let other = rendered("", &example_config().replace("name: teardown", "name: other"));
    assert_eq!(of_kind(&documents(&rendered(&other, &example_config())), "Job").len(), 4);
}

#[test]
fn the_function_keeps_every_byte_around_its_items() {
    let input = resource_list(ODD, &example_config());
    let output = run_function(&input).output;
    let (head, tail) = input.split_at(input.find("functionConfig").unwrap());
    assert!(output.starts_with(head) && output.contains(tail), "{output}");
    assert_eq!(run_function(&output).output, output);
}

#[test]
fn the_function_takes_every_form_of_an_empty_list() {
    let config = format!("functionConfig:\n{}", crate::indent(&example_config(), 2));
    for written in ["items: []\n", "items: [] # none\n", "items:\n", "items: null\n", "items: ~ # none\n", ""] {
        for body in [format!("{written}{config}"), format!("{config}{}", written.trim_end())] {
            let output =
                run_function(&format!("apiVersion: config.kubernetes.io/v1\nkind: ResourceList\n{body}")).output;
            assert_eq!(items(&documents(&output)[0]["items"]).len(), 13, "{body}");
        }
    }
}

#[test]
fn removing_the_last_items_leaves_an_empty_list() {
    let output = run_function(&resource_list(&rendered("", &example_config()), &example_without_steps())).output;
    assert_eq!(documents(&output)[0]["items"], json!([]));
}

#[test]
fn json_stays_json() {
    let objects = documents(&example_manifests());
    let list = |config: &str, items: &Value| json!({"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList", "items": items, "functionConfig": documents(config)[0]});
    for print in [|value: &Value| format!("{value}"), |value: &Value| format!("{value:#}").replace("\n  ", "\n\t")] {
        let output = run_function(&print(&list(&example_config(), &json!(objects)))).output;
        let parsed: Value = serde_json::from_str(&output).unwrap();
        assert_eq!(items(&parsed["items"]).len(), 16);
        assert_eq!(run_function(&output).output, output);
        let fewer: Value =
            serde_json::from_str(&run_function(&print(&list(&without_post_delete(), &parsed["items"]))).output)
                .unwrap();
        assert_eq!(items(&fewer["items"]).len(), 12);
        assert_eq!(items(&fewer["items"])[..9], items(&parsed["items"])[..9]);

        let output =
            rendered(&print(&json!({"apiVersion": "v1", "kind": "List", "items": objects})), &example_config());
        assert_eq!(items(&serde_json::from_str::<Value>(&output).unwrap()["items"]).len(), 16);

        let output = rendered(&objects.iter().map(print).collect::<String>(), &example_config());
        assert_eq!(serde_json::Deserializer::from_str(&output).into_iter::<Value>().map(Result::unwrap).count(), 16);
        assert_eq!(rendered(&output, &example_config()), output);
    }
}

#[test]
fn a_folder_gives_its_manifests_as_one_stream() {
    let folder = Folder::new();
    let object = |name: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
    folder.write("in/a.json", format!("{}\n{}", object("a"), object("b")));
    folder.write("in/sub/c.yml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}");
    folder.write("in/values.yaml", "replicas: 1\n").write("in/teardown.yaml", example_config());
    let objects = documents(&folder.cli("render -c in/teardown.yaml in").run().ok());
    assert_eq!(objects[..3], ["a", "b", "c"].map(object));
    assert_eq!(objects.len(), 16);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_stream_survives(pieces in prop::collection::vec(0..6usize, 0..6), crlf: bool) {
        let choices = [ODD, "", "# only a comment\n", "\n\n", "{apiVersion: v1, kind: Secret, metadata: {name: s}}\n", "kind: List\napiVersion: v1\nitems: []\n...\n"];
        let input: String = pieces.iter().map(|index| format!("---\n{}", choices[*index])).collect();
        let input = if crlf { input.replace('\n', "\r\n") } else { input };
        // Each render lints its scripts, so one step keeps this quick.
        let config = example_without_steps() + "  preDelete: [{delete: {apiVersion: v1, kind: ConfigMap, names: [a]}}]\n";
        let output = rendered(&input, &config);
        prop_assert!(output.starts_with(&input) && output.contains("kind: Job"));
        prop_assert_eq!(rendered(&output, &config), output);
    }
}
