use script::Place;

use crate::{Finding, Fix, Rule, Safety, Severity, edits, edits::NodeEdit, fixes, model::Model};

pub static RULE: Rule = Rule {
    name: "request-timeout",
    severity: Severity::Error,
    summary: "The flag that turns off kubectl's in-cluster credentials.",
    explanation: "\
        Given a `--request-timeout` other than 0 and no kubeconfig, kubectl ignores the pod's account and tries
        `localhost:8080`. Bound the call with `timeout`, or the Job with
        `activeDeadlineSeconds`.

        The unsafe fix removes the flag, and sets no other limit.",
    faulty: "kubectl delete configmap state --request-timeout=15s",
    fixed: "timeout 15 kubectl delete configmap state",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    for run in &model.runs {
        for words in &run.trace.request_timeouts {
            let Some(flag) = words.first() else { continue };
            let message = "the teardown cannot work: with --request-timeout, kubectl ignores the pod's credentials";
            let help = if run.deadline().is_some() {
                "remove it"
            } else {
                "remove it, and set activeDeadlineSeconds as the limit"
            };
            let fix = fixes::if_only_at_uninstall(
                model,
                run,
                Fix::new(Safety::Unsafe, "remove --request-timeout", [removal(words)]),
            );
            findings.push(
                Finding::new(Severity::Error, &run.job, message)
                    .at(flag.clone(), "here")
                    .help(help)
                    .fix(fix)
                    .caused_by(&run.job, ""),
            );
        }
    }
    findings
}

/// The edit that removes the flag. `None` unless the flag is written as a word of its own, outside any variable's
/// value.
fn removal<'t>(words: &[Place<'t>]) -> NodeEdit<'t> {
    let (first, last) = (words.first()?, words.last()?);
    let is_alone = first.text().starts_with("--request-timeout") && !first.text().contains(char::is_whitespace);
    match (&first.part, &last.part) {
        (Some(start), Some(end))
            if is_alone && first.node == last.node && last.is_exact && start.start <= end.start =>
        {
            let is_after_word = first.node.str()[..start.start]
                .strip_suffix(' ')
                .is_some_and(|before| !before.ends_with(char::is_whitespace));
            edits::replace_text(
                &Place { part: Some(start.start - usize::from(is_after_word)..end.end), ..first.clone() },
                "",
            )
        }
        (None, None) if is_alone && first.is_exact && first.node.parent() == last.node.parent() => {
            Some((first.node, first.node.remove_items(last.node)?))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::{Safety::*, rules::case::*};

    #[test]
    fn the_flag_is_found_and_removed() {
        for flag in ["--request-timeout=15s", "--request-timeout 15s"] {
            hook()
                .with("kubectl delete", &format!("kubectl {flag} delete"))
                .finds("request-timeout:error")
                .fixes_to(Unsafe, "kubectl delete")
                .finds("");
            let words = hook().container(&format!("args: [get, {}, cm]", flag.replace(' ', ", ")));
            words.finds("request-timeout:error").fixes_to(Unsafe, "[get, cm]").finds("");
        }
        script("kubectl get cm --request-timeout=5s")
            .with("  activeDeadlineSeconds: 240\n", "")
            .says("set activeDeadline");
        hook().with("--timeout=60s", "--request-timeout=0").finds("");
        hook().with("--timeout=60s", "--request-timeout=5s --kubeconfig /k").finds("not-analysed:info");
    }
}
