//! The documents of one template, and which of them made a rendered one. They often look much alike.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use super::template_lines::{self, Line};

/// With more parts than this, only those that share a rare word with a rendered document are tried.
const MAX_TRIED: usize = 64;
/// Of parts that fit equally well, this many are aligned line by line.
const MAX_ALIGNED: usize = 8;

pub struct Parts {
    pub text: String,
    pub lines: Vec<Line>,
    parts: Vec<Part>,
    by_rarest_word: HashMap<String, Vec<usize>>,
    by_kind_line: HashMap<String, Vec<usize>>,
}

/// The lines of one document.
struct Part {
    lines: Range<usize>,
    /// Those that give its kind, and those that give its name. Branches of an `if` may each have one.
    identity: [Vec<usize>; 2],
}

/// A part that may have made a rendered document.
pub struct Candidate {
    pub lines: Range<usize>,
    /// Branches that give another kind or name, and so were not taken.
    pub not_taken: Vec<Range<usize>>,
}

/// A rendered document is the `position`th of the `count` that its template made with the same kind.
#[derive(Clone, Copy, Default)]
pub struct Turn {
    pub position: usize,
    pub count: usize,
}

impl Parts {
    pub fn new(text: String) -> Self {
        let lines = template_lines::lines(&text);
        let part = |range: Range<usize>| {
            let own = identity_lines(lines[range.clone()].iter().map(|line| &text[line.span.clone()]));
            Part { identity: own.map(|found| found.iter().map(|index| range.start + index).collect()), lines: range }
        };
        let parts = bounds(&text, &lines).windows(2).map(|pair| part(pair[0]..pair[1])).collect();
        let mut all = Self { text, lines, parts, by_rarest_word: HashMap::new(), by_kind_line: HashMap::new() };
        for (position, part) in all.parts.iter().enumerate() {
            if let [kind] = part.identity[0][..] {
                all.by_kind_line.entry(all.text[all.lines[kind].content()].to_owned()).or_default().push(position);
            }
        }
        if all.parts.len() > MAX_TRIED {
            all.by_rarest_word = all.index_by_rarest_word();
        }
        all
    }

    fn index_by_rarest_word(&self) -> HashMap<String, Vec<usize>> {
        let words_of = |part: &Part| -> Vec<&str> {
            let lines = part.identity[0].first().into_iter().flat_map(|kind| self.printed_with(part, *kind));
            lines.flat_map(|line| line.whole_words(&self.text)).collect()
        };
        let words: Vec<Vec<&str>> = self.parts.iter().map(words_of).collect();
        let mut counts: HashMap<&str, usize> = HashMap::new();
        words.iter().flatten().for_each(|word| *counts.entry(word).or_default() += 1);
        let mut index: HashMap<String, Vec<usize>> = HashMap::new();
        for (position, own) in words.iter().enumerate() {
            let rarest = own.iter().min_by_key(|word| counts[*word]).copied().unwrap_or("");
            index.entry(rarest.to_owned()).or_default().push(position);
        }
        index
    }

    /// The lines of `part` that are printed whenever the line at `index` is.
    fn printed_with<'p>(&'p self, part: &Part, index: usize) -> impl Iterator<Item = &'p Line> {
        let branch = self.lines[index].branch;
        let is_separator = |line: &Line| self.text[line.span.clone()].starts_with("---");
        self.lines[part.lines.clone()]
            .iter()
            .filter(move |line| line.branch == branch && !line.branches && !is_separator(line))
    }

    /// Those that fit the document with these lines best, the likeliest first.
    pub fn candidates(&self, rendered: &[&str], turn: Turn) -> Vec<Candidate> {
        let identity =
            identity_lines(rendered.iter().copied()).map(|found| found.first().map(|index| rendered[*index]));
        // Helm keeps the order of a template's objects of one kind.
        let of_kind = identity[0].and_then(|kind| self.by_kind_line.get(kind.trim()));
        let in_turn = of_kind.filter(|parts| parts.len() == turn.count).and_then(|parts| parts.get(turn.position));
        let document =
            Rendered { identity, lines: rendered.iter().map(|line| line.trim()).collect(), text: rendered.concat() };
        let fits: Vec<(Fit, usize)> = (in_turn.copied().into_iter().chain(self.worth_trying(&document.text, in_turn)))
            .map(|position| (self.fit(&self.parts[position], &document), position))
            .collect();
        let best = fits.iter().map(|(fit, _)| fit).max();
        let tied = fits.iter().filter(|(fit, _)| Some(fit) == best).take(MAX_ALIGNED);
        tied.map(|(_, position)| self.candidate(&self.parts[*position], identity)).collect()
    }

    fn worth_trying(&self, rendered: &str, known: Option<&usize>) -> Vec<usize> {
        let mut positions: Vec<usize> = if self.by_rarest_word.is_empty() {
            (0..self.parts.len()).collect()
        } else {
            let words: HashSet<&str> = template_lines::words(rendered).chain([""]).collect();
            let sharing = words.into_iter().filter_map(|word| self.by_rarest_word.get(word));
            sharing.flat_map(|parts| parts.iter().take(MAX_TRIED)).copied().collect()
        };
        positions.sort_unstable();
        positions.retain(|position| Some(position) != known);
        positions
    }

    fn fit(&self, part: &Part, document: &Rendered<'_>) -> Fit {
        let mut fit = Fit { agreements: 0, lacks_nothing: true, shared_identity: 0 };
        for (own, rendered) in part.identity.iter().zip(document.identity) {
            let likeness = |index: &usize| (self.lines[*index].likeness(&self.text, rendered.unwrap_or("")), *index);
            match own.iter().map(likeness).max() {
                // A helper may print the line.
                None if rendered.is_none() || self.lines[part.lines.clone()].iter().any(|line| line.prints) => {}
                None | Some((0, _)) => continue,
                Some((shared, _)) => {
                    let is_whole = |index: &usize| {
                        let mut texts = self.printed_with(part, *index).flat_map(|line| line.literals(&self.text));
                        texts.all(|text| document.lines.contains(text) || document.text.contains(text))
                    };
                    fit.shared_identity += shared;
                    fit.lacks_nothing &= own.iter().filter(|index| likeness(index).0 > 0).any(is_whole);
                }
            }
            fit.agreements += 1;
        }
        fit
    }

    fn candidate(&self, part: &Part, identity: [Option<&str>; 2]) -> Candidate {
        let mut not_taken = Vec::new();
        for (own, rendered) in part.identity.iter().zip(identity) {
            let (agreeing, others): (Vec<&Line>, Vec<&Line>) = (own.iter().map(|index| &self.lines[*index]))
                .partition(|line| line.likeness(&self.text, rendered.unwrap_or("")) > 0);
            for other in others {
                let in_branch = || part.lines.clone().filter(|index| self.lines[*index].branch == other.branch);
                let branch = in_branch().next().zip(in_branch().next_back()).map(|(first, last)| first..last + 1);
                let holds = |branch: &Range<usize>, line: &Line| {
                    (self.lines[branch.start].span.start..self.lines[branch.end - 1].span.end)
                        .contains(&line.span.start)
                };
                not_taken.extend(branch.filter(|branch| agreeing.iter().any(|line| !holds(branch, line))));
            }
        }
        Candidate { lines: part.lines.clone(), not_taken }
    }
}

struct Rendered<'r> {
    identity: [Option<&'r str>; 2],
    lines: HashSet<&'r str>,
    text: String,
}

/// How well a part fits a rendered document. An earlier field outweighs all later ones.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    /// Of kind and name, how many it can have given.
    agreements: usize,
    /// All that it would have printed is there.
    lacks_nothing: bool,
    /// How much of kind and name it spells out.
    shared_identity: usize,
}

/// Where each part starts, and where the last one ends.
fn bounds(text: &str, lines: &[Line]) -> Vec<usize> {
    let (mut bounds, mut seen) = (vec![0], HashSet::new());
    for (index, line) in lines.iter().enumerate() {
        let written = &text[line.span.clone()];
        let is_separator = written.starts_with("---") || (written.starts_with("{{") && line.literals(text).eq(["---"]));
        // Where an action prints the separator, a key that comes again shows it.
        let key =
            ["apiVersion:", "kind:"].into_iter().find(|key| written.starts_with(key)).map(|key| (key, line.branch));
        if index > 0 && (is_separator || key.is_some_and(|key| seen.contains(&key))) {
            bounds.push(index);
            seen.clear();
        }
        seen.extend(key);
    }
    bounds.extend((!lines.is_empty()).then_some(lines.len()));
    bounds
}

/// The positions of the lines that give `kind`, and of those that give `metadata.name`.
fn identity_lines<'l>(lines: impl Iterator<Item = &'l str>) -> [Vec<usize>; 2] {
    let has_value = |line: &str, key| line.strip_prefix(key).is_some_and(|value: &str| !value.trim().is_empty());
    let (mut kinds, mut names, mut is_in_metadata, mut key_indent) = (Vec::new(), Vec::new(), false, None);
    for (index, line) in lines.enumerate() {
        let content = line.trim_start();
        let indent = line.len() - content.len();
        if content.is_empty() || content.starts_with("{{") || content.starts_with('#') {
            continue;
        }
        if indent == 0 {
            (is_in_metadata, key_indent) = (line.starts_with("metadata:"), None);
            kinds.extend(has_value(line, "kind:").then_some(index));
            names.extend((is_in_metadata && line.contains("name:")).then_some(index));
        } else if is_in_metadata && *key_indent.get_or_insert(indent) == indent && has_value(content, "name:") {
            names.push(index);
        }
    }
    [kinds, names]
}
