//! Which roles an account has.

use std::collections::HashMap;

use super::{
    built_in_roles,
    call::{Call, Reach},
    model::{Entry, Model, is_same_namespace},
    timeline::Presence,
};
use crate::{helm::Event, words, yaml::Node};

const GROUP: &str = "rbac.authorization.k8s.io";

/// The bindings by the name of a subject, and the ClusterRoles that have labels.
#[derive(Default)]
pub struct Index<'t> {
    by_subject: HashMap<&'t str, Vec<(usize, Node<'t>)>>,
    labelled_roles: Vec<usize>,
}

impl<'t> Index<'t> {
    pub fn new(entries: &[Entry<'t>]) -> Self {
        let mut index = Self::default();
        for (position, entry) in entries.iter().enumerate().filter(|(_, entry)| entry.group == GROUP) {
            if entry.kind == "ClusterRole" && entry.node.at("metadata.labels").is_mapping() {
                index.labelled_roles.push(position);
            }
            for subject in entry.node.get("subjects").items() {
                let name = subject.get("name").str();
                let key = match subject.get("kind").str() {
                    "Group" => "",
                    "User" => name.rsplit(':').next().unwrap_or(name),
                    _ => name,
                };
                index.by_subject.entry(key).or_default().push((position, subject));
            }
        }
        index
    }
}

/// The bindings that cover an account, each with whether it names the account itself.
fn bindings<'m>(
    model: &'m Model<'_, '_>,
    account: &'m str,
    namespace: &'m str,
) -> impl Iterator<Item = (usize, bool)> + 'm {
    let by_subject: &'m HashMap<&'m str, Vec<(usize, Node<'m>)>> = &model.rbac.by_subject;
    [account, ""].into_iter().filter_map(|key| by_subject.get(key)).flatten().filter_map(move |(position, subject)| {
        let (binding, name) = (&model.entries[*position], subject.get("name").str());
        let is_here = |other: &str| is_same_namespace(other, namespace);
        let covers = match subject.get("kind").str() {
            "ServiceAccount" => {
                let own = (binding.kind == "RoleBinding").then(|| model.namespace_of(binding));
                name == account
                    && subject
                        .get("namespace")
                        .text()
                        .filter(|written| !written.is_empty())
                        .or(own)
                        .is_some_and(is_here)
            }
            "User" => name
                .strip_prefix("system:serviceaccount:")
                .and_then(|rest| rest.split_once(':'))
                .is_some_and(|(space, _)| is_here(space)),
            "Group" => {
                matches!(name, "system:authenticated" | "system:serviceaccounts")
                    || name.strip_prefix("system:serviceaccounts:").is_some_and(is_here)
            }
            _ => false,
        };
        covers.then_some((*position, subject.get("kind").str() != "Group"))
    })
}

fn role_of<'t>(binding: &Entry<'t>) -> (&'t str, &'t str) {
    (binding.node.at("roleRef.kind").str(), binding.node.at("roleRef.name").str())
}

/// The positions of an account's own bindings, and of their roles.
pub fn bindings_and_roles(model: &Model<'_, '_>, account: &str, namespace: &str) -> Vec<usize> {
    let with_roles = |(position, _): (usize, bool)| {
        let binding = &model.entries[position];
        let (kind, name) = role_of(binding);
        model.positions(kind, name, model.namespace_of(binding)).chain([position])
    };
    bindings(model, account, namespace).filter(|(_, is_direct)| *is_direct).flat_map(with_roles).collect()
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
    pub rules: Vec<Node<'t>>,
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

pub fn grants<'t>(
    model: &Model<'_, 't>,
    account: &str,
    namespace: &str,
    job: &Entry<'t>,
    event: Event,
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
                |role: &usize| model.entries[*role].label(&format!("{GROUP}/aggregate-to-{name}")).str() == "true";
            sources.extend(model.rbac.labelled_roles.iter().copied().filter(is_for_it).filter(is_there));
        }
        let (rules, aggregates_nothing) = aggregate(model, sources, &is_there);
        // A name that is nearly one of the input's is a slip, not a role of the cluster's.
        let is_slip = || {
            words::nearest(role_name, model.names_of(kind))
                .is_some_and(|near| strsim::damerau_levenshtein(near, role_name) <= 2)
        };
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
    bindings(model, account, namespace).filter(is_valid).map(grant).collect()
}

/// The rules of the roles at `sources`, and whether one of them aggregates only roles from outside the input.
fn aggregate<'t>(
    model: &Model<'_, 't>,
    mut sources: Vec<usize>,
    is_there: &dyn Fn(&usize) -> bool,
) -> (Vec<Node<'t>>, bool) {
    let (mut rules, mut aggregates_nothing, mut next) = (Vec::new(), false, 0);
    while let Some(role) = sources.get(next).map(|position| model.entries[*position].node) {
        next += 1;
        let selectors = role.at("aggregationRule.clusterRoleSelectors");
        if !selectors.exists() {
            rules.extend(role.get("rules").items());
            continue;
        }
        let is_selected =
            |position: &usize| selectors.items().any(|selector| selects(selector, &model.entries[*position]));
        let selected: Vec<usize> = model.rbac.labelled_roles.iter().copied().filter(is_selected).collect();
        aggregates_nothing |= selected.is_empty();
        sources.extend(
            selected
                .into_iter()
                .filter(|position| is_there(position) && !sources.contains(position))
                .collect::<Vec<_>>(),
        );
    }
    (rules, aggregates_nothing)
}

fn selects(selector: Node<'_>, role: &Entry<'_>) -> bool {
    selector.get("matchLabels").entries().iter().all(|(key, value)| role.label(key.str()).text() == value.text())
        && selector.get("matchExpressions").items().all(|term| {
            let label = role.label(term.get("key").str());
            let is_listed = label.exists() && term.get("values").strs().any(|value| value == label.str());
            match term.get("operator").str() {
                "In" => is_listed,
                "NotIn" => !is_listed,
                "Exists" => label.exists(),
                _ => !label.exists(),
            }
        })
}
