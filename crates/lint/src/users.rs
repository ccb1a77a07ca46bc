//! Finds what else relies on an object, so that a fix does not take the object away from those users.

use std::collections::HashMap;

use kube::{
    helm::{Event, ON_SUCCESS},
    types::RBAC_GROUP,
};
use yaml::Node;

use crate::{
    model::{InputObject, Model},
    pod::Pod,
    rbac, timeline,
};

const OUTSIDE: &str = "something outside the input";

impl<'t> Model<'_, 't> {
    /// The workloads and hooks whose pods use the object at `position`, directly or through their ServiceAccount. They
    /// are sorted in the order in which Helm creates hooks.
    pub fn users(&self, position: usize) -> impl DoubleEndedIterator<Item = &InputObject<'t>> {
        let users = self.user_cache.by_pods.get_or_init(|| {
            let mut users: HashMap<usize, Vec<usize>> = HashMap::new();
            for (user, object) in self.objects.iter().enumerate() {
                let Some(pod) = Pod::of(object) else { continue };
                let namespace = self.namespace_of(object);
                let referenced =
                    pod.references().into_iter().flat_map(|it| self.positions(it.kind, it.name.str(), namespace));
                for used in referenced.chain(rbac::bindings_and_roles(self, pod.account(), namespace)) {
                    users.entry(used).or_default().push(user);
                }
            }
            users
                .values_mut()
                .for_each(|all| all.sort_by(|a, b| timeline::order(&self.objects[*a], &self.objects[*b])));
            users
        });
        users.get(&position).into_iter().flatten().map(|user| &self.objects[*user])
    }

    /// Names a user that would lose the object at `position` if the object existed only during its own hook events and
    /// the event `also`.
    pub fn user_at_other_times(&self, position: usize, also: Option<Event>) -> Option<String> {
        let known = self.user_cache.answers.borrow().get(&(position, also)).cloned();
        known.unwrap_or_else(|| {
            let own = self.objects[position].hook.as_ref();
            let is_covered = |event: &String| {
                own.is_some_and(|hook| hook.runs_at(event)) || also.is_some_and(|also| also.name() == event)
            };
            // A Job or Pod ends within its event. Any other hook works on until something deletes it.
            let is_other = |user: &&InputObject<'t>| {
                let ends = user.is_job_or_pod() || user.has_policy(ON_SUCCESS);
                user.hook.as_ref().is_none_or(|hook| !ends || !hook.events.iter().all(is_covered))
            };
            let answer = (self.users(position).find(is_other).map(|user| user.title()))
                .or_else(|| self.user_without_a_pod(position, &is_other));
            self.user_cache.answers.borrow_mut().insert((position, also), answer.clone());
            answer
        })
    }

    /// Names a user that refers to the object other than through a pod. An object that exists only during the uninstall
    /// has no such user.
    fn user_without_a_pod(&self, position: usize, is_other: &dyn Fn(&&InputObject<'t>) -> bool) -> Option<String> {
        let object = Some(&self.objects[position]).filter(|object| !object.is_only_for_uninstall())?;
        let mentioning = |position: usize| {
            let mentions = self.mentions().get(&position).into_iter().flatten();
            mentions.map(|user| &self.objects[*user]).find(is_other).map(|user| user.title())
        };
        let through_binding = |binding: &InputObject<'t>| {
            binding.node.get("subjects").items().find_map(|subject| {
                let namespace = subject.get("namespace").text().unwrap_or(self.namespace_of(binding));
                let mut accounts = self.positions(subject.get("kind").str(), subject.get("name").str(), namespace);
                accounts.next().map_or(Some(OUTSIDE.to_owned()), mentioning)
            })
        };
        match (object.group, object.kind) {
            _ if object.is_job_or_pod() => None,
            ("", "ServiceAccount") => mentioning(position),
            ("", "ConfigMap" | "Secret") if !has_unusual_metadata(object) => mentioning(position),
            (RBAC_GROUP, "RoleBinding" | "ClusterRoleBinding") => through_binding(object),
            (RBAC_GROUP, _) if !rbac::may_be_aggregated(object) => {
                rbac::bindings_of(self, object).find_map(through_binding)
            }
            _ => Some(OUTSIDE.to_owned()),
        }
    }

    /// For each ServiceAccount, ConfigMap and Secret, the objects that have its name in a field.
    fn mentions(&self) -> &HashMap<usize, Vec<usize>> {
        self.user_cache.by_mentions.get_or_init(|| {
            let mut mentions: HashMap<usize, Vec<usize>> = HashMap::new();
            let may_use = |object: &InputObject<'t>| {
                !object.kind.ends_with("RoleBinding") && object.kind != "CustomResourceDefinition"
            };
            for (user, object) in self.objects.iter().enumerate().filter(|(_, object)| may_use(object)) {
                each_word(object.node, false, &mut |word, is_account| {
                    let kinds = &["ConfigMap", "Secret", "ServiceAccount"][..2 + usize::from(is_account)];
                    let named = kinds.iter().flat_map(|kind| self.positions(kind, word, self.namespace_of(object)));
                    named.filter(|used| *used != user).for_each(|used| mentions.entry(used).or_default().push(user));
                });
            }
            mentions
        })
    }
}

/// Whether the object has an unusual label or annotation. Controllers find ConfigMaps and Secrets by those.
fn has_unusual_metadata(object: &InputObject<'_>) -> bool {
    let is_usual = |key: &str| {
        ["app.kubernetes.io/", "helm.sh/", "meta.helm.sh/"].iter().any(|prefix| key.starts_with(prefix))
            || matches!(key, "app" | "chart" | "component" | "heritage" | "release")
            || key.contains("config.kubernetes.io/")
            || key.contains("config.k8s.io/")
    };
    let mut marks = object.node.at("metadata.labels").entries().into_iter().chain(object.annotations.entries());
    marks.any(|(key, _)| !is_usual(key.str()))
}

/// Calls `visit` with each word below `node` that could be a name, and with whether the word's scalar or a key above it
/// contains "account".
pub fn each_word<'t>(node: Node<'t>, is_account: bool, visit: &mut dyn FnMut(&'t str, bool)) {
    let is_account = is_account || node.str().to_lowercase().contains("account");
    words_in(node.str()).for_each(|word| visit(word, is_account));
    node.items().for_each(|item| each_word(item, is_account, visit));
    let is_own_name = |key: &str| key == "name" && node.key().is_some_and(|above| above.str() == "metadata");
    for (key, value) in node.written_entries() {
        if !matches!(key.str(), "labels" | "matchLabels" | "selector" | "image") && !is_own_name(key.str()) {
            each_word(value, is_account || key.str().to_lowercase().contains("account"), visit);
        }
    }
}

pub fn words_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c)).filter(|word| !word.is_empty())
}
