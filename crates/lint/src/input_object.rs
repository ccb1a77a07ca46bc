//! An object of the input, with its hook annotations parsed.

use kube::{
    Object, helm,
    helm::{Event, Hook},
};
use yaml::Node;

use crate::pod::Pod;

/// An object, with its hook annotations read.
#[derive(Clone)]
pub struct InputObject<'t> {
    pub object: Object<'t>,
    pub hook: Option<Hook>,
}

impl<'t> std::ops::Deref for InputObject<'t> {
    type Target = Object<'t>;

    fn deref(&self) -> &Object<'t> {
        &self.object
    }
}

impl<'t> InputObject<'t> {
    /// The annotation that makes the object a hook.
    pub fn events(&self) -> Node<'t> {
        self.annotation(if self.is_argo_cd_hook() { helm::ARGO_CD_HOOK } else { helm::HOOK })
    }

    pub fn weight(&self) -> i64 {
        self.hook.as_ref().map_or(0, |hook| hook.weight)
    }

    pub fn runs_at(&self, event: Event) -> bool {
        self.hook.as_ref().is_some_and(|hook| hook.runs_at(event.name()))
    }

    pub fn has_policy(&self, policy: &str) -> bool {
        self.hook.as_ref().is_some_and(|hook| hook.has_policy(policy))
    }

    pub fn is_delete_hook(&self) -> bool {
        Event::BOTH.into_iter().any(|event| self.runs_at(event))
    }

    /// Whether the object is a hook with no events but pre-delete and post-delete.
    pub fn is_only_for_uninstall(&self) -> bool {
        self.hook.as_ref().is_some_and(|hook| {
            hook.events.iter().all(|event| Event::BOTH.iter().any(|delete| delete.name() == event))
                && (!hook.is_argo_cds
                    || (helm::words(self.events().str()).len() == hook.events.len()
                        && !self.annotation(helm::HOOK).exists()))
        })
    }

    /// Whether the object is a delete hook only through Argo CD's annotation, and not Helm's.
    pub fn is_argo_cd_hook(&self) -> bool {
        self.hook.as_ref().is_some_and(|hook| hook.is_argo_cds)
    }

    pub fn is_long_running(&self) -> bool {
        !self.is_job_or_pod() && Pod::of(self).is_some()
    }
}
