//! A connection to one context: its calls with their retries, and its waits, which Ctrl-C ends.

use std::{
    cell::Cell,
    fmt, thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use futures_util::{StreamExt, stream};
use http::Method;
use kube_client::{Client, config::Kubeconfig};
use tokio::{runtime::Runtime, task::JoinHandle, time::sleep};

use super::{
    call::Call,
    kubeconfig::{self, ConnectOptions},
    transport,
};
use crate::events::{Observer, RunEvent};

const PAUSE: Duration = Duration::from_millis(500);
const INTERRUPT_CHECK_INTERVAL: Duration = Duration::from_millis(100);
const CONCURRENT_CALLS: usize = 8;

/// How often a call is tried while it meets transient errors.
#[derive(Clone, Copy)]
pub enum Patience {
    Once,
    /// For a call whose failure is reported, and does not end the command. An aggregated API may be down for good.
    Tries(u32),
    Seconds(u64),
}

impl Patience {
    pub const BRIEF: Self = Self::Tries(3);
    pub const FULL: Self = Self::Seconds(60);
    /// A wrong address should show soon.
    const FIRST_CALL: Self = Self::Seconds(4);
}

/// The user has pressed Ctrl-C.
#[derive(Debug)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

pub struct Session<'a> {
    pub observer: &'a dyn Observer,
    pub options: ConnectOptions<'a>,
    /// Fixed at the start, so that a `use-context` in another window cannot turn a teardown on another cluster.
    pub context: String,
    /// The context's default namespace.
    pub namespace: String,
    /// Has only this context.
    pub kubeconfig: Kubeconfig,
    server: String,
    client: Client,
    runtime: Runtime,
    connected_at: Instant,
    ignores_interrupts: Cell<bool>,
}

impl<'a> Session<'a> {
    pub fn connect(options: ConnectOptions<'a>, observer: &'a dyn Observer) -> Result<Self> {
        const NO_CLUSTER: &str = "krm-teardown finds no cluster to use; see --kubeconfig and --context";
        let kubeconfig = kubeconfig::load(options).context(NO_CLUSTER)?;
        let config = kubeconfig::client_config(&kubeconfig).context(NO_CLUSTER)?;
        let context = kubeconfig.current_context.clone().unwrap_or_default();
        // The worker serves the connections, and renews a lock while this thread waits for another program.
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        // kube's errors repeat their causes.
        let client = runtime.block_on(async { transport::client(&config) }).map_err(|error| {
            anyhow::anyhow!("cannot use the credentials or the proxy of the context {context}: {error}")
        })?;
        let session = Self {
            observer,
            options,
            context,
            server: config.cluster_url.to_string().trim_end_matches('/').to_owned(),
            namespace: if config.default_namespace.is_empty() {
                "default".to_owned()
            } else {
                config.default_namespace
            },
            kubeconfig,
            client,
            runtime,
            connected_at: Instant::now(),
            ignores_interrupts: Cell::new(false),
        };
        if let Err(cause) = session.block_on(session.send(&Call::get("/api".to_owned()), Patience::FIRST_CALL)) {
            bail!("the cluster {} is unreachable, or refuses the credentials:\n{cause}", session.title());
        }
        Ok(session)
    }

    pub fn title(&self) -> String {
        format!("{} (context {})", self.server, self.context)
    }

    /// Seconds since the connection was made.
    pub fn now(&self) -> u64 {
        self.connected_at.elapsed().as_secs()
    }

    pub fn fail_if_interrupted(&self) -> Result<()> {
        if self.observer.was_interrupted() && !self.ignores_interrupts.get() { Err(Interrupted.into()) } else { Ok(()) }
    }

    pub fn pause(&self) -> Result<()> {
        thread::sleep(PAUSE);
        self.fail_if_interrupted()
    }

    /// Runs `work` even after Ctrl-C. A failure of `work` is only a warning, so that it does not hide an earlier error.
    pub fn despite_interrupts(&self, if_it_fails: &str, work: impl FnOnce() -> Result<()>) {
        let before = self.ignores_interrupts.replace(true);
        if let Err(error) = work() {
            self.observer.warn(&format!("{if_it_fails}: {error:#}").replace('\n', " "));
        }
        self.ignores_interrupts.set(before);
    }

    pub fn clean_up(&self, work: impl FnOnce() -> Result<()>) {
        self.despite_interrupts("not all was cleaned up", work);
    }

    /// Makes a call with retries, so the call must be safe to repeat.
    pub fn call(&self, call: &Call) -> Result<String> {
        self.block_on(self.send(call, Patience::FULL))
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    /// Awaits several of these at a time, and gives their results in the same order.
    pub fn concurrently<T>(&self, work: impl IntoIterator<Item = impl Future<Output = T>>) -> Vec<T> {
        let numbered = work.into_iter().enumerate().map(|(position, work)| async move { (position, work.await) });
        let mut results: Vec<_> = self.block_on(stream::iter(numbered).buffer_unordered(CONCURRENT_CALLS).collect());
        results.sort_by_key(|(position, _)| *position);
        results.into_iter().map(|(_, result)| result).collect()
    }

    pub async fn send(&self, call: &Call, patience: Patience) -> Result<String> {
        let (started, mut tries) = (self.now(), 0);
        loop {
            self.fail_if_interrupted()?;
            let sent_at = Instant::now();
            // A write is awaited even after Ctrl-C, or it could arrive after the clean-up.
            let answer = tokio::select! {
                answer = call.send(&self.client) => answer,
                () = self.interruption(), if call.method == Method::GET => return Err(Interrupted.into()),
            };
            let outcome = answer.as_ref().map_or_else(ToString::to_string, |text| format!("{} bytes", text.len()));
            let (method, path) = (call.method.as_str(), &call.path);
            self.observer.notify(RunEvent::Called { method, path, outcome: &outcome, took: sent_at.elapsed() });
            tries += 1;
            let may_repeat = match patience {
                Patience::Once => false,
                Patience::Tries(most) => tries < most,
                Patience::Seconds(most) => self.now() < started + most,
            };
            match answer {
                Err(error) if error.is_transient() && may_repeat => {}
                answer => return Ok(answer?),
            }
            self.observer.waiting(self.now() - started, "the cluster does not answer; trying again");
            sleep(PAUSE.min(INTERRUPT_CHECK_INTERVAL * tries)).await;
        }
    }

    async fn interruption(&self) {
        while self.fail_if_interrupted().is_ok() {
            sleep(INTERRUPT_CHECK_INTERVAL).await;
        }
    }

    /// Makes the call that `next` gives once in each interval, whatever the answers, until the task is aborted.
    pub fn repeat(&self, interval: Duration, next: impl Fn() -> Call + Send + 'static) -> JoinHandle<()> {
        let client = self.client.clone();
        self.runtime.spawn(async move {
            loop {
                sleep(interval).await;
                let _ = tokio::time::timeout(2 * interval, next().send(&client)).await;
            }
        })
    }
}
