//! A function that kustomize gives no resources, which is what happens to a config under `generators`.

use kube::Object;
use lint::Severity;
use spec::config::{
    Config, Teardown,
    step::{Action, Step},
};
use yaml::Node;

use super::Notice;

const CAUSE: &str = "kustomize passed none of the resources. If this config is under `generators`, list it under \
                     `transformers`";

/// An error if a step is made from the input, or else a warning. It cannot always be an error, since a transformer of an
/// empty kustomization gets exactly the same ResourceList.
pub fn notice(list: Node<'_>, config: Option<&Config<'_>>) -> Option<Notice> {
    let Some(Config::Teardown(config)) = config.filter(|_| holds_only_the_config(list)) else { return None };
    Some(match step_made_from_input(config) {
        Some(step) => {
            Notice::new(Severity::Error, step.node.error(format!("this step is made from the input, but {CAUSE}")))
        }
        None => {
            let message =
                format!("{CAUSE}: a generator's Jobs are renamed and moved afterwards, and may then refuse to run");
            Notice::new(Severity::Warning, config.node.error(message))
        }
    })
}

pub fn step_made_from_input<'c, 't>(config: &'c Teardown<'t>) -> Option<&'c Step<'t>> {
    config.all_steps().find(|step| {
        step.is_from_input() || matches!(step.action, Action::DeleteHookLeftovers | Action::DeleteUnusedCrds)
    })
}

/// kustomize finds a function by the annotation of an item, so it adds the config to an empty list. kpt's items have a
/// path.
fn holds_only_the_config(list: Node<'_>) -> bool {
    let mut items = list.get("items").items().map(Object::new);
    let (Some(only), None) = (items.next(), items.next()) else { return false };
    let config = Object::new(list.get("functionConfig"));
    (only.kind, only.name) == (config.kind, config.name)
        && only.annotation("config.kubernetes.io/function").exists()
        && only.host_path().is_none()
}
