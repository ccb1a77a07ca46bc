//! A step as derived from a script's call. Its strings may hold placeholders.

use kube::{
    Duration,
    field_selectors::{self, Support},
    keep,
    types::{Origin, RBAC_GROUP, Type},
};
use serde_json::{Value, json};
use spec::{
    config::step::OnTimeout,
    draft::{DraftScope, DraftTarget, DraftType, StepDraft},
    plan::MAX_NAMES_LISTED_SINGLY,
};
use yaml::error::Result;

/// The start of a field selector's term for one namespace.
pub const NAMESPACE_TERM: &str = "metadata.namespace=";

#[derive(Clone, PartialEq)]
pub enum StepOperation {
    Delete {
        waits: bool,
    },
    Patch(Value),
    /// A patch that clears the finalizers, and is made only if the objects of the step before it have gone.
    RemoveFinalizers,
    Scale(u16),
    WaitAbsent,
}

#[derive(Clone, PartialEq)]
pub enum TargetScope {
    Cluster,
    AllNamespaces,
    Namespace(String),
}

/// Which objects a call reaches. Without names, labels or a pattern, that is every object of the type.
#[derive(Clone, PartialEq)]
pub struct ScriptTarget {
    pub of: Type,
    pub within: TargetScope,
    pub names: Vec<String>,
    pub labels: Option<String>,
    pub fields: Option<String>,
    pub name_pattern: Option<String>,
    /// A field's path, and the value that the field must have.
    pub field_value: Option<(String, String)>,
}

#[derive(Clone)]
pub struct ScriptStep {
    pub operation: StepOperation,
    pub target: ScriptTarget,
    pub api_version: String,
    pub timeout: Option<Duration>,
    pub on_timeout: OnTimeout,
    /// The script first asks whether the cluster serves the type.
    pub is_optional: bool,
    /// The file and line of the call.
    pub origin: (String, usize),
    /// The previous step comes from the same kubectl command.
    pub continues_command: bool,
}

impl PartialEq for ScriptStep {
    fn eq(&self, other: &Self) -> bool {
        (&self.operation, &self.target, self.timeout, self.on_timeout)
            == (&other.operation, &other.target, other.timeout, other.on_timeout)
    }
}

impl StepOperation {
    pub fn removes_keep_mark(&self) -> bool {
        let Self::Patch(merge) = self else { return false };
        let has = |key: &str| {
            ["annotations", "labels"].iter().any(|map| merge["metadata"][map].get(key) == Some(&Value::Null))
        };
        keep::MARKS.iter().any(|mark| has(mark.key))
    }

    pub fn clears_finalizers(&self) -> bool {
        [Value::Null, json!([])].into_iter().any(|none| *self == Self::Patch(json!({"metadata": {"finalizers": none}})))
    }
}

/// Turns text with placeholders into config text.
pub type ToConfigText<'s> = &'s mut dyn FnMut(&str) -> Result<String>;

impl ScriptTarget {
    fn to_draft(&self, spell: ToConfigText<'_>) -> Result<DraftTarget> {
        let mut field_values = Vec::new();
        if let Some((path, value)) = &self.field_value {
            field_values.push((path.clone(), spell(value)?));
        }
        let mut field_terms = Vec::new();
        for term in self.fields.iter().flat_map(|fields| fields.split(',')) {
            match self.as_where(term) {
                Some((path, value)) if field_values.iter().all(|(other, _)| other != path) => {
                    field_values.push((path.to_owned(), spell(value)?));
                }
                _ => field_terms.push(term),
            }
        }
        Ok(DraftTarget {
            scope: match &self.within {
                TargetScope::Namespace(namespace) => DraftScope::Namespace(spell(namespace)?),
                TargetScope::AllNamespaces => DraftScope::AllNamespaces,
                TargetScope::Cluster => DraftScope::Default,
            },
            from_input: false,
            all: self.names.is_empty() && self.labels.is_none() && self.name_pattern.is_none(),
            names: self.names.iter().map(|name| spell(name)).collect::<Result<_>>()?,
            selector: self.labels.as_deref().map(&mut *spell).transpose()?,
            name_pattern: self.name_pattern.as_deref().map(&mut *spell).transpose()?,
            field_selector: (!field_terms.is_empty()).then(|| spell(&field_terms.join(","))).transpose()?,
            field_values,
        })
    }

    /// The path and value of a field selector's term, if older API servers refuse the term and `where` says the same.
    fn as_where<'a>(&self, term: &'a str) -> Option<(&'a str, &'a str)> {
        let (path, value) = term.split_once("==").or_else(|| term.split_once('='))?;
        let is_recent = matches!(field_selectors::support(&self.of, path), Support::Since(_));
        (is_recent && !value.is_empty() && !value.contains('\\')).then_some((path, value))
    }

    /// Whether this target includes every object of `other`.
    pub fn covers(&self, other: &Self) -> bool {
        let implied = |own: &Option<String>, theirs: &Option<String>| own.is_none() || own == theirs;
        self.of == other.of
            && (self.within == other.within || self.within == TargetScope::AllNamespaces)
            && (self.names.is_empty() || self.names == other.names)
            && implied(&self.labels, &other.labels)
            && implied(&self.fields, &other.fields)
    }
}

impl ScriptStep {
    /// Merges the next step's names into this step, if the steps differ in nothing else and their order does not
    /// matter.
    pub fn absorb(&mut self, next: &Self) -> bool {
        let of = &self.target.of;
        let goes_at_once =
            of.group == RBAC_GROUP || ["ConfigMap", "Secret", "ServiceAccount"].iter().any(|kind| of.is("", kind));
        let waits = matches!(self.operation, StepOperation::Delete { waits: true } | StepOperation::Scale(_));
        let with_own_names =
            Self { target: ScriptTarget { names: self.target.names.clone(), ..next.target.clone() }, ..next.clone() };
        let has_room = (1..MAX_NAMES_LISTED_SINGLY).contains(&self.target.names.len()) && !next.target.names.is_empty();
        let fits = *self == with_own_names && has_room && (next.continues_command || goes_at_once || !waits);
        if fits {
            self.target.names.extend(next.target.names.iter().cloned());
        }
        fits
    }

    pub fn deletes(&self) -> bool {
        matches!(self.operation, StepOperation::Delete { .. })
    }

    /// The same step, using a ClusterRole. A Role cannot be created in a namespace that is missing or terminating.
    pub fn across_namespaces(&self) -> Self {
        let ScriptTarget { of, within: TargetScope::Namespace(namespace), names, labels, fields, name_pattern, .. } =
            &self.target
        else {
            return self.clone();
        };
        // A config may not delete every object of a built-in kind across namespaces.
        let takes_all = names.is_empty() && labels.is_none() && name_pattern.is_none();
        if takes_all && of.origin == Origin::BuiltIn && self.deletes() {
            return self.clone();
        }
        let fields = fields.iter().cloned().chain([format!("{NAMESPACE_TERM}{namespace}")]).collect::<Vec<_>>();
        Self {
            target: ScriptTarget {
                within: TargetScope::AllNamespaces,
                fields: Some(fields.join(",")),
                ..self.target.clone()
            },
            ..self.clone()
        }
    }

    pub fn to_draft(&self, spell: ToConfigText<'_>) -> Result<StepDraft> {
        let of = &self.target.of;
        let mut object_type = DraftType::new(&self.api_version, &of.kind);
        // With these two keys, `chart` need not render the chart to find the CRD.
        if matches!(of.origin, Origin::Input | Origin::Guessed) {
            object_type.resource = Some(of.plural.clone());
            object_type.cluster_scoped = Some(!of.namespaced);
        }
        let target = self.target.to_draft(spell)?;
        let mut draft = match &self.operation {
            StepOperation::Delete { .. } => StepDraft::delete(object_type, target),
            StepOperation::Patch(merge) => StepDraft::patch(object_type, target, spelt(merge, spell)?),
            StepOperation::RemoveFinalizers => StepDraft::remove_all_finalizers(object_type, target),
            StepOperation::Scale(replicas) => StepDraft::scale(object_type, target, *replicas),
            StepOperation::WaitAbsent => StepDraft::wait_absent(object_type, target),
        };
        draft.waits = self.operation != StepOperation::Delete { waits: false };
        draft.timeout = self.timeout;
        draft.on_timeout = match self.on_timeout {
            OnTimeout::Fail => None,
            OnTimeout::Continue => Some("continue"),
            OnTimeout::RemoveFinalizers => Some("removeFinalizers"),
        };
        // Any other type is known to be spelt right, so a step takes its absence for done anyway.
        draft.is_optional = self.is_optional && of.origin == Origin::Guessed;
        Ok(draft)
    }
}

fn spelt(value: &Value, spell: ToConfigText<'_>) -> Result<Value> {
    Ok(match value {
        Value::String(text) => json!(spell(text)?),
        Value::Array(items) => items.iter().map(|item| spelt(item, spell)).collect::<Result<_>>()?,
        Value::Object(entries) => Value::Object(
            entries.iter().map(|(key, value)| Ok((spell(key)?, spelt(value, spell)?))).collect::<Result<_>>()?,
        ),
        plain => plain.clone(),
    })
}
