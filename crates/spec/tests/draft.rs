//! The config reader reads whatever `StepDraft` writes as the same step.

use std::collections::BTreeMap;

use krm_teardown_spec::{
    config::{API_VERSION, Config, step::Action, target::Target, variables::Variables},
    draft::{DraftScope, DraftTarget, DraftType, ReleaseNames, StepDraft, escape, steps_to_yaml},
};
use kube::{Duration, helm::Event};
use proptest::{collection::vec, option, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;
use yaml::Tree;

/// Text made of pieces that mean something to YAML, to the config or to the release `db`.
fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = "db|prod|-|.|$|(|)|$(|$(release)|on|null|1e3|0x1|~|: | #|'|\"|\\|{|]|,| |\n|\r|\t|é|\u{2028}|*";
    vec(select(pieces.split('|').collect::<Vec<_>>()), 0..6).prop_map(|pieces| pieces.concat())
}

fn target() -> impl Strategy<Value = DraftTarget> {
    let label_value = select(vec!["", "on", "1.10", "null", "$(release)-db"]).prop_map(str::to_owned);
    let selection = prop_oneof![
        vec(awkward_text(), 1..9).prop_map(DraftTarget::names),
        vec(("[a-y]{1,2}", label_value), 1..4).prop_map(DraftTarget::labels),
        awkward_text().prop_map(DraftTarget::name_pattern),
        Just(DraftTarget { all: true, ..DraftTarget::default() }),
    ];
    let scope = prop_oneof![
        Just(DraftScope::Default),
        Just(DraftScope::AllNamespaces),
        awkward_text().prop_map(DraftScope::Namespace),
    ];
    (selection, scope, option::of(awkward_text()), vec((awkward_text(), awkward_text()), 0..3)).prop_map(
        |(selection, scope, field_selector, field_values)| DraftTarget {
            scope,
            field_selector,
            field_values,
            ..selection
        },
    )
}

fn config_with(steps: &str) -> Tree {
    let start = format!("apiVersion: {API_VERSION}\nkind: Teardown\nmetadata: {{name: a}}\nspec:\n");
    Tree::parse("teardown.yaml", start + steps).unwrap_or_else(|error| panic!("{error}\n{steps}"))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_written_step_reads_back_the_same(
        verb in 0..6,
        target in target(),
        text in awkward_text(),
        comments in vec(awkward_text(), 0..3),
        seconds in option::of(1..100_u64),
    ) {
        let deployment = DraftType::new("apps/v1", "Deployment");
        let patch = json!({"spec": {&text: [text, null]}});
        let (name, mut draft) = match verb {
            0 => ("delete", StepDraft::delete(deployment, target.clone())),
            1 => ("patch", StepDraft::patch(deployment, target.clone(), patch.clone())),
            2 => ("scale", StepDraft::scale(deployment, target.clone(), 0)),
            3 => ("waitAbsent", StepDraft::wait_absent(deployment, target.clone())),
            4 => ("suspendHelmReleases", StepDraft::suspend_helm_releases(target.clone())),
            _ => ("deleteDataVolumes", StepDraft::delete_data_volumes(target.clone())),
        };
        draft.comments = comments;
        draft.timeout = seconds.map(|seconds| Duration { seconds });
        let mut commented_out = draft.clone();
        commented_out.is_commented_out = true;

        let tree = config_with(&steps_to_yaml(Event::PreDelete, [&commented_out, &draft, &commented_out]));
        let Config::Teardown(config) = Config::from_file(&tree).unwrap() else { panic!("not a Teardown") };
        prop_assert_eq!(config.node.get("preDelete").to_value(), json!([draft.to_value()]));
        let step = &config.pre_delete[0];
        prop_assert_eq!((step.name, step.common.timeout), (name, draft.timeout));
        if let Action::Patch(_, _, read) = &step.action {
            prop_assert_eq!(json!(read.merge), patch);
        }
        let (_, objects) = step.objects().unwrap();
        let scope = match &objects.namespace {
            Some(namespace) => DraftScope::Namespace(namespace.clone()),
            None if objects.all_namespaces => DraftScope::AllNamespaces,
            None => DraftScope::Default,
        };
        prop_assert_eq!(scope, target.scope);
        prop_assert_eq!(&objects.field_selector, &target.field_selector);
        prop_assert_eq!(&objects.field_values, &BTreeMap::from_iter(target.field_values));
        match &objects.target {
            Target::Names(names) => prop_assert_eq!(names, &target.names),
            Target::All => prop_assert!(target.all),
            Target::FromInput => prop_assert!(target.from_input),
            Target::Matching { selector, name_pattern, .. } => {
                prop_assert_eq!(name_pattern, &target.name_pattern);
                let terms = |text: &str| {
                    let mut terms: Vec<_> = kube::selector::terms(text).iter().map(ToString::to_string).collect();
                    terms.sort();
                    terms
                };
                let variables = Variables::of_chart(false);
                let read = selector.as_ref().map(|it| it.resolve(step.node, &variables).unwrap().to_string());
                prop_assert_eq!(read.as_deref().map(terms), target.selector.as_deref().map(terms));
            }
        }
    }

    #[test]
    fn generalised_text_expands_to_the_text_that_was_seen(text in awkward_text()) {
        let names = ReleaseNames { chart: "my-db", release: "db", namespace: "db-prod", fullname: None };
        let other = ReleaseNames { release: "x", ..names };
        let inferred = ReleaseNames::infer(&[(names, &text), (other, &text.replace("db", "x"))]);
        prop_assert!(inferred.is_some() || text.contains("$db"));

        let tree = config_with("");
        let variables = Variables::known(Some("db".into()), Some("db-prod".into()), None);
        for general in [escape(&text), names.guess(&text)].into_iter().chain(inferred) {
            let expanded = variables.expand(tree.roots().next().unwrap(), &general).unwrap();
            prop_assert_eq!(expanded.known(), Some(text.as_str()), "{}", general);
        }
    }
}
