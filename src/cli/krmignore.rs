//! A kpt package's `.krmignore`, which has the form of a `.gitignore`. The crate `ignore` would add 220 kB to the
//! compressed wasm module.

use std::path::Path;

use glob::{MatchOptions, Pattern};
use yaml::error::{Error, Result};

struct Rule {
    pattern: Pattern,
    is_exception: bool,
    only_for_folders: bool,
}

pub struct IgnoreList(Vec<Rule>);

impl IgnoreList {
    pub fn parse(file: &str, text: &str) -> Result<Self> {
        let rule = |(index, line): (usize, &str)| {
            let written = line.strip_prefix('!').unwrap_or(line).trim_end_matches('/');
            let depth = if written.contains('/') { "" } else { "**/" };
            let pattern = Pattern::new(&format!("{depth}{}", written.trim_start_matches('/')))
                .map_err(|fault| Error::at_line(file, index + 1, format!("not a valid pattern: {}", fault.msg)))?;
            Ok(Rule { pattern, is_exception: line.starts_with('!'), only_for_folders: line.ends_with('/') })
        };
        let lines =
            text.lines().enumerate().flat_map(|(index, line)| line.split('\r').map(move |part| (index, part.trim())));
        let lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        lines.map(rule).collect::<Result<_>>().map(Self)
    }

    /// `file` is a path within the package. No exception reaches into a folder that is ignored.
    pub fn has(&self, file: &Path) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        file.ancestors().filter(|path| !path.as_os_str().is_empty()).any(|path| {
            let applies = |rule: &&Rule| {
                (path != file || !rule.only_for_folders) && rule.pattern.matches_path_with(path, options)
            };
            self.0.iter().rfind(applies).is_some_and(|rule| !rule.is_exception)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_as_git_does() {
        let list =
            IgnoreList::parse("list", "# a.yaml\r\nexamples/\r\n/top.yaml\r\n*.json\r!real.json\r\ndocs/*.yaml\r\n")
                .unwrap();
        for path in ["examples/real.json", "a/examples/b.yaml", "top.yaml", "a/b.json", "docs/a.yaml"] {
            assert!(list.has(Path::new(path)), "{path}");
        }
        for path in ["a.yaml", "examples", "a/top.yaml", "a/real.json", "docs/a/b.yaml", "a/docs/b.yaml"] {
            assert!(!list.has(Path::new(path)), "{path}");
        }
        assert_eq!(IgnoreList::parse("list", "\n[").err().and_then(|error| error.line), Some(2));
    }
}
