//! `$(release)`, `$(namespace)` and `$(fullname)` and, in a chart, `$(values.…)` and `$(include …)`.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use kube::syntax::Syntax;
use yaml::{Node, error::Result, words};

use super::{Condition, Expression, Text};

#[derive(Clone, Default)]
pub struct Variables {
    pub release: Option<Text>,
    pub namespace: Option<Text>,
    pub fullname: Option<Text>,
    /// Texts with expressions. Only the rendered chart can tell whether they are valid, so its template checks them.
    pub deferred: RefCell<BTreeMap<Condition, BTreeSet<(Text, Syntax)>>>,
    /// The condition of the step whose texts are being expanded.
    condition: RefCell<Condition>,
}

impl Variables {
    pub fn known(release: Option<String>, namespace: Option<String>, fullname: Option<String>) -> Self {
        let [release, namespace, fullname] = [release, namespace, fullname].map(|value| value.map(Text::from));
        Self { release, namespace, fullname, ..Self::default() }
    }

    pub fn of_chart(has_fullname_helper: bool) -> Self {
        Self {
            release: Some(Expression::Release.into()),
            namespace: Some(Expression::Namespace.into()),
            fullname: has_fullname_helper.then(|| Expression::Fullname.into()),
            ..Self::default()
        }
    }

    fn is_chart(&self) -> bool {
        self.release == Some(Expression::Release.into())
    }

    /// The texts that `work` expands have to be valid only while `condition` holds.
    pub fn under<T>(&self, condition: &Condition, work: impl FnOnce() -> T) -> T {
        let outer = self.condition.replace(condition.clone());
        self.deferred.borrow_mut().entry(condition.clone()).or_default();
        let result = work();
        self.condition.replace(outer);
        result
    }

    /// Replaces the variables in `text`, which is written at `node`. The install fails if a value or helper in it is empty.
    pub fn expand(&self, node: Node<'_>, text: &str) -> Result<Text> {
        let text = self.expand_with_lists(node, text)?;
        if let Some(list) = text.lists().next() {
            return Err(node.error(format!("{list} works only in a step's `names`")));
        }
        Ok(text)
    }

    fn expand_with_lists(&self, node: Node<'_>, text: &str) -> Result<Text> {
        let text = self.expand_unchecked(node, text)?;
        let is_read =
            |own: &&Expression| matches!(own, Expression::Value(_) | Expression::Include(_) | Expression::Fullname);
        for given in text.expressions().filter(is_read) {
            self.check(node, &given.clone().into(), Syntax::Text)?;
        }
        Ok(text)
    }

    /// An item of `names`. With `$(each …)` in it, it stands for any number of names.
    pub fn expand_name(&self, node: Node<'_>, text: &str, syntax: Syntax) -> Result<Text> {
        let mut text = self.expand_with_lists(node, text)?;
        match text.lists().count() {
            0 => {}
            1 if syntax.fault(&text.sample()).is_none() => text = Expression::Names(text).into(),
            1 => {}
            _ => return Err(node.error("a name can hold only one $(each …)")),
        }
        self.check(node, &text, syntax).map(|()| text)
    }

    pub(crate) fn expand_unchecked(&self, node: Node<'_>, text: &str) -> Result<Text> {
        substitute(node, text, |name| match value_or_helper(node, name)? {
            Some(given) if self.is_chart() => Ok(given.into()),
            Some(_) => Err(node.error(format!("$({name}) works only in a chart, through `krm-teardown chart`"))),
            None => self.value(node, name).cloned(),
        })
    }

    fn value(&self, node: Node<'_>, name: &str) -> Result<&Text> {
        let (value, key) = match name {
            "release" => (&self.release, "name"),
            "namespace" => (&self.namespace, "namespace"),
            "fullname" => (&self.fullname, "fullname"),
            "package" | "inputNamespace" => {
                return Err(
                    node.error(format!("$({name}) works only in `release`; here use $(release) or $(namespace)"))
                );
            }
            _ => {
                let known = ["release", "namespace", "fullname", "values.PATH", "include NAME", "each values.PATH"];
                return Err(node.error(words::unknown("variable", name, &known)));
            }
        };
        value.as_ref().ok_or_else(|| {
            let remedy = match self.is_chart() {
                true => "the chart defines no `<name>.fullname` helper".to_owned(),
                false => format!("set `release.{key}`"),
            };
            node.error(format!("$({name}) has no value here; {remedy}"))
        })
    }

    pub fn check(&self, node: Node<'_>, text: &Text, syntax: Syntax) -> Result<()> {
        if let Some(fault) = syntax.fault(&text.sample()) {
            return Err(node.error(format!("{:?} is {fault}", text.to_string())));
        }
        if text.known().is_none() {
            let condition = self.condition.borrow().clone();
            self.deferred.borrow_mut().entry(condition).or_default().insert((text.clone(), syntax));
        }
        Ok(())
    }

    pub fn expand_checked(&self, node: Node<'_>, text: &str, syntax: Syntax) -> Result<Text> {
        let text = self.expand(node, text)?;
        self.check(node, &text, syntax)?;
        Ok(text)
    }
}

/// Parses a variable of the form `values.PATH` or `include NAME`, or `each` and one of those. `None` for any other variable.
fn value_or_helper(node: Node<'_>, name: &str) -> Result<Option<Expression>> {
    if let Some(source) = name.strip_prefix("each ").filter(|source| !source.starts_with("each ")) {
        return Ok(value_or_helper(node, source)?.map(|source| Expression::Each(source.into())));
    }
    let expression = match (name.strip_prefix("values."), name.strip_prefix("include ")) {
        (Some(path), _) => Expression::value(path),
        (_, Some(helper)) => Expression::include(helper.trim().trim_matches('"')),
        _ => return Ok(None),
    };
    expression.map(Some).ok_or_else(|| {
        node.error(format!(
            "$({name}) is not like $(values.a.b) or $(include chart.name), of letters, digits, `-` and `_` between the dots"
        ))
    })
}

/// Puts `value(NAME)` for each `$(NAME)` in `text`, which is written at `node`. `$$(` stands for `$(`.
pub(super) fn substitute(node: Node<'_>, text: &str, mut value: impl FnMut(&str) -> Result<Text>) -> Result<Text> {
    // YAML forbids these characters, and Helm's toJson does not escape them.
    let is_forbidden = |c: &char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    if let Some(c) = text.chars().find(is_forbidden) {
        return Err(node.error(format!("this text holds the unprintable character U+{:04X}", u32::from(c))));
    }
    let (mut expanded, mut rest) = (Text::default(), text);
    while let Some((before, after)) = rest.split_once("$(") {
        if let Some(before) = before.strip_suffix('$') {
            expanded.push(format!("{before}$("));
            rest = after;
            continue;
        }
        let (name, after) = after.split_once(')').ok_or_else(|| node.error("this `$(` is never closed"))?;
        expanded.push(before);
        expanded.push(value(name)?);
        rest = after;
    }
    expanded.push(rest);
    Ok(expanded)
}
