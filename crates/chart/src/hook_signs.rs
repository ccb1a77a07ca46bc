//! Guesses whether text that cannot be rendered or parsed may hold a delete hook. In doubt, the answer is yes.

use std::{borrow::Cow, collections::HashSet};

use kube::helm::{EVENTS, HOOK};
use spec::config::repository::SETTINGS_FILE;
use yaml::words;

use super::{
    CONFIG_PATH, Files, TEMPLATE_PATH,
    actions::{self, ActionRole},
    fixed,
    source_map::SOURCE,
};

const HOOK_KEYS: [&str; 2] = [HOOK, "argocd.argoproj.io/hook"];
/// The hook events of Helm 2 and Argo CD that have nothing to do with deleting.
const OTHER_EVENTS: [&str; 7] = ["crd-install", "test-failure", "presync", "sync", "postsync", "syncfail", "skip"];
const DELETE_EVENTS: [&str; 4] = ["pre-delete", "post-delete", "predelete", "postdelete"];

/// Whether the chart may hold a delete hook. `values` are the texts of the user's values files and flags.
pub fn in_chart(files: &Files, values: &[String]) -> bool {
    let charts = files.chart_folders();
    if charts.iter().any(|chart| files.files.contains_key(&format!("{chart}{CONFIG_PATH}")))
        || charts.iter().any(|chart| files.lacks_dependency(chart))
    {
        return true;
    }
    let (mut texts, mut others) = (values.iter().map(|text| code_of(text)).collect::<Vec<_>>(), Vec::new());
    for (path, file) in &files.files {
        let within = charts.iter().filter_map(|chart| path.strip_prefix(chart)).min_by_key(|rest| rest.len());
        match within.unwrap_or(path) {
            SETTINGS_FILE => {}
            // The fixed files make no hook unless a generated template calls them.
            own if own.starts_with(fixed::PATH_PREFIX) => {}
            TEMPLATE_PATH if is_generated_with_hooks(&text_of(&file.bytes)) => return true,
            "templates/NOTES.txt" if !text_of(&file.bytes).contains("define") => {}
            own if own == "values.yaml" || own.starts_with("templates/") => texts.push(code_of(&text_of(&file.bytes))),
            own => others.push((own, file)),
        }
    }
    let wanted: Vec<Option<&str>> = texts.iter().flat_map(|text| files_read_by(text)).collect();
    let is_read = |path: &str| {
        let path = path.to_lowercase();
        let is_prose = path.ends_with(".md") || path.contains("readme") || path.contains("changelog");
        wanted.iter().any(|start| match start {
            Some(start) => *start == path || (path.starts_with(start) && !is_prose),
            None => !is_prose,
        })
    };
    let read = others.into_iter().filter(|(path, _)| is_read(path)).map(|(_, file)| code_of(&text_of(&file.bytes)));
    let read: Vec<String> = read.collect();
    has_sign(&[texts, read].concat())
}

pub fn in_file(text: &str) -> bool {
    // A lock file or a workflow may well say "postdelete".
    HOOK_KEYS.iter().any(|key| text.contains(key)) && has_sign(&[code_of(text)])
}

/// The templates that name a delete event but produce no delete hook in `rendered`, each with the first line that names
/// the event.
pub fn not_rendered(files: &Files, rendered: &str) -> Vec<(String, usize)> {
    let names_event = |text: &str| {
        let code = code_of(text);
        HOOK_KEYS.iter().any(|key| code.contains(key)) && DELETE_EVENTS.iter().any(|event| code.contains(event))
    };
    let with_hook = rendered.split(SOURCE).filter(|document| in_file(document));
    let sources: HashSet<&str> = with_hook.filter_map(|document| document.lines().next()).collect();
    let paths: HashSet<String> = sources.into_iter().filter_map(|source| files.path_of_source(source)).collect();
    let folders: Vec<String> = files.chart_folders().iter().map(|chart| format!("{chart}templates/")).collect();
    let is_template = |path: &str| folders.iter().any(|own| path.starts_with(own)) && !path.ends_with("NOTES.txt");
    let silent = files.files.iter().filter(|(path, _)| is_template(path) && !paths.contains(*path));
    silent
        .filter_map(|(path, file)| {
            let text = text_of(&file.bytes);
            // A hook in a helper is rendered as a part of another template.
            let has_helpers = || text.contains("define \"");
            let line = || text.lines().position(names_event).unwrap_or(0) + 1;
            let holds_hook = is_generated_with_hooks(&text) || (names_event(&text) && in_file(&text));
            (holds_hook && !has_helpers()).then(|| (path.clone(), line()))
        })
        .collect()
}

fn is_generated_with_hooks(template: &str) -> bool {
    fixed::is_generated(template) && DELETE_EVENTS.iter().any(|event| template.contains(event))
}

/// Decodes any bytes, replacing those that are not valid text.
pub fn text_of(bytes: &[u8]) -> Cow<'_, str> {
    yaml::decode_lossy(bytes)
}

/// `text` in lower case, without YAML and template comments.
fn code_of(text: &str) -> String {
    let is_comment = |line: &&str| line.trim_start().starts_with('#') && !line.contains("{{") && !line.contains("}}");
    let lines: String = text.split_inclusive(['\n', '\r']).filter(|line| !is_comment(line)).collect();
    without(&lines, ActionRole::Comment).to_lowercase()
}

fn without(text: &str, role: ActionRole) -> String {
    let (mut kept, mut position) = (String::new(), 0);
    for action in actions::scan(text).0.into_iter().filter(|action| action.role == role) {
        kept += &text[position..action.span.start];
        position = action.span.end;
    }
    kept + &text[position..]
}

/// For each use of `.Files`, the literal prefix of the paths that it reads. `None` if the template computes the path.
fn files_read_by(code: &str) -> impl Iterator<Item = Option<&str>> {
    code.split(".files").skip(1).map(|rest| {
        let (method, argument) = rest.strip_prefix('.')?.split_once(' ')?;
        let literal = argument.trim_start().strip_prefix('"').filter(|_| method.chars().all(char::is_alphabetic))?;
        literal.split(['"', '*', '?', '[', '{']).next()
    })
}

fn has_sign(codes: &[String]) -> bool {
    let annotates = |code: &String| HOOK_KEYS.iter().any(|key| code.split(key).skip(1).any(may_give_delete_event));
    // A template may build the annotation's key, so an event's name counts too, unless it is part of a sentence.
    let names_event = |code: &String| {
        let mut phrases = code.split(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | ' '));
        phrases.any(|phrase| DELETE_EVENTS.contains(&phrase.trim_matches([' ', '-'])))
    };
    codes.iter().any(annotates) || (codes.iter().any(names_event) && codes.iter().any(|code| code.contains("hook")))
}

/// `rest` is what follows one of the hook keys.
fn may_give_delete_event(rest: &str) -> bool {
    if rest.starts_with('-') {
        return false;
    }
    let value = rest.trim_start_matches(['"', '\'']).trim_start_matches([':', '=', ' ', '\t']);
    let line = without(value.lines().next().unwrap_or(""), ActionRole::Control);
    let events = line.trim_start().trim_start_matches(['"', '\'']).split(['"', '\'', '#', '}']).next().unwrap_or("");
    // In `{helm.sh/hook: test, a: b}` the next key ends the list.
    let mut events = events.split(',').enumerate().take_while(|(index, word)| *index == 0 || !word.contains(':'));
    events.any(|(_, word)| {
        let meant = words::nearest(&word.trim().replace("uninstall", "delete"), EVENTS.into_iter().chain(OTHER_EVENTS));
        word.contains("{{") || meant.is_none_or(|event| event.ends_with("-delete"))
    })
}

#[cfg(test)]
mod tests {
    use super::in_file;

    #[test]
    fn only_what_is_surely_another_event_is_no_sign() {
        for text in [
            "helm.sh/hook: pre-install, Post-Delete",
            "\"helm.sh/hook\": 'pre-delet'",
            "helm.sh/hook: pre-uninstall",
            "helm.sh/hook: {{ .Values.event }}",
            "helm.sh/hook: test{{ .Values.more }}",
            "helm.sh/hook: >-\n  post-delte",
            "helm.sh/hook: test\n  {{- if .a }},pre-delete{{ end }}",
            "{{ dict \"helm.sh/hook\" $event }}",
            "argocd.argoproj.io/hook: PostDelete",
            "argocd.argoproj.io/hook: PreDelet",
        ] {
            assert!(in_file(text), "{text}");
        }
        for text in [
            "helm.sh/hook: pre-install,post-upgrade # a\nhelm.sh/hook-delete-policy: hook-succeeded",
            "{\"helm.sh/hook\": \"test\", \"a\": \"b\"}",
            "{helm.sh/hook: pre-instal, a: b}",
            "helm.sh/hook: post-install{{ if .a }},post-upgrade{{ end }}",
            "{{ dict \"helm.sh/hook\" \"crd-install\" }}",
            "argocd.argoproj.io/hook: PreSync",
            "# helm.sh/hook: pre-delete\n{{/* helm.sh/hook: pre-delete */}}",
            "helm.sh/hook: test\n{{ fail \"first run the pre-delete hook of the other chart\" }}",
            "scripts: {postdelete: husky hook}",
        ] {
            assert!(!in_file(text), "{text}");
        }
    }
}
