//! A random C program without undefined behaviour, and edits to it.
//!
//! A function calls earlier ones freely, and later ones only while a global budget lasts. So the
//! call graph has cycles, and the program ends.

use std::fmt;

use fastrand::Rng;

const FUNCTIONS: usize = 10;
const TYPES: [&str; 4] = [
    "unsigned char",
    "unsigned short",
    "unsigned",
    "unsigned long",
];
#[rustfmt::skip]
const ATTRIBUTES: [&str; 8] = [
    "", "static", "static", "static __attribute__((noinline))", "static inline", "__attribute__((cold))",
    "__attribute__((weak))", "static __attribute__((minsize))",
];
const LEVELS: [&str; 5] = ["-O2", "-O2", "-O1", "-O3", "-Os"];
#[rustfmt::skip]
const SWITCHES: [&str; 7] = [
    "-g", "-fPIC", "-ffunction-sections", "-fno-builtin", "-fno-unroll-loops", "-fstack-protector-all",
    "-mllvm=-inline-threshold=20",
];

pub struct Program {
    functions: Vec<Function>,
    table: [u8; 8],
    /// The types of the members of a structure.
    members: [&'static str; 3],
    level: &'static str,
    switches: [bool; SWITCHES.len()],
}

struct Function {
    /// It stays when functions are added.
    number: usize,
    attributes: &'static str,
    returns: &'static str,
    parameters: Vec<&'static str>,
    statements: Vec<Statement>,
    blank_lines: usize,
}

#[derive(Clone, Copy)]
struct Statement {
    kind: u8,
    constant: u32,
    /// It is taken modulo the number of functions.
    callee: usize,
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

impl Statement {
    fn new(random: &mut Rng) -> Self {
        Self {
            kind: random.u8(..12),
            constant: random.u32(1..1000),
            callee: random.usize(..1000),
        }
    }
}

impl Function {
    fn new(number: usize, random: &mut Rng) -> Self {
        Self {
            number,
            attributes: pick(random, &ATTRIBUTES),
            returns: pick(random, &TYPES),
            parameters: Vec::from_iter((0..random.usize(1..4)).map(|_| pick(random, &TYPES))),
            statements: Vec::from_iter((0..random.usize(1..6)).map(|_| Statement::new(random))),
            blank_lines: 0,
        }
    }

    fn head(&self) -> String {
        let parameters = self.parameters.iter().enumerate();
        let parameters = Vec::from_iter(parameters.map(|(at, kind)| format!("{kind} p{at}")));
        let Self {
            attributes,
            returns,
            number,
            ..
        } = self;
        format!(
            "{attributes} {returns} f{number}({})",
            parameters.join(", ")
        )
    }

    fn call(&self, constant: u32) -> String {
        let others = format!(", {constant}").repeat(self.parameters.len() - 1);
        format!("f{}(x{others})", self.number)
    }
}

impl Program {
    pub fn new(random: &mut Rng) -> Self {
        Self {
            functions: Vec::from_iter((0..FUNCTIONS).map(|number| Function::new(number, random))),
            table: [(); 8].map(|()| random.u8(..)),
            members: [(); 3].map(|()| pick(random, &TYPES)),
            level: "-O2",
            switches: SWITCHES.map(|switch| switch == "-g" && random.bool()),
        }
    }

    /// clang's flags for it.
    pub fn flags(&self) -> impl Iterator<Item = &str> {
        let switches = SWITCHES
            .into_iter()
            .zip(self.switches)
            .filter(|(_, is_on)| *is_on);
        switches.map(|(switch, _)| switch).chain([self.level])
    }

    /// Makes one edit, and says of what kind.
    pub fn edit(&mut self, random: &mut Rng) -> &'static str {
        let (count, at) = (self.functions.len(), random.usize(..self.functions.len()));
        let function = &mut self.functions[at];
        let statement = random.usize(..function.statements.len());
        let kinds = [
            "body",
            "body",
            "statement",
            "constant",
            "signature",
            "attribute",
            "table",
            "type",
            "flag",
            "function",
            "lines",
        ];
        let kind = pick(random, &kinds);
        match kind {
            "body" => function.statements[statement] = Statement::new(random),
            "statement" => function
                .statements
                .insert(statement, Statement::new(random)),
            "constant" => function.statements[statement].constant += 1,
            "signature" => {
                let new = Function::new(0, random);
                (function.returns, function.parameters) = (new.returns, new.parameters);
            }
            "attribute" => function.attributes = pick(random, &ATTRIBUTES),
            "table" => self.table[random.usize(..8)] ^= random.u8(1..),
            "type" => self.members[random.usize(..3)] = pick(random, &TYPES),
            "flag" if random.u8(..4) == 0 => self.level = pick(random, &LEVELS),
            "flag" => self.switches[random.usize(..SWITCHES.len())] ^= true,
            "function" => self.functions.insert(at, Function::new(count, random)),
            _ => function.blank_lines += 1,
        }
        kind
    }

    fn statement(&self, caller: &Function, statement: Statement) -> String {
        let Statement {
            kind,
            constant: k,
            callee,
        } = statement;
        let by_number = |number| self.functions.iter().find(|it| it.number == number);
        let callee = by_number(
            callee % FUNCTIONS + (kind as usize & 1) * (self.functions.len() - FUNCTIONS),
        );
        let callee = callee.unwrap_or(caller);
        match kind {
            0 | 1 if callee.number < caller.number.min(4) => format!("x += {};", callee.call(k)),
            0..=3 => format!("if (budget) {{ budget--; x ^= {}; }}", callee.call(k)),
            4 => format!("x = x * {k} + table[{}];", k % 8),
            5 => format!("for (unsigned i = 0; i < x % 9; i++) cells[i] += table[i] * {k};"),
            6 => format!("state.m{} += x; x ^= state.m{};", k % 3, k / 3 % 3),
            7 => format!("x += strlen(\"s{k}\") + \"text {k}\"[x % 5];"),
            8 => format!(
                "switch (x % 6) {{ case 0: x = {k}; break; case 1: x = 7; break; case 2: x = 91; break; case 3: x = 2; break; default: x = 40; }}"
            ),
            9 => format!("if (x % 64 == {}) printf(\"seen {k}\\n\");", k % 64),
            10 => format!(
                "{{ static unsigned kept; struct S copy = state; kept += copy.m1 + {k}; x += kept; }}"
            ),
            _ => format!("x = x > {k} ? x >> 1 : x + cells[x % 9];"),
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [m0, m1, m2] = self.members;
        let table = self.table.map(|entry| entry.to_string()).join(", ");
        writeln!(
            f,
            "int printf(const char *, ...);\nunsigned long strlen(const char *);"
        )?;
        writeln!(f, "struct S {{ {m0} m0; {m1} m1; {m2} m2; }} state;")?;
        writeln!(f, "static const unsigned char table[] = {{{table}}};")?;
        writeln!(f, "static unsigned cells[9], budget;")?;
        (self.functions.iter()).try_for_each(|function| writeln!(f, "{};", function.head()))?;
        for function in &self.functions {
            let last = function.parameters.len() - 1;
            writeln!(
                f,
                "{} {{{}",
                function.head(),
                "\n".repeat(function.blank_lines)
            )?;
            writeln!(f, "  unsigned long x = p0 + 3ul * p{last};")?;
            for &statement in &function.statements {
                writeln!(f, "  {}", self.statement(function, statement))?;
            }
            writeln!(f, "  return x;\n}}")?;
        }
        writeln!(f, "int main(int x, char **words) {{")?;
        for function in self.functions.iter().filter(|it| it.number % 3 == 0) {
            writeln!(
                f,
                "  budget = 40; printf(\"%lu\\n\", (unsigned long){});",
                function.call(5)
            )?;
        }
        writeln!(
            f,
            "  printf(\"%u %lu\\n\", cells[1], (unsigned long)state.m2);\n}}"
        )
    }
}
