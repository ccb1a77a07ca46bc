use super::Rule;
use crate::{
    kube::helm::{self, DELETE_POLICY, EVENTS, HOOK, Hook, POLICIES, WEIGHT},
    lint::{
        Finding, Fix, Safety, Severity, edits,
        model::{Entry, Model},
    },
    words,
};

pub static RULE: Rule = Rule {
    name: "hook-annotation",
    severity: Severity::Error,
    summary: "An unknown hook event or delete policy, or a weight that is not a quoted integer.",
    explanation: "\
        One unknown word in `helm.sh/hook`, or a trailing comma, makes Helm drop the whole object. An unknown delete
        policy is ignored, but still displaces the default. A weight that is not an integer counts as 0, and the API
        server refuses an annotation that is not a string. `helm lint` passes all of these.

        Mending a weight or a policy is a safe fix. Mending an event is unsafe, since the hook then starts to run.",
    faulty: "helm.sh/hook: pre-delet\nhelm.sh/hook-weight: 10",
    mended: "helm.sh/hook: pre-delete\nhelm.sh/hook-weight: \"10\"",
    check,
};

fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let used: std::collections::HashSet<usize> =
        model.runners.iter().flat_map(|runner| runner.used()).map(|(position, _)| position).collect();
    let mut findings = Vec::new();
    for (position, entry) in model.entries.iter().enumerate() {
        let Some(hook) = &entry.hook else { continue };
        if used.contains(&position)
            || hook.events.iter().any(|event| intended_event(event).is_some_and(|event| event.ends_with("-delete")))
        {
            findings.extend([event(entry, hook), policy(model, position, hook), weight(entry)].into_iter().flatten());
        }
    }
    findings
}

fn intended_event(word: &str) -> Option<&'static str> {
    let known = EVENTS.into_iter().find(|event| *event == word);
    known.or_else(|| words::nearest(&word.replace("uninstall", "delete"), EVENTS))
}

/// The list with each word replaced by the one that was meant, or left out.
fn mended(list: &[String], intended: impl Fn(&str) -> Option<&'static str>) -> String {
    let mut mended = Vec::new();
    for word in list.iter().filter_map(|word| intended(word)) {
        mended.extend((!mended.contains(&word)).then_some(word));
    }
    mended.join(",")
}

fn event<'t>(entry: &Entry<'t>, hook: &Hook) -> Option<Finding<'t>> {
    let word = hook.unknown_event()?;
    let fault = if word.is_empty() { "an empty word".to_owned() } else { format!("the unknown event {word:?}") };
    let events = mended(&hook.events, intended_event);
    let fix =
        Fix::new(Safety::Unsafe, format!("set its events to {events}"), [edits::set_annotation(entry, HOOK, &events)]);
    let is_clear = hook.events.iter().all(|word| {
        word.is_empty()
            || intended_event(word)
                .is_some_and(|event| strsim::damerau_levenshtein(event, word) <= 2 || word.ends_with("uninstall"))
    });
    let finding = Finding::new(Severity::Error, entry, format!("Helm drops {}: its hook has {fault}", entry.title()));
    let help = if events.is_empty() {
        format!("the events are {}", words::listed(&EVENTS))
    } else {
        format!("did you mean `{events}`?")
    };
    Some(finding.at(entry.annotation(HOOK), "here").help(help).fix(fix.filter(|_| is_clear && !events.is_empty())))
}

fn policy<'t>(model: &Model<'_, 't>, position: usize, hook: &Hook) -> Option<Finding<'t>> {
    let entry = &model.entries[position];
    let word = hook.policies.iter().find(|word| !word.is_empty() && !POLICIES.contains(&word.as_str()))?;
    let policies = mended(&hook.policies, |word| words::nearest(word, POLICIES));
    let policies = if policies.is_empty() { helm::BEFORE_CREATION.to_owned() } else { policies };
    let starts_to_go = policies.contains(helm::ON_SUCCESS) && !hook.has_policy(helm::ON_SUCCESS);
    let fix = Fix::new(
        edits::policy_safety(entry),
        format!("set its delete policy to {policies}"),
        [edits::set_annotation(entry, DELETE_POLICY, &policies)],
    );
    let finding =
        Finding::new(Severity::Error, entry, format!("{} has the unknown delete policy {word:?}", entry.title()));
    let finding = finding
        .at(entry.annotation(DELETE_POLICY), "Helm ignores that word")
        .help(format!("the policies are {}", words::listed(&POLICIES)));
    Some(finding.fix(fix.filter(|_| !starts_to_go || edits::user_at_other_times(model, position, None).is_none())))
}

fn weight<'t>(entry: &Entry<'t>) -> Option<Finding<'t>> {
    let weight = Some(entry.annotation(WEIGHT)).filter(|weight| weight.exists())?;
    let message = match weight.str().parse::<i64>() {
        Ok(_) if weight.is_string() => return None,
        Ok(_) => format!(
            "the API server refuses {}: its weight is a number, and an annotation must be a string",
            entry.title()
        ),
        Err(_) => format!("the weight {:?} of {} is not an integer, so it counts as 0", weight.str(), entry.title()),
    };
    let number = weight.str().trim().trim_end_matches(".0").parse::<i64>().ok();
    let safety = if entry.is_delete_hook() { Safety::Safe } else { Safety::Unsafe };
    let fix = number.and_then(|number| {
        Fix::new(
            safety,
            format!("write its weight as \"{number}\""),
            [edits::set_annotation(entry, WEIGHT, &number.to_string())],
        )
    });
    Some(Finding::new(Severity::Error, entry, message).at(weight, "here").help("write an integer in quotes").fix(fix))
}

#[cfg(test)]
mod tests {
    use crate::lint::{Safety::*, rules::case::*};

    #[test]
    fn events() {
        for word in ["pre-delet", "pre-delete,", "pre-uninstall"] {
            hook()
                .on("Job", "pre-delete", word)
                .finds("hook-annotation:error")
                .fixes_to(Unsafe, "hook: pre-delete\n")
                .finds("");
        }
        hook().on("ServiceAccount", "pre-delete", "pre-delete,whenever").finds("hook-annotation:error").has_no_fix();
        hook().with("pre-delete", "' Pre-Delete '").finds("");
        hook().with("pre-delete", "crd-install").finds("");
    }

    #[test]
    fn policies_and_weights() {
        hook()
            .on("Job", "succeeded", "succeeded,post-delete")
            .finds("hook-annotation:error")
            .fixes_to(Safe, "succeeded\nspec")
            .finds("");
        hook().on("Job", "succeeded", "suceeded").fixes_to(Safe, "succeeded\nspec").finds("");
        hook().with("\"10\"", "10").finds("hook-annotation:error").fixes_to(Safe, "weight: \"10\"").finds("");
        hook().with("\"0\"", "first").finds("hook-annotation:error").has_no_fix();
    }
}
