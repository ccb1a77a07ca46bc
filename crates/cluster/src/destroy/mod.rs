//! The `destroy` command: an uninstall for appliers that have none.

mod checkpoint;
mod execution;
mod input;
mod markers;
mod objects;
mod options;
mod overview;
mod plan;
mod preflight;

use anyhow::{Context, Result};
pub use input::refuse_regenerated_jobs;
use kube::Object;
use lint::{Settings, model::Model};
pub use options::{DestroyOptions, DestroyOutcome};
use spec::config::teardown::AppliedBy;

use self::{checkpoint::CheckpointStore, plan::DestroyPlan};
use crate::{
    client::{self, Cluster, Lock},
    events::{Observer, Question, RunEvent},
};

/// Runs the delete hooks among `input`, and deletes its other objects. After an `Err`, nothing has been deleted.
pub fn run(input: &[Object<'_>], options: &DestroyOptions<'_>, observer: &dyn Observer) -> Result<DestroyOutcome> {
    input::check(input, options.names, observer)?;

    let cluster = Cluster::connect(options.connect, observer)?;
    let namespace =
        options.names.namespace.or(client::generated_namespace(input)).unwrap_or(&cluster.session.namespace);
    let sent = [client::as_sent(input, &cluster, namespace)?];
    let settings = Settings { namespace: Some(namespace), applied_by: Some(AppliedBy::Helm), ..Settings::default() };
    let model = Model::new(&kube::objects(&sent)?, settings);
    let store = CheckpointStore::of(&model);
    let lock = store.map(|store| Lock::check(&cluster, "destroy", &store.key.namespace, &store.key.name));
    let mut lock = lock.transpose().context("nothing was deleted")?;
    let plan = DestroyPlan::new(&model, &cluster, options).context("nothing was deleted")?;
    let title = cluster.session.title();
    observer.notify(RunEvent::Connected { cluster: &title });
    observer.notify(RunEvent::Planned(&overview::of(&plan)));
    if !options.command.is_empty() {
        preflight::warn_of_other_namespace(input, namespace, &cluster)?;
    }
    preflight::check(&plan, &cluster, !options.assume_yes).context("nothing was deleted")?;
    if !options.assume_yes && !observer.confirm(Question::CarryOut { cluster: &title })? {
        return Ok(DestroyOutcome::Declined);
    }

    observer.catch_interrupts();
    lock.as_mut().map(Lock::take).transpose().context("nothing was deleted")?;
    Ok(execution::carry_out(&plan, &cluster, options).unwrap_or_else(DestroyOutcome::Stopped))
}
