//! What a Job makes sure of before its first step.

use kube::{helm::Event, kubectl::verbs::Action};
use spec::config::{
    Condition, Expression, Teardown, Text,
    teardown::{AppliedBy, OnFailedInstall, OnRename},
    text,
};
use yaml::{Node, error::Result};

use super::{
    Context, Marker,
    library::{assign, call},
    owner::Owner,
    rights::{Rights, Scope},
    steps::Part,
};

/// The shell functions that refuse to run under another name, or in another namespace, than the Job was generated for.
pub const REFUSES_RENAME: &str = "refuse_if_renamed";
pub const REFUSES_MOVE: &str = "refuse_if_moved";
const FORGET_INSTALL: &str = "forget_install";

/// What a Job's steps hold that no later transformer would change.
#[derive(Default)]
pub struct Aim {
    pub names_objects: bool,
    /// A step acts outside the Job's own namespace.
    pub reaches_outside: bool,
    /// Such a step names objects, or holds `$(namespace)`.
    pub is_tied_outside: bool,
}

impl Aim {
    pub fn add(&mut self, part: &Part, keys: Node<'_>) {
        self.names_objects |= part.names_objects;
        self.reaches_outside |= part.reaches_outside;
        self.is_tied_outside =
            self.is_tied_outside || (part.reaches_outside && (part.names_objects || keys.mentions("$(namespace)")));
    }
}

/// A look at the cluster, which leaves the file `skipped` if the Job must do nothing.
pub struct Check {
    pub title: &'static str,
    /// A line for the Job's own shell, before the look.
    pub first: Option<Text>,
    pub part: Part,
    /// How the Job ends if it is skipped.
    pub ending: Text,
}

pub struct Guards<'a> {
    config: &'a Teardown<'a>,
    context: &'a Context<'a>,
    /// When there is a post-delete Job. The last Job to run removes the install markers.
    has_post_delete: Condition,
}

impl<'a> Guards<'a> {
    pub fn new(config: &'a Teardown<'a>, context: &'a Context<'a>, has_post_delete: Condition) -> Result<Self> {
        let guards = Self { config, context, has_post_delete };
        let node = config.node.get("onFailedInstall");
        if guards.skips_failed_install() && config.spec.applied_by.is_some_and(|applier| applier != AppliedBy::Helm) {
            return Err(node.error("`skip` needs Helm, and `appliedBy` names another applier; remove one of the two"));
        }
        if guards.skips_failed_install() && context.configured_account.is_some() {
            let names = guards.install_markers().map(|name| name.to_string()).join(" and ");
            context
                .warn(node, format!("the account in `pod` must be allowed to list and delete the ConfigMaps {names}"));
        }
        Ok(guards)
    }

    pub fn skips_failed_install(&self) -> bool {
        self.config.spec.on_failed_install == OnFailedInstall::Skip
    }

    /// An existing account may not be allowed to read the marker. In a chart, values can still name one.
    pub fn has_live_marker(&self) -> bool {
        self.has_post_delete != Condition::NEVER
            && matches!(self.config.spec.applied_by, None | Some(AppliedBy::Argocd))
            && self.context.configured_account.is_none()
    }

    /// The calls that stop a Job which a later transformer has renamed or moved. By default one that only selects runs.
    pub fn refusals(&self, mut aim: Aim) -> Vec<Text> {
        if let Some(owner) = &self.context.owner {
            aim.add(&owner.part(self.context), self.config.node.get("owner"));
        }
        let refuses = |by_default| self.config.spec.on_rename.map_or(by_default, |choice| choice == OnRename::Refuse);
        let renamed = refuses(aim.names_objects).then(|| REFUSES_RENAME.into());
        let moved = (aim.reaches_outside && refuses(aim.is_tied_outside))
            .then(|| call(REFUSES_MOVE, [self.context.namespace()]));
        renamed.into_iter().chain(moved).collect()
    }

    /// The line with which the last Job removes the install markers. It is no trap, which an eviction could spring.
    pub fn last_line(&self, event: Event) -> Option<Text> {
        let is_last = self.is_last(event);
        (self.skips_failed_install() && is_last != Condition::NEVER)
            .then(|| Text::from(FORGET_INSTALL).lines_if(&is_last))
    }

    fn is_last(&self, event: Event) -> Condition {
        if event == Event::PostDelete { Condition::ALWAYS } else { self.has_post_delete.clone().not() }
    }

    pub fn checks(&self, event: Event) -> Vec<Check> {
        let ending = || match self.last_line(event) {
            Some(line) if line.known().is_some() => text!["{ ", line, "; exit 0; }"],
            Some(lines) => text!["{\n", lines, "\nexit 0; }"],
            None => "exit 0".into(),
        };
        let live = (event == Event::PostDelete && self.has_live_marker()).then(|| self.live_marker());
        let install = self.skips_failed_install().then(|| self.install(event, ending()));
        let owner =
            |owner: &Owner| Check { title: "owner", first: None, part: owner.part(self.context), ending: ending() };
        [live, install, self.context.owner.as_ref().map(owner)].into_iter().flatten().collect()
    }

    fn live_marker(&self) -> Check {
        let name = Marker::Live.name(&self.context.stem);
        let line = text![existing_account(self.context), call("check_live_marker", [&name])];
        let part = Part { rights: on_markers(self.context, Action::Get, &[name]), ..Part::default() }.then(line);
        Check { title: "live marker", first: None, part, ending: "exit 0".into() }
    }

    fn install_markers(&self) -> [Text; 2] {
        [Marker::InstallBegun, Marker::Installed].map(|marker| marker.name(&self.context.stem))
    }

    fn install(&self, event: Event, ending: Text) -> Check {
        let names = self.install_markers();
        let mut rights = on_markers(self.context, Action::Get, &names);
        let is_last = self.is_last(event);
        if is_last != Condition::NEVER {
            rights.extend_if(&is_last, on_markers(self.context, Action::Delete { waits: false }, &names));
        }
        let part = Part { rights, ..Part::default() }.then("check_install");
        Check { title: "install", first: Some(call("name_install_markers", &names)), part, ending }
    }
}

/// In a chart, what tells a shell function that values have named an existing account. It goes before the call.
pub fn existing_account(context: &Context<'_>) -> Text {
    if context.is_chart() { text![assign("existing_account", Expression::Account), " "] } else { Text::default() }
}

/// The right to list or delete these markers.
pub fn on_markers(context: &Context<'_>, action: Action, names: &[Text]) -> Rights {
    let mut rights = Rights::default();
    rights.allow(&Scope::Own, &context.types.of("", "ConfigMap"), action, action != Action::Get, Some(names));
    rights
}
