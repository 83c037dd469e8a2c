//! The budget, which the small inputs of the end-to-end tests never reach.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use super::{Lens, Report};
use crate::{Context, Definition, Manager, Result, Transform, Unit};

#[derive(Default)]
struct Slow {
    edits: u64,
    prints: Cell<u32>,
    /// How long the first print takes.
    delay: Cell<Duration>,
}

impl Unit for Slow {
    const KIND: &str = "slow";

    fn print(&self) -> Option<String> {
        self.prints.update(|prints| prints + 1);
        std::thread::sleep(self.delay.take());
        Some(self.edits.to_string())
    }

    fn fingerprint(&self) -> Option<u64> {
        Some(self.edits)
    }
}

struct Edit;

impl Transform for Edit {
    type Unit = Slow;

    fn run(&self, unit: &mut Slow, _: &mut Context) -> Result<bool> {
        unit.edits += 1;
        Ok(true)
    }
}

fn prints(delay: Duration, only: Option<&'static str>) -> u32 {
    let mut manager = Manager::new(Slow {
        delay: delay.into(),
        ..Slow::default()
    });
    manager.add(Definition::transform("edit", Edit)).unwrap();
    let lens = Lens {
        only: only.map(|only| Rc::new(move |unit: &str| unit == only) as _),
        grace: Duration::from_millis(500),
        measure: "edits",
        origins: |_, _| Vec::new(),
        names: |_| Vec::new(),
        read: |_| None,
    };
    Report::attach(&mut manager, lens);
    manager.run("edit,edit").unwrap();
    manager.root::<Slow>().unwrap().prints.get()
}

#[test]
fn a_unit_that_is_dear_to_print_is_passed_over_unless_it_is_named() {
    let dear = Duration::from_millis(600);
    assert_eq!(prints(dear, None), 1);
    assert_eq!(prints(dear, Some("slow")), 3);
    assert_eq!(prints(dear, Some("another")), 0);
}
