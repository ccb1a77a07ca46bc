//! What `chart` or `render` would refuse about a config, or generate anew from it, for `lint`.

use anyhow::anyhow;
use generate::{Context, Input};
use kube::{Object, types::Types};
use spec::{
    config,
    config::{Config, Overrides, Teardown, variables::Variables},
};
use yaml::{
    Node, Tree,
    error::{Error, Result},
};

use super::{CONFIG_PATH, Files, Install, Render, TEMPLATE_PATH, hook_signs, template};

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

pub fn hidden_template() -> String {
    format!(".helmignore hides {TEMPLATE_PATH} from Helm; to hide only the config, write `/{CONFIG_PATH}`")
}

pub struct Review {
    /// Those of the chart's own config and of its subcharts', each with the config's path within the chart.
    pub faults: Vec<(String, Error)>,
    pub staleness: Option<Staleness>,
}

/// Which of the two files to show, and why the chart's template is not what its config gives.
pub type Staleness = (&'static str, String);

/// What a config without faults gives.
struct Fresh {
    template: String,
    has_steps: bool,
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
        // Its values come from its parent, so what it renders to alone shows nothing.
        let outcome =
            of_own_config(&files.subchart(folder), install, &|_, _| Err(anyhow!("a subchart is not rendered")));
        Some((path, outcome.err()?))
    };
    let subcharts = files.chart_folders().into_iter().filter(|folder| !folder.is_empty());
    Review { faults: own_fault.into_iter().chain(subcharts.filter_map(of_subchart)).collect(), staleness }
}

fn staleness(files: &Files, fresh: Option<Fresh>) -> Option<Staleness> {
    let stored = files.files.get(TEMPLATE_PATH).map(|file| hook_signs::text_of(&file.bytes).replace("\r\n", "\n"));
    if !files.files.contains_key(CONFIG_PATH) {
        // An archive is often packed without its config.
        let is_orphan = template::is_generated(&stored?) && !files.files[TEMPLATE_PATH].is_packed;
        return is_orphan
            .then(|| (TEMPLATE_PATH, format!("these hooks still run, but the chart has no {CONFIG_PATH}")));
    }
    let fresh = fresh?;
    match stored {
        Some(stored) if stored.trim_start_matches('\u{feff}').trim_end() == fresh.template.trim_end() => None,
        Some(_) => Some((CONFIG_PATH, format!("{TEMPLATE_PATH} is not what this config generates"))),
        None if !fresh.has_steps => None,
        None => Some((CONFIG_PATH, format!("nothing of this config runs: the chart has no {TEMPLATE_PATH}"))),
    }
}

/// `None` if the chart has no config, or if its template needs a rendering that fails.
fn of_own_config(files: &Files, install: Install<'_>, render: Render<'_>) -> Result<Option<Fresh>> {
    let Some(file) = files.parsed(CONFIG_PATH).transpose()? else { return Ok(None) };
    let config = teardown_in(&file)?;
    config::release::check_literals(&config)?;
    if files.ignores(TEMPLATE_PATH) {
        return Err(Error::at_line(&file.name, 1, hidden_template()));
    }
    let has_steps = config.all_steps().next().is_some();
    match super::template_and_context(&config, files, install, render).map_err(|error| error.downcast::<Error>()) {
        Ok((template, _)) => Ok(Some(Fresh { template, has_steps })),
        Err(Ok(error)) if error.file == file.name => Err(error),
        // That the chart does not render is a finding of its own.
        Err(_) => file.roots().try_for_each(|root| among_manifests(root, &[])).map(|()| None),
    }
}

/// A config outside a chart. Its flags and its input may be unknown, so it passes if it would do anywhere.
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
    let input = Input::Chart { leftovers: Vec::new() };
    let for_chart = Context::new(&config, Variables::of_chart(true), input, Types::new(objects))
        .and_then(|context| template::write(&config, &context, "chart"));
    for_chart.map(drop).or_else(|error| for_manifests().map_err(|_| error))
}
