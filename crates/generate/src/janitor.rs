//! The objects of a `ReleaseJanitor`: a CronJob and its RBAC.

use kube::{MARKER, kubectl::verbs::Action, selector, types::Types};
use kube_core::Expression as Term;
use serde_json::{Value, json};
use spec::config::{Janitor, Text, janitor::Rule, text, variables::Variables};
use yaml::error::Result;

use super::{
    Document, MAX_SCRIPT_BYTES,
    document::map,
    hooks::short_hash,
    library::{self, assign, call},
    pod::{self, Container},
    rights::{self, Account, Rights, Scope},
};

const IMAGE: &str = "docker.io/alpine/k8s:1.33.4";
/// The script starts no uninstall after 40 minutes, and gives each at most 15.
const DEADLINE_SECONDS: u64 = 3600;

pub fn marker(config: &Janitor<'_>) -> String {
    format!("ReleaseJanitor/{}", config.name)
}

pub fn generate(config: &Janitor<'_>, home: &str) -> Result<Vec<Value>> {
    let (node, variables) = (config.node.get("pod"), Variables::known(None, Some(home.to_owned()), None));
    let settings = pod::settings(IMAGE, &config.spec.pod.checked(node, &variables)?);
    let settings = Document::expanded(&settings, node, &variables)?;
    let mut objects = Vec::new();
    let account = match settings.get("serviceAccountName") {
        Document::Absent => {
            objects.push(rights::service_account(metadata(config, &config.name, Some(home))));
            objects.extend(rbac(config, (&(&config.name).into(), &home.into())));
            (&config.name).into()
        }
        existing => existing.clone(),
    };
    let script = script(config);
    if script.sample().len() > MAX_SCRIPT_BYTES {
        return Err(config.node.error(format!(
            "these rules and namespaces make a script of more than {MAX_SCRIPT_BYTES} bytes, with which a pod cannot start; \
             divide them among several janitors"
        )));
    }
    let script = script.into();
    let container =
        Container { name: "janitor", script, env: Vec::new(), secrets: Vec::new(), account, needs_token: true };
    let spec = map! {
        "schedule" => &config.spec.schedule,
        "concurrencyPolicy" => "Forbid",
        "timeZone" => json!(config.spec.time_zone),
        "jobTemplate" => map! {"spec" => pod::job_spec(DEADLINE_SECONDS, &settings, container)},
    };
    let annotations = map! {MARKER => marker(config), "kustomize.toolkit.fluxcd.io/substitute" => "disabled"};
    let metadata = metadata(config, &config.name, Some(home)).with(map! {"annotations" => annotations});
    objects.push(map! {"apiVersion" => "batch/v1", "kind" => "CronJob", "metadata" => metadata, "spec" => spec});
    Ok(objects.iter().map(Document::to_json).collect())
}

fn metadata(config: &Janitor<'_>, name: &str, namespace: Option<&str>) -> Document {
    json!({"name": name, "namespace": namespace, "annotations": {MARKER: marker(config)}}).into()
}

/// The config's role for uninstalling, and a Role of its own for HelmReleases, which `admin` need not cover.
fn rbac(config: &Janitor<'_>, account: Account<'_>) -> Vec<Document> {
    let (spec, (_, home)) = (&config.spec, account);
    // Janitors of one name may live in several namespaces, and sweep the same one.
    let name = format!("{}-{}", config.name, short_hash(&format!("{home}/{}", config.name)));
    // A binding's role cannot be changed, so another role needs another name.
    let uninstaller = format!("{name}-as-{}", spec.cluster_role);
    let places: Vec<Option<&str>> =
        if spec.cluster_wide { vec![None] } else { spec.namespaces.iter().map(|name| Some(name.as_str())).collect() };
    let bind = |place| {
        rights::binding(metadata(config, &uninstaller, place), "ClusterRole", (&spec.cluster_role).into(), account)
    };
    let mut objects: Vec<Document> = places.into_iter().map(bind).collect();

    let helm_releases = Types::default().of("helm.toolkit.fluxcd.io", "HelmRelease");
    let mut rights = Rights::default();
    rights.allow(&Scope::Own, &helm_releases, Action::Get, false, None);
    if !spec.dry_run {
        rights.allow(&Scope::Own, &helm_releases, Action::Delete { waits: true }, true, None);
    }
    let rules: Vec<Document> = rights.rules().flat_map(|(_, rules)| rules).collect();
    let for_flux = |namespace: &String| {
        rights::role_and_binding(metadata(config, &format!("{name}-flux"), Some(namespace)), rules.clone(), account)
    };
    objects.extend(spec.namespaces.iter().flat_map(for_flux));
    objects
}

fn script(config: &Janitor<'_>) -> Text {
    // The script's own matcher takes the values of a set with `|` between them.
    let term = |term: &Term| match selector::key_and_values(term) {
        (_, values) if values.is_empty() => term.to_string(),
        (key, values) => format!("{key}{}={}", if selector::is_positive(term) { "" } else { "!" }, values.join("|")),
    };
    let rule = |rule: &Rule| {
        let labels: Vec<String> = rule.labels.iter().map(term).collect();
        call("add_rule", [&rule.names.join(","), &labels.join(","), &rule.ttl])
    };
    let dry_run = if config.spec.dry_run { "yes" } else { "no" };
    let settings = [assign("dry_run", dry_run), assign("own_marker", marker(config)), assign("rules", "")];
    let lines =
        settings.into_iter().chain(config.rules.iter().map(rule)).chain([call("sweep", &config.spec.namespaces)]);
    let main = text![
        "# Generated by krm-teardown. `janitor` has the rules and the namespaces. The functions below it apply them.\n",
        "janitor() {\n  ",
        Text::join(lines, "\n  "),
        "\n}\n",
    ];
    text![&main, library::functions_for(&main, library::FOR_THE_JANITOR).concat(), "\njanitor\n"]
}
