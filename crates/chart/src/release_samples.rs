//! Renders a chart under several release names, to learn which parts of a name or label follow the release.

use std::{cell::OnceCell, collections::HashSet, slice};

use kube::{Object, syntax::Syntax};
use spec::draft::{DraftScope, ReleaseNames, escape};
use yaml::{Node, Tree};

use crate::{Files, Install, Render, helper_scope};

/// The kind of the extra object through which a rendering shows what the `fullname` helper prints.
const PROBE_KIND: &str = "KrmTeardownFullname";

/// The chart as it renders for one release.
struct Sample {
    release: String,
    namespace: String,
    rendered: Tree,
}

pub struct ReleaseSamples<'a> {
    files: &'a Files,
    install: Install<'a>,
    render: Render<'a>,
    /// What the chart renders for `install`.
    objects: &'a [Object<'a>],
    /// Rendered on first use. The sample for `install` comes first.
    samples: OnceCell<Vec<Sample>>,
}

impl<'a> ReleaseSamples<'a> {
    pub fn new(files: &'a Files, install: Install<'a>, render: Render<'a>, objects: &'a [Object<'a>]) -> Self {
        Self { files, install, render, objects, samples: OnceCell::new() }
    }

    pub fn name_of(&self, object: &Object<'a>, cautions: &mut Vec<String>) -> String {
        self.generalise(object, |node| node.at("metadata.name"), cautions)
    }

    /// The namespace that `object` states, or else the release's.
    pub fn scope_of(&self, object: &Object<'a>, cautions: &mut Vec<String>) -> DraftScope {
        if object.namespace.is_none() {
            return DraftScope::Default;
        }
        DraftScope::Namespace(self.generalise(object, |node| node.at("metadata.namespace"), cautions))
    }

    /// The text that `field` picks from `object`, with a variable wherever the text follows the release. If it may not
    /// fit other releases, `cautions` gets a sentence for the user.
    pub fn generalise(
        &self,
        object: &Object<'a>,
        field: impl for<'t> Fn(Node<'t>) -> Node<'t>,
        cautions: &mut Vec<String>,
    ) -> String {
        let seen = field(object.node).str();
        let Install { release, namespace, .. } = self.install;
        let texts = self.texts(object, &field);
        let (text, caution) = if texts.len() < 2 {
            let text = ReleaseNames { chart: &self.files.name, release, namespace, fullname: None }.guess(seen);
            let caution = (text != escape(seen))
                .then(|| format!("Check {text}: it is a guess, since the chart renders otherwise under other names."));
            (text, caution)
        } else if let Some(text) = ReleaseNames::infer(&texts) {
            (text, None)
        } else {
            (escape(seen), Some(format!("{seen:?} fits only the release {release}: no variable says how it changes.")))
        };
        cautions.extend(caution.filter(|caution| !cautions.contains(caution)));
        text
    }

    /// The names of those objects of a type whose name is seen to differ between releases.
    pub fn varying_names(&self, group: &str, kind: &str) -> HashSet<&'a str> {
        let samples = self.counterparts(group, kind);
        let peers = self.objects.iter().filter(|object| object.is(group, kind)).enumerate();
        let varying = peers.filter(|(position, own)| samples.iter().any(|(_, all)| all[*position].name != own.name));
        varying.map(|(_, own)| own.name).collect()
    }

    /// The text that `field` picks from `object`, in each sample that has the object.
    fn texts(
        &self,
        object: &Object<'a>,
        field: impl for<'t> Fn(Node<'t>) -> Node<'t>,
    ) -> Vec<(ReleaseNames<'_>, &str)> {
        let mut peers = self.objects.iter().filter(|other| other.is(object.group, object.kind));
        let Some(position) = peers.position(|other| other.node == object.node) else { return Vec::new() };
        let samples = self.counterparts(object.group, object.kind).into_iter();
        samples.map(|(names, all)| (names, field(all[position].node).str())).collect()
    }

    /// The objects of a type, in each sample that has as many as the chart's own rendering. Helm keeps their order,
    /// whatever their names are.
    fn counterparts(&self, group: &str, kind: &str) -> Vec<(ReleaseNames<'_>, Vec<Object<'_>>)> {
        let count = self.objects.iter().filter(|object| object.is(group, kind)).count();
        let mut counterparts = Vec::new();
        for sample in self.samples.get_or_init(|| self.render_samples()) {
            let mut objects = kube::objects(slice::from_ref(&sample.rendered)).unwrap_or_default();
            let fullname = objects.iter().find(|object| object.kind == PROBE_KIND).map(|probe| probe.name);
            objects.retain(|object| object.is(group, kind));
            if objects.len() == count {
                let (release, namespace) = (&sample.release, &sample.namespace);
                counterparts.push((ReleaseNames { chart: &self.files.name, release, namespace, fullname }, objects));
            }
        }
        counterparts
    }

    /// Empty if the chart does not render for `install`. Other names that the chart refuses are left out.
    fn render_samples(&self) -> Vec<Sample> {
        let sample = |files: &Files, release: &str, namespace: &str| {
            let rendered = (self.render)(files, Install { release, namespace, ..self.install }).ok()?;
            Some(Sample { release: release.to_owned(), namespace: namespace.to_owned(), rendered })
        };
        let Install { release, namespace, .. } = self.install;
        let probed = with_fullname_probe(self.files);
        let mut variants = probed.iter().chain([self.files]);
        let Some((files, first)) = variants.find_map(|files| Some((files, sample(files, release, namespace)?))) else {
            return Vec::new();
        };
        // The usual `fullname` helper depends on whether the release's name contains the chart's, so one name does and
        // one does not. The second starts like the given name, since some charts insist on a prefix.
        let chart = self.files.name.to_lowercase().replace('_', "-");
        let mut with_chart = format!("{release:.12}zq-{chart}");
        if with_chart.len() > 53 || Syntax::Name.fault(&with_chart).is_some() {
            with_chart = format!("{release:.12}zq");
        }
        let others = [sample(files, "qzr", "qzn"), sample(files, &with_chart, &format!("{namespace:.20}qz"))];
        [first].into_iter().chain(others.into_iter().flatten()).collect()
    }
}

/// What the chart's `fullname` helper prints for this release.
pub fn fullname(files: &Files, install: Install<'_>, render: Render<'_>) -> Option<String> {
    let rendered = [render(&with_fullname_probe(files)?, install).ok()?];
    Some(kube::objects(&rendered).ok()?.iter().find(|object| object.kind == PROBE_KIND)?.name.to_owned())
}

fn with_fullname_probe(files: &Files) -> Option<Files> {
    if !files.has_fullname_helper() {
        return None;
    }
    let name = format!("{{{{ {} | trim | quote }}}}", helper_scope::include_fullname(files));
    let probe = format!("apiVersion: krm-teardown.dev/v1\nkind: {PROBE_KIND}\nmetadata:\n  name: {name}\n");
    let mut files = files.clone();
    files.set("templates/krm-teardown-fullname.yaml", probe.as_bytes());
    Some(files)
}
