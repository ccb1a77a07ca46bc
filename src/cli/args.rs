//! The commands and their flags.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use kube::Duration;
use lint::{Safety, Severity, report::Format};
use spec::config::{Overrides, teardown::AppliedBy};

/// Writes, checks and repairs Helm's pre-delete and post-delete hooks.
///
/// With no command it is a KRM function: a ResourceList on stdin, a ResourceList on stdout.
#[derive(Parser)]
#[command(name = "krm-teardown", bin_name = "krm-teardown", version)]
#[command(
    after_help = "Exit codes: 0 fine; 1 findings, out of date, or a teardown that did not finish; 2 bad usage or input."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Add the hooks of a config to plain manifests
    Render(RenderArgs),
    /// Write a chart's hook templates from DIR/teardown.yaml
    Chart(ChartArgs),
    /// Check delete hooks in charts and manifests
    Lint(LintArgs),
    /// Show what an uninstall will do
    Plan(PlanArgs),
    /// Uninstall a Helm release, after showing what will go, and with a config's hooks around it
    Uninstall(UninstallArgs),
    /// Find what earlier uninstalls left in a cluster, and what holds a Terminating namespace
    Leftovers(LeftoversArgs),
    /// Run the delete hooks of manifests in a cluster, and delete the manifests' objects
    Destroy(DestroyArgs),
    /// Install a chart in a test cluster, uninstall it, and report what failed, is stuck, is left or went with it
    Verify(VerifyArgs),
    /// Propose DIR/teardown.yaml from what the chart holds
    Init(InitArgs),
    /// Turn a chart's hand-written delete hooks into DIR/teardown.yaml, and remove them
    Adopt(AdoptArgs),
    /// Explain a lint rule, or all of them
    Explain { rule: Option<String> },
    /// Print the JSON Schema of the config files
    Schema,
    /// Print a completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct RenderArgs {
    /// The config file
    #[arg(short, long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Print no manifests; show a diff and exit 1 if the input's generated objects are out of date
    #[arg(long, requires = "config")]
    pub check: bool,
    /// Print only the generated objects, as for a second source of an Argo CD Application
    #[arg(long, requires = "config", conflicts_with = "check")]
    pub hooks_only: bool,
    #[command(flatten)]
    pub release: ReleaseArgs,
    /// Files or folders of manifests [default: stdin]
    #[arg(value_name = "PATH|-")]
    pub paths: Vec<PathBuf>,
}

#[derive(Args)]
pub struct ChartArgs {
    /// Chart folders. A file inside a chart stands for that chart, and any other folder for the charts below it
    #[arg(value_name = "DIR", required = true)]
    pub folders: Vec<PathBuf>,
    /// Put the files that are the same for every config in this library chart, which DIR depends on
    #[arg(long, value_name = "LIB")]
    pub library: Option<PathBuf>,
    /// Write nothing; show a diff and exit 1 if a template is out of date
    #[arg(long)]
    pub check: bool,
    #[command(flatten)]
    pub release: ReleaseArgs,
    #[command(flatten)]
    pub values: ValuesArgs,
}

#[derive(Args)]
pub struct SubjectsArgs {
    /// Charts, manifests or folders. A file inside a chart stands for that chart [default: stdin]
    #[arg(value_name = "PATH|-")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub release: ReleaseArgs,
    #[command(flatten)]
    pub values: ValuesArgs,
    /// What applies the manifests [default: a chart's config's `appliedBy`, or helm]
    #[arg(long, value_enum)]
    pub applied_by: Option<AppliedBy>,
}

impl SubjectsArgs {
    pub fn reads_stdin(&self) -> bool {
        self.paths.is_empty() || self.paths.iter().any(|path| path.as_os_str() == "-")
    }

    /// Whether any flag changes how a chart is rendered.
    pub fn has_chart_flags(&self) -> bool {
        let (ReleaseArgs { release, namespace }, ValuesArgs { files, set, api_versions, kube_version }) =
            (&self.release, &self.values);
        [release, namespace, kube_version].iter().any(|flag| flag.is_some())
            || [files, set, api_versions].iter().any(|flags| !flags.is_empty())
    }
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("fixing").multiple(true))]
pub struct LintArgs {
    #[command(flatten)]
    pub subjects: SubjectsArgs,
    /// How to print the findings
    #[arg(long, value_enum, default_value = "text")]
    pub format: Format,
    /// Exit 1 on a finding of this severity or a worse one
    #[arg(long, value_enum, default_value = "error", value_name = "SEVERITY")]
    pub fail_on: Severity,
    /// Apply the safe fixes. Manifests from stdin are printed, with the report on stderr
    #[arg(long, group = "fixing")]
    pub fix: bool,
    /// With --fix or --diff: also the fixes that can make something run or go
    #[arg(long, requires = "fixing")]
    pub unsafe_fixes: bool,
    /// Print the fixes as a patch and write nothing, with the report on stderr
    #[arg(long, group = "fixing")]
    pub diff: bool,
}

impl LintArgs {
    /// Which fixes to make, if any.
    pub fn allowed(&self) -> Option<Safety> {
        let safety = if self.unsafe_fixes { Safety::Unsafe } else { Safety::Safe };
        (self.fix || self.diff).then_some(safety)
    }
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("in_cluster").args(["kubeconfig", "context", "verbose"]).multiple(true).requires("on_cluster"))]
#[command(group = clap::ArgGroup::new("on_cluster").args(["live", "installed"]).multiple(true))]
#[command(args_override_self = true)]
pub struct PlanArgs {
    /// A config to plan with, in place of the hooks that a config of its name generated before. With --installed, beside
    /// the release's hooks
    #[arg(short, long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// How to print the plan
    #[arg(long, value_enum, default_value = "text", conflicts_with = "live")]
    pub format: TextOrJson,
    #[command(flatten)]
    pub subjects: SubjectsArgs,
    /// Show what uninstalling this Helm release would delete, lose and leave in the cluster now. It only reads
    #[arg(long, value_name = "RELEASE")]
    #[arg(conflicts_with_all = ["paths", "release", "files", "set", "api_versions", "kube_version", "applied_by"])]
    pub installed: Option<String>,
    /// Name what the generated hooks would delete and keep in the cluster now, by a dry run of their Jobs
    #[arg(long)]
    pub live: bool,
    #[command(flatten)]
    pub cluster: ClusterArgs,
    /// With --live: how long to wait for each Job [default: 5m, or the Job's deadline if that is later]
    #[arg(long, value_name = "TIME", requires = "live")]
    pub timeout: Option<Duration>,
}

#[derive(Args)]
#[command(args_override_self = true)]
pub struct UninstallArgs {
    /// The Helm release
    #[arg(value_name = "RELEASE")]
    pub release: String,
    /// A config whose preDelete steps run before `helm uninstall`, and whose postDelete steps run after it
    #[arg(short, long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The release's namespace [default: the context's]
    #[arg(short, long, value_name = "NAME")]
    pub namespace: Option<String>,
    #[command(flatten)]
    pub cluster: ClusterArgs,
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
    /// Go on although objects that are not the release's would go with it
    #[arg(long)]
    pub allow_loss: bool,
    /// How long to wait for each hook, and for the objects to go [default: 5m, or a Job's deadline if that is later]
    #[arg(long, value_name = "TIME")]
    pub timeout: Option<Duration>,
}

#[derive(Args)]
#[command(args_override_self = true)]
pub struct LeftoversArgs {
    /// The namespace to look at, with what its releases have left elsewhere [default: the context's]
    #[arg(short, long, value_name = "NAME")]
    pub namespace: Option<String>,
    /// Look at the whole cluster, whatever --namespace says
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    #[command(flatten)]
    pub cluster: ClusterArgs,
    /// How to print the report
    #[arg(long, value_enum, default_value = "text")]
    pub format: TextOrJson,
}

#[derive(Args)]
pub struct DestroyArgs {
    /// A config whose hooks are added first, as `render` does
    #[arg(short, long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub release: ReleaseArgs,
    #[command(flatten)]
    pub cluster: ClusterArgs,
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
    /// Go on although COMMAND has left objects of the input, or they have come back
    #[arg(long)]
    pub allow_remaining: bool,
    /// Go on although none of the input's objects is in the cluster
    #[arg(long)]
    pub hooks_only: bool,
    /// How long to wait for each hook, and for the objects to go [default: 5m, or a Job's deadline if that is later]
    #[arg(long, value_name = "TIME")]
    pub timeout: Option<Duration>,
    /// Files or folders of manifests [default: stdin]
    #[arg(value_name = "PATH|-")]
    pub paths: Vec<PathBuf>,
    /// What deletes the objects, such as `kpt live destroy DIR` [default: they are deleted one by one]
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

#[derive(Args)]
#[command(mut_arg("kubeconfig", |flag| flag.help("The test cluster's kubeconfig. This or --context is required")))]
#[command(mut_arg("context", |flag| flag.help("The test cluster's context")))]
#[command(mut_arg("release", |flag| flag.help("The release's name [default: a random one]")))]
#[command(mut_arg("namespace", |flag| flag.help("The namespace to create [default: one with a random name]")))]
pub struct VerifyArgs {
    /// A chart's folder or archive
    #[arg(value_name = "CHART")]
    pub chart: PathBuf,
    #[command(flatten)]
    pub cluster: ClusterArgs,
    #[command(flatten)]
    pub release: ReleaseArgs,
    /// A values file for the install
    #[arg(short = 'f', long = "values", value_name = "FILE")]
    pub files: Vec<String>,
    /// A value for the install
    #[arg(long, value_name = "K=V")]
    pub set: Vec<String>,
    /// Have Helm wait until the release's workloads are ready
    #[arg(long)]
    pub wait: bool,
    /// Pass even if a workload never became ready
    #[arg(long)]
    pub allow_unready: bool,
    /// A config to try, in place of the one that the chart holds
    #[arg(short, long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A shell command like --exercise, and run before it. What it creates is other people's, and must stay
    #[arg(long, value_name = "COMMAND")]
    pub others: Option<String>,
    /// A shell command to run between the install and the uninstall. It gets $RELEASE, $NAMESPACE and $KUBECONFIG
    #[arg(long, value_name = "COMMAND")]
    pub exercise: Option<String>,
    /// Leave out a type, or some of its objects, as in ciliumidentities.cilium.io or 'secrets/registry-*'
    #[arg(long, value_name = "TYPE[/NAME]")]
    pub ignore: Vec<String>,
    /// The limit for each wait [default: 5m for Helm and the exercise, 90s for workloads to start and objects to go]
    #[arg(long, value_name = "TIME")]
    pub timeout: Option<Duration>,
    /// How to print the report
    #[arg(long, value_enum, default_value = "text")]
    pub format: TextOrJson,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum TextOrJson {
    Text,
    Json,
}

#[derive(Args)]
pub struct ClusterArgs {
    /// The kubeconfig [default: kubectl's]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<String>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// Show each call of the API server, on stderr
    #[arg(short, long)]
    pub verbose: bool,
}

#[cfg(not(target_family = "wasm"))]
impl ClusterArgs {
    pub fn connect_options(&self) -> cluster::ConnectOptions<'_> {
        cluster::ConnectOptions { kubeconfig: self.kubeconfig.as_deref(), context: self.context.as_deref() }
    }
}

#[derive(Args)]
pub struct InitArgs {
    /// The chart's folder, or an archive, for which the config is only printed
    #[arg(value_name = "CHART")]
    pub chart: PathBuf,
    #[command(flatten)]
    pub release: ReleaseArgs,
    #[command(flatten)]
    pub values: ValuesArgs,
}

#[derive(Args)]
pub struct AdoptArgs {
    /// The chart's folder
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
    /// Print the changes as a patch and write nothing
    #[arg(long)]
    pub diff: bool,
    #[command(flatten)]
    pub release: ReleaseArgs,
    #[command(flatten)]
    pub values: ValuesArgs,
}

#[derive(Args)]
pub struct ReleaseArgs {
    /// The release's name
    #[arg(long, value_name = "NAME")]
    pub release: Option<String>,
    /// The release's namespace
    #[arg(short, long, value_name = "NAME")]
    pub namespace: Option<String>,
}

impl ReleaseArgs {
    pub fn overrides(&self) -> Overrides<'_> {
        Overrides { release: self.release.as_deref(), namespace: self.namespace.as_deref() }
    }
}

#[derive(Args, Default)]
pub struct ValuesArgs {
    /// A values file for rendering a chart
    #[arg(short = 'f', long = "values", value_name = "FILE")]
    pub files: Vec<String>,
    /// A value for rendering a chart
    #[arg(long, value_name = "K=V")]
    pub set: Vec<String>,
    /// API versions that a chart finds in .Capabilities, with commas between them
    #[arg(short, long, value_name = "GROUP/VERSION")]
    pub api_versions: Vec<String>,
    /// The Kubernetes version that a chart finds in .Capabilities
    #[arg(long, value_name = "VERSION")]
    pub kube_version: Option<String>,
}
