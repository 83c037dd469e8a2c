//! Runs `pliron-opt` as a user would, with the driver's tools.

#[path = "../../../tests/e2e/sandbox.rs"]
mod sandbox;

use fastrand::Rng;
use sandbox::{Ran, Sandbox, assert_contains};

const PROGRAM: &str = env!("CARGO_BIN_EXE_pliron-opt");
const INTEGER: &str = "builtin.integer si64";

#[test]
fn files() {
    passdag::driver::file_tests(PROGRAM, "tests/files");
}

#[test]
fn inner_units_go_before_the_units_round_them() {
    let sandbox = Sandbox::with_sample();
    sandbox.opt("in.plir --events events").ok();
    let events = sandbox.events("events").into_iter();
    let runs = events.filter(|event| event["event"] == "run" && event["kind"] == "transform");
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let runs = Vec::from_iter(runs.map(|run| text(&run["pass"]) + " " + &text(&run["unit"])));
    let wanted = "fold table, hoist line-10, hoist line-8, dce table, prune inner, \
                  fold idle, dce idle, prune unused, prune outer";
    assert_eq!(runs.join(", "), wanted);
}

#[test]
fn compare_claims_no_difference_in_size_for_an_ir_without_sizes() {
    let compared = Sandbox::with_sample().opt("compare in.plir -p prune --against fold");
    assert_contains(&compared.ok(), "\n?  ?    ?  ");
}

#[test]
fn bisect_finds_the_loop_that_a_pass_gets_wrong() {
    let sandbox = Sandbox::with_sample();
    sandbox.write("test", "test $(wc -l < \"$1\") = 8");
    let passes = "module(func(fold,loop(hoist<carelessly>),dce),prune)";
    let found = sandbox
        .opt(&format!("bisect in.plir -p {passes} --to out -- sh test"))
        .ok();
    assert_contains(&found, "first bad pass: hoist");
    assert_contains(&found, "unit: line-10");
}

#[test]
fn the_report_has_the_units_of_every_depth() {
    let sandbox = Sandbox::with_sample();
    // It fails for a unit that the report has not seen.
    let only = ["outer", "inner", "table", "line-8", "line-10"]
        .map(|unit| format!("--report-only {unit}"));
    sandbox
        .opt(&format!("in.plir --report run.html {}", only.join(" ")))
        .ok();
    assert_contains(&sandbox.read("run.html"), "hoist");
    assert_contains(
        &sandbox
            .opt("in.plir --report run.html --report-only line-9")
            .fails(2),
        "no unit",
    );
}

#[test]
fn random_programs_print_what_they_should_after_any_passes() {
    for seed in 0..8 {
        let (sandbox, rng) = (Sandbox::new(), &mut Rng::with_seed(seed));
        let body = random_block(rng, 0, 3);
        let text = format!(
            "builtin.module @m {{ ^top(): builtin.func @f: builtin.function <() -> ()> {{ ^entry():\n\
             {};\ntoy.return }} }}",
            as_text(&body, 0, &mut 0, &mut Vec::new())
        );
        sandbox.write("in.plir", text);
        let mut wanted = String::new();
        evaluate(&body, &mut Vec::new(), &mut wanted);
        let passes = [(); 6].map(|()| {
            rng.choice(["fold", "hoist", "dce", "prune", "fixpoint(hoist,fold)"])
                .unwrap()
        });
        let flags = format!("-p {} --verify-each --verify-preserved", passes.join(","));
        sandbox.opt(&format!("in.plir {flags} -o out.plir")).ok();
        assert_eq!(sandbox.opt("out.plir --to out").ok(), wanted, "seed {seed}");
    }
}

#[test]
fn a_broken_or_deep_input_is_an_error() {
    let sandbox = Sandbox::with_sample();
    sandbox.write(
        "bad.plir",
        sandbox
            .read("in.plir")
            .replace("print place", "print plaice"),
    );
    assert_contains(&sandbox.opt("bad.plir").fails(1), "plaice");
    sandbox.write("accent.plir", "builtin.module @café {}");
    let refusal = sandbox.opt("accent.plir").fails(1);
    assert_contains(&refusal, "accent.plir:1:20: a name must be in ASCII");
    sandbox.write("deep.plir", "builtin.module @m { ^top(): ".repeat(10_000));
    assert_contains(&sandbox.opt("deep.plir").fails(1), "limit of 32");
}

impl Sandbox {
    fn with_sample() -> Self {
        let (sandbox, sample) = (Self::new(), include_str!("files/nested.plir"));
        sandbox.write("in.plir", sample.split_once("// RUN").unwrap().0);
        sandbox
    }

    fn opt(&self, line: &str) -> Ran {
        self.run(PROGRAM, &Vec::from_iter(line.split(' ')))
    }
}

/// An operand is a place in the list of the values that are visible.
enum Statement {
    Constant(i64),
    Add(usize, usize),
    Mul(usize, usize),
    Print(usize),
    /// It first defines the number of its rounds.
    Repeat(i64, Vec<Statement>),
}

fn random_block(rng: &mut Rng, mut visible: usize, depth: usize) -> Vec<Statement> {
    let statement = |_| {
        let [a, b] = [(); 2].map(|()| rng.usize(..visible.max(1)));
        let statement = match rng.u8(..8) {
            choice if choice == 0 || visible == 0 => Statement::Constant(rng.i64(-9..1 << 40)),
            1 | 2 => Statement::Add(a, b),
            3 => Statement::Mul(a, b),
            4 | 5 if depth > 0 => {
                Statement::Repeat(rng.i64(0..4), random_block(rng, visible + 2, depth - 1))
            }
            _ => return Statement::Print(a),
        };
        visible += 1;
        statement
    };
    (0..8).map(statement).collect()
}

fn as_text(
    block: &[Statement],
    depth: usize,
    count: &mut usize,
    names: &mut Vec<String>,
) -> String {
    let constant = |value| format!("builtin.constant <builtin.integer <{value}: si64>>");
    let mut lines = Vec::new();
    for statement in block {
        *count += 1;
        let name = format!("value{count}");
        let definition = match statement {
            Statement::Constant(value) | Statement::Repeat(value, _) => constant(value),
            Statement::Add(a, b) => format!("toy.add {}, {}", names[*a], names[*b]),
            Statement::Mul(a, b) => format!("toy.mul {}, {}", names[*a], names[*b]),
            Statement::Print(a) => {
                lines.push(format!("toy.print {}", names[*a]));
                continue;
            }
        };
        lines.push(format!("{name} = {definition} : {INTEGER}"));
        names.push(name.clone());
        if let Statement::Repeat(_, body) = statement {
            let mut inner = [&names[..], &[format!("round{depth}_{count}")]].concat();
            let head = format!(
                "toy.repeat {name} {{ ^body({}: {INTEGER}):",
                inner[names.len()]
            );
            lines.push(format!(
                "{head}\n{} }}",
                as_text(body, depth + 1, count, &mut inner)
            ));
        }
    }
    lines.join(";\n")
}

fn evaluate(block: &[Statement], values: &mut Vec<i64>, printed: &mut String) {
    for statement in block {
        match *statement {
            Statement::Constant(value) => values.push(value),
            Statement::Add(a, b) => values.push(values[a].wrapping_add(values[b])),
            Statement::Mul(a, b) => values.push(values[a].wrapping_mul(values[b])),
            Statement::Print(a) => *printed += &format!("{}\n", values[a]),
            Statement::Repeat(rounds, ref body) => {
                values.push(rounds);
                (0..rounds).for_each(|round| {
                    evaluate(body, &mut [&values[..], &[round]].concat(), printed)
                });
            }
        }
    }
}
