//! What a Job makes sure of before its first step.

use super::{
    Context, Marker,
    library::{assign, call},
    rights::{Rights, Scope},
    steps::Part,
};
use crate::{
    config::{
        Expression, Teardown, Text,
        teardown::{AppliedBy, OnFailedInstall, OnRename},
        text,
    },
    error::Result,
    kube::{helm::Event, kubectl::verbs::Action},
};

/// The line of a script that refuses to run under another name than it was generated with.
pub const REFUSES_RENAME: &str = "refuse_if_renamed";

/// A look at the cluster, which leaves the file `skipped` if the Job must do nothing.
pub struct Check {
    pub title: &'static str,
    /// A line for the Job's own shell, before the look.
    pub first: Option<Text>,
    pub part: Part,
}

pub struct Guards<'a> {
    config: &'a Teardown<'a>,
    context: &'a Context<'a>,
    /// The event of the last Job to run, which removes the install markers.
    last_event: Event,
}

impl<'a> Guards<'a> {
    pub fn new(config: &'a Teardown<'a>, context: &'a Context<'a>, last_event: Event) -> Result<Self> {
        let guards = Self { config, context, last_event };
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
        self.last_event == Event::PostDelete
            && matches!(self.config.spec.applied_by, None | Some(AppliedBy::Argocd))
            && self.context.configured_account.is_none()
    }

    /// A rename of the Job changes no name in its script, so by default one that holds names refuses to run.
    pub fn refuses_rename(&self, steps_name_objects: bool) -> bool {
        let by_default = steps_name_objects || self.context.owner.is_some();
        self.config.spec.on_rename.map_or(by_default, |choice| choice == OnRename::Refuse)
    }

    pub fn checks(&self, event: Event) -> Vec<Check> {
        let live = (event == Event::PostDelete && self.has_live_marker()).then(|| self.live_marker());
        let install = self.skips_failed_install().then(|| self.install(event));
        let owner = self.context.owner.as_ref().map(|owner| owner.part(self.context));
        [live, install, owner.map(|part| Check { title: "owner", first: None, part })].into_iter().flatten().collect()
    }

    fn live_marker(&self) -> Check {
        let name = Marker::Live.name(&self.context.stem);
        let line = text![existing_account(self.context), call("check_live_marker", [&name])];
        let part = Part { rights: on_markers(self.context, Action::Get, &[name]), ..Part::default() }.then(line);
        Check { title: "live marker", first: None, part }
    }

    fn install_markers(&self) -> [Text; 2] {
        [Marker::InstallBegun, Marker::Installed].map(|marker| marker.name(&self.context.stem))
    }

    fn install(&self, event: Event) -> Check {
        let names = self.install_markers();
        let mut rights = on_markers(self.context, Action::Get, &names);
        let mut first = call("name_install_markers", &names);
        if event == self.last_event {
            rights.extend(on_markers(self.context, Action::Delete { waits: false }, &names));
            // After a failed pre-delete hook the release stays, and the next try needs the markers.
            let handler = if event == Event::PreDelete { "forget_install_if_passed" } else { "forget_install" };
            first.push(format!("\ntrap {handler} EXIT"));
        }
        Check { title: "install", first: Some(first), part: Part { rights, ..Part::default() }.then("check_install") }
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
