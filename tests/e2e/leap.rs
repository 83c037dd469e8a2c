//! The driver's commands on a time stepper.

use serde_json::{Value, json};

use crate::support::{PASSDAG, Ran, Sandbox, assert_contains, repository};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let method = std::fs::read(repository("examples/inputs/ode45.json")).unwrap();
    sandbox.write("ode45.json", method);
    sandbox
}

#[test]
fn the_extension_enables_one_back_end() {
    let sandbox = sandbox();
    let forms = [
        ("out.c", "leap-c", "method_status method_step("),
        ("out.py", "leap-python", "class Method:"),
        ("out é.F90", "leap-fortran", "module method"),
        ("out.dot", "leap-dot", "digraph method"),
    ];
    for (output, back_end, text) in forms {
        sandbox
            .passdag(&["ode45.json", "-o", output, "--events", "log"])
            .ok();
        assert_contains(&sandbox.read(output), text);
        let events = sandbox.events("log");
        for (_, other, _) in forms {
            let ran = events.iter().any(|event| event["pass"] == other);
            assert_eq!(ran, other == back_end, "{other} for {output}");
        }
    }
}

#[test]
fn a_back_end_in_the_pipeline_must_fit_the_output() {
    let sandbox = sandbox();
    let ran = sandbox.passdag(&["ode45.json", "-p", "leap-c", "-o", "out.py"]);
    assert_contains(
        &ran.fails(2),
        "`leap-c` writes `.c`, but the output is `.py`",
    );
    assert!(!sandbox.path("out.py").exists());
    assert_eq!(
        sandbox.passdag(&["ode45.json", "-p", "leap-c"]).ok(),
        sandbox.passdag(&["ode45.json", "--to", "c"]).ok()
    );
}

#[test]
fn bisect_names_the_result_for_what_it_holds() {
    let sandbox = sandbox();
    for (passes, name) in [("leap-prune", "/result.txt"), ("leap-c", "/result.c")] {
        let ran = sandbox.passdag(&["bisect", "ode45.json", "-p", passes, "--", "echo"]);
        assert_contains(&ran.fails(1), name);
    }
}

#[test]
fn a_misspelled_variable_earns_one_warning() {
    let sandbox = sandbox();
    let warnings = || sandbox.passdag(&["ode45.json", "-o", "out.c"]).stderr;
    assert_eq!(warnings(), "");
    let method = sandbox.read("ode45.json");
    sandbox.write(
        "ode45.json",
        method.replace("0.2*rhs_explicit_s0", "0.2*rhs_explict_s0"),
    );
    assert_eq!(
        warnings(),
        "warning: phase \"primary\", statement \"primary_1\": `rhs_explict_s0` is read, but no \
         statement that runs in this phase sets it; did you mean \"rhs_explicit_s0\"? [leap-prune]\n"
    );
}

#[test]
fn each_stage_can_be_dumped() {
    let ran = sandbox().passdag(&["ode45.json", "-o", "out.c", "--dump-after", "all"]);
    for stage in "prune markers reduce cfg simplify forward-copies adce flatten".split(' ') {
        assert_contains(
            &ran.stderr,
            &format!("after leap-{stage} on phase `primary`"),
        );
    }
    assert_contains(&ran.stderr, "exit: nop  after [");
    assert_contains(&ran.stderr, "var last_state_est: vector(0)");
}

/// The events of a real run are the oracle.
#[test]
fn the_graph_shows_each_stage_once_and_each_free_where_it_happens() {
    let sandbox = sandbox();
    let graph = sandbox.passdag(&["graph", "-p", "leap-c", "--format", "json"]);
    let graph: Value = serde_json::from_str(&graph.ok()).unwrap();
    sandbox
        .passdag(&["ode45.json", "--events", "events", "-o", "out.c"])
        .ok();
    let mut events = sandbox.events("events");
    events.retain(|event| event["unit"] != "initial");
    for node in graph["nodes"].as_array().unwrap() {
        let of = |kind: &'static str| {
            let all = events.iter();
            all.filter(move |event| event["event"] == kind && event["pass"] == node["name"])
        };
        if node["kind"] != "analysis" {
            assert_eq!(node["steps"].as_array().unwrap().len(), 1, "{node}");
            continue;
        }
        let first = node["invalidated_by"]
            .as_u64()
            .or(node["freed_after"].as_u64());
        let step = &graph["steps"][first.unwrap() as usize - 1];
        let cause = of("free").next_back().unwrap()["cause"].as_str().unwrap();
        // `leap-adce` could free `leap-postdomtree`, but changes nothing in this method.
        let is_there = cause.ends_with(step["name"].as_str().unwrap());
        assert!(is_there || step["name"] == "leap-adce", "{node}: {cause}");
    }
}

#[test]
fn the_graph_has_the_edges_that_enable_the_stages() {
    let graph = sandbox()
        .passdag(&["graph", "-p", "leap-c", "--format", "json"])
        .ok();
    let graph: Value = serde_json::from_str(&graph).unwrap();
    let edges = graph["edges"].as_array().unwrap();
    let chain = "c buffers flatten optimize cfg partition reduce markers prune".split(' ');
    let chain: Vec<_> = chain.map(|stage| format!("leap-{stage}")).collect();
    for pair in chain.windows(2) {
        let joins = |edge: &Value| edge["from"] == pair[0] && edge["to"] == pair[1];
        assert!(edges.iter().any(joins), "{pair:?}");
    }
}

#[test]
fn bisect_blames_a_stage_that_only_an_edge_enabled() {
    let arguments = "bisect ode45.json --to c -- grep -q est_high_order".split(' ');
    let verdict = sandbox().passdag(&Vec::from_iter(arguments)).ok();
    assert_contains(
        &verdict,
        "first bad pass: leap-forward-copies\nunit: primary",
    );
}

#[test]
fn bad_input_names_its_place_and_spares_the_old_output() {
    let sandbox = sandbox();
    let method = sandbox.read("ode45.json");
    sandbox.write("out.c", "old");
    for (wrong, message) in [
        ("0.1*<dt>)", "value, column 9"),
        ("0.1*<cond>", "kinds clash"),
    ] {
        sandbox.write(
            "bad.json",
            method.replace(r#""0.1*<dt>""#, &json!(wrong).to_string()),
        );
        let error = sandbox.passdag(&["bad.json", "-o", "out.c"]).fails(1);
        assert_contains(&error, "phase \"primary\", statement \"primary_");
        assert_contains(&error, message);
        assert_eq!(sandbox.read("out.c"), "old");
    }
}

#[test]
fn standard_input_gives_the_same_code() {
    let sandbox = sandbox();
    let mut piped = sandbox.command(PASSDAG);
    piped.args(["-", "--from", "json", "--to", "py"]);
    let code = Ran::fed(&mut piped, sandbox.read("ode45.json")).ok();
    assert_eq!(code, sandbox.passdag(&["ode45.json", "--to", "py"]).ok());
}
