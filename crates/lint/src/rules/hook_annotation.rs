use kube::{
    helm,
    helm::{ARGO_CD_HOOK, DELETE_POLICY, EVENTS, HOOK, Hook, POLICIES, WEIGHT},
    types::RBAC_GROUP,
};
use yaml::{Node, words};

use crate::{
    Finding, Fix, Rule, Safety, Severity, edits, fixes,
    model::{HookRun, InputObject, Model},
    pod::Pod,
};

pub static RULE: Rule = Rule {
    name: "hook-annotation",
    severity: Severity::Error,
    summary: "An unknown hook event or delete policy, or a weight that is not a quoted integer.",
    explanation: "\
        One unknown word in `helm.sh/hook`, or a trailing comma, makes Helm drop the object. An unknown delete
        policy still turns off the default, `before-hook-creation`. A weight that is no integer counts as 0, and the
        API server refuses an annotation that is no string. `helm lint` passes all of these.

        Argo CD takes exactly `PreDelete` or `PostDelete`. Neither tool reads the annotation on a pod template, or
        among labels. It is a warning for Argo CD's `Skip`, which stops no delete hook, and for a hook account that
        no pod runs as.",
    faulty: "helm.sh/hook: pre-delet\nhelm.sh/hook-weight: 10",
    fixed: "helm.sh/hook: pre-delete\nhelm.sh/hook-weight: \"10\"",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let used: std::collections::HashSet<usize> =
        model.runs.iter().flat_map(|run| run.used()).map(|(position, _)| position).collect();
    let mut findings = Vec::new();
    for (position, object) in model.objects.iter().enumerate() {
        findings.extend(argo_cd_event(object).or_else(|| misplaced(object)));
        let Some(hook) = object.hook.as_ref().filter(|hook| !hook.is_argo_cds) else { continue };
        if used.contains(&position)
            || hook.events.iter().any(|event| intended_event(event).is_some_and(|event| event.ends_with("-delete")))
        {
            findings.extend(unused_account(model, position));
            findings.extend(
                [event(model, position, hook), policy(model, position, hook), weight(object)].into_iter().flatten(),
            );
        }
    }
    findings.extend(model.runs.iter().filter_map(ignored_skip));
    findings
}

fn ignored_skip<'t>(run: &HookRun<'t>) -> Option<Finding<'t>> {
    let written = run.job.annotation(ARGO_CD_HOOK);
    helm::words(written.text()?).contains(&"skip".to_owned()).then(|| {
        let message = format!("Argo CD runs {} when the Application is deleted, in spite of `Skip`", run.job.title());
        Finding::new(Severity::Warning, &run.job, message)
            .at(written, "stops only the hooks of a sync")
            .help("remove the annotation, or let a value leave the hook out under Argo CD")
    })
}

/// Finds what is left of a hook whose Job was removed, or is turned off by another value.
fn unused_account<'t>(model: &Model<'_, 't>, position: usize) -> Option<Finding<'t>> {
    let account = Some(&model.objects[position]).filter(|own| own.is("", "ServiceAccount"))?;
    // A Job of the same event may have misnamed it, which is another rule's finding.
    let has_job = model.runs.iter().any(|run| account.runs_at(run.event));
    let has_lost_its_events =
        |user: &InputObject<'t>| user.is_job_or_pod() && user.hook.is_none() && misplaced(user).is_none();
    (account.is_only_for_uninstall() && !has_job && model.users(position).all(has_lost_its_events)).then(|| {
        let message = format!("{} is a delete hook, but no Job is, so nothing runs", account.title());
        Finding::new(Severity::Warning, account, message)
            .at(account.events(), "here")
            .help("give its Job the same events, or remove the account and its roles")
    })
}

fn intended_event(word: &str) -> Option<&'static str> {
    let known = EVENTS.into_iter().find(|event| *event == word);
    known.or_else(|| words::nearest(&word.replace("uninstall", "delete"), EVENTS))
}

/// Joins `list` with each word replaced by the intended word. A word with no likely intention is left out.
fn corrected(list: &[String], intended: impl Fn(&str) -> Option<&'static str>) -> String {
    let mut corrected = Vec::new();
    for word in list.iter().filter_map(|word| intended(word)) {
        if !corrected.contains(&word) {
            corrected.push(word);
        }
    }
    corrected.join(",")
}

/// A delete event that is written where no applier reads it leaves an ordinary Job, which runs at the install.
fn misplaced<'t>(object: &InputObject<'t>) -> Option<Finding<'t>> {
    let pod = (object.is_job_or_pod() && object.hook.is_none()).then(|| Pod::of(object))??;
    let is_meant = |(key, value): &(Node<'t>, Node<'t>)| {
        let is_delete_event = |word: &String| matches!(word.replace('-', "").as_str(), "predelete" | "postdelete");
        helm::words(value.str()).iter().any(is_delete_event)
            && [HOOK, ARGO_CD_HOOK].iter().any(|known| strsim::osa_distance(known, key.str()) <= 2)
    };
    let maps = [object.node.get("metadata"), pod.metadata]
        .map(|metadata| ["annotations", "labels"].map(|key| metadata.get(key)));
    let (key, _) = maps.into_iter().flatten().flat_map(Node::entries).find(is_meant)?;
    let message = format!("{} is no hook, and so runs at the install", object.title());
    let help = format!("put `{HOOK}`, spelt so, among the {}'s own annotations", object.kind);
    Some(Finding::new(Severity::Error, object, message).at(key, "no applier reads this").help(help))
}

/// Finds a misspelt event in Argo CD's annotation. Argo CD needs an exact match, including case.
fn argo_cd_event<'t>(object: &InputObject<'t>) -> Option<Finding<'t>> {
    let written = object.annotation(ARGO_CD_HOOK);
    let typo = |word: &str| {
        let is_near = |event: &&str| strsim::osa_distance(&word.to_lowercase(), &event.to_lowercase()) <= 2;
        let meant = ["PreDelete", "PostDelete"].into_iter().find(is_near).filter(|meant| *meant != word)?;
        let message = format!("Argo CD never runs {}: it has no event {word:?}", object.title());
        Some(
            Finding::new(Severity::Error, object, message).at(written, "here").help(format!("did you mean `{meant}`?")),
        )
    };
    written.text()?.split(',').map(str::trim).find_map(typo)
}

fn event<'t>(model: &Model<'_, 't>, position: usize, hook: &Hook) -> Option<Finding<'t>> {
    let (object, word) = (&model.objects[position], hook.unknown_event()?);
    let fault = if word.is_empty() { "an empty word".to_owned() } else { format!("the unknown event {word:?}") };
    let events = corrected(&hook.events, intended_event);
    let fix =
        Fix::new(Safety::Unsafe, format!("set its events to {events}"), [edits::set_annotation(object, HOOK, &events)]);
    let is_clear = hook.events.iter().all(|word| {
        word.is_empty()
            || intended_event(word)
                .is_some_and(|event| strsim::damerau_levenshtein(event, word) <= 2 || word.ends_with("uninstall"))
    });
    let finding = Finding::new(Severity::Error, object, format!("Helm drops {}: its hook has {fault}", object.title()));
    let help = if events.is_empty() {
        format!("the events are {}", words::listed(&EVENTS))
    } else {
        format!("did you mean `{events}`?")
    };
    // With any other event, the corrected hook would start to run, or to replace an object, at an install too.
    let is_for_uninstall = events.split(',').all(|event| event.ends_with("-delete"));
    let is_inert = object.kind == "ServiceAccount" || object.group == RBAC_GROUP;
    let mut twins =
        model.positions(object.kind, object.name, model.namespace_of(object)).filter(|twin| *twin != position);
    let affects_only_uninstall = (is_for_uninstall || is_inert)
        && twins.all(|twin| model.objects[twin].is_only_for_uninstall())
        && model.users(position).all(|user| user.hook.is_some());
    Some(finding.at(object.annotation(HOOK), "here").help(help).fix(fix.filter(|_| is_clear && affects_only_uninstall)))
}

fn policy<'t>(model: &Model<'_, 't>, position: usize, hook: &Hook) -> Option<Finding<'t>> {
    let object = &model.objects[position];
    let word = hook.policies.iter().find(|word| !word.is_empty() && !POLICIES.contains(&word.as_str()))?;
    let policies = corrected(&hook.policies, |word| words::nearest(word, POLICIES));
    let policies = if policies.is_empty() { helm::BEFORE_CREATION.to_owned() } else { policies };
    let (title, change) =
        (format!("set its delete policy to {policies}"), edits::set_annotation(object, DELETE_POLICY, &policies));
    let fix = fixes::set_policies(model, position, &policies.split(',').collect::<Vec<_>>(), title, change);
    let finding =
        Finding::new(Severity::Error, object, format!("{} has the unknown delete policy {word:?}", object.title()));
    let finding = finding
        .at(object.annotation(DELETE_POLICY), "Helm ignores that word")
        .help(format!("the policies are {}", words::listed(&POLICIES)));
    Some(finding.fix(fix))
}

fn weight<'t>(object: &InputObject<'t>) -> Option<Finding<'t>> {
    let weight = Some(object.annotation(WEIGHT)).filter(|weight| weight.exists())?;
    let message = match weight.str().parse::<i64>() {
        Ok(_) if weight.is_string() => return None,
        Ok(_) => format!(
            "the API server refuses {}: its weight is a number, and an annotation must be a string",
            object.title()
        ),
        Err(_) => format!("the weight {:?} of {} is not an integer, so it counts as 0", weight.str(), object.title()),
    };
    let number = weight.str().trim().trim_end_matches(".0").parse::<i64>().ok();
    // A weight applies at every event, so the fix must not reorder an install.
    let number = number.filter(|number| object.is_only_for_uninstall() || *number == object.weight());
    let fix = number.and_then(|number| {
        Fix::new(
            Safety::Unsafe,
            format!("write its weight as \"{number}\""),
            [edits::set_annotation(object, WEIGHT, &number.to_string())],
        )
    });
    Some(Finding::new(Severity::Error, object, message).at(weight, "here").help("write an integer in quotes").fix(fix))
}

#[cfg(test)]
mod tests {
    use crate::{Safety::*, rules::case::*};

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
    fn no_fix_reaches_into_an_install() {
        hook().on("Job", "pre-delete", "pre-install,pre-delet").finds("hook-annotation:error").has_no_fix();
        let early = |weight| hook().on("Role", "pre-delete", "pre-install,pre-delete").on("Role", "\"5\"", weight);
        early("\"5.0\"").finds("hook-annotation:error").has_no_fix();
        early("5").fixes_to(Unsafe, "pre-delete\n    helm.sh/hook-weight: \"5\"").finds("");
    }

    #[test]
    fn an_event_in_the_wrong_place() {
        for (old, new) in [("annotations:", "labels:"), ("helm.sh/hook:", "helm.sh/hooks:")] {
            hook().on("Job", old, new).finds("hook-annotation:error").says("runs at the install");
        }
        let on_pod = "  template:\n    metadata: {annotations: {helm.sh/hook: pre-delete}}\n";
        hook()
            .with("  template:\n", on_pod)
            .finds("")
            .on("Job", "\n    helm.sh/", "\n    example.com/")
            .finds("hook-annotation:error");
    }

    #[test]
    fn argo_cds_own_events() {
        let with = |event: &str| hook().with("helm.sh/hook: pre-delete", &format!("argocd.argoproj.io/hook: {event}"));
        with("PreDelete").finds("").with(", delete]", "]").finds("rbac-missing:error");
        with("PreSync").finds("");
        for typo in ["PostDelet", "post-delete", "predelete"] {
            assert!(with(typo).verdicts().contains(&"hook-annotation:error".to_owned()), "{typo}");
        }
    }

    #[test]
    fn an_account_without_a_job() {
        let mut case = hook();
        case.text.truncate(case.text.rfind("---").unwrap());
        case.finds("hook-annotation:warning").says("no Job is");
        assert!(hook().ordinary("Job").verdicts().contains(&"hook-annotation:warning".to_owned()));
    }

    #[test]
    fn policies_and_weights() {
        hook()
            .on("Job", "succeeded", "succeeded,post-delete")
            .finds("hook-annotation:error")
            .fixes_to(Safe, "succeeded\nspec")
            .finds("");
        hook().on("Job", "succeeded", "suceeded").fixes_to(Safe, "succeeded\nspec").finds("");
        hook().with("\"10\"", "10").finds("hook-annotation:error").fixes_to(Unsafe, "weight: \"10\"").finds("");
        hook().with("\"0\"", "first").finds("hook-annotation:error").has_no_fix();
    }
}
