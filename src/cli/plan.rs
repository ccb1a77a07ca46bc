//! The `plan` command.

use std::{collections::HashSet, path::Path};

use anyhow::{Result, bail};

use super::{Host, args, helm::Helm, inputs, live, subjects::Subjects};
use crate::{
    chart::{Files, Install, repair::render_all},
    config::{self, Config},
    krm::{self, Notice},
    kube::{self, MARKER, Object},
    lint::{self, Settings, model::Model},
    report::{janitor_plan, plan},
    words,
    yaml::{Tree, edit},
};

pub fn run(plan: &args::Plan, host: &dyn Host) -> Result<u8> {
    let arguments = &plan.subjects;
    let subjects = Subjects::read(arguments, host)?;
    let mut objects = kube::objects(&subjects.manifests)?;
    let (janitors, generated) = of_configs(&subjects.manifests, &objects, arguments)?;
    for finding in lint::generated::stale(&objects, arguments.settings()) {
        host.print_error(&Notice::of_finding(&finding, finding.object.node).to_string());
    }
    objects.retain(|object| !config::is_config(object.node));
    objects.extend(kube::objects(&generated)?);
    let render = |path: &Path| {
        let helm = Helm { host, values: &arguments.values, shown: inputs::shown(path) };
        let render = |files: &Files, install: Install<'_>| helm.render(files, install);
        render_all(&inputs::read_chart(host, path)?, arguments.release.overrides().into(), &render)
    };
    if plan.live {
        if !subjects.charts.is_empty() && (arguments.release.release.is_none() || arguments.release.namespace.is_none())
        {
            bail!(
                "for a chart, --live needs --release and --namespace. To see what is installed, pipe `helm get hooks` in"
            );
        }
        let rendered = subjects.charts.iter().map(|path| render(path)).collect::<Result<Vec<_>>>()?;
        objects.extend(kube::objects(&rendered)?);
        return live::run(&objects, plan, host);
    }
    let mut sections = janitors;
    if !objects.is_empty() || (sections.is_empty() && subjects.charts.is_empty()) {
        sections.push(plan::uninstall(&Model::new(&objects, arguments.settings())));
    }
    for path in &subjects.charts {
        let (install, rendered) = (Install::from(arguments.release.overrides()), [render(path)?]);
        let settings = Settings { namespace: Some(install.namespace), ..arguments.settings() };
        let timeline = plan::uninstall(&Model::new(&kube::objects(&rendered)?, settings));
        sections.push(format!(
            "{}, as release {} in namespace {}\n{timeline}",
            words::one_line(&inputs::shown(path)),
            install.release,
            install.namespace
        ));
    }
    super::print(host, &sections.join("\n"))?;
    Ok(0)
}

/// A config whose output is not among the manifests stands for it. Gives the janitors' plans, and the hooks.
fn of_configs(trees: &[Tree], objects: &[Object<'_>], arguments: &args::Subjects) -> Result<(Vec<String>, Vec<Tree>)> {
    let (mut janitors, mut generated) = (Vec::new(), Vec::new());
    let markers: HashSet<&str> = objects.iter().filter_map(|object| object.annotation(MARKER).text()).collect();
    for config in objects.iter().filter(|object| config::is_config(object.node)) {
        match Config::read(config.node)? {
            Some(Config::Janitor(janitor)) => janitors.push(janitor_plan::explain(&janitor)),
            Some(Config::Teardown(config)) if markers.contains(config.marker().as_str()) => {}
            config => {
                let changes = krm::transform(trees, config.as_ref(), arguments.release.overrides(), krm::Host::Stream)?;
                generated.push(Tree::parse("<generated>", edit::documents(&changes.appended, false))?);
            }
        }
    }
    Ok((janitors, generated))
}
