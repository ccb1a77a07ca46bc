//! The objects of a parsed file.

use std::collections::BTreeMap;

use yaml::{Node, Tree, error::Result};

use crate::{syntax::Syntax, types::CRD};

/// The annotation that names the config that an object was generated from, so that the next run can replace the object.
pub const MARKER: &str = "krm-teardown.dev/generated-by";
pub const LOCAL_CONFIG: &str = "config.kubernetes.io/local-config";
pub const KPTFILE: &str = "Kptfile";

#[derive(Clone, Copy)]
pub struct Object<'t> {
    pub node: Node<'t>,
    pub group: &'t str,
    pub kind: &'t str,
    pub name: &'t str,
    /// The namespace, if the manifest states one.
    pub namespace: Option<&'t str>,
    pub annotations: Node<'t>,
}

impl<'t> Object<'t> {
    pub fn new(node: Node<'t>) -> Self {
        let metadata = node.get("metadata");
        Self {
            node,
            group: group_of(node.get("apiVersion").str()),
            kind: node.get("kind").str(),
            name: metadata.get("name").str(),
            namespace: metadata.get("namespace").text().filter(|namespace| !namespace.is_empty()),
            annotations: metadata.get("annotations"),
        }
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    pub fn is_crd(&self) -> bool {
        self.is(CRD.0, CRD.1)
    }

    /// Helm waits for a hook of these kinds to finish.
    pub fn is_job_or_pod(&self) -> bool {
        self.is("batch", "Job") || self.is("", "Pod")
    }

    pub fn annotation(&self, key: &str) -> Node<'t> {
        self.annotations.get(key)
    }

    pub fn label(&self, key: &str) -> Node<'t> {
        self.node.at("metadata.labels").get(key)
    }

    pub fn labels(&self) -> BTreeMap<String, String> {
        labels_in(self.node.get("metadata"))
    }

    /// As in `Job "cleanup"`.
    pub fn title(&self) -> String {
        format!("{} {:?}", self.kind, self.name)
    }

    /// Whether the object configures a tool, and never reaches a cluster.
    pub fn is_local_config(&self) -> bool {
        self.annotation(LOCAL_CONFIG).text().is_some_and(|value| value != "false") || is_kptfile(self)
    }

    /// The object itself or, for an item of a `List`, that list. Helm reads only the annotations of this.
    pub fn document(&self) -> Self {
        Self::new(std::iter::successors(Some(self.node), |node| node.parent()).last().unwrap_or(self.node))
    }

    /// Whether krm-teardown generated the object.
    pub fn is_generated(&self) -> bool {
        self.annotation(MARKER).exists()
    }

    /// The path within its chart from which `helm template` printed the object.
    fn chart_source(&self) -> Option<&'t str> {
        const SOURCE: &str = "# Source: ";
        let text = &self.node.tree.text;
        text[..text.floor_char_boundary(1024)].find(SOURCE)?;
        let path = text[..self.node.span().start].rsplit_once(SOURCE)?.1.lines().next()?;
        Some(path.split_once('/')?.1)
    }

    /// Whether `helm template` printed the object from a chart's `crds` folder. Helm never deletes such objects.
    pub fn is_in_crds_folder(&self) -> bool {
        let is_in_folder = |path: &str| {
            let parts: Vec<&str> = path.split('/').collect();
            parts.chunks(2).find(|pair| pair[0] != "charts").is_some_and(|pair| pair[0] == "crds")
        };
        self.is_crd() && self.chart_source().is_some_and(is_in_folder)
    }

    pub fn is_of_subchart(&self) -> bool {
        self.chart_source().is_some_and(|path| path.starts_with("charts/"))
    }

    /// What Helm reads the keep mark from: in a chart, an item's mark counts only on its `List`.
    pub fn as_helm_reads_it(&self) -> Self {
        let document = self.document();
        if document.node != self.node && self.chart_source().is_some() { document } else { *self }
    }

    /// The file that kpt or kustomize read the object from.
    pub fn host_path(&self) -> Option<&'t str> {
        let path = |key| self.annotation(key).text();
        path("internal.config.kubernetes.io/path").or_else(|| path("config.kubernetes.io/path"))
    }

    /// Refuses a name, namespace or type that could not be written into a script.
    pub fn check_identity(&self, name_syntax: Syntax) -> Result<()> {
        let metadata = self.node.get("metadata");
        let words = [
            (metadata.get("name"), Some(self.name), name_syntax),
            (metadata.get("namespace"), self.namespace, Syntax::Namespace),
            (self.node.get("apiVersion"), Some(self.group).filter(|group| !group.is_empty()), Syntax::Name),
            (self.node.get("kind"), Some(self.kind), Syntax::RoleName),
        ];
        words
            .into_iter()
            .try_for_each(|(node, text, syntax)| text.map_or(Ok(()), |text| syntax.checked(node, text).map(drop)))
    }
}

/// The group of an `apiVersion`.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

pub fn is_kptfile(object: &Object<'_>) -> bool {
    object.is("kpt.dev", KPTFILE)
}

pub fn labels_in(metadata: Node<'_>) -> BTreeMap<String, String> {
    let labels = metadata.get("labels").entries().into_iter();
    labels.map(|(key, value)| (key.str().to_owned(), value.str().to_owned())).collect()
}

/// Every object in the files. A `List` is replaced by its items.
pub fn objects(trees: &[Tree]) -> Result<Vec<Object<'_>>> {
    let mut objects = Vec::new();
    for tree in trees {
        let count = objects.len();
        tree.roots().try_for_each(|root| collect(root, &mut objects))?;
        objects[count..].last().map_or(Ok(()), check_not_cut_off)?;
    }
    Ok(objects)
}

fn collect<'t>(node: Node<'t>, objects: &mut Vec<Object<'t>>) -> Result<()> {
    let object = Object::new(node);
    if object.name.contains("{{") || (!node.is_mapping() && node.str().contains("{{")) {
        return Err(node.at("metadata.name").error(yaml::UNRENDERED));
    }
    if !node.is_mapping() {
        return Err(node.error("expected a Kubernetes object, with `apiVersion` and `kind`"));
    }
    let items = node.get("items");
    if object.kind.ends_with("List")
        && (object.name.is_empty() || object.is("", "List"))
        && (items.exists() || matches!(object.kind, "List" | "ResourceList"))
    {
        if !items.is_sequence() && !items.is_null() {
            return Err(items.error("`items` must be a list"));
        }
        return items.items().filter(|item| !item.is_null()).try_for_each(|item| collect(item, objects));
    }
    if let Some(key) = ["apiVersion", "kind"].into_iter().find(|key| node.get(key).str().is_empty()) {
        return Err(node.error(format!("this object has no `{key}`; it is not a manifest, or it is cut off")));
    }
    objects.push(object);
    Ok(())
}

fn check_not_cut_off(last: &Object<'_>) -> Result<()> {
    let needs_no_name = last.group.ends_with("config.k8s.io") || last.is_local_config();
    let is_named = !last.name.is_empty() || last.node.at("metadata.generateName").exists();
    let ends_the_text = last.node.tree.text[last.node.span().end..].chars().all(|c| c == ':' || c.is_whitespace());
    if is_named || needs_no_name || !ends_the_text || last.node.is_flow() || last.node.get("spec").is_mapping() {
        return Ok(());
    }
    Err(last.node.error(format!("this {} has no `metadata.name`; is the input cut off?", last.kind)))
}
