//! `--events`: one line of JSON for each event.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use super::stream::Stream;
use super::watcher::Watcher;
use crate::driver::render::span_as_json;
use crate::{Error, Event, EventKind, Manager, Optimization, Result};

/// The version of the format, which the first line carries.
const VERSION: u32 = 1;

pub(super) struct Events(Rc<RefCell<Stream>>);

pub(super) fn attach(manager: &mut Manager, path: &Path) -> Result<Events> {
    let stream = Rc::new(RefCell::new(Stream::create(path)?));
    let (out, mut is_first) = (stream.clone(), true);
    manager.observe(move |event| {
        let mut out = out.borrow_mut();
        write_fields(&mut out, event);
        if std::mem::take(&mut is_first) {
            out.raw(r#","version":"#).value(&VERSION);
        }
        out.raw("}").end_line();
    });
    Ok(Events(stream))
}

fn write_fields(out: &mut Stream, event: &Event) {
    out.raw(r#"{"event":""#).raw(event.kind.as_str());
    out.raw(r#"","pass":"#).value(&*event.pass);
    out.raw(r#","unit":"#).value(&*event.unit);
    out.raw(r#","cause":"#);
    out.value(&format_args!("{}", event.cause));
    if let Some(unit) = &event.edit {
        out.raw(r#","edit":"#).value(&**unit);
    }
    match event.kind {
        EventKind::Run | EventKind::Skip | EventKind::Hit | EventKind::Miss => {
            out.raw(r#","kind":""#).raw(event.role.as_str());
            out.raw(r#"","level":"#).value(event.level);
        }
        EventKind::Finish => _ = out.raw(r#","changed":"#).value(&event.changed),
        EventKind::Free => _ = out.raw(r#","bytes":"#).value(&event.bytes),
        EventKind::Remark => {
            if let Some(remark) = &event.remark {
                let sort = remark.optimization.map(Optimization::as_str);
                out.raw(r#","optimization":"#).value(&sort);
                out.raw(r#","text":"#).value(&remark.text);
                out.raw(r#","span":"#)
                    .value(&remark.span.as_ref().map(span_as_json));
            }
        }
        EventKind::Fail | EventKind::Invalidate => {}
    }
}

impl Watcher for Events {
    fn finish(&mut self, _: Option<&Error>) -> Result<()> {
        self.0.borrow_mut().close()
    }
}
