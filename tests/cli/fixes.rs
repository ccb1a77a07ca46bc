//! What holds for every fix.

use std::collections::BTreeSet;

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{
    seeded,
    support::{correct_hook, documents, files_in, items, name_of, replaced, teardown, text},
};

/// Faults that can all be in one hook, each with a fix that only adds bytes.
const FAULTS: [(&str, &str); 7] = [
    ("before-hook-creation,hook-succeeded\nrules", "before-hook-creation\nrules"),
    ("before-hook-creation,hook-succeeded\nspec", "'hook-succeeded'  # why\nspec"),
    ("weight: \"10\"", "weight: 10"),
    ("[get, list, watch, delete]", "[ get ]\n  resourceNames:\n    - other # é"),
    (" --ignore-not-found --timeout=60s", ""),
    ("  activeDeadlineSeconds: 240\n", ""),
    ("kubectl delete", "kubectl\n          delete"),
];

fn fix_all(text: &str) -> String {
    let config = teardown("existingHooks: fixAll\nappliedBy: helm");
    let outcome = krm_teardown::render(text, Some(&config), None, None);
    assert_eq!(outcome.exit_code, 0, "{}", outcome.messages);
    outcome.output
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn fixes_settle_and_keep_every_other_byte(chosen in prop::bits::u8::between(0, 7), comments in prop::collection::vec(0..50usize, 0..4), crlf: bool) {
        let faults = FAULTS.iter().enumerate().filter(|(index, _)| chosen >> index & 1 == 1);
        let faulty = faults.fold(correct_hook(), |text, (_, (old, new))| replaced(&text, old, new));
        let commented = faulty.lines().enumerate().map(|(index, line)| format!("{}{line}\n", if comments.contains(&index) { "\n# a: [b\n" } else { "" }));
        let faulty = commented.collect::<String>().replace('\n', if crlf { "\r\n" } else { "\n" });
        let fixed = fix_all(&faulty);
        prop_assert_eq!(&fix_all(&fixed), &fixed);
        let mut rest = fixed.chars();
        prop_assert!(faulty.chars().all(|old| rest.any(|new| new == old)), "{}", fixed);
        prop_assert!(!crlf || fixed.matches('\n').count() == fixed.matches("\r\n").count());
        let check = teardown("existingHooks: check\nappliedBy: helm");
        prop_assert_eq!(krm_teardown::render(&fixed, Some(&check), None, None).messages, "");
        prop_assert_eq!(faulty.split("---").next(), fixed.split("---").next());
    }
}

#[test]
fn every_case_settles_after_one_fix() {
    for case in files_in("lint-cases").into_iter().chain(files_in("fix-cases")) {
        assert_eq!(fix_all(&fix_all(&case)), fix_all(&case));
    }
}

/// The hook's account, role, binding and Job, in a random setting, and with random faults.
struct Release {
    objects: Vec<Value>,
    /// The script names the Secrets `a` and `b`, or else selects some.
    is_by_name: bool,
}

const ACCOUNT: usize = 0;
const ROLE: usize = 1;
const BINDING: usize = 2;
const JOB: usize = 3;

fn annotation<'v>(object: &'v Value, key: &str) -> &'v str {
    text(&object["metadata"]["annotations"][format!("helm.sh/{key}")])
}

impl Release {
    fn random(random: &mut fastrand::Rng) -> Self {
        let mut release = Self { objects: documents(&correct_hook()), is_by_name: random.u8(..4) > 0 };
        release.objects[ROLE]["rules"][0]["resources"] = json!(["secrets"]);
        release.objects[BINDING]["subjects"][0]["namespace"] = "shop".into();
        let target = if release.is_by_name { "a b" } else { "-l app=shop" };
        *release.script() = format!("kubectl delete secret {target} --ignore-not-found --timeout=60s").into();
        (0..random.u8(..3)).for_each(|_| release.vary(random));
        (0..random.u8(1..4)).for_each(|_| release.damage(random));
        release
    }

    fn script(&mut self) -> &mut Value {
        &mut self.objects[JOB]["spec"]["template"]["spec"]["containers"][0]["command"][2]
    }

    fn annotate(&mut self, object: usize, key: &str, value: impl Into<Value>) {
        self.objects[object]["metadata"]["annotations"][format!("helm.sh/{key}")] = value.into();
    }

    /// Makes a change that a correct chart could have.
    fn vary(&mut self, random: &mut fastrand::Rng) {
        let (object, weight) = (random.usize(..=JOB), random.i8(-2..25).to_string());
        match random.u8(..5) {
            0 => {
                self.objects[ROLE]["kind"] = "ClusterRole".into();
                self.objects[BINDING]["roleRef"]["kind"] = "ClusterRole".into();
                self.objects[BINDING]["kind"] = if random.bool() { "ClusterRoleBinding" } else { "RoleBinding" }.into();
            }
            1 => self.annotate(object, "hook", "pre-install,pre-delete"),
            2 => self.objects[object.min(BINDING)]["metadata"]["annotations"] = json!({}),
            3 => {
                let annotations = json!({"helm.sh/hook": "pre-install", "helm.sh/hook-weight": weight});
                let metadata = json!({"name": format!("setup-{}", self.objects.len()), "annotations": annotations});
                self.objects.push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
            }
            _ => {
                for part in [ACCOUNT, ROLE, BINDING] {
                    self.annotate(part, "hook", if random.bool() { "pre-install" } else { "pre-install,pre-delete" });
                    self.annotate(part, "hook-delete-policy", "before-hook-creation");
                }
                let spec = json!({"template": {"spec": {"serviceAccountName": "cleanup"}}});
                self.objects.push(
                    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}),
                );
            }
        }
    }

    fn damage(&mut self, random: &mut fastrand::Rng) {
        let (object, part) = (random.usize(..=JOB), random.usize(..JOB));
        let script = text(self.script()).to_owned();
        match random.u8(..10) {
            0 | 1 => {
                self.objects[ROLE]["rules"][0]["verbs"] =
                    random.choice([json!(["delete"]), json!(["list", "delete"]), json!(["get"])]).unwrap()
            }
            2 => self.annotate(part, "hook-weight", "20"),
            3 => self.annotate(JOB, "hook-weight", "-1"),
            4 => self.annotate(object, "hook-weight", random.choice([json!(7), json!("7.0")]).unwrap()),
            5 | 6 => {
                let policies =
                    ["before-hook-creation", "hook-succeeded", "hook-failed", "before-hook-creation,hook-suceeded"];
                self.annotate(object, "hook-delete-policy", random.choice(policies).unwrap());
            }
            7 => self.annotate(
                object,
                "hook",
                random.choice(["pre-delet", "pre-install,pre-delete,", "post-install"]).unwrap(),
            ),
            8 => *self.script() = script.replace(" --ignore-not-found", "").into(),
            _ => *self.script() = script.replace("delete secret", "delete\nsecret").into(),
        }
    }
}

fn fixed(objects: &[Value], mode: &str) -> Vec<Value> {
    let config = teardown(&format!("existingHooks: {mode}\nappliedBy: helm"));
    let manifests: String =
        objects.iter().map(|object| format!("---\n{}", serde_yaml::to_string(object).unwrap())).collect();
    let outcome = krm_teardown::render(&manifests, Some(&config), Some("shop"), Some("shop"));
    assert_eq!(outcome.exit_code, 0, "{}", outcome.messages);
    documents(&outcome.output)
}

/// Helm's reading of a weight.
fn weight(object: &Value) -> i64 {
    let written = &object["metadata"]["annotations"]["helm.sh/hook-weight"];
    written.as_i64().or_else(|| text(written).parse().ok()).unwrap_or(0)
}

fn is_dropped(object: &Value) -> bool {
    annotation(object, "hook").split(',').any(|event| event == "pre-delet") || annotation(object, "hook").ends_with(',')
}

/// What Helm creates at an install, in its order.
fn installed(objects: &[Value]) -> Vec<&Value> {
    let phase = |object: &Value| match annotation(object, "hook") {
        "" => Some(1),
        events => [(0, "pre-install"), (2, "post-install")]
            .into_iter()
            .find(|(_, own)| events.contains(own))
            .map(|(phase, _)| phase),
    };
    let mut installed: Vec<&Value> =
        objects.iter().filter(|object| phase(object).is_some() && !is_dropped(object)).collect();
    installed.sort_by_key(|object| (phase(object), weight(object), name_of(object).to_owned()));
    installed
}

/// Each verb that the role allows on a Secret, with the Secret's name or `*`.
fn rights(objects: &[Value]) -> BTreeSet<(&str, &str)> {
    let of_rule = |rule| {
        let rule: &Value = rule;
        assert_eq!((&rule["apiGroups"], &rule["resources"]), (&json!([""]), &json!(["secrets"])));
        let names: Vec<&str> =
            rule["resourceNames"].as_array().map_or(vec!["*"], |names| names.iter().map(text).collect());
        items(&rule["verbs"]).iter().flat_map(move |verb| names.clone().into_iter().map(move |name| (text(verb), name)))
    };
    items(&objects[ROLE]["rules"]).iter().flat_map(of_rule).collect()
}

#[test]
fn fixes_of_randomly_broken_hooks_converge_and_do_no_harm() {
    const CASES: usize = 600;
    let mut random = fastrand::Rng::with_seed(7);
    let (mut with_safe_fix, mut with_any_fix, mut with_safe_grant) = (0, 0, 0);
    for _ in 0..CASES {
        let Release { objects: broken, is_by_name } = Release::random(&mut random);
        let (safely, wholly, case) = (fixed(&broken, "fix"), fixed(&broken, "fixAll"), json!(broken));
        assert_eq!(fixed(&safely, "fix"), safely, "{case}");
        assert_eq!(fixed(&wholly, "fixAll"), wholly, "{case}");

        assert_eq!(installed(&safely), installed(&broken), "{case}");
        for (verb, name) in rights(&safely).difference(&rights(&broken)) {
            assert!(is_by_name && matches!(*name, "a" | "b") && matches!(*verb, "get" | "list" | "watch"), "{case}");
            assert_eq!(broken[BINDING]["kind"], "RoleBinding", "{case}");
            with_safe_grant += 1;
        }

        let order =
            |objects| installed(objects).into_iter().map(|own| (own["kind"].clone(), weight(own))).collect::<Vec<_>>();
        let is_hook = |own: &&Value| !annotation(own, "hook").is_empty();
        for object in installed(&broken).into_iter().filter(is_hook) {
            assert!(order(&wholly).contains(&(object["kind"].clone(), weight(object))), "{case}");
        }
        if installed(&broken).contains(&&broken[JOB]) {
            assert_eq!((&wholly[JOB]["spec"], rights(&wholly)), (&broken[JOB]["spec"], rights(&broken)), "{case}");
        }
        if broken.iter().any(|object| object["kind"] == "Deployment") {
            for part in [ACCOUNT, ROLE, BINDING].into_iter().filter(|part| installed(&broken).contains(&&broken[*part]))
            {
                let life = |objects: &[Value]| {
                    let policies = annotation(&objects[part], "hook-delete-policy").split(',');
                    let policies: Vec<_> = policies
                        .filter(|own| matches!(*own, "before-hook-creation" | "hook-succeeded" | "hook-failed"))
                        .collect();
                    format!("{} {policies:?}", annotation(&objects[part], "hook"))
                };
                assert_eq!(life(&wholly), life(&broken), "{case}");
            }
        }
        with_safe_fix += usize::from(safely != broken);
        with_any_fix += usize::from(wholly != broken);
    }
    assert!(with_any_fix > CASES * 2 / 3 && with_safe_fix > CASES / 5, "{with_safe_fix} and {with_any_fix} of {CASES}");
    assert!(with_safe_grant > 0);
}
