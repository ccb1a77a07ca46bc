//! A kpt package's `.krmignore`, which has the form of a `.gitignore`.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use yaml::error::{Error, Result};

pub struct KrmIgnore(Gitignore);

impl KrmIgnore {
    pub fn parse(file: &str, text: &str) -> Result<Self> {
        let mut builder = GitignoreBuilder::new(".");
        builder.allow_unclosed_class(false);
        for (index, line) in text.lines().enumerate() {
            for pattern in line.split('\r') {
                builder
                    .add_line(None, pattern)
                    .map_err(|fault| Error::at_line(file, index + 1, format!("not a valid pattern: {fault}")))?;
            }
        }
        builder.build().map(Self).map_err(|fault| Error::in_file(file, fault.to_string()))
    }

    /// `file` is a path within the package. As in git, a `!` pattern cannot bring back a file in an ignored folder.
    pub fn ignores(&self, file: &Path) -> bool {
        let mut paths = file.ancestors().filter(|path| !path.as_os_str().is_empty());
        paths.any(|path| self.0.matched(path, path != file).is_ignore())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_as_git_does() {
        let list =
            KrmIgnore::parse("list", "# a.yaml\r\nexamples/\r\n/top.yaml\r\n*.json\r!real.json\r\ndocs/*.yaml\r\n")
                .unwrap();
        for path in ["examples/real.json", "a/examples/b.yaml", "top.yaml", "a/b.json", "docs/a.yaml"] {
            assert!(list.ignores(Path::new(path)), "{path}");
        }
        for path in ["a.yaml", "examples", "a/top.yaml", "a/real.json", "docs/a/b.yaml", "a/docs/b.yaml"] {
            assert!(!list.ignores(Path::new(path)), "{path}");
        }
        assert_eq!(KrmIgnore::parse("list", "\n[").err().and_then(|error| error.line), Some(2));
    }

    #[test]
    fn two_stars_within_a_name_match_as_one_does() {
        let list = KrmIgnore::parse("list", "**.draft.yaml\n").unwrap();
        assert!(list.ignores(Path::new("a.draft.yaml")) && list.ignores(Path::new("b/a.draft.yaml")));
        assert!(!list.ignores(Path::new("a.yaml")));
    }
}
