//! The `verify` command.

use anyhow::{Context, Result, bail};
use chart::{CONFIG_PATH, Files, Install, config_faults, generated};
use cluster::verify::{self, ChartUnderTest, VerifyOptions};

use crate::cli::{
    args, chart_files,
    helm::{self, Helm},
    host::{Host, Stream},
    inputs, output,
    setup::ChartSetup,
    terminal::{self, Terminal},
};

pub fn run(arguments: &args::VerifyArgs, host: &dyn Host) -> Result<u8> {
    let named: Vec<&String> = arguments.cluster.kubeconfig.iter().chain(&arguments.cluster.context).collect();
    // An unset shell variable gives an empty flag, which would stand for the current cluster.
    if named.is_empty() || named.iter().any(|name| name.is_empty()) {
        bail!("`verify` installs the chart and runs its hooks, so name a test cluster with --kubeconfig or --context");
    }
    let shown = inputs::shown(&arguments.chart);
    let path = host.canonical(&arguments.chart).with_context(|| {
        format!("{shown}: cannot read it; give a chart's folder, or an archive such as `helm pull` saves")
    })?;
    let is_archive = !inputs::is_folder(host, &path)?;
    if !is_archive && !chart_files::is_chart(host, &path) {
        bail!("{shown}: not a chart: it has no Chart.yaml");
    }
    let values = args::ValuesArgs { files: arguments.files.clone(), set: arguments.set.clone(), ..Default::default() };
    let setup = ChartSetup::find(host, &arguments.chart, &arguments.release, &values)?;
    let mut files = setup.read_chart(host, &arguments.chart)?;
    let helm = Helm { host, setup: &setup, shown: shown.clone() };
    let render = |files: &Files, install: Install<'_>| helm.render(files, install);
    if let Some(path) = &arguments.config {
        let file = inputs::read_named_tree(host, path)?;
        let config = config_faults::teardown_in(&file)?;
        files = generated::with_config(&config, &files, setup.names(Some(&config)).into(), &render)?;
    }
    // A config that does not load is no error here: Helm installs the chart whatever the config holds.
    let config_file = files.parsed(CONFIG_PATH).and_then(Result::ok);
    let config = config_file.as_ref().and_then(|file| config_faults::teardown_in(file).ok());
    let (path, given_config) = (path.to_string_lossy(), arguments.config.as_deref().map(inputs::shown));
    let (value_flags, value_files) = setup.flags.value_flags();
    let chart = ChartUnderTest {
        files: &files,
        shown: &shown,
        path: given_config.is_none().then_some(&path),
        is_archive,
        given_config: given_config.as_deref(),
        levels: &setup.levels,
        names: setup.names(config.as_deref()),
        value_flags: &value_flags,
        value_files: &value_files,
        render: &render,
    };
    let options = VerifyOptions {
        connect: arguments.cluster.connect_options(),
        helm: &helm::program(host),
        namespace: arguments.release.namespace.as_deref(),
        release: arguments.release.release.as_deref(),
        wait: arguments.wait,
        allow_unready: arguments.allow_unready,
        others: arguments.others.as_deref(),
        exercise: arguments.exercise.as_deref(),
        ignore: &arguments.ignore,
        timeout: arguments.timeout,
    };
    // Standard output is for the report.
    let result = verify::run(&chart, &options, &Terminal::new(host, Stream::Error, &arguments.cluster));
    let outcome = match result {
        Err(error) if error.is::<cluster::Interrupted>() => {
            output::report(host, &error);
            return Ok(terminal::INTERRUPTED);
        }
        result => result?,
    };
    output::print_report(host, &outcome, arguments.format)
}
