//! The part of the template that reads values and helpers, and fails the install if one makes a text invalid. At the
//! uninstall it would be too late.
//!
//! `$given` holds their texts, and `$on` has a key for each that is true.

use std::collections::{BTreeMap, BTreeSet};

use kube::syntax::{Syntax, VOLUME_PROTECTIONS};
use spec::config::{Condition, Expression, Text};

use super::go;

type Checks = BTreeMap<Condition, BTreeSet<(Text, Syntax)>>;

/// Reads every value, and finds out which steps are on.
pub fn switches(checks: &Checks) -> String {
    let switches = checks.keys().flat_map(Condition::parts).filter_map(Condition::switch);
    let in_texts = checks.values().flatten().flat_map(|(text, _)| text.expressions());
    let given: BTreeSet<&Expression> = switches.chain(in_texts).filter(|expression| expression.is_given()).collect();
    if given.is_empty() {
        return String::new();
    }
    let mut out = "{{- $given := dict }}{{ $on := dict }}\n".to_owned();
    let path = |given: &&Expression| if let Expression::Value(path) = given { Some(go::string(path)) } else { None };
    let paths: Vec<String> = given.iter().filter_map(path).collect();
    if !paths.is_empty() {
        out += &format!("{{{{- range $path := list {} }}}}\n{}", paths.join(" "), include_str!("given.tpl"));
    }
    let mut seen = BTreeSet::new();
    for parts in checks.keys().map(Condition::parts) {
        for (position, switch) in
            parts.iter().enumerate().filter_map(|(position, part)| Some((position, part.switch()?)))
        {
            let is_helper = matches!(switch, Expression::Include(_));
            let before = Condition::all(parts[..if is_helper { position } else { 0 }].iter().cloned());
            out.extend(seen.insert((before.clone(), switch)).then(|| only_if(&before, read_switch(switch))));
        }
    }
    out
}

/// `--set a=no` gives a string, which Helm takes for true, and whoever typed it for false. A helper that prints an
/// empty map or a name is as unclear.
fn read_switch(switch: &Expression) -> String {
    let (text, key) = (go::expression(switch), go::key(switch));
    let message = format!("{switch} gives %q; write true or false");
    if matches!(switch, Expression::Value(_)) {
        let is_unclear = format!(r#"and (hasKey $on {key}) (has (lower (trim {text})) (list "no" "n" "off" "0"))"#);
        return failing_if(&is_unclear, &message, &text);
    }
    read_helper(switch)
        + &failing_if(&format!(r#"not (has (lower {text}) (list "" "true" "false"))"#), &message, &text)
        + &format!("{{{{- if eq (lower {text}) \"true\" }}}}{{{{ $_ := set $on {key} true }}}}{{{{ end }}}}\n")
}

/// For a missing value a helper prints `<no value>`, which Helm drops only from its final output. Then all of its
/// text counts as missing.
fn read_helper(given: &Expression) -> String {
    let Expression::Include(name) = given else { return String::new() };
    let (key, name) = (go::key(given), go::string(name));
    format!(
        "{{{{- $_ := set $given {key} (regexReplaceAll \"(?s).*<(no value|nil)>.*\" (include {name} . | trim) \"\") }}}}\n"
    )
}

/// Checks the texts of the steps that are on. `known` is what holds wherever this stands.
pub fn checks(checks: &Checks, known: &Condition) -> String {
    let under = |(condition, texts): (&Condition, &BTreeSet<(Text, Syntax)>)| {
        let helpers: BTreeSet<&Expression> = texts.iter().flat_map(|(text, _)| text.expressions()).collect();
        // That a value is missing explains more than what it makes of a name. A whole text's own check covers both.
        let is_covered = |text: &Text| texts.iter().any(|(other, syntax)| other == text && *syntax != Syntax::Text);
        let (parts, wholes): (Vec<_>, Vec<_>) = texts.iter().partition(|(_, syntax)| *syntax == Syntax::Text);
        let texts = parts.into_iter().filter(|(text, _)| !is_covered(text)).chain(wholes);
        let lines = helpers.into_iter().map(read_helper).chain(texts.map(|(text, syntax)| check(text, *syntax)));
        if condition == known { lines.collect() } else { only_if(condition, lines.collect()) }
    };
    checks.iter().map(under).collect()
}

fn check(text: &Text, syntax: Syntax) -> String {
    let (value, pattern) = (go::string(text), go::string(format!("^{}$", syntax.pattern())));
    let mut is_invalid = format!("or (gt (len {value}) {}) (not (regexMatch {pattern} {value}))", syntax.max_length());
    if syntax == Syntax::RemovableFinalizer {
        is_invalid +=
            &format!(" (has {value} (list {}))", VOLUME_PROTECTIONS.map(|(name, _)| go::string(name)).join(" "));
    }
    let faults = if text.is_given() { "missing, empty, too long or not valid" } else { "too long or not valid" };
    failing_if(&is_invalid, &format!("{} gives %q, which is {faults}", text.to_string().replace('%', "%%")), &value)
}

fn failing_if(test: &str, format: &str, value: &str) -> String {
    let message = go::string(format!("teardown.yaml: {format}"));
    format!("{{{{- if {test} }}}}{{{{ fail (printf {message} {value}) }}}}{{{{ end }}}}\n")
}

/// These lines of a template, under a condition.
pub fn only_if(condition: &Condition, lines: String) -> String {
    if *condition == Condition::ALWAYS || lines.is_empty() {
        return lines;
    }
    format!("{}\n{lines}{}\n", go::start_if(condition), go::END)
}
