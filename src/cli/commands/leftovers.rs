//! The `leftovers` command.

use anyhow::Result;
use cluster::leftovers::{self, LeftoversOptions};
use spec::config::Overrides;

use crate::cli::{
    args::LeftoversArgs,
    host::{Host, Stream},
    output,
    terminal::Terminal,
};

pub fn run(arguments: &LeftoversArgs, host: &dyn Host) -> Result<u8> {
    let namespace = arguments.namespace.as_deref();
    Overrides { release: None, namespace }.check()?;
    let (connect, all_namespaces) = (arguments.cluster.connect_options(), arguments.all_namespaces);
    // Standard output is for the report.
    let terminal = Terminal::new(host, Stream::Error, &arguments.cluster);
    let report = leftovers::find(&LeftoversOptions { connect, namespace, all_namespaces }, &terminal)?;
    output::print_report(host, &report, arguments.format)
}
