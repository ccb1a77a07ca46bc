//! The rules' cases: a correct hook, changed a little.

use spec::config::{Config, Overrides, release, teardown::AppliedBy};
use yaml::{Tree, edit};

use crate::{
    Safety, Settings, lint,
    repair::{ManifestFiles, repair},
};

const CORRECT: &str = include_str!("correct_hook.yaml");
const SCRIPT: &str = "kubectl delete configmap state --ignore-not-found --timeout=60s";

pub const DEPLOYMENT: &str =
    "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  template:\n    spec:\n      ";

#[derive(Clone)]
pub struct Case {
    pub text: String,
    pub settings: Settings<'static>,
}

pub fn hook() -> Case {
    Case { text: CORRECT.to_owned(), settings: Settings { applied_by: Some(AppliedBy::Helm), ..Settings::default() } }
}

/// The hooks that this config generates.
pub fn generated(config: &str) -> Case {
    let tree = Tree::parse("teardown.yaml", config.to_owned()).unwrap();
    let Config::Teardown(config) = Config::from_file(&tree).unwrap() else { panic!("not a Teardown") };
    let variables = release::variables(&config, Overrides::default(), &[]).unwrap();
    Case { text: edit::documents(&generate::for_manifests(&config, variables, &[]).unwrap().0, false), ..hook() }
}

/// The correct hook, with another script.
pub fn script(script: &str) -> Case {
    hook().with(SCRIPT, &script.replace('\n', "\n          "))
}

/// Like [`script`], for a script that may need bash.
pub fn bash_script(text: &str) -> Case {
    script(text).with("/bin/sh", "bash").with("clastix/kubectl", "alpine/k8s")
}

/// The correct hook, in another image.
pub fn in_image(image: &str) -> Case {
    hook().with("docker.io/clastix/kubectl:v1.36", image)
}

impl Case {
    #[track_caller]
    pub fn with(mut self, old: &str, new: &str) -> Self {
        assert!(self.text.contains(old), "{old:?} is not in:\n{}", self.text);
        self.text = self.text.replace(old, new);
        self
    }

    /// Changes only the object of this kind.
    #[track_caller]
    pub fn on(mut self, kind: &str, old: &str, new: &str) -> Self {
        let start = self.text.find(&format!("\nkind: {kind}\n")).unwrap();
        let end = self.text[start..].find("\n---").map_or(self.text.len(), |end| start + end + 1);
        assert!(self.text[start..end].contains(old), "{old:?} is not in the {kind}");
        let changed = self.text[start..end].replace(old, new);
        self.text.replace_range(start..end, &changed);
        self
    }

    /// Makes the object of this kind an ordinary one.
    pub fn ordinary(self, kind: &str) -> Self {
        self.on(kind, "helm.sh/", "example.com/")
    }

    /// Adds lines to the pod's spec.
    pub fn pod(self, lines: &str) -> Self {
        self.with("      restartPolicy:", &format!("      {}\n      restartPolicy:", lines.replace('\n', "\n      ")))
    }

    /// Replaces the container's `command`.
    pub fn container(self, lines: &str) -> Self {
        let start = self.text.find("command:").unwrap();
        Self { text: format!("{}{}\n", &self.text[..start], lines.replace('\n', "\n        ")), ..self }
    }

    pub fn plus(self, document: &str) -> Self {
        Self { text: format!("{document}\n---\n{}", self.text), ..self }
    }

    pub fn under(mut self, applied_by: Option<AppliedBy>) -> Self {
        self.settings.applied_by = applied_by;
        self
    }

    /// For a case that needs a CRD or a Namespace, and is about another rule.
    pub fn allowing_cascades(mut self) -> Self {
        self.settings.levels = &[("cascade-delete", None)];
        self
    }

    pub fn release(mut self, name: &'static str) -> Self {
        self.settings.release = Some(name);
        self
    }

    pub fn namespace(mut self, name: &'static str) -> Self {
        self.settings.namespace = Some(name);
        self
    }

    /// `rule:severity` for every finding.
    pub fn verdicts(&self) -> Vec<String> {
        let tree = self.tree();
        let findings = lint(&kube::objects(&tree).unwrap(), self.settings).findings;
        findings.iter().map(|finding| format!("{}:{}", finding.rule.name, finding.severity)).collect()
    }

    fn tree(&self) -> [Tree; 1] {
        [Tree::parse("case.yaml", self.text.clone()).unwrap()]
    }

    /// `expected` has `rule:severity` for every finding, with spaces between them.
    #[track_caller]
    pub fn finds(self, expected: &str) -> Self {
        let tree = self.tree();
        let findings = lint(&kube::objects(&tree).unwrap(), self.settings).findings;
        let messages: Vec<&String> = findings.iter().map(|finding| &finding.message).collect();
        assert_eq!(self.verdicts().join(" "), expected, "{messages:#?}\n{}", self.text);
        assert!(findings.iter().all(|finding| !finding.help.is_empty()));
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let tree = self.tree();
        let findings = lint(&kube::objects(&tree).unwrap(), self.settings).findings;
        let said: Vec<String> = findings
            .iter()
            .map(|it| format!("{} at `{}`: {}", it.message, &self.text[it.primary.place.span()], it.help))
            .collect();
        assert!(said.concat().contains(words), "{said:#?}");
        self
    }

    fn fixed(&self, safety: Safety) -> Self {
        let trees = self.tree();
        let repaired =
            repair(ManifestFiles::new(&trees, |_| true), self.settings, Some(safety), |_, _, _| ()).unwrap().repaired;
        Self { text: repaired.map_or_else(|| self.text.clone(), |mut trees| trees.remove(0).text), ..self.clone() }
    }

    /// Checks that fixes of exactly this safety leave `text` in the file.
    #[track_caller]
    pub fn fixes_to(self, safety: Safety, text: &str) -> Self {
        let fixed = self.fixed(safety);
        assert!(fixed.text.contains(text) && fixed.text != self.text, "{text:?} is not in:\n{}", fixed.text);
        assert!(safety == Safety::Safe || self.fixed(Safety::Safe).text != fixed.text);
        fixed
    }

    #[track_caller]
    pub fn has_no_fix(self) {
        assert_eq!(self.fixed(Safety::Unsafe).text, self.text);
    }
}

#[test]
fn the_correct_hook_has_no_finding() {
    hook().finds("").with("pre-delete", "post-delete").finds("");
}
