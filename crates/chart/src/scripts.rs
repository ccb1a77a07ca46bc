//! The Jobs' scripts in a template. Functions that both Jobs have stand once, in named templates at its end.

use std::collections::BTreeMap;

use generate::{MAX_SCRIPT_BYTES, ScriptText, short_hash};
use kube::syntax::Syntax;
use spec::config::Expression;

use super::go;

/// How far a Job's script is indented in its manifest.
const SCRIPT_INDENT: usize = 10;

/// Runs of functions that follow one another in both scripts.
pub struct Shared<'s>(Vec<&'s [String]>);

impl<'s> Shared<'s> {
    pub fn of(scripts: &'s [ScriptText]) -> Self {
        let [one, other] = scripts else { return Self(Vec::new()) };
        let position = |function: &String| other.functions.iter().position(|own| own == function);
        let runs = one.functions.chunk_by(|a, b| position(a).is_some_and(|first| position(b) == Some(first + 1)));
        Self(runs.filter(|run| position(&run[0]).is_some()).collect())
    }

    /// Template text that prints `script`, less its indent.
    pub fn printing(&self, script: &ScriptText) -> String {
        let mut text = go::printing(&script.steps, str::to_owned);
        let mut rest = &script.functions[..];
        while let Some(function) = rest.first() {
            let run = self.0.iter().find(|run| rest.starts_with(run));
            rest = &rest[run.map_or(1, |run| run.len())..];
            text += &match run {
                Some(run) => {
                    let gap = if function.starts_with('\n') { "\n" } else { "" };
                    format!("{gap}{{{{ include {} . | indent {SCRIPT_INDENT} | trim }}}}\n", name_of(run))
                }
                None => go::verbatim(function),
            };
        }
        text
    }

    pub fn definitions(&self) -> String {
        let define = |run: &&[String]| {
            format!("{{{{- define {} }}}}\n{}\n{{{{- end }}}}\n", name_of(run), go::verbatim(run.concat().trim()))
        };
        self.0.iter().map(define).collect()
    }
}

/// All charts of a release share one set of template names, so a name follows from its content.
fn name_of(run: &[String]) -> String {
    go::string(format!("krm-teardown.functions.{}", short_hash(&run.concat())))
}

/// Fails the install if a long release name makes `script` too long to start. `None` if no name could.
pub fn length_guard(script: &ScriptText) -> Option<String> {
    let fixed = script.len_with("");
    let mut counts: BTreeMap<&Expression, usize> = BTreeMap::new();
    script.steps.expressions().for_each(|expression| *counts.entry(expression).or_default() += 1);
    // An escape can make six characters of one.
    let longest = |expression: &Expression| match expression {
        Expression::Escaped(..) => 6 * Syntax::Text.max_length(),
        _ => Syntax::Name.max_length(),
    };
    let most: usize = counts.iter().map(|(expression, count)| count * longest(expression)).sum();
    (fixed + most > MAX_SCRIPT_BYTES).then(|| {
        let term = |(expression, count)| format!(" (mul {count} (len (print {})))", go::expression(expression));
        let length = format!("(add {fixed}{})", counts.into_iter().map(term).collect::<String>());
        let message = go::string(format!(
            "teardown.yaml: with this release's name and values a hook's script has %d bytes, and a pod cannot start with more than {MAX_SCRIPT_BYTES}"
        ));
        format!("{{{{- if gt {length} {MAX_SCRIPT_BYTES} }}}}{{{{ fail (printf {message} {length}) }}}}{{{{ end }}}}\n")
    })
}
