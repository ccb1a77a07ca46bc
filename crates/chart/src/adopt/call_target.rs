//! Works out exactly which objects a call reaches, or why that is not known.

use kube::{kubectl::UNKNOWN, selector};
use kube_core::Expression as Term;
use lint::{
    ListingRoute,
    call::Call,
    model::{HookRun, Model},
};
use spec::resolve::field_keys;

use super::{
    placeholders,
    refusal::TranslationResult,
    script_step::{ScriptTarget, TargetScope},
    types,
};

/// Returns `text` if each part that the linter does not know is a placeholder. `noun` names the text in the error.
pub fn stated(text: &str, noun: &str) -> TranslationResult<String> {
    match text.split(UNKNOWN).skip(1).all(placeholders::starts_with_one) {
        true => Ok(text.to_owned()),
        false => Err(format!("{noun} is known only when the script runs")),
    }
}

/// The objects that `call` reaches, and the API version of their type.
pub fn of<'t>(
    model: &Model<'_, 't>,
    runner: &HookRun<'t>,
    call: &Call<'t>,
) -> TranslationResult<(ScriptTarget, String)> {
    let Some(name) = call.name.as_ref().filter(|name| !name.listings.is_empty()) else {
        return direct(model, runner, call);
    };
    let listing = match call.listings(&runner.trace.calls)[..] {
        [listing] if name.listings.len() == 1 && name.text.chars().eq([UNKNOWN]) => listing,
        _ => return Err("its object's name is made from what an earlier call printed".into()),
    };
    let (mut target, api_version) = direct(model, runner, listing)?;
    let output = ListingOutput::of(listing)?;
    target.field_value = output.field_value;
    // A table's other columns could match too, but a pattern with a name of the chart's is meant for the names.
    let is_for_names = |words: &[String]| {
        output.is_table
            && words.iter().any(|word| word.contains(UNKNOWN))
            && !words.iter().any(|word| word.ends_with('$') || word == "-x")
    };
    match &name.route {
        ListingRoute::Direct => {}
        ListingRoute::Grep { arguments, is_typed }
            if (output.has_a_name_to_a_line || is_for_names(arguments)) && target.names.is_empty() =>
        {
            target.name_pattern = Some(name_pattern(arguments, is_typed.then_some(&target))?);
        }
        _ => return Err("the script picks among the listed objects in a way that cannot be translated; `namePattern`, `annotations` or `where` may say it".into()),
    }
    let own = call.arguments();
    let namespace = own.flag("namespace").map(|flag| &call.words[flag.words.end - 1]);
    let follows_listing = match (&target.within, namespace) {
        (TargetScope::Cluster, _) => true,
        _ if listing.prints_objects && own.flag("filename").is_some() => true,
        (TargetScope::AllNamespaces, word) => {
            word.is_some_and(|word| word.listings == name.listings && word.route == ListingRoute::Direct)
        }
        (within, _) => *within == self::within(runner, call)?,
    };
    follows_listing
        .then_some((target, api_version))
        .ok_or_else(|| "it acts in another namespace than the one that was listed".into())
}

fn direct<'t>(
    model: &Model<'_, 't>,
    runner: &HookRun<'t>,
    call: &Call<'t>,
) -> TranslationResult<(ScriptTarget, String)> {
    let (of, api_version) = types::resolve(model, runner, call)?;
    let text = |text: &Option<String>, noun| text.as_deref().map(|text| stated(text, noun)).transpose();
    let target = ScriptTarget {
        within: if of.namespaced { within(runner, call)? } else { TargetScope::Cluster },
        of,
        names: call
            .name
            .iter()
            .map(|name| stated(&name.text, "its object's name"))
            .collect::<TranslationResult<_>>()?,
        labels: text(&call.request.labels, "its selector")?,
        fields: text(&call.request.fields, "its field selector")?,
        name_pattern: None,
        field_value: None,
    };
    let is_given_whole = |term: &Term| matches!(term, Term::Exists(key) if key.contains(UNKNOWN));
    match &target.labels {
        Some(_) if !target.names.is_empty() => {
            Err("it has a selector, and also words that name objects or are not written out".into())
        }
        Some(labels) if selector::terms(labels).iter().any(is_given_whole) => Err(
            "a value or helper gives whole terms of its selector; in a step it can give only one label's key or value"
                .into(),
        ),
        _ => Ok((target, api_version)),
    }
}

fn within(runner: &HookRun<'_>, call: &Call<'_>) -> TranslationResult<TargetScope> {
    let arguments = call.arguments();
    match call.request.namespace.as_deref().or(arguments.value("namespace")) {
        Some("") if call.client != "kubectl" && call.deletes() => Err("its path has no namespace".into()),
        Some("") => Ok(TargetScope::AllNamespaces),
        _ if arguments.is_on("all-namespaces") => Ok(TargetScope::AllNamespaces),
        namespace => stated(namespace.unwrap_or(&runner.namespace), "its namespace").map(TargetScope::Namespace),
    }
}

/// What a `kubectl get` prints for each object: the name, perhaps with the namespace, or the whole object.
pub struct ListingOutput {
    is_table: bool,
    has_a_name_to_a_line: bool,
    /// The field and the value that a JSONPath filter requires.
    pub field_value: Option<(String, String)>,
}

impl ListingOutput {
    pub fn of(listing: &Call<'_>) -> TranslationResult<Self> {
        let arguments = listing.arguments();
        let format = arguments.value("output").unwrap_or("");
        let plain = |has_a_name_to_a_line| {
            Ok(Self {
                is_table: format.is_empty() && !arguments.is_on("all-namespaces"),
                has_a_name_to_a_line,
                field_value: None,
            })
        };
        let unknown = || format!("which objects `-o {}` prints cannot be followed", lint::shown(format));
        match format.split_once('=').unwrap_or((format, "")) {
            ("name", _) | ("jsonpath", "{.metadata.name}") => plain(true),
            ("" | "json" | "yaml", _) => plain(false),
            ("custom-columns", columns) => {
                let paths =
                    columns.split(',').map(|column| column.rsplit(':').next().unwrap_or("").trim_start_matches('.'));
                match paths.collect::<Vec<_>>()[..] {
                    ["metadata.name"] => plain(true),
                    ["metadata.namespace", "metadata.name"] | ["metadata.name", "metadata.namespace"] => plain(false),
                    _ => Err(unknown()),
                }
            }
            ("jsonpath", path) => Self::of_json_path(path).ok_or_else(unknown),
            _ => Err(unknown()),
        }
    }

    fn of_json_path(path: &str) -> Option<Self> {
        let path =
            path.strip_prefix("{range ").or(path.strip_prefix('{'))?.trim_start_matches('.').strip_prefix("items[")?;
        let (field_value, rest) = match path.strip_prefix("?(@.") {
            Some(filter) => {
                let ((field, value), rest) =
                    filter.split_once(")]").and_then(|(test, rest)| Some((test.split_once("==")?, rest)))?;
                let value = stated(value.trim().strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])?, "").ok()?;
                field_keys(field.trim()).filter(|_| !value.contains(['"', '\'', '\\']))?;
                (Some((field.trim().to_owned(), value)), rest)
            }
            None => (None, path.strip_prefix("*]")?),
        };
        let known = [".metadata.namespace", ".metadata.name", r"\n", r"\t", "end"];
        let is_only_names = known
            .iter()
            .fold(rest.to_owned(), |rest, part| rest.replace(part, ""))
            .chars()
            .all(|c| "{}\"' \n".contains(c));
        let has_a_name_to_a_line = rest.contains(r"\n") && !rest.contains("namespace");
        (is_only_names && rest.contains(".metadata.name}")).then_some(Self {
            is_table: false,
            has_a_name_to_a_line,
            field_value,
        })
    }
}

/// A `namePattern` that matches no more names than this grep did. `typed` is set if grep's lines were `kind/name`.
fn name_pattern(arguments: &[String], typed: Option<&ScriptTarget>) -> TranslationResult<String> {
    let unknown = || "the script picks among the listed objects with a grep that no namePattern can repeat".to_owned();
    let (flags, operands): (Vec<&String>, Vec<&String>) = arguments.iter().partition(|word| word.starts_with('-'));
    let flags: String = flags.iter().map(|flag| &flag[1..]).collect();
    let ([pattern], true) = (&operands[..], flags.chars().all(|flag| "Exe".contains(flag))) else {
        return Err(unknown());
    };
    let pattern = stated(pattern, "grep's pattern")?;
    // `|(){}+?` are operators with `-E` and literal without it. With a top-level `|`, each anchor binds to one side
    // only.
    let outside_groups = pattern.split(['(', ')']).step_by(2).collect::<String>();
    if outside_groups.contains('|')
        || (!flags.contains('E') && pattern.contains(|c| "|(){}+?".contains(c)))
        || pattern.replace(r"\.", "").contains('\\')
    {
        return Err(unknown());
    }
    let (mut is_at_start, is_at_end) =
        (flags.contains('x') || pattern.starts_with('^'), flags.contains('x') || pattern.ends_with('$'));
    let mut core = pattern.trim_start_matches('^').trim_end_matches('$');
    if let Some(target) = typed {
        let printed = [target.of.kind.to_lowercase(), target.of.group.clone()].join(".");
        match core.split_once('/').map(|(kind, name)| (kind.replace(r"\.", "."), name)) {
            Some((kind, name))
                if printed.trim_end_matches('.') == kind
                    || (!is_at_start && printed.trim_end_matches('.').ends_with(&kind)) =>
            {
                (core, is_at_start) = (name, true);
            }
            None if !is_at_start => {}
            _ => return Err(unknown()),
        }
    }
    Ok(format!("{}{core}{}", if is_at_start { "" } else { ".*" }, if is_at_end { "" } else { ".*" }))
}
