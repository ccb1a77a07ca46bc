//! Steps for the data that outlives a release. Those that may delete data are commented out.

use kube::{Object, syntax::Syntax};
use lint::model::InputObject;
use spec::draft::{DraftTarget, DraftType, StepDraft};
use yaml::words::count;

use crate::release_samples::ReleaseSamples;

/// A step for the PersistentVolumeClaims of a StatefulSet.
pub fn claims<'a>(object: &Object<'a>, samples: &ReleaseSamples<'a>) -> Option<StepDraft> {
    let mut comments = vec![format!("The claims of {} outlive it.", object.title())];
    let labels = pod_labels(object, samples, &mut comments)?;
    let target = DraftTarget { scope: samples.scope_of(object, &mut comments), ..DraftTarget::labels(labels) };
    if !target.names_release() {
        comments.push("Its labels do not name the release: this would take other releases' claims too.".to_owned());
    }
    Some(
        StepDraft::delete(DraftType::new("v1", "PersistentVolumeClaim"), target)
            .with_comments(comments)
            .commented_out(),
    )
}

/// The labels by which a workload selects its pods, as config text.
pub fn pod_labels<'a>(
    workload: &Object<'a>,
    samples: &ReleaseSamples<'a>,
    comments: &mut Vec<String>,
) -> Option<Vec<(String, String)>> {
    let mut labels = Vec::new();
    for (key, value) in workload.node.at("spec.selector.matchLabels").entries() {
        let key = key.str();
        // The API server would refuse this workload, and a selector without the label would take too much.
        if Syntax::LabelKey.fault(key).is_some() || Syntax::LabelValue.fault(value.str()).is_some() {
            return None;
        }
        let value = samples.generalise(workload, |node| node.at("spec.selector.matchLabels").get(key), comments);
        labels.push((key.to_owned(), value));
    }
    Some(labels).filter(|labels| !labels.is_empty())
}

/// A step for the disks of a KubevirtCluster. They are labelled with the name of its Cluster.
pub fn data_volumes<'a>(object: &Object<'a>, objects: &[Object<'a>], samples: &ReleaseSamples<'a>) -> StepDraft {
    let cluster = objects.iter().find(|other| {
        other.is("cluster.x-k8s.io", "Cluster") && other.node.at("spec.infrastructureRef.name").str() == object.name
    });
    let mut comments = vec!["The DataVolumes behind the tenant cluster's disks outlive it.".to_owned()];
    let label = ("cluster.x-k8s.io/cluster-name".to_owned(), samples.name_of(cluster.unwrap_or(object), &mut comments));
    let target = DraftTarget { scope: samples.scope_of(object, &mut comments), ..DraftTarget::labels([label]) };
    StepDraft::delete_data_volumes(target).with_comments(comments).commented_out()
}

pub fn hook_leftovers(left: &[&InputObject<'_>]) -> Option<StepDraft> {
    left.first()?;
    let mut step = StepDraft::delete_hook_leftovers();
    step.comments.push(format!("Install hooks leave {} behind.", count(left.len(), "object")));
    if let Some(object) = left.iter().find(|object| object.may_hold_data()) {
        step.comments.push(format!("{} among them may hold data.", object.title()));
        step.is_commented_out = true;
    }
    Some(step)
}
