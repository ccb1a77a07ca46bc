//! A step as a script's call gives it. Its texts may hold placeholders.

use kube::{
    Duration,
    types::{Origin, RBAC_GROUP, Type},
};
use serde_json::{Value, json};
use spec::draft::{DraftScope, DraftTarget, DraftType, StepDraft};
use yaml::error::Result;

/// The linter tells this many names apart in a generated script.
const MAX_NAMES: usize = 30;
/// The start of a field selector's term for one namespace.
pub const NAMESPACE_TERM: &str = "metadata.namespace=";

#[derive(Clone, PartialEq)]
pub enum Work {
    Delete { waits: bool },
    Patch(Value),
    Scale(u16),
    WaitAbsent,
}

#[derive(Clone, PartialEq)]
pub enum Within {
    Cluster,
    AllNamespaces,
    Namespace(String),
}

/// Which objects a call reaches. With neither names, labels nor a pattern, all of the type.
#[derive(Clone, PartialEq)]
pub struct Aim {
    pub of: Type,
    pub within: Within,
    pub names: Vec<String>,
    pub labels: Option<String>,
    pub fields: Option<String>,
    pub name_pattern: Option<String>,
    /// A path, and the value there.
    pub field_value: Option<(String, String)>,
}

#[derive(Clone)]
pub struct Step {
    pub work: Work,
    pub aim: Aim,
    pub api_version: String,
    pub timeout: Option<Duration>,
    /// What follows runs even if its time is up.
    pub goes_on: bool,
    /// The step before it comes from the same command.
    pub continues_command: bool,
}

impl PartialEq for Step {
    fn eq(&self, other: &Self) -> bool {
        (&self.work, &self.aim, self.timeout, self.goes_on) == (&other.work, &other.aim, other.timeout, other.goes_on)
    }
}

/// Turns a text with placeholders into the config's.
pub type Spell<'s> = &'s mut dyn FnMut(&str) -> Result<String>;

impl Aim {
    fn to_draft(&self, spell: Spell<'_>) -> Result<DraftTarget> {
        let mut field_values = Vec::new();
        if let Some((path, value)) = &self.field_value {
            field_values.push((path.clone(), spell(value)?));
        }
        Ok(DraftTarget {
            scope: match &self.within {
                Within::Namespace(namespace) => DraftScope::Namespace(spell(namespace)?),
                Within::AllNamespaces => DraftScope::AllNamespaces,
                Within::Cluster => DraftScope::Default,
            },
            from_input: false,
            all: self.names.is_empty() && self.labels.is_none() && self.name_pattern.is_none(),
            names: self.names.iter().map(|name| spell(name)).collect::<Result<_>>()?,
            selector: self.labels.as_deref().map(&mut *spell).transpose()?,
            name_pattern: self.name_pattern.as_deref().map(&mut *spell).transpose()?,
            field_selector: self.fields.as_deref().map(&mut *spell).transpose()?,
            field_values,
        })
    }

    /// Whether it reaches every object that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        let implied = |own: &Option<String>, theirs: &Option<String>| own.is_none() || own == theirs;
        self.of == other.of
            && (self.within == other.within || self.within == Within::AllNamespaces)
            && (self.names.is_empty() || self.names == other.names)
            && implied(&self.labels, &other.labels)
            && implied(&self.fields, &other.fields)
    }
}

impl Step {
    /// Takes the names of the next step, if it differs in nothing else and their order does not matter.
    pub fn absorb(&mut self, next: &Self) -> bool {
        let of = &self.aim.of;
        let goes_at_once =
            of.group == RBAC_GROUP || ["ConfigMap", "Secret", "ServiceAccount"].iter().any(|kind| of.is("", kind));
        let waits = matches!(self.work, Work::Delete { waits: true } | Work::Scale(_));
        let with_own_names = Self { aim: Aim { names: self.aim.names.clone(), ..next.aim.clone() }, ..next.clone() };
        let has_room = (1..MAX_NAMES).contains(&self.aim.names.len()) && !next.aim.names.is_empty();
        let fits = *self == with_own_names && has_room && (next.continues_command || goes_at_once || !waits);
        if fits {
            self.aim.names.extend(next.aim.names.iter().cloned());
        }
        fits
    }

    /// The same objects, reached under a ClusterRole. A Role could not be made in a namespace that is missing or going.
    pub fn across_namespaces(&self) -> Self {
        let Aim { of, within: Within::Namespace(namespace), names, labels, fields, name_pattern, .. } = &self.aim
        else {
            return self.clone();
        };
        // A config may not ask for that.
        let takes_all = names.is_empty() && labels.is_none() && name_pattern.is_none();
        if takes_all && of.origin == Origin::BuiltIn && matches!(self.work, Work::Delete { .. }) {
            return self.clone();
        }
        let fields = fields.iter().cloned().chain([format!("{NAMESPACE_TERM}{namespace}")]).collect::<Vec<_>>();
        Self {
            aim: Aim { within: Within::AllNamespaces, fields: Some(fields.join(",")), ..self.aim.clone() },
            ..self.clone()
        }
    }

    pub fn may_delete_data(&self) -> bool {
        matches!(self.work, Work::Delete { .. }) && kube::may_hold_data(&self.aim.of.group, &self.aim.of.kind)
    }

    pub fn to_draft(&self, spell: Spell<'_>) -> Result<StepDraft> {
        let of = &self.aim.of;
        let mut object_type = DraftType::new(&self.api_version, &of.kind);
        // With these two keys, `chart` need not render the chart to find the CRD.
        if matches!(of.origin, Origin::Input | Origin::Guessed) {
            object_type.resource = Some(of.plural.clone());
            object_type.cluster_scoped = Some(!of.namespaced);
        }
        let target = self.aim.to_draft(spell)?;
        let mut draft = match &self.work {
            Work::Delete { .. } => StepDraft::delete(object_type, target),
            Work::Patch(merge) => StepDraft::patch(object_type, target, spelt(merge, spell)?),
            Work::Scale(replicas) => StepDraft::scale(object_type, target, *replicas),
            Work::WaitAbsent => StepDraft::wait_absent(object_type, target),
        };
        draft.waits = self.work != Work::Delete { waits: false };
        draft.timeout = self.timeout;
        draft.on_timeout = self.goes_on.then_some("continue");
        Ok(draft)
    }
}

fn spelt(value: &Value, spell: Spell<'_>) -> Result<Value> {
    Ok(match value {
        Value::String(text) => json!(spell(text)?),
        Value::Array(items) => items.iter().map(|item| spelt(item, spell)).collect::<Result<_>>()?,
        Value::Object(entries) => Value::Object(
            entries.iter().map(|(key, value)| Ok((spell(key)?, spelt(value, spell)?))).collect::<Result<_>>()?,
        ),
        plain => plain.clone(),
    })
}
