//! The objects of a `ReleaseJanitor`: a CronJob and its RBAC.

use kube::{MARKER, selector};
use kube_core::Expression as Term;
use serde_json::{Value, json};
use spec::{
    config::{Janitor, janitor::Rule, variables::Variables},
    hooks::{self, short_hash},
    plan::step_list::MAX_BYTES,
};
use yaml::error::Result;

use crate::{
    pod::{self, Container, without_nulls},
    rbac::{self, Account},
};

const IMAGE: &str = "docker.io/alpine/k8s:1.33.4";
/// The janitor starts no uninstall after 40 minutes, and gives each at most 15.
const DEADLINE_SECONDS: u64 = 3600;

/// The janitor's own shell functions, which build on the runtime. They too are the same for every config, and
/// hold no `{{`, `$$` or `$(VARIABLE)`. From the outline to the details, as a reviewer would read them.
const FUNCTIONS: [&str; 9] = [
    include_str!("sweep.sh"),
    include_str!("remove.sh"),
    include_str!("checks.sh"),
    include_str!("judge.sh"),
    include_str!("rules.sh"),
    include_str!("flux.sh"),
    include_str!("dates.sh"),
    include_str!("releases.sh"),
    include_str!("persist.sh"),
];

pub fn generate(config: &Janitor<'_>, home: &str) -> Result<Vec<Value>> {
    let variables = Variables::known(None, Some(home.to_owned()), None);
    let mut own_settings = config.spec.pod.checked(config.node.get("pod"), &variables)?.to_json();
    if own_settings["image"].is_null() {
        own_settings["image"] = IMAGE.into();
    }
    let settings = hooks::pod::settings(own_settings);
    let existing_account = settings["serviceAccountName"].as_str();
    let mut objects = Vec::new();
    if existing_account.is_none() {
        objects.push(rbac::service_account(metadata(config, &config.name, Some(home))));
        objects.extend(rbac(config, Account { name: &config.name, namespace: home }));
    }
    let commands = commands(config);
    if commands.len() > MAX_BYTES {
        return Err(config.node.error(format!(
            "these rules and namespaces make a script of more than {MAX_BYTES} bytes, with which a pod cannot start; \
             divide them among several janitors"
        )));
    }
    let container = Container {
        name: "janitor",
        args: vec![commands, FUNCTIONS.join("\n")],
        env: Vec::new(),
        kubeconfig_secrets: Vec::new(),
        account: existing_account.unwrap_or(&config.name),
    };
    let spec = without_nulls(json!({
        "schedule": config.spec.schedule,
        "concurrencyPolicy": "Forbid",
        "timeZone": config.spec.time_zone,
        "jobTemplate": {"spec": pod::job_spec(DEADLINE_SECONDS, &settings, container)},
    }));
    let mut metadata = metadata(config, &config.name, Some(home));
    metadata["annotations"]["kustomize.toolkit.fluxcd.io/substitute"] = "disabled".into();
    objects.push(json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": metadata, "spec": spec}));
    Ok(objects)
}

fn metadata(config: &Janitor<'_>, name: &str, namespace: Option<&str>) -> Value {
    without_nulls(json!({"name": name, "namespace": namespace, "annotations": {MARKER: config.marker()}}))
}

/// The config's role for uninstalling, and a Role of its own for HelmReleases, which `admin` need not cover.
fn rbac(config: &Janitor<'_>, account: Account<'_>) -> Vec<Value> {
    let spec = &config.spec;
    // Janitors of one name may live in several namespaces, and sweep the same one.
    let name = format!("{}-{}", config.name, short_hash(&format!("{}/{}", account.namespace, config.name)));
    // A binding's role cannot be changed, so another role needs another name.
    let uninstaller = format!("{name}-as-{}", spec.cluster_role);
    let places: Vec<Option<&str>> =
        if spec.cluster_wide { vec![None] } else { spec.namespaces.iter().map(|name| Some(name.as_str())).collect() };
    let bind = |place| {
        rbac::binding(&metadata(config, &uninstaller, place), "ClusterRole", &json!(spec.cluster_role), account)
    };
    let mut objects: Vec<Value> = places.into_iter().map(bind).collect();

    // `kubectl delete` needs `get` and `watch` in order to wait.
    let verbs: &[&str] = if spec.dry_run { &["list"] } else { &["delete", "get", "list", "watch"] };
    let rules = json!([{"apiGroups": ["helm.toolkit.fluxcd.io"], "resources": ["helmreleases"], "verbs": verbs}]);
    let for_flux = |namespace: &String| {
        rbac::role_and_binding(metadata(config, &format!("{name}-flux"), Some(namespace)), rules.clone(), account)
    };
    objects.extend(spec.namespaces.iter().flat_map(for_flux));
    objects
}

/// What is particular to this janitor: a `rule` line for each rule, and a `sweep` line.
fn commands(config: &Janitor<'_>) -> String {
    let rules: String = config.rules.iter().map(rule_command).collect();
    let namespaces = quoted(&config.spec.namespaces.join(" "));
    let dry_run = if config.spec.dry_run { " --dry-run" } else { "" };
    format!("{rules}sweep --namespaces {namespaces} --own-marker {}{dry_run}\n", quoted(&config.marker()))
}

fn rule_command(rule: &Rule) -> String {
    let mut command = String::from("rule");
    if !rule.names.is_empty() {
        command += &format!(" --names {}", quoted(&rule.names.join(",")));
    }
    if !rule.labels.is_empty() {
        let terms: Vec<String> = rule.labels.iter().map(term_text).collect();
        command += &format!(" --labels {}", quoted(&terms.join(",")));
    }
    format!("{command} --ttl {}\n", rule.ttl)
}

/// A term as `matches_term` in rules.sh takes it, with `|` between the values of a set.
fn term_text(term: &Term) -> String {
    let (key, values) = selector::key_and_values(term);
    if values.is_empty() {
        return term.to_string();
    }
    let operator = if selector::is_positive(term) { "=" } else { "!=" };
    format!("{key}{operator}{}", values.join("|"))
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
