//! One command of kubectl, curl, wget or helm on one type, or on one object.

use std::rc::Rc;

use kube::{
    Duration,
    kubectl::{UNKNOWN, arguments::Arguments, requests::Request, verbs::Action},
    selector,
};
use kube_core::Expression;

use crate::{FailureEffect, ListingFilter, Place, Precondition, Value, shown};

/// The namespaces that a call acts in.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Reach {
    Namespace(String),
    /// The namespace is known only at run time.
    UnknownNamespace,
    AllNamespaces,
    /// The type is cluster-scoped.
    Cluster,
}

impl Reach {
    /// Text for a message, such as ` in namespace ops`. Empty for the namespace `own`, and if there is no known
    /// namespace.
    pub fn in_words(&self, own: &str) -> String {
        match self {
            Self::Namespace(other) if other != own => format!(" in namespace {other}"),
            Self::AllNamespaces => " in all namespaces".to_owned(),
            _ => String::new(),
        }
    }
}

/// Whether a loop repeats a read for as long as the read finds objects.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Poll {
    No,
    /// The script may go on although objects remain.
    ForAWhile,
    UntilGone,
}

#[derive(Clone)]
pub struct Call<'t> {
    pub request: Request,
    pub name: Option<Value<'t>>,
    pub reach: Reach,
    /// The program that makes the call.
    pub client: &'static str,
    /// The whole command.
    pub at: Place<'t>,
    /// The command's last word. `None` if a word added after it would not be read as a flag.
    pub last_word: Option<Place<'t>>,
    pub on_failure: FailureEffect,
    /// The call prints objects with their kind, so that its output can be fed to `kubectl -f`.
    pub prints_objects: bool,
    pub ignores_not_found: bool,
    /// A time limit applies: a `--timeout`, a default, or the `timeout` program.
    pub is_bounded: bool,
    /// The command's `--timeout`.
    pub timeout: Option<Duration>,
    /// The call only reads, and the script does not use the output.
    pub is_only_logged: bool,
    /// The call runs only if an earlier read of the cluster had a certain result.
    pub is_guarded: bool,
    /// The script does not wait for the command, as with `&`.
    pub is_background: bool,
    pub poll: Poll,
    /// The call may never run: it depends on `kubectl auth can-i`, or on a variable that nothing sets.
    pub is_optional: bool,
    /// The script has already asked which types are served.
    pub follows_probe: bool,
    /// The call uses the pod's ServiceAccount. False for another cluster, or other credentials.
    pub uses_account: bool,
    /// The caller tests each listed object further, in a way that the request does not show.
    pub is_narrowed: bool,
    /// The caller leaves out the objects that have a keep mark.
    pub spares_kept: bool,
    /// The command's words, without the program's name.
    pub words: Rc<[Value<'t>]>,
    /// The call runs only if all of these hold.
    pub preconditions: Rc<[Precondition<'t>]>,
}

impl<'t> Call<'t> {
    /// A kubectl call that always runs, with the pod's ServiceAccount, and whose failure fails the container. It has no
    /// command line and no timeout. Its object's name, if any, is taken from `request`.
    pub fn new(request: Request, reach: Reach, at: Place<'t>) -> Self {
        Self {
            name: request.name.as_ref().map(|(name, _)| Value::new(name, at.clone())),
            request,
            reach,
            client: "kubectl",
            at,
            last_word: None,
            on_failure: FailureEffect::Fails,
            prints_objects: false,
            ignores_not_found: false,
            is_bounded: false,
            timeout: None,
            is_only_logged: false,
            is_guarded: false,
            is_background: false,
            poll: Poll::No,
            is_optional: false,
            follows_probe: false,
            uses_account: true,
            is_narrowed: false,
            spares_kept: false,
            words: Rc::default(),
            preconditions: Rc::default(),
        }
    }

    pub fn deletes(&self) -> bool {
        matches!(self.request.action, Action::Delete { .. } | Action::DeleteCollection)
    }

    /// The opening words of a message which says that this call cannot work.
    pub fn consequence(&self) -> &'static str {
        if self.on_failure == FailureEffect::Fails { "uninstall will fail" } else { "the teardown cannot work" }
    }

    pub fn waits(&self) -> bool {
        matches!(
            self.request.action,
            Action::Delete { waits: true } | Action::Wait { .. } | Action::RolloutStatus | Action::Watch
        )
    }

    /// The parsed command line. Empty unless the client is kubectl.
    pub fn arguments(&self) -> Arguments<'_> {
        let words = self.words.iter().filter(|_| self.client == "kubectl");
        Arguments::parse(&words.map(|word| word.text.as_str()).collect::<Vec<_>>())
    }

    /// Whether the call is a read that prints something for every object, whatever the object's fields hold.
    pub fn shows_only_existence(&self) -> bool {
        let is_for_each = |format: &str| !format.contains(['=', UNKNOWN]) || format.ends_with(".metadata.name}");
        self.request.action == Action::Get
            && self.arguments().value("output").is_none_or(|format| is_for_each(format) && !format.contains("?("))
    }

    pub fn known_name(&self) -> Option<&str> {
        self.name.as_ref()?.known()
    }

    /// The one name that the call's field selector allows. RBAC treats such a list as a call by name.
    pub fn selected_name(&self) -> Option<&str> {
        let mut terms = self.request.fields.as_deref()?.split(',');
        terms.find_map(|term| term.strip_prefix("metadata.name=")).map(|name| name.trim_start_matches('='))
    }

    /// The terms of the label selector, if nothing else narrows the call. The list is empty for `--all`.
    pub fn selection(&self) -> Option<Vec<Expression>> {
        let labels = self.request.labels.as_deref().unwrap_or("");
        let is_plain = self.name.is_none() && self.request.fields.is_none() && !self.is_narrowed;
        (is_plain && !labels.contains(UNKNOWN)).then(|| selector::terms(labels))
    }

    /// The earlier calls that listed the names which this call uses.
    pub fn listings<'c>(&self, calls: &'c [Self]) -> Vec<&'c Self> {
        let positions = self.name.iter().filter(|name| name.text.contains(UNKNOWN)).flat_map(|name| &name.listings);
        positions
            .filter_map(|position| calls.get(*position))
            .filter(|listing| listing.request.of.is_same_as(&self.request.of))
            .collect()
    }

    /// The object names that the call can have, if all of them are known.
    pub fn possible_names<'c>(&'c self, calls: &'c [Self]) -> Option<Vec<&'c str>> {
        let own = |call: &'c Self| call.known_name().or(call.selected_name()).filter(|name| !name.contains(UNKNOWN));
        let mut names =
            own(self).map(|name| vec![name]).or_else(|| self.listings(calls).into_iter().map(own).collect())?;
        names.sort_unstable();
        names.dedup();
        Some(names).filter(|names| !names.is_empty())
    }

    pub fn may_time_out_unnoticed(&self) -> bool {
        self.waits() && self.timeout.is_some() && matches!(self.on_failure, FailureEffect::Lost(_))
    }

    pub fn filter(&self) -> &ListingFilter {
        self.name.as_ref().map_or(&ListingFilter::None, |name| &name.filter)
    }

    /// The best place for a finding: the object's name if that is a literal, or else the command.
    pub fn place(&self) -> Place<'t> {
        self.name.as_ref().filter(|name| name.known().is_some()).map_or_else(|| self.at.clone(), |name| name.at.clone())
    }

    /// The call's target for a message, such as `HelmRelease "shop-mesh"` or `configmaps`.
    pub fn objects(&self) -> String {
        match self.known_name() {
            Some(name) => format!("{} {name:?}", self.request.of.kind),
            None => shown(self.request.of.qualified()),
        }
    }
}
