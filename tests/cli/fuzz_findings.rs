//! Inputs that fuzzing found.

use crate::{
    render,
    support::{correct_hook, documents},
};

#[test]
fn a_flag_is_not_added_where_it_would_be_taken_for_something_else() {
    for arguments in ["[delete, cm, --, a]", "[delete, cm, a, --namespace]"] {
        let hook = format!("{}args: {arguments}\n", correct_hook().split("command:").next().unwrap());
        assert_eq!(render("existingHooks: fixAll", &hook).ok(), hook);
    }
}

#[test]
fn an_entry_is_added_to_a_flow_mapping_whose_last_value_is_empty() {
    for last in ["note: ", "note"] {
        let hook = format!(
            "apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n  annotations: {{helm.sh/hook: pre-delete, {last}}}\n"
        );
        let annotations = documents(&render("existingHooks: fix", hook).ok())[0]["metadata"]["annotations"].clone();
        assert_eq!(annotations["helm.sh/hook-delete-policy"], "before-hook-creation,hook-succeeded");
    }
}
