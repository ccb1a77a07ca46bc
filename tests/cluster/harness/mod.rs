//! A real etcd, kube-apiserver and kube-controller-manager on loopback, with stand-ins for the kubelet and for
//! operators. Flux and Argo CD are stand-ins too, unless `real_programs` has the real ones.

mod api;
mod argocd;
mod controllers;
mod flux;
mod kubelet;
mod node;
mod objects;
mod plane;
mod proxy;
mod real_programs;
mod recipe;
mod remote;
mod scenario;
mod webhook;

pub use argocd::{Application, ArgoCd, Tracking};
pub use flux::{Flux, HelmRelease};
pub use objects::{claim, claim_volume, definition, ephemeral_volume, object, pod, service, stateful_set};
pub use plane::{Plane, eventually};
pub use proxy::{Call, Fault, Proxy, at_random, on_each_first_try};
pub use recipe::Recipe;
pub use remote::{BLOCK, Remote, drain_rules, rule};
pub use scenario::{Scenario, data_volume, helm_release};
pub use webhook::pod_webhooks;

/// Runs a test once with Helm 3 and once with Helm 4.
#[macro_export]
macro_rules! with_both_helms {
    ($(fn $name:ident($scenario:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            fn test($scenario: Scenario) $body

            #[test]
            fn helm3() {
                test(Scenario::new("helm3"));
            }

            #[test]
            fn helm4() {
                test(Scenario::new("helm4"));
            }
        }
    )*};
}
