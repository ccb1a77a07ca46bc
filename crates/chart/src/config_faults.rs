//! What `chart` or `render` would refuse about a config, or generate anew from it, for `lint`.

use anyhow::anyhow;
use kube::{Object, types::Types};
use lint::Severity;
use spec::{
    config,
    config::{Config, Overrides, Teardown, variables::Variables},
    resolve::{Context, Input},
};
use yaml::{
    Node, Tree,
    error::{Error, Result},
};

use crate::{
    CONFIG_PATH, Files, Install, Render, TEMPLATE_PATH, fixed,
    generated::{Generated, generate_without_advice, stale_library},
    is_generated, template, template_checks,
};

/// The `Teardown` of a chart's config file.
pub fn teardown_in(file: &Tree) -> Result<Box<Teardown<'_>>> {
    match Config::from_file(file)? {
        Config::Teardown(config) => Ok(config),
        Config::Janitor(config) => {
            let kind = config.node.parent().unwrap_or(config.node).get("kind");
            Err(kind.error("`chart` takes a Teardown; a ReleaseJanitor is for `render` and the KRM function"))
        }
    }
}

pub struct Review {
    /// The faults of the chart's own config and of its subcharts' configs, each with the config's path within the chart.
    pub faults: Vec<(String, Error)>,
    pub staleness: Option<Staleness>,
}

/// Why the chart's template is not what its config gives.
pub struct Staleness {
    /// Which of the two files to show.
    pub path: &'static str,
    pub message: String,
    /// An error if the config has changed since this release of krm-teardown wrote the template.
    pub severity: Severity,
}

pub fn in_chart(files: &Files, install: Install<'_>, render: Render<'_>) -> Review {
    let (own_fault, staleness) = match of_own_config(files, install, render) {
        Ok(fresh) => (None, staleness(files, fresh)),
        Err(fault) => (Some((CONFIG_PATH.to_owned(), fault)), None),
    };
    let of_subchart = |folder: &str| {
        let path = format!("{folder}{CONFIG_PATH}");
        let file = files.files.get(&path)?;
        // Someone else's chart may have another use for the name.
        if file.is_packed && !String::from_utf8_lossy(&file.bytes).contains("Teardown") {
            return None;
        }
        // A subchart's values come from its parent, so rendering it alone would show nothing.
        let outcome =
            of_own_config(&files.subchart(folder), install, &|_, _| Err(anyhow!("a subchart is not rendered")));
        Some((path, outcome.err()?))
    };
    let subcharts = files.chart_folders().into_iter().filter(|folder| !folder.is_empty());
    Review { faults: own_fault.into_iter().chain(subcharts.filter_map(of_subchart)).collect(), staleness }
}

fn staleness(files: &Files, fresh: Option<Generated>) -> Option<Staleness> {
    let stale = |path, severity, message| Some(Staleness { path, message, severity });
    let stored = files.files.get(TEMPLATE_PATH);
    if !files.files.contains_key(CONFIG_PATH) {
        // An archive is often packed without its config.
        stored.filter(|file| !file.is_packed && is_generated(&yaml::decode_lossy(&file.bytes)))?;
        let message = format!("these hooks still run, but the chart has no {CONFIG_PATH}");
        return stale(TEMPLATE_PATH, Severity::Warning, message);
    }
    let fresh = fresh?;
    let Some(stored) = stored else {
        let message = format!("nothing of this config runs: the chart has no {TEMPLATE_PATH}");
        return stale(CONFIG_PATH, Severity::Warning, message).filter(|_| fresh.has_hooks);
    };
    if fixed::is_of_another_release(&yaml::decode_lossy(&stored.bytes)) {
        return stale(CONFIG_PATH, Severity::Warning, format!("another release of krm-teardown wrote {TEMPLATE_PATH}"));
    }
    // A dependency that was not fetched may be the library that has the fixed files.
    let stale_library = stale_library(files).filter(|_| fresh.has_hooks);
    let path = match fresh.outdated(files, files.lacks_dependency("") || stale_library.is_some()) {
        Ok(outdated) => outdated.into_iter().rfind(|file| file.new.is_some()).map(|file| file.path),
        Err(_) => Some(TEMPLATE_PATH.to_owned()),
    };
    if let Some(path) = path {
        return stale(CONFIG_PATH, Severity::Error, format!("{path} is not what this config generates"));
    }
    let (library, path) = stale_library?;
    let message = format!(
        "{path} of the library {library:?} is out of date; renew it with `chart --library`, and then run \
         `helm dependency update`"
    );
    stale(CONFIG_PATH, Severity::Warning, message)
}

/// `None` if the chart has no config, or if its template needs a rendering that fails.
fn of_own_config(files: &Files, install: Install<'_>, render: Render<'_>) -> Result<Option<Generated>> {
    let Some(file) = files.parsed(CONFIG_PATH).transpose()? else { return Ok(None) };
    let config = teardown_in(&file)?;
    config::release::check_literals(&config)?;
    if let Some(message) = template_checks::hidden_file(files) {
        return Err(Error::at_line(&file.name, 1, message));
    }
    match generate_without_advice(&config, files, install, render).map_err(|error| error.downcast::<Error>()) {
        Ok((generated, _)) => Ok(Some(generated)),
        Err(Ok(error)) if error.file == file.name => Err(error),
        // That the chart does not render is a finding of its own.
        Err(_) => file.roots().try_for_each(|root| among_manifests(root, &[])).map(|()| None),
    }
}

/// Checks a config outside a chart. Its flags and its input may be unknown, so it passes if it is valid either for a
/// chart or for manifests.
pub fn among_manifests(node: Node<'_>, objects: &[Object<'_>]) -> Result<()> {
    let install = Install::from(Overrides::default());
    let config = match Config::read(node)? {
        Some(Config::Teardown(config)) => config,
        Some(Config::Janitor(config)) => return generate::janitor::generate(&config, install.namespace).map(drop),
        None => return Ok(()),
    };
    config::release::check_literals(&config)?;
    let for_manifests = || {
        let given = Overrides { release: Some(install.release), namespace: Some(install.namespace) };
        generate::for_manifests(&config, config::release::variables(&config, given, objects)?, objects).map(drop)
    };
    let input = Input::Chart { leftovers: Vec::new(), crds: Vec::new(), definitions: Vec::new() };
    let for_chart = Context::new(&config, Variables::of_chart(true), input, Types::new(objects))
        .and_then(|context| template::write(&config, &context, &Files::default()));
    for_chart.map(drop).or_else(|error| for_manifests().map_err(|_| error))
}
