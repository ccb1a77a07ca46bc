//! The command line. All of its I/O goes through [`Host`], so that Node can run it too.

mod adopt;
mod args;
mod chart;
mod chart_files;
mod cluster;
mod destroy;
mod diff;
mod file_kind;
mod helm;
mod host;
mod init;
mod inputs;
mod krmignore;
mod kustomization;
mod lint;
mod live;
#[cfg(not(target_family = "wasm"))]
mod native;
mod parallel;
mod plan;
mod render;
mod repository;
mod search;
mod setup;
mod subjects;
mod verify;

use std::{ffi::OsString, io};

use ::lint::rules;
use anyhow::Context;
use clap::{CommandFactory, Parser};
pub use host::{Finished, Host, Kubeconfig, Launch, Stream};
use krm::Outcome;
#[cfg(not(target_family = "wasm"))]
pub use native::NativeHost;
use spec::config;
use yaml::words;

use self::args::{Arguments, Command};

/// Runs the command line `arguments`, the program's name first, and gives the exit code.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>, host: &dyn Host) -> u8 {
    let result = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => dispatch(arguments.command, host),
        Err(usage) if usage.use_stderr() => {
            host.print_error(&words::printable(&usage.to_string()));
            Ok(2)
        }
        Err(help) => print(host, &help.to_string()).map(|()| 0),
    };
    result.unwrap_or_else(|error| {
        report(host, &error);
        2
    })
}

fn dispatch(command: Option<Command>, host: &dyn Host) -> anyhow::Result<u8> {
    match command {
        None if host.is_terminal(Stream::Input) => {
            print(host, &Arguments::command().render_help().to_string()).map(|()| 0)
        }
        None => finish(host, &krm::run_function(inputs::read_stdin(host)?)),
        Some(Command::Render(arguments)) => render::run(&arguments, host),
        Some(Command::Chart(arguments)) => Ok(chart::run(&arguments, host)),
        Some(Command::Lint(arguments)) => lint::run(&arguments, host),
        Some(Command::Plan(arguments)) => plan::run(&arguments, host),
        Some(Command::Destroy(arguments)) => destroy::run(&arguments, host),
        Some(Command::Verify(arguments)) => verify::run(&arguments, host),
        Some(Command::Init(arguments)) => init::run(&arguments, host),
        Some(Command::Adopt(arguments)) => adopt::run(&arguments, host),
        Some(Command::Explain { rule }) => print(host, &explanation(rule.as_deref())?).map(|()| 0),
        Some(Command::Schema) => print(host, &format!("{:#}\n", config::schema::schema())).map(|()| 0),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "krm-teardown", &mut script);
            print(host, &String::from_utf8_lossy(&script)).map(|()| 0)
        }
    }
}

fn explanation(name: Option<&str>) -> anyhow::Result<String> {
    let Some(name) = name else { return Ok(rules::page()) };
    let rule = rules::all().find(|rule| rule.name == name);
    rule.map(|rule| rule.explain()).with_context(|| words::unknown("rule", name, &rules::names()))
}

/// Writes to standard output. A reader that has gone is no error, and does not change the exit code.
fn print(host: &dyn Host, text: &str) -> anyhow::Result<()> {
    match host.print(text) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the output"),
    }
}

fn report(host: &dyn Host, error: &anyhow::Error) {
    // A CI runner would take a line that starts with the input's text for a command.
    let lines = words::printable(&format!("{error:#}")).replace('\n', "\n  | ");
    host.print_error(&format!("error: {lines}\n"));
}

fn finish(host: &dyn Host, outcome: &Outcome) -> anyhow::Result<u8> {
    host.print_error(&outcome.messages);
    print(host, &outcome.output)?;
    Ok(outcome.exit_code)
}
