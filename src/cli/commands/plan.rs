//! The `plan` command.

use std::collections::HashSet;

use anyhow::{Result, bail};
use chart::{
    CONFIG_PATH, Files, Install, config_faults, generated, helm::CannotRunHelm, hook_signs, repair::render_all,
};
use krm::Notice;
use kube::{MARKER, Object};
use lint::{
    Settings,
    model::Model,
    report::{janitor_plan, plan},
};
use serde_json::{Value, json};
use spec::{config, config::Config};
use yaml::{Tree, edit, emit, words};

use crate::cli::{
    args::{PlanArgs, SubjectsArgs, TextOrJson},
    helm::Helm,
    host::{Host, Stream},
    inputs, output,
    parallel::for_each_chart,
    subjects::{Exclusions, FoundChart, Subjects},
};

/// The plan of one chart, one janitor, or all the manifests.
struct Section {
    text: String,
    jobs: Vec<Value>,
}

impl Section {
    fn without_jobs(text: String) -> Self {
        Self { text, jobs: Vec::new() }
    }

    fn of(model: &Model<'_, '_>) -> Self {
        Self { text: plan::uninstall(model), jobs: plan::jobs_as_json(model) }
    }
}

pub fn run(plan: &PlanArgs, host: &dyn Host) -> Result<u8> {
    let arguments = &plan.subjects;
    let config = plan.config.as_ref().map(|path| inputs::read_named_tree(host, path)).transpose()?;
    let has_only_config = config.is_some() && arguments.paths.is_empty() && host.is_terminal(Stream::Input);
    let subjects =
        if has_only_config { Subjects::default() } else { Subjects::read(arguments, Exclusions::Ignore, host)? };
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
    if config.is_some() && !subjects.charts.is_empty() && subjects.charts.len() + subjects.manifests.len() > 1 {
        bail!("--config is for one release; give it one chart, or only manifests");
    }
    let manifests = if failures.is_empty() { &subjects.manifests[..] } else { &[] };
    let mut objects = kube::objects(manifests)?;
    let for_manifests = config.as_ref().filter(|_| subjects.charts.is_empty());
    let (janitors, generated) = expand_configs(for_manifests, manifests, &mut objects, arguments, host)?;
    objects.extend(kube::objects(&generated)?);
    #[cfg(not(target_family = "wasm"))]
    if plan.live {
        if !subjects.charts.is_empty() && (arguments.release.release.is_none() || arguments.release.namespace.is_none())
        {
            bail!(
                "for a chart, --live needs --release and --namespace. To see what is installed, pipe `helm get hooks` in"
            );
        }
        let render = |chart| render(host, chart, &read_chart(host, chart, plan)?, arguments.release.overrides().into());
        let rendered = subjects.charts.iter().map(render).collect::<Result<Vec<_>>>()?;
        objects.extend(kube::objects(&rendered)?);
        return super::live_plan::run(&objects, plan, host);
    }
    let (mut sections, mut has_failed) = (janitors, !failures.is_empty());
    if !objects.is_empty() || (sections.is_empty() && subjects.charts.is_empty()) {
        sections.push(Section::of(&Model::new(&objects, arguments.settings())));
    }
    let is_among_several = subjects.is_among_several;
    for section in for_each_chart(host, &subjects.charts, |host, chart| of_chart(host, chart, plan, is_among_several)) {
        match section {
            Ok(section) => sections.push(section),
            Err(failure) if failure.is::<CannotRunHelm>() => return Err(failure),
            Err(failure) => {
                output::report(host, &failure);
                has_failed = true;
            }
        }
    }
    output::print(host, &formatted(sections, plan.format))?;
    Ok(if has_failed { 2 } else { 0 })
}

fn formatted(sections: Vec<Section>, format: TextOrJson) -> String {
    match format {
        TextOrJson::Text => sections.into_iter().map(|section| section.text).collect::<Vec<_>>().join("\n"),
        TextOrJson::Json => {
            let jobs: Value = sections.into_iter().flat_map(|section| section.jobs).collect();
            emit::json(&json!({"jobs": jobs})) + "\n"
        }
    }
}

/// The chart's files. With `--config`, they are as if `chart` had been run with that config.
fn read_chart(host: &dyn Host, chart: &FoundChart, plan: &PlanArgs) -> Result<Files> {
    let files = chart.setup.read_chart(host, &chart.path)?;
    let Some(path) = &plan.config else { return Ok(files) };
    let tree = inputs::read_named_tree(host, path)?;
    let config = config_faults::teardown_in(&tree)?;
    let helm = Helm { host, setup: &chart.setup, shown: inputs::shown(&chart.path) };
    let install = chart.setup.names(Some(&config)).into();
    generated::with_config(&config, &files, install, &|files, install| helm.render(files, install))
}

fn render(host: &dyn Host, chart: &FoundChart, files: &Files, install: Install<'_>) -> Result<Tree> {
    let helm = Helm { host, setup: &chart.setup, shown: inputs::shown(&chart.path) };
    render_all(files, install, &|files, install| helm.render(files, install))
}

fn of_chart(host: &dyn Host, chart: &FoundChart, plan: &PlanArgs, is_among_several: bool) -> Result<Section> {
    let (files, shown) = (read_chart(host, chart, plan)?, words::one_line(&inputs::shown(&chart.path)));
    if files.is_library {
        return Ok(Section::without_jobs(format!("{shown} is a library, which is never installed\n")));
    }
    // The plan is of the templates, which a config that does not load leaves as they are.
    let config = files.parsed(CONFIG_PATH).and_then(Result::ok);
    let config = config.as_ref().and_then(|file| config_faults::teardown_in(file).ok());
    let names = chart.setup.names(config.as_deref());
    let install = Install::from(names);
    let has_no_hook = || chart.setup.texts(host).is_some_and(|values| !hook_signs::in_chart(&files, &values));
    let rendered = match render(host, chart, &files, install) {
        Err(failure) if is_among_several && !failure.is::<CannotRunHelm>() && has_no_hook() => {
            return Ok(Section::without_jobs(format!(
                "{shown} does not render, but nothing in it can be a delete hook\n"
            )));
        }
        rendered => [rendered?],
    };
    let settings =
        Settings { namespace: Some(install.namespace), ..plan.subjects.settings_of(names, config.as_deref()) };
    let mut section = Section::of(&Model::new(&kube::objects(&rendered)?, settings));
    section
        .text
        .insert_str(0, &format!("{shown}, as release {} in namespace {}\n", install.release, install.namespace));
    section.jobs.iter_mut().for_each(|job| job["chart"] = shown.as_str().into());
    Ok(section)
}

/// Takes the configs out of `objects`, and gives the janitors' plans and the hooks that the other configs stand for. A
/// config among the manifests counts unless its output is there too. The config `named` always counts, in place of its
/// earlier output.
fn expand_configs<'t>(
    named: Option<&'t Tree>,
    manifests: &'t [Tree],
    objects: &mut Vec<Object<'t>>,
    arguments: &SubjectsArgs,
    host: &dyn Host,
) -> Result<(Vec<Section>, Vec<Tree>)> {
    let mut configs: Vec<Config<'t>> = named.map(Config::from_file).transpose()?.into_iter().collect();
    if let [named] = &configs[..] {
        objects.retain(|object| object.annotation(MARKER).str() != named.marker());
    }
    let mut markers: HashSet<String> = configs.iter().map(Config::marker).collect();
    let generated_by = objects.iter().filter_map(|object| object.annotation(MARKER).text());
    markers.extend(generated_by.filter(|marker| marker.starts_with("Teardown/")).map(str::to_owned));
    for object in objects.iter().filter(|object| config::is_config(object.node)) {
        configs.extend(Config::read(object.node)?.filter(|config| !markers.contains(&config.marker())));
    }
    for finding in lint::generated::stale(objects, arguments.settings()) {
        host.print_error(&Notice::of_finding(&finding, finding.object.node).to_string());
    }
    objects.retain(|object| !config::is_config(object.node));

    let (mut janitors, mut generated) = (Vec::new(), Vec::new());
    for config in &configs {
        match config {
            Config::Janitor(janitor) => janitors.push(Section::without_jobs(janitor_plan::explain(janitor))),
            Config::Teardown(teardown) => {
                let (hooks, _) = krm::hooks_of(teardown, &kube::objects(manifests)?, arguments.release.overrides())?;
                generated.push(Tree::parse("<generated>", edit::documents(&hooks, false))?);
            }
        }
    }
    Ok((janitors, generated))
}
