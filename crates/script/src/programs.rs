//! What is known of programs by their name.

use std::rc::Rc;

use crate::{ListingFilter, ListingRoute, Value, value::Evidence};

/// Programs that never call the API server, and whose failure does not mean that the teardown failed.
const LOCAL: &str = "alias awk base64 basename bc bunzip2 cat chmod chown cmp column comm cp cut date df diff dirname du egrep \
    env envsubst expr fgrep find fold getent getopts grep gunzip gzip hash head hostname id jq kill killall let ln logger \
    ls md5sum mkdir mktemp mv nl nslookup od openssl paste pgrep pkill printenv ps pwd readlink realpath rev rm rmdir sed \
    seq sha1sum sha256sum sha512sum shopt sleep sort stat sync tac tail tar tee touch tput tr true type ulimit umask \
    uname uniq unxz unzip wait wc which whoami xz yes yq zcat";

/// Programs that run the command in their arguments.
pub const WRAPPERS: [&str; 11] =
    ["command", "exec", "env", "nice", "nohup", "time", "timeout", "stdbuf", "tini", "dumb-init", "busybox"];

/// The commands that act on the shell itself.
const BUILTINS: [&str; 21] = [
    ":",
    ".",
    "[",
    "break",
    "cd",
    "continue",
    "echo",
    "eval",
    "exit",
    "false",
    "mapfile",
    "printf",
    "read",
    "readarray",
    "return",
    "set",
    "shift",
    "source",
    "test",
    "trap",
    "unset",
];

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn is_kubectl(path: &str) -> bool {
    matches!(base_name(path), "kubectl" | "oc" | "kuberlr")
}

pub fn is_shell(path: &str) -> bool {
    matches!(base_name(path), "sh" | "bash" | "ash" | "dash" | "ksh" | "zsh")
}

/// Whether the shell promises no more than POSIX.
pub fn is_sh(path: &str) -> bool {
    matches!(base_name(path), "sh" | "ash" | "dash")
}

pub fn is_local(name: &str) -> bool {
    LOCAL.split_ascii_whitespace().any(|known| known == name)
}

pub fn is_known(name: &str) -> bool {
    let others = ["xargs", "curl", "wget", "helm", "flux"];
    is_kubectl(name)
        || is_shell(name)
        || is_local(name)
        || [&WRAPPERS[..], &BUILTINS, &others].iter().any(|list| list.contains(&name))
}

/// What a local program prints, given its input.
pub fn output<'t>(name: &str, arguments: &[Value<'t>], input: &Value<'t>) -> Value<'t> {
    let has_flag = |letter: char| {
        arguments.iter().any(|word| {
            word.text.strip_prefix('-').is_some_and(|flags| !flags.starts_with('-') && flags.contains(letter))
        })
    };
    let operand = arguments.iter().find(|word| !word.text.starts_with('-'));
    // A filter of lines keeps each line's form: `pvc/…` still names a PVC.
    let some_lines = || if input.known().is_some() { input.with_unknown_text() } else { input.clone() };
    let (mut printed, filter) = match (name, operand.and_then(Value::known)) {
        ("cat" | "tee" | "sort" | "uniq" | "tac" | "envsubst", _)
            if name != "envsubst" || !input.text.contains('$') =>
        {
            (input.clone(), ListingFilter::None)
        }
        ("head" | "tail", _) => (some_lines(), ListingFilter::None),
        ("grep" | "egrep" | "fgrep", _) if has_flag('f') => (some_lines(), ListingFilter::Other),
        // A pattern with a quote searches JSON, so it selects by something other than the name.
        ("grep" | "egrep" | "fgrep", Some(pattern)) if pattern.contains('"') => (some_lines(), ListingFilter::Other),
        ("grep" | "egrep" | "fgrep", Some("" | ".")) => (some_lines(), ListingFilter::None),
        ("grep" | "egrep" | "fgrep", _) if has_flag('v') => (some_lines(), ListingFilter::None),
        ("grep" | "egrep" | "fgrep", Some(pattern)) if !has_flag('x') && !pattern.ends_with(['$', ' ']) => (
            if has_flag('o') || has_flag('c') { input.with_unknown_text() } else { some_lines() },
            ListingFilter::Substring(pattern.into()),
        ),
        ("grep" | "egrep" | "fgrep", _) => (some_lines(), ListingFilter::Other),
        ("awk", Some(program))
            if program.trim_start().starts_with("{print") || program.trim_start().starts_with("{ print") =>
        {
            (input.with_unknown_text(), ListingFilter::None)
        }
        ("tr", Some(from)) if let Some(text) = recased(input, from, arguments.last()) => {
            (input.with_text(text), ListingFilter::None)
        }
        ("cut" | "tr" | "sed", _) => (input.with_unknown_text(), ListingFilter::None),
        _ => (input.with_unknown_text(), ListingFilter::Other),
    };
    let is_inexact_grep =
        name.ends_with("grep") && (['v', 'i', 'w'].into_iter().any(has_flag) || input.filter != ListingFilter::None);
    printed.is_filter_inexact |= is_inexact_grep || matches!(name, "head" | "tail");
    if filter > printed.filter {
        printed.filter = filter;
    }
    printed.route = route(name, arguments, input);
    printed.evidence = served_types(name, arguments, input).map(Rc::new);
    printed
}

/// What a plain grep leaves of a list of served types.
fn served_types(name: &str, arguments: &[Value<'_>], input: &Value<'_>) -> Option<Evidence> {
    let Evidence::ServedTypes(patterns) = input.evidence.as_deref()? else { return None };
    let (flags, operands): (Vec<&str>, Vec<&str>) =
        arguments.iter().map(|word| word.text.as_str()).partition(|word| word.starts_with('-'));
    let is_plain = flags.iter().all(|flag| flag[1..].chars().all(|letter| "qwxiFE".contains(letter)));
    let ("grep", [pattern], true) = (name, &operands[..], is_plain) else { return None };
    Some(Evidence::ServedTypes(patterns.iter().cloned().chain([pattern.to_string()]).collect()))
}

/// What `tr` makes of known text, if it only changes the case.
fn recased(input: &Value<'_>, from: &str, to: Option<&Value<'_>>) -> Option<String> {
    match (from, to?.known()?) {
        ("A-Z" | "[A-Z]" | "[:upper:]", "a-z" | "[a-z]" | "[:lower:]") => Some(input.known()?.to_ascii_lowercase()),
        ("a-z" | "[a-z]" | "[:lower:]", "A-Z" | "[A-Z]" | "[:upper:]") => Some(input.known()?.to_ascii_uppercase()),
        _ => None,
    }
}

fn route(name: &str, arguments: &[Value<'_>], input: &Value<'_>) -> ListingRoute {
    let words = || arguments.iter().map(|word| word.text.clone());
    let is_typed = input.text.contains('/');
    match (name, words().collect::<String>().replace(' ', "").as_str()) {
        ("cat" | "sort" | "uniq", "") | ("sort", "-u") | ("grep", "." | "-q.") => input.route.clone(),
        ("awk", "{print$1}") if !is_typed => input.route.clone(),
        ("awk", "-F/{print$2}") | ("cut", "-d/-f2") if is_typed => input.route.clone(),
        ("wc", "-l" | "-w") if input.route == ListingRoute::Direct => ListingRoute::Count,
        ("grep", _) if input.route == ListingRoute::Direct => {
            ListingRoute::Grep { arguments: words().collect(), is_typed }
        }
        _ => ListingRoute::Other,
    }
}
