//! The README's first screen, and the links between the pages.

use std::{
    fs,
    path::{Path, PathBuf},
};

use snapbox::Assert;

use crate::support::{BINARY, Run, command, repository};

/// The Markdown files at the top of the repository and in the folders of docs/.
pub fn pages() -> Vec<PathBuf> {
    let entries = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let in_docs = entries(repository("docs")).filter(|path| path.is_dir()).flat_map(entries);
    let files = entries(repository("")).chain(in_docs);
    files.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

fn first_block<'t>(page: &'t str, language: &str) -> &'t str {
    page.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
}

/// A page without its code blocks, in which a comment would look like a heading.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

fn anchors(page: &Path) -> Vec<String> {
    let text = prose(page).to_lowercase();
    let headings = text.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches(['#', ' ']));
    headings.map(|line| line.replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-', "")).collect()
}

#[test]
fn the_first_command_prints_the_plan_that_is_shown_for_the_config_that_is_shown() {
    let readme = fs::read_to_string(repository("README.md")).unwrap();
    let line = first_block(&readme, "sh").lines().find_map(|line| line.strip_prefix("krm-teardown ")).unwrap();
    let words: Vec<&str> = line.split_whitespace().take_while(|word| *word != "#").collect();
    let plan = command(BINARY).args(&words).current_dir(repository("")).run().ok();
    Assert::new().eq(plan, first_block(&readme, "console"));
    let config = fs::read_to_string(repository(words[1]).join("teardown.yaml")).unwrap();
    assert_eq!(config, first_block(&readme, "yaml"));
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for page in pages() {
        let text = prose(&page);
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

#[test]
fn the_readme_links_to_every_page() {
    let readme = prose(&repository("README.md"));
    for page in pages() {
        let path = page.strip_prefix(repository("")).unwrap().to_str().unwrap();
        assert!(path == "README.md" || readme.contains(&format!("]({path})")), "{path}");
    }
}
