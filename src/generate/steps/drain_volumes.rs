use super::StepKind;

pub static STEP: StepKind = StepKind {
    name: "drainVolumes",
    summary: "Empties another cluster of claims, and waits until its provisioners have removed their volumes.",
    own_keys: &[],
    is_prerequisite: false,
    plan: |step, _| {
        let drain = format!("drain_volumes || {}", super::after_timeout(step, ""));
        super::whole_cluster_part(step, &[drain, "keep_block".to_owned()])
    },
};
