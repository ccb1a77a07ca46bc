//! Time and memory on large inputs, beside yq and kustomize. Charts given as arguments are measured too.

#[path = "../tests/support/mod.rs"]
mod support;

use std::{ffi::OsStr, fs, process::Stdio, time::Instant};

use support::{BINARY, Folder, Run, correct_hook, teardown, testdata, tool, wasm};

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    megabytes: f64,
}

/// The best of `runs`, with the file `input` on standard input.
fn measure(folder: &Folder, program: impl AsRef<OsStr>, words: &str, input: &str, runs: usize) -> Cost {
    let run = |_| {
        let mut command = folder.command("time", "-q -f %M -o peak");
        command.arg(&program).args(words.split_whitespace()).stdin(fs::File::open(folder.path(input)).unwrap());
        let started = Instant::now();
        let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
        assert!(status.code() == Some(0) || (status.code() == Some(1) && words == "lint"), "{command:?}: {status}");
        Cost {
            seconds: started.elapsed().as_secs_f64(),
            megabytes: folder.read("peak").trim().parse::<f64>().unwrap() / 1000.0,
        }
    };
    (0..runs).map(run).min_by(|a, b| a.seconds.total_cmp(&b.seconds)).unwrap()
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
    println!(
        "3,000 objects, {:.1} MB\n\n| program | time | memory |\n|---|---|---|",
        folder.read("small").len() as f64 / 1e6
    );
    let row = |title: &str, cost: Cost| println!("| {title} | {:.2} s | {:.0} MB |", cost.seconds, cost.megabytes);
    row("`yq .`", measure(&folder, tool("yq"), ".", "small", 2));
    row("`kustomize cfg cat`", measure(&folder, tool("kustomize"), "cfg cat", "small", 2));
    row("the function, wasm under Node", measure(&folder, wasm("npm/bin/krm-teardown.js"), "", "small", 5));
    for (title, words) in [("the function, native", ""), ("`lint`", "lint")] {
        let [small, large] = ["small", "large"].map(|input| measure(&folder, BINARY, words, input, 5));
        row(title, small);
        println!(
            "| with ten times the input | {:.1} times | {:.1} times |",
            large.seconds / small.seconds,
            large.megabytes / small.megabytes
        );
    }

    folder
        .write("hooks", copies(&others, 6000) + &(0..1000).map(hook).collect::<String>())
        .write("ignore.yaml", teardown("existingHooks: ignore"));
    let [read, lint] =
        ["render -c ignore.yaml", "lint"].map(|words| measure(&folder, BINARY, words, "hooks", 9).seconds);
    println!(
        "\n1,000 hooks among 10,000 objects: read in {read:.3} s, linted in {lint:.3} s, {:.2} times",
        lint / read
    );

    for module in ["krm-teardown.kpt.wasm", "npm/core_bg.wasm"] {
        let size = folder.command("sh", "-c").arg("gzip -c \"$0\" | wc -c").arg(wasm(module)).run().ok();
        println!("{module}: {} kB gzipped", size.trim().parse::<u64>().unwrap() / 1000);
    }
    for chart in std::env::args().skip(1).filter(|argument| !argument.starts_with("--")) {
        let words = format!("template demo {}", fs::canonicalize(&chart).unwrap().display());
        folder.write("rendered", folder.tool("helm4", &words).run().ok());
        let (helm, lint) = (
            measure(&folder, tool("helm4"), &words, "rendered", 5).seconds,
            measure(&folder, BINARY, "lint", "rendered", 9).seconds,
        );
        println!("{chart}: helm template {:.0} ms, lint {:.1} ms, {:.0}%", helm * 1e3, lint * 1e3, 100.0 * lint / helm);
    }
}
