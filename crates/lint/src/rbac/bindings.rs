//! Which roles an account has.

use std::{collections::HashMap, rc::Rc};

use kube::{helm::Event, selector, types::RBAC_GROUP};
use kube_core::{Selector, SelectorExt};
use script::RELEASE_NAMESPACE;

use super::{Grant, built_in_roles, index::role_of, role_rules::RoleRules};
use crate::{
    index::ByNamespace,
    model::{InputObject, Model},
};

/// The positions of the bindings that name `account`. If `account` is "", those that name a group which holds the
/// namespace's accounts.
fn bindings<'m>(model: &'m Model<'_, '_>, account: &'m str, namespace: &'m str) -> impl Iterator<Item = usize> + 'm {
    let by_account: &'m HashMap<&'m str, ByNamespace> = &model.rbac.by_account;
    by_account.get(account).into_iter().flat_map(move |all| all.within(namespace))
}

pub fn bindings_of<'m, 't>(
    model: &'m Model<'_, 't>,
    role: &'m InputObject<'t>,
) -> impl Iterator<Item = &'m InputObject<'t>> {
    let namespace = if role.kind == "Role" { model.namespace_of(role) } else { RELEASE_NAMESPACE };
    let all = model.rbac.by_role.get(&(role.kind, role.name)).into_iter();
    all.flat_map(move |all| all.within(namespace)).map(|position| &model.objects[position])
}

/// Whether a label of `role` may aggregate its rules into another ClusterRole.
pub fn may_be_aggregated(role: &InputObject<'_>) -> bool {
    role.node.at("metadata.labels").entries().iter().any(|(key, _)| key.str().contains("aggregate"))
}

/// The positions of an account's own bindings, and of their roles.
pub fn bindings_and_roles(model: &Model<'_, '_>, account: &str, namespace: &str) -> Vec<usize> {
    let with_roles = |position: usize| {
        let binding = &model.objects[position];
        let (kind, name) = role_of(binding);
        model.positions(kind, name, model.namespace_of(binding)).chain([position])
    };
    bindings(model, account, namespace).flat_map(with_roles).collect()
}

/// The rules gathered from a set of roles, by the positions of those roles.
pub type RoleRulesCache<'t> = HashMap<Vec<usize>, Rc<RoleRules<'t>>>;

pub fn grants<'t>(
    model: &Model<'_, 't>,
    account: &str,
    namespace: &str,
    job: &InputObject<'t>,
    event: Event,
    known: &mut RoleRulesCache<'t>,
) -> Vec<Grant<'t>> {
    let grant = |(position, is_direct): (usize, bool)| {
        let binding = &model.objects[position];
        let (kind, role_name) = role_of(binding);
        let role = model.best_definition(kind, role_name, model.namespace_of(binding), job, event);
        let is_outside = role.is_none() && kind == "ClusterRole";
        let built_in = built_in_roles::included(role_name).filter(|_| is_outside);
        let is_built_in = built_in.is_some() || (is_outside && role_name == "cluster-admin");
        let mut sources: Vec<usize> = role.iter().map(|(position, _)| *position).collect();
        let is_there = |position: &usize| model.presence(*position, job, event).is_there();
        for name in built_in.unwrap_or_default() {
            let is_for_it =
                |role: &usize| model.objects[*role].label(&format!("{RBAC_GROUP}/aggregate-to-{name}")).str() == "true";
            sources.extend(model.rbac.labelled_roles.iter().copied().filter(is_for_it).filter(is_there));
        }
        let (roles, aggregates_nothing) = aggregate(model, sources, &is_there);
        let gather =
            |roles: &Vec<usize>| roles.iter().flat_map(|role| model.objects[*role].node.get("rules").items()).collect();
        let rules = known.entry(roles).or_insert_with_key(|roles| Rc::new(RoleRules::new(gather(roles)))).clone();
        // A name that is close to a role of the input is taken for a typo, not for a role that the cluster provides.
        let is_typo =
            || model.nearest_name(kind, role_name).is_some_and(|near| strsim::osa_distance(near, role_name) <= 2);
        Grant {
            binding: (position, model.presence(position, job, event)),
            namespace: (binding.kind == "RoleBinding").then(|| model.namespace_of(binding).to_owned()),
            is_unknown: aggregates_nothing || (is_outside && !is_built_in && !is_typo()),
            role,
            role_name,
            rules,
            is_direct,
            is_built_in,
        }
    };
    // The API server refuses a ClusterRoleBinding to a Role.
    let is_valid = |(position, _): &(usize, bool)| {
        model.objects[*position].kind == "RoleBinding" || role_of(&model.objects[*position]).0 != "Role"
    };
    let of = |account, is_direct| bindings(model, account, namespace).map(move |position| (position, is_direct));
    of(account, true).chain(of("", false)).filter(is_valid).map(grant).collect()
}

/// Resolves the aggregation rules of the roles at `sources`. Returns the roles that supply the rules, and whether some
/// aggregation rule selects no role of the input.
fn aggregate(model: &Model<'_, '_>, mut sources: Vec<usize>, is_there: &dyn Fn(&usize) -> bool) -> (Vec<usize>, bool) {
    let (mut roles, mut aggregates_nothing, mut next) = (Vec::new(), false, 0);
    while let Some(role) = sources.get(next).map(|position| model.objects[*position].node) {
        next += 1;
        let selectors = role.at("aggregationRule.clusterRoleSelectors");
        if !selectors.exists() {
            roles.push(sources[next - 1]);
            continue;
        }
        let selectors: Vec<Selector> = selectors.items().filter_map(selector::read).collect();
        let is_selected = |position: &usize| {
            let labels = model.objects[*position].labels();
            selectors.iter().any(|selector| selector.matches(&labels))
        };
        let selected: Vec<usize> = model.rbac.labelled_roles.iter().copied().filter(is_selected).collect();
        aggregates_nothing |= selected.is_empty();
        sources.extend(
            selected
                .into_iter()
                .filter(|position| is_there(position) && !sources.contains(position))
                .collect::<Vec<_>>(),
        );
    }
    (roles, aggregates_nothing)
}
