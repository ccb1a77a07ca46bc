//! Objects of one type in one namespace: the lines that select them, and the right to find them.

use kube::{
    helm,
    kubectl::verbs::Action,
    syntax::Syntax,
    types::{Origin, RBAC_GROUP, Type, Types},
};
use spec::config::{Text, step::Step, text};

use super::{
    Context, HOOK_LABEL, Marker, guards,
    library::{assign, call, quote},
    markers::MARKER_LABEL,
    rights::{Rights, Scope},
    steps::Part,
};

/// Each such name takes a kubectl process of its own, at every look.
const MAX_LISTED_ONE_BY_ONE: usize = 30;
const MAX_NAMES_ON_ONE_LINE: usize = 4;

/// How the objects are chosen.
#[derive(Clone)]
pub enum Choice {
    /// Listed by the user, which overrides every protection.
    Names(Vec<Text>),
    /// Found in the input, or given by a chart's values.
    Found(Vec<Text>),
    /// Hooks of the input. An object that has such a name but is no hook was made by someone else, and stays.
    Hooks(Vec<Text>),
    Labels(Text),
    All,
    /// What Helm or Argo CD marked as the release's.
    Release,
}

#[derive(Clone)]
pub struct Selection {
    pub of: Type,
    pub scope: Scope,
    pub choice: Choice,
    pub fields: Option<Text>,
    /// Lines that narrow the choice once the objects are listed.
    pub narrowing: Vec<Text>,
    pub has_name_pattern: bool,
    /// Its `scope` is then the cluster.
    pub all_namespaces: bool,
    pub is_remote: bool,
    /// Lower ranks go first.
    pub rank: usize,
    /// Whether an object stays if it is marked to be kept.
    pub spares_kept: bool,
}

pub fn name_syntax(of: &Type) -> Syntax {
    match (of.group.as_str(), of.kind.as_str()) {
        ("", "Namespace") => Syntax::Namespace,
        (RBAC_GROUP | "certificates.k8s.io" | "storage.k8s.io", _) => Syntax::RoleName,
        _ => Syntax::Name,
    }
}

/// The line that spares every object that is marked to be kept.
pub const SPARE_KEPT: &str = "spare_kept";

impl Selection {
    /// `namespace` is `None` for the release's.
    pub fn new(of: Type, namespace: Option<Text>, choice: Choice, context: &Context<'_>) -> Self {
        let scope = match namespace {
            _ if !of.namespaced => Scope::Cluster,
            Some(other) if other != context.namespace() => Scope::Namespace(other),
            _ => Scope::Own,
        };
        Self {
            of,
            scope,
            spares_kept: !matches!(choice, Choice::Names(_)),
            choice,
            fields: None,
            narrowing: Vec::new(),
            has_name_pattern: false,
            all_namespaces: false,
            is_remote: false,
            rank: 0,
        }
    }

    /// With what the keys that every step takes say.
    pub fn for_step(self, step: &Step<'_>) -> Self {
        let spares_kept = self.spares_kept && !step.common.include_kept;
        Self { is_remote: step.common.cluster.is_some(), spares_kept, ..self }
    }

    fn names(&self) -> Option<&[Text]> {
        match &self.choice {
            Choice::Names(names) | Choice::Found(names) | Choice::Hooks(names) => Some(names),
            Choice::Labels(_) | Choice::All | Choice::Release => None,
        }
    }

    fn has_given_names(&self) -> bool {
        self.names().is_some_and(|names| names.iter().any(Text::is_given))
    }

    /// Allows the shell function `change`, which names each object that it acts on.
    pub fn allow_change(&self, rights: &mut Rights, of: &Type, action: Action) {
        rights.allow(&self.scope, of, action, true, self.names());
    }

    /// Allows the shell function `list`.
    pub fn allow_list(&self, rights: &mut Rights, of: &Type) {
        rights.allow(&self.scope, of, Action::Get, false, self.names().filter(|_| !self.has_many_names()));
    }

    /// Many names are listed in one call. That takes the right to list the whole type, which for Secrets is too much.
    fn has_many_names(&self) -> bool {
        self.names().is_some_and(|names| names.len() > MAX_LISTED_ONE_BY_ONE)
            && !self.is_of("Secret")
            && !self.all_namespaces
    }

    /// Many Secrets are listed one by one, which is slow. So a few at a time get a part of their own.
    pub fn divided(self) -> Vec<Self> {
        let (names, choice): (_, fn(Vec<Text>) -> Choice) = match &self.choice {
            Choice::Names(names) if self.is_of("Secret") => (names, Choice::Names),
            Choice::Found(names) if self.is_of("Secret") => (names, Choice::Found),
            _ => return vec![self],
        };
        let rest = Self { choice: Choice::All, ..self.clone() };
        names.chunks(MAX_LISTED_ONE_BY_ONE).map(|few| Self { choice: choice(few.to_vec()), ..rest.clone() }).collect()
    }

    /// The lines that select these objects, and the right to find them. `check_type` is the line for a type that a
    /// cluster need not have.
    pub fn part(&self, context: &Context<'_>, check_type: Text) -> Part {
        let (kind, qualified) = (assign("kind", &self.of.kind), assign("type", self.of.qualified()));
        let mut lines = vec![text![kind, " ", qualified, " namespace=", self.scope.word()]];
        lines.extend(self.all_namespaces.then(|| "in_all_namespaces".into()));
        lines.extend(self.choosing_lines(context));
        lines.extend(self.narrowing.iter().cloned());
        let is_given = self.has_given_names();
        let not_helms =
            (self.is_of("Secret") && (self.names().is_none() || is_given)).then(|| "type!=helm.sh/release.v1".into());
        let fields: Vec<Text> = self.fields.clone().into_iter().chain(not_helms).collect();
        lines.extend((!fields.is_empty()).then(|| assign("fields", Text::join(fields, ","))));
        lines.extend(self.spares_kept.then(|| SPARE_KEPT.into()));
        match &self.choice {
            // A selector leaves the live marker out by its label. Not even `names` may take it.
            Choice::Names(names)
                if self.is_of("ConfigMap") && names.iter().any(|name| name.sample().ends_with("-live")) =>
            {
                lines.push(call("spare_name", [Marker::Live.name(&context.stem)]));
            }
            Choice::Names(_) => {}
            // Whoever sets a value must not be able to aim the Job at its own objects, or at Helm's.
            Choice::Found(_) if is_given && self.may_be_a_hook() => {
                lines.push(assign("labels", self.not_a_hook()));
                lines.extend(self.sparing_lines(context));
            }
            _ => lines.extend(self.sparing_lines(context)),
        }
        lines.extend(self.has_many_names().then(|| assign("many_names", "yes")));
        let sees_unknown_names = self.names().is_none() || self.has_many_names();
        lines.extend((sees_unknown_names && !self.of.has_plain_names()).then(|| assign("any_name", "yes")));
        if self.of.origin != Origin::BuiltIn {
            let is_as_known = Types::default().find(&self.of.group, &self.of.kind) == Some(&self.of);
            lines.extend((!is_as_known).then(|| assign("check_type_names", "yes")));
            lines.push(check_type);
        }
        let mut rights = Rights::default();
        self.allow_list(&mut rights, &self.of);
        if matches!(self.choice, Choice::Release) && !self.is_remote {
            let sample = Marker::Sample.name(&context.stem);
            let call = call("adapt_to_applier", [sample.clone(), format!("{}/{}", self.of.group, self.of.kind).into()]);
            lines.push(text![guards::existing_account(context), call]);
            rights.extend(guards::on_markers(context, Action::Get, &[sample]));
        }
        let has_named_field = self.fields.as_ref().is_some_and(|fields| fields.sample().contains("metadata.name"));
        Part {
            lines,
            rights,
            shell: Vec::new(),
            rank: self.rank,
            names_objects: self.names().is_some() || has_named_field || self.has_name_pattern,
            reaches_outside: self.scope != Scope::Own && !self.is_remote,
        }
    }

    fn not_a_hook(&self) -> String {
        // Under HELM_DRIVER=configmap, Helm's records are ConfigMaps.
        match self.is_of("ConfigMap") {
            true => format!("!{HOOK_LABEL},!{MARKER_LABEL},owner!=helm"),
            false => format!("!{HOOK_LABEL}"),
        }
    }

    fn choosing_lines(&self, context: &Context<'_>) -> Vec<Text> {
        let not_a_hook = self.not_a_hook();
        let named = |names: &[Text]| {
            assign("names", Text::join(names, if names.len() > MAX_NAMES_ON_ONE_LINE { "\n  " } else { " " }))
        };
        match &self.choice {
            Choice::Names(names) | Choice::Found(names) => vec![named(names)],
            Choice::Hooks(names) => vec![named(names), assign("only_annotated", format!("\"{}\":", helm::HOOK))],
            Choice::All => vec![assign("labels", not_a_hook)],
            Choice::Labels(labels) if self.may_be_a_hook() => vec![assign("labels", text![labels, ",", not_a_hook])],
            Choice::Labels(labels) => vec![assign("labels", labels)],
            Choice::Release => {
                let mark = |key: &str, value: Text| text![format!("\"meta.helm.sh/release-{key}\":\""), value, "\""];
                let marks = [mark("name", context.release()), mark("namespace", context.namespace())];
                let labels = assign("labels", format!("app.kubernetes.io/managed-by=Helm,{not_a_hook}"));
                vec![labels, assign("only_annotated", Text::join(marks, " ")), assign("in_groups", "yes")]
            }
        }
    }

    fn is_of(&self, core_kind: &str) -> bool {
        self.of.is("", core_kind)
    }

    fn may_be_a_hook(&self) -> bool {
        self.of.group == RBAC_GROUP
            || self.of.is("batch", "Job")
            || ["ConfigMap", "ServiceAccount", "Pod"].iter().any(|kind| self.is_of(kind))
    }

    /// The lines that protect what the Job depends on, and what Kubernetes would only put back.
    fn sparing_lines(&self, context: &Context<'_>) -> Vec<Text> {
        let mut lines = Vec::new();
        for (kind, name) in [("ConfigMap", "kube-root-ca.crt"), ("ServiceAccount", "default")] {
            if self.is_of(kind) && (matches!(self.choice, Choice::All) || self.has_given_names()) {
                lines.push(call("spare_name", [name]));
            }
        }
        if self.is_remote {
            return lines;
        }
        let spare = if self.all_namespaces { "spare_path " } else { "spare_name " };
        let spare_in = |scope: &Scope, name: &Text| text![spare, quote(name), " ", scope.word()];
        if let Some(account) = context.existing_account().filter(|_| self.is_of("ServiceAccount")) {
            lines.push(spare_in(&Scope::Own, &account));
        }
        if self.is_of("Namespace") {
            lines.push(text!["spare_name ", Scope::Own.word()]);
        }
        if let Some(owner) = &context.owner {
            let (of, scope) = (&owner.selection.of, &owner.selection.scope);
            if self.of.is(&of.group, &of.kind) {
                lines.push(spare_in(scope, &owner.name));
            } else if self.is_of("Namespace") && matches!(scope, Scope::Namespace(_)) {
                lines.push(text!["spare_name ", scope.word()]);
            }
        }
        lines
    }
}
