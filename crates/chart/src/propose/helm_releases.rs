//! Steps for the HelmReleases that Flux could not uninstall once Helm has deleted the rest.

use kube::types::HELM_RELEASE;
use lint::{
    model::{InputObject, Model},
    needs::Needs,
};
use spec::draft::{DraftTarget, DraftType, StepDraft};
use yaml::words::count;

use crate::release_samples::ReleaseSamples;

pub fn steps<'a>(needs: &Needs<'_, 'a>, model: &Model<'_, 'a>, samples: &ReleaseSamples<'a>) -> Vec<StepDraft> {
    let step = |releases: &[&InputObject<'a>], make: &dyn Fn(DraftTarget) -> StepDraft, reason: &str| {
        releases.first()?;
        let mut comments = vec![format!("{} {reason}", count(releases.len(), "HelmRelease"))];
        let target = if releases.len() == model.of_kind(HELM_RELEASE.1, None).len() {
            DraftTarget::from_input()
        } else {
            DraftTarget::names(releases.iter().map(|release| samples.name_of(release, &mut comments)))
        };
        Some(make(target).with_comments(comments))
    };
    let suspend = step(
        &needs.remote_helm_releases,
        &StepDraft::suspend_helm_releases,
        "for another cluster. If that cluster goes with the release, Flux could never uninstall them.",
    );
    let delete = step(
        &needs.dependent_helm_releases,
        &|target| StepDraft::delete(DraftType::new("helm.toolkit.fluxcd.io/v2", HELM_RELEASE.1), target),
        "whose account or Namespace is of this release. Helm would delete both at once.",
    );
    suspend.into_iter().chain(delete).collect()
}
