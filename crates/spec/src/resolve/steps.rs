//! From one step of a config to the steps of a plan.

use kube::{
    syntax::Syntax,
    types::{CDI_GROUP, HELM_RELEASE, Origin, Type},
};
use yaml::{error::Result, words};

use super::{
    context::Context,
    merge, merge_paths, own_crds, spares,
    targets::{self, Group},
};
use crate::{
    config::{
        Condition, Expression,
        step::{ALL_FINALIZERS, Action, Finalizers, OnTimeout, Step},
        switches::Switches,
        target::Target,
        type_name::TypeName,
    },
    plan::{self, Kubeconfig, Part, Patch, Scope, Selection, Verb},
};

const SCALABLE_KINDS: [&str; 4] = ["Deployment", "StatefulSet", "ReplicaSet", "ReplicationController"];

/// Empty for a step that has nothing to do.
pub fn resolve(step: &Step<'_>, context: &Context<'_>) -> Result<Vec<plan::Step>> {
    let when = condition(step, context)?;
    context.variables.under(&when, || {
        check_waiting(step, context)?;
        let (verb, groups) = verb_and_groups(step, context)?;
        let (common, cluster) = (&step.common, kubeconfig(step, context)?);
        let mut previous_rank = None;
        let part = |mut group: Group| {
            // The chart's own hooks cannot be of a misspelt type.
            let is_leftover = group.selection.only_hooks && group.selection.of.origin == Origin::Guessed;
            group.selection.is_optional |= common.optional || is_leftover;
            let spares = spares::of(&verb, &group, step, context);
            Ok(plan::Step {
                name: step.name.to_owned(),
                verb: fitted(&verb, &group.selection),
                known_crds: spares::known_crds(&group.selection, &spares, step, context)?,
                spares,
                when: when.clone(),
                part: match previous_rank.replace(group.rank) {
                    None => Part::First,
                    Some(rank) if rank == group.rank => Part::BesidePrevious,
                    Some(_) => Part::AfterPrevious,
                },
                timeout: common.timeout,
                on_timeout: if waits_for_nothing(&verb) { OnTimeout::Fail } else { common.on_timeout },
                on_error: common.on_error,
                waits: common.waits() || !matches!(verb, Verb::Delete | Verb::Scale(_)),
                cluster: cluster.clone(),
                selection: group.selection,
            })
        };
        groups.into_iter().map(part).collect()
    })
}

fn waits_for_nothing(verb: &Verb) -> bool {
    matches!(verb, Verb::Suspend | Verb::RequireAbsent)
}

/// Some kinds need more than a plain delete, whichever step deletes them.
fn fitted(verb: &Verb, selection: &Selection) -> Verb {
    match verb {
        Verb::Delete if selection.of.is(CDI_GROUP, "DataVolume") => Verb::DeleteWithClaims,
        // In a chart, which HelmRelease depends on which is known only when the Job runs.
        Verb::Delete if selection.of.is_helm_release() && selection.release.is_some() => Verb::DeleteDependentsFirst,
        other => other.clone(),
    }
}

fn verb_and_groups(step: &Step<'_>, context: &Context<'_>) -> Result<(Verb, Vec<Group>)> {
    let named = |of: &TypeName| of.resolve(step.node, &context.types);
    let helm_release = || context.types.of(HELM_RELEASE.0, HELM_RELEASE.1);
    let (verb, of, objects) = match &step.action {
        Action::SuspendHelmReleases(objects) => (Verb::Suspend, helm_release(), objects),
        Action::DeleteHelmReleases(objects) => (Verb::Delete, helm_release(), objects),
        Action::DeleteDataVolumes(objects) => (Verb::Delete, context.types.of(CDI_GROUP, "DataVolume"), objects),
        Action::Delete(of, objects) => (Verb::Delete, named(of)?, objects),
        Action::RequireAbsent(of, objects) => (Verb::RequireAbsent, named(of)?, objects),
        Action::WaitAbsent(of, objects) => (Verb::WaitAbsent, named(of)?, objects),
        Action::Patch(of, objects, patch) => {
            let of = named(of)?;
            let merge = merge::resolve(step, &of, patch, context)?;
            (Verb::Patch(Patch { merge, paths: merge_paths::of(patch) }), of, objects)
        }
        Action::Scale(of, objects, to) => (Verb::Scale(to.replicas), scalable(step, named(of)?)?, objects),
        Action::RemoveFinalizers(of, objects, listed) => {
            let of = named(of)?;
            (remove_finalizers(step, &of, listed, context)?, of, objects)
        }
        Action::DeleteHookLeftovers => return Ok((Verb::Delete, targets::hook_leftovers(step, context)?)),
        Action::DeleteUnusedCrds => return Ok((Verb::Delete, own_crds::groups(step, context)?)),
        Action::DrainVolumes => {
            check_empties_another_cluster(step)?;
            let claims = Selection::new(context.types.of("", "PersistentVolumeClaim"), Scope::AllNamespaces);
            return Ok((Verb::DrainVolumes, vec![claims.into()]));
        }
        Action::PurgeFlux(flux) => {
            let name = flux.namespace.as_deref().unwrap_or("flux-system");
            let name = context.variables.expand_checked(step.node.get("namespace"), name, Syntax::Namespace)?;
            check_empties_another_cluster(step)?;
            let namespace =
                Selection { names: vec![name], ..Selection::new(context.types.of("", "Namespace"), Scope::Cluster) };
            return Ok((Verb::PurgeFlux { keep_namespace: flux.keep_namespace }, vec![namespace.into()]));
        }
    };
    Ok((verb, targets::resolve(step, of, objects, context)?))
}

fn condition(step: &Step<'_>, context: &Context<'_>) -> Result<Condition> {
    let read = |key, switches: &Option<Switches>| {
        switches.as_ref().map_or(Ok(Vec::new()), |switches| switches.read(step.node.get(key), &context.variables))
    };
    let (when, unless) = (read("when", &step.common.when)?, read("unless", &step.common.unless)?);
    if unless.iter().any(|switch| when.contains(switch)) {
        return Err(step.node.get("unless").error("`when` has this too, so the step would never run"));
    }
    let mut parts: Vec<Condition> = when.into_iter().chain(unless.into_iter().map(|switch| !switch)).collect();
    // Helpers come last, since one may render only while the values are as the step needs them.
    parts.sort_by_key(|part| matches!(part.switch(), Some(Expression::Include(_))));
    parts.extend(list_of_names(step, context)?.map(Condition::On));
    Ok(Condition::all(parts))
}

/// The `$(each …)` of the step's `names`. An empty list must turn the step off, since no names would mean all names.
fn list_of_names(step: &Step<'_>, context: &Context<'_>) -> Result<Option<Expression>> {
    let Some(Target::Names(names)) = step.objects().map(|(_, objects)| &objects.target) else { return Ok(None) };
    let node = step.node.get("names");
    for name in names.iter().filter(|name| name.contains("$(each ")) {
        if let Some(list) = context.variables.expand_unchecked(node, name)?.lists().next() {
            return match names.len() {
                1 => Ok(Some(list.clone())),
                _ => {
                    Err(node.error(format!("a name with {list} must be the only one; give the others their own step")))
                }
            };
        }
    }
    Ok(None)
}

fn kubeconfig(step: &Step<'_>, context: &Context<'_>) -> Result<Option<Kubeconfig>> {
    let Some(cluster) = &step.common.cluster else { return Ok(None) };
    let (node, variables) = (step.node.get("cluster"), &context.variables);
    let secret = variables.expand_checked(node.get("secret"), &cluster.secret, Syntax::Name)?;
    let key = cluster.key.as_deref().unwrap_or("kubeconfig");
    let key = variables.expand_checked(node.get("key"), key, Syntax::SecretKey)?;
    Ok(Some(Kubeconfig { secret, key, is_optional: cluster.optional }))
}

fn scalable(step: &Step<'_>, of: Type) -> Result<Type> {
    if of.origin == Origin::BuiltIn && !SCALABLE_KINDS.contains(&of.kind.as_str()) {
        let (kind, scalable) = (of.kind, words::listed(&SCALABLE_KINDS));
        return Err(step
            .node
            .get("kind")
            .error(format!("a {kind} has no replicas; of the built-in kinds only {scalable} do")));
    }
    Ok(of)
}

fn remove_finalizers(step: &Step<'_>, of: &Type, listed: &Finalizers, context: &Context<'_>) -> Result<Verb> {
    let node = step.node.get("finalizers");
    if listed.finalizers.is_empty() {
        return Err(node.error("the list of finalizers is empty; only those that it names are removed"));
    }
    if let Some(own) = node.items().find(|name| name.str() == "kubernetes" && of.is("", "Namespace")) {
        let message = "this is in a Namespace's `spec`, and only Kubernetes removes it, once the namespace is empty";
        return Err(own.error(message));
    }
    if listed.finalizers == [ALL_FINALIZERS] {
        return Ok(Verb::RemoveFinalizers(vec![ALL_FINALIZERS.into()]));
    }
    let checked = |(name, node): (&String, _)| context.variables.expand_checked(node, name, Syntax::RemovableFinalizer);
    Ok(Verb::RemoveFinalizers(listed.finalizers.iter().zip(node.items()).map(checked).collect::<Result<_>>()?))
}

fn check_empties_another_cluster(step: &Step<'_>) -> Result<()> {
    let name = step.name;
    if step.common.cluster.is_none() {
        return Err(step.node.error(format!("{name} needs `cluster`: it never runs against the Job's own")));
    }
    if step.common.on_timeout == OnTimeout::RemoveFinalizers {
        let message = format!("{name} takes `fail` or `continue`: forcing what remains could leak disks");
        return Err(step.node.get("onTimeout").error(message));
    }
    Ok(())
}

/// Checks that `wait` and `onTimeout` mean something for this step.
fn check_waiting(step: &Step<'_>, context: &Context<'_>) -> Result<()> {
    let (name, common) = (step.name, &step.common);
    let (on_timeout, wait) = (step.node.get("onTimeout"), step.node.get("wait"));
    let forces = common.on_timeout == OnTimeout::RemoveFinalizers;
    match step.action {
        Action::SuspendHelmReleases(_) | Action::RequireAbsent(..) if common.on_timeout != OnTimeout::Fail => {
            context.warn(on_timeout, format!("{name} waits for nothing, so `onTimeout` has no effect"));
        }
        Action::WaitAbsent(..) | Action::Patch(..) | Action::Scale(..) | Action::RemoveFinalizers(..) if forces => {
            return Err(on_timeout.error(format!("{name} deletes nothing, so it takes `fail` or `continue`")));
        }
        _ => {}
    }
    match step.action {
        Action::SuspendHelmReleases(_)
        | Action::RequireAbsent(..)
        | Action::Patch(..)
        | Action::RemoveFinalizers(..)
            if common.wait.is_some() =>
        {
            context.warn(wait, format!("{name} waits for nothing, so `wait` has no effect"));
            Ok(())
        }
        _ if common.waits() => Ok(()),
        Action::WaitAbsent(..) | Action::DrainVolumes | Action::PurgeFlux(_) => {
            Err(wait.error(format!("{name} cannot do its work without waiting; `timeout` and `onTimeout` limit that")))
        }
        _ if forces => {
            Err(wait.error("`onTimeout: removeFinalizers` acts when a wait ends, and this step does not wait"))
        }
        _ => Ok(()),
    }
}
