//! What a janitor will do, in words.

use spec::config::{Janitor, janitor::Rule};
use yaml::words::listed;

pub fn explain(config: &Janitor<'_>) -> String {
    let spec = &config.spec;
    let zone = spec.time_zone.as_ref().map_or(String::new(), |zone| format!(" ({zone})"));
    let mut lines = vec![
        format!(
            "ReleaseJanitor {} sweeps {} on the schedule {:?}{zone}",
            config.name,
            listed(&spec.namespaces),
            spec.schedule
        ),
        "A release expires, counted from its last deploy, by the first of these that applies:".to_owned(),
        "  its label janitor/ttl or janitor/expires, or the same annotation on its HelmRelease".to_owned(),
    ];
    lines.extend(
        config.rules.iter().enumerate().map(|(index, rule)| format!("  rule {}: {}", index + 1, describe(rule))),
    );
    lines.push("  any other release: never".to_owned());
    lines.push(match spec.dry_run {
        true => "Dry run: what would go is only logged.".to_owned(),
        false => "It goes by `helm uninstall`, delete hooks included, or by deleting the HelmRelease that owns it."
            .to_owned(),
    });
    let reach = if spec.cluster_wide { "in the whole cluster" } else { "in those namespaces only" };
    lines.push(match config.node.at("pod.serviceAccountName").text() {
        Some(account) => format!("Rights: those of the existing account {account:?}"),
        None => format!("Rights: ClusterRole {} {reach}, and on their HelmReleases", spec.cluster_role),
    });
    lines.join("\n") + "\n"
}

fn describe(rule: &Rule) -> String {
    let names = (!rule.names.is_empty()).then(|| format!("named {}", rule.names.join(" or ")));
    let labels = (!rule.labels.is_empty())
        .then(|| format!("labelled {}", rule.labels.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")));
    let when = if rule.ttl == "forever" { "never".to_owned() } else { format!("after {}", rule.ttl) };
    format!("{}: {when}", listed(&names.into_iter().chain(labels).collect::<Vec<_>>()))
}
