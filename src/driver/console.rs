//! What the user reads: errors, panics and the messages of passes.

use std::cell::RefCell;
use std::io::{IsTerminal, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

use super::output::write_output;
use super::progress::Progress;
use super::render;
use crate::{Diagnostic, Error, ErrorKind, Manager, Message, Result};

/// Where in the source the latest panic was.
static PANIC_PLACE: Mutex<String> = Mutex::new(String::new());

/// Whether diagnostics are written as JSON. Errors are printed from places that have no flags.
static WRITES_JSON: AtomicBool = AtomicBool::new(false);

/// How diagnostics are written.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    /// For people, with the lines of source
    Text,
    /// One object on each line
    Json,
}

impl Format {
    /// Makes it the format of the whole process.
    pub(super) fn choose(self) {
        WRITES_JSON.store(self == Self::Json, Ordering::Relaxed);
    }
}

/// Runs a command, and turns its error or panic into a message and a status. It sets the
/// process's handler of panics, as [`Driver::main`](super::Driver::main) does.
pub fn guard(command: impl FnOnce() -> Result<ExitCode>) -> ExitCode {
    let with_backtrace = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if let Some(place) = panic.location() {
            *PANIC_PLACE.lock() = place.to_string();
        }
        if std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0") {
            with_backtrace(panic);
        }
    }));
    let result = catch_unwind(AssertUnwindSafe(command));
    match result.unwrap_or_else(|panic| Err(Error::from_panic(panic))) {
        Ok(status) => status,
        // This is how `println!` meets a closed pipe.
        Err(error)
            if error
                .message()
                .starts_with("failed printing to stdout: Broken pipe") =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => complain(&error),
    }
}

/// Shows the spans and events of `tracing` that `RUST_LOG` chooses, on standard error.
pub(super) fn show_spans() {
    let wanted = std::env::var("RUST_LOG").unwrap_or_default();
    if wanted.trim().is_empty() {
        return;
    }
    let targets = match wanted.replace(' ', "").parse::<Targets>() {
        Ok(targets) => targets,
        Err(error) => return to_stderr(&format!("warning: RUST_LOG is ignored: {error}\n")),
    };
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_span_events(FmtSpan::NEW | FmtSpan::CLOSE)
        .log_internal_errors(false);
    // A program that has set a subscriber of its own keeps it.
    tracing_subscriber::registry()
        .with(lines)
        .with(targets)
        .try_init()
        .ok();
}

/// Prints `error`, and gives the status that it calls for.
pub(super) fn complain(error: &Error) -> ExitCode {
    let mut diagnostic =
        (error.diagnostic().cloned()).unwrap_or_else(|| Diagnostic::error(error.to_string()));
    let place = PANIC_PLACE.lock().clone();
    if error.kind() == ErrorKind::Panic && !place.is_empty() {
        diagnostic = diagnostic.with_note(format!("the panic was at {place}"));
    }
    // Where the pass is to blame, the text names it already.
    if WRITES_JSON.load(Ordering::Relaxed) {
        diagnostic.pass = error.pass().unwrap_or("").into();
        diagnostic.unit = error.unit().unwrap_or("").into();
    }
    show(&diagnostic);
    ExitCode::from(1 + u8::from(error.kind() == ErrorKind::Usage))
}

/// Writes a diagnostic to standard error, in the chosen format.
pub(super) fn show(diagnostic: &Diagnostic) {
    if WRITES_JSON.load(Ordering::Relaxed) {
        return to_stderr(&format!("{}\n", render::as_json(diagnostic)));
    }
    let is_plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    to_stderr(&render::as_text(
        diagnostic,
        !is_plain && std::io::stderr().is_terminal(),
    ));
}

/// Writes to standard error. A failure is ignored, since it could be reported nowhere else.
pub(crate) fn to_stderr(text: &str) {
    Progress::suspend(|| std::io::stderr().write_all(text.as_bytes())).ok();
}

/// Where the text that passes print goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Printing {
    ToOutput,
    /// Standard output is taken by the product.
    ToError,
    /// Diagnostics are dropped too, since an earlier run has shown them.
    Nowhere,
}

/// What the passes of one manager have collected.
#[derive(Default)]
pub(super) struct Collected {
    /// The product, if any pass has emitted.
    pub(super) emitted: Option<Vec<u8>>,
    /// The first failure to print.
    pub(super) error: Option<Error>,
}

/// Shows the diagnostics and printed text of `manager`'s passes, and collects the rest.
pub(super) fn attach(manager: &mut Manager, printing: Printing) -> Rc<RefCell<Collected>> {
    let collected = Rc::new(RefCell::new(Collected::default()));
    let kept = collected.clone();
    manager.set_sink(move |message| match message {
        Message::Emitted(bytes) => match &mut kept.borrow_mut().emitted {
            Some(earlier) => earlier.extend(bytes),
            none => *none = Some(bytes),
        },
        _ if printing == Printing::Nowhere => {}
        Message::Printed(text) if printing == Printing::ToError => to_stderr(&text),
        Message::Printed(text) => {
            if let Err(error) = Progress::suspend(|| write_output("-", text)) {
                kept.borrow_mut().error.get_or_insert(error);
            }
        }
        Message::Diagnostic { diagnostic, .. } => show(&diagnostic),
    });
    collected
}
