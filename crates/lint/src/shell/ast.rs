//! As much of a script's structure as following it needs.

use std::{ops::Range, rc::Rc};

pub type Block = Vec<Statement>;

pub struct Statement {
    pub kind: Kind,
    pub span: Range<usize>,
    pub is_negated: bool,
    pub is_background: bool,
    pub input: Option<Input>,
    /// The file that standard output goes to.
    pub output: Option<Word>,
}

pub enum Input {
    /// A here-document or here-string.
    Text(Word),
    File(Word),
}

pub enum Kind {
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
    pub ending: Ending,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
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
    pub fn new(kind: Kind, span: Range<usize>) -> Self {
        Self { kind, span, is_negated: false, is_background: false, input: None, output: None }
    }

    pub fn words(&self) -> &[Word] {
        match &self.kind {
            Kind::Simple { words, .. } => words,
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
            Kind::And(left, right) | Kind::Or(left, right) => vec![from_ref(left), from_ref(right)],
            Kind::Pipe(block) => block.iter().map(from_ref).collect(),
            Kind::For { body, .. } | Kind::Subshell(body) | Kind::Group(body) => vec![body],
            Kind::If { condition, then, otherwise } => vec![condition, then, otherwise],
            Kind::While { condition, body, .. } => vec![condition, body],
            Kind::Case { arms, .. } => arms.iter().map(|arm| &arm.body[..]).collect(),
            Kind::Function { body, .. } => vec![from_ref(body)],
            Kind::Simple { .. } | Kind::Declare { .. } | Kind::Test(_) | Kind::Arithmetic { .. } => Vec::new(),
        }
    }

    /// Whether this statement, or one inside it, is such.
    pub fn holds(&self, is_such: &mut dyn FnMut(&Self) -> bool) -> bool {
        is_such(self) || self.blocks().into_iter().flatten().any(|inner| inner.holds(is_such))
    }

    pub fn assignments(&self) -> &[Assignment] {
        match &self.kind {
            Kind::Simple { assignments, .. } | Kind::Declare { assignments, .. } => assignments,
            _ => &[],
        }
    }

    /// All words of this statement itself, and none of those inside it.
    pub fn own_words(&self) -> impl Iterator<Item = &Word> {
        let (words, arms): (&[Word], &[Arm]) = match &self.kind {
            Kind::Simple { words, .. } | Kind::Test(words) | Kind::For { words: Some(words), .. } => (words, &[]),
            Kind::Case { subject, arms } => (std::slice::from_ref(subject), arms),
            _ => (&[], &[]),
        };
        let input = self.input.iter().map(|(Input::Text(word) | Input::File(word))| word);
        let assigned = self.assignments().iter().flat_map(|assignment| &assignment.words);
        words.iter().chain(arms.iter().flat_map(|arm| &arm.patterns)).chain(input).chain(assigned)
    }

    /// Whether this statement itself reads such a variable.
    pub fn reads(&self, is_such: &dyn Fn(&str) -> bool) -> bool {
        matches!(&self.kind, Kind::Arithmetic { names, .. } if names.iter().any(|name| is_such(name)))
            || self.own_words().any(|word| word.reads(is_such))
    }

    /// The statement that runs first in this one.
    pub fn first(&self) -> &Self {
        match &self.kind {
            Kind::If { .. } | Kind::While { .. } | Kind::And(..) | Kind::Or(..) | Kind::Pipe(_) | Kind::Group(_) => {
                self.blocks().into_iter().flatten().next().map_or(self, Self::first)
            }
            _ => self,
        }
    }
}

impl Word {
    /// Whether it has such a piece, also in a default value or a substitution.
    pub fn has(&self, is_such: &dyn Fn(&Piece) -> bool) -> bool {
        self.parts.iter().any(|Part { piece, .. }| {
            let in_words = &mut |inner: &Statement| inner.own_words().any(|word| word.has(is_such));
            is_such(piece)
                || match piece {
                    Piece::Command(block) | Piece::Process(block) => block.iter().any(|inner| inner.holds(in_words)),
                    Piece::Variable {
                        operation: Some(Operation::Default { word, .. } | Operation::Alternative { word, .. }),
                        ..
                    } => word.has(is_such),
                    _ => false,
                }
        })
    }

    pub fn reads(&self, is_such: &dyn Fn(&str) -> bool) -> bool {
        self.has(&|piece| match piece {
            Piece::Variable { name, .. } | Piece::Unknown(Some(name)) => is_such(name),
            Piece::Arithmetic(names) => names.iter().any(|name| is_such(name)),
            _ => false,
        })
    }

    /// Whether a substitution in it runs this program.
    pub fn runs(&self, program: &str) -> bool {
        let is_it = |statement: &Statement| statement.holds(&mut |inner| inner.name() == Some(program));
        self.has(&|piece| match piece {
            Piece::Command(block) => block.iter().any(is_it),
            Piece::Arithmetic(names) => names.iter().any(|name| name == program),
            _ => false,
        })
    }
}
