//! What a user of Argo CD does with an Application.

use std::{cell::RefCell, collections::BTreeSet, time::Duration};

use serde_json::{Value, json};

use super::{
    super::{
        api::{has_ended, has_finalizer},
        plane::holds_within,
    },
    ArgoCd, CASCADE_FINALIZER, DELETE_EVENTS, NAMESPACE, Scenario, Settings, hook_finalizer,
    source::Source,
    stand_in::{HookFailed, StandIn, runs_at},
};

const PATIENCE: Duration = Duration::from_secs(300);

/// It stands in the namespace `argocd`, and deploys to the scenario's.
pub struct Application<'s> {
    s: &'s Scenario,
    pub name: String,
    source: Source<'s>,
    /// `None` under the real Argo CD.
    stand_in: Option<StandIn<'s>>,
    passed_over: RefCell<BTreeSet<&'static str>>,
}

impl ArgoCd {
    /// An Application of the scenario's chart `shop`, as the release `demo`.
    pub fn application_of_chart<'s>(&self, s: &'s Scenario) -> Application<'s> {
        self.application_of_folders(s, vec![json!({"path": "shop", "helm": {"releaseName": "demo"}})])
    }

    /// Each source has the `path` of one of the scenario's folders. That of a chart also has `helm.releaseName`.
    pub fn application_of_folders<'s>(&self, s: &'s Scenario, sources: Vec<Value>) -> Application<'s> {
        Application::with(s, "shop", Source::Folders(sources), self.settings)
    }

    pub fn application_of_manifests<'s>(&self, s: &'s Scenario, manifests: String) -> Application<'s> {
        Application::with(s, "shop", Source::Manifests(Box::new(move || manifests.clone())), self.settings)
    }
}

impl<'s> Application<'s> {
    /// One that is always the stand-in's. `render` gives the source as it is at that moment.
    pub fn new(s: &'s Scenario, name: &str, render: impl Fn() -> String + 's) -> Self {
        Self::with(s, name, Source::Manifests(Box::new(render)), Settings::default())
    }

    fn with(s: &'s Scenario, name: &str, source: Source<'s>, settings: Settings) -> Self {
        // The Applications of all tests share one namespace.
        let name = format!("{}-{name}", s.namespace);
        let stand_in = (!settings.is_real).then(|| StandIn::new(s, &name, settings));
        Self { s, name, source, stand_in, passed_over: RefCell::default() }
    }

    fn object(&self) -> Option<Value> {
        self.s.plane.api.get(&path_of(&self.name))
    }

    pub fn exists(&self) -> bool {
        self.object().is_some()
    }

    /// Creates the Application if it is absent, and waits until Argo CD has read its source.
    fn create(&self) {
        if self.exists() {
            return;
        }
        let api = &self.s.plane.api;
        let destination = json!({"server": "https://kubernetes.default.svc", "namespace": self.s.namespace});
        let mut spec = json!({"project": "default", "destination": destination});
        match &self.source.commit(self.s)[..] {
            [only] => spec["source"] = only.clone(),
            several => spec["sources"] = several.into(),
        }
        let application = json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": self.name},
            "spec": spec,
        });
        api.create("/api/v1/namespaces", &json!({"metadata": {"name": NAMESPACE}}));
        api.create(&collection(), &application).unwrap();
        self.passed_over.take();
        match &self.stand_in {
            Some(stand_in) => stand_in.refresh(self.source.render(self.s)),
            None => self.await_status("has been compared", |status| {
                status["sync"]["status"] == "OutOfSync" || status["sync"]["status"] == "Synced"
            }),
        }
    }

    /// If an earlier deletion is stuck, this first gives that Application up, by clearing its finalizers.
    pub fn sync(&self) -> &Self {
        let (api, path) = (&self.s.plane.api, path_of(&self.name));
        if self.object().is_some_and(|object| object["metadata"]["deletionTimestamp"].is_string()) {
            api.patch(&path, &json!({"metadata": {"finalizers": null}}));
        }
        self.create();
        if let Some(stand_in) = &self.stand_in {
            stand_in.refresh(self.source.render(self.s));
            stand_in.sync();
        } else {
            api.patch(&path, &json!({"operation": {"sync": {}}, "status": {"operationState": null}})).unwrap();
            self.await_status("is synced", |status| {
                status["operationState"]["phase"] == "Succeeded" && status["sync"]["status"] == "Synced"
            });
        }
        self
    }

    /// Does what `argocd app delete --cascade=BOOLEAN` does. An Application that is absent is created first, unsynced.
    pub fn begin_deletion(&self, cascades: bool) -> &Self {
        self.create();
        self.s.plane.api.set_finalizer(&path_of(&self.name), CASCADE_FINALIZER, cascades);
        self.s.plane.api.delete(&path_of(&self.name)).unwrap();
        if let Some(stand_in) = &self.stand_in {
            stand_in.load(self.source.render(self.s));
        }
        self
    }

    /// Has Argo CD look at the Application again, as `argocd app get --refresh` does.
    pub fn refresh(&self) {
        let annotations = json!({"argocd.argoproj.io/refresh": "normal"});
        self.s.plane.api.patch(&path_of(&self.name), &json!({"metadata": {"annotations": annotations}}));
    }

    /// Does what `argocd app confirm-deletion` does.
    pub fn confirm_deletion(&self) -> &Self {
        let deleted = self.object().unwrap()["metadata"]["deletionTimestamp"].take();
        let annotations = json!({"argocd.argoproj.io/deletion-approved": deleted});
        self.s.plane.api.patch(&path_of(&self.name), &json!({"metadata": {"annotations": annotations}})).unwrap();
        self
    }

    /// Deletes the Application, and gives the Jobs' log. Under the stand-in it is an error if a Job has failed, which
    /// Argo CD would now make again.
    #[track_caller]
    pub fn delete(&self, cascades: bool) -> Result<String, String> {
        self.begin_deletion(cascades);
        let mut has_failed = false;
        self.wait("is gone", || {
            has_failed = self.advance().is_err();
            has_failed || self.has_ended()
        });
        if has_failed { Err(self.s.take_log()) } else { Ok(self.s.take_log()) }
    }

    /// Lets a deletion go on, past failed Jobs too, until `condition` holds.
    #[track_caller]
    pub fn run_until(&self, what: &str, mut condition: impl FnMut() -> bool) {
        self.wait(what, || self.advance().is_ok() && condition());
    }

    /// Whether the Application is gone, and so are the Jobs that it left running.
    pub fn has_ended(&self) -> bool {
        !self.exists() && self.running_jobs().is_empty()
    }

    /// Whether Argo CD was seen to go on while the Job of this event, such as `pre-delete`, was running.
    pub fn has_passed_over(&self, event: &str) -> bool {
        self.passed_over.borrow().contains(event)
    }

    /// Has the stand-in with a slow cache wait for this many Jobs to fail before it passes one over.
    pub fn delay_race(&self, failures: usize) -> &Self {
        if let Some(stand_in) = &self.stand_in {
            stand_in.failures_before_race.set(failures);
        }
        self
    }

    /// The stand-in acts only here, so that nothing changes behind a test's back.
    fn advance(&self) -> Result<(), HookFailed> {
        if let Some(stand_in) = &self.stand_in {
            stand_in.finalize()?;
        }
        // The Jobs are read after the Application, so that one which ended in between does not count.
        let application = self.object().unwrap_or_default();
        let jobs = self.running_jobs();
        for event in DELETE_EVENTS {
            if !has_finalizer(&application, &hook_finalizer(event)) && jobs.iter().any(|job| runs_at(job, event)) {
                self.passed_over.borrow_mut().insert(event);
            }
        }
        Ok(())
    }

    fn running_jobs(&self) -> Vec<Value> {
        let mut jobs = self.s.plane.api.list(&format!("/apis/batch/v1/namespaces/{}/jobs", self.s.namespace));
        jobs.retain(|job| !has_ended(job));
        jobs
    }

    #[track_caller]
    fn await_status(&self, what: &str, holds: impl Fn(&Value) -> bool) {
        self.wait(what, || self.object().is_some_and(|object| holds(&object["status"])));
    }

    #[track_caller]
    fn wait(&self, what: &str, condition: impl FnMut() -> bool) {
        assert!(
            holds_within(PATIENCE, condition),
            "gave up waiting until the Application {what}: {:#}\nlog:\n{}",
            self.object().unwrap_or_default(),
            self.s.take_log()
        );
    }
}

fn collection() -> String {
    format!("/apis/argoproj.io/v1alpha1/namespaces/{NAMESPACE}/applications")
}

pub fn path_of(name: &str) -> String {
    format!("{}/{name}", collection())
}
