//! The plan of a whole config, and of each of its Jobs.

use kube::{Duration, helm::Event};

use super::{
    guard::{Guard, Meant},
    selection::Spare,
    step::{Part, Step, Verb},
};
use crate::config::{Condition, Text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    /// One for each event that has steps, pre-delete first.
    pub jobs: Vec<JobPlan>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobPlan {
    pub event: Event,
    pub timeout: Duration,
    /// What the names of the Job, its RBAC and the marker ConfigMaps start with.
    pub name_prefix: Text,
    /// The release that the Job was generated for.
    pub release: Text,
    pub guards: Vec<Guard>,
    pub steps: Vec<Step>,
}

impl Plan {
    /// When there is any Job.
    pub fn when(&self) -> Condition {
        Condition::any(self.jobs.iter().map(JobPlan::when))
    }
}

impl JobPlan {
    /// When any step is on. Otherwise there is no Job.
    pub fn when(&self) -> Condition {
        Condition::any(self.steps.iter().map(|step| step.when.clone()))
    }

    /// When Kubernetes ends the Job: later than the runtime gives up, so that the pod can start and report in time.
    pub fn deadline(&self) -> Duration {
        Duration { seconds: self.timeout.seconds + 45 }
    }

    /// Each step with its number in the log. The parts of one step of the config share a number.
    pub fn numbered_steps(&self) -> impl Iterator<Item = (usize, &Step)> {
        self.steps.iter().scan(0, |number, step| {
            *number += usize::from(step.part == Part::First);
            Some((*number, step))
        })
    }

    pub fn meant(&self) -> Option<&Meant> {
        self.guards.iter().find_map(|guard| if let Guard::Meant(meant) = guard { Some(&**meant) } else { None })
    }

    /// The step's own reasons to spare an object, and those that the guard can add.
    pub fn spares_of(&self, step: &Step) -> Vec<Spare> {
        let mut spares = step.spares.clone();
        if let Some(meant) = self.meant().filter(|_| step.verb != Verb::RequireAbsent) {
            if meant.on_failed_install.is_none() {
                spares.push(Spare::Older);
            }
            spares.push(Spare::NotMeant);
        }
        spares
    }

    /// The kubeconfig Secrets that the pod mounts, each with when it does.
    pub fn kubeconfig_secrets(&self) -> Vec<(&Text, Condition)> {
        let mut secrets: Vec<(&Text, Condition)> = Vec::new();
        for step in &self.steps {
            let Some(cluster) = &step.cluster else { continue };
            match secrets.iter_mut().find(|(secret, _)| **secret == cluster.secret) {
                Some((_, when)) => *when = Condition::any([when.clone(), step.when.clone()]),
                None => secrets.push((&cluster.secret, step.when.clone())),
            }
        }
        secrets
    }
}
