//! Replaces translated hooks in a copy of the chart, and checks the result.

use kube::helm::Event;
use lint::Finding;
use spec::config::Overrides;
use yaml::{Tree, error::Error, words};

use super::{
    adoption::{Adopted, Adoption, FileChange},
    check, config,
    discovery::HandWrittenHook,
    helpers::{HELPERS_PATH, Helpers},
    hook::Translation,
    removal::Removal,
    rendering::{self, RenderableChart},
};
use crate::{CONFIG_PATH, Files, Render, config_faults::teardown_in, generated::generate};

/// Replaces `hooks` with steps. The error says how the changed chart would differ from the original.
///
/// `stored` is the chart as it is on disk. In `chart`, the generated files have been brought up to date.
pub fn replace(
    chart: &RenderableChart<'_>,
    stored: &Files,
    given: Overrides<'_>,
    helpers: &Helpers<'_>,
    found: &[HandWrittenHook<'_>],
    hooks: &[&Translation<'_>],
) -> Result<Adoption, String> {
    if hooks.is_empty() {
        return Ok(Adoption::default());
    }
    let (config, mut notes) = config::write(chart.files, given, hooks).map_err(|error| error.message)?;
    let removal = Removal::new(chart, found, &hooks.iter().map(|own| own.hook).collect::<Vec<_>>())
        .map_err(|error| error.message)?;
    let new_files = config_and_helpers(chart.files, &config, &helpers.definitions(&config));
    let old_files: Vec<FileChange> =
        (removal.texts(chart).into_iter().map(|(position, text)| (&chart.templates[position], text)))
            .map(|(template, text)| (template.path.clone(), text.map(|text| template.encoding.encode(&text))))
            .collect();
    let files = with_changes(chart.files, new_files.iter().chain(&old_files));

    let shown =
        chart.files.files.get("Chart.yaml").map_or(String::new(), |file| file.shown.replace("Chart.yaml", CONFIG_PATH));
    let config = Tree::parse(&shown, config).map_err(|error| error.message)?;
    let teardown = teardown_in(&config).map_err(|error| refused(error.into()))?;
    let (generated, mut warnings) = generate(&teardown, &files, chart.install, chart.render).map_err(refused)?;
    check::compare(chart, &generated.added_to(&files), &removal, hooks)?;
    let warning = |finding: &Finding<'_>| {
        Error::in_file(&shown, format!("{}; {} ({})", finding.message, finding.help, finding.rule.name))
    };
    warnings.extend(generated.lint(&teardown, &files, chart.install, chart.render, warning).map_err(refused)?);

    let templates = generated.outdated(stored, false).map_err(refused)?;
    let templates = templates.into_iter().map(|file| (file.path, file.new.map(String::into_bytes))).collect();
    notes.extend(about_other_objects(&removal, hooks));
    warnings.extend(hooks.iter().flat_map(|own| own.warnings.iter().map(|warning| own.hook.error(warning))));
    // Each file comes after those that it needs, and the old hooks go last. So if the process is killed, the chart still
    // renders, and has too many hooks and not too few.
    let changes = [new_files, templates, old_files].concat();
    Ok(Adoption {
        changes,
        adopted: hooks.iter().map(|own| adopted(own)).collect(),
        removed: hooks.iter().map(|own| own.hook.title.clone()).chain(removal.removed.into_values()).collect(),
        staying: Vec::new(),
        notes,
        warnings,
    })
}

/// Regenerates the template, so that the result is compared with the current config even if the template was stale.
pub fn with_current_template(files: &Files, given: Overrides<'_>, render: Render<'_>) -> anyhow::Result<Files> {
    let Some(config) = files.parsed(CONFIG_PATH).transpose()? else { return Ok(files.clone()) };
    let (generated, _) = generate(&*teardown_in(&config)?, files, given.into(), render)?;
    Ok(generated.added_to(files))
}

fn refused(error: anyhow::Error) -> String {
    let cause = error.downcast_ref::<Error>().map_or_else(|| rendering::cause(&error), |own| own.message.clone());
    format!("its steps would be refused: {cause}")
}

/// A file that exists keeps its encoding and its line ends.
fn config_and_helpers(files: &Files, config: &str, definitions: &str) -> Vec<FileChange> {
    let old = |path| files.files.get(path).and_then(|file| yaml::decode(path, file.bytes.to_vec()).ok());
    let (_, encoding) = old(CONFIG_PATH).unwrap_or_default();
    let mut changes = vec![(CONFIG_PATH.to_owned(), Some(encoding.encode(config)))];
    if !definitions.is_empty() {
        let header = format!("{{{{/* Helpers that {CONFIG_PATH} includes. */}}}}\n");
        let start = files.files.get(HELPERS_PATH).map_or(header.as_bytes(), |file| &file.bytes);
        let definitions = definitions.replace('\n', yaml::newline_of(&yaml::decode_lossy(start)));
        let bytes = match old(HELPERS_PATH) {
            Some((text, encoding)) => encoding.encode(&(text + &definitions)),
            // The file is new, or is in an encoding such as Latin-1, which Helm accepts. Its bytes stay as they are.
            None => [start, definitions.as_bytes()].concat(),
        };
        changes.insert(0, (HELPERS_PATH.to_owned(), Some(bytes)));
    }
    changes
}

fn with_changes<'c>(files: &Files, changes: impl Iterator<Item = &'c FileChange>) -> Files {
    let mut files = files.clone();
    for (path, bytes) in changes {
        match bytes {
            Some(bytes) => files.set(path, bytes),
            None => files.remove(path),
        }
    }
    files
}

fn about_other_objects(removal: &Removal, hooks: &[&Translation<'_>]) -> Vec<String> {
    let others = removal.removed.iter().filter(|(source, _)| hooks.iter().all(|own| own.hook.source != **source));
    let lists: [(&str, Vec<&str>); 3] = [
        ("removed, since only those hooks used them", others.map(|(_, title)| title.as_str()).collect()),
        ("left for their other events", removal.trimmed.values().map(|(title, _)| title.as_str()).collect()),
        (
            "left, since other templates may use them; remove them if not",
            removal.in_doubt.values().map(String::as_str).collect(),
        ),
    ];
    lists
        .iter()
        .filter(|(_, titles)| !titles.is_empty())
        .map(|(why, titles)| format!("{why}: {}", titles.join(", ")))
        .collect()
}

fn adopted(translation: &Translation<'_>) -> Adopted {
    let (hook, steps) = (translation.hook, words::count(translation.steps.len(), "step"));
    let events = Event::BOTH.into_iter().filter(|event| translation.steps_at(*event).next().is_some());
    let events = events.map(Event::name).collect::<Vec<_>>().join(" and ");
    Adopted {
        summary: hook.error(format!("{} becomes {steps} at {events}", hook.title)),
        differences: translation.differences.clone(),
    }
}
