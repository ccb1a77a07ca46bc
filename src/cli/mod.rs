//! The command line. All of its I/O goes through [`Host`], so that Node can run it too.

mod args;
mod chart_files;
mod commands;
mod diff;
mod helm;
mod host;
mod inputs;
mod krmignore;
mod kustomization;
#[cfg(not(target_family = "wasm"))]
mod native;
mod output;
mod parallel;
mod repository;
mod search;
mod setup;
#[cfg(not(target_family = "wasm"))]
mod signals;
mod subjects;
#[cfg(not(target_family = "wasm"))]
mod terminal;
mod unit_tests;
mod writer;

use std::ffi::OsString;

use anyhow::Context;
pub use chart::helm::HelmOutput;
use clap::{CommandFactory, Parser};
pub use host::{Host, Stream};
use lint::rules;
#[cfg(not(target_family = "wasm"))]
pub use native::NativeHost;
use spec::config;
use yaml::words;

use self::{
    args::{Arguments, Command},
    output::{finish, print, report},
};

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
        Some(Command::Render(arguments)) => commands::render::run(&arguments, host),
        Some(Command::Chart(arguments)) => Ok(commands::chart::run(&arguments, host)),
        Some(Command::Lint(arguments)) => commands::lint::run(&arguments, host),
        #[cfg(target_family = "wasm")]
        Some(Command::Plan(arguments)) if arguments.live => Err(needs_native_binary("plan --live")),
        #[cfg(target_family = "wasm")]
        Some(Command::Destroy(_)) => Err(needs_native_binary("destroy")),
        #[cfg(target_family = "wasm")]
        Some(Command::Verify(_)) => Err(needs_native_binary("verify")),
        #[cfg(target_family = "wasm")]
        Some(Command::Uninstall(_)) => Err(needs_native_binary("uninstall")),
        #[cfg(target_family = "wasm")]
        Some(Command::Leftovers(_)) => Err(needs_native_binary("leftovers")),
        Some(Command::Plan(arguments)) => match &arguments.installed {
            #[cfg(target_family = "wasm")]
            Some(_) => Err(needs_native_binary("plan --installed")),
            #[cfg(not(target_family = "wasm"))]
            Some(release) => commands::installed::plan(release, &arguments, host),
            None => commands::plan::run(&arguments, host),
        },
        #[cfg(not(target_family = "wasm"))]
        Some(Command::Uninstall(arguments)) => commands::installed::uninstall(&arguments, host),
        #[cfg(not(target_family = "wasm"))]
        Some(Command::Leftovers(arguments)) => commands::leftovers::run(&arguments, host),
        #[cfg(not(target_family = "wasm"))]
        Some(Command::Destroy(arguments)) => commands::destroy::run(&arguments, host),
        #[cfg(not(target_family = "wasm"))]
        Some(Command::Verify(arguments)) => commands::verify::run(&arguments, host),
        Some(Command::Init(arguments)) => commands::init::run(&arguments, host),
        Some(Command::Adopt(arguments)) => commands::adopt::run(&arguments, host),
        Some(Command::Explain { rule }) => print(host, &explanation(rule.as_deref())?).map(|()| 0),
        Some(Command::Schema) => print(host, &format!("{:#}\n", config::schema::schema())).map(|()| 0),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "krm-teardown", &mut script);
            print(host, &String::from_utf8_lossy(&script)).map(|()| 0)
        }
    }
}

/// The wasm build has no client for a cluster. Nor does Node run a signal handler while wasm is running, so a command
/// could not clean up after Ctrl-C.
#[cfg(target_family = "wasm")]
fn needs_native_binary(command: &str) -> anyhow::Error {
    anyhow::anyhow!(
        "`{command}` is not in the npm package, which cannot reach a cluster; use the native krm-teardown binary"
    )
}

fn explanation(name: Option<&str>) -> anyhow::Result<String> {
    let Some(name) = name else { return Ok(rules::page()) };
    let rule = rules::all().find(|rule| rule.name == name);
    rule.map(|rule| rule.explain()).with_context(|| words::unknown("rule", name, &rules::names()))
}
