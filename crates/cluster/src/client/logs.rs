//! Showing pods' logs as they grow. Each poll fetches the whole log again, and shows the new lines.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;

use super::{
    call::Call,
    json::{items, text},
    session::{Patience, Session},
};

/// What one pod has printed so far.
pub struct PodLog {
    pub lines: Vec<String>,
    /// The logs of all the pod's containers could be read.
    pub is_whole: bool,
}

#[derive(Default)]
pub struct LogReader {
    /// How many lines have been shown, by pod and container.
    shown: HashMap<(String, String), usize>,
}

impl LogReader {
    /// Gives `show` the new lines of all the pods, and returns the last pod's log.
    pub fn read(
        &mut self,
        session: &Session<'_>,
        pods: &[Value],
        has_ended: bool,
        show: &dyn Fn(&str),
    ) -> Result<PodLog> {
        let mut log = PodLog { lines: Vec::new(), is_whole: true };
        for pod in pods {
            log = PodLog { lines: Vec::new(), is_whole: true };
            let (name, namespace) = (text(&pod["metadata"]["name"]), text(&pod["metadata"]["namespace"]));
            for container in items(&pod["spec"]["initContainers"]).chain(items(&pod["spec"]["containers"])) {
                let container = text(&container["name"]);
                let call =
                    Call::get(format!("/api/v1/namespaces/{namespace}/pods/{name}/log")).with("container", container);
                let Ok(printed) = session.block_on(session.send(&call, Patience::Once)) else {
                    session.fail_if_interrupted()?;
                    log.is_whole = false;
                    continue;
                };
                let lines: Vec<&str> = printed
                    .split_inclusive('\n')
                    .filter(|line| has_ended || line.ends_with('\n'))
                    .map(str::trim_end)
                    .collect();
                let shown = self.shown.insert((name.to_owned(), container.to_owned()), lines.len());
                // A log that has become shorter is a new one: it was rotated, or the container has restarted.
                lines.iter().skip(shown.filter(|shown| *shown <= lines.len()).unwrap_or(0)).for_each(|line| show(line));
                log.lines.extend(lines.into_iter().map(str::to_owned));
            }
        }
        Ok(log)
    }
}
