use kube::{
    helm::{BEFORE_CREATION, Event},
    syntax::Syntax,
};

use crate::{
    Finding, Rule, Severity, fixes,
    model::{InputObject, Model},
    pod::Pod,
    timeline::Presence,
};

pub static RULE: Rule = Rule {
    name: "invalid-name",
    severity: Severity::Error,
    summary: "A name that is missing, too long, badly formed, or used twice.",
    explanation: "\
        A delete hook first reaches the API server at the uninstall, so a bad name passes the install. A Job's name
        and a label's value have at most 63 characters, which a long release name easily passes. A `generateName` is
        no name: Helm fails, and Argo CD creates the hook again and again.

        A name that is taken, even by the hook's own leftover, needs `before-hook-creation`. The fix adds that,
        unless it would delete something in use.",
    faulty: "name: {{ .Release.Name }}-delete-custom-resources",
    fixed: "name: {{ printf \"%s-cleanup\" .Release.Name | trunc 63 | trimSuffix \"-\" }}",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    model
        .delete_hooks()
        .flat_map(|(position, object)| {
            malformed(object).into_iter().chain(unnamed(object)).chain(taken(model, position))
        })
        .collect()
}

fn malformed<'t>(object: &InputObject<'t>) -> Vec<Finding<'t>> {
    let (metadata, pod) = (object.node.get("metadata"), Pod::of(object));
    let syntax = match (object.group, object.kind) {
        ("batch", "Job") => Some(Syntax::JobName),
        ("", "Namespace" | "Service") => Some(Syntax::Namespace),
        ("" | "apps" | "batch", _) => Some(Syntax::Name),
        _ => None,
    };
    let mut names: Vec<_> = syntax
        .filter(|_| !metadata.get("generateName").exists())
        .map(|syntax| (metadata.get("name"), syntax))
        .into_iter()
        .collect();
    let labels = [Some(metadata), pod.map(|pod| pod.metadata)]
        .into_iter()
        .flatten()
        .flat_map(|metadata| metadata.get("labels").entries());
    names.extend(labels.flat_map(|(key, value)| [(key, Syntax::LabelKey), (value, Syntax::LabelValue)]));
    let parts = pod.into_iter().flat_map(|pod| pod.containers().chain(pod.spec.get("volumes").items()));
    names.extend(parts.map(|part| (part.get("name"), Syntax::Namespace)));
    let finding = |(node, syntax): (yaml::Node<'t>, Syntax)| {
        let mut fault = syntax.fault(node.str())?;
        if object.kind != "Namespace" {
            fault = fault.replace("valid namespace", "valid name");
        }
        let message = format!(
            "uninstall will fail: the API server refuses this {}, since {:?} is {fault}",
            object.kind,
            node.str()
        );
        Some(
            Finding::new(Severity::Error, object, message)
                .at(node, "here")
                .help("shorten or mend it; in a template, with `| trunc 63 | trimSuffix \"-\"`"),
        )
    };
    names.into_iter().filter_map(finding).collect()
}

fn unnamed<'t>(object: &InputObject<'t>) -> Option<Finding<'t>> {
    let prefix = Some(object.node.at("metadata.generateName")).filter(|own| own.exists() && object.name.is_empty())?;
    let outcome = match object.is_argo_cd_hook() {
        true => "the deletion never ends: Argo CD finds a delete hook by its name, and so creates another",
        false => "uninstall will fail: Helm needs a name for this",
    };
    let finding = Finding::new(Severity::Error, object, format!("{outcome} {}", object.kind));
    Some(finding.at(prefix, "is not enough").help(format!("give it a `name`, and the policy {BEFORE_CREATION}")))
}

fn taken<'t>(model: &Model<'_, 't>, position: usize) -> Option<Finding<'t>> {
    let object = Some(&model.objects[position])
        .filter(|object| !object.has_policy(BEFORE_CREATION) && !object.name.is_empty())?;
    let is_in_the_way = |other: &usize| {
        Event::BOTH.into_iter().filter(|event| object.runs_at(*event)).any(|event| {
            match model.presence(*other, object, event) {
                Presence::Later => *other < position && crate::timeline::order(&model.objects[*other], object).is_eq(),
                presence => presence.is_there() && (*other != position || presence == Presence::Leftover),
            }
        })
    };
    let is_twin = |other: &usize| {
        model.objects[*other].group == object.group
            && model.namespace_of(&model.objects[*other]) == model.namespace_of(object)
    };
    let other =
        model.positions(object.kind, object.name, model.namespace_of(object)).filter(is_twin).find(is_in_the_way)?;
    let finding = Finding::new(
        Severity::Error,
        object,
        format!("uninstall will fail: {} already exists when Helm creates it", object.title()),
    );
    let finding = match other == position {
        true => finding.at(object.annotation(kube::helm::HOOK), "an earlier event leaves it behind"),
        false => finding.related(model.objects[other].node.at("metadata.name"), "has the same name"),
    };
    Some(finding.help(format!("rename it, or add {BEFORE_CREATION} to its delete policy")).fix(fixes::add_policy(
        model,
        position,
        BEFORE_CREATION,
    )))
}

#[cfg(test)]
mod tests {
    use crate::{Safety::*, rules::case::*};

    #[test]
    fn names_and_labels() {
        let named = |name: &str| hook().on("Job", "  name: cleanup", &format!("  name: {name}"));
        named(&"x".repeat(63)).finds("");
        for bad in [&"x".repeat(64), "Cleanup", "cleanup-", "cleanup\n  labels: {chart: a+b}"] {
            named(bad).finds("invalid-name:error");
        }
        hook().on("Job", "  name: cleanup", "  generateName: cleanup-").finds("invalid-name:error");
        hook().with("name: main", "name: the.main").finds("invalid-name:error");
        hook()
            .on("Role", "cleanup", "system:Cleanup")
            .with("Role, name: cleanup", "Role, name: 'system:Cleanup'")
            .finds("");
    }

    #[test]
    fn a_name_that_is_taken() {
        let without_policy = || hook().on("Job", "before-hook-creation", "hook-failed");
        let twice = without_policy().plus(hook().text.rsplit("---\n").next().unwrap());
        twice.finds("invalid-name:error").fixes_to(Unsafe, "hook-succeeded,before-hook-creation").finds("");
        without_policy()
            .plus("{apiVersion: batch/v1, kind: Job, metadata: {name: cleanup}}")
            .finds("invalid-name:error")
            .has_no_fix();
    }
}
