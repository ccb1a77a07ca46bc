//! Whether the config's existing ServiceAccount outlasts the release. In a chart, a template checks this.

use kube::{
    Object,
    helm::{ARGO_CD_HOOK, Event, HOOK},
};
use yaml::error::Result;

use super::context::{Context, Input};
use crate::config::{
    Teardown,
    teardown::{AppliedBy, is_kept_under},
};

/// Fails if the uninstall deletes the account before a post-delete Job can start.
pub fn check_outlasts_release(last_event: Event, config: &Teardown<'_>, context: &Context<'_>) -> Result<()> {
    let (Event::PostDelete, Input::Manifests(input)) = (last_event, &context.input) else { return Ok(()) };
    let (pod, namespace) = (context.pod_settings(), context.namespace().to_string());
    let is_the_account = |object: &&Object<'_>| {
        object.is("", "ServiceAccount")
            && pod["serviceAccountName"] == object.name
            && object.namespace.is_none_or(|own| own == namespace)
    };
    match input.iter().filter(is_the_account).find(|account| goes_with_release(account, config.spec.applied_by)) {
        None => Ok(()),
        Some(account) => Err(config.node.at("pod.serviceAccountName").error(format!(
            "{} belongs to the release, so it is deleted before postDelete, and that Job could never start. \
             Name an account that is made elsewhere or is a post-delete hook, name none, or move the steps to preDelete",
            account.title()
        ))),
    }
}

fn goes_with_release(object: &Object<'_>, applier: Option<AppliedBy>) -> bool {
    let is_hook = [HOOK, ARGO_CD_HOOK].into_iter().any(|key| object.annotation(key).exists());
    !is_kept_under(object, applier) && !is_hook && !object.is_local_config()
}
