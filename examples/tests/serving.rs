//! `serve` on an IR that gives the service no help.

use serde_json::{Value, json};

use crate::{B, Ran, Sandbox, assert_contains};

#[test]
fn every_way_for_a_pass_to_end_badly_leaves_the_handle_as_it_was() {
    let ends = [
        ("error", -32000, "a planted error"),
        ("panic", -32003, "a planted panic"),
        ("abort", -32003, "SIGABRT"),
        ("segfault", -32003, "SIGSEGV"),
        ("overflow", -32003, "stack overflow"),
        ("hang", -32004, "time limit"),
    ];
    let mut requests = vec![
        ("open", json!(["series.b"])),
        ("run", json!([1, "lower-syntax"])),
    ];
    for (end, ..) in ends {
        let passes = format!("optimize,bad-end<{end};on=fibonacci>");
        requests.push((
            "run",
            json!([1, passes, if end == "hang" { 2 } else { 60 }]),
        ));
        requests.push(("emit", json!({"handle": 1, "form": "ir"})));
    }
    let line = |(method, params)| {
        json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string() + "\n"
    };
    let sandbox = Sandbox::with_inputs();
    let input: String = requests.into_iter().map(line).collect();
    let output = Ran::fed(sandbox.command(B).arg("serve"), input).ok();
    let parse = |line| serde_json::from_str(line).unwrap();
    let replies: Vec<Value> = output.lines().skip(2).map(parse).collect();

    let before = sandbox.sh("$B series.b -p lower-syntax --to ir").ok();
    assert_eq!(replies.len(), 2 * ends.len());
    for (pair, (end, code, cause)) in replies.chunks(2).zip(ends) {
        let error = &pair[0]["error"];
        assert_eq!(error["code"], code, "{end}");
        assert_eq!(error["data"]["pass"], "bad-end");
        assert_eq!(error["data"]["unit"], "fibonacci");
        assert_contains(error["message"].as_str().unwrap(), cause);
        assert_eq!(pair[1]["result"]["text"], before, "{end}");
    }
}

#[test]
fn an_edit_replaces_one_function_and_leaves_the_others_idle() {
    let sandbox = Sandbox::new();
    let main = "func main()\ne:\n x = call f()\n print x\n return 0\n";
    let request = |(method, params): (&str, serde_json::Value)| {
        serde_json::json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
            .to_string()
    };
    let requests = [
        (
            "open",
            serde_json::json!({"text": format!("func f()\ne:\n return 1\n{main}")}),
        ),
        ("run", serde_json::json!([1, "fold"])),
        (
            "edit",
            serde_json::json!([1, "f", "func f()\ne:\n x = mul 6, 7\n return x"]),
        ),
        ("run", serde_json::json!([1, "fold"])),
        (
            "edit",
            serde_json::json!([1, "f", "func f(a)\ne:\n return a"]),
        ),
        ("emit", serde_json::json!([1, "out.c"])),
    ];
    sandbox.write("requests", requests.map(request).join("\n"));
    sandbox.sh("$A serve < requests > replies").ok();
    let replies = sandbox.events("replies");
    let ran = &replies[3]["result"];
    assert!(
        ran["units"][0] == "f" && ran["runs"] == 1 && ran["skips"] == 1,
        "{ran}"
    );
    assert_eq!(replies[4]["error"]["code"], -32000);
    assert_eq!(sandbox.output_of("out.c"), "42\n");
}
