//! Printing results and errors.

use std::io;

use anyhow::Context;
use krm::Outcome;
use yaml::words;

use super::host::Host;

/// Writes to standard output. A closed pipe, as under `| head`, is no error and does not change the exit code.
pub fn print(host: &dyn Host, text: &str) -> anyhow::Result<()> {
    match host.print(text) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the output"),
    }
}

pub fn report(host: &dyn Host, error: &anyhow::Error) {
    // Each later line gets a prefix. Otherwise text from the input could start a line, and a CI runner could take it
    // for a command.
    let lines = words::printable(&format!("{error:#}")).replace('\n', "\n  | ");
    host.print_error(&format!("error: {lines}\n"));
}

/// Gives the exit code.
#[cfg(not(target_family = "wasm"))]
pub fn print_report(host: &dyn Host, report: &cluster::Report, format: super::args::TextOrJson) -> anyhow::Result<u8> {
    match format {
        super::args::TextOrJson::Text => print(host, &report.text)?,
        super::args::TextOrJson::Json => print(host, &(yaml::emit::json(&report.json) + "\n"))?,
    }
    Ok(report.has_findings.into())
}

pub fn finish(host: &dyn Host, outcome: &Outcome) -> anyhow::Result<u8> {
    host.print_error(&outcome.messages);
    print(host, &outcome.output)?;
    Ok(outcome.exit_code)
}
