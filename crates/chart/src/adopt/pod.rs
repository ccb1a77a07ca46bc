//! The settings of a hook's pod that still apply to the generated one. What followed the chart's values goes on doing so.

use lint::{
    model::{HookRun, Model},
    pod::Image,
    rules,
};
use serde_json::{Map, Value, json};
use spec::{config::Expression, hooks::pod::DEFAULTS};
use yaml::{Node, error::Result, words};

use super::{
    context::Part,
    discovery::HandWrittenHook,
    helpers::{Helpers, written},
    outline::{OutlineLine, Template},
    pipeline,
    rendering::{RenderableChart, SourceDocument},
    side_effects::helper_lines,
};
use crate::{actions::indent_of, template::go};

/// Images that are known to have a shell, even if a hook runs kubectl in them directly.
const WITH_A_SHELL: [&str; 2] = ["clastix/kubectl", "alpine/k8s"];
/// Labels that say which chart made a pod. On the generated pod they would only match a Service's or a step's selector.
const DESCRIPTIVE: [&str; 8] =
    ["app.kubernetes.io/", "helm.sh/", "checksum/", "app", "chart", "component", "heritage", "release"];
/// The pod's fields that a helper in the config's `pod.from` can give.
const CARRIED: [&str; 5] = ["imagePullSecrets", "priorityClassName", "tolerations", "nodeSelector", "affinity"];
/// The pod's fields that affect where it can run, and that a config lacks.
const NOT_CARRIED: [&str; 6] =
    ["nodeName", "topologySpreadConstraints", "hostAliases", "dnsConfig", "runtimeClassName", "schedulerName"];

#[derive(Default)]
pub struct CarriedPod {
    /// The config's `pod`.
    pub settings: Map<String, Value>,
    /// What no value could choose, and so goes into the config's `lock`.
    pub fixed: Vec<&'static str>,
    /// The hook's `activeDeadlineSeconds`.
    pub deadline: Option<u64>,
    /// How the generated pod differs from the hook's.
    pub notes: Vec<String>,
}

pub fn carry_over<'t>(
    chart: &RenderableChart<'_>,
    hook: &HandWrittenHook<'_>,
    model: &Model<'_, 't>,
    runner: &HookRun<'t>,
    helpers: &mut Helpers<'_>,
) -> Result<CarriedPod> {
    let mut lines = chart.lines(hook.source);
    lines.retain(|line| runner.job.kind == "Pod" || line.is_under(&["spec", "template"]));
    let pod = CarriedPod { deadline: runner.deadline().map(i64::unsigned_abs), ..CarriedPod::default() };
    let mut reader = PodReader { chart, hook, lines, helpers, pod, lost: Vec::new() };
    let spec = runner.pod.spec;
    reader.check_has_usual_route(runner)?;
    reader.carry_image(runner)?;
    if let Some((account, _)) = runner.account().and_then(|account| account.found) {
        reader.carry_accounts_pull_secrets(SourceDocument::of(&model.objects[account]))?;
    }
    reader.carry_placement(spec)?;
    for map in ["labels", "annotations"] {
        reader.carry_metadata(map, runner.pod.metadata.get(map))?;
    }
    if !reader.lets_values_choose_account() {
        reader.pod.fixed.push("serviceAccountName");
    }
    let PodReader { mut pod, mut lost, .. } = reader;
    pod.settings.insert("hostNetwork".to_owned(), spec.get("hostNetwork").to_value());
    if let Some(Value::Array(tolerations)) = pod.settings.get_mut("tolerations") {
        tolerations.retain(|own| DEFAULTS["tolerations"].as_array().is_none_or(|defaults| !defaults.contains(own)));
    }
    pod.settings.retain(|_, value| !is_empty(value));
    lost.extend(NOT_CARRIED.into_iter().filter(|key| !is_empty(&spec.get(key).to_value())).map(str::to_owned));
    if matches!(spec.get("dnsPolicy").str(), "Default" | "None") {
        lost.push("dnsPolicy".to_owned());
    }
    // Either may tell kubectl how to reach the API server.
    if runner.pod.containers().any(|container| container.get("envFrom").item(0).exists()) {
        lost.push("envFrom".to_owned());
    }
    let mut variables = runner.pod.containers().flat_map(|container| container.get("env").items());
    if variables.any(|variable| variable.get("name").str().eq_ignore_ascii_case("https_proxy")) {
        lost.push("proxy".to_owned());
    }
    if runner.pod.containers().any(|container| !is_empty(&container.get("resources").to_value())) {
        lost.push("own resources".to_owned());
    }
    if !lost.is_empty() {
        pod.notes.push(format!("the pod no longer has its {}", words::listed(&lost)));
    }
    Ok(pod)
}

struct PodReader<'a, 'f> {
    chart: &'a RenderableChart<'a>,
    hook: &'a HandWrittenHook<'a>,
    /// The template's lines that belong to the pod.
    lines: Vec<OutlineLine>,
    helpers: &'a mut Helpers<'f>,
    pod: CarriedPod,
    lost: Vec<String>,
}

impl PodReader<'_, '_> {
    fn entries(&self, keys: &[&str]) -> Vec<&OutlineLine> {
        self.lines.iter().filter(|line| line.entry.is_some() && line.keys_in_pod() == keys).collect()
    }

    /// The template's one value at the key path `keys`, as config text. `None` if it is conditional.
    fn stated(&mut self, keys: &[&str], noun: &str) -> Result<Option<String>> {
        let entries: Vec<_> = self.entries(keys).iter().filter_map(|line| line.entry.clone()).collect();
        match &entries[..] {
            [(start, value)] if self.hook.always_reaches(*start) && !value.is_empty() => {
                Ok(Some(written(&self.helpers.scalar(self.hook.template, value.clone(), noun)?)))
            }
            _ => Ok(None),
        }
    }

    /// Whether the line is the same in every install that has the hook.
    fn is_literal(&self, line: &OutlineLine) -> bool {
        self.hook.always_reaches(line.span.start) && self.hook.template.actions_in(&line.span).is_empty()
    }

    /// A network plugin's hook may have no other way to the API server, once the plugin has gone.
    fn check_has_usual_route(&self, runner: &HookRun<'_>) -> Result<()> {
        const ADDRESS: &str = "KUBERNETES_SERVICE_HOST";
        let template = self.hook.template;
        let sets_it = |line: &&OutlineLine| {
            let text = template.text[line.span.clone()].split('#').next().unwrap_or("");
            line.keys_in_pod().contains(&"env") && text.contains(ADDRESS) && !text.contains(&format!("$({ADDRESS}"))
        };
        let mut variables = runner.pod.containers().flat_map(|container| container.get("env").items());
        let is_rendered = variables.any(|variable| variable.get("name").str() == ADDRESS);
        let offset =
            self.lines.iter().find(sets_it).map(|line| line.span.start).or(is_rendered.then_some(self.hook.offset));
        let reason = "it can have an address of its own for the API server, and the generated Job cannot";
        offset.map_or(Ok(()), |offset| Err(template.error(offset, reason)))
    }

    fn add_helper(&mut self, helper: &Expression) {
        if let Value::Array(helpers) = self.pod.settings.entry("from").or_insert(json!([])) {
            helpers.push(json!(helper.to_string()));
        }
    }

    fn carry_image(&mut self, runner: &HookRun<'_>) -> Result<()> {
        const KEYS: [&str; 3] = ["spec", "containers", "image"];
        let (template, container) = (self.hook.template, runner.pod.spec.get("containers").item(0));
        let lines = self.entries(&KEYS);
        let is_literal = lines.iter().all(|line| self.is_literal(line));
        let without_indent = |line: &&OutlineLine| {
            Some((line.span.clone(), template.text[line.entry.as_ref()?.0..line.span.end].trim_end().to_owned()))
        };
        let parts: Vec<Part> = lines.iter().filter_map(without_indent).collect();
        if is_literal {
            self.pod.fixed.push("image");
        }
        let Some(reason) = why_not_the_image(runner, container, is_literal) else {
            match self.stated(&KEYS, "image")? {
                Some(image) => self.pod.settings.extend([("image".to_owned(), json!(image))]),
                None if is_literal => {
                    self.pod.settings.extend([("image".to_owned(), container.get("image").to_value())])
                }
                None => {
                    let helper = self.helpers.for_lines(template, &parts, self.hook.offset, "image")?;
                    self.add_helper(&helper);
                }
            }
            if runner.pod.security(container, "runAsNonRoot").as_bool() != Some(true) {
                self.pod.notes.push("the image now runs as user 1000, on a read-only file system".to_owned());
            }
            return Ok(());
        };
        let (old, new) = (container.get("image").str(), DEFAULTS["image"].as_str().unwrap_or_default());
        let mut note = format!("the image is {new}, since {old} {reason}");
        if !is_literal {
            let image = self.helpers.for_lines(template, &parts, self.hook.offset, "oldImage")?;
            let mirror = self.follow_mirror(&image, &Image::of(container));
            self.add_helper(&mirror);
            note += "; where values move that to another registry, it comes from there too";
        }
        self.pod.notes.push(note);
        Ok(())
    }

    /// A helper that gives the registry of the `old` image, unless that is still the chart's `own`.
    fn follow_mirror(&mut self, old: &Expression, image: &Image<'_>) -> Expression {
        let own = image.registry();
        let path = go::string(format!("/{}:", image.repository.trim_start_matches(own).trim_start_matches('/')));
        // A registry that the chart's files do not name was given by the user, and so is a mirror already.
        let mut files = self.chart.files.files.values();
        let is_charts = own == "docker.io" || files.any(|file| yaml::decode_lossy(&file.bytes).contains(own));
        let is_no_mirror = ["", own].into_iter().filter(|host| host.is_empty() || is_charts).map(go::string);
        let old = if let Expression::Include(name) = old { go::string(name) } else { String::new() };
        let lines = [
            // The repository then ends in a colon, whether a tag, a digest or nothing follows it.
            format!("{{{{- $image := print (include {old} . | fromYaml).image \":\" | replace \"@\" \":\" }}}}"),
            "{{- $registry := regexFind \"^(localhost|[^/]*[.:][^/]*)/\" $image | trimSuffix \"/\" }}".to_owned(),
            // A mirror may keep its copies below a path of its own.
            format!("{{{{- if and $registry (contains {path} $image) }}}}"),
            format!("{{{{- $registry = splitList {path} $image | first }}}}\n{{{{- end }}}}"),
            format!("{{{{- if not (has $registry {}) }}}}", go::list(is_no_mirror)),
            "image: {registry: {{ quote $registry }}}\n{{- end }}".to_owned(),
        ];
        self.helpers.named("mirror", lines.join("\n"))
    }

    fn carry_placement(&mut self, spec: Node<'_>) -> Result<()> {
        let template = self.hook.template;
        let column = self.entries(&["spec", "containers"]).first().map_or(0, |line| column_of(line));
        let is_carried = |line: &&OutlineLine| match line.keys_in_pod()[..] {
            ["spec", key, ..] if CARRIED.contains(&key) => true,
            ["spec"] | ["spec", _] | ["spec", _, _] => prints_carried_key(self.chart, template, line, column),
            _ => false,
        };
        let lines: Vec<&OutlineLine> = self.lines.iter().filter(is_carried).collect();
        if lines.iter().all(|line| self.is_literal(line)) && !spec.get("affinity").exists() {
            self.pod.settings.extend(CARRIED.map(|key| (key.to_owned(), spec.get(key).to_value())));
        } else {
            let helper = self.helpers.for_lines(template, &as_written(template, &lines), self.hook.offset, "pod")?;
            self.add_helper(&helper);
        }
        Ok(())
    }

    /// Kubernetes gives a pod without pull secrets those of its account.
    fn carry_accounts_pull_secrets(&mut self, account: Option<SourceDocument>) -> Result<()> {
        let Some(account) = account else { return Ok(()) };
        let (template, lines) = (&self.chart.templates[account.template], self.chart.lines(account));
        let is_carried = |line: &&OutlineLine| {
            line.is_under(&["imagePullSecrets"]) || prints_carried_key(self.chart, template, line, 0)
        };
        let start = lines.iter().find(|line| line.is(&["kind"])).map_or(0, |line| line.span.start);
        let lines: Vec<&OutlineLine> = lines.iter().filter(is_carried).collect();
        if !lines.is_empty() {
            let helper = self.helpers.for_lines(template, &as_written(template, &lines), start, "accountSecrets")?;
            self.add_helper(&helper);
        }
        Ok(())
    }

    fn carry_metadata(&mut self, map: &str, rendered: Node<'_>) -> Result<()> {
        let is_descriptive =
            |key: &str| DESCRIPTIVE.iter().any(|own| key == *own || (own.ends_with('/') && key.starts_with(own)));
        let mut carried = Map::new();
        let is_default = |key: &str| DEFAULTS[map][key] == rendered.get(key).str();
        let keys = rendered.entries().into_iter().map(|(key, _)| key.str());
        for key in keys.filter(|key| !is_descriptive(key) && !is_default(key)) {
            match self.stated(&["metadata", map, key], "label")? {
                Some(value) => carried.extend([(key.to_owned(), json!(value))]),
                None => self.lost.push(format!("{map}.{key}")),
            }
        }
        self.pod.settings.insert(map.to_owned(), carried.into());
        Ok(())
    }

    /// A value that only changes the start of every name, as `fullnameOverride` does, chooses no account.
    fn lets_values_choose_account(&self) -> bool {
        let template = self.hook.template;
        let reads_it = |template: &Template, line: &OutlineLine| {
            pipeline::values_read_in(template, &line.span).iter().any(|path| path.to_lowercase().contains("account"))
        };
        self.entries(&["spec", "serviceAccountName"]).into_iter().any(|line| {
            reads_it(template, line)
                || helper_lines(self.chart, template, line).iter().any(|(helper, own)| reads_it(helper, own))
        })
    }
}

fn column_of(line: &OutlineLine) -> usize {
    line.entry.as_ref().map_or(0, |(key, _)| key - line.span.start)
}

fn as_written(template: &Template, lines: &[&OutlineLine]) -> Vec<Part> {
    lines.iter().map(|line| (line.span.clone(), template.text[line.span.clone()].trim_end().to_owned())).collect()
}

/// Whether the line has no key, and includes a helper that seems to print one of [`CARRIED`] at `column`.
fn prints_carried_key(chart: &RenderableChart<'_>, template: &Template, line: &OutlineLine, column: usize) -> bool {
    let text = &template.text[line.span.clone()];
    // A library's helper is known only by its name.
    let names_one = |text: &str| {
        CARRIED.iter().any(|key| text.to_lowercase().contains(&key.trim_start_matches("image").to_lowercase()))
    };
    line.entry.is_none()
        && text.trim_start().starts_with("{{")
        && indent_of(text).is_none_or(|indent| indent == column)
        && (names_one(text)
            || helper_lines(chart, template, line)
                .iter()
                .any(|(helper, own)| names_one(&helper.text[own.span.clone()])))
}

fn is_empty(value: &Value) -> bool {
    [Value::Null, json!([]), json!({}), json!(""), json!(false)].contains(value)
}

/// Why the hook's image cannot be reused. The generated script needs kubectl, a shell and the usual tools.
fn why_not_the_image(runner: &HookRun<'_>, container: Node<'_>, is_literal: bool) -> Option<&'static str> {
    let image = Image::of(container);
    let first = container.get("command").items().chain(container.get("args").items()).next();
    let runs_a_script = first.is_some_and(|word| lint::is_shell(word.str())) && runner.pod.containers().count() == 1;
    let is_known = WITH_A_SHELL.iter().any(|known| image.is(known));
    if image.has_no_shell() {
        Some("has no shell")
    } else if !runs_a_script && !is_known {
        Some("is not known to have a shell")
    } else if !is_known && runner.trace.calls.iter().all(|call| call.client != "kubectl") {
        Some("is not known to have kubectl")
    } else {
        // Users may have chosen a tag of their own, so a floating default is no reason to drop their choice.
        rules::image_fault(&image).filter(|fault| is_literal || *fault == rules::RETIRED)
    }
}
