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
        arms: Vec<(Vec<Word>, Block)>,
    },
    Subshell(Block),
    Group(Block),
    Function {
        name: String,
        body: Rc<Statement>,
    },
    /// `[[ ]]`, with the words in it.
    Test(Vec<Word>),
    /// `(( ))`, with the names in it, any of which it may assign.
    Arithmetic(Vec<String>),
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
    Unknown,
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
            Kind::Case { arms, .. } => arms.iter().map(|(_, body)| &body[..]).collect(),
            Kind::Function { body, .. } => vec![from_ref(body)],
            Kind::Simple { .. } | Kind::Declare { .. } | Kind::Test(_) | Kind::Arithmetic(_) => Vec::new(),
        }
    }

    /// Whether this statement, or one inside it, is such.
    pub fn holds(&self, is_such: &mut dyn FnMut(&Self) -> bool) -> bool {
        is_such(self) || self.blocks().into_iter().flatten().any(|inner| inner.holds(is_such))
    }
}
