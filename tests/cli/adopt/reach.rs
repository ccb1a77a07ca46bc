//! An old hook that reaches further than a step does by default.

use super::{adopted, assert_stays, assert_steps, chart, job};
use crate::support::{Run, assert_has};

const STATEFUL_SET: &str = "---\napiVersion: apps/v1\nkind: StatefulSet\nmetadata: {name: db}\n\
                            spec: {selector: {matchLabels: {a: b}}, volumeClaimTemplates: [{metadata: {name: data}}]}\n";

#[test]
fn a_hook_that_reaches_a_namesake_gets_include_foreign() {
    let folder = chart(&job("kubectl delete storageclass -l a={{ .Release.Name }}"), "");
    assert_has(&folder.cli("adopt shop --diff").run().stderr, &["`includeForeign` keeps that"]);
    assert_steps(
        &adopted(&folder),
        "- delete: {apiVersion: storage.k8s.io/v1, kind: StorageClass, selector: {a: $(release)}, includeForeign: true}",
    );
}

#[test]
fn a_hook_that_marks_claims_in_use_gets_include_in_use() {
    let folder = chart(&(job("kubectl delete pvc -l a=b --wait=false") + STATEFUL_SET), "");
    assert_has(&folder.cli("adopt shop --diff").run().stderr, &["`includeInUse` keeps that"]);
    let expected = "- delete: {kind: PersistentVolumeClaim, selector: {a: b}, includeInUse: true, wait: false}";
    assert_steps(&adopted(&folder), expected);
}

#[test]
fn a_hook_that_would_hang_on_a_claim_stays() {
    assert_stays(&chart(&(job("kubectl delete pvc -l a=b") + STATEFUL_SET), ""), 2, "move it to postDelete");
}
