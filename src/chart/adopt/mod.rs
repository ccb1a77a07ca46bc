//! `adopt`: from a chart's hand-written delete hooks to a config.
//!
//! `discovery` finds the hooks. `hook` translates each: `probe` renders it with placeholders, and `script` reads the
//! linter's calls as steps. `config` and `removal` change the files in memory, and `check` renders the result.

mod aim;
mod check;
mod config;
mod differences;
mod discovery;
mod helpers;
mod hook;
mod outline;
mod pipeline;
mod pod;
mod probe;
mod removal;
mod rendering;
mod script;
mod step;
mod types;
mod work;

use self::{
    discovery::Staying,
    helpers::{HELPERS_PATH, Helpers},
    hook::{Found, Translation},
    removal::Removal,
    rendering::Chart,
};
use super::{CONFIG_PATH, Files, Render, TEMPLATE_PATH};
use crate::{
    config::{Config, Overrides},
    error::Error,
    lint::Finding,
    yaml::{self, Tree},
};

#[derive(Default)]
pub struct Adoption {
    /// Each file that changes, by its path within the chart, with its new content. `None` removes it.
    pub changes: Vec<(String, Option<Vec<u8>>)>,
    pub adopted: Vec<Adopted>,
    pub staying: Vec<Staying>,
    /// What differs for the whole chart.
    pub notes: Vec<String>,
    /// What `chart` says of the new config.
    pub warnings: Vec<Error>,
}

pub struct Adopted {
    /// With its file and line.
    pub summary: Error,
    pub differences: Vec<String>,
}

type Pair<'p> = (&'p Found<'p>, &'p Translation);

pub fn adopt(files: &Files, given: Overrides<'_>, render: Render<'_>) -> anyhow::Result<Adoption> {
    let files = &with_current_template(files, given, render)?;
    let chart = Chart { files, templates: outline::own_templates(files), install: given.into(), render };
    let (found, mut staying) = discovery::hooks(&chart)?;
    let mut helpers = Helpers::new(files);
    let mut translated = Vec::new();
    for hook in &found {
        match hook::translate(&chart, hook, &mut helpers) {
            Ok(translation) => translated.push((hook, translation)),
            Err(error) => staying.push((hook.title(), error)),
        }
    }
    translated.sort_by(|(_, a), (_, b)| a.order.cmp(&b.order));
    let all: Vec<Pair<'_>> = translated.iter().map(|(hook, translation)| (*hook, translation)).collect();
    let attempt = |hooks: &[Pair<'_>]| change(&chart, given, &helpers, hooks);
    let mut adoption = attempt(&all).unwrap_or_else(|_| {
        // One hook's fault must not hold back the others.
        let (mut taken, mut adoption) = (Vec::new(), Adoption::default());
        for (hook, translation) in all.iter().copied() {
            match attempt(&[&taken[..], &[(hook, translation)]].concat()) {
                Ok(with_it) => (adoption, taken) = (with_it, [taken, vec![(hook, translation)]].concat()),
                Err(reason) => {
                    staying.push((hook.title(), chart.templates[hook.origin.template].error(hook.offset, reason)))
                }
            }
        }
        adoption
    });
    if !adoption.adopted.is_empty() && !staying.is_empty() {
        adoption.notes.push(
            "the new Jobs have the weight 10; check the weights of the hooks that stay, if their order matters"
                .to_owned(),
        );
    }
    Ok(Adoption { staying, ..adoption })
}

/// What the config says today is what the result is compared with, even if the template is out of date.
fn with_current_template(files: &Files, given: Overrides<'_>, render: Render<'_>) -> anyhow::Result<Files> {
    let mut files = files.clone();
    if let Some(config) = files.parsed(CONFIG_PATH).transpose()? {
        let (template, _) = template_for(&config, &files, given, render)?;
        files.set(TEMPLATE_PATH, template.as_bytes());
    }
    Ok(files)
}

fn template_for(
    config: &Tree,
    files: &Files,
    given: Overrides<'_>,
    render: Render<'_>,
) -> anyhow::Result<(String, Vec<Error>)> {
    match Config::from_file(config)? {
        Config::Teardown(teardown) => super::write_template(&teardown, files, given.into(), render),
        Config::Janitor(_) => {
            anyhow::bail!("{}: a chart's config is a Teardown, and this is a ReleaseJanitor", config.name)
        }
    }
}

/// Replaces these hooks, or says why that does not give the same chart.
fn change(
    chart: &Chart<'_>,
    given: Overrides<'_>,
    helpers: &Helpers<'_>,
    hooks: &[Pair<'_>],
) -> Result<Adoption, String> {
    if hooks.is_empty() {
        return Ok(Adoption::default());
    }
    let (found, translations): (Vec<&Found<'_>>, Vec<&Translation>) = hooks.iter().copied().unzip();
    let (config, mut notes) = config::write(chart.files, given, &translations).map_err(|error| error.message)?;
    let removal = Removal::new(chart, &found).map_err(|error| error.message)?;
    let old_text = |path| chart.files.files.get(path).and_then(|file| yaml::decode(path, file.bytes.to_vec()).ok());
    let encoded = |path, text: &str| old_text(path).map_or_else(|| text.into(), |(_, encoding)| encoding.encode(text));
    let mut changes = vec![(CONFIG_PATH.to_owned(), Some(encoded(CONFIG_PATH, &config)))];
    let definitions = helpers.definitions(&config);
    if !definitions.is_empty() {
        let start = old_text(HELPERS_PATH)
            .map_or_else(|| format!("{{{{/* Helpers that {CONFIG_PATH} includes. */}}}}\n"), |(text, _)| text);
        let text = format!("{start}{}", definitions.replace('\n', yaml::newline_of(&start)));
        changes.push((HELPERS_PATH.to_owned(), Some(encoded(HELPERS_PATH, &text))));
    }
    for (position, text) in removal.texts(chart) {
        let template = &chart.templates[position];
        changes.push((template.path.clone(), text.map(|text| template.encoding.encode(&text))));
    }
    let mut files = chart.files.clone();
    for (path, bytes) in &changes {
        match bytes {
            Some(bytes) => files.set(path, bytes),
            None => files.remove(path),
        }
    }
    let shown =
        chart.files.files.get("Chart.yaml").map_or(String::new(), |file| file.shown.replace("Chart.yaml", CONFIG_PATH));
    let config = Tree::parse(&shown, config).map_err(|error| error.message)?;
    let refused = |error: anyhow::Error| {
        format!(
            "its steps would be refused: {}",
            error.downcast_ref::<Error>().map_or_else(|| rendering::cause(&error), |own| own.message.clone())
        )
    };
    let (template, mut warnings) = template_for(&config, &files, given, chart.render).map_err(refused)?;
    files.set(TEMPLATE_PATH, template.as_bytes());
    check::compare(chart, &files, &removal, &translations)?;
    warnings.extend(findings_about(&config, &template, &files, chart));
    // The old hooks go last, so that a chart that is cut off in between has too many hooks, and not too few.
    changes.insert(
        changes.iter().take_while(|(path, _)| [CONFIG_PATH, HELPERS_PATH].contains(&path.as_str())).count(),
        (TEMPLATE_PATH.to_owned(), Some(template.into_bytes())),
    );

    let is_a_hook = |origin| found.iter().any(|hook| hook.origin == origin);
    let others: Vec<&str> =
        removal.removed.iter().filter(|(origin, _)| !is_a_hook(**origin)).map(|(_, title)| title.as_str()).collect();
    notes.extend(
        (!others.is_empty()).then(|| format!("removed, since only those hooks used them: {}", others.join(", "))),
    );
    notes.extend(removal.trimmed.values().map(|(title, _)| format!("{title} stays for its other events")));
    let adopted = |(hook, translation): &Pair<'_>| {
        let events = translation.events.iter().map(|event| event.name()).collect::<Vec<_>>().join(" and ");
        let summary =
            format!("{} becomes {} at {events}", hook.title(), crate::words::count(translation.steps.len(), "step"));
        Adopted {
            summary: chart.templates[hook.origin.template].error(hook.offset, summary),
            differences: translation.differences.clone(),
        }
    };
    Ok(Adoption { changes, adopted: hooks.iter().map(adopted).collect(), staying: Vec::new(), notes, warnings })
}

/// What the linter says of the generated hooks, as `chart` would.
fn findings_about(config: &Tree, template: &str, files: &Files, chart: &Chart<'_>) -> Vec<Error> {
    let Ok(Config::Teardown(teardown)) = Config::from_file(config) else { return Vec::new() };
    let warning = |finding: &Finding<'_>| {
        Error::in_file(&config.name, format!("{}; {} ({})", finding.message, finding.help, finding.rule.name))
    };
    super::lint_template(&teardown, template, files, chart.install, chart.render, warning).unwrap_or_default()
}
