//! The README's first screen, and the links between the pages.

use std::{fs, path::PathBuf};

use crate::support::{BINARY, Run, command, repository};

fn first_block<'t>(page: &'t str, language: &str) -> &'t str {
    page.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
}

/// The hash that ends a Job's name changes with every edit of the runtime.
fn without_job_hashes(plan: &str) -> String {
    let line = |line: &str| match line.split_once("-delete-").filter(|_| line.contains(" Job ")) {
        Some((start, rest)) => format!("{start}-delete-{}\n", &rest[8..]),
        None => format!("{line}\n"),
    };
    plan.lines().map(line).collect()
}

#[test]
fn the_first_command_prints_the_plan_that_is_shown_for_the_config_that_is_shown() {
    let readme = fs::read_to_string(repository("README.md")).unwrap();
    let words: Vec<&str> =
        first_block(&readme, "sh").strip_prefix("cargo run -q -- ").unwrap().split_whitespace().collect();
    let plan = command(BINARY).args(&words).current_dir(repository("")).run().ok();
    assert_eq!(without_job_hashes(&plan), without_job_hashes(first_block(&readme, "text")));
    assert_eq!(fs::read_to_string(repository(words[1]).join("teardown.yaml")).unwrap(), first_block(&readme, "yaml"));
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let in_folder = |name| fs::read_dir(repository(name)).unwrap().map(|entry| entry.unwrap().path());
    let pages = in_folder("docs").chain(in_folder("docs/walkthroughs")).chain([repository("README.md")]);
    let anchors = |path: &PathBuf| -> Vec<String> {
        let text = fs::read_to_string(path).unwrap().to_lowercase();
        let headings =
            text.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches(['#', ' ']));
        headings.map(|line| line.replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-', "")).collect()
    };
    for page in pages.filter(|path| path.is_file()) {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https:")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(
                target.exists() && (anchor.is_empty() || anchors(&target).contains(&anchor.to_owned())),
                "{page:?}: {link}"
            );
        }
    }
}
