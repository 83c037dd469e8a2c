//! Writes a module with the summary that link-time optimization reads.

use super::error::Error;
use super::ffi::{self, Sink};
use super::module::Module;

/// How a module is written with its summary.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum SummaryForm {
    Text,
    Bitcode,
    HashedBitcode,
    ThinLto,
}

#[rustfmt::skip]
unsafe extern "C" {
    fn passdag_mark_lto_unit(session: *mut ffi::Session, is_split: bool);
    fn passdag_write_with_summary(session: *mut ffi::Session, form: SummaryForm, out: Sink<'_>, thin_link: Sink<'_>);
}

impl Module {
    /// Records whether ThinLTO's writer is to split what has type metadata from the rest.
    pub(crate) fn mark_lto_unit(&mut self, is_split: bool) {
        // SAFETY: the session is open, and no analysis reads this flag.
        unsafe { passdag_mark_lto_unit(self.session.raw(), is_split) }
    }

    /// The module with its summary, and for ThinLTO also the small file for the thin link.
    pub(crate) fn with_summary(&self, form: SummaryForm) -> Result<(Vec<u8>, Vec<u8>), Error> {
        self.session.require_valid()?;
        let (((), bytes), thin_link) = ffi::collect_bytes(|thin_link| {
            // SAFETY: the session is open.
            ffi::collect_bytes(|out| unsafe {
                passdag_write_with_summary(self.session.raw(), form, out, thin_link);
            })
        });
        Ok((bytes, thin_link))
    }
}
