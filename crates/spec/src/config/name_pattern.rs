//! `namePattern`: a regular expression, validated here and rewritten for `grep -xE`.

use std::collections::BTreeSet;

use kube::syntax::Syntax;
use regex_syntax::ast::{
    AssertionKind, Ast, ClassAscii, ClassAsciiKind, ClassPerl, ClassPerlKind, ClassSet, ClassSetItem, GroupKind,
    RepetitionKind, RepetitionRange, parse::Parser,
};
use regex_syntax::hir::{Class, Hir, HirKind, Look};
use yaml::{Node, error::Result};

use super::{
    Escape, Text, text,
    variables::{self, Variables},
};

/// While the pattern is parsed, each variable is replaced by a private-use character, from this one on.
const FIRST_VARIABLE: u32 = 0xF_0000;
/// The largest repetition count that POSIX requires `grep` to support.
const MAX_REPETITIONS: u32 = 255;

pub fn resolve(node: Node<'_>, pattern: &str, variables: &Variables) -> Result<Text> {
    if let Some(c) = pattern.chars().find(|c| !c.is_ascii() || c.is_ascii_control()) {
        return Err(node.error(format!("a namePattern cannot hold {c:?}")));
    }
    let mut values = Vec::new();
    let marked = variables::substitute(node, pattern, |name| {
        values.push(variables.expand_checked(node, &format!("$({name})"), Syntax::PartOfName)?);
        Ok(String::from_iter(char::from_u32(FIRST_VARIABLE + values.len() as u32 - 1)).into())
    })?;
    let refusal =
        |cause: &dyn std::fmt::Display| node.error(format!("{pattern:?} is not a valid namePattern: {cause}"));
    let tree = Parser::new().parse(&marked.to_string()).map_err(|error| refusal(error.kind()))?;
    // A pattern that needs no letter, digit or variable may match any name.
    if !needs(&tree, &|c| !c.is_ascii_punctuation()) {
        return Err(refusal(
            &"it can match without any literal text or variable, so it would take the objects of other releases",
        ));
    }
    spell(&tree, &values).map_err(|cause| refusal(&cause))
}

/// Whether every match of a pattern, as the config has it, contains the variable of this name.
pub fn always_holds(pattern: &str, variable: &str) -> bool {
    let marked = pattern.replace(&format!("$({variable})"), "\u{f0000}");
    Parser::new().parse(&marked).is_ok_and(|tree| needs(&tree, &|c| u32::from(c) == FIRST_VARIABLE))
}

/// Whether every match must contain a literal character that `counts`.
fn needs(tree: &Ast, counts: &dyn Fn(char) -> bool) -> bool {
    match tree {
        Ast::Literal(literal) => counts(literal.c),
        Ast::Repetition(repetition) => bounds(&repetition.op.kind).0 > 0 && needs(&repetition.ast, counts),
        Ast::Group(group) => needs(&group.ast, counts),
        Ast::Alternation(choice) => choice.asts.iter().all(|tree| needs(tree, counts)),
        Ast::Concat(sequence) => sequence.asts.iter().any(|tree| needs(tree, counts)),
        _ => false,
    }
}

/// Whether a resolved pattern matches the whole of `name`. A regex engine would add much to the wasm builds.
pub fn matches(pattern: &str, name: &str) -> bool {
    let tree = regex_syntax::ParserBuilder::new().unicode(false).utf8(false).build().parse(pattern);
    tree.is_ok_and(|tree| ends(&tree, name.as_bytes(), BTreeSet::from([0])).contains(&name.len()))
}

/// Where in `name` a match of `tree` can end, if it begins at one of `starts`.
fn ends(tree: &Hir, name: &[u8], starts: BTreeSet<usize>) -> BTreeSet<usize> {
    let advance = |length: usize, fits: &dyn Fn(&[u8]) -> bool| {
        let fitting = starts.iter().filter(|start| name.get(**start..**start + length).is_some_and(fits));
        fitting.map(|start| start + length).collect()
    };
    match tree.kind() {
        HirKind::Empty => starts,
        HirKind::Literal(literal) => advance(literal.0.len(), &|part| *part == *literal.0),
        HirKind::Class(Class::Bytes(class)) => {
            advance(1, &|part| class.iter().any(|range| (range.start()..=range.end()).contains(&part[0])))
        }
        HirKind::Class(Class::Unicode(class)) => {
            advance(1, &|part| class.iter().any(|range| (range.start()..=range.end()).contains(&part[0].into())))
        }
        HirKind::Look(look) => &starts & &BTreeSet::from([if *look == Look::Start { 0 } else { name.len() }]),
        HirKind::Capture(group) => ends(&group.sub, name, starts),
        HirKind::Concat(parts) => parts.iter().fold(starts, |starts, part| ends(part, name, starts)),
        HirKind::Alternation(choices) => choices.iter().flat_map(|choice| ends(choice, name, starts.clone())).collect(),
        HirKind::Repetition(repetition) => {
            let mut all = (0..repetition.min).fold(starts, |starts, _| ends(&repetition.sub, name, starts));
            let mut newest = all.clone();
            for _ in repetition.min..repetition.max.unwrap_or(u32::MAX) {
                newest = &ends(&repetition.sub, name, newest) - &all;
                if newest.is_empty() {
                    break;
                }
                all.extend(&newest);
            }
            all
        }
    }
}

fn bounds(kind: &RepetitionKind) -> (u32, Option<u32>) {
    match *kind {
        RepetitionKind::ZeroOrOne => (0, Some(1)),
        RepetitionKind::ZeroOrMore => (0, None),
        RepetitionKind::OneOrMore => (1, None),
        RepetitionKind::Range(RepetitionRange::Exactly(count)) => (count, Some(count)),
        RepetitionKind::Range(RepetitionRange::AtLeast(least)) => (least, None),
        RepetitionKind::Range(RepetitionRange::Bounded(least, most)) => (least, Some(most)),
    }
}

type Spelt<T> = std::result::Result<T, String>;

fn spell(tree: &Ast, values: &[Text]) -> Spelt<Text> {
    let all = |trees: &[Ast]| trees.iter().map(|tree| spell(tree, values)).collect::<Spelt<Vec<Text>>>();
    let variable = |c: char| values.get(u32::from(c).checked_sub(FIRST_VARIABLE)? as usize);
    Ok(match tree {
        Ast::Literal(literal) => match variable(literal.c) {
            Some(value) => value.escaped(Escape::Pattern),
            None => Text::from(of_a_name(literal.c)?.to_string()).escaped(Escape::Pattern),
        },
        Ast::Dot(_) => ".".into(),
        Ast::Assertion(anchor) if anchor.kind == AssertionKind::StartLine => "^".into(),
        Ast::Assertion(anchor) if anchor.kind == AssertionKind::EndLine => "$".into(),
        Ast::ClassPerl(class) => format!("[{}{}]", if class.negated { "^" } else { "" }, members_of(class)?).into(),
        Ast::ClassBracketed(class) => {
            let ClassSet::Item(item) = &class.kind else { return Err("`[…]` takes no `&&`, `--` or `~~`".into()) };
            let mut members = members(item)?;
            // In a bracket expression, a dash is literal only at the end.
            members.sort_by_key(|member| member == "-");
            members.dedup();
            format!("[{}{}]", if class.negated { "^" } else { "" }, members.concat()).into()
        }
        Ast::Repetition(repetition) => {
            let inner = spell(&repetition.ast, values)?;
            let is_one_atom = match &*repetition.ast {
                Ast::Literal(literal) => variable(literal.c).is_none(),
                Ast::Repetition(_) | Ast::Assertion(_) => false,
                _ => true,
            };
            let operator = match bounds(&repetition.op.kind) {
                (least, most) if most.unwrap_or(least) > MAX_REPETITIONS => {
                    return Err(format!("a count may be {MAX_REPETITIONS} at most"));
                }
                (0, Some(1)) => "?".to_owned(),
                (0, None) => "*".to_owned(),
                (1, None) => "+".to_owned(),
                (least, most) => format!("{{{least},{}}}", most.map_or(String::new(), |most| most.to_string())),
            };
            if is_one_atom { text![inner, operator] } else { text!["(", inner, ")", operator] }
        }
        Ast::Group(group) if !matches!(&group.kind, GroupKind::NonCapturing(flags) if !flags.items.is_empty()) => {
            text!["(", spell(&group.ast, values)?, ")"]
        }
        Ast::Alternation(choice) => Text::join(all(&choice.asts)?, "|"),
        // The kubelet would take `$(` for the start of a variable, and nothing can follow the end anyway.
        Ast::Concat(sequence) if sequence.asts.iter().rev().skip(1).any(is_end) => {
            return Err("nothing can follow `$`".into());
        }
        Ast::Concat(sequence) => all(&sequence.asts)?.into_iter().collect(),
        Ast::Empty(_) => return Err("a group or alternative is empty; for an optional part use `?`".into()),
        _ => return Err(r"flags and escapes other than \d and \w are not supported".into()),
    })
}

fn is_end(tree: &Ast) -> bool {
    matches!(tree, Ast::Assertion(anchor) if anchor.kind == AssertionKind::EndLine)
}

fn of_a_name(c: char) -> Spelt<char> {
    match c {
        _ if c.is_ascii_alphanumeric() || "-_.:@".contains(c) => Ok(c),
        _ if u32::from(c) >= FIRST_VARIABLE => Err("a variable cannot stand inside `[…]`".into()),
        _ => Err(format!("it asks for {c:?} in a name")),
    }
}

fn members_of(class: &ClassPerl) -> Spelt<&'static str> {
    match class.kind {
        ClassPerlKind::Digit => Ok("0-9"),
        ClassPerlKind::Word => Ok("0-9A-Za-z_"),
        ClassPerlKind::Space => Err("it asks for a space in a name".into()),
    }
}

fn members(item: &ClassSetItem) -> Spelt<Vec<String>> {
    Ok(match item {
        ClassSetItem::Literal(literal) => vec![of_a_name(literal.c)?.to_string()],
        ClassSetItem::Range(range) if range.start.c.is_ascii_alphanumeric() && range.end.c.is_ascii_alphanumeric() => {
            vec![format!("{}-{}", range.start.c, range.end.c)]
        }
        ClassSetItem::Perl(class) if !class.negated => vec![members_of(class)?.to_owned()],
        ClassSetItem::Ascii(ClassAscii { kind, negated: false, .. }) => vec![match kind {
            ClassAsciiKind::Alnum => "0-9A-Za-z".to_owned(),
            ClassAsciiKind::Alpha => "A-Za-z".to_owned(),
            ClassAsciiKind::Digit => "0-9".to_owned(),
            ClassAsciiKind::Lower => "a-z".to_owned(),
            ClassAsciiKind::Xdigit => "0-9A-Fa-f".to_owned(),
            _ => return Err("of the named classes it takes alnum, alpha, digit, lower and xdigit".into()),
        }],
        ClassSetItem::Union(union) => union.items.iter().map(members).collect::<Spelt<Vec<_>>>()?.concat(),
        _ => return Err(r"`[…]` takes characters, ranges of letters or digits, \d, \w and POSIX classes".into()),
    })
}
