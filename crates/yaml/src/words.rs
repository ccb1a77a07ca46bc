//! Small helpers for text, and for the wording of messages.

/// The known word that `word` most resembles, if any comes close.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.to_lowercase().chars().take(253).collect();
    let length = word.chars().count();
    let likeness = |candidate: &str| {
        let other = candidate.chars().count();
        let longer = length.max(other).max(1);
        // The distance is at least the difference in length, and is slow to work out.
        (2 * length.abs_diff(other) <= longer)
            .then(|| 1.0 - strsim::osa_distance(&word, &candidate.to_lowercase()) as f64 / longer as f64)
    };
    known
        .into_iter()
        .filter_map(|candidate| Some((likeness(candidate)?, candidate)))
        .filter(|(likeness, _)| *likeness >= 0.5)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// "unknown key `x`; did you mean `y`?", or the known words where none is near.
pub fn unknown(what: &str, word: &str, known: &[&str]) -> String {
    match nearest(word, known.iter().copied()) {
        Some(near) => format!("unknown {what} `{word}`; did you mean `{near}`?"),
        None => format!("unknown {what} `{word}`; expected one of: {}", known.join(", ")),
    }
}

/// Escapes what a terminal would act on. Line breaks and tabs stay.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders_text = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders_text || (c.is_control() && !matches!(c, '\n' | '\t')) {
            safe.extend(c.escape_unicode());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// Like [`printable`], for text that must not start a line of its own.
pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n")
}

/// "1 hook", "2 hooks".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "a", "a and b", "a, b and c".
pub fn listed(words: &[impl AsRef<str>]) -> String {
    let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
    match words.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => words.concat(),
    }
}

/// Whether `text` matches `pattern`, in which `*` stands for any text.
pub fn matches(pattern: &str, text: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(mut rest) = pieces.next().and_then(|first| text.strip_prefix(first)) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    pieces.all(|piece| rest.split_once(piece).map(|(_, after)| rest = after).is_some()) && rest.ends_with(last)
}

/// A command line for people to read. An argument that is empty or has a space is quoted.
pub fn shown_command(command: &[String]) -> String {
    let word = |word: &String| {
        if word.is_empty() || word.contains(char::is_whitespace) { format!("{word:?}") } else { word.clone() }
    };
    command.iter().map(word).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn likeness_counts_characters_not_bytes() {
        assert_eq!(nearest("имя", ["pod"]), None);
        assert_eq!(nearest("pöd", ["pod"]), Some("pod"));
    }
}
