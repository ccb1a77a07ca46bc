//! Time and memory on large inputs, beside yq and kustomize. Charts given as arguments are measured too.

#[path = "../tests/support/mod.rs"]
mod support;

use std::{fs, path::Path, process::Stdio, time::Instant};

use support::{BINARY, Folder, Run, correct_hook, replaced, teardown, testdata, tool, wasm};

const ROUNDS: usize = 9;

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    megabytes: f64,
}

/// A program, its arguments, and the file on its standard input.
type Job<'a> = (&'a Path, &'a str, &'a str);

fn run(folder: &Folder, (program, words, input): Job<'_>) -> Cost {
    let mut command = folder.command("time", "-q -f %M -o peak");
    command.arg(program).args(words.split_whitespace()).stdin(fs::File::open(folder.path(input)).unwrap());
    let started = Instant::now();
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    let seconds = started.elapsed().as_secs_f64();
    assert!(status.code() == Some(0) || (status.code() == Some(1) && words == "lint"), "{command:?}: {status}");
    Cost { seconds, megabytes: folder.read("peak").trim().parse::<f64>().unwrap() / 1000.0 }
}

/// Each job's best run. They take turns, so that a slow spell of the machine meets them all.
fn measure<const N: usize>(folder: &Folder, jobs: [Job<'_>; N]) -> [Cost; N] {
    let rounds: Vec<[Cost; N]> = (0..ROUNDS).map(|_| jobs.map(|job| run(folder, job))).collect();
    std::array::from_fn(|job| {
        rounds.iter().map(|round| round[job]).min_by(|a, b| a.seconds.total_cmp(&b.seconds)).unwrap()
    })
}

fn hook(index: usize) -> String {
    format!("---\n{}", correct_hook().replace("cleanup", &format!("cleanup-{index}")))
}

/// Flux's own manifests, each with a new name, `count` in all.
fn copies(documents: &[&str], count: usize) -> String {
    let copy = |(index, document): (usize, &&str)| {
        format!("---\n{}\n", document.replacen("\n  name: ", &format!("\n  name: c{index}-"), 1))
    };
    documents.iter().cycle().take(count).enumerate().map(copy).collect()
}

fn resource_list(stream: &str) -> String {
    let indented = |text: &str| text.lines().map(|line| format!("  {line}\n")).collect::<String>();
    let items: String =
        stream.split("---\n").skip(1).map(|document| format!("- {}", &indented(document)[2..])).collect();
    let config = indented(&testdata("tenant-cluster/teardown.yaml"));
    format!("apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nitems:\n{items}functionConfig:\n{config}")
}

fn main() {
    let folder = Folder::new();
    let flux = folder.tool("flux", "install --export").run().ok();
    let documents = flux.split("\n---\n").filter_map(|document| Some(&document[document.find("apiVersion: ")?..]));
    let (definitions, others): (Vec<&str>, Vec<&str>) =
        documents.partition(|document| document.contains("kind: CustomResourceDefinition"));
    for (name, scale) in [("small", 1), ("large", 10)] {
        let stream = copies(&definitions, 286 * scale)
            + &copies(&others, 2674 * scale)
            + &(0..10 * scale).map(hook).collect::<String>();
        folder.write(name, resource_list(&stream));
    }
    folder.write("faulty", replaced(&folder.read("small"), ",hook-succeeded", ""));
    folder.write("hooks", copies(&others, 6000) + &(0..1000).map(hook).collect::<String>());

    beside_other_tools(&folder);
    with_ten_times_the_input(&folder);
    with_ten_times_the_faulty_hooks(&folder);
    with_ten_times_the_folders(&folder);
    with_ten_times_the_names(&folder);
    linting_beside_reading(&folder);
    for module in ["krm-teardown.kpt.wasm", "npm/core_bg.wasm"] {
        let size = folder.command("sh", "-c").arg("gzip -c \"$0\" | wc -c").arg(wasm(module)).run().ok();
        println!("{module}: {} kB gzipped", size.trim().parse::<u64>().unwrap() / 1000);
    }
    for chart in std::env::args().skip(1).filter(|argument| !argument.starts_with("--")) {
        linting_beside_helm(&folder, &chart);
    }
}

fn beside_other_tools(folder: &Folder) {
    let (yq, kustomize, node) = (tool("yq"), tool("kustomize"), wasm("npm/bin/krm-teardown.js"));
    let rows: [(&str, Job<'_>); 7] = [
        ("`yq .`", (&yq, ".", "small")),
        ("`kustomize cfg cat`", (&kustomize, "cfg cat", "small")),
        ("the function, native", (BINARY.as_ref(), "", "small")),
        ("the function, wasm under Node", (&node, "", "small")),
        ("`lint`, native", (BINARY.as_ref(), "lint", "small")),
        ("the function with ten hooks to mend, native", (BINARY.as_ref(), "", "faulty")),
        ("the function with ten hooks to mend, wasm", (&node, "", "faulty")),
    ];
    let costs = measure(folder, rows.map(|(_, job)| job));
    let other = costs[0].seconds.min(costs[1].seconds);
    println!("3,000 objects, {:.1} MB\n", folder.read("small").len() as f64 / 1e6);
    println!("| program | time | memory | times as fast as the faster tool |\n|---|---|---|---|");
    for ((title, _), Cost { seconds, megabytes }) in rows.iter().zip(costs) {
        println!("| {title} | {seconds:.2} s | {megabytes:.0} MB | {:.1} |", other / seconds);
    }
    println!();
}

fn with_ten_times_the_input(folder: &Folder) {
    for (title, words) in [("the function", ""), ("lint", "lint")] {
        let [small, large] = measure(folder, ["small", "large"].map(|input| (BINARY.as_ref(), words, input)));
        let (time, memory) = (large.seconds / small.seconds, large.megabytes / small.megabytes);
        println!("{title} on ten times the input: {time:.1} times the time, {memory:.1} times the memory");
    }
}

/// Each hook has faults with safe fixes, with unsafe ones, and with none.
fn with_ten_times_the_faulty_hooks(folder: &Folder) {
    let faulty = |index| {
        let hook = replaced(&replaced(&hook(index), ",hook-succeeded", ""), "[get, list, watch, delete]", "[list]");
        replaced(&replaced(&hook, "kubectl:v1.36", "kubectl:latest"), " --ignore-not-found", "")
    };
    let (rights, job) =
        correct_hook().rsplit_once("---\n").map(|(rights, job)| (rights.to_owned(), job.to_owned())).unwrap();
    let beside_a_workload = |index| {
        let job = replaced(&job, "  name: cleanup", &format!("  name: job-{index}"))
            .replace("configmap state", &format!("pvc c{index}"));
        format!(
            "---\n{job}---\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: w{index}}}, spec: {{template: {{spec: \
             {{volumes: [{{persistentVolumeClaim: {{claimName: c{index}}}}}]}}}}}}}}\n---\n\
             {{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {{name: p{index}}}, \
             spec: {{podSelector: {{matchLabels: {{job-name: job-{index}}}}}, policyTypes: [Egress]}}}}\n"
        )
    };
    let apart = |count| (0..count).map(faulty).collect::<String>();
    let sharing = |count| rights.clone() + &(0..count).map(beside_a_workload).collect::<String>();
    let shapes: [(&str, &dyn Fn(usize) -> String); 2] =
        [("with their own rights", &apart), ("that share a role", &sharing)];
    for (title, input) in shapes {
        folder.write("500", input(500)).write("5000", input(5000));
        for words in ["lint", "render"] {
            let [few, many] = measure(folder, ["500", "5000"].map(|input| (BINARY.as_ref(), words, input)));
            println!("{words} on faulty hooks {title}: {:.2} s for 500, {:.2} s for 5,000", few.seconds, many.seconds);
        }
    }
}

/// Each folder has a hook of the same name, so each is checked apart, with the files that all of them share.
fn with_ten_times_the_folders(folder: &Folder) {
    for (count, are_alike) in [(50, false), (500, false), (50, true), (500, true)] {
        for index in 0..count {
            let name = if are_alike { 0 } else { index };
            let hook = replaced(&correct_hook(), "configmap state", &format!("configmap state-{name}"));
            folder.write(&format!("tree{count}/app{index}/hook.yaml"), hook);
        }
        for index in 0..4 * count {
            let shared = format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: shared-{index}}}}}");
            folder.write(&format!("tree{count}/shared/{index}.yaml"), shared);
        }
        let [cost] = measure(folder, [(BINARY.as_ref(), &format!("lint tree{count}"), "small")]);
        let hooks = if are_alike { "equal" } else { "rival" };
        println!("lint on {count} folders with {hooks} hooks: {:.2} s, {:.0} MB", cost.seconds, cost.megabytes);
    }
}

/// Both are too many for one script, so `render` does all its work and then refuses them.
fn with_ten_times_the_names(folder: &Folder) {
    for count in [5000, 50_000] {
        let names: Vec<String> = (0..count).map(|index| format!("$(release)-one-of-very-many-names-{index}")).collect();
        let spec =
            format!("release: {{name: a, namespace: a}}\npostDelete:\n- deleteDataVolumes: {{names: {names:?}}}");
        let took = |_| folder.write("names.yaml", teardown(&spec)).cli("render -c names.yaml").run().exits(2).took;
        println!("{count} names: {:.3} s", (0..ROUNDS).map(took).min().unwrap().as_secs_f64());
    }
}

fn linting_beside_reading(folder: &Folder) {
    folder.write("ignore.yaml", teardown("existingHooks: ignore"));
    let jobs = ["render -c ignore.yaml", "lint"].map(|words| (BINARY.as_ref(), words, "hooks"));
    let [read, lint] = measure(folder, jobs).map(|cost| cost.seconds);
    println!("1,000 hooks among 10,000 objects: read in {read:.3} s, linted in {lint:.3} s, {:.2} times", lint / read);
}

fn linting_beside_helm(folder: &Folder, chart: &str) {
    let words = format!("template demo {}", fs::canonicalize(chart).unwrap().display());
    folder.write("rendered", folder.tool("helm4", &words).run().ok());
    let jobs: [Job<'_>; 2] = [(&tool("helm4"), &words, "rendered"), (BINARY.as_ref(), "lint", "rendered")];
    let [helm, lint] = measure(folder, jobs).map(|cost| cost.seconds * 1e3);
    println!("{chart}: helm template {helm:.0} ms, lint {lint:.1} ms, {:.0}%", 100.0 * lint / helm);
}
