//! The method `edit`. The oracle is a new handle for the module's text, edited as text.

use std::path::Path;

use serde_json::json;
use xtask::Result;
use xtask::serve::Client;

use super::{refusal, serve};
use crate::llvm::varied;
use crate::support::{Sandbox, assert_contains, repository};

const THREE: &str = "
define i32 @leaf(i32 %x) {
  ret i32 %x
}
define i32 @caller(i32 %x) {
  %unused = call i32 @leaf(i32 %x)
  ret i32 %x
}
define void @other() {
  ret void
}";

fn edit(client: &mut Client, handle: u64, unit: &str, text: &str) -> Result {
    client.call("edit", json!([handle, unit, text])).map(drop)
}

/// The name and the text of each definition in a module's text.
fn definitions(module: &str) -> Vec<(&str, &str)> {
    let starts = module
        .match_indices("\ndefine ")
        .map(|(at, _)| &module[at + 1..]);
    let texts = starts.map(|rest| &rest[..rest.find("\n}").unwrap() + 2]);
    let named = texts.map(|text| {
        (
            text.split_once('@').unwrap().1.split_once('(').unwrap().0,
            text,
        )
    });
    named.collect()
}

/// LLVM lists a block's predecessors in the order of their uses, which text does not keep.
fn without_comments(module: &str) -> String {
    let lines = module.lines().filter(|line| !line.starts_with(';'));
    lines
        .flat_map(|line| [line.split("; preds").next().unwrap(), "\n"])
        .collect()
}

#[test]
fn a_function_replaced_by_its_own_text_leaves_a_real_module_as_it_was() -> Result {
    let sandbox = varied();
    let client = &mut serve(&sandbox, &["--cflags=-g"]);
    let handle = client.open(Path::new("varied.c"))?;
    for passes in ["verify", "default<O2>", "strip"] {
        client.run(handle, passes)?;
        let before = client.text(handle)?;
        let mut edited = 0;
        for (name, text) in definitions(&before) {
            let reply = client.request("edit", json!([handle, name, text]))?;
            let refusal = reply["error"]["message"].as_str();
            let is_unnamed = name.parse::<u32>().is_ok();
            assert!(
                refusal.is_none_or(|why| is_unnamed || why.contains("address of one")),
                "{reply}"
            );
            edited += usize::from(refusal.is_none());
        }
        assert!(edited > 2, "{passes}");
        client.run(handle, "verify")?;
        assert_eq!(
            without_comments(&client.text(handle)?),
            without_comments(&before)
        );
    }
    Ok(())
}

#[test]
fn only_the_edited_function_is_run_again_unless_its_callers_can_tell() -> Result {
    let sandbox = Sandbox::new();
    let client = &mut serve(&sandbox, &[]);
    client.call("open", json!({"text": THREE}))?;
    assert_eq!(client.run(1, "dce")?["changed"], false);
    assert_eq!(client.query(1, "instruction-count")?, 4);

    edit(
        client,
        1,
        "leaf",
        "define i32 @leaf(i32 %y) {\n%dead = mul i32 %y, %y\nret i32 %y\n}",
    )?;
    assert_eq!(client.query(1, "instruction-count")?, 5);
    let ran = client.run(1, "dce")?;
    assert_eq!(
        [&ran["units"], &ran["runs"], &ran["skips"]],
        [&json!(["leaf"]), &json!(1), &json!(2)]
    );

    let pure = "define i32 @leaf(i32 %y) #0 { ret i32 %y }\nattributes #0 = { nounwind willreturn memory(none) }";
    edit(client, 1, "leaf", pure)?;
    assert_eq!(client.run(1, "dce")?["units"], json!(["caller"]));
    Ok(())
}

#[test]
fn passes_after_an_edit_give_what_they_give_on_the_edited_text() -> Result {
    let sandbox = Sandbox::new();
    let client = &mut serve(&sandbox, &[]);
    for (new, extra) in [
        (
            "define i32 @leaf(i32 %x) {\n%r = call i32 @leaf(i32 1)\nret i32 %r\n}",
            "",
        ),
        ("define i64 @leaf() {\nret i64 3\n}", ""),
        (
            "define internal i32 @leaf(i32 %x) {\ncall void @other()\ncall void @log(ptr @v)\nret i32 1\n}",
            "\ndeclare void @log(ptr)\n@v = global i8 1",
        ),
    ] {
        let handle = client.call("open", json!({"text": THREE}))?["handle"]
            .as_u64()
            .unwrap();
        client.run(handle, "gvn,require<lcg>,require<globals-aa>")?;
        edit(
            client,
            handle,
            "leaf",
            &format!("declare void @other()\n{new}{extra}"),
        )?;
        let text = THREE.replace(definitions(THREE)[0].1, new) + extra;
        let fresh = client.call("open", json!({"text": text}))?["handle"]
            .as_u64()
            .unwrap();
        for passes in ["verify", "default<O2>"] {
            client.run(handle, passes)?;
            client.run(fresh, passes)?;
            assert_eq!(client.text(handle)?, client.text(fresh)?, "{new}");
        }
    }
    Ok(())
}

#[test]
fn an_edit_takes_part_in_undo_forks_recovery_and_the_history() -> Result {
    let sandbox = Sandbox::new();
    let client = &mut serve(&sandbox, &[]);
    client.call("open", json!({"text": THREE}))?;
    let new = "define i32 @leaf(i32 %x) {\n%y = add i32 1, 2\nret i32 %y\n}";
    let mut texts = vec![client.text(1)?];
    client.run(1, "instnamer,function-attrs")?;
    texts.push(client.text(1)?);
    edit(client, 1, "leaf", new)?;
    texts.push(client.text(1)?);
    client.run(1, "instcombine")?;
    let last = client.text(1)?;
    assert_contains(&last, "ret i32 3");

    refusal(client, "run", json!([1, "trigger-crash-module"]), -32003);
    let copy = client.fork(1)?;
    assert_eq!([client.text(1)?, client.text(copy)?], [&*last; 2]);
    let history = client.on("history", 1)?;
    assert_eq!(
        history["edits"],
        json!([{"unit": "leaf", "text": new, "after": history["runs"][0]}])
    );
    while let Some(text) = texts.pop() {
        client.on("undo", 1)?;
        assert_eq!(client.text(1)?, text);
    }
    Ok(())
}

#[test]
fn a_bad_edit_names_its_place_and_changes_nothing() -> Result {
    let sandbox = Sandbox::new();
    let client = &mut serve(&sandbox, &[]);
    client.call("open", json!({"text": THREE}))?;
    let before = client.text(1)?;
    #[rustfmt::skip]
    let cases = [
        ("laef", "", -32602, "did you mean `leaf`"),
        ("leaf", "", -32000, "does not define `leaf`"),
        ("leaf", "define void @new() { ret void }", -32000, "<edit of leaf>:1:13: the text can define only `leaf`"),
        ("leaf", "target triple = \"arm\"", -32000, "a setting of the whole module"),
        ("leaf", "define void @leaf() {\n call void @gone(), !x !9\n ret void }", -32000, "<edit of leaf>:2:"),
        ("leaf", "define void @leaf() {\n %a = add i8 %a, 1\n ret void }", -32000, "invalid IR"),
        ("leaf", "define void @leaf() { ret void }\ndefine void @leaf() { ret void }", -32000, "redefinition"),
        ("leaf", "\"define", -32000, "<edit of leaf>"),
    ];
    for (unit, text, code, part) in cases {
        assert_contains(&refusal(client, "edit", json!([1, unit, text]), code), part);
        assert_eq!(client.text(1)?, before);
    }
    assert_contains(
        &refusal(client, "undo", json!([1]), -32000),
        "no run to undo",
    );
    Ok(())
}

#[test]
fn a_phase_of_a_stepper_can_be_replaced() -> Result {
    let sandbox = Sandbox::new();
    let path = repository("passes/leap/tests/methods/rk4.json");
    let mut method: serde_json::Value = std::fs::read_to_string(&path)?.parse()?;
    method["phases"]["primary"]["next_phase"] = "initial".into();
    sandbox.write("edited.json", method.to_string());
    let client = &mut serve(&sandbox, &[]);
    let (handle, fresh) = (client.open(&path)?, client.open(Path::new("edited.json"))?);
    client.run(handle, "leap-kinds,leap-optimize")?;
    let as_c = |client: &mut Client, handle: u64| {
        client.call("emit", json!({"handle": handle, "form": "c"}))
    };
    assert_ne!(as_c(client, handle)?, as_c(client, fresh)?);
    edit(
        client,
        handle,
        "primary",
        &method["phases"]["primary"].to_string(),
    )?;
    assert_eq!(as_c(client, handle)?, as_c(client, fresh)?);
    assert_contains(
        &refusal(client, "edit", json!([handle, "primary", "{}"]), -32000),
        "next_phase",
    );
    Ok(())
}
