//! What `destroy` is told, and how it can end.

use kube::Duration;
use spec::config::Overrides;

use crate::client::ConnectOptions;

pub struct DestroyOptions<'a> {
    pub connect: ConnectOptions<'a>,
    /// The release and namespace that the user named.
    pub names: Overrides<'a>,
    /// Do not ask the user anything.
    pub assume_yes: bool,
    /// Go on although objects of the input are in place after they should have been deleted.
    pub allow_remaining: bool,
    /// Go on although none of the input's objects is in the cluster.
    pub hooks_only: bool,
    /// How long to wait for each hook, and for the objects to go. The default is Helm's.
    pub timeout: Option<Duration>,
    /// A command that deletes the input's objects. If this is empty, they are deleted one by one.
    pub command: &'a [String],
}

pub enum DestroyOutcome {
    /// The user answered no, and nothing was deleted.
    Declined,
    /// The teardown began, and this error or Ctrl-C stopped it. A second run can finish it.
    Stopped(anyhow::Error),
    /// This many of the input's objects are still in the cluster, or were created again.
    ObjectsRemain(usize),
    /// A Job passed although one of its steps had not done all its work.
    WorkLeftUndone,
    /// The input's objects are gone, and no hook had to run.
    FinishedWithoutHooks,
    Finished,
}
