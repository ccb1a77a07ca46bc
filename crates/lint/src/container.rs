//! What a container starts with: its command, environment and files.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::ByteString;
use kube::{
    Object,
    kubectl::{UNKNOWN, arguments::Arguments, requests, requests::Reading},
    types::Origin,
};
use script::{ContainerSetup, Place, Trace, Value};
use yaml::Node;

use crate::{
    model::Model,
    pod::{Image, Pod},
};

/// Where the ServiceAccount's token is mounted. In most images the first path is a link to the second.
const ACCOUNT_FOLDERS: [&str; 2] =
    ["/var/run/secrets/kubernetes.io/serviceaccount", "/run/secrets/kubernetes.io/serviceaccount"];

/// Follows every container of a pod. With `hooks_exist`, every ConfigMap of the input counts as present, as under an
/// applier that ignores hooks, such as kubectl.
pub fn follow<'t>(
    model: &Model<'_, 't>,
    job: &Object<'t>,
    pod: &Pod<'t>,
    namespace: &str,
    hooks_exist: bool,
) -> Trace<'t> {
    let mut trace = Trace::default();
    for container in pod.containers() {
        let start = ContainerReader { model, job, pod, container, namespace, hooks_exist };
        let (environment, has_unknown_environment) = start.environment();
        let word =
            |node: Node<'t>| Value::new(kubelet_expand(node.str(), &environment, has_unknown_environment), node.into());
        let mut command: Vec<Value<'t>> =
            container.get("command").items().chain(container.get("args").items()).map(word).collect();
        if container.get("command").items().next().is_none() {
            let Some(program) = start.entrypoint(&command) else {
                let reason = "what this image's own program asks of the cluster is not known";
                trace.unfollowed.push((container.get("image").into(), reason.into()));
                continue;
            };
            command.splice(..0, program.map(|name| Value::new(name, container.get("args").item(0).into())));
        }
        script::follow(start.setup(environment, has_unknown_environment), &command, &mut trace);
    }
    trace
}

/// Follows the first `preStop` command of a workload's pod.
pub fn follow_pre_stop<'t>(
    model: &Model<'_, 't>,
    workload: &Object<'t>,
    pod: &Pod<'t>,
    namespace: &str,
) -> Option<(Node<'t>, Trace<'t>)> {
    let command_of = |container: Node<'t>| container.at("lifecycle.preStop.exec.command");
    let container = pod.containers().find(|container| command_of(*container).is_sequence())?;
    let start = ContainerReader { model, job: workload, pod, container, namespace, hooks_exist: false };
    let ((environment, has_unknown), mut trace) = (start.environment(), Trace::default());
    let command: Vec<_> = command_of(container).items().map(|word| Value::new(word.str(), word.into())).collect();
    script::follow(start.setup(environment, has_unknown), &command, &mut trace);
    Some((command_of(container), trace))
}

struct Mounts<'t> {
    /// The mounted files whose content is in the input, by path.
    files: BTreeMap<String, Value<'t>>,
    secret_folders: Vec<&'t str>,
    not_executable: BTreeSet<String>,
}

struct ContainerReader<'a, 't> {
    model: &'a Model<'a, 't>,
    job: &'a Object<'t>,
    pod: &'a Pod<'t>,
    container: Node<'t>,
    namespace: &'a str,
    hooks_exist: bool,
}

impl<'a, 't> ContainerReader<'a, 't> {
    fn setup(&self, environment: Vec<(&'t str, Value<'t>)>, has_unknown_environment: bool) -> ContainerSetup<'a, 't> {
        let Mounts { files, secret_folders, not_executable } = self.mounts();
        ContainerSetup {
            types: &self.model.types,
            namespace: self.namespace,
            container: self.container,
            environment,
            has_unknown_environment,
            files,
            known_folders: self.known_folders(),
            secret_folders,
            not_executable,
        }
    }

    /// The program that the image's entrypoint puts before `arguments`. `Some(None)` if there is no such program, and
    /// `None` if the entrypoint is not known.
    fn entrypoint(&self, arguments: &[Value<'t>]) -> Option<Option<&'static str>> {
        let first = &arguments.first()?.text;
        let image = Image::of(self.container);
        // The rule `no-shell` has the better message for a script in an image without a shell.
        if image.starts_kubectl() && !(script::is_shell(first) && image.has_no_shell()) {
            return Some(Some("kubectl"));
        }
        if script::is_shell(first) || first.ends_with("kubectl") {
            return Some(None);
        }
        let words: Vec<&str> = arguments.iter().map(|word| word.text.as_str()).collect();
        let names_built_in_types = || match requests::read(&Arguments::parse(&words), &self.model.types, &|_| None) {
            Reading::Requests(requests) => requests.iter().all(|request| request.of.origin == Origin::BuiltIn),
            _ => false,
        };
        let is_kubectl_image = image.repository.contains("kubectl") && first != "-c" && !first.starts_with('/');
        let of_image = [("curlimages/curl", "curl"), ("alpine/curl", "curl"), ("alpine/helm", "helm")];
        let of_image = of_image.into_iter().find(|(known, _)| image.is(known));
        match of_image {
            Some((_, program)) => Some(Some(program).filter(|program| program != first)),
            None => (is_kubectl_image || names_built_in_types()).then_some(Some("kubectl")),
        }
    }

    /// The ConfigMap or Secret that `reference` names under `key`.
    fn source(&self, kind: &str, reference: Node<'t>, key: &str) -> Option<Object<'t>> {
        let may_be_absent = reference.get("optional").as_bool() == Some(true) && !self.hooks_exist;
        let object = self.model.find(kind, reference.get(key).str(), self.namespace).next();
        object.filter(|_| !may_be_absent).map(|input| input.object)
    }

    fn config_map(&self, reference: Node<'t>) -> Option<Node<'t>> {
        Some(self.source("ConfigMap", reference, "name")?.node.get("data")).filter(|data| data.is_mapping())
    }

    /// The container's environment variables, and whether the container may have others that the input does not show.
    fn environment(&self) -> (Vec<(&'t str, Value<'t>)>, bool) {
        let (mut environment, mut has_unknown) = (Vec::new(), self.model.settings.may_set_any_variable);
        for source in self.container.get("envFrom").items() {
            match self.config_map(source.get("configMapRef")).filter(|_| !source.get("prefix").exists()) {
                Some(data) => environment.extend(
                    data.entries().into_iter().map(|(key, value)| (key.str(), Value::new(value.str(), value.into()))),
                ),
                None => has_unknown = true,
            }
        }
        for variable in self.container.get("env").items() {
            let (source, written) = (variable.get("valueFrom"), variable.get("value"));
            let reference = source.get("configMapKeyRef");
            let value = if !source.is_mapping() {
                Value::new(kubelet_expand(written.str(), &environment, has_unknown), written.into())
            } else if source.at("fieldRef.fieldPath").str() == "metadata.namespace" {
                Value::new(self.namespace, source.into())
            } else if source.at("fieldRef.fieldPath").str().ends_with("job-name']") && !self.job.name.is_empty() {
                Value::new(self.job.name, source.into())
            } else {
                let data_value = self.config_map(reference).map(|data| data.get(reference.get("key").str()));
                data_value
                    .filter(|node| node.exists())
                    .map_or_else(|| Value::unknown(source.into()), |node| Value::new(node.str(), node.into()))
            };
            environment.push((variable.get("name").str(), value));
        }
        (environment, has_unknown)
    }

    fn known_folders(&self) -> Vec<&'t str> {
        let mounts = || self.container.get("volumeMounts").items();
        let folder_of = |mount: Node<'t>| mount.get("mountPath").str().trim_end_matches('/');
        let is_known = |mount: &Node<'t>| {
            let source =
                self.volume(*mount).and_then(|volume| self.source("ConfigMap", volume.get("configMap"), "name"));
            source.is_some_and(|source| source.node.get("data").is_mapping() && !source.node.get("binaryData").exists())
                && !mount.get("subPath").exists()
                && mounts().all(|other| other == *mount || !folder_of(other).starts_with(folder_of(*mount)))
        };
        mounts().filter(is_known).map(folder_of).collect()
    }

    fn volume(&self, mount: Node<'t>) -> Option<Node<'t>> {
        self.pod.spec.get("volumes").items().find(|volume| volume.get("name").str() == mount.get("name").str())
    }

    fn mounts(&self) -> Mounts<'t> {
        let mut not_executable = BTreeSet::new();
        let mut files = BTreeMap::new();
        for (name, text) in [("namespace", self.namespace), ("token", script::ACCOUNT_TOKEN)] {
            files.extend(
                ACCOUNT_FOLDERS.map(|folder| (format!("{folder}/{name}"), Value::new(text, self.container.into()))),
            );
        }
        let mut secret_folders = Vec::new();
        for mount in self.container.get("volumeMounts").items() {
            let Some(volume) = self.volume(mount) else { continue };
            let folder = mount.get("mountPath").str();
            for source in volume.at("projected.sources").items().chain([volume]) {
                let (config_map, secret) = (source.get("configMap"), source.get("secret"));
                if secret.exists() {
                    secret_folders.push(folder);
                }
                let (reference, object) = match secret.exists() {
                    true => {
                        (secret, self.source("Secret", secret, if source == volume { "secretName" } else { "name" }))
                    }
                    false => (config_map, self.source("ConfigMap", config_map, "name")),
                };
                for (key, content) in object.map(contents).unwrap_or_default() {
                    let item = reference.get("items").items().find(|item| item.get("key").str() == key.str());
                    let name = item.map_or(key.str(), |item| item.get("path").str());
                    let path = match mount.get("subPath").text() {
                        Some(only) if only == name => folder.to_owned(),
                        Some(_) => continue,
                        None => format!("{}/{name}", folder.trim_end_matches('/')),
                    };
                    let modes = [reference.get("defaultMode"), volume.at("projected.defaultMode")];
                    let mode = item.map(|item| item.get("mode")).into_iter().chain(modes).find(|mode| mode.exists());
                    if mode.is_none_or(|mode| mode.as_i64().is_some_and(|bits| bits & 0o111 == 0)) {
                        not_executable.insert(path.clone());
                    }
                    if secret.exists() && !self.model.settings.reads_secrets {
                        self.model.has_unread_secret.set(true);
                        files.insert(path, Value::unknown(content.at));
                    } else {
                        files.insert(path, content);
                    }
                }
            }
        }
        Mounts { files, secret_folders, not_executable }
    }
}

/// The keys of a ConfigMap or Secret that hold text, each with that text.
fn contents(object: Object<'_>) -> Vec<(Node<'_>, Value<'_>)> {
    let (encoded, plain) = if object.kind == "Secret" { ("data", "stringData") } else { ("binaryData", "data") };
    let decoded = object.node.get(encoded).entries().into_iter().filter_map(|(key, content)| {
        let text = String::from_utf8(yaml::deserialize::<ByteString>(content).ok()?.0).ok()?;
        Some((key, Value::new(text, Place { is_exact: false, ..content.into() })))
    });
    let written = object.node.get(plain).entries().into_iter();
    decoded.chain(written.map(|(key, content)| (key, Value::new(content.str(), content.into())))).collect()
}

/// The kubelet replaces `$(NAME)` if NAME is a variable of the container, and `$$` by `$`.
fn kubelet_expand(text: &str, environment: &[(&str, Value<'_>)], has_unknown: bool) -> String {
    const MAX_BYTES: usize = 2 << 20;
    let (mut out, mut rest) = (String::with_capacity(text.len()), text);
    let last_close = text.rfind(')').map_or(text.len(), |position| text.len() - position);
    while let Some((before, after)) = rest.split_once('$') {
        out += before;
        match after
            .strip_prefix('(')
            .filter(|inside| inside.len() >= last_close)
            .and_then(|inside| inside.split_once(')'))
        {
            Some((name, after)) => {
                match environment.iter().rfind(|(known, _)| *known == name) {
                    Some((_, value)) if out.len() + value.text.len() > MAX_BYTES => out.push(UNKNOWN),
                    Some((_, value)) => out += &value.text,
                    None if has_unknown && looks_like_variable(name) => out.push(UNKNOWN),
                    None => out.extend(["$(", name, ")"]),
                }
                rest = after;
            }
            None => {
                out.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
            }
        }
    }
    out + rest
}

/// `$(date)` is more likely a shell's command.
fn looks_like_variable(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
}
