//! The tools show the names that C++ and Rust programmers wrote, and flags accept them.

use super::{ours, words};
use crate::support::{Sandbox, assert_contains, repository};

const TOTAL: &str = "geo::total(geo::Box const*, int)";
const LARGER: &str = "geo::Box geo::larger<geo::Box, geo::Box>(geo::Box, geo::Box)";

fn with_shapes() -> Sandbox {
    let (sandbox, source) = (Sandbox::new(), repository("tests/inputs/shapes.cpp"));
    sandbox
        .passdag(&[source.to_str().unwrap(), "-o", "shapes.bc"])
        .ok();
    sandbox
}

/// The units that `--dump-unit` picks with this list.
fn dumped(sandbox: &Sandbox, input: &str, list: &str) -> Vec<String> {
    let line = format!("{input} -p sroa --dump-after sroa --dump-unit");
    let ran = sandbox.passdag(&[&words(&line)[..], &[list]].concat());
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
    let titles = ran.stderr.lines().filter(|line| line.starts_with("***"));
    titles
        .map(|title| title.split('`').nth(1).unwrap().into())
        .collect()
}

#[test]
fn a_flag_takes_any_name_of_a_cpp_function() {
    let sandbox = with_shapes();
    for name in ["_ZN3geo5totalEPKNS_3BoxEi", "total", "geo::total", TOTAL] {
        assert_eq!(dumped(&sandbox, "shapes.bc", name), [TOTAL]);
    }
    assert_eq!(
        dumped(&sandbox, "shapes.bc", &format!("{LARGER}, total")),
        [TOTAL, LARGER]
    );
    assert_eq!(
        dumped(&sandbox, "shapes.bc", "geo::Box::operator<,area").len(),
        2
    );
    let skipped = ours(&sandbox, "shapes.bc -p sroa --skip sroa=geo::total");
    let with_slots = skipped
        .split("\ndefine ")
        .filter(|f| f.contains("alloca i32"));
    assert_eq!(with_slots.count(), 1);
}

#[test]
fn a_flag_takes_a_rust_path_in_either_mangling() {
    let sandbox = Sandbox::new();
    for symbol in [
        "_ZN4demo5shape4area17h0123456789abcdefE",
        "_RNvNtCs1234_4demo5shape4area",
    ] {
        sandbox.write("a.ll", format!("define void @{symbol}() {{\n ret void\n}}"));
        for name in ["demo::shape::area", "area"] {
            assert_eq!(dumped(&sandbox, "a.ll", name), ["demo::shape::area"]);
        }
    }
}

#[test]
fn each_tool_shows_the_readable_name() {
    let sandbox = with_shapes();
    for line in [
        "shapes.bc -p sroa --time-passes",
        "shapes.bc -p sroa -o out.ll --trace /dev/stdout",
        "shapes.bc -p trigger-crash-function",
        "compare shapes.bc -p sroa --against dce",
        "bisect shapes.bc -p loop-rotate,trigger-crash-function -- true",
    ] {
        let ran = sandbox.passdag(&words(line));
        assert_contains(&(ran.stdout + &ran.stderr), TOTAL);
    }
}
