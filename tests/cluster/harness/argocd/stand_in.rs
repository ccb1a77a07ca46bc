//! A stand-in for Argo CD's application controller, for one Application. Its hooks are those with Helm's annotation.
//!
//! It follows `finalizeApplicationDeletion` in `controller/appcontroller.go`, and `controller/hook.go`, in
//! <https://github.com/argoproj/argo-cd/tree/v3.5.1>.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    thread::sleep,
    time::Duration,
};

use serde_json::{Value, json};

use super::{
    super::{
        api::{Api, condition, has_ended, has_finalizer},
        eventually,
    },
    CASCADE_FINALIZER, DELETE_EVENTS, Scenario, Settings, Tracking,
    application::path_of,
    hook_finalizer,
};
use crate::support::{name_of, text};

const SYNC_MANAGER: &str = "argocd-controller";
const HOOK_MANAGER: &str = "argocd-application-controller";
const TRACKING_ANNOTATION: &str = "argocd.argoproj.io/tracking-id";
const TRACKING_LABEL: &str = "app.kubernetes.io/instance";

/// A Job has failed. It has been deleted, and the next pass creates it again.
pub struct HookFailed;

/// Does one pass of a finalizer's work, and tells whether that work is done.
type Phase<'a> = &'a dyn Fn() -> Result<bool, HookFailed>;

/// Objects by their paths.
type Objects = BTreeMap<String, Value>;

pub struct StandIn<'s> {
    s: &'s Scenario,
    name: String,
    settings: Settings,
    /// The source's objects, with the mark by which Argo CD knows them for the Application's.
    targets: RefCell<Objects>,
    /// Every object that the source has ever held. The real program watches the whole cluster instead.
    known: RefCell<Objects>,
    pub failures_before_race: Cell<usize>,
}

impl<'s> StandIn<'s> {
    pub fn new(s: &'s Scenario, name: &str, settings: Settings) -> Self {
        let (targets, known, failures_before_race) = Default::default();
        Self { s, name: name.to_owned(), settings, targets, known, failures_before_race }
    }

    fn api(&self) -> &Api {
        &self.s.plane.api
    }

    /// Takes `objects` for the source's current revision.
    pub fn load(&self, objects: Vec<Value>) {
        let with_path = |object: Value| {
            let collection = self.api().collection_of(&object, &self.s.namespace).unwrap();
            (format!("{collection}/{}", name_of(&object)), self.track(object))
        };
        self.targets.replace(objects.into_iter().map(with_path).collect());
        self.known.borrow_mut().extend(self.targets.borrow().clone());
    }

    /// Loads the source, and gives the Application the finalizers of the delete hooks in it.
    pub fn refresh(&self, objects: Vec<Value>) {
        self.load(objects);
        for event in DELETE_EVENTS {
            let has_hooks = self.targets.borrow().values().any(|object| runs_at(object, event));
            for finalizer in [hook_finalizer(event), cleanup_finalizer(event)] {
                self.api().set_finalizer(&path_of(&self.name), &finalizer, has_hooks);
            }
        }
    }

    /// Install and upgrade hooks are part of every sync, unless they are marked `Skip`. It applies no other hook.
    pub fn sync(&self) {
        for (path, object) in self.targets.borrow().iter() {
            let events = ["pre-install", "pre-upgrade", "post-install", "post-upgrade"];
            let is_applied = object["metadata"]["annotations"]["helm.sh/hook"].is_null()
                || events.iter().any(|event| runs_at(object, event));
            if is_applied && !has_item(object, "argocd.argoproj.io/hook", "Skip") {
                let patched = self.api().patch(&format!("{path}?fieldManager={SYNC_MANAGER}"), object);
                assert!(patched.is_some() || self.create(path, object, SYNC_MANAGER), "cannot apply {path}");
            }
        }
        let resource = |object: &Value| json!({"requiresDeletionConfirmation": needs_confirmation(object)});
        let resources: Vec<Value> = self.targets.borrow().values().map(resource).collect();
        let status =
            json!({"sync": {"status": "Synced"}, "operationState": {"phase": "Succeeded"}, "resources": resources});
        self.api().patch(&path_of(&self.name), &json!({"status": status}));
    }

    /// One pass over an Application that is being deleted. It works on the first finalizer of this order.
    pub fn finalize(&self) -> Result<(), HookFailed> {
        let path = path_of(&self.name);
        let application = self.api().get(&path).unwrap_or_default();
        let [pre_delete, post_delete] = DELETE_EVENTS;
        let phases: [(String, Phase); 5] = [
            (hook_finalizer(pre_delete), &|| self.execute_hooks(pre_delete)),
            (CASCADE_FINALIZER.to_owned(), &|| Ok(self.delete_resources())),
            (hook_finalizer(post_delete), &|| self.execute_hooks(post_delete)),
            (cleanup_finalizer(pre_delete), &|| Ok(self.clean_up_hooks(pre_delete))),
            (cleanup_finalizer(post_delete), &|| Ok(self.clean_up_hooks(post_delete))),
        ];
        if let Some((finalizer, is_done)) = phases.iter().find(|(finalizer, _)| has_finalizer(&application, finalizer))
            && is_done()?
        {
            self.api().set_finalizer(&path, finalizer, false);
        }
        Ok(())
    }

    fn execute_hooks(&self, event: &str) -> Result<bool, HookFailed> {
        let running = self.live_hooks(event);
        let targets = self.targets.borrow();
        let missing = targets.iter().filter(|(path, object)| runs_at(object, event) && !running.contains_key(*path));
        // Argo CD creates them in the order of a Go map, whatever their weights. This takes the worst: the Job first.
        let (jobs, others): (Vec<_>, Vec<_>) = missing.partition(|(_, object)| object["kind"] == "Job");
        let mut has_created = false;
        for (path, object) in jobs.iter().chain(&others) {
            has_created |= self.create(path, object, HOOK_MANAGER);
            if object["kind"] == "Job" {
                sleep(Duration::from_millis(300));
            }
        }
        if has_created {
            // With a cache that lacks the new Job, the next pass finds nothing to create and nothing to wait for.
            return Ok(self.settings.has_slow_cache && !jobs.is_empty() && self.failures_before_race.get() == 0);
        }
        if let Some((path, job)) = running.iter().find(|(_, hook)| has_failed(hook)) {
            if is_being_deleted(job) {
                return Ok(false);
            }
            self.delete(path);
            self.failures_before_race.update(|count| count.saturating_sub(1));
            return Err(HookFailed);
        }
        Ok(!running.values().any(is_running))
    }

    fn delete_resources(&self) -> bool {
        let mut objects = self.live_objects();
        let application = self.api().get(&path_of(&self.name)).unwrap_or_default();
        let is_confirmed = application["metadata"]["annotations"]["argocd.argoproj.io/deletion-approved"].is_string();
        if objects.values().any(|object| is_being_deleted(object) || (needs_confirmation(object) && !is_confirmed)) {
            return false;
        }
        objects.retain(|_, object| {
            !has_item(object, "argocd.argoproj.io/sync-options", "Delete=false")
                && !has_item(object, "helm.sh/resource-policy", "keep")
        });
        for path in objects.keys() {
            self.delete(path);
        }
        objects.is_empty()
    }

    /// While a Job runs, no delete policy matches, so the hooks stay for good.
    fn clean_up_hooks(&self, event: &str) -> bool {
        let mut hooks = self.live_hooks(event);
        let policy = if hooks.values().any(has_failed) {
            "hook-failed"
        } else if hooks.values().any(is_running) {
            return true;
        } else {
            "hook-succeeded"
        };
        hooks.retain(|_, hook| has_item(hook, "helm.sh/hook-delete-policy", policy));
        for path in hooks.keys() {
            self.delete(path);
        }
        hooks.is_empty()
    }

    /// A CRD gets no mark, and so is never deleted.
    fn track(&self, mut object: Value) -> Value {
        if object["kind"] == "CustomResourceDefinition" {
            return object;
        }
        if self.settings.tracking == Tracking::Label {
            object["metadata"]["labels"][TRACKING_LABEL] = self.name.clone().into();
        } else {
            let group = text(&object["apiVersion"]).rsplit_once('/').map_or("", |(group, _)| group);
            let namespace = object["metadata"]["namespace"].as_str().unwrap_or(&self.s.namespace);
            let id = format!("{}:{group}/{}:{namespace}/{}", self.name, text(&object["kind"]), name_of(&object));
            object["metadata"]["annotations"][TRACKING_ANNOTATION] = id.into();
        }
        object
    }

    fn live_objects(&self) -> Objects {
        let is_tracked = |object: &Value| {
            let metadata = &object["metadata"];
            match self.settings.tracking {
                Tracking::Label => metadata["labels"][TRACKING_LABEL] == self.name,
                Tracking::Annotation => {
                    text(&metadata["annotations"][TRACKING_ANNOTATION]).starts_with(&format!("{}:", self.name))
                }
            }
        };
        let read = |path: &String| Some((path.clone(), self.api().get(path).filter(is_tracked)?));
        self.known.borrow().keys().filter_map(read).collect()
    }

    fn live_hooks(&self, event: &str) -> Objects {
        self.live_objects().into_iter().filter(|(_, object)| runs_at(object, event)).collect()
    }

    /// `false` if the object exists already. Argo CD tries a failed call again at its next pass.
    fn create(&self, path: &str, object: &Value, manager: &str) -> bool {
        let (collection, _) = path.rsplit_once('/').unwrap();
        let mut is_created = false;
        eventually(&format!("{path} is created"), || {
            is_created = self.api().create(&format!("{collection}?fieldManager={manager}"), object).is_some();
            is_created || self.api().get(path).is_some()
        });
        is_created
    }

    fn delete(&self, path: &str) {
        self.api().delete(&format!("{path}?propagationPolicy=Foreground"));
    }
}

fn cleanup_finalizer(event: &str) -> String {
    format!("{}/cleanup", hook_finalizer(event))
}

fn has_item(object: &Value, annotation: &str, item: &str) -> bool {
    text(&object["metadata"]["annotations"][annotation]).split(',').any(|own| own.trim() == item)
}

pub fn runs_at(object: &Value, event: &str) -> bool {
    has_item(object, "helm.sh/hook", event)
}

fn is_being_deleted(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

fn is_running(hook: &Value) -> bool {
    hook["kind"] == "Job" && !has_ended(hook)
}

fn needs_confirmation(object: &Value) -> bool {
    has_item(object, "argocd.argoproj.io/sync-options", "Delete=confirm")
}

fn has_failed(hook: &Value) -> bool {
    condition(hook, "Failed").is_object()
}
