//! A step as a script's call gives it. Its texts may hold placeholders.

use kube::{
    Duration, selector,
    types::{CDI_GROUP, Origin, RBAC_GROUP, Type},
};
use serde_json::{Map, Value, json};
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
    fn to_config(&self, spell: Spell<'_>) -> Result<Vec<(&'static str, Value)>> {
        let mut entries = Vec::new();
        match &self.within {
            Within::Namespace(namespace) => entries.push(("namespace", json!(spell(namespace)?))),
            Within::AllNamespaces => entries.push(("allNamespaces", json!(true))),
            Within::Cluster => {}
        }
        entries.retain(|(_, namespace)| namespace != "$(namespace)");
        if !self.names.is_empty() {
            entries.push(("names", self.names.iter().map(|name| spell(name)).collect::<Result<_>>()?));
        } else if self.labels.is_none() && self.name_pattern.is_none() {
            entries.push(("all", json!(true)));
        }
        if let Some(labels) = &self.labels {
            entries.push(("selector", selector_of(&spell(labels)?)));
        }
        for (key, text) in [("namePattern", &self.name_pattern), ("fieldSelector", &self.fields)] {
            if let Some(text) = text {
                entries.push((key, json!(spell(text)?)));
            }
        }
        if let Some((path, value)) = &self.field_value {
            entries.push(("where", json!({path: spell(value)?})));
        }
        Ok(entries)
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

    /// Whether what it deletes may be, or hold, something that a new install would not make again.
    pub fn deletes_data(&self) -> bool {
        let of = &self.aim.of;
        let is_made_again = matches!(
            of.group.as_str(),
            RBAC_GROUP | "apps" | "batch" | "admissionregistration.k8s.io" | "networking.k8s.io"
        ) || ["Pod", "Service", "ServiceAccount"].iter().any(|kind| of.is("", kind));
        matches!(self.work, Work::Delete { .. }) && !is_made_again
    }

    /// As an item of `preDelete` or `postDelete`, which starts with `keys`.
    pub fn to_config(&self, mut keys: Map<String, Value>, spell: Spell<'_>) -> Result<Value> {
        let of = &self.aim.of;
        let is_helm_release = of.is("helm.toolkit.fluxcd.io", "HelmRelease");
        let (name, is_typed) = match &self.work {
            Work::Delete { .. } if is_helm_release => ("deleteHelmReleases", false),
            Work::Delete { .. } if of.is(CDI_GROUP, "DataVolume") => ("deleteDataVolumes", false),
            Work::Patch(merge) if is_helm_release && *merge == json!({"spec": {"suspend": true}}) => {
                ("suspendHelmReleases", false)
            }
            Work::Delete { .. } => ("delete", true),
            Work::Patch(_) => ("patch", true),
            Work::Scale(_) => ("scale", true),
            Work::WaitAbsent => ("waitAbsent", true),
        };
        let mut entries = Vec::new();
        if is_typed {
            entries.extend([("apiVersion", json!(self.api_version)), ("kind", json!(of.kind))]);
        }
        // With these two, `chart` need not render the chart to find the CRD.
        if is_typed && matches!(of.origin, Origin::Input | Origin::Guessed) {
            entries.extend([("resource", json!(of.plural)), ("clusterScoped", json!(!of.namespaced))]);
        }
        entries.extend(self.aim.to_config(spell)?);
        entries.extend(match &self.work {
            Work::Patch(merge) if is_typed => Some(("merge", spelt(merge, spell)?)),
            Work::Scale(replicas) => Some(("replicas", json!(replicas))),
            Work::Delete { waits: false } => Some(("wait", json!(false))),
            _ => None,
        });
        entries.extend(self.timeout.map(|timeout| ("timeout", json!(timeout.to_string()))));
        entries.extend(self.goes_on.then(|| ("onTimeout", json!("continue"))));
        keys.extend(entries.into_iter().map(|(key, value)| (key.to_owned(), value)));
        Ok(json!({name: keys}))
    }
}

/// A map where that says the same.
fn selector_of(labels: &str) -> Value {
    let terms = selector::terms(labels);
    let entry = |term: &kube_core::Expression| match term {
        kube_core::Expression::Equal(key, value) => Some((key.clone(), json!(value))),
        _ => None,
    };
    let map = terms.iter().map(entry).collect::<Option<Map<_, _>>>();
    map.filter(|map| map.len() == terms.len()).map_or_else(|| json!(labels), Value::Object)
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
