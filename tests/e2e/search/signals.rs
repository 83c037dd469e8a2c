//! A test command ends with the search or the `bisect` that started it.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use super::sources;

/// It starts a process of its own, which only the end of its whole group stops.
const ENDLESS: &str = "sleep 600 & echo $! > pid.new; mv pid.new pid; wait #";

fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(
            start.elapsed().as_secs() < 120,
            "still waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Sends `signal` to `passdag` during its first test, and gives its status as a shell shows it.
fn signalled(line: &str, signal: &str) -> i32 {
    let sandbox = sources();
    let mut command = sandbox.signallable_passdag();
    command.args(line.split(' ')).arg(ENDLESS);
    let child = command.stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the test has started", || sandbox.path("pid").exists());
    let kill = format!("kill -{signal} {}", child.id());
    sandbox.run("sh", &["-c", &kill]).ok();
    let stat = format!("/proc/{}/stat", sandbox.read("pid").trim());
    let has_ended = || std::fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z"));
    wait_until("the test has ended", has_ended);
    let ended = child.wait_with_output().unwrap();
    assert_eq!(String::from_utf8_lossy(&ended.stderr), "");
    let status = ended.status;
    status
        .code()
        .unwrap_or_else(|| 128 + status.signal().unwrap())
}

#[test]
fn a_test_ends_with_its_search_or_bisection() {
    let search = "search small.c --compiler gcc -q -o order --test";
    let bisect = cfg!(feature = "llvm").then_some("bisect small.c -p sroa -- sh -c");
    for line in [search].into_iter().chain(bisect) {
        for (signal, status) in [("INT", 130), ("KILL", 137), ("HUP", 129)] {
            assert_eq!(signalled(line, signal), status, "{line}, {signal}");
        }
    }
}
