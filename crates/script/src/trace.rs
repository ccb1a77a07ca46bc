//! What was found by following containers.

use kube::kubectl::mistakes::Mistake;
use yaml::Node;

use crate::{Bashism, FailureEffect, Place, call::Call};

/// A command whose failure matters, and that no [`Call`] fully describes.
pub struct Program<'t> {
    pub name: String,
    pub at: Place<'t>,
    pub on_failure: FailureEffect,
}

/// A command that fails whatever the cluster holds.
pub struct BadCall<'t> {
    pub at: Place<'t>,
    pub mistake: Mistake,
    pub on_failure: FailureEffect,
}

/// A call of curl or wget to another server than the API server.
pub struct HostCall<'t> {
    pub host: String,
    pub at: Place<'t>,
    pub on_failure: FailureEffect,
}

#[derive(Default)]
pub struct Trace<'t> {
    pub calls: Vec<Call<'t>>,
    pub programs: Vec<Program<'t>>,
    pub bad_calls: Vec<BadCall<'t>>,
    pub hosts: Vec<HostCall<'t>>,
    /// Bash's own syntax in the scripts that `sh` runs, each with its container.
    pub bashisms: Vec<(Node<'t>, Bashism, Place<'t>)>,
    /// What could not be followed, and why.
    pub unfollowed: Vec<(Place<'t>, String)>,
    /// Commands broken over lines: the first line, and each line break that a fix can join.
    pub splits: Vec<(Place<'t>, Vec<Place<'t>>)>,
    /// Polling loops that no counter or clock ends.
    pub endless_loops: Vec<Place<'t>>,
    /// Each `sleep` that the script cannot pass by, with its seconds.
    pub sleeps: Vec<(Place<'t>, u64)>,
    /// The variables in kubectl commands that only the image could set: the container, the name, and where it is read.
    pub unset_variables: Vec<(Node<'t>, String, Place<'t>)>,
    /// Where the script fails unless grep finds one of the listed objects.
    pub required_matches: Vec<Place<'t>>,
    /// The words of each `--request-timeout` that turns off the pod's credentials.
    pub request_timeouts: Vec<Vec<Place<'t>>>,
    /// The kubectl commands that are given credentials.
    pub with_other_credentials: Vec<Place<'t>>,
    /// Each program that a container's image must have: the container, the program's name, and where the script runs
    /// it.
    pub required_programs: Vec<(Node<'t>, String, Place<'t>)>,
    /// Where the script tells a mesh's sidecar to end.
    pub sidecar_stops: Vec<Place<'t>>,
}

impl<'t> Trace<'t> {
    /// For a pod whose end nothing waits for. No failure then fails the uninstall, and none is hidden from Helm.
    pub fn ignore_exit_code(&mut self) {
        let of_calls = self.calls.iter_mut().map(|call| &mut call.on_failure);
        let of_programs = self.programs.iter_mut().map(|program| &mut program.on_failure);
        let of_bad_calls = self.bad_calls.iter_mut().map(|bad| &mut bad.on_failure);
        of_calls.chain(of_programs).chain(of_bad_calls).for_each(|effect| *effect = FailureEffect::Handled);
        self.required_matches.clear();
    }

    /// Everything that the pod does besides valid calls to the API server, each with a description.
    pub fn beyond_calls(&self) -> impl Iterator<Item = (Place<'t>, String)> {
        let bad = self.bad_calls.iter().filter(|bad| bad.mistake.is_sure);
        let other_clients = self.calls.iter().filter(|call| call.client == "helm").map(|call| (&call.at, call.client));
        let programs = self.programs.iter().map(|program| (&program.at, program.name.as_str())).chain(other_clients);
        (self.unfollowed.iter().cloned())
            .chain(bad.map(|bad| (bad.at.clone(), bad.mistake.what.clone())))
            .chain(programs.map(|(at, name)| (at.clone(), format!("it runs `{name}`, and not only kubectl"))))
    }
}
