//! Real kpt and kustomize, each with the native and the wasm build.

use std::{fs, path::PathBuf};

use serde_json::Value;

use crate::{
    example_config, example_manifests, example_without_steps, examples, render_example,
    support::{BINARY, Folder, Ran, Run, assert_has, documents, name_of, of_kind, step_list_of, wasm},
};

#[derive(Clone, Copy, Debug)]
pub enum Host {
    Kpt,
    KptWasm,
    Kustomize,
    KustomizeWasm,
}

pub const HOSTS: [Host; 4] = [Host::Kpt, Host::KptWasm, Host::Kustomize, Host::KustomizeWasm];

impl Host {
    fn program(self) -> PathBuf {
        match self {
            Self::Kpt | Self::Kustomize => BINARY.into(),
            Self::KptWasm => wasm("krm-teardown.kpt.wasm"),
            Self::KustomizeWasm => wasm("npm/bin/krm-teardown.js"),
        }
    }

    /// Runs the function on the package in `folder`. Standard output is then the objects.
    pub fn run(self, folder: &Folder, manifests: &str, config: &str) -> Ran {
        let program = self.program().display().to_string();
        folder.write("manifests.yaml", manifests);
        if matches!(self, Self::Kustomize | Self::KustomizeWasm) {
            let mut config = documents(config).remove(0);
            config["metadata"]["annotations"]["config.kubernetes.io/function"] =
                format!("exec: {{path: {program}}}").into();
            folder.write("teardown.yaml", config.to_string());
            folder.write("kustomization.yaml", "resources: [manifests.yaml]\ntransformers: [teardown.yaml]\n");
            return folder.tool("kustomize", "build --enable-alpha-plugins --enable-exec .").run();
        }
        folder.write("teardown.yaml", config).write("Kptfile", kptfile(&program));
        let mut ran = self.kpt_render(folder);
        ran.stdout =
            fs::read_to_string(folder.path(format!("{}-generated.yaml", name_of(&documents(config)[0])).as_str()))
                .unwrap_or_default()
                + "---\n"
                + &folder.read("manifests.yaml");
        ran
    }

    fn kpt_render(self, folder: &Folder) -> Ran {
        let flag = if matches!(self, Self::KptWasm) { "--allow-alpha-wasm" } else { "" };
        let mut kpt = folder.tool("kpt", &format!("fn render --allow-exec --truncate-output=false {flag}"));
        kpt.env("KPT_FN_WASM_RUNTIME", "nodejs").run()
    }
}

fn kptfile(program: &str) -> String {
    format!(
        "apiVersion: kpt.dev/v1\nkind: Kptfile\nmetadata:\n  name: pkg\npipeline:\n  mutators:\n  - exec: {program}\n    configPath: teardown.yaml\n"
    )
}

fn generated(output: &str) -> Vec<Value> {
    let mut objects = documents(output);
    objects.retain(|object| object["metadata"]["annotations"]["krm-teardown.dev/generated-by"].is_string());
    objects.sort_by_key(|object| {
        format!("{} {} {}", object["kind"], object["metadata"]["name"], object["metadata"]["namespace"])
    });
    objects
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs kpt, kustomize or Node")]
fn every_host_gives_the_objects_that_render_does() {
    for example in examples() {
        let expected = generated(&render_example(&example));
        assert!(!expected.is_empty());
        let manifests = fs::read_to_string(example.join("manifests.yaml")).unwrap_or_else(|_| example_manifests());
        let config = fs::read_to_string(example.join("teardown.yaml")).unwrap();
        for host in HOSTS {
            assert!(
                generated(&host.run(&Folder::new(), &manifests, &config).ok()) == expected,
                "{host:?} on {example:?}"
            );
        }
    }
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs kpt, kustomize or Node")]
fn a_bad_config_fails_every_host_with_its_message() {
    for host in HOSTS {
        let ran = host.run(&Folder::new(), &example_manifests(), &example_config().replace("timeout", "timeuot"));
        assert_ne!(ran.code, 0, "{host:?}");
        assert_has(&ran.stderr, &["unknown key `timeuot`; did you mean `timeout`?"]);
        if matches!(host, Host::Kpt | Host::KptWasm) {
            assert_has(&ran.stderr, &["teardown.yaml:13:"]);
        }
    }
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs kpt, kustomize or Node")]
fn kpt_settles_and_follows_the_config() {
    for host in [Host::Kpt, Host::KptWasm] {
        let folder = Folder::new();
        let first = host.run(&folder, &example_manifests(), &example_config()).ok();
        assert!(first.starts_with("apiVersion: v1\nkind: ConfigMap"));
        let files = || folder.command("sh", "-c").arg("tail -n +1 *").run().ok();
        let before = files();
        host.kpt_render(&folder).ok();
        assert_eq!(files(), before);

        let with = |config: &str| host.run(&folder, &example_manifests(), config).ok();
        assert_eq!(generated(&with(example_config().split("  postDelete").next().unwrap())).len(), 9);
        assert_eq!(with(&example_config()), first);
        with(&example_without_steps());
        assert!(!folder.path("teardown-generated.yaml").exists());
    }
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs kpt, kustomize or Node")]
fn kpt_finds_output_that_was_moved_or_renamed_and_leaves_a_subpackages() {
    let folder = Folder::new();
    folder
        .write("sub/Kptfile", kptfile(BINARY))
        .write("sub/teardown.yaml", example_config().replace("name: demo", "name: sub"));
    Host::Kpt.run(&folder, &example_manifests(), &example_config()).ok();
    let (output, of_subpackage) = (folder.read("teardown-generated.yaml"), folder.read("sub/teardown-generated.yaml"));
    fs::remove_file(folder.path("teardown-generated.yaml")).unwrap();
    folder.write("moved.yaml", output.replace("tenant-a", "elsewhere").replace("name: demo-", "name: prod-demo-"));
    Host::Kpt.kpt_render(&folder).ok();
    assert_eq!(folder.read("moved.yaml"), output);
    assert_eq!(folder.read("sub/teardown-generated.yaml"), of_subpackage);
    assert!(!folder.path("teardown-generated.yaml").exists());
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs kpt, kustomize or Node")]
fn kpt_takes_key_value_arguments() {
    let folder = Folder::new();
    folder.write("manifests.yaml", example_manifests());
    let eval = |arguments: &str| {
        folder
            .tool("kpt", &format!("fn eval . --exec krm-teardown -- release=demo namespace=tenant-a {arguments}"))
            .run()
    };
    assert_has(
        &eval("helmReleases=a,b dataVolumeSelector=k=v").exits(0).stderr,
        &["only Helm and Argo CD run delete hooks"],
    );
    let objects = documents(&folder.read("teardown-generated.yaml"));
    let jobs = of_kind(&objects, "Job");
    assert_has(step_list_of(jobs[0]), &["--names 'a b'", "' suspend \\\n"]);
    assert_has(step_list_of(jobs[1]), &["--selector 'k=v'"]);
    assert!(!eval("helmReleases=a appliedBy=argocd ownerNamespace=argocd").exits(0).stderr.contains("warning"));
    assert_has(&eval("helmRelease=a").exits(1).stderr, &["did you mean `helmReleases`"]);
    assert_has(&eval("dataVolumeSelector=").exits(1).stderr, &["selector is empty"]);
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs kpt, kustomize or Node")]
fn the_npm_package_leaves_the_cluster_commands_to_the_native_binary() {
    for (command, arguments) in [("destroy", "absent.yaml"), ("verify", "absent"), ("plan --live", "absent.yaml")] {
        let ran = Folder::new().command(wasm("npm/bin/krm-teardown.js"), &format!("{command} {arguments}")).run();
        assert_has(&ran.exits(2).stderr, &[&format!("`{command}` is not in the npm package"), "use the native"]);
    }
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs kpt, kustomize or Node")]
fn an_overlay_that_replaces_its_bases_hooks_is_warned() {
    let (base, overlay) = (Folder::new(), Folder::new());
    let built = Host::Kustomize.run(&base, &example_manifests(), &example_config()).ok();
    let ran = Host::Kustomize.run(&overlay, &built, &example_config().replace("2m", "1m")).exits(0);
    assert_has(&ran.stderr, &["replacing earlier output"]);
}
