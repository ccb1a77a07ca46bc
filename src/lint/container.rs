//! What a container starts with: its command, environment and files.

use std::collections::HashMap;

use super::{
    model::Model,
    pod::{Image, Pod},
    shell::{self, Trace, Value, World},
};
use crate::{
    kube::{
        Object,
        kubectl::{
            UNKNOWN,
            arguments::Arguments,
            requests::{self, Reading},
        },
        types::Origin,
    },
    yaml::Node,
};

const NAMESPACE_FILE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

/// Follows every container of a pod. With `hooks_exist`, every ConfigMap of the input is in the cluster, as it is
/// under a plain applier.
pub fn follow<'t>(
    model: &Model<'_, 't>,
    job: &Object<'t>,
    pod: &Pod<'t>,
    namespace: &str,
    hooks_exist: bool,
) -> Trace<'t> {
    let mut trace = Trace::default();
    for container in pod.containers() {
        let start = Start { model, job, pod, container, namespace, hooks_exist };
        let (environment, has_unknown_environment) = start.environment();
        let word = |node: Node<'t>| Value::new(kubelet_expand(node.str(), &environment), node.into());
        let mut command: Vec<Value<'t>> =
            container.get("command").items().chain(container.get("args").items()).map(word).collect();
        if container.get("command").items().next().is_none() {
            let image = container.get("image");
            match start.entrypoint(&command) {
                Some(program) => command
                    .splice(..0, program.map(|name| Value::new(name, container.get("args").item(0).into())))
                    .for_each(drop),
                None => {
                    trace
                        .unfollowed
                        .push((image.into(), "what this image's own program asks of the cluster is not known".into()));
                    continue;
                }
            }
        }
        let (files, secret_folders) = start.mounts();
        let world =
            World { types: &model.types, namespace, environment, has_unknown_environment, files, secret_folders };
        shell::follow(world, &command, &mut trace);
    }
    trace
}

struct Start<'a, 't> {
    model: &'a Model<'a, 't>,
    job: &'a Object<'t>,
    pod: &'a Pod<'t>,
    container: Node<'t>,
    namespace: &'a str,
    hooks_exist: bool,
}

impl<'t> Start<'_, 't> {
    /// The program that the image puts before `arguments`, if any. `None` if that is not known.
    fn entrypoint(&self, arguments: &[Value<'t>]) -> Option<Option<&'static str>> {
        let first = &arguments.first()?.text;
        if shell::is_shell(first) || first.ends_with("kubectl") {
            return Some(None);
        }
        let words: Vec<&str> = arguments.iter().map(|word| word.text.as_str()).collect();
        let names_built_in_types = || match requests::read(&Arguments::parse(&words), &self.model.types, &|_| None) {
            Reading::Requests(requests) => requests.iter().all(|request| request.of.origin == Origin::BuiltIn),
            _ => false,
        };
        let is_kubectl_image =
            Image::of(self.container).repository.contains("kubectl") && first != "-c" && !first.starts_with('/');
        (is_kubectl_image || names_built_in_types()).then_some(Some("kubectl"))
    }

    /// The data of the ConfigMap or Secret that `reference` names under `key`.
    fn data(&self, kind: &str, reference: Node<'t>, key: &str) -> Option<Node<'t>> {
        let may_be_absent = reference.get("optional").as_bool() == Some(true) && !self.hooks_exist;
        let object =
            self.model.find(kind, reference.get(key).str(), self.namespace).next().filter(|_| !may_be_absent)?;
        Some(object.node.get(if kind == "Secret" { "stringData" } else { "data" })).filter(|data| data.is_mapping())
    }

    /// The variables, and whether there may be others.
    fn environment(&self) -> (Vec<(&'t str, Value<'t>)>, bool) {
        let (mut environment, mut has_unknown) = (Vec::new(), self.model.settings.may_set_any_variable);
        for source in self.container.get("envFrom").items() {
            match self.data("ConfigMap", source.get("configMapRef"), "name").filter(|_| !source.get("prefix").exists())
            {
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
                Value::new(kubelet_expand(written.str(), &environment), written.into())
            } else if source.at("fieldRef.fieldPath").str() == "metadata.namespace" {
                Value::new(self.namespace, source.into())
            } else if source.at("fieldRef.fieldPath").str().ends_with("job-name']") && !self.job.name.is_empty() {
                Value::new(self.job.name, source.into())
            } else {
                let entry = self.data("ConfigMap", reference, "name").map(|data| data.get(reference.get("key").str()));
                entry
                    .filter(|entry| entry.exists())
                    .map_or_else(|| Value::unknown(source.into()), |entry| Value::new(entry.str(), entry.into()))
            };
            environment.push((variable.get("name").str(), value));
        }
        (environment, has_unknown)
    }

    /// The files whose content is in the input, and the folders that hold Secrets.
    fn mounts(&self) -> (HashMap<String, Value<'t>>, Vec<&'t str>) {
        let mut files = HashMap::from([(NAMESPACE_FILE.to_owned(), Value::new(self.namespace, self.container.into()))]);
        let mut secret_folders = Vec::new();
        for mount in self.container.get("volumeMounts").items() {
            let mut volumes = self.pod.spec.get("volumes").items();
            let Some(volume) = volumes.find(|volume| volume.get("name").str() == mount.get("name").str()) else {
                continue;
            };
            let folder = mount.get("mountPath").str();
            for source in volume.at("projected.sources").items().chain([volume]) {
                let (config_map, secret) = (source.get("configMap"), source.get("secret"));
                secret_folders.extend(secret.exists().then_some(folder));
                let (reference, data) = match secret.exists() {
                    true => (secret, self.data("Secret", secret, if source == volume { "secretName" } else { "name" })),
                    false => (config_map, self.data("ConfigMap", config_map, "name")),
                };
                for (key, content) in data.map(Node::entries).unwrap_or_default() {
                    let item = reference.get("items").items().find(|item| item.get("key").str() == key.str());
                    let name = item.map_or(key.str(), |item| item.get("path").str());
                    let path = match mount.get("subPath").text() {
                        Some(only) if only == name => folder.to_owned(),
                        Some(_) => continue,
                        None => format!("{}/{name}", folder.trim_end_matches('/')),
                    };
                    files.insert(path, Value::new(content.str(), content.into()));
                }
            }
        }
        (files, secret_folders)
    }
}

/// The kubelet replaces `$(NAME)` if NAME is a variable of the container, and `$$` by `$`.
fn kubelet_expand(text: &str, environment: &[(&str, Value<'_>)]) -> String {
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
