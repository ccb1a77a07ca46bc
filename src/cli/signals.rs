//! The signals after which a cluster command cleans up before it ends.

use std::sync::{Arc, atomic::AtomicBool};

use signal_hook::{consts, flag};

/// From now on such a signal only sets `interrupted`. If a handler cannot be registered, the signal ends the process and
/// the next run cleans up.
pub fn catch(interrupted: &Arc<AtomicBool>) {
    for signal in consts::TERM_SIGNALS {
        // A second one ends the process at once.
        let _ = flag::register_conditional_default(*signal, interrupted.clone());
        let _ = flag::register(*signal, interrupted.clone());
    }
    // A terminal that closes sends this twice, by itself and through its shell.
    #[cfg(unix)]
    if !ignores_hangup() {
        let _ = flag::register(consts::SIGHUP, interrupted.clone());
    }
}

/// A handler would undo `nohup`. Only unsafe code can ask for a signal's disposition, but a child inherits it.
#[cfg(unix)]
fn ignores_hangup() -> bool {
    std::process::Command::new("/bin/sh").args(["-c", "kill -HUP $$"]).status().is_ok_and(|status| status.success())
}
