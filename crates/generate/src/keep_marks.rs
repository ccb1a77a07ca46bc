//! The keep marks, as a script finds them in a row.

use kube::keep::{FLUX_PRUNE, MARKS, Mark, Wanted};

/// `function` with its placeholders for the marks filled in.
pub fn filled(function: String) -> String {
    let label = format!("prune={{.metadata.labels.{}}}", FLUX_PRUNE.0.replace('.', r"\."));
    let mut patterns: Vec<String> = MARKS.iter().map(pattern).collect();
    patterns.push(format!(" prune={}$", FLUX_PRUNE.1));
    let lines: Vec<String> = patterns.chunks(2).map(|few| few.join("|")).collect();
    function.replace("@KEEP_LABEL@", &label).replace("@KEEP_MARKS@", &lines.join("'\n  keep_marks=$keep_marks'|"))
}

/// For `grep -iE` on annotations as JSON. Inside another annotation's value the quotes are escaped, and do not match.
fn pattern(mark: &Mark) -> String {
    const SPACE: &str = r"( |\\.)*";
    let value = match mark.value {
        Wanted::Any => String::new(),
        Wanted::Word(word) => format!("\"{word}\""),
        Wanted::Item(item) => format!("\"([^\"]*,)?{SPACE}{item}{SPACE}[,\"]"),
    };
    format!("\"{}\":{value}", mark.annotation)
}
