//! A step that is about to be written into a config.

use kube::{
    Duration,
    helm::Event,
    selector,
    types::{CDI_GROUP, SYSTEM_NAMESPACES, Type, Types, group_of},
};
use kube_core::Expression as Term;
use serde_json::{Map, Value, json};
use yaml::{emit, words};

use crate::{
    config::{
        selector::Selector,
        step::ALL_FINALIZERS,
        target::{Objects, Target},
    },
    resolve::namesakes,
};

const FLUX_HELM_GROUP: &str = "helm.toolkit.fluxcd.io";

/// One item of `preDelete` or `postDelete`.
///
/// Every name, selector and patch in it is config text, in which `$(…)` is a variable. Pass literal text through
/// [`escape`](super::escape) or [`ReleaseNames`](super::ReleaseNames) first.
#[derive(Clone, Debug)]
pub struct StepDraft {
    name: &'static str,
    /// `None` where the step's name implies the type.
    object_type: Option<DraftType>,
    target: Option<DraftTarget>,
    /// The keys that only this kind of step takes, such as `merge`.
    own_keys: Map<String, Value>,
    pub when: Vec<String>,
    pub unless: Vec<String>,
    /// Set where the config would be refused without it. Whoever proposes the step should say what it means.
    pub include_foreign: bool,
    pub include_in_use: bool,
    pub include_kept: bool,
    pub is_optional: bool,
    pub waits: bool,
    pub timeout: Option<Duration>,
    pub on_timeout: Option<&'static str>,
    /// The lines of the comment above the step.
    pub comments: Vec<String>,
    /// The step is left for the user to turn on.
    pub is_commented_out: bool,
}

/// The type of the objects that a step acts on.
#[derive(Clone, Debug)]
pub struct DraftType {
    pub api_version: String,
    pub kind: String,
    /// The plural, where the config should state it.
    pub resource: Option<String>,
    /// The scope, where the config should state it.
    pub cluster_scoped: Option<bool>,
}

/// Where a step looks for objects.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum DraftScope {
    /// The release's namespace or, for a cluster-scoped type, the cluster.
    #[default]
    Default,
    Namespace(String),
    AllNamespaces,
}

/// Which objects a step acts on. Nothing is selected by default, so the config reader refuses an unfinished target.
#[derive(Clone, Debug, Default)]
pub struct DraftTarget {
    pub scope: DraftScope,
    pub from_input: bool,
    pub all: bool,
    pub names: Vec<String>,
    /// In kubectl's syntax. It is written as a map where a map says the same.
    pub selector: Option<String>,
    pub name_pattern: Option<String>,
    pub field_selector: Option<String>,
    /// The step's `where`: each field's path and value.
    pub field_values: Vec<(String, String)>,
}

impl DraftType {
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self { api_version: api_version.to_owned(), kind: kind.to_owned(), resource: None, cluster_scoped: None }
    }

    /// States the plural and the scope only where a reader without the type's CRD would guess them wrong.
    pub fn exact(api_version: &str, kind: &str, plural: &str, is_namespaced: bool) -> Self {
        let assumed = Types::default().of(group_of(api_version), kind);
        Self {
            resource: (assumed.plural != plural).then(|| plural.to_owned()),
            cluster_scoped: (assumed.namespaced != is_namespaced).then_some(!is_namespaced),
            ..Self::new(api_version, kind)
        }
    }

    fn is(&self, group: &str, kind: &str) -> bool {
        group_of(&self.api_version) == group && self.kind == kind
    }

    fn resolved(&self) -> Type {
        let known = Types::default().of(group_of(&self.api_version), &self.kind);
        Type { namespaced: self.cluster_scoped.map_or(known.namespaced, |is_so| !is_so), ..known }
    }

    fn write(&self, keys: &mut Value) {
        keys["apiVersion"] = json!(self.api_version);
        keys["kind"] = json!(self.kind);
        if let Some(resource) = &self.resource {
            keys["resource"] = json!(resource);
        }
        if let Some(cluster_scoped) = self.cluster_scoped {
            keys["clusterScoped"] = json!(cluster_scoped);
        }
    }
}

impl DraftScope {
    /// Its one namespace, unless that is the release's.
    pub fn other_namespace(&self) -> Option<&str> {
        match self {
            Self::Namespace(name) if name != "$(namespace)" => Some(name),
            _ => None,
        }
    }
}

impl DraftTarget {
    pub fn from_input() -> Self {
        Self { from_input: true, ..Self::default() }
    }

    pub fn names(names: impl IntoIterator<Item = String>) -> Self {
        Self { names: names.into_iter().collect(), ..Self::default() }
    }

    /// The objects that have all these labels. Keys and values must be valid, apart from their variables.
    pub fn labels(labels: impl IntoIterator<Item = (String, String)>) -> Self {
        let terms: Vec<String> = labels.into_iter().map(|(key, value)| format!("{key}={value}")).collect();
        Self { selector: Some(terms.join(",")), ..Self::default() }
    }

    /// Every object of a type, in the whole cluster.
    pub fn everywhere(is_namespaced: bool) -> Self {
        let scope = if is_namespaced { DraftScope::AllNamespaces } else { DraftScope::Default };
        Self { scope, all: true, ..Self::default() }
    }

    /// A step with `namespace` needs a Role there, and so fails wherever that namespace is absent, as after a failed
    /// install. This looks in the same namespace without one.
    pub fn tolerating_absent_namespace(self) -> Self {
        match self.scope.other_namespace() {
            Some(name) if !SYSTEM_NAMESPACES.contains(&name) => {
                let field_selector = Some(format!("metadata.namespace={name}"));
                Self { scope: DraftScope::AllNamespaces, field_selector, ..self }
            }
            _ => self,
        }
    }

    pub fn name_pattern(pattern: String) -> Self {
        Self { name_pattern: Some(pattern), ..Self::default() }
    }

    /// Whether any of its text uses this variable, such as `$(release)`.
    pub fn uses(&self, variable: &str) -> bool {
        let mut keys = json!({});
        self.write(&mut keys);
        keys.to_string().replace("$$(", "").contains(variable)
    }

    /// The config text that chooses another namespace than the release's.
    pub fn namespace_text(&self) -> Option<&str> {
        let fields = self.field_selector.as_deref().unwrap_or("");
        self.scope.other_namespace().or(fields.split(',').find_map(|term| term.strip_prefix("metadata.namespace=")))
    }

    pub fn names_release(&self) -> bool {
        self.uses("$(release)") || self.uses("$(fullname)")
    }

    /// As the config reader will see it.
    fn to_objects(&self) -> Objects {
        let target = if self.from_input {
            Target::FromInput
        } else if !self.names.is_empty() {
            Target::Names(self.names.clone())
        } else {
            let (selector, name_pattern) = (self.selector.clone().map(Selector::Text), self.name_pattern.clone());
            Target::Matching { selector, name_pattern, annotations: Default::default() }
        };
        Objects {
            all_namespaces: self.scope == DraftScope::AllNamespaces,
            field_selector: self.field_selector.clone(),
            field_values: self.field_values.iter().cloned().collect(),
            ..target.into()
        }
    }

    fn write(&self, keys: &mut Value) {
        if let Some(namespace) = self.scope.other_namespace() {
            keys["namespace"] = json!(namespace);
        }
        if self.scope == DraftScope::AllNamespaces {
            keys["allNamespaces"] = json!(true);
        }
        if self.from_input {
            keys["fromInput"] = json!(true);
        }
        if self.all {
            keys["all"] = json!(true);
        }
        if !self.names.is_empty() {
            keys["names"] = json!(self.names);
        }
        if let Some(selector) = &self.selector {
            keys["selector"] = selector_as_map(selector).map_or_else(|| json!(selector), Value::Object);
        }
        if let Some(pattern) = &self.name_pattern {
            keys["namePattern"] = json!(pattern);
        }
        if let Some(selector) = &self.field_selector {
            keys["fieldSelector"] = json!(selector);
        }
        for (path, value) in &self.field_values {
            keys["where"][path] = json!(value);
        }
    }
}

/// `None` unless every term is an equality, each with a key of its own.
fn selector_as_map(selector: &str) -> Option<Map<String, Value>> {
    let mut labels = Map::new();
    for term in selector::terms(selector) {
        let Term::Equal(key, value) = term else { return None };
        if labels.insert(key, json!(value)).is_some() {
            return None;
        }
    }
    Some(labels)
}

impl StepDraft {
    fn new(name: &'static str, object_type: Option<DraftType>, target: Option<DraftTarget>) -> Self {
        Self {
            name,
            object_type,
            target,
            own_keys: Map::new(),
            when: Vec::new(),
            unless: Vec::new(),
            include_foreign: false,
            include_in_use: false,
            include_kept: false,
            is_optional: false,
            waits: true,
            timeout: None,
            on_timeout: None,
            comments: Vec::new(),
            is_commented_out: false,
        }
    }

    /// A `delete` step, or the dedicated step for HelmReleases or DataVolumes.
    pub fn delete(object_type: DraftType, target: DraftTarget) -> Self {
        let include_foreign = namesakes::needs_include_foreign(&object_type.resolved(), &target.to_objects());
        let step = if object_type.is(FLUX_HELM_GROUP, "HelmRelease") {
            Self::new("deleteHelmReleases", None, Some(target))
        } else if object_type.is(CDI_GROUP, "DataVolume") {
            Self::delete_data_volumes(target)
        } else {
            Self::new("delete", Some(object_type), Some(target))
        };
        Self { include_foreign, ..step }
    }

    /// A `patch` step, or `suspendHelmReleases` if that is all that the patch does.
    pub fn patch(object_type: DraftType, target: DraftTarget, merge: Value) -> Self {
        if object_type.is(FLUX_HELM_GROUP, "HelmRelease") && merge == json!({"spec": {"suspend": true}}) {
            return Self::suspend_helm_releases(target);
        }
        Self::new("patch", Some(object_type), Some(target)).with_key("merge", merge)
    }

    pub fn scale(object_type: DraftType, target: DraftTarget, replicas: u16) -> Self {
        Self::new("scale", Some(object_type), Some(target)).with_key("replicas", json!(replicas))
    }

    pub fn remove_all_finalizers(object_type: DraftType, target: DraftTarget) -> Self {
        Self::new("removeFinalizers", Some(object_type), Some(target)).with_key("finalizers", json!([ALL_FINALIZERS]))
    }

    pub fn wait_absent(object_type: DraftType, target: DraftTarget) -> Self {
        Self::new("waitAbsent", Some(object_type), Some(target))
    }

    pub fn require_absent(object_type: DraftType, target: DraftTarget) -> Self {
        Self::new("requireAbsent", Some(object_type), Some(target))
    }

    pub fn suspend_helm_releases(target: DraftTarget) -> Self {
        Self::new("suspendHelmReleases", None, Some(target))
    }

    pub fn delete_data_volumes(target: DraftTarget) -> Self {
        Self::new("deleteDataVolumes", None, Some(target))
    }

    pub fn delete_hook_leftovers() -> Self {
        Self::new("deleteHookLeftovers", None, None)
    }

    pub fn delete_unused_crds() -> Self {
        Self::new("deleteUnusedCRDs", None, None)
    }

    pub fn with_comments(self, comments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { comments: comments.into_iter().map(Into::into).collect(), ..self }
    }

    pub fn target(&self) -> Option<&DraftTarget> {
        self.target.as_ref()
    }

    pub fn names(&self) -> &[String] {
        self.target.as_ref().map_or(&[], |target| &target.names)
    }

    /// Whether a value or a helper gives one of its names.
    pub fn has_given_name(&self) -> bool {
        self.names().iter().any(|name| ["$(values.", "$(include ", "$(each "].iter().any(|start| name.contains(start)))
    }

    pub fn commented_out(self) -> Self {
        Self { is_commented_out: true, ..self }
    }

    fn with_key(mut self, key: &str, value: Value) -> Self {
        self.own_keys.insert(key.to_owned(), value);
        self
    }

    /// The list item, without its comments.
    pub fn to_value(&self) -> Value {
        let mut keys = json!({});
        for (key, switches) in [("when", &self.when), ("unless", &self.unless)] {
            match &switches[..] {
                [] => {}
                [only] => keys[key] = json!(only),
                several => keys[key] = json!(several),
            }
        }
        if let Some(object_type) = &self.object_type {
            object_type.write(&mut keys);
        }
        if let Some(target) = &self.target {
            target.write(&mut keys);
        }
        for (key, value) in &self.own_keys {
            keys[key] = value.clone();
        }
        for (key, is_set) in [
            ("optional", self.is_optional),
            ("includeForeign", self.include_foreign),
            ("includeInUse", self.include_in_use),
            ("includeKept", self.include_kept),
        ] {
            if is_set {
                keys[key] = json!(true);
            }
        }
        if !self.waits {
            keys["wait"] = json!(false);
        }
        if let Some(timeout) = self.timeout {
            keys["timeout"] = json!(timeout.to_string());
        }
        if let Some(on_timeout) = self.on_timeout {
            keys["onTimeout"] = json!(on_timeout);
        }
        json!({self.name: keys})
    }

    pub fn comment_lines(&self) -> String {
        let line = |comment: &String| format!("# {}", words::one_line(comment)).trim_end().to_owned() + "\n";
        self.comments.iter().map(line).collect()
    }

    /// The comment lines and the list item, not indented.
    pub fn to_yaml(&self) -> String {
        let mut text = self.comment_lines();
        let prefix = if self.is_commented_out { "# " } else { "" };
        for line in emit::block(&json!([self.to_value()])).lines() {
            text += &format!("{prefix}{line}\n");
        }
        text
    }
}

/// The key of `spec` that lists an event's steps.
pub fn event_key(event: Event) -> &'static str {
    match event {
        Event::PreDelete => "preDelete",
        Event::PostDelete => "postDelete",
    }
}

/// `preDelete` or `postDelete` with these steps, indented to stand under `spec`. Empty if there are no steps.
pub fn steps_to_yaml<'s>(event: Event, steps: impl IntoIterator<Item = &'s StepDraft>) -> String {
    let items: String = steps.into_iter().map(StepDraft::to_yaml).collect();
    if items.is_empty() {
        return items;
    }
    format!("  {}:\n{}", event_key(event), emit::indented(&items, 4))
}
