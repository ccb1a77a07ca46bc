//! Converts shuck-parser's tree to the tree in `ast`. No other file uses the parser.

use std::{fmt, ops::Range, rc::Rc};

use shuck_ast as sh;
use shuck_parser::parser::Parser;

use crate::ast::{
    ArmEnding, Assignment, Block, CaseArm, Operation, PartKind, Redirect, Statement, StatementKind, Word, WordPart,
};

const MAX_SCRIPT_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 100;

/// Why some or all of a script could not be read.
pub enum ParseFault {
    TooLarge,
    Syntax { line: usize, message: String },
    Unreadable,
}

impl fmt::Display for ParseFault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::TooLarge => "it is larger than 1 MiB",
            Self::Syntax { .. } => "it has a syntax error",
            Self::Unreadable => "a part of it could not be read, or nests too deeply",
        })
    }
}

pub fn parse(text: &str) -> (Block, Option<ParseFault>) {
    if text.len() > MAX_SCRIPT_BYTES {
        return (Vec::new(), Some(ParseFault::TooLarge));
    }
    let parsed = Parser::new(text).parse();
    if parsed.is_err() {
        let shuck_parser::Error::Parse { message, line, .. } = parsed.strict_error();
        // The parser's other errors may be its own limits or gaps, as for `\{}`.
        let is_syntax = ["expected '", "syntax error", "unterminated"].iter().any(|start| message.starts_with(start));
        return (
            Vec::new(),
            Some(if is_syntax { ParseFault::Syntax { line, message } } else { ParseFault::Unreadable }),
        );
    }
    let mut lowering = Lowering { text, depth: 0, kubectl_words: 0, is_whole: true };
    let block = lowering.block(&parsed.file.body);
    // The parser silently drops what it cannot read inside `$(...)`. Counting the word kubectl detects that.
    let without_comments = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let written: usize = without_comments.map(|line| count_kubectl(line.split(" #").next().unwrap_or(line))).sum();
    let is_whole = lowering.is_whole && lowering.kubectl_words >= written;
    (block, (!is_whole).then_some(ParseFault::Unreadable))
}

fn count_kubectl(text: &str) -> usize {
    text.matches("kubectl ").count() + usize::from(text.ends_with("kubectl"))
}

fn range(span: sh::Span) -> Range<usize> {
    span.start.offset()..span.end.offset()
}

struct Lowering<'s> {
    text: &'s str,
    depth: usize,
    kubectl_words: usize,
    is_whole: bool,
}

impl Lowering<'_> {
    fn block(&mut self, sequence: &sh::StmtSeq) -> Block {
        sequence.stmts.iter().map(|statement| self.statement(statement)).collect()
    }

    fn statement(&mut self, statement: &sh::Stmt) -> Statement {
        self.depth += 1;
        let kind = if self.depth > MAX_DEPTH { self.unreadable() } else { self.command(&statement.command) };
        let mut lowered = Statement::new(kind, range(statement.span));
        lowered.is_negated = statement.negated;
        lowered.is_background = matches!(statement.terminator, Some(sh::StmtTerminator::Background(_)));
        for redirect in &statement.redirects {
            use sh::RedirectKind::{Append, Clobber, DupOutput, HereString, Input as Read, Output, OutputBoth};
            match (&redirect.target, redirect.kind, redirect.fd) {
                (sh::RedirectTarget::Heredoc(heredoc), ..) => {
                    lowered.input = Some(Redirect::Text(self.heredoc(&heredoc.body)))
                }
                (sh::RedirectTarget::Word(word), HereString, _) => {
                    lowered.input = Some(Redirect::Text(self.word(word)))
                }
                (sh::RedirectTarget::Word(word), Read, _) => lowered.input = Some(Redirect::File(self.word(word))),
                (
                    sh::RedirectTarget::Word(word),
                    Output | Clobber | Append | OutputBoth | DupOutput,
                    None | Some(1),
                ) => {
                    lowered.output = Some(self.word(word));
                }
                _ => {}
            }
        }
        self.depth -= 1;
        lowered
    }

    fn unreadable(&mut self) -> StatementKind {
        self.is_whole = false;
        StatementKind::Test(Vec::new())
    }

    fn command(&mut self, command: &sh::Command) -> StatementKind {
        match command {
            sh::Command::Simple(simple) => {
                let name = Some(&simple.name).filter(|name| !range(name.span).is_empty() && !self.is_blank(name));
                let words = name.into_iter().chain(&simple.args).map(|word| self.word(word)).collect();
                StatementKind::Simple {
                    assignments: simple.assignments.iter().map(|one| self.assignment(one)).collect(),
                    words,
                }
            }
            sh::Command::Builtin(builtin) => {
                let (name, operand, span) = match builtin {
                    sh::BuiltinCommand::Break(it) => ("break", &it.depth, it.span),
                    sh::BuiltinCommand::Continue(it) => ("continue", &it.depth, it.span),
                    sh::BuiltinCommand::Return(it) => ("return", &it.code, it.span),
                    sh::BuiltinCommand::Exit(it) => ("exit", &it.code, it.span),
                };
                let name = Word { parts: vec![self.text_part(name, false)], span: range(span) };
                StatementKind::Simple {
                    assignments: Vec::new(),
                    words: [name].into_iter().chain(operand.iter().map(|word| self.word(word))).collect(),
                }
            }
            sh::Command::Decl(declaration) => {
                let assignments = declaration.operands.iter().filter_map(|operand| match operand {
                    sh::DeclOperand::Assignment(assignment) => Some(self.assignment(assignment)),
                    _ => None,
                });
                StatementKind::Declare {
                    assignments: assignments.collect(),
                    is_local: !matches!(declaration.variant.as_str(), "export" | "readonly"),
                }
            }
            sh::Command::Binary(binary) => {
                let (left, right) = (self.statement(&binary.left), self.statement(&binary.right));
                match (binary.op, left) {
                    (sh::BinaryOp::And, left) => StatementKind::And(left.into(), right.into()),
                    (sh::BinaryOp::Or, left) => StatementKind::Or(left.into(), right.into()),
                    (_, Statement { kind: StatementKind::Pipe(mut stages), .. }) => {
                        stages.push(right);
                        StatementKind::Pipe(stages)
                    }
                    (_, left) => StatementKind::Pipe(vec![left, right]),
                }
            }
            sh::Command::Compound(compound) => self.compound(compound),
            sh::Command::Function(function) => {
                match function.header.entries.first().and_then(|entry| entry.static_name.as_ref()) {
                    Some(name) => StatementKind::Function {
                        name: name.to_string(),
                        body: Rc::new(self.statement(&function.body)),
                    },
                    None => self.unreadable(),
                }
            }
            sh::Command::AnonymousFunction(_) => self.unreadable(),
        }
    }

    /// Whether `word` is the empty command name that the parser gives to a statement with only assignments.
    fn is_blank(&self, word: &sh::Word) -> bool {
        word.parts.iter().all(
            |part| matches!(&part.kind, sh::WordPart::Literal(text) if text.as_str(self.text, part.span).is_empty()),
        )
    }

    fn compound(&mut self, compound: &sh::CompoundCommand) -> StatementKind {
        use sh::CompoundCommand as Compound;
        match compound {
            Compound::If(it) if it.elif_branches.len() < MAX_DEPTH => {
                let mut otherwise = it.else_branch.as_ref().map(|branch| self.block(branch)).unwrap_or_default();
                for (condition, then) in it.elif_branches.iter().rev() {
                    let kind =
                        StatementKind::If { condition: self.block(condition), then: self.block(then), otherwise };
                    otherwise = vec![Statement::new(kind, range(condition.span))];
                }
                StatementKind::If { condition: self.block(&it.condition), then: self.block(&it.then_branch), otherwise }
            }
            Compound::For(it) => StatementKind::For {
                variable: it
                    .targets
                    .first()
                    .and_then(|target| target.name.as_ref())
                    .map(ToString::to_string)
                    .unwrap_or_default(),
                words: it.words.as_ref().map(|words| words.iter().map(|word| self.word(word)).collect()),
                body: self.block(&it.body),
            },
            Compound::ArithmeticFor(it) => {
                let header = range(it.left_paren_span).start..range(it.right_paren_span).end;
                StatementKind::While {
                    condition: vec![Statement::new(self.arithmetic(header.clone()), header)],
                    body: self.block(&it.body),
                    is_until: false,
                }
            }
            Compound::While(it) => StatementKind::While {
                condition: self.block(&it.condition),
                body: self.block(&it.body),
                is_until: false,
            },
            Compound::Until(it) => StatementKind::While {
                condition: self.block(&it.condition),
                body: self.block(&it.body),
                is_until: true,
            },
            Compound::Case(it) => {
                let subject = self.word(&it.word);
                let arm = |arm: &sh::CaseItem| CaseArm {
                    patterns: arm.patterns.iter().map(|one| self.pattern(one)).collect(),
                    body: self.block(&arm.body),
                    ending: match arm.terminator {
                        sh::CaseTerminator::Break => ArmEnding::Break,
                        sh::CaseTerminator::FallThrough => ArmEnding::FallThrough,
                        sh::CaseTerminator::Continue | sh::CaseTerminator::ContinueMatching => ArmEnding::TryNext,
                    },
                };
                StatementKind::Case { subject, arms: it.cases.iter().map(arm).collect() }
            }
            Compound::Subshell(body) => StatementKind::Subshell(self.block(body)),
            Compound::BraceGroup(body) => StatementKind::Group(self.block(body)),
            Compound::Time(it) => StatementKind::Group(it.command.iter().map(|timed| self.statement(timed)).collect()),
            Compound::Arithmetic(it) => self.arithmetic(range(it.span)),
            Compound::Conditional(it) => StatementKind::Test(self.test_words(&it.expression)),
            _ => self.unreadable(),
        }
    }

    fn arithmetic(&self, span: Range<usize>) -> StatementKind {
        let mut operators = self.text.get(span.clone()).unwrap_or("").split(|c: char| !"+-*/%=!<>".contains(c));
        let assigns = operators.any(|operator| matches!(operator, "++" | "--" | "=" | "+=" | "-=" | "*=" | "/="));
        StatementKind::Arithmetic { names: self.names_in(span), assigns }
    }

    /// The names in an arithmetic expression, with `?` for `$?`.
    fn names_in(&self, span: Range<usize>) -> Vec<String> {
        let text = self.text.get(span).unwrap_or("");
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let names = words.filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()));
        names.chain(text.contains("$?").then_some("?")).map(str::to_owned).collect()
    }

    /// The operands and operators of a `[[ ]]` expression, as the words that `[` would get.
    fn test_words(&mut self, expression: &sh::ConditionalExpr) -> Vec<Word> {
        let mut words = Vec::new();
        let mut unread = vec![(Some(expression), expression.span())];
        while let Some((expression, span)) = unread.pop() {
            match expression {
                None => words.push(Word {
                    parts: vec![self.text_part(self.text.get(range(span)).unwrap_or(""), false)],
                    span: range(span),
                }),
                Some(sh::ConditionalExpr::Binary(it)) => {
                    unread.extend([(Some(&*it.right), span), (None, it.op_span), (Some(&*it.left), span)])
                }
                Some(sh::ConditionalExpr::Unary(it)) => unread.extend([(Some(&*it.expr), span), (None, it.op_span)]),
                Some(sh::ConditionalExpr::Parenthesized(it)) => unread.push((Some(&it.expr), span)),
                Some(sh::ConditionalExpr::Word(word) | sh::ConditionalExpr::Regex(word)) => words.push(self.word(word)),
                Some(sh::ConditionalExpr::Pattern(pattern)) => words.push(self.pattern(pattern)),
                Some(sh::ConditionalExpr::VarRef(_)) => {}
            }
        }
        words
    }

    fn assignment(&mut self, assignment: &sh::Assignment) -> Assignment {
        let (words, is_array) = match &assignment.value {
            sh::AssignmentValue::Scalar(word) => (vec![self.word(word)], assignment.target.subscript.is_some()),
            sh::AssignmentValue::Compound(array) => {
                let item = |item: &sh::ArrayElem| match item {
                    sh::ArrayElem::Sequential(value)
                    | sh::ArrayElem::Keyed { value, .. }
                    | sh::ArrayElem::KeyedAppend { value, .. } => self.word(&value.word),
                };
                (array.elements.iter().map(item).collect(), true)
            }
        };
        let appends = assignment.append || assignment.target.subscript.is_some();
        Assignment { name: assignment.target.name.to_string(), words, is_array, appends }
    }

    fn text_part(&mut self, text: &str, is_quoted: bool) -> WordPart {
        self.kubectl_words += text.matches("kubectl").count();
        WordPart { piece: PartKind::Text(text.replace('\0', "")), is_quoted }
    }

    fn word(&mut self, word: &sh::Word) -> Word {
        let mut parts = Vec::new();
        self.parts(&word.parts, false, &mut parts);
        if word.brace_syntax.iter().any(|brace| brace.expands()) {
            parts.retain(|part| !matches!(part.piece, PartKind::Text(_)));
            parts.push(WordPart { piece: PartKind::Unknown(None), is_quoted: false });
        }
        Word { parts, span: range(word.span) }
    }

    fn parts(&mut self, nodes: &[sh::WordPartNode], is_quoted: bool, parts: &mut Vec<WordPart>) {
        for node in nodes {
            let piece = match &node.kind {
                sh::WordPart::Literal(text @ sh::LiteralText::Source) => {
                    self.text_part(&unescaped(text.as_str(self.text, node.span), is_quoted), is_quoted).piece
                }
                sh::WordPart::Literal(text) => self.text_part(text.as_str(self.text, node.span), is_quoted).piece,
                sh::WordPart::SingleQuoted { value, dollar: true } => {
                    parts.push(self.text_part(&value.slice(self.text).replace("\\n", "\n").replace("\\t", "\t"), true));
                    continue;
                }
                sh::WordPart::SingleQuoted { value, .. } => {
                    parts.push(self.text_part(value.slice(self.text), true));
                    continue;
                }
                sh::WordPart::DoubleQuoted { parts: inner, .. } if !inner.is_empty() => {
                    self.parts(inner, true, parts);
                    continue;
                }
                sh::WordPart::DoubleQuoted { .. } => {
                    parts.push(self.text_part("", true));
                    continue;
                }
                sh::WordPart::Variable(name) => variable(name),
                sh::WordPart::CommandSubstitution { body, .. } => PartKind::Command(self.block(body)),
                sh::WordPart::ProcessSubstitution { body, .. } => PartKind::Process(self.block(body)),
                sh::WordPart::Parameter(parameter) => self.parameter(parameter),
                sh::WordPart::ArrayAccess(reference) => access(reference),
                sh::WordPart::ParameterExpansion { reference, operator, operand_word_ast, colon_variant, .. } => {
                    self.operation(reference, operator, operand_word_ast.as_deref(), *colon_variant)
                }
                sh::WordPart::ArithmeticExpansion { .. } => PartKind::Arithmetic(self.names_in(range(node.span))),
                sh::WordPart::Length(reference) | sh::WordPart::ArrayLength(reference) => unknown(reference),
                _ => PartKind::Unknown(None),
            };
            parts.push(WordPart { piece, is_quoted });
        }
    }

    fn parameter(&mut self, parameter: &sh::ParameterExpansion) -> PartKind {
        use sh::{BourneParameterExpansion as Bourne, ParameterExpansionSyntax::Bourne as Syntax};
        match &parameter.syntax {
            Syntax(Bourne::Access { reference }) => access(reference),
            Syntax(Bourne::Operation { reference, operator, operand_word_ast, colon_variant, .. }) => {
                self.operation(reference, operator, operand_word_ast.as_deref(), *colon_variant)
            }
            Syntax(Bourne::Length { reference } | Bourne::Slice { reference, .. }) => unknown(reference),
            _ => PartKind::Unknown(None),
        }
    }

    fn operation(
        &mut self,
        reference: &sh::VarRef,
        operator: &sh::ParameterOp,
        operand: Option<&sh::Word>,
        has_colon: bool,
    ) -> PartKind {
        use sh::ParameterOp as Op;
        let word = operand.map_or(Word { parts: Vec::new(), span: range(reference.span) }, |word| self.word(word));
        // Past some depth the parser leaves expansions as text.
        self.is_whole &= !word
            .parts
            .iter()
            .any(|part| matches!(&part.piece, PartKind::Text(text) if text.contains("${") || text.contains("$(")));
        let mut trim =
            |pattern, from_end, longest| Operation::Trim { pattern: self.pattern(pattern), from_end, longest };
        let operation = match operator {
            _ if reference.subscript.is_some() => return unknown(reference),
            Op::Error => Operation::Required,
            Op::UseDefault | Op::AssignDefault => Operation::Default { word, has_colon },
            Op::UseReplacement => Operation::Alternative { word, has_colon },
            Op::RemovePrefixShort { pattern } => trim(pattern, false, false),
            Op::RemovePrefixLong { pattern } => trim(pattern, false, true),
            Op::RemoveSuffixShort { pattern } => trim(pattern, true, false),
            Op::RemoveSuffixLong { pattern } => trim(pattern, true, true),
            _ => return unknown(reference),
        };
        PartKind::Variable { name: reference.name.to_string(), is_list: false, operation: Some(operation) }
    }

    /// A word in which `*` stands for any text. Other wildcards make it unknown.
    fn pattern(&mut self, pattern: &sh::Pattern) -> Word {
        let mut parts = Vec::new();
        for node in &pattern.parts {
            match &node.kind {
                sh::PatternPart::Literal(text) => parts.push(self.text_part(text.as_str(self.text, node.span), true)),
                sh::PatternPart::AnyString => parts.push(self.text_part("*", true)),
                sh::PatternPart::Word(word) => self.parts(&word.parts, true, &mut parts),
                _ => parts.push(WordPart { piece: PartKind::Unknown(None), is_quoted: true }),
            }
        }
        Word { parts, span: range(pattern.span) }
    }

    fn heredoc(&mut self, body: &sh::HeredocBody) -> Word {
        let piece = |node: &sh::HeredocBodyPartNode| match &node.kind {
            sh::HeredocBodyPart::Literal(text) => self.text_part(text.as_str(self.text, node.span), true).piece,
            sh::HeredocBodyPart::Variable(name) => variable(name),
            sh::HeredocBodyPart::CommandSubstitution { body, .. } => PartKind::Command(self.block(body)),
            sh::HeredocBodyPart::Parameter(parameter) => self.parameter(parameter),
            sh::HeredocBodyPart::ArithmeticExpansion { .. } => PartKind::Arithmetic(self.names_in(range(node.span))),
        };
        Word {
            parts: body.parts.iter().map(piece).map(|piece| WordPart { piece, is_quoted: true }).collect(),
            span: range(body.span),
        }
    }
}

fn variable(name: &sh::Name) -> PartKind {
    PartKind::Variable { name: name.to_string(), is_list: name.as_str() == "@", operation: None }
}

fn unknown(reference: &sh::VarRef) -> PartKind {
    PartKind::Unknown(Some(reference.name.to_string()))
}

fn access(reference: &sh::VarRef) -> PartKind {
    match reference.subscript.as_ref().map(|subscript| subscript.kind) {
        None => variable(&reference.name),
        Some(sh::SubscriptKind::Selector(_)) => {
            PartKind::Variable { name: reference.name.to_string(), is_list: true, operation: None }
        }
        Some(sh::SubscriptKind::Ordinary) => unknown(reference),
    }
}

/// In double quotes a backslash escapes only what is special there.
fn unescaped(text: &str, is_quoted: bool) -> String {
    let (mut out, mut characters) = (String::with_capacity(text.len()), text.chars().peekable());
    let mut quote = None;
    while let Some(c) = characters.next() {
        let can_escape = |next: &char| match quote {
            Some('\'') => false,
            None if !is_quoted => true,
            _ => "$`\"\\\n".contains(*next),
        };
        let escaped = characters.next_if(|next| c == '\\' && can_escape(next));
        match escaped {
            // A backslash before a line break continues the line.
            Some('\n') => {}
            Some(escaped) => out.push(escaped),
            // Within braces the parser leaves quotes in the text, which the shell removes there too.
            None if quote == Some(c) => quote = None,
            None if !is_quoted && quote.is_none() && matches!(c, '"' | '\'') => quote = Some(c),
            None => out.push(c),
        }
    }
    out
}
