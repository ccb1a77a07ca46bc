//! Splits a template into its YAML documents, called parts, and finds the part that produced a rendered document.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use super::template_lines::{self, TemplateLine};

/// With more parts than this, only those that share a rare word with a rendered document are tried.
const MAX_TRIED: usize = 64;
/// Of the parts that fit equally well, this many are aligned line by line.
const MAX_ALIGNED: usize = 8;

pub struct TemplateParts {
    pub text: String,
    pub lines: Vec<TemplateLine>,
    parts: Vec<TemplatePart>,
    by_rarest_word: HashMap<String, Vec<usize>>,
    by_kind_line: HashMap<String, Vec<usize>>,
}

/// The lines of one document.
struct TemplatePart {
    lines: Range<usize>,
    /// The lines that give the kind, and the lines that give the name. Each branch of an `if` may have its own.
    identity: [Vec<usize>; 2],
}

/// A part that may have made a rendered document.
pub struct CandidatePart {
    pub lines: Range<usize>,
    /// Branches that give another kind or name, and so were not taken.
    pub not_taken: Vec<Range<usize>>,
}

/// A rendered document is the `position`th of the `count` that its template made with the same kind.
#[derive(Clone, Copy, Default)]
pub struct OrdinalInKind {
    pub position: usize,
    pub count: usize,
}

impl TemplateParts {
    pub fn new(text: String) -> Self {
        let lines = template_lines::lines(&text);
        let part = |range: Range<usize>| {
            let own = identity_lines(lines[range.clone()].iter().map(|line| &text[line.span.clone()]));
            TemplatePart {
                identity: own.map(|found| found.iter().map(|index| range.start + index).collect()),
                lines: range,
            }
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
        let words_of = |part: &TemplatePart| -> Vec<&str> {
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
    fn printed_with<'p>(&'p self, part: &TemplatePart, index: usize) -> impl Iterator<Item = &'p TemplateLine> {
        let branch = self.lines[index].branch;
        let is_separator = |line: &TemplateLine| self.text[line.span.clone()].starts_with("---");
        self.lines[part.lines.clone()]
            .iter()
            .filter(move |line| line.branch == branch && !line.branches && !is_separator(line))
    }

    /// The parts that best fit the rendered document with these lines, the likeliest first.
    pub fn candidates(&self, rendered: &[&str], ordinal: OrdinalInKind) -> Vec<CandidatePart> {
        let identity =
            identity_lines(rendered.iter().copied()).map(|found| found.first().map(|index| rendered[*index]));
        // Helm keeps the order of a template's objects of one kind.
        let of_kind = identity[0].and_then(|kind| self.by_kind_line.get(kind.trim()));
        let by_ordinal =
            of_kind.filter(|parts| parts.len() == ordinal.count).and_then(|parts| parts.get(ordinal.position));
        let document = RenderedDocument {
            identity,
            lines: rendered.iter().map(|line| line.trim()).collect(),
            text: rendered.concat(),
        };
        let fits: Vec<(Fit, usize)> =
            (by_ordinal.copied().into_iter().chain(self.worth_trying(&document.text, by_ordinal)))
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

    fn fit(&self, part: &TemplatePart, document: &RenderedDocument<'_>) -> Fit {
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

    fn candidate(&self, part: &TemplatePart, identity: [Option<&str>; 2]) -> CandidatePart {
        let mut not_taken = Vec::new();
        for (own, rendered) in part.identity.iter().zip(identity) {
            let (agreeing, others): (Vec<&TemplateLine>, Vec<&TemplateLine>) =
                (own.iter().map(|index| &self.lines[*index]))
                    .partition(|line| line.likeness(&self.text, rendered.unwrap_or("")) > 0);
            for other in others {
                let in_branch = || part.lines.clone().filter(|index| self.lines[*index].branch == other.branch);
                let branch = in_branch().next().zip(in_branch().next_back()).map(|(first, last)| first..last + 1);
                let holds = |branch: &Range<usize>, line: &TemplateLine| {
                    (self.lines[branch.start].span.start..self.lines[branch.end - 1].span.end)
                        .contains(&line.span.start)
                };
                not_taken.extend(branch.filter(|branch| agreeing.iter().any(|line| !holds(branch, line))));
            }
        }
        CandidatePart { lines: part.lines.clone(), not_taken }
    }
}

struct RenderedDocument<'r> {
    identity: [Option<&'r str>; 2],
    lines: HashSet<&'r str>,
    text: String,
}

/// How well a part fits a rendered document. An earlier field outweighs all later ones.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    /// How many of the two identifying lines, kind and name, the part can have produced.
    agreements: usize,
    /// The document has all the text that the part would have printed.
    lacks_nothing: bool,
    /// How much of the kind and the name the part has as literal text.
    shared_identity: usize,
}

/// The index of each part's first line, followed by the number of lines.
fn bounds(text: &str, lines: &[TemplateLine]) -> Vec<usize> {
    let (mut bounds, mut seen) = (vec![0], HashSet::new());
    for (index, line) in lines.iter().enumerate() {
        let written = &text[line.span.clone()];
        let is_separator = written.starts_with("---") || (written.starts_with("{{") && line.literals(text).eq(["---"]));
        // If an action prints the `---`, a repeated top-level key shows that a new document has begun.
        let key =
            ["apiVersion:", "kind:"].into_iter().find(|key| written.starts_with(key)).map(|key| (key, line.branch));
        if index > 0 && (is_separator || key.is_some_and(|key| seen.contains(&key))) {
            bounds.push(index);
            seen.clear();
        }
        seen.extend(key);
    }
    if !lines.is_empty() {
        bounds.push(lines.len());
    }
    bounds
}

/// The indexes of the lines that give `kind`, and of the lines that give `metadata.name`.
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
            if has_value(line, "kind:") {
                kinds.push(index);
            }
            if is_in_metadata && line.contains("name:") {
                names.push(index);
            }
        } else if is_in_metadata && *key_indent.get_or_insert(indent) == indent && has_value(content, "name:") {
            names.push(index);
        }
    }
    [kinds, names]
}
