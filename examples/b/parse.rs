//! Parses by recursive descent. It looks at no name; `resolve` does.

use std::ops::Range;

use passdag::{Context, Diagnostic, Error, Lowering, Result, SourceFile, register};
use passdag_examples::ir::Op;
use passdag_examples::{hooks, logged_hooks};

use crate::syntax::{Definition, Expression, Name, Source, Statement, Syntax};

/// Each later walk of the tree recurses too.
const MAX_DEPTH: usize = 200;
/// From the loosest to the tightest.
const LEVELS: [&[Op]; 3] = [
    &[Op::Eq, Op::Ne, Op::Lt, Op::Le, Op::Gt, Op::Ge],
    &[Op::Add, Op::Sub],
    &[Op::Mul, Op::Div, Op::Rem],
];

pub struct Parse;
register!(lowering Parse, "parse", "Builds the syntax tree");

impl Lowering for Parse {
    type From = Source;
    type To = Syntax;
    logged_hooks!();

    fn run(&self, Source(input): &mut Source, cx: &mut Context) -> Result<Syntax> {
        hooks::log(cx, "run")?;
        let file = input.source()?;
        let mut parser = Parser {
            file: &file,
            token: "",
            rest: file.text(),
            depth: 0,
            nodes: 0,
        };
        parser.advance();
        let mut functions = Vec::new();
        while !parser.token.is_empty() {
            functions.push(parser.definition()?);
        }
        Ok(Syntax {
            file: file.clone(),
            functions,
            nodes: parser.nodes,
        })
    }
}

struct Parser<'a> {
    file: &'a SourceFile,
    /// The next token, which is empty at the end.
    token: &'a str,
    rest: &'a str,
    depth: usize,
    nodes: usize,
}

impl Parser<'_> {
    fn definition(&mut self) -> Result<Definition> {
        self.expect("fn")?;
        Ok(Definition {
            name: self.name()?,
            params: self.list(Self::name)?,
            body: self.block()?,
        })
    }

    fn block(&mut self) -> Result<Vec<Statement>> {
        self.expect("{")?;
        let mut statements = Vec::new();
        while !self.takes("}") {
            statements.push(self.nested(Self::statement)?);
        }
        Ok(statements)
    }

    fn statement(&mut self) -> Result<Statement> {
        if self.takes("while") {
            return Ok(Statement::While(self.expression()?, self.block()?));
        }
        if self.takes("if") {
            let (condition, yes) = (self.expression()?, self.block()?);
            let no = match self.takes("else") {
                true if self.token == "if" => vec![self.nested(Self::statement)?],
                true => self.block()?,
                false => Vec::new(),
            };
            return Ok(Statement::If(condition, yes, no));
        }
        let statement = if self.takes("let") {
            let name = self.name()?;
            self.expect("=")?;
            Statement::Let(name, self.expression()?)
        } else if self.takes("print") {
            Statement::Print(self.expression()?)
        } else if self.takes("return") {
            Statement::Return(self.expression()?)
        } else {
            match self.expression()? {
                Expression::Var(name) if self.takes("=") => {
                    Statement::Assign(name, self.expression()?)
                }
                other => Statement::Evaluate(other),
            }
        };
        self.expect(";").map(|()| statement)
    }

    fn expression(&mut self) -> Result<Expression> {
        self.chain(0)
    }

    fn chain(&mut self, level: usize) -> Result<Expression> {
        let Some(ops) = LEVELS.get(level) else {
            return self.nested(Self::atom);
        };
        let (first, mut rest) = (self.chain(level + 1)?, Vec::new());
        while let Some(&op) = ops.iter().find(|op| self.takes(op.sign())) {
            rest.push((op, self.chain(level + 1)?));
        }
        Ok(if rest.is_empty() {
            first
        } else {
            Expression::Chain(first.into(), rest)
        })
    }

    fn atom(&mut self) -> Result<Expression> {
        if self.takes("(") {
            let inner = self.expression()?;
            return self.expect(")").map(|()| inner);
        }
        if self.takes("-") {
            let negated = vec![(Op::Sub, self.nested(Self::atom)?)];
            return Ok(Expression::Chain(Expression::Int(0).into(), negated));
        }
        if let Ok(value) = self.token.parse() {
            self.advance();
            return Ok(Expression::Int(value));
        }
        let name = self
            .name()
            .map_err(|_| self.expected("a name or a 64-bit number"))?;
        Ok(match self.token {
            "(" => Expression::Call(name, self.list(Self::expression)?),
            _ => Expression::Var(name),
        })
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let mut items = Vec::new();
        while !self.takes(")") {
            items.push(item(self)?);
            if self.token != ")" {
                self.expect(",")?;
            }
        }
        Ok(items)
    }

    fn name(&mut self) -> Result<Name> {
        if !self
            .token
            .starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        {
            return Err(self.expected("a name"));
        }
        let name = Name {
            text: self.token.into(),
            bytes: self.token_bytes(),
        };
        self.advance();
        Ok(name)
    }

    fn nested<T>(&mut self, node: fn(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(self.error(&format!("this nests deeper than the limit of {MAX_DEPTH}")));
        }
        (self.depth, self.nodes) = (self.depth + 1, self.nodes + 1);
        node(self).inspect(|_| self.depth -= 1)
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        match self.takes(token) {
            true => Ok(()),
            false => Err(self.expected(&format!("`{token}`"))),
        }
    }

    fn takes(&mut self, token: &str) -> bool {
        (self.token == token).then(|| self.advance()).is_some()
    }

    fn advance(&mut self) {
        while let Some(c) = self
            .rest
            .chars()
            .next()
            .filter(|&c| c == '#' || c.is_whitespace())
        {
            self.rest = match c {
                '#' => self.rest.trim_start_matches(|c| c != '\n'),
                _ => &self.rest[c.len_utf8()..],
            };
        }
        let after_word = self
            .rest
            .trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let length = match self.rest.len() - after_word.len() {
            0 if matches!(self.rest.get(..2), Some("==" | "!=" | "<=" | ">=")) => 2,
            0 => self.rest.chars().next().map_or(0, char::len_utf8),
            word => word,
        };
        (self.token, self.rest) = self.rest.split_at(length);
    }

    fn expected(&self, what: &str) -> Error {
        self.error(&match self.token {
            "" => format!("expected {what} before the end"),
            token => format!("expected {what}, and not `{token}`"),
        })
    }

    fn error(&self, message: &str) -> Error {
        let span = self.file.span(self.token_bytes());
        Diagnostic::error(message).at(span).into()
    }

    fn token_bytes(&self) -> Range<usize> {
        let end = self.file.text().len() - self.rest.len();
        end - self.token.len()..end
    }
}
