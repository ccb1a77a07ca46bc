//! A control plane with Argo CD: the real programs, or a stand-in for version 3.5.

mod application;
mod real;
mod source;
mod stand_in;

use std::sync::{Arc, LazyLock};

pub use application::Application;

use super::{Plane, Scenario, real_programs::RealPrograms};

/// Argo CD's own namespace, which holds every Application.
const NAMESPACE: &str = "argocd";

const CASCADE_FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

/// How Argo CD marks an Application's objects.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Tracking {
    /// `argocd.argoproj.io/tracking-id`.
    #[default]
    Annotation,
    /// `app.kubernetes.io/instance`, the default before 3.0.
    Label,
}

#[derive(Clone, Copy, Default)]
struct Settings {
    is_real: bool,
    tracking: Tracking,
    has_slow_cache: bool,
}

pub struct ArgoCd {
    plane: Arc<Plane>,
    settings: Settings,
}

impl ArgoCd {
    /// The one that tests share, with the default settings.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<ArgoCd> = LazyLock::new(|| ArgoCd::start(Settings::default()));
        &SHARED
    }

    pub fn with_tracking(tracking: Tracking) -> Self {
        Self::start(Settings { tracking, ..Settings::default() })
    }

    /// Argo CD takes a hook for done if its cache lacks the Job that it has just created
    /// (<https://github.com/argoproj/argo-cd/issues/29100>). This one does so often, and its stand-in always.
    pub fn with_slow_cache() -> &'static Self {
        static SHARED: LazyLock<ArgoCd> =
            LazyLock::new(|| ArgoCd::start(Settings { has_slow_cache: true, ..Settings::default() }));
        &SHARED
    }

    fn start(settings: Settings) -> Self {
        match RealPrograms::find() {
            Some(programs) => {
                Self { plane: real::start(&programs, settings), settings: Settings { is_real: true, ..settings } }
            }
            // The stand-in acts only on the Application that a test waits for, so it needs no control plane of its own.
            None => Self { plane: Plane::shared(), settings },
        }
    }

    pub fn scenario(&self) -> Scenario {
        Scenario::on(self.plane.clone(), "helm4")
    }
}

/// Each kind of delete hook, by its name in `helm.sh/hook`, has a finalizer that lasts until those hooks have run.
fn hook_finalizer(event: &str) -> String {
    format!("{event}-finalizer.argocd.argoproj.io")
}

const DELETE_EVENTS: [&str; 2] = ["pre-delete", "post-delete"];
