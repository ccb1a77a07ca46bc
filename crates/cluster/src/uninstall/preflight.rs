//! What `uninstall` refuses.

use anyhow::{Result, bail};
use kube::helm::Event;
use yaml::words::count;

use super::{POST_DELETE_DUE, UninstallOptions};
use crate::{
    client::Cluster,
    hooks,
    installed::{Deleter, Forecast, Release},
    key::Key,
    model::ReleaseRecord,
    report::Entry,
};

/// Flux would install the release again, without the data that the teardown has deleted.
pub fn refuse_flux(forecast: &Forecast) -> Result<()> {
    if let Some(owner) = &forecast.flux_owner {
        bail!(
            "Flux manages this release, and would install it again. Delete {owner} instead; `plan --installed` shows \
             what that takes. If that HelmRelease is gone for good, use `helm uninstall`"
        );
    }
    Ok(())
}

/// Without its config, a second run would remove the record that those steps still need.
pub fn refuse_to_drop_steps(release: &Release<'_>) -> Result<()> {
    if release.record.info.description == POST_DELETE_DUE && !release.added.has_run_at(Event::PostDelete) {
        bail!(
            "an earlier run has yet to finish its config's postDelete steps. Pass that config with -c or, \
             to do without them, use `helm uninstall`"
        );
    }
    Ok(())
}

pub fn refuse_loss(forecast: &Forecast, options: &UninstallOptions<'_>) -> Result<()> {
    let cause = match (forecast.lost().next(), forecast.unseen.first()) {
        _ if options.allow_loss => return Ok(()),
        (Some(first), _) => {
            format!(
                "{} would be lost, such as {}",
                count(forecast.lost().count(), "object"),
                forecast.object(first).key
            )
        }
        (None, Some(Entry { key, reason })) => format!("there is no telling what would be lost with {key}: {reason}"),
        (None, None) => return Ok(()),
    };
    bail!("{cause}. To go on all the same, pass --allow-loss")
}

pub fn check_access(release: &Release<'_>, forecast: &Forecast, cluster: &Cluster<'_>) -> Result<()> {
    if let Some(fault) = forecast.config_faults.first() {
        bail!("the config's hooks cannot run. {}", fault.line());
    }
    if let Some(fault) = forecast.helm_faults.first().filter(|_| release.added.has_run_at(Event::PreDelete)) {
        bail!("Helm would fail after the config's preDelete steps had done their work. {}", fault.line());
    }
    let by_helm = forecast.deletions.iter().filter(|it| it.cause.is_none() && !matches!(it.deleter, Deleter::Hook(..)));
    let mut permissions = cluster.permissions_to_remove(by_helm.map(|it| &forecast.object(it).key))?;
    let stored = Event::BOTH.iter().flat_map(|event| release.stored.made_at(*event));
    let stored: Vec<Key> = stored.map(|(object, _)| release.key_of(object)).collect();
    permissions.extend(cluster.permissions_to_create(&stored)?);
    let (model, events) = (&release.added.model, &release.added.events);
    let added: Vec<_> = events.iter().flat_map(|event| hooks::in_order(model, *event)).collect();
    hooks::check_access(model, &added, cluster, permissions)
}

/// Fails if the release has been upgraded or installed again since it was read. Gives its record as it is now.
pub fn expect_same_revision(release: &Release<'_>, cluster: &Cluster<'_>) -> Result<Option<ReleaseRecord>> {
    let now = ReleaseRecord::latest(cluster, release.stored_as)?;
    let before = release.record;
    if now
        .as_ref()
        .is_some_and(|now| (now.revision, &now.info.first_deployed) != (before.revision, &before.info.first_deployed))
    {
        bail!("someone has upgraded the release meanwhile, or installed it again");
    }
    Ok(now)
}

/// A new forecast, after a question or a hook has taken time.
pub fn look_again(release: &Release<'_>, cluster: &Cluster<'_>, options: &UninstallOptions<'_>) -> Result<Forecast> {
    cluster.rediscover()?;
    let forecast = Forecast::new(release, cluster)?;
    expect_same_revision(release, cluster)?;
    refuse_flux(&forecast)?;
    refuse_loss(&forecast, options)?;
    Ok(forecast)
}
