//! The shell's variables and options at one point of a script.

use std::{collections::BTreeMap, rc::Rc};

use crate::{Expectation, Predicate, Value, value::Evidence};

/// A plain variable has one value, an array any number.
pub type VariableValues<'t> = Rc<[Value<'t>]>;

/// Cheap to copy, since each branch and subshell gets its own.
#[derive(Clone, Default)]
pub struct ShellState<'t> {
    variables: Rc<BTreeMap<Rc<str>, VariableValues<'t>>>,
    pub arguments: VariableValues<'t>,
    /// The shell was started as `sh`, and so need not be bash.
    pub is_sh: bool,
    pub errexit: bool,
    pub pipefail: bool,
    /// A trap ends the script with `exit 0`.
    pub always_succeeds: bool,
}

impl<'t> ShellState<'t> {
    pub fn get(&self, name: &str) -> Option<&VariableValues<'t>> {
        self.variables.get(name)
    }

    pub fn set(&mut self, name: &str, value: Value<'t>) {
        self.restore(name, Some([value].into()));
    }

    /// Sets a variable or array. `None` unsets the variable.
    pub fn restore(&mut self, name: &str, values: Option<VariableValues<'t>>) {
        let variables = Rc::make_mut(&mut self.variables);
        match values {
            Some(values) => variables.insert(name.into(), values),
            None => variables.remove(name),
        };
    }

    /// The variables that have one known text here, where `expected` holds, and another in `other`, where it does not.
    pub fn flags(&self, other: &Self, expected: &Expectation) -> Vec<(Rc<str>, Value<'t>)> {
        if expected.test == Predicate::Other || Rc::ptr_eq(&self.variables, &other.variables) {
            return Vec::new();
        }
        let flag = |(name, own): (&Rc<str>, &VariableValues<'t>)| {
            let ([own], [theirs]) = (&own[..], &other.get(name)?[..]) else { return None };
            let texts = [own.known()?, theirs.known().filter(|text| *text != own.text)?].map(str::to_owned);
            let evidence = Some(Evidence::Flag(expected.clone(), texts).into());
            Some((name.clone(), Value { evidence, ..own.or(theirs) }))
        };
        self.variables.iter().filter_map(flag).collect()
    }

    /// Merges in the state of another path, keeping what holds on both paths. Returns whether a variable that was known
    /// in `self` became unknown.
    pub fn merge(&mut self, other: &Self) -> bool {
        self.errexit &= other.errexit;
        self.pipefail &= other.pipefail;
        self.arguments = either(&self.arguments, &other.arguments);
        if Rc::ptr_eq(&self.variables, &other.variables) {
            return false;
        }
        let mut has_lost_a_value = false;
        for (name, theirs) in other.variables.iter() {
            let merged = match self.get(name) {
                Some(own) if Rc::ptr_eq(own, theirs) => continue,
                Some(own) => {
                    let merged = either(own, theirs);
                    has_lost_a_value |= !have_same_text(own, &merged);
                    merged
                }
                None => theirs.iter().map(Value::with_unknown_text).collect(),
            };
            self.restore(name, Some(merged));
        }
        let only_here = self
            .variables
            .iter()
            .filter(|(name, own)| other.get(name).is_none() && own.iter().any(|value| value.known().is_some()));
        for (name, own) in only_here.map(|(name, own)| (name.clone(), own.clone())).collect::<Vec<_>>() {
            self.restore(&name, Some(own.iter().map(Value::with_unknown_text).collect()));
        }
        has_lost_a_value
    }
}

fn have_same_text(a: &VariableValues<'_>, b: &VariableValues<'_>) -> bool {
    a.iter().map(|value| &value.text).eq(b.iter().map(|value| &value.text))
}

fn either<'t>(a: &VariableValues<'t>, b: &VariableValues<'t>) -> VariableValues<'t> {
    if Rc::ptr_eq(a, b) {
        a.clone()
    } else if a.len() == b.len() {
        a.iter().zip(b.iter()).map(|(a, b)| a.or(b)).collect()
    } else {
        a.iter().chain(b.iter()).map(Value::with_unknown_text).reduce(|all, next| all.or(&next)).into_iter().collect()
    }
}
