//! A recipe of docs/guide/recipes.md, with a local chart for the registry's, and the test's namespace for `tenant-a`.

use std::fs;

use serde_json::Value;

use super::{Scenario, eventually, stateful_set};
use crate::support::{Ran, Run, documents, repository};

const REGISTRY: &str = "oci://registry.example.com/charts";

pub struct Recipe<'s> {
    s: &'s Scenario,
    /// The page's introduction, and the recipe's section.
    text: String,
}

impl<'s> Recipe<'s> {
    /// Writes the files that the section under `heading` shows, and the chart `shop`, which has a StatefulSet.
    pub fn prepare(s: &'s Scenario, heading: &str) -> Self {
        let page = fs::read_to_string(repository("docs/guide/recipes.md")).unwrap();
        let sections: Vec<&str> = page.split("\n## ").collect();
        let own = sections.iter().find(|section| section.lines().next() == Some(heading)).unwrap();
        let text = [sections[0], own]
            .concat()
            .replace(&format!("{REGISTRY}/shop"), "./shop")
            .replace(REGISTRY, "file://../shop")
            .replace("tenant-a", &s.namespace);
        let recipe = Self { s, text };
        for block in recipe.blocks("yaml") {
            let (name, content) = block.strip_prefix("# ").unwrap().split_once('\n').unwrap();
            s.folder.write(name, content);
        }
        let name = "{{ .Values.fullnameOverride | default .Release.Name }}";
        let template = stateful_set("{{ .Release.Name }}").replacen("{{ .Release.Name }}", name, 1);
        s.folder.chart("shop", &template).copy(&repository("packaging"), "packaging");
        recipe
    }

    fn blocks(&self, language: &str) -> Vec<&str> {
        let start = format!("```{language}\n");
        self.text.split(&start).skip(1).map(|rest| rest.split_once("```").unwrap().0).collect()
    }

    /// Runs the section's `sh` blocks.
    #[track_caller]
    pub fn follow(&self) -> Ran {
        let script = self.blocks("sh").concat();
        assert!(!script.is_empty() && !script.contains("://"), "{script}");
        self.shell(&script).exits(0)
    }

    /// Helm's plugins are the test's own.
    pub fn shell(&self, script: &str) -> Ran {
        self.s.shell(&format!("set -e\n{script}")).env("HELM_DATA_HOME", self.s.folder.path("helm-data")).run()
    }

    pub fn manifest(&self, file: &str) -> Value {
        documents(&self.s.folder.read(file)).remove(0)
    }

    /// Waits until the StatefulSet's two claims exist.
    pub fn await_claims(&self) {
        eventually("the StatefulSet has its claims", || {
            self.s.find("pvc -l app.kubernetes.io/instance=demo").len() == 2
        });
    }

    #[track_caller]
    pub fn assert_torn_down(&self, log: &str) {
        assert!(log.contains("Teardown complete"), "{log}");
        assert_eq!(self.s.find("statefulsets,pvc"), [""; 0], "{log}");
        assert_eq!(self.s.bindings(), [""; 0], "{log}");
    }
}
