//! The work queue of the stand-in for helm-controller, with the real program's default limits.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{
    super::api::path_of,
    HELM_API, Plane,
    reconcile::{History, Retry, reconcile},
};

const WORKERS: usize = 4;
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(750);

type Worker = JoinHandle<(History, Result<(), Retry>)>;

/// The keys are the paths of HelmReleases.
#[derive(Default)]
pub struct Queue {
    items: HashMap<String, Item>,
    waiting: VecDeque<String>,
    workers: HashMap<String, Worker>,
}

#[derive(Default)]
struct Item {
    history: History,
    /// A change of the `spec` raises the generation, and so does the deletion.
    queued_generation: Value,
    failures: u32,
    retry_at: Option<Instant>,
}

impl Queue {
    pub fn dispatch(&mut self, plane: &Arc<Plane>) {
        self.collect_results();
        self.queue_due_items(plane);
        while self.workers.len() < WORKERS
            && let Some(path) = self.waiting.pop_front()
        {
            let mut history = self.items[&path].history.clone();
            let (plane, own_path) = (plane.clone(), path.clone());
            let worker = thread::spawn(move || {
                let result = reconcile(&plane, &own_path, &mut history);
                (history, result)
            });
            self.workers.insert(path, worker);
        }
    }

    fn collect_results(&mut self) {
        for (path, worker) in self.workers.extract_if(|_, worker| worker.is_finished()) {
            let (history, result) = worker.join().unwrap();
            let item = self.items.get_mut(&path).unwrap();
            item.history = history;
            if result.is_ok() {
                item.failures = 0;
            } else {
                item.retry_at = Some(Instant::now() + FIRST_RETRY_DELAY * 2_u32.pow(item.failures));
                item.failures += 1;
            }
        }
    }

    fn queue_due_items(&mut self, plane: &Plane) {
        for object in plane.api.list(&format!("{HELM_API}/helmreleases")) {
            let path = path_of(HELM_API, "helmreleases", &object);
            if self.workers.contains_key(&path) || self.waiting.contains(&path) {
                continue;
            }
            let item = self.items.entry(path.clone()).or_default();
            let generation = &object["metadata"]["generation"];
            if item.queued_generation != *generation || item.retry_at.is_some_and(|time| time <= Instant::now()) {
                item.queued_generation = generation.clone();
                item.retry_at = None;
                self.waiting.push_back(path);
            }
        }
    }
}
