//! What a running command tells its caller, and what it asks.

use std::time::Duration;

use kube::helm::Event;
use lint::Finding;

use crate::key::Key;

/// The caller's side of a running command.
pub trait Observer {
    fn notify(&self, event: RunEvent<'_>);

    /// Puts a yes-or-no question to the user. Fails if there is no way to ask.
    fn confirm(&self, question: Question<'_>) -> anyhow::Result<bool>;

    /// Called before the first change to the cluster. From then on the command needs to clean up after Ctrl-C, so
    /// the first Ctrl-C should only make [`Self::was_interrupted`] true.
    fn catch_interrupts(&self);

    fn was_interrupted(&self) -> bool;

    fn warn(&self, message: &str) {
        self.notify(RunEvent::Warning(message));
    }

    fn waiting(&self, seconds: u64, activity: &str) {
        self.notify(RunEvent::Waiting { seconds, activity });
    }
}

pub enum Question<'a> {
    /// Whether to carry out the plan that was just reported.
    CarryOut { cluster: &'a str },
    /// Whether to go on to the post-delete hooks, although some of the input's objects are still in place.
    GoOnDespiteRemaining,
}

pub enum RunEvent<'a> {
    /// The server and context that the command works on.
    Connected {
        cluster: &'a str,
    },
    Warning(&'a str),
    /// Repeated while a wait lasts. `seconds` counts from the start of that wait.
    Waiting {
        seconds: u64,
        activity: &'a str,
    },
    /// One try of a call of the API server has ended.
    Called {
        method: &'a str,
        path: &'a str,
        outcome: &'a str,
        took: Duration,
    },
    /// With these arguments.
    RunningHelm(&'a [String]),

    // `plan --installed` and `uninstall`
    /// What the uninstall will do, as lines of text.
    Forecast(&'a str),

    // `destroy` and `uninstall`
    /// A generated hook of the input is out of date, or was renamed or moved.
    StaleHook(&'a Finding<'a>),
    Planned(&'a Overview<'a>),
    HookStarted {
        event: Event,
        hook: &'a Key,
    },
    HookLogLine(&'a str),
    DeletingObjects,
    DeletingNamespace(&'a Key),
    /// The user's command is about to run. It shares this process's standard input and output.
    RunningCommand(&'a [String]),

    // `plan --live`
    DryRunStarted {
        event: Event,
        job: &'a Key,
    },
    DryRunSkipped(DryRunSkip),
    /// What one step would do. `step` is `None` for the output of a guard.
    DryRunFindings {
        step: Option<&'a str>,
        lines: &'a [String],
    },
    DryRunFailed(&'a anyhow::Error),

    // `verify`
    Installing {
        chart: &'a str,
        release: &'a str,
        namespace: &'a str,
    },
    TryingFailedInstall,
    /// Running one of the user's commands.
    Exercising {
        title: &'a str,
    },
    /// Deleting this many of the objects that `--others` has made, at which the uninstall has stopped.
    ClearingTheWay {
        count: usize,
    },
    Uninstalling,
}

/// Why a hook gets no dry run.
#[derive(Clone, Copy)]
pub enum DryRunSkip {
    HandWritten,
    /// The script was generated without a dry-run mode, or was edited since.
    NoDryRunMode,
}

/// What `destroy` is about to do, in order.
pub struct Overview<'a> {
    /// Jobs and skip switches from an earlier apply or run, which are removed first.
    pub leftovers: Vec<&'a Key>,
    pub pre_delete: HookPhase<'a>,
    pub deletion: DeletionPhase<'a>,
    pub post_delete: HookPhase<'a>,
    /// The Namespaces that the hooks run in, which are deleted last.
    pub last: Vec<&'a Key>,
}

pub enum HookPhase<'a> {
    Skipped {
        reason: &'a str,
    },
    Runs {
        /// A heading, and then what the hooks do, in the words of `plan`.
        description: Vec<String>,
        namespaces: Vec<&'a str>,
    },
}

/// How the input's ordinary objects are deleted.
pub enum DeletionPhase<'a> {
    OneByOne {
        deleted: Vec<&'a Key>,
        /// What a Namespace or CRD among those, or among the last, takes along that is not the input's.
        collateral: &'a [Key],
        /// Each with the reason why it stays.
        kept: Vec<(&'a Key, &'a String)>,
        /// How many of the input's objects are not in the cluster.
        absent: usize,
    },
    ByCommand(&'a [String]),
    /// The user's command succeeded in an earlier run, and is not repeated.
    CommandAlreadyPassed,
}
