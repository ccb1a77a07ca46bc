//! Text in which some parts are known only when Helm renders the chart.

use std::fmt;

/// What a chart's template fills in. Outside a chart all text is literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Expression {
    Release,
    Namespace,
    Fullname,
    /// What the names of the generated objects start with.
    Stem,
    /// The existing account that the Jobs run as, or nothing.
    Account,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Piece {
    Literal(String),
    Expression(Expression),
}

/// No literal piece is empty or follows another, so equal texts have equal pieces.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(Vec<Piece>);

/// A [`Text`] made of strings, expressions and other texts.
macro_rules! text {
    ($($part:expr),* $(,)?) => {
        [$($crate::config::Text::from($part)),*].into_iter().collect::<$crate::config::Text>()
    };
}
pub(crate) use text;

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

    pub fn expressions(&self) -> impl Iterator<Item = Expression> {
        self.0
            .iter()
            .filter_map(|piece| if let Piece::Expression(expression) = piece { Some(*expression) } else { None })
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
            Piece::Expression(expression) => (*expression).into(),
        };
        self.0.iter().map(replace).collect()
    }

    /// The text with these values for its expressions.
    pub fn filled<'v>(&self, value: impl Fn(Expression) -> &'v str) -> String {
        let mut filled = String::new();
        for piece in &self.0 {
            filled += match piece {
                Piece::Literal(text) => text,
                Piece::Expression(expression) => value(*expression),
            };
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
        f.write_str(&self.filled(|expression| match expression {
            Expression::Release => "$(release)",
            Expression::Namespace => "$(namespace)",
            Expression::Fullname => "$(fullname)",
            Expression::Stem => "<the hooks' name>",
            Expression::Account => "<the account>",
        }))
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

impl FromIterator<Text> for Text {
    fn from_iter<I: IntoIterator<Item = Text>>(texts: I) -> Self {
        let mut whole = Self::default();
        texts.into_iter().for_each(|text| whole.push(text));
        whole
    }
}
