//! Command lines that fail whatever the cluster holds.
//!
//! Mirrors <https://github.com/kubernetes/kubectl/tree/v0.34.0/pkg/cmd>, and the resource builder of
//! <https://github.com/kubernetes/cli-runtime/tree/v0.34.0/pkg/resource>.

use kube_core::Expression;
use yaml::{Tree, words};

use super::{
    UNKNOWN,
    arguments::{Arguments, flag_table, takes_value},
    requests::{Request, SUBCOMMANDS},
    verbs::Action,
};
use crate::{
    selector,
    syntax::Syntax,
    types::{Origin, Type, Types},
};

/// The help for lines that have become one.
pub const KEEP_LINES: &str = "write the script as a `|` block, since `>` joins its lines";

#[derive(Clone)]
pub struct Mistake {
    pub what: String,
    pub help: String,
    /// False if the finding rests on a guess about the type, or about kubectl's version.
    pub is_sure: bool,
}

impl Mistake {
    pub fn new(what: impl Into<String>, help: impl Into<String>) -> Self {
        Self { what: what.into(), help: help.into(), is_sure: true }
    }
}

/// What kubectl refuses before it looks at any object.
pub fn of_command_line(arguments: &Arguments<'_>) -> Option<Mistake> {
    unknown_subcommand(arguments.subcommand())
        .or_else(|| unknown_flag(arguments))
        .or_else(|| bad_value(arguments))
        .or_else(|| missing_flag(arguments))
        .or_else(|| bad_patch(arguments))
        .or_else(|| exec_without_dashes(arguments))
        .or_else(|| of_path(arguments.value("raw")?))
}

/// What makes the API server answer 404 to any call on this path.
pub fn of_path(path: &str) -> Option<Mistake> {
    let ["", "apis", group, version, _, ..] = path.split('/').collect::<Vec<_>>()[..] else { return None };
    let since = crate::types::removed_in(&format!("{group}/{version}"))?;
    Some(Mistake::new(format!("Kubernetes {since} removed {group}/{version}"), "use the current version in the path"))
}

/// Reports only an evident slip, since any other unknown subcommand may be a plugin.
fn unknown_subcommand(word: &str) -> Option<Mistake> {
    if word.contains(UNKNOWN) || word.is_empty() || SUBCOMMANDS.contains(&word) {
        return None;
    }
    let last_part = word.rsplit('/').next().unwrap_or(word);
    let help = match words::nearest(word, SUBCOMMANDS).filter(|near| strsim::osa_distance(near, word) == 1) {
        _ if word.contains(char::is_whitespace) => "give each word as an argument of its own".to_owned(),
        _ if last_part == "kubectl" => "kubectl is named twice; leave one out".to_owned(),
        _ if matches!(last_part, "sh" | "bash") => "the image runs kubectl; give the shell as `command`".to_owned(),
        near => format!("did you mean `{}`?", near.filter(|near| near.len() > 3)?),
    };
    Some(Mistake::new(format!("kubectl has no command {word:?}"), help))
}

/// A flag that resembles no known flag is not reported: it may belong to an older or newer kubectl.
fn unknown_flag(arguments: &Arguments<'_>) -> Option<Mistake> {
    let command = match (arguments.subcommand(), arguments.operands.get(1)) {
        ("rollout", Some((_, second))) => format!("rollout {second}"),
        (first, _) => first.to_owned(),
    };
    let of = |wanted: &str| flag_table().find(|(own, _)| *own == wanted).map(|(_, flags)| flags);
    let own = of(&command)?.chain(of("*")?);
    arguments.flags.iter().filter(|flag| !own.clone().any(|known| known == flag.name)).find_map(|flag| {
        let dashes = Some("--").filter(|_| !flag.name.starts_with('-')).unwrap_or_default();
        let is_anothers = flag_table().any(|(_, mut flags)| flags.any(|known| known == flag.name));
        let near = || own.clone().find(|known| known.len() > 4 && strsim::osa_distance(known, flag.name) == 1);
        let help = match flag.name {
            "selector" | "field-selector" | "all" | "all-namespaces" if command != "get" && command != "describe" => {
                format!("list the objects first, as in `kubectl get … -o name | xargs -r kubectl {command} …`")
            }
            "ignore-not-found" => "run the command only if the object exists".to_owned(),
            _ if is_anothers => "remove the flag".to_owned(),
            name if name.contains(' ') && !name.contains(UNKNOWN) => "give each word as an argument of its own".into(),
            _ => format!("did you mean --{}?", near()?),
        };
        Some(Mistake::new(format!("`kubectl {command}` has no flag {dashes}{}", flag.name), help))
    })
}

fn bad_value(arguments: &Arguments<'_>) -> Option<Mistake> {
    let subcommand = arguments.subcommand();
    arguments.flags.iter().find_map(|flag| {
        if flag.value.is_none() && takes_value(flag.name) {
            return Some(Mistake::new(
                format!("--{} has no value", flag.name),
                "give it one; is a template's value empty?",
            ));
        }
        let value = flag.value.filter(|value| !value.contains(UNKNOWN))?;
        let is_one_of = |known: &str| known.split(' ').any(|word| word.eq_ignore_ascii_case(value));
        let (is_valid, wanted) = match (subcommand, flag.name) {
            (_, "timeout") => (is_duration(value), "a time with its unit, such as 60s"),
            (_, "namespace") => {
                (!value.contains([' ', '$', '"', '\'', '/']) && !value.starts_with('-'), "the bare name of a namespace")
            }
            (_, "selector") => (is_selector(value), "a selector such as app=shop"),
            (_, "all" | "all-namespaces" | "force" | "ignore-not-found" | "overwrite" | "wait") => {
                (is_one_of("true false t f 0 1"), "true or false")
            }
            ("delete", "output") => (matches!(value, "" | "name"), "name, which is the only form that delete prints"),
            ("get", "output") => (is_format(value), "a format such as name, json or jsonpath={.metadata.name}"),
            ("patch", "type") => (is_one_of("json merge strategic"), "json, merge or strategic"),
            ("wait", "for") => (
                is_one_of("delete create") || value.starts_with("condition=") || value.starts_with("jsonpath="),
                "delete, create, condition=… or jsonpath=…",
            ),
            ("delete", "cascade") => {
                (is_one_of("background foreground orphan true false t f 0 1"), "background, foreground or orphan")
            }
            (_, "grace-period" | "replicas") => (value.parse::<i64>().is_ok(), "a whole number"),
            _ => return None,
        };
        (!is_valid).then(|| Mistake::new(format!("--{} cannot be {value:?}", flag.name), format!("give it {wanted}")))
    })
}

fn is_selector(text: &str) -> bool {
    let is_valid = |term: &Expression| {
        let (key, values) = selector::key_and_values(term);
        Syntax::LabelKey.fault(key).is_none() && values.iter().all(|value| Syntax::LabelValue.fault(value).is_none())
    };
    // `selector::terms` reads neither comparisons of numbers nor an empty set.
    text.contains(['<', '>']) || text.contains("()") || selector::terms(text).iter().all(is_valid)
}

fn is_format(text: &str) -> bool {
    const FORMATS: &str = "json yaml kyaml name wide go-template go-template-file template templatefile jsonpath \
                           jsonpath-as-json jsonpath-file custom-columns custom-columns-file";
    let (name, template) = text.split_once('=').unwrap_or((text, ""));
    let is_cut_off = name == "jsonpath" && template.contains('{') && !template.contains('}');
    text.is_empty() || (!is_cut_off && FORMATS.split_ascii_whitespace().any(|known| known.eq_ignore_ascii_case(name)))
}

/// Whether Go's `time.ParseDuration` accepts `text`.
fn is_duration(text: &str) -> bool {
    let text = text.trim_start_matches(['-', '+']);
    let is_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut units = text.split(is_number).filter(|unit| !unit.is_empty());
    text == "0"
        || (text.starts_with(is_number)
            && !text.ends_with(is_number)
            && units.all(|unit| matches!(unit, "ns" | "us" | "µs" | "ms" | "s" | "m" | "h")))
}

fn missing_flag(arguments: &Arguments<'_>) -> Option<Mistake> {
    let needed: &[&str] = match arguments.subcommand() {
        "patch" => &["patch", "patch-file"],
        "wait" => &["for"],
        "scale" => &["replicas"],
        _ => return None,
    };
    // A word that is known only at run time may be the flag.
    let may_have_it = needed.iter().any(|name| arguments.flag(name).is_some())
        || arguments.operands.iter().any(|(_, word)| word.starts_with(UNKNOWN))
        || arguments.flags.iter().any(|flag| flag.name.contains(UNKNOWN));
    let what = format!("`kubectl {}` needs --{}", arguments.subcommand(), needed[0]);
    (!may_have_it).then(|| Mistake::new(what, "add the flag"))
}

fn exec_without_dashes(arguments: &Arguments<'_>) -> Option<Mistake> {
    // A word that is known only at run time may be a flag or the dashes.
    let has_bare_command = arguments.subcommand() == "exec"
        && arguments.can_take_a_flag
        && arguments.operands.len() > 2
        && !arguments.operands[2..].iter().any(|(_, word)| word.starts_with(UNKNOWN));
    let mistake =
        || Mistake::new("since 1.31, `kubectl exec` takes a command only after `--`", "put `--` before the command");
    has_bare_command.then(|| Mistake { is_sure: false, ..mistake() })
}

fn bad_patch(arguments: &Arguments<'_>) -> Option<Mistake> {
    let text = arguments.value("patch").filter(|text| arguments.subcommand() == "patch" && !text.contains(UNKNOWN))?;
    let kind = Some(arguments.value("type").unwrap_or("strategic")).filter(|kind| !kind.contains(UNKNOWN))?;
    // kubectl takes YAML too, but not if it starts as a JSON object does.
    let is_bad_json = text.trim_start().starts_with('{') && serde_json::from_str::<serde_json::Value>(text).is_err();
    let tree = Tree::parse("patch", text.to_owned()).ok().filter(|_| !is_bad_json);
    match (tree.as_ref().and_then(|tree| tree.roots().next()), kind.eq_ignore_ascii_case("json")) {
        (Some(list), true) if list.is_sequence() => None,
        (Some(object), false) if object.is_mapping() => None,
        (Some(list), false) if list.is_sequence() => {
            Some(Mistake::new("its patch is a list of operations, but not of the type json", "give it --type=json"))
        }
        (Some(object), true) if object.is_mapping() => {
            Some(Mistake::new("a patch of the type json must be a list of operations", "give it --type=merge"))
        }
        _ => Some(Mistake::new(
            format!("its patch is not a JSON object or list: {text}"),
            "check its quotes and brackets",
        )),
    }
}

/// What is wrong with the way in which a command line chooses this object.
pub fn of_request(arguments: &Arguments<'_>, request: &Request) -> Option<Mistake> {
    let has = |flag: &str| arguments.value(flag).is_some();
    let typed_name = request.name.as_ref().filter(|(_, position)| position.is_some()).map(|(name, _)| name.as_str());
    // A word that is known only at run time may be a flag, or nothing.
    let is_surely_named = typed_name.is_some_and(|name| !name.starts_with(UNKNOWN));
    let selects = has("selector") || has("field-selector");
    if is_surely_named && (selects || (arguments.is_on("all") && arguments.subcommand() == "delete")) {
        Some(Mistake::new("it has both a name and a selector or --all", "choose its objects in one way"))
    } else if selects && arguments.is_on("all") && matches!(arguments.subcommand(), "delete" | "label" | "annotate") {
        Some(Mistake::new("it has both a selector and --all", "remove --all"))
    } else if is_surely_named && arguments.is_on("all-namespaces") && request.of.namespaced {
        let mistake = Mistake::new("kubectl cannot look for a name in all namespaces", "give it --namespace");
        Some(Mistake { is_sure: request.of.origin != Origin::Guessed, ..mistake })
    } else {
        let of_name = typed_name.and_then(|name| bad_name(request, name));
        of_name.or_else(|| misspelt_type(&request.of)).or_else(|| strategic_patch(arguments, request))
    }
}

/// Not a sure mistake, since a CRD may have such a name.
fn misspelt_type(of: &Type) -> Option<Mistake> {
    // Short names are all alike.
    let word = Some(of.kind.to_lowercase()).filter(|word| of.origin == Origin::Guessed && word.len() > 6)?;
    // A letter in front is no slip, as in Knative's `kservice`.
    let is_near = |name: &&String| {
        strsim::osa_distance(&name.to_lowercase(), &word) == 1 && !word.ends_with(&name.to_lowercase())
    };
    let known = Types::default();
    let built_in = known.all().filter(|own| own.origin == Origin::BuiltIn && of.group.is_empty());
    let meant = built_in.flat_map(|own| [&own.kind, &own.plural]).find(is_near)?.to_lowercase();
    let mistake = Mistake::new(format!("no built-in type is called `{}`", of.kind), format!("did you mean `{meant}`?"));
    Some(Mistake { is_sure: false, ..mistake })
}

/// A second command that no shell has set apart, so that kubectl takes its words for names.
pub fn joined_command(arguments: &Arguments<'_>) -> Option<Mistake> {
    let words: Vec<&str> = arguments.operands.iter().map(|(_, word)| *word).collect();
    let (what, help) = words.windows(2).skip(1).find_map(|two| match two {
        _ if matches!(arguments.subcommand(), "exec" | "run" | "debug") => None,
        [operator @ ("&&" | "||" | ";" | "|"), _] => Some((*operator, "run the line with `sh -c`")),
        ["kubectl", next] if SUBCOMMANDS.contains(next) => Some(("kubectl", KEEP_LINES)),
        _ => None,
    })?;
    Some(Mistake::new(format!("kubectl takes `{what}` for a name, so the next command never runs"), help))
}

fn bad_name(request: &Request, name: &str) -> Option<Mistake> {
    if name.contains('/') {
        let what = format!("it names the type twice, once by itself and once in `{name}`");
        return Some(Mistake::new(what, "leave out the first"));
    }
    let help = match name.chars().find(|c| "*$,\"' ".contains(*c)).filter(|_| request.of.has_plain_names())? {
        '*' => "kubectl takes no wildcards; select by a label",
        '$' => "no shell expands a variable here; for one of the container's, write $(NAME)",
        _ => "give each name as a bare word of its own",
    };
    Some(Mistake::new(format!("no {} can have the name `{name}`", request.of.kind), help))
}

fn strategic_patch(arguments: &Arguments<'_>, request: &Request) -> Option<Mistake> {
    let of = &request.of;
    let is_strategic = matches!(request.action, Action::Patch { .. })
        && arguments.value("type").is_none_or(|kind| kind == "strategic")
        && request.subresource.as_deref() != Some("scale");
    let is_custom = of.origin != Origin::BuiltIn && of.group != "policy" && !of.group.ends_with(".openshift.io");
    let what = format!("the custom resource {} takes no strategic merge patch, which is the default", of.qualified());
    // An aggregated API server may accept a strategic merge patch, so a guessed type is not certain to fail.
    (is_strategic && is_custom)
        .then(|| Mistake { is_sure: of.origin != Origin::Guessed, ..Mistake::new(what, "give it --type=merge") })
}
