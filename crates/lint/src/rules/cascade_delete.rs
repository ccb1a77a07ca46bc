use kube::{
    keep::HELM_MARK,
    types::{CRD, Type},
};
use spec::config::teardown::AppliedBy;

use crate::{
    Finding, Fix, Rule, Safety, Severity, edits,
    model::{InputObject, Model},
    needs::goes_with_release,
};

pub static RULE: Rule = Rule {
    name: "cascade-delete",
    severity: Severity::Warning,
    summary: "A CRD or Namespace that the uninstall deletes, with other people's objects.",
    explanation: "\
        A CRD takes every object of its type along, in all namespaces and past any keep mark, and a Namespace all
        that is in it. Helm deletes both like any other object of `templates/`, and a hand-written hook may too.
        Argo CD spares CRDs. The rule reports each kind once, where Helm or Argo CD applies it.

        The unsafe fix adds the keep mark, unless values could undo that. The mark protects an installed release
        from its next upgrade. The step `deleteUnusedCRDs` then deletes the CRDs that have no objects.",
    faulty: "metadata: {name: ledgers.example.com}",
    fixed: "metadata: {name: ledgers.example.com, annotations: {helm.sh/resource-policy: keep}}",
};

const HOLDERS: [(&str, &str); 2] = [CRD, ("", "Namespace")];

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    let applier = match model.settings.applied_by {
        Some(AppliedBy::Helm) => Some("Helm"),
        Some(AppliedBy::Argocd) => Some("Argo CD"),
        Some(AppliedBy::Kubectl) | None => None,
    };
    for (group, kind) in HOLDERS {
        let holders = model.of_kind(kind, None).into_iter().map(|position| &model.objects[position]);
        for holder in holders.filter(|holder| holder.group == group && goes_with_release(model, holder)) {
            findings.extend(applier.map(|applier| deleted_by(applier, holder)));
        }
    }
    for run in model.runs.iter().filter(|run| run.plan.is_none()) {
        for call in run.trace.calls.iter().filter(|call| call.deletes() && call.uses_account) {
            let of = &call.request.of;
            let (content, help) = match (of.group.as_str(), of.kind.as_str()) {
                CRD => (
                    "every user's objects of that type",
                    "delete only CRDs that have no objects, as the step deleteUnusedCRDs does",
                ),
                ("", "Namespace") => {
                    ("all that anyone has put there", "delete the release's own objects there, and leave the Namespace")
                }
                _ => continue,
            };
            let message = format!("this hook deletes {}, and with that {content}", call.objects());
            let finding = Finding::new(Severity::Warning, &run.job, message).at(call.place(), "deleted here");
            findings.push(finding.help(help).caused_everywhere_by(&of.kind));
        }
    }
    findings
}

fn deleted_by<'t>(applier: &str, holder: &InputObject<'t>) -> Finding<'t> {
    let (content, then) = match holder.is_crd() {
        true => (
            format!("every {} in the cluster", Type::defined_by(holder).kind),
            if holder.is_of_subchart() { "" } else { "the step deleteUnusedCRDs then deletes it if it has no objects" },
        ),
        false => ("all that anyone has put there".to_owned(), ""),
    };
    let message = format!("{applier} deletes {} at an uninstall, and with that {content}", holder.title());
    let marked = holder.as_helm_reads_it();
    let (place, fix) = match marked.node == holder.node {
        true => {
            ("it", Fix::new(Safety::Unsafe, "mark it to be kept", [edits::add_annotation(holder, HELM_MARK, "keep")]))
        }
        false => ("its List, since Helm ignores an item's marks,", None),
    };
    let help = format!("give {place} the annotation `{HELM_MARK}: keep`; {then}");
    Finding::new(Severity::Warning, holder, message)
        .help(help.trim_end_matches([';', ' ']))
        .fix(fix)
        .caused_everywhere_by(holder.kind)
}

#[cfg(test)]
mod tests {
    use spec::config::teardown::AppliedBy;

    use crate::{Safety, rules::case::*};

    const WARNING: &str = "cascade-delete:warning";
    const DEFINITION: &str = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n";

    fn crd(metadata: &str) -> String {
        format!("{DEFINITION}metadata:{metadata}\nspec: {{group: a.io, names: {{kind: Mouse, plural: mice}}}}")
    }

    #[test]
    fn once_for_each_kind() {
        let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: data}}";
        let both = hook().plus(&crd(" {name: mice.a.io}")).plus(&crd(" {name: rats.a.io}")).plus(namespace);
        let both = both.finds(&format!("{WARNING} {WARNING}")).says("every Mouse in the cluster (and 1 more)");
        both.clone().under(Some(AppliedBy::Argocd)).says("Argo CD deletes Namespace");
        assert!(!both.under(None).verdicts().contains(&WARNING.to_owned()));
    }

    #[test]
    fn not_what_helm_leaves() {
        for annotation in ["helm.sh/resource-policy: keep", "helm.sh/hook: pre-install"] {
            hook().plus(&crd(&format!(" {{name: a, annotations: {{{annotation}}}}}"))).finds("");
        }
        hook().plus(&crd(" {name: a, annotations: {argocd.argoproj.io/sync-options: Delete=false}}")).finds(WARNING);
        for (path, expected) in [
            ("crds/a", ""),
            ("charts/crds/crds/a", ""),
            ("templates/crds/a", WARNING),
            ("charts/crds/templates/a", WARNING),
        ] {
            hook().plus(&format!("# Source: shop/{path}.yaml\n{}", crd(" {name: a}"))).finds(expected);
        }
    }

    #[test]
    fn helm_ignores_the_mark_of_an_item_of_a_list() {
        let item =
            "{apiVersion: v1, kind: Namespace, metadata: {name: a, annotations: {helm.sh/resource-policy: keep}}}";
        let list = format!("# Source: shop/templates/a.yaml\napiVersion: v1\nkind: List\nitems: [{item}]");
        hook().plus(&list).finds(WARNING).says("its List").has_no_fix();
    }

    #[test]
    fn the_fix_adds_the_mark_however_the_metadata_is_written() {
        let named = "\n  name: a";
        for rest in
            ["", "\n  annotations:", "\n  annotations: {}", "\n  annotations: null", "\n  annotations:\n    a: b"]
        {
            let case = hook().plus(&crd(&format!("{named}{rest}")));
            case.fixes_to(Safety::Unsafe, "helm.sh/resource-policy").finds("");
        }
        hook().plus(&crd(" {name: a}")).fixes_to(Safety::Unsafe, "helm.sh/resource-policy").finds("");
    }

    #[test]
    fn a_hand_written_hook_that_deletes_one() {
        for target in ["crd mice.a.io", "namespace data", "crd -l app=shop"] {
            let verdicts = script(&format!("kubectl delete {target} --ignore-not-found --timeout=60s")).verdicts();
            assert!(verdicts.contains(&WARNING.to_owned()), "{verdicts:?}");
        }
        let config = "{apiVersion: krm-teardown.dev/v1alpha1, kind: Teardown, metadata: {name: a}, spec: {\
                      release: {name: a, namespace: b}, postDelete: [{delete: {apiVersion: v1, kind: Namespace, names: [c]}}]}}";
        generated(config).finds("");
    }
}
