//! Framing, errors and limits, whatever the IR.

use serde_json::{Value, json};
use xtask::Result;

use super::{refusal, serve};
use crate::support::{PASSDAG, Ran, Sandbox, assert_contains, repository};

const RK4: &str = "passes/leap/tests/methods/rk4.json";
const STATS: &str = r#"{"jsonrpc":"2.0","id":7,"method":"stats"}"#;

/// The replies to `input`, once the service has ended well.
fn replies(input: impl AsRef<[u8]>) -> Vec<Value> {
    let sandbox = Sandbox::new();
    let output = Ran::fed(sandbox.command(PASSDAG).arg("serve"), input).ok();
    let parse = |line| serde_json::from_str(line).unwrap();
    output.lines().map(parse).collect()
}

#[test]
fn a_bad_line_gets_its_error_and_the_service_goes_on() {
    let deep = "[".repeat(100_000);
    #[rustfmt::skip]
    let cases: [(&[u8], i32); _] = [
        (b"{not json", -32700),
        (b"\"\xff\xfe\"", -32700),
        (deep.as_bytes(), -32700),
        (b"[]", -32600),
        (b"3", -32600),
        (br#"{"id":1,"method":"stats"}"#, -32600),
        (br#"{"jsonrpc":"2.0","id":1}"#, -32600),
        (br#"{"jsonrpc":"2.0","id":[],"method":"stats"}"#, -32600),
        (br#"{"jsonrpc":"2.0","id":1,"method":"stats","params":3}"#, -32600),
        (br#"{"jsonrpc":"2.0","id":1,"method":"stat"}"#, -32601),
        (br#"{"jsonrpc":"2.0","id":1,"method":"fork"}"#, -32602),
        (br#"{"jsonrpc":"2.0","id":1,"method":"fork","params":{"handle":9}}"#, -32001),
    ];
    let lines = cases
        .iter()
        .map(|(line, _)| *line)
        .chain([STATS.as_bytes()]);
    let replies = replies(Vec::from_iter(lines).join(&b'\n'));
    assert_eq!(replies.len(), cases.len() + 1);
    for (reply, (_, code)) in replies.iter().zip(cases) {
        assert_eq!(reply["error"]["code"], code, "{reply}");
    }
    assert_eq!(replies[0]["id"], Value::Null);
    assert_eq!(replies[cases.len()]["result"]["handles"], 0);
}

#[test]
fn lines_may_come_as_editors_save_them() {
    let replies = replies(format!("\u{feff}{STATS}\r\n\r\n  \n {STATS} "));
    assert_eq!(Vec::from_iter(replies.iter().map(|r| &r["id"])), [7, 7]);
}

#[test]
fn batches_notifications_and_positions_follow_the_standard() {
    let open = json!({"jsonrpc": "2.0", "method": "open", "params": [repository(RK4)]});
    let fork = json!({"jsonrpc": "2.0", "id": "a", "method": "fork", "params": [1]});
    let replies = replies(format!("{open}\n[{open}]\n[{fork},{open},1,{STATS}]\n"));
    let [Value::Array(batch)] = &replies[..] else {
        panic!("{replies:?}")
    };
    assert_eq!(
        batch[0],
        json!({"jsonrpc": "2.0", "id": "a", "result": {"handle": 3}})
    );
    assert_eq!(batch[1]["error"]["code"], -32600);
    assert_eq!(batch[2]["result"]["handles"], 4);
}

#[test]
fn an_id_comes_back_as_it_was_sent() {
    let ids = [
        "18446744073709551617",
        "-123456789012345678901",
        "0.10",
        "1e2",
    ];
    let requests = ids.map(|id| STATS.replace('7', id));
    let input = format!("{}\n[1, {}]\n", requests[0], requests.join(", "));
    let sandbox = Sandbox::new();
    let output = Ran::fed(sandbox.command(PASSDAG).arg("serve"), input).ok();
    let echoed = output.split(r#""id":"#).skip(1);
    let echoed = Vec::from_iter(echoed.map(|rest| rest.split(',').next().unwrap()));
    assert_eq!(echoed, [&[ids[0], "null"], &ids[..]].concat());
}

#[test]
fn errors_name_the_parameter_or_the_file() -> Result {
    let sandbox = Sandbox::new();
    let client = &mut serve(&sandbox, &[]);
    let handle = client.open(&repository(RK4))?;
    #[rustfmt::skip]
    let cases = [
        ("open", json!({}), -32602, "either `path` or `text`"),
        ("open", json!({"path": "gone.json"}), -32000, "cannot read `gone.json`"),
        ("open", json!({"path": "-"}), -32602, "not a regular file"),
        ("open", json!({"text": "{", "kind": "json", "name": "mine"}), -32000, "mine"),
        ("open", json!({"text": "", "kind": "cobol"}), -32602, "`cobol` is no kind"),
        ("run", json!({"handle": "1", "passes": ""}), -32602, "handle: invalid type"),
        ("run", json!({"handle": handle, "pases": ""}), -32602, "unknown field `pases`"),
        ("run", json!([handle, "", -1]), -32602, "seconds above 0"),
        ("run", json!([handle, "leap-adcee"]), -32602, "did you mean `leap-adce`"),
        ("run", json!([handle, "@gone"]), -32000, "cannot read `gone`"),
        ("available", json!([handle, ["leap-prune", "leap-adcee"]]), -32602, "did you mean `leap-adce`"),
        ("undo", json!([handle]), -32000, "no run to undo"),
        ("emit", json!([handle, "-"]), -32602, "not a regular file"),
        ("emit", json!([handle, "no/such/folder.c"]), -32000, "cannot write"),
        ("emit", json!({"handle": handle, "form": "exe"}), -32602, "`.exe`"),
    ];
    for (method, params, code, part) in cases {
        assert_contains(&refusal(client, method, params, code), part);
    }
    client.on("close", handle)?;
    assert_contains(
        &refusal(client, "close", json!([handle]), -32001),
        "is closed",
    );
    Ok(())
}

#[test]
fn the_stated_limits_hold() -> Result {
    let sandbox = Sandbox::new();
    let client = &mut serve(&sandbox, &["--cache-bytes", "3M"]);
    let described = client.call("describe", Value::Null)?;
    assert_eq!(described["version"], 1);
    assert_eq!(described["limits"]["cache_bytes"], 3 << 20);
    let limit = |name: &str| described["limits"][name].as_u64().unwrap() as usize;

    client.send(&vec![b' '; limit("message_bytes") + 1])?;
    client.send(format!("{STATS}\n").as_bytes())?;
    assert_eq!(client.receive()?["error"]["code"], -32002);

    let first = client.open(&repository(RK4))?;
    for _ in 1..limit("handles") {
        client.fork(first)?;
    }
    assert_contains(
        &refusal(client, "fork", json!([first]), -32002),
        "open handles",
    );
    client.on("close", first + 1)?;
    client.fork(first).map(drop)
}
