//! Which roles an account has.

use std::{collections::HashMap, rc::Rc};

use kube::{helm::Event, selector, types::RBAC_GROUP};
use kube_core::{Selector, SelectorExt};
use yaml::Node;

use super::{
    built_in_roles,
    call::{Call, Reach},
    index::ByNamespace,
    model::{Entry, Model, RELEASE_NAMESPACE, is_same_namespace},
    role_rules::Rules,
    timeline::Presence,
};

/// The bindings by the account that they name, or by "" for a group, and by their role's kind and name. Also the
/// ClusterRoles that have labels.
#[derive(Default)]
pub struct Index<'t> {
    by_account: HashMap<&'t str, ByNamespace>,
    by_role: HashMap<(&'t str, &'t str), ByNamespace>,
    labelled_roles: Vec<usize>,
}

/// The namespace of the accounts that a subject covers.
enum Home<'t> {
    Any,
    OfTheBinding,
    Named(&'t str),
}

impl<'t> Index<'t> {
    pub fn new(entries: &[Entry<'t>], default_namespace: &str) -> Self {
        let mut index = Self::default();
        for (position, entry) in entries.iter().enumerate().filter(|(_, entry)| entry.group == RBAC_GROUP) {
            let own = Some(entry.namespace.unwrap_or(default_namespace));
            if entry.kind == "ClusterRole" && entry.node.at("metadata.labels").is_mapping() {
                index.labelled_roles.push(position);
            } else if entry.kind.ends_with("Binding") {
                index.by_role.entry(role_of(entry)).or_default().add(own, position);
            }
            for (account, home) in entry.node.get("subjects").items().filter_map(|subject| covered(entry, subject)) {
                let namespace = match home {
                    Home::Any => None,
                    Home::OfTheBinding => own,
                    Home::Named(namespace) => Some(namespace),
                };
                index.by_account.entry(account).or_default().add(namespace, position);
            }
        }
        index.by_account.values_mut().chain(index.by_role.values_mut()).for_each(ByNamespace::sort);
        index
    }
}

/// The accounts that a subject stands for, if any.
fn covered<'t>(binding: &Entry<'t>, subject: Node<'t>) -> Option<(&'t str, Home<'t>)> {
    let name = subject.get("name").str();
    match subject.get("kind").str() {
        "ServiceAccount" if !name.is_empty() => match subject.get("namespace").str() {
            "" => (binding.kind == "RoleBinding").then_some((name, Home::OfTheBinding)),
            namespace => Some((name, Home::Named(namespace))),
        },
        "User" => {
            let (namespace, account) = name.strip_prefix("system:serviceaccount:")?.split_once(':')?;
            (!account.is_empty()).then_some((account, Home::Named(namespace)))
        }
        "Group" if matches!(name, "system:authenticated" | "system:serviceaccounts") => Some(("", Home::Any)),
        "Group" => Some(("", Home::Named(name.strip_prefix("system:serviceaccounts:")?))),
        _ => None,
    }
}

/// The positions of the bindings that name an account, or with "", a group that the namespace's accounts are in.
fn bindings<'m>(model: &'m Model<'_, '_>, account: &'m str, namespace: &'m str) -> impl Iterator<Item = usize> + 'm {
    let by_account: &'m HashMap<&'m str, ByNamespace> = &model.rbac.by_account;
    by_account.get(account).into_iter().flat_map(move |all| all.within(namespace))
}

pub fn bindings_of<'m, 't>(model: &'m Model<'_, 't>, role: &'m Entry<'t>) -> impl Iterator<Item = &'m Entry<'t>> {
    let namespace = if role.kind == "Role" { model.namespace_of(role) } else { RELEASE_NAMESPACE };
    let all = model.rbac.by_role.get(&(role.kind, role.name)).into_iter();
    all.flat_map(move |all| all.within(namespace)).map(|position| &model.entries[position])
}

/// Whether its labels offer its rules to another ClusterRole.
pub fn may_be_aggregated(role: &Entry<'_>) -> bool {
    role.node.at("metadata.labels").entries().iter().any(|(key, _)| key.str().contains("aggregate"))
}

fn role_of<'t>(binding: &Entry<'t>) -> (&'t str, &'t str) {
    (binding.node.at("roleRef.kind").str(), binding.node.at("roleRef.name").str())
}

/// The positions of an account's own bindings, and of their roles.
pub fn bindings_and_roles(model: &Model<'_, '_>, account: &str, namespace: &str) -> Vec<usize> {
    let with_roles = |position: usize| {
        let binding = &model.entries[position];
        let (kind, name) = role_of(binding);
        model.positions(kind, name, model.namespace_of(binding)).chain([position])
    };
    bindings(model, account, namespace).flat_map(with_roles).collect()
}

/// One binding of an account, and what it gives.
pub struct Grant<'t> {
    pub binding: (usize, Presence),
    /// `None` for a role that is not in the input.
    pub role: Option<(usize, Presence)>,
    pub role_name: &'t str,
    /// `None` for a ClusterRoleBinding.
    pub namespace: Option<String>,
    /// Its own rules, and those aggregated to it.
    pub rules: Rc<Rules<'t>>,
    /// False where the account is only a member of a group.
    pub is_direct: bool,
    pub is_built_in: bool,
    /// The role comes from the cluster, and may allow anything.
    pub is_unknown: bool,
}

impl Grant<'_> {
    pub fn parts(&self) -> impl Iterator<Item = (usize, Presence)> + use<> {
        self.role.into_iter().chain([self.binding])
    }

    pub fn presence(&self) -> Presence {
        self.role.map_or(self.binding.1, |(_, presence)| presence.min(self.binding.1))
    }

    pub fn reaches(&self, call: &Call<'_>) -> bool {
        self.namespace.as_deref().is_none_or(|own| match &call.reach {
            Reach::Namespace(namespace) => is_same_namespace(own, namespace),
            Reach::UnknownNamespace => true,
            Reach::AllNamespaces => false,
            // A Namespace counts as an object inside itself.
            Reach::Cluster => {
                call.request.of.is("", "Namespace")
                    && call.known_name().is_some_and(|name| is_same_namespace(own, name))
            }
        })
    }
}

/// By the positions of the roles that they are gathered from.
pub type KnownRules<'t> = HashMap<Vec<usize>, Rc<Rules<'t>>>;

pub fn grants<'t>(
    model: &Model<'_, 't>,
    account: &str,
    namespace: &str,
    job: &Entry<'t>,
    event: Event,
    known: &mut KnownRules<'t>,
) -> Vec<Grant<'t>> {
    let grant = |(position, is_direct): (usize, bool)| {
        let binding = &model.entries[position];
        let (kind, role_name) = role_of(binding);
        let role = model.best(kind, role_name, model.namespace_of(binding), job, event);
        let is_outside = role.is_none() && kind == "ClusterRole";
        let built_in = built_in_roles::included(role_name).filter(|_| is_outside);
        let is_built_in = built_in.is_some() || (is_outside && role_name == "cluster-admin");
        let mut sources: Vec<usize> = role.iter().map(|(position, _)| *position).collect();
        let is_there = |position: &usize| model.presence(*position, job, event).is_there();
        for name in built_in.unwrap_or_default() {
            let is_for_it =
                |role: &usize| model.entries[*role].label(&format!("{RBAC_GROUP}/aggregate-to-{name}")).str() == "true";
            sources.extend(model.rbac.labelled_roles.iter().copied().filter(is_for_it).filter(is_there));
        }
        let (roles, aggregates_nothing) = aggregate(model, sources, &is_there);
        let gather =
            |roles: &Vec<usize>| roles.iter().flat_map(|role| model.entries[*role].node.get("rules").items()).collect();
        let rules = known.entry(roles).or_insert_with_key(|roles| Rc::new(Rules::new(gather(roles)))).clone();
        // A name that is nearly one of the input's is a slip, not a role of the cluster's.
        let is_slip =
            || model.nearest_name(kind, role_name).is_some_and(|near| strsim::osa_distance(near, role_name) <= 2);
        Grant {
            binding: (position, model.presence(position, job, event)),
            namespace: (binding.kind == "RoleBinding").then(|| model.namespace_of(binding).to_owned()),
            is_unknown: aggregates_nothing || (is_outside && !is_built_in && !is_slip()),
            role,
            role_name,
            rules,
            is_direct,
            is_built_in,
        }
    };
    // The API server refuses a ClusterRoleBinding to a Role.
    let is_valid = |(position, _): &(usize, bool)| {
        model.entries[*position].kind == "RoleBinding" || role_of(&model.entries[*position]).0 != "Role"
    };
    let of = |account, is_direct| bindings(model, account, namespace).map(move |position| (position, is_direct));
    of(account, true).chain(of("", false)).filter(is_valid).map(grant).collect()
}

/// The roles whose rules those at `sources` have, and whether one of them aggregates only roles from outside the input.
fn aggregate(model: &Model<'_, '_>, mut sources: Vec<usize>, is_there: &dyn Fn(&usize) -> bool) -> (Vec<usize>, bool) {
    let (mut roles, mut aggregates_nothing, mut next) = (Vec::new(), false, 0);
    while let Some(role) = sources.get(next).map(|position| model.entries[*position].node) {
        next += 1;
        let selectors = role.at("aggregationRule.clusterRoleSelectors");
        if !selectors.exists() {
            roles.push(sources[next - 1]);
            continue;
        }
        let selectors: Vec<Selector> = selectors.items().filter_map(selector::read).collect();
        let is_selected = |position: &usize| {
            let labels = model.entries[*position].labels();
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
