//! A command line's flags and operands.

use std::ops::Range;

/// The flags whose value may be the next word. Any other flag takes a value only after `=`.
const WITH_VALUE: &str = "annotation as as-group as-uid cache-dir certificate-authority chunk-size client-certificate \
    client-key cluster clusterrole container context current-replicas field-manager field-selector filename for from \
    from-env-file from-file from-literal grace-period image kubeconfig kustomize label-columns limit-bytes namespace \
    output password patch patch-file pod-running-timeout raw replicas request-timeout resource resource-version role \
    selector server serviceaccount since since-time sort-by subresource tail template timeout tls-server-name token \
    type user username v verb";

const SHORT: [(char, &str); 13] = [
    ('A', "all-namespaces"),
    ('L', "label-columns"),
    ('R', "recursive"),
    ('c', "container"),
    ('f', "filename"),
    ('k', "kustomize"),
    ('l', "selector"),
    ('n', "namespace"),
    ('o', "output"),
    ('p', "patch"),
    ('s', "server"),
    ('v', "v"),
    ('w', "watch"),
];

#[derive(Clone)]
pub struct Flag<'w> {
    pub name: &'w str,
    pub value: Option<&'w str>,
    /// The indexes of the flag's words on the command line.
    pub words: Range<usize>,
}

#[derive(Default)]
pub struct Arguments<'w> {
    pub flags: Vec<Flag<'w>>,
    /// The operands, starting with the subcommand, each with its index on the command line.
    pub operands: Vec<(usize, &'w str)>,
    /// False after `--`, and after a flag that still lacks its value.
    pub can_take_a_flag: bool,
}

impl<'w> Arguments<'w> {
    /// `words` come after `kubectl`.
    pub fn parse(words: &[&'w str]) -> Self {
        let mut arguments = Self { can_take_a_flag: true, ..Self::default() };
        let mut index = 0;
        while let Some(&word) = words.get(index) {
            let start = index;
            index += 1;
            if word == "--" {
                if arguments.subcommand() != "exec" {
                    arguments.operands.extend(words.iter().copied().enumerate().skip(index));
                }
                arguments.can_take_a_flag = false;
                break;
            }
            let mut flags = flags_in(word, arguments.subcommand());
            let Some((name, mut value)) = flags.pop() else {
                arguments.operands.push((start, word));
                continue;
            };
            arguments.flags.extend(flags.into_iter().map(|(name, value)| Flag { name, value, words: start..index }));
            if value.is_none() && takes_value(name) {
                value = words.get(index).copied();
                arguments.can_take_a_flag = value.is_some();
                index = words.len().min(index + 1);
            }
            arguments.flags.push(Flag { name, value, words: start..index });
        }
        arguments
    }

    pub fn subcommand(&self) -> &'w str {
        self.operands.first().map_or("", |(_, word)| word)
    }

    /// The last occurrence of a flag, which is the one that kubectl uses.
    pub fn flag(&self, name: &str) -> Option<&Flag<'w>> {
        self.flags.iter().rfind(|flag| flag.name == name)
    }

    pub fn value(&self, name: &str) -> Option<&'w str> {
        self.flag(name)?.value.filter(|value| !value.is_empty())
    }

    pub fn switch(&self, name: &str) -> Option<bool> {
        self.flag(name).map(|flag| !matches!(flag.value, Some("false" | "False" | "FALSE" | "0" | "f" | "F")))
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.switch(name) == Some(true)
    }

    /// Whether a length of time is given, and is above zero.
    pub fn has_duration(&self, name: &str) -> bool {
        self.value(name)
            .is_some_and(|time| !time.starts_with('-') && !time.trim_matches(['0', '.', 's', 'm', 'h']).is_empty())
    }
}

pub fn takes_value(name: &str) -> bool {
    WITH_VALUE.split_ascii_whitespace().any(|known| known == name)
}

/// Each command with its flags. The command `*` has the global flags.
pub fn flag_table() -> impl Iterator<Item = (&'static str, std::str::Split<'static, char>)> {
    let rows = include_str!("flags.tsv").lines().skip(1).filter_map(|line| line.split_once('\t'));
    rows.map(|(command, flags)| (command, flags.split(' ')))
}

/// The flags in one word, each with its value. A word such as `-Ao` has several flags, and an operand has none.
fn flags_in<'w>(word: &'w str, subcommand: &str) -> Vec<(&'w str, Option<&'w str>)> {
    if let Some(long) = word.strip_prefix("--") {
        let (name, value) = long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)));
        // kubectl reads `_` as `-`.
        let usual = name
            .contains('_')
            .then(|| flag_table().flat_map(|(_, flags)| flags).find(|known| *known == name.replace('_', "-")));
        return vec![(usual.flatten().unwrap_or(name), value)];
    }
    let (mut flags, mut letters) = (Vec::new(), word.strip_prefix('-').unwrap_or("").chars());
    while let Some(letter) = letters.next() {
        let name = match (subcommand, letter) {
            ("logs", 'f') => "follow",
            ("logs", 'p') => "previous",
            _ => SHORT.iter().find(|(short, _)| *short == letter).map_or(word, |(_, long)| long),
        };
        let rest = letters.as_str();
        let has_value = !rest.is_empty() && (takes_value(name) || name == word || rest.starts_with('='));
        flags.push((name, has_value.then(|| rest.strip_prefix('=').unwrap_or(rest))));
        if has_value {
            break;
        }
    }
    flags
}
