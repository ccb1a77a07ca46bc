//! A stand-in for an Argo CD Application, version 3.3 or later.
//!
//! It follows `finalizeApplicationDeletion` in `controller/appcontroller.go`, and `controller/hook.go`,
//! as of <https://github.com/argoproj/argo-cd/tree/37ee0097cf>. Its hooks are those with Helm's annotation.

use std::{cell::RefCell, thread::sleep, time::Duration};

use serde_json::Value;

use super::{Scenario, eventually};
use crate::support::{Run, documents, items, name_of, text};

pub struct Application<'s> {
    s: &'s Scenario,
    name: &'static str,
    /// Renders the source as it is at that moment.
    render: Box<dyn Fn() -> String + 's>,
    /// What it has applied or created.
    tracked: RefCell<Vec<Value>>,
}

fn has_item(object: &Value, annotation: &str, item: &str) -> bool {
    text(&object["metadata"]["annotations"][annotation]).split(',').any(|own| own.trim() == item)
}

fn runs_at(object: &Value, events: &[&str]) -> bool {
    events.iter().any(|event| has_item(object, "helm.sh/hook", event))
}

impl<'s> Application<'s> {
    pub fn new(s: &'s Scenario, name: &'static str, render: impl Fn() -> String + 's) -> Self {
        Self { s, name, render: Box::new(render), tracked: RefCell::default() }
    }

    /// The source's objects, each with the annotation by which Argo CD knows it for its own. A CRD gets none.
    fn targets(&self) -> Vec<Value> {
        let track = |mut object: Value| {
            if object["kind"] == "CustomResourceDefinition" {
                return object;
            }
            let group = text(&object["apiVersion"]).rsplit_once('/').map_or("", |(group, _)| group);
            let id =
                format!("{}:{group}/{}:{}/{}", self.name, text(&object["kind"]), self.s.namespace, name_of(&object));
            object["metadata"]["annotations"]["argocd.argoproj.io/tracking-id"] = id.into();
            object
        };
        documents(&(self.render)()).into_iter().map(track).collect()
    }

    fn kubectl(&self, words: &str, objects: &[Value]) -> String {
        let manifests: String = objects.iter().map(Value::to_string).collect();
        if objects.is_empty() {
            manifests
        } else {
            self.s.client("kubectl", &format!("{words} -f -")).feed(manifests).ok()
        }
    }

    /// Install and upgrade hooks are part of every sync. It never applies any other hook.
    pub fn sync(&self) -> &Self {
        let mut objects = self.targets();
        objects.retain(|object| {
            object["metadata"]["annotations"]["helm.sh/hook"].is_null()
                || runs_at(object, &["pre-install", "pre-upgrade", "post-install", "post-upgrade"])
        });
        self.kubectl("apply", &objects);
        self.tracked.borrow_mut().extend(objects);
        self
    }

    /// Gives the Jobs' log. It is an error if a Job has failed, which Argo CD would now make again without end.
    pub fn delete(&self, cascades: bool) -> Result<String, String> {
        let pre_delete = self.execute("pre-delete")?;
        if cascades {
            let mut objects = self.tracked.take();
            objects.retain(|object| {
                !has_item(object, "argocd.argoproj.io/sync-options", "Delete=false")
                    && !has_item(object, "helm.sh/resource-policy", "keep")
            });
            self.kubectl("delete --cascade=foreground --ignore-not-found --wait=false", &objects);
            eventually("the objects are gone", || self.kubectl("get --ignore-not-found -o name", &objects).is_empty());
        }
        let mut hooks = [pre_delete, self.execute("post-delete")?].concat();
        hooks.retain(|hook| has_item(hook, "helm.sh/hook-delete-policy", "hook-succeeded"));
        self.kubectl("delete --ignore-not-found", &hooks);
        Ok(self.s.take_log())
    }

    /// Argo CD creates them in the order of a Go map, whatever their weights. This takes the worst: the Job first.
    fn execute(&self, event: &str) -> Result<Vec<Value>, String> {
        let (jobs, others): (Vec<Value>, Vec<Value>) = self
            .targets()
            .into_iter()
            .filter(|object| runs_at(object, &[event]))
            .partition(|object| object["kind"] == "Job");
        self.kubectl("apply", &jobs);
        sleep(Duration::from_millis(300));
        self.kubectl("apply", &others);
        self.tracked.borrow_mut().extend([&jobs[..], &others].concat());
        for job in &jobs {
            let path = format!("/apis/batch/v1/namespaces/{}/jobs/{}", self.s.namespace, name_of(job));
            let has =
                |condition: &str| {
                    self.s.plane.api.get(&path).is_some_and(|job| {
                        items(&job["status"]["conditions"]).iter().any(|own| own["type"] == condition)
                    })
                };
            eventually("the Job has ended", || has("Complete") || has("Failed"));
            if has("Failed") {
                self.kubectl("delete", std::slice::from_ref(job));
                return Err(self.s.take_log());
            }
        }
        Ok([jobs, others].concat())
    }
}
