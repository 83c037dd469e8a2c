//! What passes say: errors that let a run go on, remarks, counters and the source of an error.

use std::borrow::Cow;
use std::cell::RefCell;
use std::error::Error as _;
use std::num::ParseIntError;
use std::rc::Rc;

use passdag::{
    Analysis, Children, Context, Deps, Diagnostic, Error, ErrorKind, EventKind, Manager, Message,
    Result, Scope, SourceFile, Span, Transform, Unit, register,
};

struct Sheet(Vec<Cell>);

/// A word of the source, which should be a number.
struct Cell {
    span: Span,
    doublings: usize,
}

impl Unit for Sheet {
    const KIND: &str = "sheet";

    fn children() -> Option<Children<Self>> {
        Some(Children::parallel(|sheet: &mut Self| {
            sheet.0.iter_mut().collect()
        }))
    }
}

impl Unit for Cell {
    const KIND: &str = "cell";

    fn name(&self) -> Cow<'_, str> {
        self.span.to_string().into()
    }
}

impl Cell {
    fn number(&self) -> Result<u32, ParseIntError> {
        self.span.file().text()[self.span.bytes().unwrap()].parse()
    }
}

struct Number;
register!(analysis Number, "cell-number", "Reads the number, and reports a word that is none");

impl Analysis for Number {
    type Unit = Cell;
    type Output<'h> = u32;

    fn run<'h>(&self, cell: &Cell, cx: &Scope<'h, Self>) -> Result<u32> {
        Ok(cell.number().unwrap_or_else(|_| {
            cx.report(Diagnostic::error("no number").at(cell.span.clone()));
            0
        }))
    }
}

struct Double;
register!(transform Double, "cell-double", "Doubles the even numbers");

impl Transform for Double {
    type Unit = Cell;

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<Number>();
    }

    fn run(&self, cell: &mut Cell, cx: &mut Context) -> Result<bool> {
        let number = *cx.get::<Number>()?;
        let is_even = number % 2 == 0;
        match is_even {
            true => cx.applied(|| Diagnostic::remark("doubled").at(cell.span.clone())),
            false => cx.missed(|| format!("{number} is odd")),
        }
        cx.count("doubled", is_even.into());
        cell.doublings += usize::from(is_even);
        Ok(is_even)
    }
}

struct Strict;
register!(transform Strict, "cell-strict", "Fails on a word that is no number");

impl Transform for Strict {
    type Unit = Cell;

    fn run(&self, cell: &mut Cell, cx: &mut Context) -> Result<bool> {
        cx.applied(|| -> String { panic!("its remarks are off") });
        cell.number().map(|_| false).map_err(Error::from_source)
    }
}

struct Sum;
register!(transform Sum, "sheet-sum", "Prints the sum, and ignores the errors of its queries");

impl Transform for Sum {
    type Unit = Sheet;

    fn declare(&self, deps: &mut Deps) {
        deps.may_need::<Number>();
    }

    fn run(&self, sheet: &mut Sheet, cx: &mut Context) -> Result<bool> {
        let numbers = sheet.0.iter().flat_map(|cell| cx.query::<Number>(cell));
        cx.print(numbers.sum::<u32>().to_string());
        Ok(false)
    }
}

type Log = Rc<RefCell<Vec<String>>>;

/// A manager for a sheet with a cell on each line, and the messages that it has sent.
fn open(text: &str, threads: usize) -> (Manager, Log) {
    let file = SourceFile::new("s", text);
    let cells = file.text().lines().map(|line| {
        let start = line.trim_start().as_ptr().addr() - file.text().as_ptr().addr();
        let (span, doublings) = (file.span(start..start + line.trim().len()), 0);
        Cell { span, doublings }
    });
    let (mut manager, log) = (Manager::new(Sheet(cells.collect())), Log::default());
    let kept = log.clone();
    manager
        .set_threads(threads)
        .unwrap()
        .set_sink(move |message| {
            kept.borrow_mut().push(match message {
                Message::Diagnostic { diagnostic, .. } => {
                    format!("{}: {diagnostic}", diagnostic.pass)
                }
                other => format!("{other:?}"),
            });
        });
    (manager, log)
}

#[test]
fn every_unit_is_checked_and_no_pass_sees_a_wrong_one() {
    for threads in [1, 4] {
        let (mut manager, log) = open(&"2\n\u{a0}x\n4\n".repeat(1000), threads);
        let error = manager.run("cell-double,sheet-sum").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Reported);
        assert_eq!(error.to_string(), "stopped after 1000 errors");
        let wanted = (0..1000).map(|n| format!("cell-number: s:{}:2: no number", 3 * n + 2));
        assert_eq!(*log.borrow(), Vec::from_iter(wanted));
        let cells = &manager.root::<Sheet>().unwrap().0;
        assert!(
            cells
                .chunks(3)
                .all(|c| [c[0].doublings, c[1].doublings, c[2].doublings] == [1, 0, 1])
        );
        assert_eq!(manager.stats().live_heaps, 0);

        // A result that came with an error is not kept, so the next run does not pass.
        assert_eq!(manager.run("cell-number").unwrap_err(), error);
    }
}

#[test]
fn a_run_fails_even_if_a_pass_ignores_the_error() {
    let (mut manager, log) = open("1\nx\n2\n", 1);
    assert_eq!(
        manager.run("sheet-sum").unwrap_err().to_string(),
        "stopped after 1 error"
    );
    assert_eq!(
        *log.borrow(),
        ["cell-number: s:2:1: no number", "Printed(\"3\")"]
    );
}

#[test]
fn the_users_own_error_comes_back() {
    let error = open("1\n\n", 4).0.run("cell-strict").unwrap_err();
    assert_eq!(error.pass(), Some("cell-strict"));
    let own = error.source().unwrap().downcast_ref::<ParseIntError>();
    assert_eq!(own, "".parse::<u32>().err().as_ref());
    assert!(
        Error::from(std::io::Error::other("full"))
            .source()
            .unwrap()
            .is::<std::io::Error>()
    );
    assert!(Error::new("plain").source().is_none());
}

#[test]
fn remarks_are_made_only_for_the_chosen_passes_and_are_events_too() {
    for threads in [1, 4] {
        let (mut manager, log) = open("2\n3\n", threads);
        let events = Log::default();
        let kept = events.clone();
        manager.observe(move |event| {
            assert_eq!(event.kind == EventKind::Remark, event.remark.is_some());
            let sort = event.remark.as_ref().and_then(|remark| remark.optimization);
            kept.borrow_mut()
                .extend(sort.map(|sort| format!("{event}: {}", sort.as_str())));
        });
        manager.run("cell-double,cell-strict").unwrap();
        assert!(log.borrow().is_empty() && events.borrow().is_empty());

        manager.set_remarks(|pass| pass == "cell-double");
        manager.run("cell-double,cell-strict").unwrap();
        assert_eq!(
            *log.borrow(),
            ["cell-double: s:1:1: doubled", "cell-double: 3 is odd"]
        );
        let wanted = [
            "remark cell-double on s:1:1 (requested): applied",
            "remark cell-double on s:2:1 (requested): missed",
        ];
        assert_eq!(*events.borrow(), wanted);
    }
}

#[test]
fn counters_add_up_over_units_runs_and_threads() {
    for threads in [1, 4] {
        let (mut manager, log) = open(&"2\n3\n4\n".repeat(1000), threads);
        manager.run("cell-double").unwrap();
        manager.run("cell-double").unwrap();
        let [counter] = &manager.counters()[..] else {
            panic!("{:?}", manager.counters())
        };
        assert_eq!(
            (&*counter.pass, &*counter.name, counter.value),
            ("cell-double", "doubled", 4000)
        );
        assert!(log.borrow().is_empty());
    }
}
