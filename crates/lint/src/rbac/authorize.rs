//! Which of a script's calls the account's roles do not allow.

use kube::{
    kubectl::{verbs, verbs::Action},
    types::{Origin, usual_plural},
};
use script::call::Call;
use yaml::Node;

use super::{Denial, DenialCause, Grant, built_in_roles};
use crate::model::{HookRun, Model};

/// The question whether one call may use one verb on one resource.
struct AccessCheck<'q, 't> {
    call: &'q Call<'t>,
    verb: &'static str,
    resource: String,
}

impl<'q, 't> AccessCheck<'q, 't> {
    fn new(call: &'q Call<'t>, need: &verbs::Need) -> Self {
        let (plural, part) = (&call.request.of.plural, need.subresource.or(call.request.subresource.as_deref()));
        Self { call, verb: need.verb, resource: part.map_or_else(|| plural.clone(), |part| format!("{plural}/{part}")) }
    }

    fn is_allowed(&self, run: &HookRun<'_>, name: ObjectName<'_>) -> bool {
        run.grants.iter().any(|grant| grant.presence().is_there() && self.is_allowed_by(grant, name))
    }

    /// Whether `rule` covers the call's resource type, whatever the rule's verbs and names.
    fn is_about(&self, rule: Node<'_>) -> bool {
        let of = &self.call.request.of;
        // A type that nothing defines may be in any group that a CRD can have.
        let is_group = |group: &str| match of.origin {
            Origin::Guessed if of.group.is_empty() => group.contains('.'),
            _ => group == of.group,
        };
        let subresource = self.resource.split_once('/').map(|(_, part)| part);
        // A singular such as `prometheus` looks like a plural, so try the word as a singular too.
        let may_be_singular = |resource: &str| {
            of.origin == Origin::Guessed
                && subresource.is_none()
                && (resource == usual_plural(&of.kind) || resource.eq_ignore_ascii_case(&of.kind))
        };
        let is_resource = |resource: &str| {
            resource == self.resource
                || may_be_singular(resource)
                || (subresource.is_some() && resource.strip_prefix("*/") == subresource)
        };
        rule.get("resources").strs().any(|resource| resource == "*" || is_resource(resource))
            && rule.get("apiGroups").strs().any(|group| group == "*" || is_group(group))
    }

    fn has_verb(&self, rule: Node<'_>) -> bool {
        rule.get("verbs").strs().any(|verb| verb == "*" || verb == self.verb)
    }

    fn is_allowed_by(&self, grant: &Grant<'_>, name: ObjectName<'_>) -> bool {
        let named = match name {
            _ if self.verb == "create" && !self.resource.contains('/') => &[],
            ObjectName::Any => &[],
            ObjectName::Unknown => &grant.rules[..],
            ObjectName::Known(name) => grant.rules.listing(name),
        };
        let mut rules = grant.rules.for_any_name().iter().chain(named);
        grant.reaches(self.call)
            && (rules.any(|rule| self.has_verb(*rule) && self.is_about(*rule))
                || (grant.is_built_in
                    && built_in_roles::allows(grant.role_name, &self.call.request.of.group, &self.resource, self.verb)))
    }

    /// Whether `grant` may allow the call after all, through something that the input does not show.
    fn is_uncertain(&self, model: &Model<'_, '_>, grant: &Grant<'_>) -> bool {
        let (request, of) = (&self.call.request, &self.call.request.of);
        let may_be_its_rule = |rule: &Node<'_>| match of.origin {
            // The script's word for the type may be a short name, or have an irregular plural.
            Origin::Guessed => {
                let is_plain_plural = of.plural == of.kind && of.plural.len() > 4;
                let is_alike = rule.get("resources").strs().any(|resource| may_stand_for(&of.kind, resource));
                let is_its_group = |group: &str| {
                    if of.group.is_empty() {
                        group.contains('.') && !model.types.has_group(group)
                    } else {
                        group.starts_with(&of.group)
                    }
                };
                !is_plain_plural && is_alike && !self.is_about(*rule) && rule.get("apiGroups").strs().any(is_its_group)
            }
            // Another operator may have a type of the same name.
            Origin::WellKnown if request.is_bare && of.group != "helm.toolkit.fluxcd.io" => {
                rule.get("resources").strs().any(|resource| resource == of.plural)
                    && rule.get("apiGroups").strs().any(|group| group.contains('.') && !model.types.has_group(group))
            }
            _ => false,
        };
        // Operators add their types to `view`, `edit` and `admin`.
        let may_be_aggregated = grant.is_built_in && matches!(of.origin, Origin::Guessed | Origin::WellKnown);
        grant.reaches(self.call)
            && (grant.is_unknown
                || may_be_aggregated
                || (of.origin != Origin::BuiltIn
                    && grant.rules.iter().any(|rule| may_be_its_rule(rule) && self.has_verb(*rule))))
    }
}

/// Whether `word` could be a short name of `resource`, or its singular.
fn may_stand_for(word: &str, resource: &str) -> bool {
    const LONGEST_INITIALS: usize = 5;
    let word = word.to_lowercase();
    let mut letters = resource.chars();
    resource == "*"
        || word.len() <= LONGEST_INITIALS
        || strsim::osa_distance(&word, resource) <= 3
        || word.trim_end_matches('s').chars().all(|letter| letters.any(|own| own == letter))
}

#[derive(Clone, Copy)]
enum ObjectName<'n> {
    /// The call names no object, as in a list. `resourceNames` never covers such a call.
    Any,
    Unknown,
    Known(&'n str),
}

pub fn denials<'t>(model: &Model<'_, 't>, run: &HookRun<'t>) -> Vec<Denial<'t>> {
    let calls = &run.trace.calls;
    let mut denials = Vec::new();
    for (position, call) in calls.iter().enumerate() {
        // Every account may create a SelfSubjectAccessReview, as `kubectl auth can-i` does.
        if call.uses_account && call.request.of.kind != "SelfSubjectAccessReview" {
            let names = match call.possible_names(calls) {
                Some(names) => names.into_iter().map(ObjectName::Known).collect(),
                None if call.name.is_some() || call.selected_name().is_some() => vec![ObjectName::Unknown],
                None => {
                    denials.extend(of_selected_names(model, run, position));
                    vec![ObjectName::Any]
                }
            };
            names.into_iter().for_each(|name| deny(model, run, position, name, &mut denials));
        }
    }
    denials
}

fn deny<'t>(
    model: &Model<'_, 't>,
    run: &HookRun<'t>,
    position: usize,
    name: ObjectName<'_>,
    denials: &mut Vec<Denial<'t>>,
) {
    let (call, first) = (&run.trace.calls[position], denials.len());
    let present = || run.grants.iter().filter(|grant| grant.presence().is_there());
    let access = |need: &verbs::Need| AccessCheck::new(call, need);
    // After a list, kubectl makes a request for each object by name, and those names are not known.
    let name_for = |need: &verbs::Need| match name {
        ObjectName::Any if need.only_for_wait || !need.is_listing() => ObjectName::Unknown,
        name => name,
    };
    let is_allowed = |need: &verbs::Need| access(need).is_allowed(run, name_for(need));
    let needs = verbs::needs(call.request.action, call.name.is_some());
    // `apply` creates or patches, depending on what the cluster holds, so either permission may be enough.
    let can_apply =
        call.request.action == Action::Apply && needs.iter().any(|need| need.verb != "get" && is_allowed(need));
    for need in needs.iter().filter(|need| need.verb == "get" || !can_apply).filter(|need| !is_allowed(need)) {
        let access = access(need);
        let absent = run.grants.iter().enumerate().filter(|(_, grant)| access.is_allowed_by(grant, name_for(need)));
        let cause = match absent.max_by_key(|(_, grant)| grant.presence()) {
            _ if present().any(|grant| access.is_uncertain(model, grant))
                || run.has_undefined_account()
                || call.is_optional =>
            {
                DenialCause::Uncertain
            }
            Some((grant, _)) => DenialCause::Absent(grant),
            None => run
                .grants
                .iter()
                .position(|grant| grant.is_unknown && grant.reaches(call))
                .map_or(DenialCause::Refused, DenialCause::Absent),
        };
        match denials[first..].iter_mut().find(|denial| denial.cause == cause && denial.resource == access.resource) {
            Some(denial) => denial.verbs.push(need.verb),
            None => denials.push(Denial {
                call: position,
                name: if let ObjectName::Known(name) = name { Some(name.to_owned()) } else { None },
                verbs: vec![need.verb],
                only_for_wait: need.only_for_wait,
                cause,
                nearest_rule: nearest_rule(run, &access, name, need.only_for_wait),
                resource: access.resource,
            }),
        }
    }
}

/// The denials of a call by selector whose role is limited by `resourceNames`: one for each object of the input that
/// the selector matches and the role does not list. If there is no such object, the result is one uncertain denial,
/// since the cluster may hold others.
fn of_selected_names<'t>(model: &Model<'_, 't>, run: &HookRun<'t>, position: usize) -> Vec<Denial<'t>> {
    let call = &run.trace.calls[position];
    let is_for_listed_names = |access: &AccessCheck<'_, 't>| {
        !access.is_allowed(run, ObjectName::Any) && access.is_allowed(run, ObjectName::Unknown)
    };
    let needs = verbs::needs(call.request.action, false);
    let of_work = || needs.iter().filter(|need| !need.only_for_wait);
    let can_list = of_work()
        .filter(|need| need.is_listing())
        .all(|need| AccessCheck::new(call, need).is_allowed(run, ObjectName::Any));
    let Some(access) =
        of_work().map(|need| AccessCheck::new(call, need)).find(is_for_listed_names).filter(|_| can_list)
    else {
        return Vec::new();
    };
    let denial = |name: Option<&str>| Denial {
        call: position,
        name: name.map(str::to_owned),
        verbs: vec![access.verb],
        resource: access.resource.clone(),
        only_for_wait: false,
        cause: if name.is_some() { DenialCause::Refused } else { DenialCause::Uncertain },
        nearest_rule: name.and_then(|name| nearest_rule(run, &access, ObjectName::Known(name), false)),
    };
    let is_certain = !call.is_optional && !run.grants.iter().any(|grant| access.is_uncertain(model, grant));
    let mut unlisted: Vec<&str> = model.selected_by(run, call).iter().map(|object| object.name).collect();
    unlisted.retain(|name| is_certain && !access.is_allowed(run, ObjectName::Known(name)));
    if unlisted.is_empty() { vec![denial(None)] } else { unlisted.into_iter().map(Some).map(denial).collect() }
}

/// The RBAC rule that comes closest to allowing the call. A rule that lacks only the name is best, since adding a name
/// grants the least. Next best is a rule that lacks only the verb.
fn nearest_rule<'t>(
    run: &HookRun<'t>,
    access: &AccessCheck<'_, 't>,
    name: ObjectName<'_>,
    only_for_wait: bool,
) -> Option<(usize, Node<'t>)> {
    let grants =
        run.grants.iter().enumerate().filter(|(_, grant)| grant.presence().is_there() && grant.reaches(access.call));
    const MAX_SEARCHED: usize = 64;
    let rules = grants.flat_map(|(position, grant)| {
        let listing = if let ObjectName::Known(name) = name { grant.rules.listing(name) } else { &[] };
        grant
            .rules
            .iter()
            .take(MAX_SEARCHED)
            .chain(grant.rules.for_any_name())
            .chain(listing)
            .map(move |rule| (position, *rule))
    });
    let covers_name = |rule: Node<'_>| {
        let mut names = rule.get("resourceNames").strs().peekable();
        names.peek().is_none() || matches!(name, ObjectName::Known(name) if names.any(|listed| listed == name))
    };
    let can_take_the_name = matches!(name, ObjectName::Known(_)) && !only_for_wait && access.verb != "create";
    rules.filter(|(_, rule)| access.is_about(*rule)).rev().max_by_key(|(_, rule)| {
        (can_take_the_name && access.has_verb(*rule), covers_name(*rule), access.has_verb(*rule))
    })
}
