//! Lines of output, above a line of progress that only a terminal gets.

use std::{cell::Cell, io};

use yaml::words;

use crate::cli::{Host, Stream};

/// Narrow enough for any terminal. A line that wraps could not be erased.
const MAX_PROGRESS_LENGTH: usize = 76;

pub struct Terminal<'h> {
    pub host: &'h dyn Host,
    shows_progress: Cell<bool>,
}

impl<'h> Terminal<'h> {
    pub fn new(host: &'h dyn Host) -> Self {
        Self { host, shows_progress: Cell::new(false) }
    }

    pub fn say(&self, line: impl AsRef<str>) {
        self.clear();
        // Stopping halfway through a teardown would be worse than losing its log.
        let _ = self.host.print(&(words::one_line(line.as_ref()) + "\n"));
    }

    /// On standard error, for a command whose output is a report.
    pub fn note(&self, line: impl AsRef<str>) {
        self.clear();
        self.host.print_error(&(words::one_line(line.as_ref()) + "\n"));
    }

    pub fn warn(&self, message: impl AsRef<str>) {
        self.note(format!("warning: {}", message.as_ref()));
    }

    pub fn confirms(&self, question: &str) -> io::Result<bool> {
        self.clear();
        let answer = self.host.ask(&format!("{} [y/N] ", words::one_line(question)))?;
        Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    }

    pub fn progress(&self, seconds: u64, what: &str) {
        if self.host.is_terminal(Stream::Error) {
            let line = words::one_line(&format!("[{seconds}s] {what}"));
            self.host.print_error(&format!("\r\x1b[K{line:.MAX_PROGRESS_LENGTH$}"));
            self.shows_progress.set(true);
        }
    }

    pub fn clear(&self) {
        if self.shows_progress.take() {
            self.host.print_error("\r\x1b[K");
        }
    }
}
