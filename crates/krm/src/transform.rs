//! The work that the KRM function and `render` share.

use generate::janitor;
use kube::{Object, kpt, objects};
use lint::{Settings, Severity};
use serde_json::Value;
use spec::{
    config,
    config::{Config, Overrides, Teardown, variables::Variables},
};
use yaml::{
    Tree,
    edit::Edit,
    error::{Error, Result},
};

use super::{
    Notice,
    earlier_output::EarlierOutput,
    existing_hooks,
    host::Host,
    own_output::{self, GeneratedOutput},
    placement, release_check,
};

#[derive(Default)]
pub struct Changes {
    /// The whole input, if any of its hand-written hooks were changed.
    pub repaired: Option<Vec<Tree>>,
    /// The edits for each file. They apply to `repaired` if that is set.
    pub edits: Vec<Vec<Edit>>,
    /// Objects that belong after the input's.
    pub appended: Vec<Value>,
    pub notices: Vec<Notice>,
}

pub(crate) fn transform(
    input: &[Tree],
    config: Option<&Config<'_>>,
    overrides: Overrides<'_>,
    host: Host,
) -> Result<Changes> {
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
        is_for_destroy: host == Host::Destroy,
        config: teardown.map(|config| config.name.as_str()),
        ..Settings::default()
    };
    let repaired = existing_hooks::apply(input, &original, teardown, settings, host, &mut changes.notices)?;
    let trees = repaired.as_deref().unwrap_or(input);
    let objects = if repaired.is_some() { objects(trees)? } else { original };
    let output_of = |generated, marker, spec| {
        EarlierOutput::find(&objects, marker).map(|earlier| GeneratedOutput { generated, earlier, spec })
    };
    let output = match (config, &variables) {
        (Some(Config::Teardown(config)), Some(variables)) => {
            let generated = teardown_objects(config, variables, &objects, host, &mut changes.notices)?;
            Some(output_of(generated, config.marker(), config.node)?)
        }
        (Some(Config::Janitor(config)), _) => {
            let metadata = config.node.parent().unwrap_or(config.node).get("metadata");
            let missing = || metadata.error("a janitor needs `metadata.namespace`, or --namespace");
            let home = overrides.namespace.or(config.namespace.as_deref()).ok_or_else(missing)?;
            Some(output_of(janitor::generate(config, home)?, config.marker(), config.node)?)
        }
        _ => None,
    };
    let mode = teardown.map(|config| config.spec.existing_hooks).unwrap_or_default();
    changes.notices.extend(own_output::check(&objects, output.as_ref(), settings, mode)?);
    match output {
        Some(output) if host == Host::HooksOnly => changes.appended = output.generated,
        Some(output) => {
            let hidden = output.earlier.warning_if_hidden(&objects, output.spec);
            changes.notices.extend(hidden.map(|warning| Notice::new(Severity::Warning, warning)));
            (changes.edits, changes.appended) = placement::place(trees, output, host, &mut changes.notices);
        }
        None => {}
    }
    Ok(Changes { repaired, ..changes })
}

/// The objects that a config generates for these manifests, and its warnings. Nothing is linted.
pub fn hooks_of(
    config: &Teardown<'_>,
    objects: &[Object<'_>],
    overrides: Overrides<'_>,
) -> Result<(Vec<Value>, Vec<Notice>)> {
    let (variables, mut warnings) = (config::release::variables(config, overrides, objects)?, Vec::new());
    Ok((teardown_objects(config, &variables, objects, Host::Stream, &mut warnings)?, warnings))
}

fn teardown_objects(
    config: &Teardown<'_>,
    variables: &Variables,
    objects: &[Object<'_>],
    host: Host,
    notices: &mut Vec<Notice>,
) -> Result<Vec<Value>> {
    let (generated, mut warnings) = generate::for_manifests(config, variables.clone(), objects)?;
    warnings.extend(check_package_name(config, objects));
    let release = variables.release.clone().unwrap_or_default().to_string();
    if !generated.is_empty() {
        warnings.extend(release_check::check(config, &release, objects, host)?);
        if host == Host::Function && config.spec.applied_by.is_none() {
            warnings.push(config.node.get("appliedBy").error(
                "only Helm and Argo CD run delete hooks; under any other applier these Jobs do nothing. \
                 Set `appliedBy` to helm or argocd, or to kubectl and tear down with `krm-teardown destroy`",
            ));
        }
    }
    notices.extend(warnings.into_iter().map(|warning| Notice::new(Severity::Warning, warning)));
    Ok(generated)
}

fn check_package_name(config: &Teardown<'_>, objects: &[Object<'_>]) -> Option<Error> {
    let name = config.node.get("release").mentions("$(package)").then(|| kpt::package_name(objects))??;
    (name.str() == "example").then(|| {
        name.error(
            "$(package) is kpt's placeholder `example`, which every clone shares. Before you apply this package, \
             set its name here, or fetch it with `kpt pkg get --for-deployment`",
        )
    })
}
