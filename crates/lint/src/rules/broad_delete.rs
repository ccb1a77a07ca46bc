use kube::{
    kubectl::{UNKNOWN, verbs::Action},
    selector,
    types::Origin,
};
use script::{
    ListingFilter,
    call::{Call, Reach},
};

use crate::{Finding, Rule, Severity, model::Model};

pub static RULE: Rule = Rule {
    name: "broad-delete",
    severity: Severity::Warning,
    summary: "A delete that can reach another release's objects.",
    explanation: "\
        `--all` and `--all-namespaces` take what the release never made, and so does a selector that does not name a
        known release. A `scale`, and a change to data, count too. A `grep` for a part of a name also finds the
        objects of a release with a longer name, so that is reported for any change.",
    faulty: "kubectl get pvc -o name | grep data-shop | xargs kubectl delete",
    fixed: "kubectl delete pvc -l app.kubernetes.io/instance=shop",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    for run in &model.runs {
        for call in run.changes() {
            let listings = if call.name.is_none() { vec![call] } else { call.listings(&run.trace.calls) };
            let breadth = listings.iter().find_map(|listing| breadth(model, listing));
            let why = match (call.filter(), breadth) {
                (ListingFilter::Substring(pattern), Some(_)) => {
                    format!("the pattern {pattern:?} also matches longer names")
                }
                (ListingFilter::None, Some(why)) if call.deletes() || (run.plan.is_none() && does_harm(call)) => why,
                _ => continue,
            };
            let (verb, label) = if call.deletes() { ("delete", "deleted here") } else { ("change", "changed here") };
            let message = format!("this can {verb} the objects of other releases: {why}");
            findings.push(
                Finding::new(Severity::Warning, &run.job, message)
                    .at(call.at.clone(), label)
                    .help("select by a label whose value is the release's name")
                    .caused_by(&run.job, ""),
            );
        }
    }
    findings
}

/// Other changes, such as to the finalizers of all of an operator's objects, are usually meant to reach so far.
fn does_harm(change: &Call<'_>) -> bool {
    let of = &change.request.of;
    change.request.action == Action::Scale || (of.origin == Origin::BuiltIn && kube::holds_data(&of.kind))
}

/// Why a list may hold more than the release's objects.
fn breadth(model: &Model<'_, '_>, list: &Call<'_>) -> Option<String> {
    let is_own_namespace = |name: &str| model.find("Namespace", name, "").any(|namespace| namespace.hook.is_none());
    let terms = selector::terms(list.request.labels.as_deref().unwrap_or(""));
    let positive = || terms.iter().filter(|term| selector::is_positive(term));
    let values = || positive().map(selector::key_and_values).flat_map(|(key, values)| values.into_iter().chain([key]));
    let names = |release: &str| values().any(|value| value.contains(UNKNOWN) || has_name(value, release));
    match (&list.reach, model.settings.release) {
        _ if list.name.is_some() || list.selected_name().is_some() => None,
        (Reach::AllNamespaces, _) => Some("it reaches all namespaces".into()),
        // The release deletes that namespace anyway.
        (Reach::Namespace(name), _) if is_own_namespace(name) => None,
        _ if positive().next().is_none() => Some("it takes all of them".into()),
        (_, Some(release)) if !names(release) => Some(format!("the selector does not name the release {release:?}")),
        _ => None,
    }
}

/// Whether `name` stands in `text` as a whole word, as `shop` does in `shop-db` and not in `workshop`.
fn has_name(text: &str, name: &str) -> bool {
    text.match_indices(name).any(|(start, _)| {
        !text[..start].ends_with(char::is_alphanumeric)
            && !text[start + name.len()..].starts_with(char::is_alphanumeric)
    })
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

    fn strict(text: &str) -> Case {
        script(&format!("set -eo pipefail\n{text}")).with(
            "  name: cleanup\n  annotations:",
            "  name: cleanup\n  annotations:\n    ignore.krm-teardown.dev/not-repeatable: grep",
        )
    }

    #[test]
    fn broad() {
        for text in [
            "kubectl delete cm --all",
            "kubectl delete cm -l 'a!=b'",
            "kubectl get cm -o name | xargs -r kubectl delete",
            "kubectl get cm -o name | grep . | xargs -r kubectl delete",
            "kubectl get cm -o name | grep data-shop | xargs -r -n 1 kubectl delete",
            "kubectl get cm --no-headers | awk '{print $1}' | grep ^shop | while read -r n; do kubectl delete cm \"$n\"; done",
        ] {
            strict(text).finds("broad-delete:warning");
        }
        for text in ["kubectl scale deployment --all --replicas=0", "kubectl label pvc --all a=b"] {
            assert!(strict(text).verdicts().contains(&"broad-delete:warning".to_owned()), "{text}");
        }
        strict("kubectl delete cm -l app=db").finds("").release("shop").finds("broad-delete:warning");
        strict("kubectl delete cm -l app=workshop").release("shop").finds("broad-delete:warning");
    }

    #[test]
    fn narrow() {
        for text in [
            "kubectl delete cm -l app.kubernetes.io/instance=shop",
            "kubectl get cm -o name | grep -x configmap/shop | xargs -r kubectl delete",
            "kubectl get cm -l release=shop -o name | grep data | xargs -I{} kubectl delete {}",
        ] {
            strict(text).release("shop").finds("");
        }
    }
}
