//! Reporting one cause once.

use std::collections::HashMap;

use crate::{Finding, Label};

/// Merges the findings that share a cause. The most severe one is kept, and the others become its labels.
pub fn by_cause(findings: Vec<Finding<'_>>) -> Vec<Finding<'_>> {
    let (mut groups, mut positions) = (Vec::<Vec<Finding<'_>>>::new(), HashMap::new());
    for finding in findings {
        let key = finding.cause.clone().map(|cause| (finding.rule.name, cause));
        let position = key.map_or(groups.len(), |key| *positions.entry(key).or_insert(groups.len()));
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(finding);
    }
    groups.into_iter().filter_map(folded).collect()
}

fn folded(mut group: Vec<Finding<'_>>) -> Option<Finding<'_>> {
    let rank = |(_, finding): &(usize, &Finding<'_>)| (finding.severity, finding.fix.is_some());
    let mut lead = group.remove(group.iter().enumerate().rev().max_by_key(rank)?.0);
    let labels = group.into_iter().map(|other| Label {
        text: if other.message == lead.message { other.primary.text } else { other.message },
        place: other.primary.place,
    });
    lead.repeats = labels.collect();
    if !lead.repeats.is_empty() {
        lead.message += &format!(" (and {} more)", lead.repeats.len());
        lead.related.extend(lead.repeats.iter().cloned());
    }
    Some(lead)
}
