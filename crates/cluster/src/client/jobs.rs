//! Following a Job or a Pod to its end, and stopping one.

use anyhow::Result;
use http::Method;
use kube::{Duration, Object, helm::HELM_TIMEOUT};
use serde_json::{Value, json};

use super::{
    api::Cluster,
    call::Call,
    json::{items, text},
    listing::Query,
    logs::{LogReader, PodLog},
    session::Patience,
};
use crate::key::Key;

/// How long to wait for the pods of a stopped Job: a little over the default grace period. A pod on a dead node never
/// goes.
const STOP_SECONDS: u64 = 35;
/// If a pod has not started after this long, its events are searched for the reason.
const USUAL_START_SECONDS: u64 = 3;
const LAST_LOG_TRIES: usize = 6;

#[derive(Clone, Copy)]
pub struct WaitLimits {
    /// The limit for the whole wait; see [`time_limit`].
    pub timeout: Option<Duration>,
    /// Gives up once something has kept the pod from starting for this many seconds.
    pub seconds_blocked: Option<u64>,
}

/// The user's timeout. The default is Helm's, or a Job's deadline if that is later.
pub fn time_limit(timeout: Option<Duration>, deadline: Option<i64>) -> Duration {
    timeout.unwrap_or(Duration { seconds: HELM_TIMEOUT.seconds.max(deadline.unwrap_or(0).unsigned_abs()) })
}

pub enum RunStatus {
    Succeeded,
    /// This variant and the next hold the cause.
    Failed(String),
    DidNotStart(String),
}

pub struct FinishedRun {
    pub status: RunStatus,
    /// The log of the Job's last pod.
    pub log: Vec<String>,
}

pub fn status_of(runner: &Value) -> Option<RunStatus> {
    let holds =
        |kind: &str| items(&runner["status"]["conditions"]).find(|it| it["type"] == kind && it["status"] == "True");
    match (text(&runner["status"]["phase"]), holds("Complete"), holds("Failed")) {
        ("Succeeded", ..) | (_, Some(_), _) => Some(RunStatus::Succeeded),
        (_, _, Some(failed)) if failed["reason"] == "DeadlineExceeded" => {
            Some(RunStatus::Failed("its deadline has passed".to_owned()))
        }
        ("Failed", ..) | (_, _, Some(_)) => Some(RunStatus::Failed("its pod has failed".to_owned())),
        _ => None,
    }
}

/// Why the pod does not run, according to its status.
fn obstacle_of(pod: &Value) -> Option<String> {
    let status = &pod["status"];
    let unscheduled = items(&status["conditions"]).filter(|it| it["type"] == "PodScheduled" && it["status"] == "False");
    let containers = items(&status["initContainerStatuses"]).chain(items(&status["containerStatuses"]));
    let mut states = unscheduled.chain(containers.map(|container| &container["state"]["waiting"]));
    let state = states.find(|state| !matches!(text(&state["reason"]), "" | "ContainerCreating" | "PodInitializing"))?;
    Some(format!("{}: {}", text(&state["reason"]), text(&state["message"])))
}

impl Cluster<'_> {
    /// The Job or Pod as it is now, and its pods, oldest first.
    pub fn inspect(&self, runner: &Key) -> Result<Option<(Value, Vec<Value>)>> {
        let Some(object) = self.get(runner)? else { return Ok(None) };
        let mut pods = if runner.kind == "Job" { self.pods_of(runner)? } else { vec![object.clone()] };
        pods.retain(|pod| *pod == object || pod["metadata"]["ownerReferences"][0]["uid"] == object["metadata"]["uid"]);
        pods.sort_by_key(|pod| text(&pod["metadata"]["creationTimestamp"]).to_owned());
        Ok(Some((object, pods)))
    }

    fn pods_of(&self, job: &Key) -> Result<Vec<Value>> {
        self.list(("", "Pod"), Query { labels: &format!("job-name={}", job.name), ..Query::whole_in(&job.namespace) })
    }

    /// Why the Job has no pod, or its last pod does not start.
    pub fn obstacle(&self, runner: &Key, object: &Value, pod: Option<&Value>) -> Option<String> {
        if pod.is_some_and(|pod| pod["status"]["phase"] != "Pending") {
            return None;
        }
        pod.and_then(obstacle_of).or_else(|| {
            let uid = text(&pod.unwrap_or(object)["metadata"]["uid"]);
            // The user may lack the permission to list events, which is no error.
            let fields = format!("involvedObject.uid={uid}");
            let events =
                self.list(("", "Event"), Query { fields: &fields, ..Query::whole_in(&runner.namespace) }).ok()?;
            // Only the latest event counts: a later one, such as the start of an image pull, makes a warning obsolete.
            let time = |event: &&Value| event["lastTimestamp"].as_str().unwrap_or(text(&event["eventTime"])).to_owned();
            let latest = events.iter().max_by_key(time).filter(|event| event["type"] == "Warning")?;
            Some(text(&latest["message"]).to_owned())
        })
    }

    /// Waits for a Job or Pod that has been created, and gives `show` each line of its log as it comes.
    pub fn follow(&self, manifest: &Object<'_>, limits: WaitLimits, show: &dyn Fn(&str)) -> Result<FinishedRun> {
        let (runner, started) = (Key::of(manifest), self.session.now());
        let limit = time_limit(limits.timeout, manifest.node.at("spec.activeDeadlineSeconds").as_i64());
        let (mut logs, mut obstacle, mut last_tries) = (LogReader::default(), None::<(u64, String)>, 0);
        loop {
            let Some((object, pods)) = self.inspect(&runner)? else {
                return Ok(FinishedRun {
                    status: RunStatus::Failed("someone deleted it while it ran".to_owned()),
                    log: Vec::new(),
                });
            };
            let status = status_of(&object);
            let PodLog { lines: log, is_whole } = logs.read(&self.session, &pods, status.is_some(), show)?;
            let waited = self.session.now() - started;
            if status.is_none() && waited >= USUAL_START_SECONDS {
                let now = log.is_empty().then(|| self.obstacle(&runner, &object, pods.last())).flatten();
                if let Some(cause) = now.as_ref().filter(|_| obstacle.is_none()) {
                    self.session.observer.warn(&format!("{runner} has not started: {cause}"));
                }
                obstacle = now.map(|cause| (obstacle.map_or(waited, |(since, _)| since), cause));
            }
            let is_late = waited >= limit.seconds;
            let status = match (status, &obstacle) {
                (Some(RunStatus::Failed(_)), Some((_, cause))) if log.is_empty() => {
                    Some(RunStatus::DidNotStart(cause.clone()))
                }
                (Some(_), _) if !is_whole && last_tries < LAST_LOG_TRIES => {
                    last_tries += 1;
                    None
                }
                (None, Some((since, cause)))
                    if is_late || limits.seconds_blocked.is_some_and(|most| waited >= since + most) =>
                {
                    Some(RunStatus::DidNotStart(cause.clone()))
                }
                (None, _) if is_late => {
                    Some(RunStatus::Failed(format!("it has not ended within {limit}; see --timeout")))
                }
                (status, _) => status,
            };
            if let Some(status) = status {
                return Ok(FinishedRun { status, log });
            }
            self.session.observer.waiting(waited, &format!("waiting for {runner}"));
            self.session.pause()?;
        }
    }

    pub fn is_running(&self, runner: &Key) -> Result<bool> {
        Ok(self.inspect(runner)?.is_some_and(|(object, _)| status_of(&object).is_none()))
    }

    /// Deletes a Job or Pod, and waits until its pods have stopped.
    pub fn stop(&self, runner: &Key, seconds: u64) -> Result<()> {
        let Some((_, pods)) = self.inspect(runner)? else { return Ok(()) };
        self.delete(&[runner])?;
        let running = pods.iter().filter(|pod| status_of(pod).is_none());
        let pods: Vec<&Value> = running.map(|pod| &pod["metadata"]).collect();
        for pod in &pods {
            // A shell that is a container's first process ignores SIGTERM, and would go on deleting for the whole grace
            // period. So the period is cut short, if the user may delete pods.
            let path = format!("/api/v1/namespaces/{}/pods/{}", runner.namespace, text(&pod["name"]));
            let options = json!({"gracePeriodSeconds": 1, "preconditions": {"uid": pod["uid"]}});
            let call = Call::write(Method::DELETE, path, &options);
            let _ = self.session.block_on(self.session.send(&call, Patience::BRIEF));
        }
        let started = self.session.now();
        let is_stopping =
            |pod: &Value| status_of(pod).is_none() && pods.iter().any(|own| pod["metadata"]["uid"] == own["uid"]);
        while !pods.is_empty() && self.pods_of(runner)?.iter().any(is_stopping) {
            if self.session.now() >= started + STOP_SECONDS {
                self.session.observer.warn(&format!("a pod of {runner} has not stopped, and may still be at work"));
                break;
            }
            self.session.observer.waiting(self.session.now() - started, &format!("stopping {runner}"));
            self.session.pause()?;
        }
        self.expect_gone(&[runner], seconds)
    }
}
