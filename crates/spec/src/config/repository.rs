//! `.krm-teardown.yaml`: a repository's settings.

use std::path::Path;

use glob::{MatchOptions, Pattern};
use serde_json::Value;
use yaml::{
    Node, Tree,
    error::{Error, Result},
    words,
};

use super::{Overrides, TextTree, helm_values, pod::Pod, teardown::LockKey, variables::Variables};

pub const SETTINGS_FILE: &str = ".krm-teardown.yaml";

#[derive(Default)]
pub struct RepositorySettings {
    exclude: Vec<PathPattern>,
    pub rules: Vec<(&'static str, Level)>,
    /// The library chart that holds the fixed templates, unless a chart's own settings name another.
    pub library: Option<String>,
    charts: Vec<(PathPattern, ChartSettings)>,
}

#[derive(Clone, Copy, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Off,
    Info,
    Warning,
    Error,
}

/// The keys `pod` and `lock`, which add to the config of every chart.
pub struct SharedPod {
    pub pod: TextTree,
    pub lock: Vec<LockKey>,
}

impl SharedPod {
    /// `root` is the settings file's. `variables` are those of one chart.
    pub fn read(root: Node<'_>, variables: &Variables) -> Result<Self> {
        let pod = yaml::deserialize::<Option<Pod>>(root.get("pod"))?.unwrap_or_default();
        let lock = list(root.get("lock"))?.map(yaml::deserialize).collect::<Result<_>>()?;
        Ok(Self { pod: pod.checked(root.get("pod"), variables)?, lock })
    }
}

/// How to render the charts that one pattern matches.
pub struct ChartSettings {
    /// The warning to give if no chart matches the pattern.
    unused: Error,
    /// Each file as it is written, and the error to give if it is not there.
    pub values: Vec<(String, Error)>,
    pub set: Option<Value>,
    pub release: Option<String>,
    pub namespace: Option<String>,
    pub api_versions: Vec<String>,
    pub kube_version: Option<String>,
    pub library: Option<String>,
}

impl RepositorySettings {
    pub fn read(tree: &Tree, rule_names: &[&'static str]) -> Result<Self> {
        let mut roots = tree.roots();
        let Some(root) = roots.next() else { return Ok(Self::default()) };
        if let Some(second) = roots.next() {
            return Err(second.error("this file holds one document"));
        }
        yaml::check_keys(root, &["exclude", "rules", "library", "pod", "lock", "charts"])?;
        SharedPod::read(root, &Variables::of_chart(true))?;
        let rule = |(key, level): (Node<'_>, Node<'_>)| {
            let name = rule_names.iter().find(|name| **name == key.str());
            let name = name.ok_or_else(|| key.error(words::unknown("rule", key.str(), rule_names)))?;
            // A formatter that reads YAML 1.1 writes `off` back as `false`.
            Ok((*name, if level.as_bool() == Some(false) { Level::Off } else { yaml::deserialize(level)? }))
        };
        let chart = |(key, settings)| Ok((PathPattern::read(key)?, ChartSettings::read(key, settings)?));
        Ok(Self {
            exclude: list(root.get("exclude"))?.map(PathPattern::read).collect::<Result<_>>()?,
            rules: mapping(root.get("rules"))?.into_iter().map(rule).collect::<Result<_>>()?,
            library: yaml::deserialize(root.get("library"))?,
            charts: mapping(root.get("charts"))?.into_iter().map(chart).collect::<Result<_>>()?,
        })
    }

    /// `path` is relative to the settings file's folder. Everything inside an excluded folder is excluded too.
    pub fn excludes(&self, path: &Path) -> bool {
        let mut paths = path.ancestors().filter(|path| !path.as_os_str().is_empty());
        paths.any(|path| self.exclude.iter().any(|pattern| pattern.matches(path)))
    }

    /// The entries of `charts` that match this chart, in the order in which they are written.
    pub fn for_chart(&self, path: &Path) -> impl Iterator<Item = &ChartSettings> {
        self.charts.iter().filter(move |(pattern, _)| pattern.matches(path)).map(|(_, settings)| settings)
    }

    /// A warning for each entry of `charts` that matches none of the given charts.
    pub fn unused_by(&self, charts: &[&Path]) -> impl Iterator<Item = &Error> {
        let unused = self.charts.iter().filter(|(pattern, _)| !charts.iter().any(|chart| pattern.matches(chart)));
        unused.map(|(_, settings)| &settings.unused)
    }

    pub fn has_values_file(&self, path: &Path) -> bool {
        let mut files = self.charts.iter().flat_map(|(_, settings)| &settings.values);
        files.any(|(file, _)| Path::new(file.trim_start_matches("./")) == path)
    }
}

impl ChartSettings {
    fn read(pattern: Node<'_>, node: Node<'_>) -> Result<Self> {
        yaml::check_keys(node, &["values", "set", "release", "namespace", "apiVersions", "kubeVersion", "library"])?;
        let text = |key| yaml::deserialize::<Option<String>>(node.get(key));
        let (release, namespace, kube_version) = (text("release")?, text("namespace")?, text("kubeVersion")?);
        Overrides { release: release.as_deref(), namespace: namespace.as_deref() }
            .check_written(node.get("release"), node.get("namespace"))?;
        if let Some(version) = kube_version.as_ref().filter(|version| !is_version(version)) {
            return Err(node.get("kubeVersion").error(format!("{version:?} is not a version such as \"1.34\"")));
        }
        let file = |item: Node<'_>| {
            Ok((yaml::deserialize(item)?, item.error(format!("there is no values file {:?}", item.str()))))
        };
        let set = node.get("set");
        Ok(Self {
            unused: pattern.error(format!(
                "{:?} matches no chart that was checked; it is a path from this file's folder, and a subchart takes its parent's settings",
                pattern.str()
            )),
            values: list(node.get("values"))?.map(file).collect::<Result<_>>()?,
            set: (!set.is_null()).then(|| helm_values::read(&mapping(set)?)).transpose()?,
            release,
            namespace,
            api_versions: list(node.get("apiVersions"))?.map(yaml::deserialize).collect::<Result<_>>()?,
            kube_version,
            library: text("library")?,
        })
    }
}

fn is_version(text: &str) -> bool {
    let numbers = text.strip_prefix('v').unwrap_or(text).split(['-', '+']).next().unwrap_or("");
    numbers.split('.').count() <= 3 && numbers.split('.').all(|number| number.parse::<u32>().is_ok())
}

fn list(node: Node<'_>) -> Result<impl Iterator<Item = Node<'_>>> {
    if node.is_sequence() || node.is_null() {
        Ok(node.items())
    } else {
        Err(node.error("expected a list, as in [a, b]"))
    }
}

fn mapping(node: Node<'_>) -> Result<Vec<(Node<'_>, Node<'_>)>> {
    if !node.is_mapping() && !node.is_null() {
        return Err(node.error("expected a mapping, as in {a: b}"));
    }
    let entries = node.entries();
    // All keys are allowed, so this only refuses duplicates.
    yaml::check_keys(node, &entries.iter().map(|(key, _)| key.str()).collect::<Vec<_>>())?;
    Ok(entries)
}

/// Alternative globs. A path matches if any of them does.
struct PathPattern(Vec<Pattern>);

impl PathPattern {
    fn read(node: Node<'_>) -> Result<Self> {
        let written: String = yaml::deserialize(node)?;
        let refusal = |cause: &str| node.error(format!("{written:?} is not a valid pattern: {cause}"));
        let parts: Vec<&str> = written.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        // Negation, braces, backslashes and `..` are unsupported, and would silently match nothing.
        if written.starts_with('!') || written.contains(['{', '\\']) || parts.contains(&"..") {
            return Err(refusal("it cannot hold `!`, `{}`, `\\` or `..`; write `/` between folders"));
        }
        // `a/**` also matches `a` itself.
        let forms = [Some(&parts[..]), parts.strip_suffix(&["**"])];
        let compiled = |parts: &[&str]| Pattern::new(&parts.join("/")).map_err(|fault| refusal(fault.msg));
        forms.into_iter().flatten().map(compiled).collect::<Result<_>>().map(Self)
    }

    fn matches(&self, path: &Path) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        self.0.iter().any(|pattern| pattern.matches_path_with(path, options))
    }
}
