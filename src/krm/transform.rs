//! The work that the KRM function and `render` share.

use serde_json::Value;

use super::{
    Notice,
    earlier_output::EarlierOutput,
    existing_hooks,
    own_output::{self, Output},
    placement,
};
use crate::{
    config::{self, Config, Overrides, Teardown, variables::Variables},
    error::{Error, Result},
    generate::{self, janitor},
    kube::{Object, kpt, objects},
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
    let variables = teardown.map(|config| config::release::variables(config, overrides, &original)).transpose()?;
    let settings = Settings {
        release: variables.as_ref().map_or(overrides.release, |variables| variables.release.as_ref()?.known()),
        namespace: variables.as_ref().map_or(overrides.namespace, |variables| variables.namespace.as_ref()?.known()),
        applied_by: teardown.and_then(|config| config.spec.applied_by),
        config: teardown.map(|config| config.name.as_str()),
    };
    let repaired = existing_hooks::treat(input, &original, teardown, settings, &mut changes.notices)?;
    let trees = repaired.as_deref().unwrap_or(input);
    let objects = if repaired.is_some() { objects(trees)? } else { original };
    let output = match config {
        Some(Config::Teardown(config)) => Some((
            teardown_objects(
                config,
                variables.clone().unwrap_or_default(),
                settings,
                &objects,
                host,
                &mut changes.notices,
            )?,
            format!("Teardown/{}", config.name),
            config.node,
        )),
        Some(Config::Janitor(config)) => {
            let missing = || {
                config
                    .node
                    .parent()
                    .unwrap_or(config.node)
                    .get("metadata")
                    .error("a janitor needs `metadata.namespace`, or --namespace")
            };
            let home = overrides.namespace.or(config.namespace.as_deref()).ok_or_else(missing)?;
            Some((janitor::generate(config, home)?, janitor::marker(config), config.node))
        }
        None => None,
    };
    let output = output
        .map(|(generated, marker, spec)| {
            Ok(Output { generated, earlier: EarlierOutput::find(&objects, marker)?, spec })
        })
        .transpose()?;
    let mode = teardown.map(|config| config.spec.existing_hooks).unwrap_or_default();
    changes.notices.extend(own_output::check(&objects, output.as_ref(), settings, mode)?);
    if let Some(output) = output {
        let config = Object::new(output.spec.parent().unwrap_or(output.spec));
        let hidden =
            output.earlier.if_hidden().filter(|_| objects.iter().take(1).chain([&config]).any(kpt::is_filtered));
        let warning = |message| Error::at_line(&config.node.tree.name, config.node.line(), message);
        changes.notices.extend(hidden.map(|message| Notice::new(Severity::Warning, warning(message))));
        (changes.edits, changes.appended) = placement::place(trees, output, host, &mut changes.notices);
    }
    Ok(Changes { repaired, ..changes })
}

fn teardown_objects(
    config: &Teardown<'_>,
    variables: Variables,
    settings: Settings<'_>,
    objects: &[Object<'_>],
    host: Host,
    notices: &mut Vec<Notice>,
) -> Result<Vec<Value>> {
    let (generated, mut warnings) = generate::for_manifests(config, variables, objects)?;
    let follows_package = config.node.get("release").to_value().to_string().contains("$(package)");
    if let Some(name) =
        follows_package.then(|| kpt::package_name(objects)).flatten().filter(|name| name.str() == "example")
    {
        warnings.push(name.error(
            "$(package) is kpt's placeholder `example`, which every clone shares. Before you apply this package, \
             set its name here, or fetch it with `kpt pkg get --for-deployment`",
        ));
    }
    match host {
        _ if generated.is_empty() => {}
        Host::Stream => warnings.extend(check_release_of_chart(config, settings.release.unwrap_or(""), objects)?),
        Host::Function if config.spec.applied_by.is_some() => {}
        Host::Function => warnings.push(config.node.get("appliedBy").error(
            "only Helm and Argo CD run delete hooks; under any other applier these Jobs do nothing. \
             Set `appliedBy` to helm or argocd, or to kubectl and tear down with `krm-teardown destroy`",
        )),
    }
    notices.extend(warnings.into_iter().map(|warning| Notice::new(Severity::Warning, warning)));
    Ok(generated)
}

/// Helm tells a post-renderer nothing of the release, so a stale name would aim the hooks at another one. Gives a
/// warning where that is only likely.
fn check_release_of_chart(config: &Teardown<'_>, release: &str, objects: &[Object<'_>]) -> Result<Option<Error>> {
    let is_from_helm = objects.first().is_some_and(|first| first.node.tree.text.contains("# Source: "))
        || objects.iter().any(|object| object.annotation("postrenderer.helm.sh/postrender-filename").exists());
    let own = objects.iter().filter(|object| is_from_helm && !object.is_generated());
    let instances: Vec<&str> = own.filter_map(|object| object.label("app.kubernetes.io/instance").text()).collect();
    let Some(other) = instances.first().filter(|_| !instances.contains(&release)) else { return Ok(None) };
    let fault = config.node.at("release.name").error(format!(
        "the release is given as {release:?}, but the input's app.kubernetes.io/instance label is {other:?}"
    ));
    // Some charts add a suffix to the release's name.
    if instances.iter().any(|instance| instance.contains(release)) { Ok(Some(fault)) } else { Err(fault) }
}
