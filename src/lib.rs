//! Writes, checks and repairs Helm's `pre-delete` and `post-delete` hooks.
//!
//! Text goes in and text comes out: nothing here touches a file, a cluster or a clock.
//!
//! ```
//! let config = "
//! apiVersion: krm-teardown.dev/v1alpha1
//! kind: Teardown
//! metadata: {name: teardown}
//! spec:
//!   release: {name: demo, namespace: tenant-a}
//!   postDelete:
//!     - deleteDataVolumes: {selector: cluster=$(release)}
//! ";
//! let outcome = krm_teardown::render("", Some(config), None, None);
//! assert_eq!(outcome.exit_code, 0);
//! assert!(outcome.output.contains("helm.sh/hook: post-delete"));
//! ```

#![deny(clippy::unwrap_used, clippy::expect_used, clippy::print_stdout, clippy::print_stderr, clippy::exit)]

mod chart;
#[doc(hidden)]
pub mod cli;
mod config;
mod error;
mod generate;
mod helm;
mod krm;
mod kubectl;
mod lint;
mod report;
mod syntax;
mod words;
mod yaml;

use yaml::Tree;

/// What the command of the same job would print, and how it would end.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// Standard output.
    pub output: String,
    /// Standard error: one error, warning or fix to a line.
    pub messages: String,
    /// 0 is fine, 1 means findings, and 2 bad input.
    pub exit_code: u8,
}

/// The KRM function: a `ResourceList` in, a `ResourceList` out.
pub fn run_function(resource_list: &str) -> Outcome {
    krm::run_function(resource_list.into())
}

/// The same on plain manifests. `release` and `namespace` override the config's.
pub fn render(manifests: &str, config: Option<&str>, release: Option<&str>, namespace: Option<&str>) -> Outcome {
    let attempt = || {
        let config = config.map(|text| Tree::read("<config>", text.into())).transpose()?;
        krm::render(
            &[Tree::read("<manifests>", manifests.into())?],
            config.as_ref(),
            krm::Overrides { release, namespace },
        )
    };
    attempt().unwrap_or_else(|error| krm::refusal(&error))
}
