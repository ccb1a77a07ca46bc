//! Text in which some parts are known only when Helm renders the chart.

use std::fmt;

use super::Condition;

/// What a chart's template fills in. Outside a chart all text is literal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Expression {
    Release,
    Namespace,
    Fullname,
    /// What the names of the generated objects start with.
    Stem,
    /// The existing account that the Jobs run as, or nothing.
    Account,
    /// The value at this dotted path.
    Value(String),
    /// What the helper of this name prints.
    Include(String),
    Escaped(Box<Expression>, Escape),
    /// Of the numbers whose condition holds.
    Sum(Vec<(Condition, u64)>),
}

impl Expression {
    /// `None` for a path that a config cannot hold.
    pub fn value(path: &str) -> Option<Self> {
        let is_key = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        path.split('.').all(is_key).then(|| Self::Value(path.to_owned()))
    }

    /// `None` for a name that a config cannot hold.
    pub fn include(name: &str) -> Option<Self> {
        let is_plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        is_plain.then(|| Self::Include(name.to_owned()))
    }

    /// Whether whoever installs the chart can make it any text.
    pub fn is_given(&self) -> bool {
        matches!(self, Self::Value(_) | Self::Include(_))
    }

    pub fn unescaped(&self) -> &Self {
        if let Self::Escaped(inner, _) = self { inner } else { self }
    }
}

/// How text is kept from meaning anything else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Escape {
    /// A part of a name, in a regular expression.
    Pattern,
    /// Any text, between the quotes of a JSON or Go string in a script.
    Json,
}

impl Escape {
    /// What is replaced by what. For `Json` that follows JSON's own escapes, and covers what the shell, the kubelet
    /// and Helm would read.
    pub fn replacements(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Pattern => &[(".", "[.]")],
            Self::Json => &[("'", r"\u0027"), ("$", r"\u0024"), ("{", r"\u007b")],
        }
    }

    fn apply(self, text: &str) -> String {
        let quoted = yaml::emit::quoted(text);
        let text = if self == Self::Json { &quoted[1..quoted.len() - 1] } else { text };
        self.replacements().iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Piece {
    Literal(String),
    Expression(Expression),
    /// What follows, up to its `End`, is there only under this condition.
    If(Condition),
    End,
}

/// No literal piece is empty or follows another, so equal texts have equal pieces.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(Vec<Piece>);

/// A [`Text`] made of strings, expressions and other texts.
#[macro_export]
macro_rules! text {
    ($($part:expr),* $(,)?) => {
        [$($crate::config::Text::from($part)),*].into_iter().collect::<$crate::config::Text>()
    };
}

impl Text {
    pub fn pieces(&self) -> &[Piece] {
        &self.0
    }

    /// The whole text, if it holds no expression.
    pub fn known(&self) -> Option<&str> {
        match &self.0[..] {
            [] => Some(""),
            [Piece::Literal(text)] => Some(text),
            _ => None,
        }
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.0
            .iter()
            .filter_map(|piece| if let Piece::Expression(expression) = piece { Some(expression) } else { None })
    }

    /// Whether a value or a helper gives a part of it.
    pub fn is_given(&self) -> bool {
        self.expressions().any(Expression::is_given)
    }

    pub fn escaped(&self, escape: Escape) -> Self {
        let escaped = |piece: &Piece| match piece {
            Piece::Literal(text) => escape.apply(text).into(),
            Piece::Expression(expression) => Expression::Escaped(Box::new(expression.clone()), escape).into(),
            other => other.clone().into(),
        };
        self.0.iter().map(escaped).collect()
    }

    /// These whole lines, which are left out unless `condition` holds.
    pub fn lines_if(self, condition: &Condition) -> Self {
        if *condition == Condition::ALWAYS {
            return self;
        }
        [Piece::If(condition.clone()).into(), "\n".into(), self, "\n".into(), Piece::End.into()].into_iter().collect()
    }

    /// The sum of those numbers whose condition holds.
    pub fn sum(terms: &[(Condition, u64)]) -> Self {
        match terms.iter().all(|(condition, _)| *condition == Condition::ALWAYS) {
            true => terms.iter().map(|(_, number)| number).sum::<u64>().to_string().into(),
            false => Expression::Sum(terms.to_vec()).into(),
        }
    }

    pub fn push(&mut self, more: impl Into<Self>) {
        for piece in more.into().0 {
            match (self.0.last_mut(), piece) {
                (Some(Piece::Literal(last)), Piece::Literal(next)) => *last += &next,
                (_, piece) => self.0.push(piece),
            }
        }
    }

    pub fn join(texts: impl IntoIterator<Item = impl Into<Self>>, separator: &str) -> Self {
        let separators = std::iter::once("").chain(std::iter::repeat(separator));
        separators.zip(texts).flat_map(|(separator, text)| [separator.into(), text.into()]).collect()
    }

    /// Replaces `from` in the literal parts.
    pub fn replace(&self, from: &str, to: impl Into<Self>) -> Self {
        let to = to.into();
        let replace = |piece: &Piece| match piece {
            Piece::Literal(text) => {
                text.split(from).flat_map(|part| [to.clone(), part.into()]).skip(1).collect::<Self>()
            }
            other => other.clone().into(),
        };
        self.0.iter().map(replace).collect()
    }

    /// The text with these values for its expressions, and with every condition holding.
    pub fn filled<S: AsRef<str>>(&self, value: impl Fn(&Expression) -> S) -> String {
        let mut filled = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Literal(text) => filled += text,
                Piece::Expression(expression) => filled += value(expression).as_ref(),
                Piece::If(_) | Piece::End => {}
            }
        }
        filled
    }

    /// With one letter for each expression, which is the least that a valid value has.
    pub fn sample(&self) -> String {
        self.filled(|_| "a")
    }
}

/// As a config would have it.
impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.filled(Expression::to_string))
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Release => f.write_str("$(release)"),
            Self::Namespace => f.write_str("$(namespace)"),
            Self::Fullname => f.write_str("$(fullname)"),
            Self::Stem => f.write_str("<the hooks' name>"),
            Self::Account => f.write_str("<the account>"),
            Self::Value(path) => write!(f, "$(values.{path})"),
            Self::Include(name) => write!(f, "$(include {name})"),
            Self::Escaped(inner, _) => inner.fmt(f),
            Self::Sum(_) => f.write_str("<a number>"),
        }
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(if text.is_empty() { Vec::new() } else { vec![Piece::Literal(text)] })
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&String> for Text {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

impl From<&Text> for Text {
    fn from(text: &Text) -> Self {
        text.clone()
    }
}

impl From<Expression> for Text {
    fn from(expression: Expression) -> Self {
        Self(vec![Piece::Expression(expression)])
    }
}

impl From<Piece> for Text {
    fn from(piece: Piece) -> Self {
        Self(vec![piece])
    }
}

impl FromIterator<Text> for Text {
    fn from_iter<I: IntoIterator<Item = Text>>(texts: I) -> Self {
        let mut whole = Self::default();
        texts.into_iter().for_each(|text| whole.push(text));
        whole
    }
}
