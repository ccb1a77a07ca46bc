//! The `ReleaseJanitor` config.

use kube::syntax::Syntax;
use kube_core::Expression as Term;
use schemars::JsonSchema;
use serde::Deserialize;
use yaml::{Node, error::Result};

use super::{cron, pod::Pod, selector::Selector, variables::Variables};

/// The CronJob controller adds 11 characters to make a Job's name.
const MAX_NAME_LENGTH: usize = 52;

pub struct Janitor<'t> {
    pub name: String,
    pub namespace: Option<String>,
    pub spec: Spec,
    pub rules: Vec<Rule>,
    /// Where `spec` is written.
    pub node: Node<'t>,
}

/// Uninstalls Helm releases that have expired.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "ReleaseJanitorSpec")]
pub struct Spec {
    /// When to sweep, in cron's format. Runs never overlap.
    pub schedule: String,
    /// The schedule's time zone, such as `Europe/Oslo`. Default: the controller manager's.
    pub time_zone: Option<String>,
    /// Settings of the pod, as for a Teardown. Its image also needs helm. Default: `alpine/k8s:1.33.4`.
    #[serde(default)]
    pub pod: Pod,
    /// The namespaces to sweep.
    pub namespaces: Vec<String>,
    /// The first that matches a release gives its time to live. Each needs `names`, `selector` or both.
    rules: Option<Vec<WrittenRule>>,
    /// The ClusterRole to uninstall with. Uninstalling needs the rights that installing did.
    pub cluster_role: String,
    /// Binds that role in the whole cluster, for charts with cluster-scoped objects.
    #[serde(default)]
    pub cluster_wide: bool,
    /// Only logs what would go.
    #[serde(default)]
    pub dry_run: bool,
}

/// Which releases expire, and when. With both `names` and `selector`, both must match.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Rule")]
struct WrittenRule {
    /// A release's name, or several. `*` and `?` are wildcards.
    #[serde(default, rename = "names")]
    #[schemars(with = "Option<Names>")]
    _names: Option<serde::de::IgnoredAny>,
    /// The release's labels, as `helm install --labels` sets them.
    selector: Option<Selector>,
    /// How long after its last deploy: digits and one of `s m h d w`, or `forever`.
    #[schemars(pattern("^([0-9]+[smhdw]|forever)$"))]
    ttl: String,
}

/// One pattern, or a list of them.
struct Names;

impl JsonSchema for Names {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Names".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"description": "One pattern, or a list of them.", "type": ["string", "array"], "items": {"type": "string"}})
    }
}

pub struct Rule {
    /// Empty for any name.
    pub names: Vec<String>,
    pub labels: Vec<Term>,
    pub ttl: String,
}

impl<'t> Janitor<'t> {
    pub fn marker(&self) -> String {
        format!("ReleaseJanitor/{}", self.name)
    }

    pub(super) fn read(root: Node<'t>, name: String) -> Result<Self> {
        let (node, namespace) = (root.get("spec"), root.at("metadata.namespace"));
        if name.len() > MAX_NAME_LENGTH {
            return Err(root
                .at("metadata.name")
                .error(format!("a CronJob's name has at most {MAX_NAME_LENGTH} characters")));
        }
        let namespace = namespace.text().map(|text| Syntax::Namespace.checked(namespace, text)).transpose()?;
        let mut spec: Spec = yaml::deserialize(node)?;
        if let Some(fault) = cron::fault(&spec.schedule) {
            return Err(node.get("schedule").error(fault));
        }
        if let Some(fault) = spec.time_zone.as_deref().and_then(cron::time_zone_fault) {
            return Err(node.get("timeZone").error(fault));
        }
        if spec.namespaces.is_empty() {
            return Err(node.get("namespaces").error("the list of namespaces is empty"));
        }
        node.get("namespaces").items().try_for_each(|item| Syntax::Namespace.checked(item, item.str()).map(drop))?;
        spec.namespaces.sort();
        spec.namespaces.dedup();
        Syntax::RoleName.checked(node.get("clusterRole"), &spec.cluster_role)?;
        let rules =
            spec.rules.iter().flatten().zip(node.get("rules").items()).map(|(rule, node)| Rule::read(rule, node));
        Ok(Self { name, namespace, rules: rules.collect::<Result<_>>()?, spec, node })
    }
}

impl Rule {
    fn read(written: &WrittenRule, node: Node<'_>) -> Result<Self> {
        let is_number =
            |digits: &str| (1..=9).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit());
        if written.ttl != "forever" && !written.ttl.strip_suffix(['s', 'm', 'h', 'd', 'w']).is_some_and(is_number) {
            return Err(node
                .get("ttl")
                .error(format!("{:?} is not digits and one of s m h d w, or `forever`", written.ttl)));
        }
        let (names, labels) = (node.get("names"), node.get("selector"));
        let patterns: Vec<Node<'_>> =
            if names.is_sequence() { names.items().collect() } else { Vec::from_iter(names.exists().then_some(names)) };
        if let Some(bad) =
            patterns.iter().find(|pattern| Syntax::Name.fault(&pattern.str().replace(['*', '?'], "a")).is_some())
        {
            return Err(
                bad.error(format!("{:?} is not a release's name, or a pattern of one with `*` and `?`", bad.str()))
            );
        }
        if (patterns.is_empty() && (names.exists() || !labels.exists()))
            || (labels.exists() && written.selector.is_none())
        {
            return Err(
                node.error("a rule must name something; give it `names` or a `selector`, and leave neither empty")
            );
        }
        let labels =
            written.selector.as_ref().map(|selector| selector.terms(labels, &Variables::default())).transpose()?;
        let names = patterns.iter().map(|pattern| pattern.str().to_owned()).collect();
        Ok(Self { names, labels: labels.unwrap_or_default(), ttl: written.ttl.clone() })
    }
}
