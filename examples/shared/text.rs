//! The IR as text, which is compiler A's language.
//!
//! ```text
//! func twice(x)          # a comment
//! entry:
//!   y = add x, x
//!   return y
//! ```

use std::fmt::{self, Display};

use passdag::Unit;
use passdag::driver::Input;

use crate::ir::{Block, Exit, Function, Inst, Module, Op, Operand, Value};

/// Reads and verifies a module.
pub fn read(input: &Input) -> passdag::Result<Module> {
    let module = parse(input)?;
    let verified = module.verify();
    verified.map_err(|cause| format!("{}: {cause}", input.name))?;
    Ok(module)
}

/// Reads functions, which may call others that are not there.
pub fn parse(input: &Input) -> passdag::Result<Module> {
    let (mut reader, file) = (Reader::default(), &input.name);
    for (index, line) in input.text()?.lines().enumerate() {
        let code = line
            .split('#')
            .next()
            .unwrap_or("")
            .replace('=', " = ")
            .replace(':', " : ");
        let words = code.split(|c: char| c.is_whitespace() || "(),".contains(c));
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        reader
            .line(&words)
            .map_err(|cause| format!("{file}:{}: {cause}", index + 1))?;
    }
    reader
        .end_block()
        .map_err(|cause| format!("{file}: {cause}"))?;
    Ok(reader.module)
}

#[derive(Default)]
struct Reader {
    module: Module,
    /// The label and the instructions of a block that awaits its exit.
    open: Option<(String, Vec<Inst>)>,
}

impl Reader {
    fn line(&mut self, words: &[&str]) -> Result<(), String> {
        match words {
            [] => Ok(()),
            [to, "=", rest @ ..] => self.push(Inst::Set(name(to)?, value(rest)?)),
            [label, ":"] => {
                self.end_block()?;
                self.open = Some((name(label)?, Vec::new()));
                Ok(())
            }
            ["func", own, params @ ..] => {
                self.end_block()?;
                let params = params
                    .iter()
                    .map(|param| name(param))
                    .collect::<Result<_, _>>()?;
                self.module.functions.push(Function {
                    name: name(own)?,
                    params,
                    blocks: Vec::new(),
                });
                Ok(())
            }
            ["print", a] => self.push(Inst::Print(operand(a)?)),
            ["jump", label] => self.close(Exit::Jump(name(label)?)),
            ["branch", a, yes, no] => {
                self.close(Exit::Branch(operand(a)?, [name(yes)?, name(no)?]))
            }
            ["return", a] => self.close(Exit::Return(operand(a)?)),
            _ => Err(format!("`{}` is no instruction", words.join(" "))),
        }
    }

    fn push(&mut self, inst: Inst) -> Result<(), String> {
        self.open
            .as_mut()
            .ok_or("a block needs a label")?
            .1
            .push(inst);
        Ok(())
    }

    fn close(&mut self, exit: Exit) -> Result<(), String> {
        let (label, body) = self.open.take().ok_or("a block needs a label")?;
        let function = self
            .module
            .functions
            .last_mut()
            .ok_or("this block is in no `func`")?;
        function.blocks.push(Block { label, body, exit });
        Ok(())
    }

    fn end_block(&self) -> Result<(), String> {
        match &self.open {
            Some((label, _)) => Err(format!(
                "`{label}` must end in `jump`, `branch` or `return`"
            )),
            None => Ok(()),
        }
    }
}

fn value(words: &[&str]) -> Result<Value, String> {
    let op = Op::ALL
        .iter()
        .find(|(_, name, _)| words.first() == Some(name));
    match (words, op) {
        ([a], _) => Ok(Value::Copy(operand(a)?)),
        (["call", callee, arguments @ ..], _) => {
            let arguments = arguments.iter().map(|word| operand(word));
            Ok(Value::Call(
                name(callee)?,
                arguments.collect::<Result<_, _>>()?,
            ))
        }
        ([_, a, b], Some(&(op, ..))) => Ok(Value::Binary(op, operand(a)?, operand(b)?)),
        _ => Err(format!("`{}` is no value", words.join(" "))),
    }
}

fn operand(word: &str) -> Result<Operand, String> {
    word.parse()
        .map(Operand::Int)
        .or_else(|_| name(word).map(Operand::Var))
}

/// Names go into C as they are, behind a prefix.
fn name(word: &str) -> Result<String, String> {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match is_plain && !word.starts_with(|c: char| c.is_ascii_digit()) {
        true => Ok(word.into()),
        false => Err(format!("`{word}` is neither a name nor a 64-bit number")),
    }
}

/// The items, with commas between them.
pub fn list(items: impl IntoIterator<Item: Display>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

impl Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.functions.iter().map(Function::to_string)).join("\n"))
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "func {}({})", self.name, list(&self.params))?;
        for block in &self.blocks {
            writeln!(f, "{}:", block.label)?;
            block
                .body
                .iter()
                .try_for_each(|inst| writeln!(f, "  {inst}"))?;
            match &block.exit {
                Exit::Jump(label) => writeln!(f, "  jump {label}"),
                Exit::Branch(a, [yes, no]) => writeln!(f, "  branch {a}, {yes}, {no}"),
                Exit::Return(a) => writeln!(f, "  return {a}"),
            }?;
        }
        Ok(())
    }
}

impl Display for Inst {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Print(a) => write!(f, "print {a}"),
            Self::Set(to, Value::Copy(a)) => write!(f, "{to} = {a}"),
            Self::Set(to, Value::Binary(op, a, b)) => write!(f, "{to} = {} {a}, {b}", op.name()),
            Self::Set(to, Value::Call(callee, all)) => {
                write!(f, "{to} = call {callee}({})", list(all))
            }
        }
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => value.fmt(f),
            Self::Var(name) => name.fmt(f),
        }
    }
}
