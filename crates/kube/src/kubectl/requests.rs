//! What a command line does, and to which objects.

use yaml::Tree;

pub use super::request::{Reading, Request};
use super::{UNKNOWN, arguments::Arguments, paths, verbs::Action};
use crate::types::{Type, Types};

pub const SUBCOMMANDS: [&str; 32] = [
    "annotate",
    "api-resources",
    "api-versions",
    "apply",
    "auth",
    "cluster-info",
    "config",
    "cordon",
    "cp",
    "create",
    "debug",
    "delete",
    "describe",
    "drain",
    "edit",
    "exec",
    "explain",
    "expose",
    "get",
    "kustomize",
    "label",
    "logs",
    "patch",
    "replace",
    "rollout",
    "run",
    "scale",
    "set",
    "taint",
    "uncordon",
    "version",
    "wait",
];

/// What `all` stands for on a cluster without CRDs in that category.
const ALL: &str = "po,rc,svc,ds,deploy,rs,sts,hpa,cj,jobs";

pub enum Manifests {
    Text(String),
    /// Objects that an earlier command listed: their types, each with its namespace where that is known.
    Listed(Vec<(Type, Option<String>)>),
}

/// Gives the content of a `--filename`.
pub type Files<'f> = &'f dyn Fn(&str) -> Option<Manifests>;

pub fn read(arguments: &Arguments<'_>, types: &Types, files: Files<'_>) -> Reading {
    let subcommand = arguments.subcommand();
    let second = arguments.operands.get(1).map_or("", |(_, word)| word);
    let is_client_side =
        arguments.flag("dry-run").is_some_and(|flag| !matches!(flag.value, Some("server" | "none" | "false")));
    if arguments.is_on("local") || arguments.is_on("help") || (is_client_side && subcommand == "create") {
        return Reading::Free;
    }
    let (action, skip) = match (subcommand, second) {
        ("", _) => return Reading::Incomplete,
        ("api-resources" | "api-versions" | "explain", _) => return Reading::Discovery,
        ("version" | "config" | "kustomize" | "completion" | "help", _) | ("auth", "can-i" | "whoami") => {
            return Reading::Free;
        }
        ("get", _) if arguments.is_on("watch") || arguments.is_on("watch-only") => (Action::Watch, 1),
        ("get" | "describe", _) => (Action::Get, 1),
        ("delete", _) if is_client_side => (Action::Get, 1),
        ("delete", _) => (Action::Delete { waits: waits(arguments) }, 1),
        ("wait", _) => (Action::Wait { for_deletion: arguments.value("for") == Some("delete") }, 1),
        ("patch", _) => (Action::Patch { from_manifest: arguments.flag("filename").is_some() }, 1),
        ("annotate" | "label" | "taint" | "cordon" | "uncordon", _) => (Action::Edit, 1),
        ("rollout", "restart" | "pause" | "resume") | ("set", "env" | "image" | "resources") => (Action::Edit, 2),
        ("rollout", "status") => (Action::RolloutStatus, 2),
        ("scale", _) => (Action::Scale, 1),
        ("create", _) => (Action::Create, 1),
        ("apply", _) if arguments.is_on("server-side") => (Action::ServerSideApply, 1),
        ("apply", _) => (Action::Apply, 1),
        ("replace", _) if !arguments.is_on("force") => (Action::Replace, 1),
        ("logs", _) => (Action::Logs, 1),
        ("exec", _) => (Action::Exec, 1),
        (word, _) if word.contains(UNKNOWN) => {
            return Reading::Unknown("its subcommand is known only at run time".into());
        }
        (word, _) => return Reading::Unknown(format!("the calls of `kubectl {word}` are not known")),
    };
    let is_stray = |word: &str| matches!(word, "&&" | "||" | ";" | "|" | "kubectl" | "echo");
    if let Some((_, word)) = arguments.operands.iter().skip(2).find(|(_, word)| is_stray(word)) {
        return Reading::Unknown(format!("kubectl would take `{word}` for the name of an object"));
    }
    let reader = Reader { arguments, types, action };
    let result = match arguments.value("raw") {
        Some(path) => return paths::read(path, action, types),
        None if arguments.flag("kustomize").is_some() => Err("the objects of a kustomization are not known".to_owned()),
        None if arguments.flag("filename").is_some() => reader.manifests(files),
        None => reader.operands(arguments.operands.get(skip..).unwrap_or_default()),
    };
    match result {
        Ok(requests) if requests.is_empty() => Reading::Incomplete,
        Ok(requests) => Reading::Requests(requests),
        Err(reason) => Reading::Unknown(reason),
    }
}

fn waits(arguments: &Arguments<'_>) -> bool {
    arguments.switch("wait").unwrap_or(true)
        && arguments.flag("dry-run").is_none_or(|flag| flag.value != Some("server"))
}

struct Reader<'a> {
    arguments: &'a Arguments<'a>,
    types: &'a Types,
    action: Action,
}

impl Reader<'_> {
    fn request(&self, of: Type, name: Option<(&str, Option<usize>)>) -> Request {
        let name = name.map(|(name, position)| (name.to_owned(), position));
        let [subresource, labels, fields] =
            ["subresource", "selector", "field-selector"].map(|flag| self.arguments.value(flag).map(str::to_owned));
        Request { name, subresource, labels, fields, ..Request::new(self.action, of) }
    }

    fn by_word(&self, word: &str, name: Option<(&str, usize)>) -> Result<Request, String> {
        if word.contains(UNKNOWN) {
            return Err("the type of its objects is known only at run time".into());
        }
        let request = self.request(self.types.by_word(word), name.map(|(name, position)| (name, Some(position))));
        if matches!(self.action, Action::Logs | Action::Exec) && !request.of.is("", "Pod") {
            return Err("which pod it reaches is known only at run time".into());
        }
        Ok(Request { is_bare: !word.contains('.'), ..request })
    }

    fn operands(&self, operands: &[(usize, &str)]) -> Result<Vec<Request>, String> {
        // What `label`, `annotate`, `taint` and `set` change comes after the objects.
        let signs: &[char] = if self.arguments.subcommand() == "taint" { &['=', ':'] } else { &['='] };
        let is_change = |word: &str| self.action == Action::Edit && (word.contains(signs) || word.ends_with('-'));
        let operands = &operands[..operands.iter().position(|(_, word)| is_change(word)).unwrap_or(operands.len())];
        let implied = match self.arguments.subcommand() {
            "logs" | "exec" => Some("pods"),
            "cordon" | "uncordon" => Some("nodes"),
            _ => None,
        };
        let (type_words, names) = match (operands, implied) {
            ([(_, first), ..], _) if first.contains('/') => {
                let typed = |(position, word): &(usize, &str)| {
                    let (type_word, name) = word.split_once('/').unwrap_or((word, ""));
                    self.by_word(type_word, Some((name, *position)))
                };
                return operands
                    .iter()
                    .take(if implied == Some("pods") { 1 } else { operands.len() })
                    .map(typed)
                    .collect();
            }
            (_, Some("pods")) => ("pods", &operands[..operands.len().min(1)]),
            (_, Some(implied)) => (implied, operands),
            ([(_, "all"), names @ ..], _) => (ALL, names),
            ([(_, "token"), ..], _) => return Err("the calls of `kubectl create token` are not known".into()),
            ([(_, first), ..], _) if self.action == Action::Create => (*first, &[][..]),
            ([(_, first), names @ ..], _) => (*first, names),
            ([], _) => return Ok(Vec::new()),
        };
        let selects = ["all", "selector", "field-selector"].iter().any(|flag| self.arguments.flag(flag).is_some());
        if names.is_empty()
            && !selects
            && !matches!(
                self.action,
                Action::Get | Action::Watch | Action::Create | Action::RolloutStatus | Action::Edit
            )
        {
            return Ok(Vec::new());
        }
        let mut requests = Vec::new();
        for word in type_words.split(',') {
            if names.is_empty() {
                requests.push(self.by_word(word, None));
            }
            requests.extend(names.iter().map(|(position, name)| self.by_word(word, Some((name, *position)))));
        }
        requests.into_iter().collect()
    }

    fn manifests(&self, files: Files<'_>) -> Result<Vec<Request>, String> {
        let mut requests = Vec::new();
        let lists = self.arguments.flags.iter().filter(|flag| flag.name == "filename").filter_map(|flag| flag.value);
        for path in lists.flat_map(|list| list.split(',')) {
            let unknown = || format!("the objects in {} are not known", if path == "-" { "its input" } else { path });
            let text = match files(path).ok_or_else(unknown)? {
                Manifests::Text(text) => text,
                // Listed objects have usually been rewritten before they are created or applied.
                Manifests::Listed(_) if !matches!(self.action, Action::Delete { .. } | Action::Patch { .. }) => {
                    return Err(unknown());
                }
                Manifests::Listed(types) => {
                    let name = UNKNOWN.to_string();
                    let request = |(of, namespace)| Request { namespace, ..self.request(of, Some((&name, None))) };
                    requests.extend(types.into_iter().map(request));
                    continue;
                }
            };
            let trees = [Tree::parse(path, text).map_err(|_| unknown())?];
            let objects = crate::objects(&trees).ok().filter(|objects| !objects.is_empty()).ok_or_else(unknown)?;
            for object in objects {
                if object.kind.contains(UNKNOWN) || object.group.contains(UNKNOWN) {
                    return Err(unknown());
                }
                let request = self.request(self.types.of(object.group, object.kind), Some((object.name, None)));
                // A selector picks among the manifests, and is not sent.
                requests.push(Request { namespace: object.namespace.map(str::to_owned), labels: None, ..request });
            }
        }
        Ok(requests)
    }
}
