//! The user's side of the cluster commands: their events as lines of text, their questions, and Ctrl-C.

use std::{
    cell::Cell,
    fs::File,
    io::{self, BufRead, Write},
};

use anyhow::{Context, Result, bail};
use cluster::{
    Key, Observer, RunEvent,
    events::{DeletionPhase, DryRunSkip, HookPhase, Overview, Question},
};
use krm::Notice;
use kube::helm::Event;
use yaml::words::{count, listed, one_line, shown_command};

use super::{
    args::ClusterArgs,
    host::{Host, Stream},
    output, signals,
};

/// The exit code after Ctrl-C, which is the one that a shell reports.
pub const INTERRUPTED: u8 = 130;

/// Narrow enough for any terminal. A line that wraps could not be erased.
const MAX_PROGRESS_LENGTH: usize = 76;

const MAX_COLLATERAL_LINES: usize = 20;

/// Prints a log, above one line of progress that only a terminal gets.
pub struct Terminal<'h> {
    host: &'h dyn Host,
    /// Where the log goes. Warnings and progress always go to standard error.
    log: Stream,
    pub shows_stale_hooks: bool,
    pub shows_forecast: bool,
    shows_calls: bool,
    shows_progress: Cell<bool>,
}

impl<'h> Terminal<'h> {
    pub fn new(host: &'h dyn Host, log: Stream, arguments: &ClusterArgs) -> Self {
        let (shows_progress, shows_calls) = (Cell::new(false), arguments.verbose);
        Self { host, log, shows_stale_hooks: true, shows_forecast: true, shows_calls, shows_progress }
    }

    /// Says that the user's answer was no, and gives the exit code.
    pub fn declined(&self) -> u8 {
        self.note("Nothing was deleted.");
        1
    }

    /// Says why a teardown has stopped halfway, and gives the exit code.
    pub fn stopped(&self, error: &anyhow::Error, command: &str) -> u8 {
        self.fail(
            error,
            &format!("The teardown has not finished. Mend the cause, and run `{command}` again to finish it."),
        )
    }

    pub fn fail(&self, error: &anyhow::Error, advice: &str) -> u8 {
        self.clear_progress();
        output::report(self.host, error);
        self.note(advice);
        if error.is::<cluster::Interrupted>() { INTERRUPTED } else { 1 }
    }

    /// Adds a line to the log.
    pub fn say(&self, line: &str) {
        if self.log == Stream::Error {
            return self.note(line);
        }
        self.clear_progress();
        // Stopping halfway through a teardown would be worse than losing its log.
        let _ = self.host.print(&(one_line(line) + "\n"));
    }

    /// Prints a line on standard error.
    fn note(&self, line: &str) {
        self.clear_progress();
        self.host.print_error(&(one_line(line) + "\n"));
    }

    fn show_progress(&self, line: &str) {
        if self.host.is_terminal(Stream::Error) {
            self.host.print_error(&format!("\r\x1b[K{:.MAX_PROGRESS_LENGTH$}", one_line(line)));
            self.shows_progress.set(true);
        }
    }

    fn clear_progress(&self) {
        if self.shows_progress.take() {
            self.host.print_error("\r\x1b[K");
        }
    }

    /// Asks on the terminal itself, since standard input may hold the manifests.
    fn ask(&self, question: &str) -> io::Result<bool> {
        self.clear_progress();
        let (input, output) = if cfg!(windows) { ("CONIN$", "CONOUT$") } else { ("/dev/tty", "/dev/tty") };
        File::options().write(true).open(output)?.write_all(format!("{} [y/N] ", one_line(question)).as_bytes())?;
        let mut answer = String::new();
        io::BufReader::new(File::open(input)?).read_line(&mut answer)?;
        Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    }

    fn show_overview(&self, overview: &Overview<'_>) {
        for key in &overview.leftovers {
            self.say(&format!("removes {key}, which an earlier apply or run left"));
        }
        self.show_hooks(Event::PreDelete, &overview.pre_delete);
        match &overview.deletion {
            DeletionPhase::OneByOne { deleted, collateral, kept, absent } => {
                let absent = if *absent == 0 { String::new() } else { format!(" ({absent} more not in the cluster)") };
                self.say(&format!("then {} of the input{absent}", count(deleted.len(), "object")));
                self.show_deleted(deleted);
                for key in collateral.iter().take(MAX_COLLATERAL_LINES) {
                    self.say(&format!("          loses    {key}, which goes with a Namespace or CRD of the input"));
                }
                if collateral.len() > MAX_COLLATERAL_LINES {
                    self.say(&format!("          loses    {} more", collateral.len() - MAX_COLLATERAL_LINES));
                }
                for (key, reason) in kept {
                    self.say(&format!("          keeps    {key}: {reason}"));
                }
            }
            DeletionPhase::ByCommand(command) => self.say(&format!("runs {}", shown_command(command))),
            DeletionPhase::CommandAlreadyPassed => self.say("the command is not run: it has passed in that run"),
        }
        self.show_hooks(Event::PostDelete, &overview.post_delete);
        if !overview.last.is_empty() {
            self.say("last");
            self.show_deleted(&overview.last);
        }
    }

    fn show_hooks(&self, event: Event, phase: &HookPhase<'_>) {
        match phase {
            HookPhase::Skipped { reason } => self.say(&format!("{}: the hooks are not run: {reason}", event.name())),
            HookPhase::Runs { description, namespaces } => {
                for (position, line) in description.iter().enumerate() {
                    if position == 0 && !namespaces.is_empty() {
                        self.say(&format!("{line}, in namespace {}", listed(namespaces)));
                    } else {
                        self.say(line);
                    }
                }
            }
        }
    }

    fn show_deleted(&self, keys: &[&Key]) {
        for key in keys {
            let content = if key.cascades() { ", with all of its objects" } else { "" };
            self.say(&format!("          deletes  {key}{content}"));
        }
    }

    fn show_dry_run_findings(&self, step: Option<&str>, lines: &[String]) {
        let Some(step) = step else {
            return lines.iter().for_each(|line| self.say(&format!("  {line}")));
        };
        self.say(&format!("  {step}"));
        if lines.is_empty() {
            self.say("    finds nothing");
        }
        lines.iter().for_each(|line| self.say(&format!("    {line}")));
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.clear_progress();
    }
}

impl Observer for Terminal<'_> {
    fn notify(&self, event: RunEvent<'_>) {
        match event {
            RunEvent::Connected { cluster } => self.say(&format!("Cluster: {cluster}")),
            RunEvent::Warning(message) => self.note(&format!("warning: {message}")),
            RunEvent::Waiting { seconds, activity } => self.show_progress(&format!("[{seconds}s] {activity}")),
            RunEvent::Called { .. } | RunEvent::RunningHelm(_) if !self.shows_calls => {}
            RunEvent::Called { method, path, outcome, took } => {
                self.note(&format!("{method} {path} ({} ms): {outcome}", took.as_millis()));
            }
            RunEvent::RunningHelm(arguments) => self.note(&format!("helm {}", shown_command(arguments))),

            RunEvent::Forecast(text) => text.lines().filter(|_| self.shows_forecast).for_each(|line| self.say(line)),

            RunEvent::StaleHook(finding) => {
                if self.shows_stale_hooks {
                    self.host.print_error(&Notice::of_finding(finding, finding.object.node).to_string());
                }
            }
            RunEvent::Planned(overview) => self.show_overview(overview),
            RunEvent::HookStarted { event, hook } => self.say(&format!("Running the {} hook {hook}", event.name())),
            RunEvent::HookLogLine(line) => self.say(&format!("  | {line}")),
            RunEvent::DeletingObjects => self.say("Deleting the input's objects"),
            RunEvent::DeletingNamespace(namespace) => self.say(&format!("Deleting {namespace}")),
            RunEvent::RunningCommand(command) => self.say(&format!("Running {}", shown_command(command))),

            RunEvent::DryRunStarted { event, job } => self.say(&format!("{}: {job}", event.name())),
            RunEvent::DryRunSkipped(DryRunSkip::HandWritten) => {
                self.say("  left out: it is hand-written, so what it would delete is not shown");
            }
            RunEvent::DryRunSkipped(DryRunSkip::NoDryRunMode) => self.say(
                "  left out: its script has no dry-run mode, or was changed. \
                 Generate the hooks again, and upgrade the release",
            ),
            RunEvent::DryRunFindings { step, lines } => self.show_dry_run_findings(step, lines),
            RunEvent::DryRunFailed(error) => {
                self.clear_progress();
                output::report(self.host, error);
            }

            RunEvent::Installing { chart, release, namespace } => {
                self.say(&format!("Installing {chart} as the release {release} in the new namespace {namespace}"));
            }
            RunEvent::TryingFailedInstall => {
                self.say("First trying the uninstall after an install that is made to fail")
            }
            RunEvent::Exercising { title } => self.say(&format!("Running the {title}")),
            RunEvent::ClearingTheWay { count: number } => {
                self.say(&format!(
                    "Refused for {} of --others; deleting those, and trying again",
                    count(number, "object")
                ));
            }
            RunEvent::Uninstalling => self.say("Uninstalling"),
        }
    }

    fn confirm(&self, question: Question<'_>) -> Result<bool> {
        const NO_TERMINAL: &str =
            "nothing was deleted: there is no terminal to ask on. To go on without being asked, pass --yes";
        match question {
            Question::CarryOut { cluster } => {
                let streams = [Stream::Input, Stream::Output, Stream::Error];
                if !streams.into_iter().any(|stream| self.host.is_terminal(stream)) {
                    bail!(NO_TERMINAL);
                }
                self.ask(&format!("Do this in {cluster}?")).context(NO_TERMINAL)
            }
            Question::GoOnDespiteRemaining => Ok(self.ask("Go on all the same?")?),
        }
    }

    fn catch_interrupts(&self) {
        signals::defer_for_good();
    }

    fn was_interrupted(&self) -> bool {
        signals::has_come()
    }
}
