//! A shell syntax tree, with only as much detail as the interpreter needs.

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
    /// A command. If there are no words, the assignments stay in effect afterwards.
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
    },
    /// `local`, `export`, `declare` and the like.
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
    /// A `for` loop. With `words: None`, it loops over the positional parameters.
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
        arms: Vec<CaseArm>,
    },
    Subshell(Block),
    Group(Block),
    Function {
        name: String,
        body: Rc<Statement>,
    },
    /// `[[ ]]`, with the words in it.
    Test(Vec<Word>),
    /// `(( ))`. If the expression assigns, any of its names may be the target.
    Arithmetic {
        names: Vec<String>,
        assigns: bool,
    },
}

pub struct CaseArm {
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
    /// One word, or several for an array.
    pub words: Vec<Word>,
    pub is_array: bool,
    pub appends: bool,
}

pub struct Word {
    pub parts: Vec<WordPart>,
    pub span: Range<usize>,
}

pub struct WordPart {
    pub piece: PartKind,
    pub is_quoted: bool,
}

pub enum PartKind {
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
    /// The word's text, if the word has no expansion.
    pub fn literal(&self) -> Option<&str> {
        match &self.parts[..] {
            [WordPart { piece: PartKind::Text(text), .. }] => Some(text),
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

    /// The name of a simple command, if the name is a literal.
    pub fn name(&self) -> Option<&str> {
        self.words().first()?.literal()
    }

    /// The blocks directly inside this statement. Command substitutions in its words are not included.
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

    /// Whether this statement, or one nested in it, satisfies `predicate`.
    pub fn contains(&self, predicate: &mut dyn FnMut(&Self) -> bool) -> bool {
        predicate(self) || self.blocks().into_iter().flatten().any(|inner| inner.contains(predicate))
    }

    pub fn assignments(&self) -> &[Assignment] {
        match &self.kind {
            StatementKind::Simple { assignments, .. } | StatementKind::Declare { assignments, .. } => assignments,
            _ => &[],
        }
    }

    /// The words of this statement, without those of nested statements.
    pub fn own_words(&self) -> impl Iterator<Item = &Word> {
        let (words, arms): (&[Word], &[CaseArm]) = match &self.kind {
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

    /// Whether this statement, leaving out nested statements, reads a variable whose name satisfies `predicate`.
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
    /// Whether a piece of the word satisfies `predicate`, also inside a default value or a substitution.
    pub fn has(&self, predicate: &dyn Fn(&PartKind) -> bool) -> bool {
        self.parts.iter().any(|WordPart { piece, .. }| {
            let in_words = &mut |inner: &Statement| inner.own_words().any(|word| word.has(predicate));
            predicate(piece)
                || match piece {
                    PartKind::Command(block) | PartKind::Process(block) => {
                        block.iter().any(|inner| inner.contains(in_words))
                    }
                    PartKind::Variable {
                        operation: Some(Operation::Default { word, .. } | Operation::Alternative { word, .. }),
                        ..
                    } => word.has(predicate),
                    _ => false,
                }
        })
    }

    pub fn reads(&self, predicate: &dyn Fn(&str) -> bool) -> bool {
        self.has(&|piece| match piece {
            PartKind::Variable { name, .. } | PartKind::Unknown(Some(name)) => predicate(name),
            PartKind::Arithmetic(names) => names.iter().any(|name| predicate(name)),
            _ => false,
        })
    }

    /// Whether a substitution in the word runs `program`.
    pub fn runs(&self, program: &str) -> bool {
        let runs_program = |statement: &Statement| statement.contains(&mut |inner| inner.name() == Some(program));
        self.has(&|piece| match piece {
            PartKind::Command(block) => block.iter().any(runs_program),
            PartKind::Arithmetic(names) => names.iter().any(|name| name == program),
            _ => false,
        })
    }
}

/// Whether `statement` is the command `name`, which is `exit` or `return`, with a status that may be other than 0.
pub fn may_leave_with_error(statement: &Statement, name: &str) -> bool {
    statement.name() == Some(name) && statement.words().get(1).is_none_or(|code| code.literal() != Some("0"))
}
