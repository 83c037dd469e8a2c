//! `passdag serve`.

#[cfg(feature = "llvm")]
mod edits;
#[cfg(feature = "llvm")]
mod llvm;
mod protocol;
#[cfg(feature = "llvm")]
mod recovery;
mod steppers;

use std::fs::File;

use serde_json::Value;
use xtask::serve::Client;

use crate::support::{PASSDAG, Sandbox};

/// A service in `sandbox`, whose standard error goes to the file `stderr` there.
fn serve(sandbox: &Sandbox, flags: &[&str]) -> Client {
    let stderr = File::create(sandbox.path("stderr")).unwrap();
    let mut command = sandbox.command(PASSDAG);
    Client::start(command.arg("serve").args(flags).stderr(stderr)).unwrap()
}

/// Asserts that a request fails with this code, and gives the error's message.
#[track_caller]
fn refusal(client: &mut Client, method: &str, params: Value, code: i32) -> String {
    let reply = client.request(method, params).unwrap();
    assert_eq!(reply["error"]["code"], code, "{reply}");
    reply["error"]["message"].as_str().unwrap().into()
}

#[cfg(feature = "llvm")]
fn stat(client: &mut Client, name: &str) -> u64 {
    let stats = client.call("stats", Value::Null).unwrap();
    stats[name].as_u64().unwrap()
}
