//! `--trace`: the run in Chrome's Trace Event Format, which Perfetto opens.
//!
//! Each run of a pass is a slice on its thread, each skip an instant, and the live heaps a counter.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::stream::Stream;
use super::watcher::Watcher;
use crate::driver::inspector::Inspector;
use crate::{Error, Event, EventKind, Manager, Result, Role};

const VERSION: u32 = 1;

pub(super) struct Trace(Rc<RefCell<Writer>>);

struct Writer {
    out: Stream,
    inspector: Inspector,
    /// The unit of the latest event, and its readable name.
    titled: (Arc<str>, Arc<str>),
    live_bytes: usize,
    /// The latest time so far.
    latest: Duration,
}

pub(super) fn attach(manager: &mut Manager, path: &Path, inspector: Inspector) -> Result<Trace> {
    let mut out = Stream::create(path)?;
    out.raw(r#"{"otherData":{"version":"#)
        .value(&VERSION)
        .raw(r#"},"traceEvents":["#)
        .end_line();
    out.raw(r#"{"ph":"M","pid":1,"tid":1,"name":"process_name","args":{"name":"passes"}}"#)
        .end_line();
    let writer = Rc::new(RefCell::new(Writer {
        out,
        inspector,
        titled: Default::default(),
        live_bytes: 0,
        latest: Duration::ZERO,
    }));
    let kept = writer.clone();
    manager
        .set_timing(true)
        .observe(move |event| kept.borrow_mut().add(event));
    Ok(Trace(writer))
}

impl Writer {
    fn add(&mut self, event: &Event) {
        self.latest = self.latest.max(event.time);
        match event.kind {
            EventKind::Run => self.named("B", event.role.as_str(), event),
            EventKind::Skip | EventKind::Hit | EventKind::Miss => {
                self.named("i", event.kind.as_str(), event)
            }
            EventKind::Finish | EventKind::Fail => {
                let outcome = match (event.kind, event.changed) {
                    (EventKind::Fail, _) => "failed",
                    (_, true) => "changed",
                    (_, false) => "unchanged",
                };
                self.start("E", event.thread, event.time)
                    .raw(r#","args":{"outcome":""#)
                    .raw(outcome);
                self.out
                    .raw(r#"","heap_bytes":"#)
                    .value(&event.bytes)
                    .raw("}}")
                    .end_line();
                self.count(self.live_bytes + event.bytes);
            }
            // An IR that is lowered was never counted.
            EventKind::Free if event.role != Role::Lowering => {
                self.count(self.live_bytes.saturating_sub(event.bytes));
            }
            EventKind::Free | EventKind::Invalidate | EventKind::Remark => {}
        }
    }

    fn named(&mut self, phase: &str, category: &str, event: &Event) {
        if self.titled.0 != event.unit {
            self.titled = (event.unit.clone(), self.inspector.title(&event.unit).into());
        }
        let title = self.titled.1.clone();
        let out = self.start(phase, event.thread, event.time);
        out.raw(r#","cat":""#)
            .raw(category)
            .raw(r#"","name":"#)
            .value(&*event.pass);
        out.raw(r#","args":{"unit":"#).value(&*title);
        out.raw(r#","cause":"#)
            .value(&format_args!("{}", event.cause))
            .raw("}}")
            .end_line();
    }

    /// The counter follows the order of a serial run, in which the times of threads go back and forth.
    fn count(&mut self, live_bytes: usize) {
        if std::mem::replace(&mut self.live_bytes, live_bytes) != live_bytes {
            let out = self.start("C", 0, self.latest);
            out.raw(r#","name":"live heaps","args":{"bytes":"#)
                .value(&live_bytes)
                .raw("}}")
                .end_line();
        }
    }

    fn start(&mut self, phase: &str, thread: usize, time: Duration) -> &mut Stream {
        let microseconds = time.as_nanos() as f64 / 1e3;
        self.out
            .raw(r#",{"ph":""#)
            .raw(phase)
            .raw(r#"","pid":1,"tid":"#)
            .value(&(thread + 1));
        self.out.raw(r#","ts":"#).value(&microseconds)
    }
}

impl Watcher for Trace {
    fn finish(&mut self, _: Option<&Error>) -> Result<()> {
        let out = &mut self.0.borrow_mut().out;
        out.raw("]}").end_line();
        out.close()
    }
}
