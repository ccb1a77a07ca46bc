//! Putting off a signal until the process has cleaned up.

use std::{
    io,
    sync::{
        Arc, LazyLock, Mutex, PoisonError,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use signal_hook::{consts, flag, low_level};

struct Handlers {
    /// True while nothing defers signals, and also after a first signal.
    ends_at_once: Arc<AtomicBool>,
    /// The number of the signal that has come, or 0.
    pending: Arc<AtomicUsize>,
    deferrals: Mutex<usize>,
}

/// If a handler cannot be registered, its signal ends the process as usual.
static HANDLERS: LazyLock<Handlers> = LazyLock::new(|| {
    let (ends_at_once, pending) = (Arc::new(AtomicBool::new(true)), Arc::default());
    let mut signals = consts::TERM_SIGNALS.to_vec();
    #[cfg(unix)]
    if !ignores_hangup() {
        signals.push(consts::SIGHUP);
    }
    for signal in signals {
        let _ = flag::register_conditional_default(signal, ends_at_once.clone());
        let _ = flag::register_usize(signal, Arc::clone(&pending), signal as usize);
        // A terminal that closes sends SIGHUP twice, by itself and through its shell. That is no second request.
        if consts::TERM_SIGNALS.contains(&signal) {
            let _ = flag::register(signal, ends_at_once.clone());
        }
    }
    Handlers { ends_at_once, pending, deferrals: Mutex::new(0) }
});

/// While one of these exists, a first signal is only noted. It ends the process when the last of them is dropped.
pub struct Deferral(());

/// Fails after a signal, so that other threads start no more work.
pub fn defer() -> io::Result<Deferral> {
    let mut deferrals = HANDLERS.deferrals.lock().unwrap_or_else(PoisonError::into_inner);
    if has_come() {
        return Err(io::ErrorKind::Interrupted.into());
    }
    *deferrals += 1;
    HANDLERS.ends_at_once.store(false, Ordering::SeqCst);
    Ok(Deferral(()))
}

impl Drop for Deferral {
    fn drop(&mut self) {
        let mut deferrals = HANDLERS.deferrals.lock().unwrap_or_else(PoisonError::into_inner);
        *deferrals -= 1;
        if *deferrals == 0 {
            HANDLERS.ends_at_once.store(true, Ordering::SeqCst);
            if has_come() {
                let _ = low_level::emulate_default_handler(HANDLERS.pending.load(Ordering::SeqCst) as i32);
            }
        }
    }
}

/// For a command on a cluster, which asks [`has_come`], cleans up, and ends by itself.
pub fn defer_for_good() {
    std::mem::forget(defer());
}

pub fn has_come() -> bool {
    HANDLERS.pending.load(Ordering::SeqCst) != 0
}

/// A handler would undo `nohup`. Only unsafe code can ask for a signal's disposition, but a child inherits it.
#[cfg(unix)]
fn ignores_hangup() -> bool {
    std::process::Command::new("/bin/sh").args(["-c", "kill -HUP $$"]).status().is_ok_and(|status| status.success())
}
