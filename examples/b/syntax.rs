//! B's language, before and after parsing.
//!
//! ```text
//! fn gcd(a, b) {
//!     while b != 0 { let rest = a % b; a = b; b = rest; }   # a comment
//!     return a;
//! }
//! fn main() { if gcd(84, 36) > 1 { print 1; } else { print 0; } }
//! ```

use std::borrow::Cow;
use std::ops::Range;

use passdag::driver::Input;
use passdag::{SourceFile, Unit};
use passdag_examples::ir::Op;

pub struct Source(pub Input);

impl Unit for Source {
    const KIND: &str = "source";

    fn name(&self) -> Cow<'_, str> {
        self.0.name.as_str().into()
    }

    fn bytes(&self) -> usize {
        self.0.bytes.len()
    }
}

pub struct Syntax {
    pub file: SourceFile,
    pub functions: Vec<Definition>,
    /// How many statements and expressions it has.
    pub nodes: usize,
}

impl Unit for Syntax {
    const KIND: &str = "syntax";

    fn name(&self) -> Cow<'_, str> {
        self.file.name().into()
    }

    fn bytes(&self) -> usize {
        self.nodes * size_of::<Expression>()
    }
}

pub struct Definition {
    pub name: Name,
    pub params: Vec<Name>,
    pub body: Vec<Statement>,
}

pub struct Name {
    pub text: String,
    /// Where it is in the source.
    pub bytes: Range<usize>,
}

pub enum Statement {
    Let(Name, Expression),
    Assign(Name, Expression),
    Evaluate(Expression),
    Print(Expression),
    Return(Expression),
    If(Expression, Vec<Statement>, Vec<Statement>),
    While(Expression, Vec<Statement>),
}

pub enum Expression {
    Int(i64),
    Var(Name),
    Call(Name, Vec<Expression>),
    /// Operations from left to right. As a list, a long sum is no deep tree.
    Chain(Box<Expression>, Vec<(Op, Expression)>),
}
