//! The `adopt` command.

use std::path::Path;

use anyhow::{Context, Result, bail};
use chart::{
    CONFIG_PATH, Files, Install,
    adopt::{self, Adoption, UnadoptedHook},
    config_faults,
    template_checks::check_has_room,
};
use spec::{config::release, draft};
use yaml::{
    error::Error,
    words::{count, one_line, shown_command},
};

use crate::cli::{
    args, diff,
    helm::Helm,
    host::Host,
    inputs, output,
    setup::ChartSetup,
    unit_tests,
    writer::{self, FileChange},
};

pub fn run(arguments: &args::AdoptArgs, host: &dyn Host) -> Result<u8> {
    let (folder, shown) = (&arguments.folder, inputs::shown(&arguments.folder));
    if !inputs::is_folder(host, folder)? {
        bail!("{shown}: not a chart's folder");
    }
    let setup = ChartSetup::find(host, folder, &arguments.release, &arguments.values)?;
    let files = setup.read_chart(host, folder)?;
    let config = files.parsed(CONFIG_PATH).transpose()?;
    let config = config.as_ref().map(config_faults::teardown_in).transpose()?;
    config.as_deref().map(release::check_literals).transpose()?;
    let given = setup.names(config.as_deref());
    check_has_room(&files, &shown)?;
    let helm = Helm { host, setup: &setup, shown: shown.clone() };
    let render = |files: &Files, install: Install<'_>| helm.render(files, install);
    let adoption = adopt::adopt(&files, given, &render)?;
    if arguments.diff {
        output::print(host, &patch(host, folder, &files, &adoption))?;
    } else {
        apply(host, folder, &files, &adoption)?;
    }
    let stale_tests = unit_tests::naming_changed_templates(host, folder, &files, &adoption);
    host.print_error(&report(&adoption, &stale_tests, folder, arguments.diff));
    Ok((!adoption.staying.is_empty()).into())
}

fn patch(host: &dyn Host, folder: &Path, files: &Files, adoption: &Adoption) -> String {
    let text = |bytes: &[u8]| yaml::decode("", bytes.to_vec()).map(|(text, _)| text).unwrap_or_default();
    let one = |(path, new): &(String, Option<Vec<u8>>)| {
        let (old, new) = (files.files.get(path).map(|file| text(&file.bytes)), new.as_deref().map(text));
        diff::of_file(&inputs::shown(&folder.join(path)), old.as_deref(), new.as_deref(), host)
    };
    adoption.changes.iter().map(one).collect()
}

pub fn check_stays_inside(host: &dyn Host, folder: &Path, adoption: &Adoption) -> Result<()> {
    let own = host.canonical(folder).with_context(|| format!("{}: cannot read it", inputs::shown(folder)))?;
    for path in adoption.changes.iter().map(|(path, _)| folder.join(path)) {
        if host.canonical(&path).is_ok_and(|real| !real.starts_with(&own)) {
            bail!(
                "{}: a link to a file outside the chart, which others may use too; nothing was changed",
                inputs::shown(&path)
            );
        }
    }
    Ok(())
}

fn apply(host: &dyn Host, folder: &Path, files: &Files, adoption: &Adoption) -> Result<()> {
    check_stays_inside(host, folder, adoption)?;
    let changes = adoption.changes.iter().map(|(path, new)| FileChange::in_chart(folder, files, path, new.as_deref()));
    // What may be removed depends on every template.
    writer::write(host, &changes.chain(FileChange::unchanged_in_chart(folder, files)).collect::<Vec<_>>())
}

fn why_it_stays(hook: &UnadoptedHook, folder: &Path) -> Vec<String> {
    let mut lines = vec![format!("stays: {}, because of {}", hook.title, hook.reason)];
    let chart = shown_command(&[inputs::shown(folder)]);
    match hook.order.as_ref().and_then(|order| order.events.first()).filter(|_| !hook.understood.is_empty()) {
        Some(event) => {
            lines.push("  understood, with these values filled in and without any condition:".to_owned());
            lines.extend(draft::steps_to_yaml(*event, &hook.understood).lines().map(|line| format!("  {line}")));
            lines.push(format!(
                "  next: change that line and run `adopt` again; or check these steps, paste them into {CONFIG_PATH}, \
                 take their calls out of the hook, and run `krm-teardown chart {chart}`"
            ));
        }
        None => lines.push(format!(
            "  next: keep it. `krm-teardown lint {chart}` checks its rights and weights, and `krm-teardown verify \
             {chart} --context TEST` runs it, and proposes steps for what it leaves"
        )),
    }
    lines
}

fn report(adoption: &Adoption, stale_tests: &[Error], folder: &Path, is_diff: bool) -> String {
    let mut lines = Vec::new();
    let is_common = |note: &&String| {
        adoption.adopted.len() > 1 && adoption.adopted.iter().all(|hook| hook.differences.contains(note))
    };
    for hook in &adoption.adopted {
        lines.push(format!("adopted: {}", hook.summary));
        lines.extend(hook.differences.iter().filter(|note| !is_common(note)).map(|note| format!("  differs: {note}")));
    }
    let common = adoption.adopted.iter().take(1).flat_map(|hook| &hook.differences).filter(is_common);
    lines.extend(common.map(|note| format!("each differs: {note}")));
    lines.extend(adoption.notes.iter().map(|note| format!("note: {note}")));
    lines.extend(adoption.warnings.iter().map(|warning| format!("warning: {warning}")));
    lines.extend(stale_tests.iter().map(|warning| format!("warning: {warning}")));
    lines.extend(adoption.staying.iter().flat_map(|hook| why_it_stays(hook, folder)));
    for (path, bytes) in adoption.changes.iter().filter(|_| !is_diff) {
        lines.push(format!(
            "{} {}",
            if bytes.is_some() { "wrote" } else { "removed" },
            inputs::shown(&folder.join(path))
        ));
    }
    let shown = inputs::shown(folder);
    lines.push(match (adoption.adopted.len(), adoption.staying.len()) {
        (0, 0) => format!(
            "{shown} has no hand-written delete hook in its own templates, nor in a subchart that these values turn on"
        ),
        (adopted, staying) => {
            let next = if adopted == 0 || is_diff {
                String::new()
            } else {
                format!("; read {CONFIG_PATH}, and see `krm-teardown plan {shown}`")
            };
            format!(
                "{} {}adopted, {staying} left as written{next}",
                count(adopted, "hook"),
                if is_diff { "would be " } else { "" }
            )
        }
    });
    lines.iter().map(|line| one_line(line) + "\n").collect()
}
