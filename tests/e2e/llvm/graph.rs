//! `graph` on LLVM's passes and ours.

use expect_test::expect;
use serde_json::{Value, json};

use super::ours;
use crate::report::Page;
use crate::support::Sandbox;

#[test]
fn text_has_the_order_the_edges_and_the_frees() {
    expect![[r#"
        Order
          1  for each function
          2    rpo                            needed by liveness
          3    liveness                       needed by reg-pressure; then frees rpo
          4    reg-pressure                   then frees liveness, reg-pressure

        Passes
          liveness: function analysis; step 3; freed after step 4 (reg-pressure)
            needs     rpo
          reg-pressure: function analysis; requested; step 4; freed after step 4 (reg-pressure)
            needs     liveness
          rpo: function analysis; step 2; freed after step 3 (liveness)
    "#]]
    .assert_eq(&ours(&Sandbox::new(), "graph -p reg-pressure"));
}

#[test]
fn json_foretells_when_each_result_is_freed() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "f.ll",
        "define void @f() {\n  br label %a\na:\n  br label %a\n}\n",
    );
    let graph = ours(&sandbox, "graph -p licm,reg-pressure --format json");
    let graph: Value = serde_json::from_str(&graph).unwrap();
    let edge = json!({"from": "licm", "to": "lcssa", "kind": "needs", "in_cycle": false});
    assert!(graph["edges"].as_array().unwrap().contains(&edge));

    ours(&sandbox, "f.ll -p licm,reg-pressure --events log");
    let mut events = sandbox.events("log");
    events.retain(|event| event["event"] == "free" && event["unit"] == "f");
    events.retain(|event| event["cause"].as_str().unwrap().starts_with("last used"));
    assert!(events.len() > 5);
    for event in events {
        let mut nodes = graph["nodes"].as_array().unwrap().iter();
        let node = nodes.find(|node| node["name"] == event["pass"]).unwrap();
        let step = &graph["steps"][node["freed_after"].as_u64().unwrap() as usize - 1];
        assert_eq!(
            event["cause"],
            format!("last used by {}", step["name"].as_str().unwrap())
        );
    }
}

#[test]
fn a_result_on_demand_may_go_before_its_last_possible_use() {
    let graph = ours(&Sandbox::new(), "graph -p require<globals-aa>,sroa,gvn");
    let line = "callgraph: module analysis; on demand; freed by a change, or else at the end";
    assert!(graph.contains(line), "{graph}");
}

#[test]
fn svg_has_every_pass_and_edge_and_its_text_fits() {
    let sandbox = Sandbox::new();
    ours(&sandbox, "graph -p default<O2> -o graph.svg");
    let graph = ours(&sandbox, "graph -p default<O2> --format json");
    let graph: Value = serde_json::from_str(&graph).unwrap();
    let seen = Page::open(&sandbox, "graph.svg").run_bare(
        r#"const all = (selector) => [...document.querySelectorAll(selector)];
        const right = (shape) => shape.getBBox().x + shape.getBBox().width;
        const spilt = all(".pass text").filter((text) => right(text) > right(text.parentNode.querySelector("rect")));
        return [all(".pass").length, all(".pass .edge").length, spilt.map((text) => text.textContent)]"#,
    );
    let [nodes, edges] = ["nodes", "edges"].map(|key| graph[key].as_array().unwrap().len());
    assert_eq!(seen, json!([nodes, edges, []]));
}
