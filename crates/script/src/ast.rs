//! As much of a script's structure as following it needs.

use std::{ops::Range, rc::Rc};

pub type Block = Vec<Statement>;

pub struct Statement {
    pub kind: StatementKind,
    pub span: Range<usize>,
    pub is_negated: bool,
    pub is_background: bool,
    pub input: Option<Redirect>,
    /// The file that standard output goes to.
    pub output: Option<Word>,
}

pub enum Redirect {
    /// A here-document or here-string.
    Text(Word),
    File(Word),
}

pub enum StatementKind {
    /// With no words, the assignments last.
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
    },
    /// `local`, `export` and their kin.
    Declare {
        is_local: bool,
        assignments: Vec<Assignment>,
    },
    And(Box<Statement>, Box<Statement>),
    Or(Box<Statement>, Box<Statement>),
    Pipe(Block),
    If {
        condition: Block,
        then: Block,
        otherwise: Block,
    },
    /// With no words, over the positional parameters.
    For {
        variable: String,
        words: Option<Vec<Word>>,
        body: Block,
    },
    While {
        condition: Block,
        body: Block,
        is_until: bool,
    },
    Case {
        subject: Word,
        arms: Vec<Arm>,
    },
    Subshell(Block),
    Group(Block),
    Function {
        name: String,
        body: Rc<Statement>,
    },
    /// `[[ ]]`, with the words in it.
    Test(Vec<Word>),
    /// `(( ))`. If it assigns, then to any of the names in it.
    Arithmetic {
        names: Vec<String>,
        assigns: bool,
    },
}

pub struct Arm {
    pub patterns: Vec<Word>,
    pub body: Block,
    pub ending: ArmEnding,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ArmEnding {
    /// `;;`
    Break,
    /// `;&` runs the next body too.
    FallThrough,
    /// `;;&` tries the later patterns too.
    TryNext,
}

pub struct Assignment {
    pub name: String,
    /// Several for an array.
    pub words: Vec<Word>,
    pub is_array: bool,
    pub appends: bool,
}

pub struct Word {
    pub parts: Vec<Part>,
    pub span: Range<usize>,
}

pub struct Part {
    pub piece: Piece,
    pub is_quoted: bool,
}

pub enum Piece {
    Text(String),
    /// `@` and an array's `[@]` give a word for each item.
    Variable {
        name: String,
        is_list: bool,
        operation: Option<Operation>,
    },
    Command(Block),
    /// `<(...)`, which gives a file's name.
    Process(Block),
    /// `$(( ))`, with the names in it.
    Arithmetic(Vec<String>),
    /// Another expansion, with the variable that it reads.
    Unknown(Option<String>),
}

pub enum Operation {
    /// `:?`, which ends the script unless the variable has a value.
    Required,
    /// `:-` or `:=`. Without the colon, an empty value counts as set.
    Default {
        word: Word,
        has_colon: bool,
    },
    /// `:+`
    Alternative {
        word: Word,
        has_colon: bool,
    },
    Trim {
        pattern: Word,
        from_end: bool,
        longest: bool,
    },
}

impl Word {
    /// Its text, if it has no expansion.
    pub fn literal(&self) -> Option<&str> {
        match &self.parts[..] {
            [Part { piece: Piece::Text(text), .. }] => Some(text),
            _ => None,
        }
    }
}

impl Statement {
    pub fn new(kind: StatementKind, span: Range<usize>) -> Self {
        Self { kind, span, is_negated: false, is_background: false, input: None, output: None }
    }

    pub fn words(&self) -> &[Word] {
        match &self.kind {
            StatementKind::Simple { words, .. } => words,
            _ => &[],
        }
    }

    /// The name of a simple command, where it is written out.
    pub fn name(&self) -> Option<&str> {
        self.words().first()?.literal()
    }

    /// The lists of statements directly inside this one, apart from those in its words.
    pub fn blocks(&self) -> Vec<&[Statement]> {
        use std::slice::from_ref;
        match &self.kind {
            StatementKind::And(left, right) | StatementKind::Or(left, right) => vec![from_ref(left), from_ref(right)],
            StatementKind::Pipe(block) => block.iter().map(from_ref).collect(),
            StatementKind::For { body, .. } | StatementKind::Subshell(body) | StatementKind::Group(body) => vec![body],
            StatementKind::If { condition, then, otherwise } => vec![condition, then, otherwise],
            StatementKind::While { condition, body, .. } => vec![condition, body],
            StatementKind::Case { arms, .. } => arms.iter().map(|arm| &arm.body[..]).collect(),
            StatementKind::Function { body, .. } => vec![from_ref(body)],
            StatementKind::Simple { .. }
            | StatementKind::Declare { .. }
            | StatementKind::Test(_)
            | StatementKind::Arithmetic { .. } => Vec::new(),
        }
    }

    /// Whether this statement, or one inside it, is such.
    pub fn contains(&self, predicate: &mut dyn FnMut(&Self) -> bool) -> bool {
        predicate(self) || self.blocks().into_iter().flatten().any(|inner| inner.contains(predicate))
    }

    pub fn assignments(&self) -> &[Assignment] {
        match &self.kind {
            StatementKind::Simple { assignments, .. } | StatementKind::Declare { assignments, .. } => assignments,
            _ => &[],
        }
    }

    /// All words of this statement itself, and none of those inside it.
    pub fn own_words(&self) -> impl Iterator<Item = &Word> {
        let (words, arms): (&[Word], &[Arm]) = match &self.kind {
            StatementKind::Simple { words, .. }
            | StatementKind::Test(words)
            | StatementKind::For { words: Some(words), .. } => (words, &[]),
            StatementKind::Case { subject, arms } => (std::slice::from_ref(subject), arms),
            _ => (&[], &[]),
        };
        let input = self.input.iter().map(|(Redirect::Text(word) | Redirect::File(word))| word);
        let assigned = self.assignments().iter().flat_map(|assignment| &assignment.words);
        words.iter().chain(arms.iter().flat_map(|arm| &arm.patterns)).chain(input).chain(assigned)
    }

    /// Whether this statement itself reads such a variable.
    pub fn reads(&self, predicate: &dyn Fn(&str) -> bool) -> bool {
        matches!(&self.kind, StatementKind::Arithmetic { names, .. } if names.iter().any(|name| predicate(name)))
            || self.own_words().any(|word| word.reads(predicate))
    }

    /// The statement that runs first in this one.
    pub fn first(&self) -> &Self {
        match &self.kind {
            StatementKind::If { .. }
            | StatementKind::While { .. }
            | StatementKind::And(..)
            | StatementKind::Or(..)
            | StatementKind::Pipe(_)
            | StatementKind::Group(_) => self.blocks().into_iter().flatten().next().map_or(self, Self::first),
            _ => self,
        }
    }
}

impl Word {
    /// Whether it has such a piece, also in a default value or a substitution.
    pub fn has(&self, predicate: &dyn Fn(&Piece) -> bool) -> bool {
        self.parts.iter().any(|Part { piece, .. }| {
            let in_words = &mut |inner: &Statement| inner.own_words().any(|word| word.has(predicate));
            predicate(piece)
                || match piece {
                    Piece::Command(block) | Piece::Process(block) => block.iter().any(|inner| inner.contains(in_words)),
                    Piece::Variable {
                        operation: Some(Operation::Default { word, .. } | Operation::Alternative { word, .. }),
                        ..
                    } => word.has(predicate),
                    _ => false,
                }
        })
    }

    pub fn reads(&self, predicate: &dyn Fn(&str) -> bool) -> bool {
        self.has(&|piece| match piece {
            Piece::Variable { name, .. } | Piece::Unknown(Some(name)) => predicate(name),
            Piece::Arithmetic(names) => names.iter().any(|name| predicate(name)),
            _ => false,
        })
    }

    /// Whether a substitution in it runs this program.
    pub fn runs(&self, program: &str) -> bool {
        let is_it = |statement: &Statement| statement.contains(&mut |inner| inner.name() == Some(program));
        self.has(&|piece| match piece {
            Piece::Command(block) => block.iter().any(is_it),
            Piece::Arithmetic(names) => names.iter().any(|name| name == program),
            _ => false,
        })
    }
}

/// Whether this is `exit` or `return`, by `name`, with a status that need not be 0.
pub fn may_leave_with_error(statement: &Statement, name: &str) -> bool {
    statement.name() == Some(name) && statement.words().get(1).is_none_or(|code| code.literal() != Some("0"))
}
