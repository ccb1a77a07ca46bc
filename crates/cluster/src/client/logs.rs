//! Showing pods' logs as they grow. Each poll fetches the whole log again, and shows the new lines.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;

use super::{
    json::{items, text},
    kubectl::Kubectl,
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
        kubectl: &Kubectl<'_>,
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
                let read = kubectl.attempt(
                    &["logs", name, &format!("--namespace={namespace}"), &format!("--container={container}")],
                    "",
                )?;
                log.is_whole &= read.succeeded;
                if !read.succeeded {
                    continue;
                }
                let printed = String::from_utf8_lossy(&read.stdout);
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
