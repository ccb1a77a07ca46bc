//! Going through the stages of a run.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{
    history::History,
    outlook::Outlook,
    readiness::UnreadyWorkloads,
    release::{StageFailure, Uninstall},
    stage::Stage,
    trial::Trial,
};
use crate::{client::Helm, events::RunEvent, key::Key, model::LiveObject, report::Entry};

/// What is known of a run before the cluster is compared.
#[derive(Default)]
pub struct StageResults {
    pub failures: Vec<StageFailure>,
    /// The workloads that never had a ready pod.
    pub not_ready: Vec<Key>,
    /// The generated Jobs that a guard kept from their work, each with the reason.
    pub held_back: BTreeMap<Key, String>,
    pub cascades: Vec<Entry>,
    /// Other people's objects at which the uninstall stopped. They were then deleted, and the uninstall was repeated.
    pub refused_for: Vec<Key>,
    /// Where a hook has removed finalizers, in words.
    pub removed_finalizers: Vec<String>,
}

impl StageResults {
    pub fn has_uninstalled(&self) -> bool {
        !self.failures.iter().any(|failure| matches!(failure.stage, Stage::Install | Stage::Uninstall))
    }
}

impl Trial<'_> {
    pub(super) fn go_through_stages(&self, history: &mut History<'_>) -> Result<StageResults> {
        let (observer, Helm { release: name, namespace, .. }) = (self.session().observer, &self.release.helm);
        let mut results = StageResults::default();
        observer.notify(RunEvent::Installing { chart: self.chart.shown, release: name, namespace });
        let after_failed_install =
            if self.rendered.has_delete_hooks { self.try_failed_install(history)? } else { None };

        let failure = self.release.install(self.chart, None, self.options.wait, history.latest())?;
        let has_installed = failure.is_none();
        results.failures.extend(failure.map(|cause| StageFailure { stage: Stage::Install, cause }));
        let mut installed = self.snapshotter.at_rest()?;
        let mut unready = UnreadyWorkloads::new(self.release.helm.cluster, &history.before, &installed);
        if has_installed && unready.wait(self.seconds_to_wait())? {
            installed = self.snapshotter.at_rest()?;
        }
        history.stages.push((Stage::Install, installed));

        if has_installed {
            self.run_users_commands(history, &mut results)?;
            unready.look_again()?;
            results.not_ready = unready.keys;
            self.uninstall(history, &mut results)?;
        }
        if results.has_uninstalled() {
            // A hook that fails in any uninstall is reported once.
            results.failures.extend(after_failed_install);
        } else {
            self.session().clean_up(|| self.release.discard());
        }
        Ok(results)
    }

    fn run_users_commands(&self, history: &mut History<'_>, results: &mut StageResults) -> Result<()> {
        for (stage, command) in [(Stage::Others, self.options.others), (Stage::Exercise, self.options.exercise)] {
            let Some(command) = command else { continue };
            self.session().observer.notify(RunEvent::Exercising { title: stage.name() });
            results.failures.extend(self.release.run_command(command)?.map(|cause| StageFailure { stage, cause }));
            history.stages.push((stage, self.snapshotter.at_rest()?));
            if stage == Stage::Others {
                history.give_new_objects_to_others();
            }
        }
        Ok(())
    }

    fn uninstall(&self, history: &mut History<'_>, results: &mut StageResults) -> Result<()> {
        let mut outlook = Outlook::of(&self.release.helm, self.chart)?;
        self.session().observer.notify(RunEvent::Uninstalling);
        let mut uninstall = self.release.uninstall(history.latest())?;
        let protects_others = !outlook.in_the_way.is_empty() && outlook.in_the_way.is_subset(&history.others);
        if uninstall.failure.is_some() && protects_others {
            results.refused_for = self.clear_the_way(history, &outlook)?;
            outlook = Outlook::of(&self.release.helm, self.chart)?;
            uninstall = self.release.uninstall(history.latest())?;
        }
        if uninstall.failure.is_some() && !outlook.in_the_way.is_empty() {
            let advice =
                "objects are in the way of `requireAbsent`; if they stand for users' own, make them with --others";
            self.session().observer.warn(advice);
        }
        let Uninstall { failure, held_back, forced } = uninstall;
        results.failures.extend(failure.map(|cause| StageFailure { stage: Stage::Uninstall, cause }));
        results.held_back = held_back;
        results.removed_finalizers = outlook.stripped.iter().map(Key::to_string).chain(forced).collect();
        results.cascades = std::mem::take(&mut outlook.cascades);
        history.outlook = outlook;
        Ok(())
    }

    /// Deletes the objects at which `requireAbsent` has rightly stopped, as their owners then would.
    fn clear_the_way(&self, history: &mut History<'_>, outlook: &Outlook) -> Result<Vec<Key>> {
        let (cluster, refused) = (self.release.helm.cluster, self.snapshotter.snapshot()?);
        let mut objects: Vec<&LiveObject> =
            outlook.in_the_way.iter().filter_map(|uid| refused.objects.get(uid)).collect();
        objects.sort_by_key(|object| &object.key);
        self.session().observer.notify(RunEvent::ClearingTheWay { count: objects.len() });
        cluster.delete_exactly(&objects)?;
        cluster.await_gone(&objects, self.seconds_to_wait())?;
        let goes_with_them = |uid: &String| {
            let lineage = refused.objects.get(uid).into_iter().flat_map(|object| refused.lineage(object));
            lineage.into_iter().any(|own| outlook.in_the_way.contains(&own.uid))
        };
        history.others.retain(|uid| !goes_with_them(uid));
        history.stages.push((Stage::Uninstall, self.snapshotter.at_rest()?));
        Ok(objects.into_iter().map(|object| object.key.clone()).collect())
    }
}
