//! The `plan` command.

use anyhow::Result;

use super::{Host, args, helm::Helm, inputs, subjects::Subjects};
use crate::{
    chart::{Files, Install, repair::render_all},
    config::{API_VERSION, Config},
    krm, kube,
    lint::{Settings, model::Model},
    report::{janitor_plan, plan},
    words,
    yaml::{Tree, edit},
};

pub fn run(arguments: &args::Subjects, host: &dyn Host) -> Result<u8> {
    let subjects = Subjects::read(arguments, host)?;
    let mut sections = Vec::new();
    if !subjects.manifests.is_empty() || subjects.charts.is_empty() {
        sections.push(of_manifests(&subjects.manifests, arguments)?);
    }
    for path in &subjects.charts {
        let helm = Helm { host, values: &arguments.values, shown: inputs::shown(path) };
        let install = Install::from(arguments.release.overrides());
        let render = |files: &Files, install: Install<'_>| helm.render(files, install);
        let rendered = [render_all(&inputs::read_chart(host, path)?, install, &render)?];
        let settings = Settings { namespace: Some(install.namespace), ..arguments.settings() };
        let timeline = plan::uninstall(&Model::new(&kube::objects(&rendered)?, settings));
        sections.push(format!(
            "{}, as release {} in namespace {}\n{timeline}",
            words::one_line(&helm.shown),
            install.release,
            install.namespace
        ));
    }
    super::print(host, &sections.join("\n"))?;
    Ok(0)
}

/// A config among the manifests stands for what it generates.
fn of_manifests(trees: &[Tree], arguments: &args::Subjects) -> Result<String> {
    let (configs, mut objects): (Vec<_>, Vec<_>) =
        kube::objects(trees)?.into_iter().partition(|object| object.node.get("apiVersion").str() == API_VERSION);
    let (mut generated, mut sections) = (Vec::new(), Vec::new());
    for config in configs {
        match Config::read(config.node)? {
            Some(Config::Janitor(janitor)) => sections.push(janitor_plan::explain(&janitor)),
            config => {
                let changes = krm::transform(trees, config.as_ref(), arguments.release.overrides(), krm::Host::Stream)?;
                generated.push(Tree::parse("<generated>", edit::documents(&changes.appended, false))?);
            }
        }
    }
    objects.extend(kube::objects(&generated)?);
    if sections.is_empty() || !objects.is_empty() {
        sections.push(plan::uninstall(&Model::new(&objects, arguments.settings())));
    }
    Ok(sections.join("\n"))
}
