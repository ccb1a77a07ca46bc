//! A chart's `.helmignore`.
//!
//! Mirrors <https://github.com/helm/helm/blob/v4.2.0/pkg/ignore/rules.go>.

use glob::{MatchOptions, Pattern};

pub const HELMIGNORE: &str = ".helmignore";

/// Helm adds this rule to every chart's `.helmignore`.
const DEFAULT: &str = "templates/.?*";

struct IgnoreRule {
    pattern: Pattern,
    is_for_whole_path: bool,
    only_for_folders: bool,
}

pub struct HelmIgnore {
    rules: Vec<IgnoreRule>,
    /// False if the file has lines that only Helm can apply: negations, escapes, and patterns that Helm refuses.
    pub is_understood: bool,
}

impl HelmIgnore {
    pub fn parse(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).chain([DEFAULT]);
        let mut list = Self { rules: Vec::new(), is_understood: true };
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            match IgnoreRule::parse(line) {
                Some(rule) => list.rules.push(rule),
                None => list.is_understood = false,
            }
            // A negation may bring back files that the lines above it hide.
            if line.starts_with('!') {
                list.rules.clear();
            }
        }
        list
    }

    /// Whether a rule matches exactly this path within the chart.
    pub fn names(&self, path: &str, is_folder: bool) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let name = path.rsplit('/').next().unwrap_or(path);
        let mut rules = self.rules.iter().filter(|rule| is_folder || !rule.only_for_folders);
        rules.any(|rule| rule.pattern.matches_with(if rule.is_for_whole_path { path } else { name }, options))
    }

    /// Whether a rule matches this file, or a folder that contains the file.
    pub fn hides(&self, file: &str) -> bool {
        self.names(file, false) || file.match_indices('/').any(|(end, _)| self.names(&file[..end], true))
    }
}

impl IgnoreRule {
    fn parse(line: &str) -> Option<Self> {
        if line.starts_with('!') || ["**", "\\", "[!"].iter().any(|sign| line.contains(sign)) {
            return None;
        }
        let written = line.strip_suffix('/').unwrap_or(line);
        Some(Self {
            pattern: Pattern::new(&written.strip_prefix('/').unwrap_or(written).replace("[^", "[!")).ok()?,
            is_for_whole_path: written.contains('/'),
            only_for_folders: line.ends_with('/'),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_as_helm_does() {
        let list =
            HelmIgnore::parse("\u{feff}*.md\r\n# a\r\n/top\r\nnode_modules/\r\nci/*.yaml\r\nv[^1]\r\n".as_bytes());
        for file in ["a/b.md", "top/a", "a/node_modules/b", "ci/a.yaml", "v2", "templates/.a", "templates/.a/b"] {
            assert!(list.hides(file), "{file}");
        }
        for file in ["a", "a/top", "node_modules", "a/ci/a.yaml", "ci/a/b.yaml", "v1", ".a/b", "templates/a/.b"] {
            assert!(!list.hides(file), "{file}");
        }
        assert!(list.is_understood && !HelmIgnore::parse(b"**/a").is_understood);
    }
}
