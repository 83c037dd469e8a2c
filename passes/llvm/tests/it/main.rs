//! LLVM under the manager, through the library's API. The comparisons with `opt` are among the
//! program's tests.

mod edits;
mod hashes;
mod native;
mod provider;
mod soundness;

use std::cell::RefCell;
use std::rc::Rc;

use passdag::{EventKind, Manager};
use passdag_llvm::{Module, Target};

/// A loop with an invariant product, and a function that calls it.
const SUM: &str = r#"
target triple = "x86_64-unknown-linux-gnu"

define i32 @sum(i32 %n, i32 %k) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %s = phi i32 [ 0, %entry ], [ %t, %loop ]
  %square = mul i32 %k, %k
  %t = add i32 %s, %square
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret i32 %t
}

define i32 @caller(i32 %x) {
  %r = call i32 @sum(i32 %x, i32 2)
  ret i32 %r
}
"#;

fn module(text: &str) -> Module {
    Module::read(text.as_bytes(), "test.ll", &Target::default()).unwrap()
}

fn text_of(manager: &Manager) -> String {
    manager.root::<Module>().unwrap().to_string()
}

/// Runs a pipeline, and gives the events on `unit`, one a line.
fn events(manager: &mut Manager, pipeline: &str, unit: &str) -> String {
    let log = Rc::new(RefCell::new(String::new()));
    let (lines, unit) = (Rc::clone(&log), unit.to_owned());
    manager.set_sink(drop).observe(move |event| {
        if event.kind != EventKind::Finish && *event.unit == *unit {
            *lines.borrow_mut() +=
                &format!("{} {} ({})\n", event.kind.as_str(), event.pass, event.cause);
        }
    });
    manager.run(pipeline).unwrap();
    log.take()
}
