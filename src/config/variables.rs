//! `$(release)`, `$(namespace)` and `$(fullname)`.
//!
//! For a chart their values are not known yet. Each is then one Unicode noncharacter, which the template's writer
//! replaces last, after it has escaped everything else.

use std::cell::RefCell;

use crate::{error::Result, kube::syntax::Syntax, words, yaml::Node};

pub const RELEASE: char = '\u{fdd0}';
pub const NAMESPACE: char = '\u{fdd1}';
pub const FULLNAME: char = '\u{fdd2}';
/// What the names of the generated objects start with.
pub const STEM: char = '\u{fdd3}';
/// The existing account that the Jobs run as, if any.
pub const ACCOUNT: char = '\u{fdd4}';
/// Starts a string that is a template expression for a whole field.
pub const FIELD: char = '\u{fdd5}';

pub fn is_placeholder(c: char) -> bool {
    (RELEASE..=FIELD).contains(&c)
}

/// Text with placeholders, as the user wrote it.
pub fn as_written(text: &str) -> String {
    text.replace(RELEASE, "$(release)").replace(NAMESPACE, "$(namespace)").replace(FULLNAME, "$(fullname)")
}

#[derive(Default)]
pub struct Variables {
    pub release: Option<String>,
    pub namespace: Option<String>,
    pub fullname: Option<String>,
    /// Texts with placeholders, whose validity only the rendered chart can tell.
    pub deferred: RefCell<Vec<(String, Syntax)>>,
}

impl Variables {
    pub fn known(release: Option<String>, namespace: Option<String>, fullname: Option<String>) -> Self {
        Self { release, namespace, fullname, ..Self::default() }
    }

    pub fn placeholders() -> Self {
        let [release, namespace, fullname] = [RELEASE, NAMESPACE, FULLNAME].map(|c| Some(c.to_string()));
        Self { release, namespace, fullname, deferred: RefCell::default() }
    }

    /// Replaces the variables in `text`, which is written at `node`. `$$(` stands for `$(`.
    pub fn expand(&self, node: Node<'_>, text: &str) -> Result<String> {
        // Helm's toJson leaves these as they are, and YAML forbids them.
        let is_forbidden =
            |c: &char| is_placeholder(*c) || matches!(c, '\u{7f}'..='\u{9f}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
        if let Some(c) = text.chars().find(is_forbidden) {
            return Err(node.error(format!("this text holds the unprintable character U+{:04X}", u32::from(c))));
        }
        let (mut out, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("$(") {
            if let Some(before) = before.strip_suffix('$') {
                out.extend([before, "$("]);
                rest = after;
                continue;
            }
            let (name, after) = after.split_once(')').ok_or_else(|| node.error("this `$(` is never closed"))?;
            out.extend([before, self.value(node, name)?]);
            rest = after;
        }
        Ok(out + rest)
    }

    fn value(&self, node: Node<'_>, name: &str) -> Result<&str> {
        let (value, key) = match name {
            "release" => (&self.release, "name"),
            "namespace" => (&self.namespace, "namespace"),
            "fullname" => (&self.fullname, "fullname"),
            _ => return Err(node.error(words::unknown("variable", name, &["release", "namespace", "fullname"]))),
        };
        let in_chart = self.release.as_ref().is_some_and(|release| release.contains(RELEASE));
        let remedy = if in_chart {
            "the chart defines no `<name>.fullname` helper".into()
        } else {
            format!("set `release.{key}`")
        };
        value.as_deref().ok_or_else(|| node.error(format!("$({name}) has no value here; {remedy}")))
    }

    /// Checks text whose variables have been expanded.
    pub fn check(&self, node: Node<'_>, text: &str, syntax: Syntax) -> Result<()> {
        if let Some(fault) = syntax.fault(&text.replace(is_placeholder, "a")) {
            return Err(node.error(format!("{:?} is {fault}", as_written(text))));
        }
        let entry = (text.to_owned(), syntax);
        if text.contains(is_placeholder) && !self.deferred.borrow().contains(&entry) {
            self.deferred.borrow_mut().push(entry);
        }
        Ok(())
    }

    pub fn expand_checked(&self, node: Node<'_>, text: &str, syntax: Syntax) -> Result<String> {
        let text = self.expand(node, text)?;
        self.check(node, &text, syntax)?;
        Ok(text)
    }
}
