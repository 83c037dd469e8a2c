//! LLVM's warnings and remarks, one by one or as a file.

use std::ffi::c_void;

use passdag::Optimization;

use super::error::Error;
use super::ffi::{self, Sink, Text};
use super::module::Module;
use super::observer::IrUnit;

/// A warning or a remark.
pub struct Diagnostic {
    pub is_warning: bool,
    pub optimization: Option<Optimization>,
    /// The pass that made it. It is empty if no pass was running.
    pub pass: String,
    /// The function that it is about. It is empty if LLVM does not say.
    pub function: String,
    pub text: String,
}

type Take = extern "C" fn(*mut c_void, bool, u8, Text<'_>, Text<'_>, Text<'_>);

#[rustfmt::skip]
unsafe extern "C" {
    fn passdag_take_diagnostics(session: *mut ffi::Session, context: *mut c_void, take: Take);
    fn passdag_set_up_remarks(session: *mut ffi::Session, format: Text<'_>, filter: Text<'_>, with_hotness: bool, hotness_threshold: Text<'_>, error: Sink<'_>) -> bool;
    fn passdag_take_remarks_file(session: *mut ffi::Session, out: Sink<'_>) -> bool;
}

impl IrUnit<'_> {
    /// The warnings and remarks about any part of this unit's module since the last call.
    pub fn take_diagnostics(self) -> Vec<Diagnostic> {
        extern "C" fn take(
            all: *mut c_void,
            is_warning: bool,
            optimization: u8,
            pass: Text<'_>,
            function: Text<'_>,
            text: Text<'_>,
        ) {
            // SAFETY: `all` is the vector below, which nothing else uses during the call.
            let all = unsafe { &mut *all.cast::<Vec<Diagnostic>>() };
            all.push(Diagnostic {
                is_warning,
                optimization: match optimization {
                    0 => None,
                    1 => Some(Optimization::Applied),
                    2 => Some(Optimization::Missed),
                    _ => Some(Optimization::Analysis),
                },
                pass: pass.string().into(),
                function: function.string().into(),
                text: text.string().trim_end().into(),
            });
        }
        let mut all = Vec::<Diagnostic>::new();
        // SAFETY: the session is open, and `take` gets the context that it expects.
        unsafe { passdag_take_diagnostics(self.session().raw(), (&raw mut all).cast(), take) };
        all
    }
}

impl Module {
    /// Says whether remarks tell how hot their code is. With a `format`, it also starts to record
    /// those of the passes whose names match `filter`.
    pub(crate) fn set_up_remarks(
        &mut self,
        format: Option<&str>,
        filter: &str,
        with_hotness: bool,
        hotness_threshold: &str,
    ) -> Result<(), Error> {
        assert!(!self.session.is_borrowed, "a host has remarks of its own");
        let [format, filter, threshold] =
            [format.unwrap_or(""), filter, hotness_threshold].map(Text::new);
        let (accepted, message) = ffi::collect(|error| {
            // SAFETY: the session is open, and owns its context.
            unsafe {
                passdag_set_up_remarks(
                    self.session.raw(),
                    format,
                    filter,
                    with_hotness,
                    threshold,
                    error,
                )
            }
        });
        accepted.then_some(()).ok_or_else(|| Error::new(message))
    }

    /// The remarks that were recorded since the last call, as a whole file.
    pub(crate) fn take_remarks_file(&self) -> Option<Vec<u8>> {
        // SAFETY: the session is open.
        let (is_recording, bytes) =
            ffi::collect_bytes(|out| unsafe { passdag_take_remarks_file(self.session.raw(), out) });
        is_recording.then_some(bytes)
    }
}
