//! The work that the KRM function and `render` share.

use serde_json::Value;

use super::{Notice, existing_hooks, placement};
use crate::{
    config::{self, Config, Overrides, Teardown, teardown::AppliedBy, variables::Variables},
    error::Result,
    generate::{self, Context, Document, Input, janitor, pod},
    kube::{Object, objects, types::Types},
    lint::{Settings, Severity},
    yaml::{Tree, edit::Edit},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Host {
    Function,
    Stream,
}

#[derive(Default)]
pub struct Changes {
    /// The input with its hand-written hooks changed, if any were.
    pub repaired: Option<Vec<Tree>>,
    /// For each file, against `repaired` where that is set.
    pub edits: Vec<Vec<Edit>>,
    /// Objects that belong after the input's.
    pub appended: Vec<Value>,
    pub notices: Vec<Notice>,
}

pub fn transform(input: &[Tree], config: Option<&Config<'_>>, overrides: Overrides<'_>, host: Host) -> Result<Changes> {
    let original = objects(input)?;
    let mut changes = Changes { edits: vec![Vec::new(); input.len()], ..Changes::default() };
    let teardown = match config {
        Some(Config::Teardown(teardown)) => Some(&**teardown),
        _ => None,
    };
    overrides.check()?;
    let variables = teardown.map(|config| config::release::variables(config, overrides)).transpose()?;
    let settings = Settings {
        release: variables.as_ref().map_or(overrides.release, |variables| variables.release.as_ref()?.known()),
        namespace: variables.as_ref().map_or(overrides.namespace, |variables| variables.namespace.as_ref()?.known()),
        applied_by: teardown.and_then(|config| config.spec.applied_by),
    };
    let repaired = existing_hooks::treat(input, &original, teardown, settings, &mut changes.notices)?;
    let trees = repaired.as_deref().unwrap_or(input);
    let objects = if repaired.is_some() { objects(trees)? } else { original };
    let output = match (config, variables) {
        (Some(Config::Teardown(config)), Some(variables)) => Some((
            teardown_objects(config, variables, &objects, host, &mut changes.notices)?,
            format!("Teardown/{}", config.name),
        )),
        (Some(Config::Janitor(config)), _) => {
            let missing = || {
                config
                    .node
                    .parent()
                    .unwrap_or(config.node)
                    .get("metadata")
                    .error("a janitor needs `metadata.namespace`, or --namespace")
            };
            let home = overrides.namespace.or(config.namespace.as_deref()).ok_or_else(missing)?;
            Some((janitor::generate(config, home)?, janitor::marker(config)))
        }
        _ => None,
    };
    if let Some((generated, marker)) = output {
        (changes.edits, changes.appended) =
            placement::place(trees, &objects, generated, &marker, host, &mut changes.notices);
    }
    Ok(Changes { repaired, ..changes })
}

fn teardown_objects(
    config: &Teardown<'_>,
    variables: Variables,
    objects: &[Object<'_>],
    host: Host,
    notices: &mut Vec<Notice>,
) -> Result<Vec<Value>> {
    let context = Context::new(config, variables, Input::Manifests(objects), Types::new(objects))?;
    let stem = generate::stem(&context.release().to_string(), &context.namespace().to_string(), &config.name);
    let settings = pod::settings(pod::KUBECTL_IMAGE, &context.pod);
    let settings = Document::expanded(&settings, config.node.get("pod"), &context.variables)?;
    let generated = generate::generate(config, &context, &stem.into(), &settings)?;
    if !generated.is_empty() {
        match host {
            Host::Stream => check_release_of_chart(config, &context, objects)?,
            Host::Function if matches!(config.spec.applied_by, Some(AppliedBy::Helm | AppliedBy::Argocd)) => {}
            Host::Function => context.warn(
                config.node.get("appliedBy"),
                "only Helm and Argo CD run delete hooks; under any other applier these Jobs do nothing. \
                 If one of the two applies this, set `appliedBy`",
            ),
        }
    }
    notices.extend(context.warnings.take().into_iter().map(|warning| Notice::new(Severity::Warning, warning)));
    Ok(generated.iter().map(Document::to_json).collect())
}

/// Helm tells a post-renderer nothing of the release, so a stale name would aim the hooks at another one.
fn check_release_of_chart(config: &Teardown<'_>, context: &Context<'_>, objects: &[Object<'_>]) -> Result<()> {
    let is_from_helm = objects.first().is_some_and(|first| first.node.tree.text.contains("# Source: "))
        || objects.iter().any(|object| object.annotation("postrenderer.helm.sh/postrender-filename").exists());
    let own = || objects.iter().filter(|object| is_from_helm && !object.annotation(generate::MARKER).exists());
    let (release, namespace) = (context.release().to_string(), context.namespace().to_string());
    let (release, namespace, node) = (release.as_str(), namespace.as_str(), config.node.get("release"));
    let instances: Vec<&str> = own().filter_map(|object| object.label("app.kubernetes.io/instance").text()).collect();
    if let Some(other) = instances.first().filter(|_| !instances.contains(&release)) {
        let message = format!(
            "the release is given as {release:?}, but the input's app.kubernetes.io/instance label is {other:?}"
        );
        // Some charts add a suffix to the release's name.
        if !instances.iter().any(|instance| instance.contains(release)) {
            return Err(node.get("name").error(message));
        }
        context.warn(node.get("name"), message);
    }
    let namespaces: Vec<&str> = own().filter_map(|object| object.namespace).collect();
    if let Some(other) = namespaces.first().filter(|_| !namespaces.contains(&namespace)) {
        let message = format!("the namespace is given as {namespace:?}, but the input's objects are in {other:?}");
        context.warn(node.get("namespace"), message);
    }
    Ok(())
}
