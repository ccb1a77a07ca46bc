//! Text in which some parts are known only when Helm renders the chart.

use std::fmt;

/// What a chart's template fills in. Outside a chart all text is literal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Expression {
    Release,
    Namespace,
    Fullname,
    /// What the names of the generated objects start with.
    NamePrefix,
    /// The existing account that the Jobs run as, or nothing.
    Account,
    /// Whether Flux can be the installer, and the Jobs may read HelmReleases.
    AsksFlux,
    /// The options of the guard `meant` that depend on the values and the cluster.
    GuardSettings,
    /// The value at this dotted path.
    Value(String),
    /// What the helper of this name prints.
    Include(String),
    /// Each item of a value that is a list, or each line that a helper prints.
    Each(Box<Expression>),
    /// This text once for each item of the [`Self::Each`] in it, with spaces between them.
    Names(Text),
    Escaped(Box<Expression>, Escape),
}

impl Expression {
    /// `None` if the path cannot be written as `$(values.PATH)`.
    pub fn value(path: &str) -> Option<Self> {
        let is_key = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        path.split('.').all(is_key).then(|| Self::Value(path.to_owned()))
    }

    /// `None` if the name cannot be written as `$(include NAME)`.
    pub fn include(name: &str) -> Option<Self> {
        let is_plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        is_plain.then(|| Self::Include(name.to_owned()))
    }

    /// Whether this is a value or a helper, which whoever installs the chart can set to any text.
    pub fn is_given(&self) -> bool {
        matches!(self, Self::Value(_) | Self::Include(_) | Self::Each(_) | Self::Names(_))
    }

    /// The value or helper that a list is read from, or else the expression itself.
    pub fn source(&self) -> &Self {
        if let Self::Each(source) = self { source } else { self }
    }
}

/// How to escape text for the place where it is inserted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Escape {
    /// A part of a name, in a regular expression.
    Pattern,
    /// Any text, between the quotes of a JSON or Go string in a script.
    Json,
}

impl Escape {
    /// Pairs of a character and its replacement. For `Json` these come after JSON's own escapes, and cover the
    /// characters that mean something to the shell, the kubelet or Helm.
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

    /// Whether the text contains a value or a helper.
    pub fn is_given(&self) -> bool {
        self.expressions().any(Expression::is_given)
    }

    /// The `$(each …)` variables in the text.
    pub fn lists(&self) -> impl Iterator<Item = &Expression> {
        self.expressions().filter(|expression| matches!(expression, Expression::Each(_)))
    }

    pub fn escaped(&self, escape: Escape) -> Self {
        let escaped = |piece: &Piece| match piece {
            Piece::Literal(text) => escape.apply(text).into(),
            Piece::Expression(expression) => Expression::Escaped(Box::new(expression.clone()), escape).into(),
        };
        self.0.iter().map(escaped).collect()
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

    /// The text with these values for its expressions.
    pub fn filled<S: AsRef<str>>(&self, value: impl Fn(&Expression) -> S) -> String {
        let mut filled = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Literal(text) => filled += text,
                Piece::Expression(expression) => filled += value(expression).as_ref(),
            }
        }
        filled
    }

    /// The text with one letter for each expression, which is the shortest valid value.
    pub fn sample(&self) -> String {
        self.filled(|_| "a")
    }
}

/// Writes each expression as its variable, such as `$(release)`.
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
            Self::NamePrefix => f.write_str("<the hooks' name>"),
            Self::Account => f.write_str("<the account>"),
            Self::AsksFlux | Self::GuardSettings => f.write_str("<the guard's settings>"),
            Self::Value(path) => write!(f, "$(values.{path})"),
            Self::Include(name) => write!(f, "$(include {name})"),
            Self::Each(source) => write!(f, "$(each {}", source.to_string().trim_start_matches("$(")),
            Self::Names(text) => text.fmt(f),
            Self::Escaped(inner, _) => inner.fmt(f),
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
