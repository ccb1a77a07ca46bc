//! The whole template: its settings, its markers, and then each Job.

use serde_json::json;
use spec::{
    config::{Condition, Expression, Teardown, TextTree, teardown::AppliedBy},
    plan::Scope,
    resolve::{Context, resolve},
};
use yaml::error::Result;

use super::{account, given, go, jobs, sibling_claims};
use crate::{
    Files,
    fixed::{self, GENERATED},
    helper_scope,
};

/// The template, and whether it has any hooks.
pub fn write(config: &Teardown<'_>, context: &Context<'_>, files: &Files) -> Result<(String, bool)> {
    let header = format!("{{{{- /* {GENERATED} from teardown.yaml. Edit that, and run `krm-teardown chart`. */}}}}\n");
    let plan = resolve(config, context)?;
    if plan.jobs.is_empty() {
        return Ok((header, false));
    }
    let claim_checks = sibling_claims::checks(&plan, config, context, files)?;
    let (checks, has_steps) = (context.variables.deferred.borrow(), plan.when());
    let mut hooks = go::action(format!("$prefix := include \"{}\" $teardown", fixed::name_of("namePrefix")));
    if checks.values().flatten().any(|(text, _)| text.expressions().any(|own| *own == Expression::Fullname)) {
        hooks += &go::action(format!("$fullname := {}", helper_scope::include_fullname(files)));
    }
    hooks += &given::checks(&checks, &has_steps, files);
    hooks += &overridable_settings(config, context);
    hooks += &go::include("readValues", "$teardown");
    hooks += &account::check(&plan, config, files);
    hooks += &claim_checks;
    hooks += &go::include("markers", "$teardown");
    hooks.extend(plan.jobs.iter().map(|job| jobs::write(job, &plan, context)));
    let if_enabled = given::conditions(&checks, files) + &go::only_if(&has_steps, &Condition::ALWAYS, hooks);
    Ok((
        header + &settings(config, context) + &go::action("if $teardown.enabled") + &if_enabled + &go::action("end"),
        true,
    ))
}

fn settings(config: &Teardown<'_>, context: &Context<'_>) -> String {
    let spec = &config.spec;
    let mut lines = go::action(format!("$teardown := dict \"root\" . \"name\" {}", go::string(&config.name)));
    let switches = [
        ("globals", spec.globals == Some(true)),
        ("printLogs", spec.print_logs),
        ("localConfig", spec.applied_by == Some(AppliedBy::Kubectl)),
    ];
    for (key, _) in switches.into_iter().filter(|(_, is_on)| *is_on) {
        lines += &go::action(format!("$_ := set $teardown \"{key}\" true"));
    }
    if !context.lock.is_empty() {
        let keys = go::list(context.lock.iter().map(|key| json!(key).to_string()));
        lines += &go::action(format!("$_ := set $teardown \"lock\" {keys}"));
    }
    lines + &go::include("start", "$teardown")
}

fn overridable_settings(config: &Teardown<'_>, context: &Context<'_>) -> String {
    let mut lines = String::new();
    let owner_namespace = match &context.owner_scope {
        Some(Scope::Namespace(other)) => Some(go::string(other)),
        Some(_) => Some(go::string(context.namespace())),
        None => config.spec.owner_namespace.as_ref().map(|_| go::string("false")),
    };
    let when_unsure = config.spec.when_unsure.map(|choice| json!(choice).to_string());
    for (key, value) in [("ownerNamespace", owner_namespace), ("whenUnsure", when_unsure)] {
        lines.extend(value.map(|value| go::action(format!("$_ := set $teardown \"{key}\" {value}"))));
    }
    if let TextTree::Map(entries) = &context.pod {
        for (key, value) in entries {
            lines += &go::action(format!("$_ := set $teardown.pod {} {}", go::string(key), go::value(value)));
        }
    }
    lines
}
