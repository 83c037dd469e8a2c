//! Functions of basic blocks over 64-bit integers. Variables start at 0 and may be set many times.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use passdag::{Children, Result, Unit};

/// A whole program, which starts at `main`.
#[derive(Debug, Default)]
pub struct Module {
    /// In the order of the source.
    pub functions: Vec<Function>,
}

/// A function.
#[derive(Debug)]
pub struct Function {
    /// No other function has it.
    pub name: String,
    /// The variables that a call sets.
    pub params: Vec<String>,
    /// The first is the entry.
    pub blocks: Vec<Block>,
}

/// Instructions that run one after the other.
#[derive(Debug)]
pub struct Block {
    /// What jumps call it.
    pub label: String,
    /// Its instructions.
    pub body: Vec<Inst>,
    /// Where it goes then.
    pub exit: Exit,
}

/// An instruction.
#[derive(Clone, Debug)]
pub enum Inst {
    /// Sets a variable.
    Set(String, Value),
    /// Writes a number and a line end.
    Print(Operand),
}

/// What a variable is set to.
#[derive(Clone, Debug)]
pub enum Value {
    /// An operand as it is.
    Copy(Operand),
    /// Arithmetic or a comparison.
    Binary(Op, Operand, Operand),
    /// What a function returns.
    Call(String, Vec<Operand>),
}

/// The end of a block.
#[derive(Clone, Debug)]
pub enum Exit {
    /// Goes to a label.
    Jump(String),
    /// Goes to the first label unless the operand is 0, and else to the second.
    Branch(Operand, [String; 2]),
    /// Leaves the function.
    Return(Operand),
}

/// What an instruction reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operand {
    /// A constant.
    Int(i64),
    /// A variable.
    Var(String),
}

/// An operation. Arithmetic wraps, and to divide by 0 gives 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Op {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Op {
    /// Each with its name in the IR, and its sign in C and in B's language.
    pub const ALL: [(Self, &str, &str); 11] = [
        (Self::Add, "add", "+"),
        (Self::Sub, "sub", "-"),
        (Self::Mul, "mul", "*"),
        (Self::Div, "div", "/"),
        (Self::Rem, "rem", "%"),
        (Self::Eq, "eq", "=="),
        (Self::Ne, "ne", "!="),
        (Self::Lt, "lt", "<"),
        (Self::Le, "le", "<="),
        (Self::Gt, "gt", ">"),
        (Self::Ge, "ge", ">="),
    ];

    /// Its name in the IR.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// Its sign.
    pub fn sign(self) -> &'static str {
        Self::ALL[self as usize].2
    }

    /// Its result.
    pub fn apply(self, a: i64, b: i64) -> i64 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::Div | Self::Rem if b == 0 => 0,
            Self::Div => a.wrapping_div(b),
            Self::Rem => a.wrapping_rem(b),
            Self::Eq => (a == b).into(),
            Self::Ne => (a != b).into(),
            Self::Lt => (a < b).into(),
            Self::Le => (a <= b).into(),
            Self::Gt => (a > b).into(),
            Self::Ge => (a >= b).into(),
        }
    }
}

impl Inst {
    /// What it reads.
    pub fn operands(&self) -> Vec<&Operand> {
        match self {
            Self::Print(a) | Self::Set(_, Value::Copy(a)) => vec![a],
            Self::Set(_, Value::Binary(_, a, b)) => vec![a, b],
            Self::Set(_, Value::Call(_, arguments)) => arguments.iter().collect(),
        }
    }

    /// What it reads, to change it.
    pub fn operands_mut(&mut self) -> Vec<&mut Operand> {
        match self {
            Self::Print(a) | Self::Set(_, Value::Copy(a)) => vec![a],
            Self::Set(_, Value::Binary(_, a, b)) => vec![a, b],
            Self::Set(_, Value::Call(_, arguments)) => arguments.iter_mut().collect(),
        }
    }
}

impl Exit {
    /// The labels that it may go to.
    pub fn targets(&self) -> &[String] {
        match self {
            Self::Jump(label) => std::slice::from_ref(label),
            Self::Branch(_, labels) => labels,
            Self::Return(_) => &[],
        }
    }
}

impl Function {
    /// All its instructions.
    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.body)
    }

    /// What its instructions set their variables to.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let insts = self.blocks.iter_mut().flat_map(|block| &mut block.body);
        insts.filter_map(|inst| match inst {
            Inst::Set(_, value) => Some(value),
            Inst::Print(_) => None,
        })
    }

    /// The variables that it reads, once for each read.
    pub fn reads(&self) -> impl Iterator<Item = &str> {
        let at_exits = self.blocks.iter().filter_map(|block| match &block.exit {
            Exit::Branch(operand, _) | Exit::Return(operand) => Some(operand),
            Exit::Jump(_) => None,
        });
        let operands = self.insts().flat_map(Inst::operands).chain(at_exits);
        operands.filter_map(|operand| match operand {
            Operand::Var(name) => Some(name.as_str()),
            Operand::Int(_) => None,
        })
    }

    /// The variables that its instructions set.
    pub fn writes(&self) -> impl Iterator<Item = &str> {
        self.insts().filter_map(|inst| match inst {
            Inst::Set(name, _) => Some(name.as_str()),
            Inst::Print(_) => None,
        })
    }
}

impl Unit for Module {
    const KIND: &str = "module";

    fn size(&self) -> Option<u64> {
        self.functions.iter().map(Function::size).sum()
    }

    fn children() -> Option<Children<Self>> {
        Some(Children::parallel(|module: &mut Self| {
            module.functions.iter_mut().collect()
        }))
    }

    fn print(&self) -> Option<String> {
        Some(self.to_string())
    }

    fn verify(&self) -> Result<()> {
        let functions = || self.functions.iter();
        distinct("function", functions().map(|f| &f.name))?;
        let arities: HashMap<_, _> = functions().map(|f| (&*f.name, f.params.len())).collect();
        if arities.get("main") != Some(&0) {
            return Err("there is no function `main` without parameters".into());
        }
        for function in functions() {
            function.verify()?;
            for inst in function.insts() {
                if let Inst::Set(_, Value::Call(callee, arguments)) = inst
                    && arities.get(&**callee) != Some(&arguments.len())
                {
                    let (name, count) = (&function.name, arguments.len());
                    return Err(format!(
                        "`{name}` calls `{callee}`, but no such function takes {count} arguments"
                    )
                    .into());
                }
            }
        }
        Ok(())
    }
}

impl Unit for Function {
    const KIND: &str = "function";

    fn name(&self) -> Cow<'_, str> {
        self.name.as_str().into()
    }

    /// Its instructions, with the exit of each block.
    fn size(&self) -> Option<u64> {
        Some(
            self.blocks
                .iter()
                .map(|block| block.body.len() as u64 + 1)
                .sum(),
        )
    }

    fn print(&self) -> Option<String> {
        Some(self.to_string())
    }

    fn verify(&self) -> Result<()> {
        let name = &self.name;
        let labels = distinct("label", self.blocks.iter().map(|block| &block.label))?;
        let mut variables = distinct("parameter", &self.params)?;
        variables.extend(self.writes());
        let mut targets = self.blocks.iter().flat_map(|block| block.exit.targets());
        if labels.is_empty() {
            Err(format!("`{name}` has no block").into())
        } else if let Some(label) = targets.find(|label| !labels.contains(label.as_str())) {
            Err(format!("`{name}` jumps to `{label}`, which labels no block").into())
        } else if let Some(unset) = self.reads().find(|read| !variables.contains(read)) {
            Err(format!("`{name}` reads `{unset}`, which it never sets").into())
        } else {
            Ok(())
        }
    }
}

fn distinct<'a>(
    what: &str,
    names: impl IntoIterator<Item = &'a String>,
) -> Result<HashSet<&'a str>> {
    let mut seen = HashSet::new();
    match names.into_iter().find(|name| !seen.insert(name.as_str())) {
        Some(twice) => Err(format!("the {what} `{twice}` is defined twice").into()),
        None => Ok(seen),
    }
}
