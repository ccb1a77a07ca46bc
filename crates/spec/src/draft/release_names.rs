//! Turns a name or label value that was seen in one release into config text that fits every release.

use std::collections::HashSet;

/// Literal text as a config must write it, since `$(` starts a variable there.
pub fn escape(literal: &str) -> String {
    literal.replace("$(", "$$(")
}

/// The values of the config's variables in one release of a chart.
#[derive(Clone, Copy, Debug)]
pub struct ReleaseNames<'a> {
    /// The chart's name, which is the same in every release.
    pub chart: &'a str,
    pub release: &'a str,
    pub namespace: &'a str,
    /// What the chart's `fullname` helper prints, if that is known.
    pub fullname: Option<&'a str>,
}

const VARIABLES: [&str; 3] = ["$(release)", "$(namespace)", "$(fullname)"];

/// The characters that divide a name or a label value into parts.
const SEPARATORS: [char; 5] = ['-', '.', '_', ':', '/'];

impl<'a> ReleaseNames<'a> {
    /// In the order of [`VARIABLES`].
    fn values(self) -> [Option<&'a str>; 3] {
        [Some(self.release), Some(self.namespace), self.fullname].map(|value| value.filter(|value| !value.is_empty()))
    }

    /// Whether the release's name is the chart's name or a part of it. [`Self::guess`] may then confuse the two.
    pub fn is_named_like_chart(self) -> bool {
        format!("-{}-", self.chart).contains(&format!("-{}-", self.release))
    }

    /// `text` with a variable wherever the variable's value makes up whole parts of it: for the release `db`, in
    /// `data-db-0` and not in `mongodb`. The longest value wins, and so does a longer name of the chart, which stays.
    ///
    /// Prefer [`Self::infer`] where the same text can be seen in another release.
    pub fn guess(self, text: &str) -> String {
        let mut replacements: Vec<(&str, String)> = Vec::new();
        for (value, variable) in self.values().into_iter().zip(VARIABLES) {
            replacements.extend(value.map(|value| (value, variable.to_owned())));
        }
        if !self.chart.is_empty() {
            replacements.push((self.chart, escape(self.chart)));
        }
        replacements.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));

        let (mut general, mut rest) = (String::new(), text);
        while !rest.is_empty() {
            let ends_a_part = |after: &str| after.is_empty() || after.starts_with(SEPARATORS);
            let length = match replacements.iter().find(|(value, _)| rest.strip_prefix(value).is_some_and(ends_a_part))
            {
                Some((value, replacement)) => {
                    general += replacement;
                    value.len()
                }
                None => {
                    let length = rest.find(SEPARATORS).unwrap_or(rest.len());
                    general += &escape(&rest[..length]);
                    length
                }
            };
            let (separator, after) = rest[length..].split_at(usize::from(length < rest.len()));
            general += separator;
            rest = after;
        }
        general
    }

    /// The config text that expands to each sample's text under that sample's names. A variable is used only if its
    /// value differs between the samples, so text that merely resembles a name stays literal.
    ///
    /// `None` if no such text exists, as for a hash of the release's name.
    pub fn infer(samples: &[(Self, &str)]) -> Option<String> {
        let mut variables: Vec<(&str, Vec<&str>)> = Vec::new();
        for (index, variable) in VARIABLES.into_iter().enumerate() {
            let values: Option<Vec<&str>> = samples.iter().map(|(names, _)| names.values()[index]).collect();
            if let Some(values) = values.filter(|values| values.iter().any(|value| *value != values[0])) {
                variables.push((variable, values));
            }
        }

        // A depth-first search. Each state is the config text so far, and what remains of each sample.
        let mut pending = vec![(String::new(), samples.iter().map(|(_, text)| *text).collect::<Vec<_>>())];
        let mut visited = HashSet::new();
        while let Some((general, rests)) = pending.pop() {
            if rests.iter().all(|rest| rest.is_empty()) {
                return Some(general);
            }
            if !visited.insert(rests.iter().map(|rest| rest.len()).collect::<Vec<_>>()) {
                continue;
            }
            let follows_dollar = general.ends_with('$');
            if let Some(next) = rests[0].chars().next()
                && let Some(after) = rests.iter().map(|rest| rest.strip_prefix(next)).collect()
            {
                let escape = if follows_dollar && next == '(' { "$" } else { "" };
                pending.push((format!("{general}{escape}{next}"), after));
            }
            // A config cannot write a variable directly after `$`: that would read as the escape `$$(`.
            if follows_dollar {
                continue;
            }
            for (variable, values) in variables.iter().rev() {
                if let Some(after) = rests.iter().zip(values).map(|(rest, value)| rest.strip_prefix(value)).collect() {
                    pending.push((format!("{general}{variable}"), after));
                }
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::ReleaseNames;

    fn names<'a>(release: &'a str, namespace: &'a str, fullname: Option<&'a str>) -> ReleaseNames<'a> {
        ReleaseNames { chart: "my-db", release, namespace, fullname }
    }

    #[test]
    fn a_guess_replaces_only_whole_parts_and_the_longest_name_first() {
        for (text, general) in [
            ("data-db-0", "data-$(release)-0"),
            ("db.db_db", "$(release).$(release)_$(release)"),
            ("db-prod:db-production", "$(namespace):$(release)-production"),
            ("mongodb", "mongodb"),
            ("db2", "db2"),
            ("db-my-db-0", "$(release)-my-db-0"),
            ("$(db)-$db-db", "$$(db)-$db-$(release)"),
            ("-é-", "-é-"),
        ] {
            assert_eq!(names("db", "db-prod", None).guess(text), general);
        }
    }

    #[test]
    fn inference_uses_a_variable_only_where_the_text_follows_it() {
        let releases = [names("db", "db", Some("db")), names("x", "y", Some("x-db"))];
        for (texts, general) in [
            (["mongodb", "mongodb"], Some("mongodb")),
            (["db", "db"], Some("db")),
            (["db", "x"], Some("$(release)")),
            (["db", "y"], Some("$(namespace)")),
            (["db-0", "x-db-0"], Some("$(fullname)-0")),
            (["db-db", "x-db"], Some("$(release)-db")),
            (["mongodb", "mongox"], Some("mongo$(release)")),
            (["$(db)-db", "$(db)-x"], Some("$$(db)-$(release)")),
            (["$db", "$x"], None),
            (["db-1f3a", "x-90bc"], None),
        ] {
            let samples: Vec<_> = releases.into_iter().zip(texts).collect();
            assert_eq!(ReleaseNames::infer(&samples).as_deref(), general, "{texts:?}");
        }
    }

    #[test]
    fn a_fullname_that_never_changes_is_no_evidence() {
        let samples = [(names("a", "b", Some("db")), "mongodb"), (names("x", "y", Some("db")), "mongodb")];
        assert_eq!(ReleaseNames::infer(&samples).unwrap(), "mongodb");
    }
}
