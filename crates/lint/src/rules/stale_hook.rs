use std::collections::HashSet;

use kube::{MARKER, Object, kpt};
use script::is_same_namespace;
use spec::{
    config,
    config::{Config, Overrides, release},
    hooks::{Marker, runtime::GENERATED_AS},
    plan::{Guard, step_list},
    resolve::{Context, resolve},
};
use yaml::{Node, words};

use crate::{
    Finding, Rule, Severity, missed_rename,
    model::{HookRun, InputObject, Model},
};

pub static RULE: Rule = Rule {
    name: "stale-hook",
    severity: Severity::Warning,
    summary: "Generated hooks that were renamed, are out of date, have lost their config, or are in the wrong namespace.",
    explanation: "\
        A generated script holds the names that the objects had when krm-teardown ran. After a later `namePrefix` or
        `namespace` it aims at the old ones, which may be production's. It is an error if the Job will therefore
        refuse to run. A step is suspect too if it names `db`, but all the input's objects have a prefix, as
        `staging-db` has.

        In a chart it is an error if the config has outdated the template, and a warning if the template is missing
        or from another release of krm-teardown.

        Run krm-teardown last, and again after each change of its config. Delete the output of a config that you
        have renamed or removed.",
    faulty: "release: {name: shop, namespace: shop}",
    fixed: "release: {name: shop, namespace: $(inputNamespace)}",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let generated = model.runs.iter().filter(|run| run.job.is_generated());
    let of_job = |run| [renamed(run).or_else(|| with_old_names(model, run)), moved(run)];
    let mut findings: Vec<Finding<'t>> = generated.clone().flat_map(of_job).flatten().collect();
    // The remaining checks are the same for both Jobs of a config, so they run once for each config. They skip a
    // chart's hooks, which are rendered afresh for each release.
    let (mut seen, packages) = (HashSet::new(), kpt::packages(all(model).map(|input| input.object)));
    for run in generated {
        let Some(config) = run.job.annotation(MARKER).str().strip_prefix("Teardown/") else { continue };
        let package = kpt::package_of(&run.job, &packages);
        if seen.insert((config, &run.namespace, package)) {
            let origin = JobSource { config, package, packages: &packages };
            findings.extend(in_wrong_namespace(model, run));
            findings.extend(without_config(model, run, &origin).or_else(|| out_of_date(model, run, &origin)));
        }
    }
    findings
}

/// Where a Job was generated.
struct JobSource<'a> {
    config: &'a str,
    /// The folder of the Job's kpt package. `packages` has the folders of all packages in the input.
    package: Option<&'a str>,
    packages: &'a [&'a str],
}

impl JobSource<'_> {
    fn holds(&self, object: &Object<'_>) -> bool {
        kpt::package_of(object, self.packages) == self.package
    }
}

fn variable<'t>(run: &HookRun<'t>, name: &str) -> Option<Node<'t>> {
    run.pod.containers().flat_map(|container| container.get("env").items()).find(|it| it.get("name").str() == name)
}

fn with_old_names<'t>(model: &Model<'_, 't>, run: &HookRun<'t>) -> Option<Finding<'t>> {
    Some(Finding::new(Severity::Warning, &run.job, missed_rename::find(model, run)?).help(missed_rename::ADVICE))
}

fn moved<'t>(run: &HookRun<'t>) -> Option<Finding<'t>> {
    let original =
        run.guards().iter().find_map(|guard| if let Guard::NotMoved(own) = guard { own.known() } else { None });
    let original = original.filter(|original| !is_same_namespace(original, &run.namespace))?;
    let message = format!(
        "{} was generated for namespace {original} and then moved, and it acts outside its own, so it will refuse to run",
        run.job.title()
    );
    let finding =
        Finding::new(Severity::Error, &run.job, message).at(run.job.node.at("metadata.namespace"), "now here");
    Some(finding.help("run krm-teardown last: move its config to the overlay that sets the namespace"))
}

fn renamed<'t>(run: &HookRun<'t>) -> Option<Finding<'t>> {
    let original = variable(run, GENERATED_AS)?.get("value");
    if original.str() == run.job.name {
        return None;
    }
    let (severity, outcome) = match &run.plan {
        None => (Severity::Error, "and its script will either refuse to run or select what it did before the rename"),
        Some(plan) if plan.guards.contains(&Guard::NotRenamed) => (Severity::Error, "so it will refuse to run"),
        Some(_) => (Severity::Warning, "and its script still selects what it did before the rename"),
    };
    let message = format!("{} was renamed after it was generated, {outcome}", run.job.title());
    let finding = Finding::new(severity, &run.job, message).related(original, "its name then");
    Some(finding.help("run krm-teardown last: move its config to the overlay that renames"))
}

pub fn in_wrong_namespace<'t>(model: &Model<'_, 't>, run: &HookRun<'t>) -> Option<Finding<'t>> {
    let mut others = Vec::new();
    for object in model.objects.iter().filter(|object| !object.is_generated() && !kpt::is_inventory(object)) {
        let is_namespaced = || model.types.find(object.group, object.kind).is_some_and(|of| of.namespaced);
        match object.namespace.or(object.is("", "Namespace").then_some(object.name)) {
            Some(namespace) if namespace == run.namespace => return None,
            // An object without a namespace is installed in the release's namespace.
            None if is_namespaced() => return None,
            namespace => others.extend(namespace.filter(|namespace| others.len() < 3 && !others.contains(namespace))),
        }
    }
    let message = format!(
        "the hooks will run in namespace {}, and may delete there, but the input's other objects are in {}",
        run.namespace,
        words::listed(&others)
    );
    let help = "set `release.namespace` to theirs or, so that it follows every overlay, to `$(inputNamespace)`";
    let finding = Finding::new(Severity::Warning, &run.job, message).at(run.job.node.at("metadata.namespace"), "here");
    (!others.is_empty()).then(|| finding.help(help))
}

fn all<'m, 't>(model: &'m Model<'_, 't>) -> impl Iterator<Item = &'m InputObject<'t>> {
    model.objects.iter().chain(&model.local_config)
}

fn is_teardown(object: &Object<'_>) -> bool {
    object.kind == "Teardown" && config::is_config(object.node)
}

/// Whether `object` is the config called `name`: a Teardown, a ConfigMap, or inline in a Kptfile.
fn is_config(object: &Object<'_>, name: &str) -> bool {
    let mut functions = object.node.at("pipeline.mutators").items();
    let is_inline = name == "teardown" && functions.any(|function| function.at("configMap.release").exists());
    is_inline
        || (object.name == name && (is_teardown(object) || (object.is_local_config() && object.kind == "ConfigMap")))
}

fn without_config<'t>(model: &Model<'_, 't>, run: &HookRun<'t>, origin: &JobSource<'_>) -> Option<Finding<'t>> {
    let (settings, config) = (model.settings, origin.config);
    if settings.config == Some(config) || all(model).any(|object| is_config(object, config)) {
        return None;
    }
    // kustomize shows a function no other configs, and keeps no output from one build to the next.
    let is_from_a_base = run.job.annotation("kustomize.config.k8s.io/id").exists();
    let is_for_this_release =
        settings.config.and(settings.release.zip(settings.namespace)).is_some_and(|(release, namespace)| {
            !is_from_a_base && run.job.name.starts_with(&spec::hooks::name_prefix(release, namespace, config))
        });
    let should_hold_it = origin.package.is_some() || all(model).any(|object| is_teardown(object));
    let message = format!(
        "{} came from the config {config:?}, which is not in the input, and it would still run at an uninstall",
        run.job.title()
    );
    let help =
        format!("if that config was renamed or removed, delete every object annotated `{MARKER}: Teardown/{config}`");
    let finding =
        Finding::new(Severity::Warning, &run.job, message).at(run.job.annotation(MARKER), "generated by this");
    (should_hold_it || is_for_this_release).then(|| finding.help(help))
}

fn out_of_date<'t>(model: &Model<'_, 't>, run: &HookRun<'t>, origin: &JobSource<'_>) -> Option<Finding<'t>> {
    let name = origin.config;
    // Skip the check in a pipeline, where the Job's config may still be about to run. Skip it too if several configs
    // have this name, since each then sees only a part of the input.
    let configs: Vec<_> =
        all(model).filter(|object| is_teardown(object) && object.name == name && origin.holds(object)).collect();
    let ([written], None) = (&configs[..], model.settings.config) else { return None };
    let Ok(Some(Config::Teardown(config))) = Config::read(written.node) else { return None };
    let input: Vec<Object<'t>> = all(model)
        .map(|input| input.object)
        .filter(|object| kpt::is_within(object, origin.package.unwrap_or("")))
        .collect();
    let overrides = Overrides { release: model.settings.release, namespace: model.settings.namespace };
    let context = Context::for_manifests(&config, release::variables(&config, overrides, &input).ok()?, &input).ok()?;
    let (fresh, pod) = (resolve(&config, &context).ok()?, context.pod_settings());

    // A Job's name holds a hash of its pod. What later transformers change, such as its image, leaves the name alone.
    let wanted: Vec<String> = fresh.jobs.iter().map(|job| step_list::job_name(job, &pod)).collect();
    let wanted: HashSet<&str> = wanted.iter().map(String::as_str).collect();
    let siblings =
        model.runs.iter().filter(|other| other.job.annotation(MARKER).str() == run.job.annotation(MARKER).str());
    let original =
        |other: &HookRun<'t>| variable(other, GENERATED_AS).map_or(other.job.name, |it| it.get("value").str());
    let present: HashSet<&str> = siblings.filter(|other| origin.holds(&other.job)).map(original).collect();
    // Outside kpt, flags may have named another release than the config does.
    let switch = Marker::SkipSwitch.name(&context.name_prefix).to_string();
    let is_same_release = fresh.jobs.is_empty()
        || model.objects.iter().any(|object| Marker::SkipSwitch.is(object) && object.name == switch);
    let is_comparable = is_same_release || origin.package.is_some();
    let finding =
        Finding::new(Severity::Warning, &run.job, format!("the hooks of the config {name:?} are out of date"))
            .related(written.node.at("metadata.name"), "this now generates others")
            .help("generate them again, with `kpt fn render` or `krm-teardown render`");
    (is_comparable && wanted != present).then_some(finding)
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

    const CONFIG: &str = "{apiVersion: krm-teardown.dev/v1alpha1, kind: Teardown, metadata: {name: down}, \
        spec: {release: {name: a, namespace: shop}, preDelete: [deleteHelmReleases: {names: [db]}]}}";
    const KPTFILE: &str = "{apiVersion: kpt.dev/v1, kind: Kptfile, metadata: {name: pkg}}";

    #[test]
    fn a_rename_is_an_error_if_the_job_will_refuse() {
        let renamed = |config: &str| {
            let mut case = generated(config).on("Job", "metadata:\n  name: ", "metadata:\n  name: staging-");
            // kustomize renames the markers too, wherever it knows them for ConfigMaps.
            let prefix = spec::hooks::name_prefix("a", "shop", "down").into();
            for name in spec::hooks::Marker::ALL.map(|marker| marker.name(&prefix).to_string()) {
                case.text = case.text.replace(&format!(" {name}\n"), &format!(" staging-{name}\n"));
            }
            case
        };
        renamed(CONFIG).finds("stale-hook:error").says("will refuse to run");
        renamed(&CONFIG.replace("names: [db]", "selector: a=b")).finds("stale-hook:error");
        renamed(&CONFIG.replace("spec: {", "spec: {onRename: run, ")).finds("stale-hook:warning").says("still selects");
    }

    #[test]
    fn a_step_has_the_name_from_before_an_overlay() {
        let beside = |config: &str, names: &[&str]| {
            names.iter().fold(generated(config), |case, name| {
                case.plus(&format!(
                    "{{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {{name: {name}}}}}"
                ))
            })
        };
        for renamed in [["staging-db", "staging-web"], ["web-eu", "db-eu"], ["eu-test-db-2", "eu-test-web-2"]] {
            beside(CONFIG, &renamed).finds("stale-hook:warning").says("acts on HelmRelease \"db\"");
            beside(&CONFIG.replace("spec: {", "spec: {onRename: run, "), &renamed).finds("");
        }
        for unrelated in [&["db", "db-eu"][..], &["staging-db", "web"], &["db-backup", "web"], &["mongodb"], &[]] {
            beside(CONFIG, unrelated).finds("");
        }
    }

    #[test]
    fn a_move_matters_only_to_a_step_outside_the_jobs_namespace() {
        let moved = |step: &str| {
            generated(&CONFIG.replace("deleteHelmReleases: {names: [db]}", step))
                .with("namespace: shop", "namespace: staging")
        };
        let volumes = |target: &str| moved(&format!("delete: {{apiVersion: v1, kind: PersistentVolume, {target}}}"));
        volumes("names: [a]").finds("stale-hook:error").says("generated for namespace shop");
        volumes("selector: a=b").finds("stale-hook:error");
        moved("deleteHelmReleases: {names: [db]}").finds("");
    }

    #[test]
    fn no_other_object_is_in_the_namespace() {
        let beside =
            |metadata: &str| generated(CONFIG).plus(&format!("{{apiVersion: v1, kind: Secret, metadata: {metadata}}}"));
        beside("{name: a, namespace: staging}").finds("stale-hook:warning").says("other objects are in staging");
        beside("{name: a, namespace: shop}").finds("");
        beside("{name: a}").finds("");
    }

    #[test]
    fn the_config_has_changed_or_gone() {
        generated(CONFIG).finds("").plus(CONFIG).finds("").plus(KPTFILE).finds("");
        generated(CONFIG).plus(&CONFIG.replace("[db]", "[other]")).finds("stale-hook:warning").says("out of date");
        generated(CONFIG)
            .plus(&CONFIG.replace("name: down", "name: new"))
            .finds("stale-hook:warning")
            .says("not in the input");
        generated(CONFIG).plus(KPTFILE).finds("stale-hook:warning").says("not in the input");
        let other_release = generated(CONFIG).plus(&CONFIG.replace("name: a,", "name: b,"));
        other_release.finds("").plus(KPTFILE).finds("stale-hook:warning");
    }
}
