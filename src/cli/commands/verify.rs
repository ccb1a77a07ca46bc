//! The `verify` command.

use anyhow::{Context, Result, bail};
use chart::{CONFIG_PATH, config_faults};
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
    let files = chart_files::read_chart(host, &arguments.chart)?;
    // A config that does not load is no error here: Helm installs the chart whatever the config holds.
    let config_file = files.parsed(CONFIG_PATH).and_then(Result::ok);
    let config = config_file.as_ref().and_then(|file| config_faults::teardown_in(file).ok());
    let helm = Helm { host, setup: &setup, shown: shown.clone() };
    let (value_flags, value_files) = setup.flags.value_flags();
    let chart = ChartUnderTest {
        files: &files,
        shown: &shown,
        path: &path.to_string_lossy(),
        is_archive,
        names: setup.names(config.as_deref()),
        value_flags: &value_flags,
        value_files: &value_files,
        render: &|files, install| helm.render(files, install),
    };
    let options = VerifyOptions {
        connect: arguments.cluster.connect_options(),
        helm: &helm::program(host),
        namespace: arguments.release.namespace.as_deref(),
        wait: arguments.wait,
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
