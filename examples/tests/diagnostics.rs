//! What passes say, in each form that the driver and the service give it.

use passdag::driver::file_tests;
use serde_json::{Value, json};

use crate::{A, B, Sandbox, assert_contains};

const WRONG: &str = "fn f() {}\nfn f() {}\nfn main() { print é; }\n";
const TWICE: &str = "fn f() {}\nfn f() {}\nfn main() { print x; }\n";

fn objects(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn files() {
    file_tests(A, "tests/files/a");
    file_tests(B, "tests/files/b");
}

#[test]
fn json_has_every_error_and_bad_input_leaves_no_reproducer() {
    let sandbox = Sandbox::new();
    sandbox.write("x.b", format!("\u{feff}{TWICE}"));
    let printed = sandbox
        .sh("$B x.b --diagnostics json --reproducer r -o x.c")
        .fails(1);
    let [twice, unknown, end] = &objects(&printed)[..] else {
        panic!("{printed}")
    };
    let span = |line: usize, start: usize| json!({"file": "x.b", "line": line, "column": 4, "end_line": line, "end_column": 5, "bytes": [start, start + 1]});
    let wanted = json!({
        "version": 1, "severity": "error", "text": "`f` is defined twice", "code": "B1",
        "span": span(2, 13), "notes": [{"text": "it is first defined here", "span": span(1, 3)}],
        "optimization": null, "pass": "resolve", "unit": "x.b",
    });
    assert_eq!(*twice, wanted);
    assert_eq!(
        (&unknown["code"], &end["text"]),
        (&json!("B5"), &json!("stopped after 2 errors"))
    );
    assert_eq!(sandbox.files(), ["x.b"]);

    let printed = sandbox.sh("$B x.b -p fodl --diagnostics=JSON").fails(1);
    assert_contains(
        objects(&printed)[0]["text"].as_str().unwrap(),
        "unknown pass `fodl`",
    );
}

#[test]
fn the_service_returns_them_with_its_error() {
    let sandbox = Sandbox::new();
    let open =
        |text| json!({"jsonrpc": "2.0", "id": 1, "method": "open", "params": {"text": text}});
    let requests = [TWICE, WRONG, "fn main() {}"].map(|text| open(text).to_string());
    sandbox.write("requests", requests.join("\n"));
    let replies = objects(&sandbox.sh("$B serve < requests 2> /dev/null").ok());
    let places = |reply: &Value| {
        let all = reply["error"]["data"]["diagnostics"]
            .as_array()
            .unwrap()
            .iter();
        Value::from_iter(all.map(|each| json!([each["span"]["line"], each["span"]["end_column"]])))
    };
    assert_eq!(places(&replies[0]), json!([[2, 5], [3, 20]]));
    assert_eq!(places(&replies[1]), json!([[3, 20]]));
    assert_eq!(replies[2]["result"], json!({"handle": 1}));
}

#[test]
fn remarks_reach_the_events_and_counters_a_file() {
    let sandbox = Sandbox::new();
    sandbox.write("x.ir", "func main()\ne:\n x = add 1, 2\n return 0\n");
    let run = "$A x.ir -p fold,dce -o x.c --events events.jsonl";
    assert!(sandbox.sh(run).stderr.is_empty() && sandbox.all("remark").is_empty());
    sandbox
        .sh(&format!(
            "PASSDAG_REMARKS=1 {run} --stats=stats.json 2> /dev/null"
        ))
        .ok();
    assert_eq!(sandbox.all("remark"), ["dce main"]);
    let stats: Value = sandbox.read("stats.json").parse().unwrap();
    let removed = json!({"pass": "dce", "name": "instructions removed", "value": 1});
    assert_eq!(stats["counters"][0], removed);
    assert_eq!(stats["manager"]["runs"], sandbox.all("run").len());
    assert_contains(
        &sandbox.sh(&format!("{run} --stats=x.ir")).fails(2),
        "named twice",
    );
}
