//! The `plan` command.

use std::collections::HashSet;

use anyhow::Result;
use chart::{CONFIG_PATH, Files, Install, config_faults, helm::CannotRunHelm, hook_signs, repair::render_all};
use krm::Notice;
use kube::{MARKER, Object};
use lint::{
    Settings,
    model::Model,
    report::{janitor_plan, plan},
};
use spec::{config, config::Config};
use yaml::{Tree, edit, words};

use crate::cli::{
    args, chart_files,
    helm::Helm,
    host::Host,
    inputs, output,
    parallel::for_each_chart,
    subjects::{Exclusions, FoundChart, Subjects},
};

pub fn run(plan: &args::PlanArgs, host: &dyn Host) -> Result<u8> {
    let arguments = &plan.subjects;
    let subjects = Subjects::read(arguments, Exclusions::Ignore, host)?;
    let mut failures = subjects.failures;
    failures.extend(subjects.bad_configs.into_iter().map(|(error, ..)| error.into()));
    failures.iter().for_each(|failure| output::report(host, failure));
    for (why, ..) in &subjects.passed_over {
        inputs::say_skipped(host, &why.file, &why.message);
    }
    // The manifests are one release, so without one of them its plan would be wrong.
    if !failures.is_empty() && (plan.live || subjects.charts.is_empty()) {
        return Ok(2);
    }
    let manifests = if failures.is_empty() { &subjects.manifests[..] } else { &[] };
    let mut objects = kube::objects(manifests)?;
    let (janitors, generated) = of_configs(manifests, &objects, arguments)?;
    for finding in lint::generated::stale(&objects, arguments.settings()) {
        host.print_error(&Notice::of_finding(&finding, finding.object.node).to_string());
    }
    objects.retain(|object| !config::is_config(object.node));
    objects.extend(kube::objects(&generated)?);
    #[cfg(not(target_family = "wasm"))]
    if plan.live {
        if !subjects.charts.is_empty() && (arguments.release.release.is_none() || arguments.release.namespace.is_none())
        {
            anyhow::bail!(
                "for a chart, --live needs --release and --namespace. To see what is installed, pipe `helm get hooks` in"
            );
        }
        let render = |chart: &FoundChart| {
            render(host, chart, &chart_files::read_chart(host, &chart.path)?, arguments.release.overrides().into())
        };
        let rendered = subjects.charts.iter().map(render).collect::<Result<Vec<_>>>()?;
        objects.extend(kube::objects(&rendered)?);
        return super::live_plan::run(&objects, plan, host);
    }
    let (mut sections, mut has_failed) = (janitors, !failures.is_empty());
    if !objects.is_empty() || (sections.is_empty() && subjects.charts.is_empty()) {
        sections.push(plan::uninstall(&Model::new(&objects, arguments.settings())));
    }
    let is_among_several = subjects.is_among_several;
    for section in
        for_each_chart(host, &subjects.charts, |host, chart| of_chart(host, chart, arguments, is_among_several))
    {
        match section {
            Ok(section) => sections.push(section),
            Err(failure) if failure.is::<CannotRunHelm>() => return Err(failure),
            Err(failure) => {
                output::report(host, &failure);
                has_failed = true;
            }
        }
    }
    output::print(host, &sections.join("\n"))?;
    Ok(if has_failed { 2 } else { 0 })
}

fn render(host: &dyn Host, chart: &FoundChart, files: &Files, install: Install<'_>) -> Result<Tree> {
    let helm = Helm { host, setup: &chart.setup, shown: inputs::shown(&chart.path) };
    render_all(files, install, &|files, install| helm.render(files, install))
}

fn of_chart(
    host: &dyn Host,
    chart: &FoundChart,
    arguments: &args::SubjectsArgs,
    is_among_several: bool,
) -> Result<String> {
    let (files, shown) = (chart_files::read_chart(host, &chart.path)?, words::one_line(&inputs::shown(&chart.path)));
    if files.is_library {
        return Ok(format!("{shown} is a library, which is never installed\n"));
    }
    // The plan is of the templates, which a config that does not load leaves as they are.
    let config = files.parsed(CONFIG_PATH).and_then(Result::ok);
    let config = config.as_ref().and_then(|file| config_faults::teardown_in(file).ok());
    let names = chart.setup.names(config.as_deref());
    let install = Install::from(names);
    let has_no_hook = || chart.setup.texts(host).is_some_and(|values| !hook_signs::in_chart(&files, &values));
    let rendered = match render(host, chart, &files, install) {
        Err(failure) if is_among_several && !failure.is::<CannotRunHelm>() && has_no_hook() => {
            return Ok(format!("{shown} does not render, but nothing in it can be a delete hook\n"));
        }
        rendered => [rendered?],
    };
    let settings = Settings { namespace: Some(install.namespace), ..arguments.settings_of(names, config.as_deref()) };
    let timeline = plan::uninstall(&Model::new(&kube::objects(&rendered)?, settings));
    Ok(format!("{shown}, as release {} in namespace {}\n{timeline}", install.release, install.namespace))
}

/// A config whose output is not among the manifests stands for it. Gives the janitors' plans, and the hooks.
fn of_configs(
    trees: &[Tree],
    objects: &[Object<'_>],
    arguments: &args::SubjectsArgs,
) -> Result<(Vec<String>, Vec<Tree>)> {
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
