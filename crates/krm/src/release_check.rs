//! Whether Helm rendered the input for the release that the hooks are generated for. Helm does not tell a post-renderer
//! the release, and Helm 4 hides a post-renderer's warnings.

use kube::{MARKER, Object, helm::RELEASE_NAME};
use spec::{config::Teardown, hooks::readable_prefix};
use yaml::error::{Error, Result};

use super::host::Host;

const INSTANCE: &str = "app.kubernetes.io/instance";

/// Fails if the input is another release's, and returns a warning if it may be.
pub fn check(config: &Teardown<'_>, release: &str, objects: &[Object<'_>], host: Host) -> Result<Option<Error>> {
    if !is_from_helm(objects, host) {
        return Ok(None);
    }
    let mismatch = |evidence: String| {
        config.node.at("release.name").error(format!(
            "the release is given as {release:?}, but {evidence}. If Helm installs it under another name than \
             {release:?}, the Jobs will refuse to run; set --release, or `release.name`, to that name"
        ))
    };
    if let Some(object) = objects.iter().find(|object| is_charts_hook_for_another_release(object, release)) {
        return Err(mismatch(format!("the chart's own {} is named for another", object.title())));
    }
    let own = objects.iter().filter(|object| !object.is_generated());
    let annotated: Vec<&str> = own.clone().filter_map(|object| object.annotation(RELEASE_NAME).text()).collect();
    let labelled: Vec<(&str, &str)> = own.filter_map(release_label).collect();
    if annotated.contains(&release) || labelled.iter().any(|(_, value)| *value == release) {
        return Ok(None);
    }
    if let Some(other) = annotated.first() {
        return Err(mismatch(format!("the input's {RELEASE_NAME} annotation is {other:?}")));
    }
    let Some((key, other)) = labelled.first() else { return Ok(None) };
    let fault = mismatch(format!("the input's {key} label is {other:?}"));
    // A chart that labels the release `demo` with `demo-eu` prints the same as a plain chart does for `demo-eu`.
    if labelled.iter().any(|(_, value)| has_as_words(value, release)) { Ok(Some(fault)) } else { Err(fault) }
}

fn is_from_helm(objects: &[Object<'_>], host: Host) -> bool {
    // A kpt package that began as a chart's output keeps these comments, whatever its release is called now.
    let has_source_comments =
        host != Host::Function && objects.first().is_some_and(|first| first.node.tree.text.contains("# Source: "));
    has_source_comments
        || objects.iter().any(|object| object.annotation("postrenderer.helm.sh/postrender-filename").exists())
}

/// The names that `chart` generates start with the real release's.
fn is_charts_hook_for_another_release(object: &Object<'_>, release: &str) -> bool {
    let config = object.annotation(MARKER).str().strip_prefix("Chart/");
    config.is_some_and(|config| !object.name.starts_with(&readable_prefix(release, config)))
}

/// The key and value of the label that, by convention, holds the release's name.
fn release_label<'t>(object: &Object<'t>) -> Option<(&'static str, &'t str)> {
    // Older charts use `release` with `heritage`. Alone, `release` often names a Prometheus.
    let is_older_style = !object.label(INSTANCE).exists() && object.label("heritage").str() == "Helm";
    let key = if is_older_style { "release" } else { INSTANCE };
    Some((key, object.label(key).text()?))
}

/// Whether `part` is in `text` with no letter or digit next to it.
fn has_as_words(text: &str, part: &str) -> bool {
    let delimited = |text: &str| format!("-{}-", text.replace(['_', '.'], "-"));
    delimited(text).contains(&delimited(part))
}
