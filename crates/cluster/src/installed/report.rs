//! A forecast as text and as JSON.

use serde_json::{Value, json};
use yaml::words::{count, one_line};

use super::{
    forecast::{Deletion, Forecast},
    release::Release,
    simulation::Deleter,
    tree::DeletionTree,
};
use crate::{
    model::Edge,
    report::{Entry, Report, caveat, section, unlisted_as_json, unlisted_section},
};

impl Deleter {
    /// As in "deleted by Helm".
    fn in_words(&self) -> String {
        match self {
            Self::Hook(event, hook) => format!("by the {} hook {hook}", event.name()),
            Self::HookPolicy(event) => format!("by Helm, to make way for the {} hooks", event.name()),
            Self::Helm => "by Helm".to_owned(),
            Self::End => "last, with the release's record".to_owned(),
        }
    }
}

impl Forecast {
    pub fn report(&self, release: &Release<'_>) -> Report {
        let has_findings = self.lost().next().is_some() || !self.unseen.is_empty() || !self.blocked.is_empty();
        Report { has_findings, text: self.to_text(release), json: self.to_json(release) }
    }

    fn to_text(&self, release: &Release<'_>) -> String {
        let (name, record) = (&release.name, release.record);
        let title = format!("Release {name}: {}, revision {}, {}", record.chart(), record.revision, record.info.status);
        let mut text = one_line(&title) + "\n";
        if let Some(owner) = &self.flux_owner {
            text += &one_line(&format!("Flux manages it. This is what deleting {owner} would do."));
            text += "\n";
        }
        text += "\n";
        let tree = DeletionTree::new(self);
        let roots: Vec<usize> = (0..self.deletions.len()).filter(|it| self.deletions[*it].cause.is_none()).collect();
        for roots in roots.chunk_by(|a, b| self.deletions[*a].deleter == self.deletions[*b].deleter) {
            section(&mut text, &format!("Deleted {}", self.deletions[roots[0]].deleter.in_words()), tree.lines(roots));
        }
        let sections = [
            ("Left", &self.left),
            ("Blocked", &self.blocked),
            ("Hooks that could not be read in full, and may delete more", &self.unread),
            ("May take objects along that could not be listed", &self.unseen),
        ];
        for (heading, entries) in sections {
            section(&mut text, heading, entries.iter().map(Entry::line));
        }
        unlisted_section(&mut text, &self.snapshot);
        text + &self.summary() + "\n"
    }

    fn summary(&self) -> String {
        let lost = self.lost().count();
        let with_data = self.deletions.iter().filter(|it| kube::holds_data(&self.object(it).key.kind)).count();
        let (all, left, blocked) = (count(self.deletions.len(), "object"), self.left.len(), self.blocked.len());
        let caveat = caveat(&[(self.unread.len(), "hook"), (self.snapshot.unlisted.len(), "type")]);
        format!("{all} would go, {with_data} with data. {lost} lost, {left} left, {blocked} blocked.{caveat}")
    }

    fn entry(&self, deletion: &Deletion) -> Value {
        let parent = deletion.cause.map(|(edge, parent)| (edge, &self.object(&self.deletions[parent]).key));
        let mut reason = match parent {
            None => format!("deleted {}", deletion.deleter.in_words()),
            Some((Edge::Owner, parent)) => format!("owned by {parent}"),
            Some((Edge::Volume, parent)) => format!("the volume of {parent}, with the reclaim policy Delete"),
            Some((Edge::Companion, parent)) => format!("goes with {parent}"),
            Some((Edge::Definition, parent)) => format!("defined by {parent}"),
            Some((Edge::Namespace, parent)) => format!("in {parent}"),
        };
        if let Some(loss) = &deletion.loss {
            reason += &format!("; {loss}");
        }
        let mut entry = Entry::new(&self.object(deletion).key, reason).to_json();
        entry["goesWith"] = json!(parent.map(|(_, parent)| parent.to_json()));
        entry
    }

    fn to_json(&self, release: &Release<'_>) -> Value {
        let deletions = |are_lost: bool| -> Value {
            self.deletions.iter().filter(|it| it.loss.is_some() == are_lost).map(|it| self.entry(it)).collect()
        };
        let entries = |entries: &[Entry]| -> Value { entries.iter().map(Entry::to_json).collect() };
        json!({
            "release": release.name.name,
            "namespace": release.name.namespace,
            "revision": release.record.revision,
            "deleted": deletions(false),
            "lost": deletions(true),
            "left": entries(&self.left),
            "blocked": entries(&self.blocked),
            "unread": entries(&self.unread),
            "unseen": entries(&self.unseen),
            "unlisted": unlisted_as_json(&self.snapshot.unlisted),
        })
    }
}
