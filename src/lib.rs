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

#[doc(hidden)]
pub mod cli;

pub use krm::Outcome;
use yaml::Tree;

/// The KRM function: a `ResourceList` in, a `ResourceList` out.
pub fn run_function(resource_list: &str) -> Outcome {
    krm::run_function(resource_list.into())
}

/// Adds a config's hooks to plain manifests. `release` and `namespace` override the config's.
pub fn render(manifests: &str, config: Option<&str>, release: Option<&str>, namespace: Option<&str>) -> Outcome {
    let attempt = || {
        let config = config.map(|text| Tree::read("<config>", text.into())).transpose()?;
        krm::render(
            &[Tree::read("<manifests>", manifests.into())?],
            config.as_ref(),
            spec::config::Overrides { release, namespace },
        )
    };
    attempt().unwrap_or_else(|error| krm::refusal(&error))
}
