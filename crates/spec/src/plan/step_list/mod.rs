//! A Job's plan as the shell text that the runtime runs, and back.
//!
//! A `step` line has a title for the log, a verb, and options. Most options are the config's keys. The others are:
//!
//! - `--other-job`, `--ask`: the config's other Job, and a kind of owner that the guard may read.
//! - `--version`: the version in the step's `apiVersion`.
//! - `--if-installed`, `--unconfirmed`: the type is not built in. With the first, the cluster need not serve it.
//! - `--spare`: objects that the uninstall relies on. The other reasons to spare hold unless an `--include-…` is given.
//! - `--known-crds`: the CRDs whose objects the Job may list.
//! - `--merge-paths`: the fields of the patch, to look up in the cluster's schema.
//! - `--of-release`: `fromInput` in a chart. The applier must have marked the object as this release's.
//! - `--only-hooks`: the object must have Helm's hook annotation.
//! - `--beside-previous`, `--after-previous`: the line continues a step for another type, namespace or rank, and shares
//!   its time. With the first, the line runs even if the previous one has failed.

mod read;
#[cfg(test)]
mod tests;
mod write;

pub use read::read;
pub use write::{MAX_BYTES, MAX_NAMES_ON_ONE_LINE, Statement, job_name, statements, text};
