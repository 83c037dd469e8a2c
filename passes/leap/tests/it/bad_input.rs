//! Each fault is reported with its place.

use expect_test::expect;
use serde_json::{Value, json};

use crate::{ODE45, assign, method, run};

fn errors(methods: impl IntoIterator<Item = String>) -> String {
    let error = |json: String| format!("{}\n", run(&json, "leap-c").unwrap_err().message());
    methods.into_iter().map(error).collect()
}

fn of_values<const N: usize>(values: [&str; N]) -> String {
    errors(values.map(|value| method(json!([assign("s", "<p>x", value, &[])]))))
}

#[test]
fn graphs() {
    let nop = |id: &str, after: &str| json!({"id": id, "kind": "nop", "depends_on": [after]});
    let statements = [
        json!([nop("a", "b"), nop("b", "a")]),
        json!([nop("a", "b"), {"id": "b", "kind": "if", "test": "true", "then": [], "else": ["a"]}]),
        json!([nop("step_1", "step_2")]),
        json!([nop("a", "a"), nop("a", "a")]),
        json!([{"id": "a", "kind": "switch_phase", "phase": "mian"}]),
        json!([{"id": "a", "kind": "asign"}]),
        json!([{"id": "a", "kind": "assign", "target": "x"}]),
        json!([{"id": "a", "kind": "nop", "depends": []}]),
        json!([{"id": "a", "kind": "nop", "depends_on": "b"}]),
        json!([{"id": "a", "kind": "solve", "targets": ["k"], "unknowns": ["u"],
                "residuals": ["u"], "solver": "solve", "parameters": {}}]),
    ];
    expect![[r#"
        phase "main", statement "b": it waits for itself in a cycle: "b" -> "a" -> "b"
        phase "main", statement "b": it waits for itself in a cycle: "b" -> "a" -> "b"
        phase "main", statement "step_1": depends_on names the unknown id "step_2"; did you mean "step_1"?
        phase "main", statement "a": two statements have this id
        phase "main", statement "a": phase names the unknown phase "mian"; did you mean "main"?
        phase "main", statement "a": there is no kind "asign"; did you mean "assign"?
        phase "main", statement "a": the field "value" is missing
        not a stepper-dag/1 file: unknown field `depends`, expected one of `id`, `kind`, `depends_on`, `condition`, `target`, `targets`, `value`, `loops`, `test`, `then`, `else`, `component`, `time`, `time_id`, `phase`, `error`, `message`, `unknowns`, `residuals`, `solver`, `parameters` at line 1 column 125
        not a stepper-dag/1 file: invalid type: string "b", expected a sequence at line 1 column 132
        phase "main", statement "a": an unresolved `solve` cannot run; turn it into a call before the export, with `passdag.leap.with_solver` or leap's `replace_AssignImplicit`
    "#]].assert_eq(&errors(statements.map(method)));
}

#[test]
fn an_integer_constant_that_overflows() {
    for value in ["10000000000*10000000000*<dt>", "-9223372036854775807 - 2"] {
        let start = r#"phase "main", statement "s": an integer constant does not fit in 64 bits"#;
        assert!(of_values([value]).starts_with(start), "{value}");
    }
}

#[test]
fn files() {
    let files = [
        String::new(),
        "[1, 2]".into(),
        ODE45[..400].into(),
        ODE45.replace("dag/1", "dag/2"),
        ODE45.replace(r#"_phase": "initial""#, r#"_phase": "Initial""#),
        ODE45.replace(r#"_phase": "primary""#, r#"_phase": "next""#),
    ];
    expect![[r#"
        not a stepper-dag/1 file: EOF while parsing a value at line 1 column 0
        not a stepper-dag/1 file: invalid type: integer `1`, expected a string at line 1 column 2
        not a stepper-dag/1 file: EOF while parsing a list at line 16 column 4
        the format is "stepper-dag/2", but only "stepper-dag/1" is known
        initial_phase names the unknown phase "Initial"; did you mean "initial"?
        phase "initial": next_phase names the unknown phase "next"
    "#]]
    .assert_eq(&errors(files));
}

#[test]
fn expressions() {
    expect![[r#"
        phase "main", statement "s": value, column 5: expected an operand, found '*'
            1 + * 2
                ^
        phase "main", statement "s": value, column 7: expected `)`, but the expression ends
            (1 + 2
                  ^
        phase "main", statement "s": value, column 1: only a number can follow a unary `-`; write `-1*x` for `-x`
            -x
            ^
        phase "main", statement "s": value, column 7: comparisons cannot be chained; join them with `and`
            1 < 2 < 3
                  ^
        phase "main", statement "s": value, column 1: expected an operand, found 'é'
            é
            ^
        phase "main", statement "s": value, column 1: 1e999 is too large for a double
            1e999
            ^
        phase "main", statement "s": value, column 1: there is no `<builtin>norm2`; did you mean "norm_2"?
            <builtin>norm2(x)
            ^
        phase "main", statement "s": value, column 1: `<builtin>matmul` takes (a, b, a_cols, b_cols)
            <builtin>matmul(a, b)
            ^
        phase "main", statement "s": value, column 14: an argument without a keyword follows one with a keyword
            <func>f(y=1, 2)
                         ^
    "#]].assert_eq(&of_values([
        "1 + * 2",
        "(1 + 2",
        "-x",
        "1 < 2 < 3",
        "é",
        "1e999",
        "<builtin>norm2(x)",
        "<builtin>matmul(a, b)",
        "<func>f(y=1, 2)",
    ]));
}

#[test]
fn kinds() {
    expect![[r#"
        phase "main", statement "s": kinds clash: `<t> < 1` is a boolean, but arithmetic needs a double
        phase "main", statement "s": kinds clash: `<t>` is a double, but indexing needs an array
        phase "main", statement "s": kinds clash: `<state>y` is a vector, but a comparison needs a double; if it is not one, say so with `leap-kinds<state.y=real>`
        phase "main", statement "s": kinds clash: `<func>f(<state>y)` is a vector, but another operand is an array
        phase "main", statement "s": `<func>f` is called with other arguments elsewhere; compiled code needs one signature
        phase "main", statement "s": value, column 11: expected an operator or the end, found '['
            <func>f(1)[0]
                      ^
    "#]].assert_eq(&of_values([
        "<t> + (<t> < 1)",
        "<t>[0]",
        "<func>f(<state>y) if <state>y < 1 else 0",
        "<func>f(<state>y) + <state>y + <builtin>array(2)",
        "<func>f(1) + <func>f(1, 2)",
        "<func>f(1)[0]",
    ]));
    let overridden = |kind| run(ODE45, &format!("leap-kinds<{kind}>")).unwrap_err();
    let errors = ["state.z=int", "state.y=float", "func.y=bool"].map(overridden);
    expect![[r#"
        the kind state.z=int: the method has no such variable or function; did you mean "state.y"?
        the kind state.y=float: expected bool, int, real, vector, vector:NAME, array or array:LENGTH
        phase "primary", statement "primary_1": kinds clash: `rhs_explicit_s0` is a boolean, but arithmetic needs a double
    "#]].assert_eq(
        &errors
            .map(|error| format!("{}\n", error.message()))
            .concat(),
    );
}

#[test]
fn limits_are_named() {
    let nested = format!("{}1{}", "(".repeat(100_000), ")".repeat(100_000));
    assert!(of_values([&nested]).contains("at most 64 deep"));
    assert!(of_values([&["1"; 2001].join("+")]).contains("at most 2000 operands"));
}

#[test]
fn a_file_as_editors_save_it_gives_the_same_code() {
    let spaced = ODE45
        .replace(" + ", "  +\\t")
        .replace(r#""value":""#, r#""value":" "#);
    let spaced = spaced.replace(r#""assign""#, r#"" Assign ""#);
    let saved = format!("\u{feff}\r\n{}\r\n\r\n", spaced.replace('\n', "\r\n"));
    assert_eq!(
        run(&saved, "leap-c").unwrap(),
        run(ODE45, "leap-c").unwrap()
    );
}

#[test]
fn a_long_chain_of_ifs_overflows_no_stack() {
    let link = |level: usize| {
        json!({"id": format!("s{level}"), "kind": "if", "test": format!("<t> < {level}"),
               "then": [format!("s{}", level - 1)], "else": []})
    };
    let statements = [assign("s0", "<t>", "1", &[])]
        .into_iter()
        .chain((1..5000).map(link));
    let code = run(&method(statements.collect()), "leap-python,leap-c").unwrap();
    assert!(code.contains("if self.t < 1:") && code.contains("if (m->t < 1.0) {"));
}

/// Swaps pieces of a real method's expressions at random. Any outcome but a panic will do.
#[test]
fn damaged_methods_never_panic() {
    let original = include_str!("../methods/ab3_least_squares.json");
    let original: Value = serde_json::from_str(original).unwrap();
    let words = [
        "<state>y",
        "<t>",
        "0",
        "true",
        "<builtin>array(2)",
        "<func>g(<state>y)",
        "1.5",
        "x",
    ];
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..150 {
        let mut method = original.clone();
        let statements = method["phases"]["primary"]["statements"]
            .as_array_mut()
            .unwrap();
        let victim = random.choice(statements.iter_mut()).unwrap();
        let old = victim["value"].as_str().unwrap_or("1");
        let [a, b] = [(); 2].map(|()| random.choice(words).unwrap());
        let op = random
            .choice(["+", "*", "//", "<", "and", "**", "=="])
            .unwrap();
        let values = [
            format!("({old}) {op} {a}"),
            format!("{a} {op} {b}"),
            format!("{a} if <t> < 1 else ({old})"),
            format!("<builtin>dot_product({a}, {old})"),
            format!("<builtin>len({a} {op} {b})"),
        ];
        victim["value"] = random.choice(values).into();
        match run(&method.to_string(), "leap-python,leap-c,leap-fortran") {
            Ok(_) => accepted += 1,
            Err(error) => assert!(error.message().contains("statement \""), "{error}"),
        }
    }
    assert!(accepted > 10);
}
