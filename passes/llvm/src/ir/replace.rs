//! Replaces one function of a module by a definition in text.

use super::error::Error;
use super::ffi::{self, Place, Sink, Text};
use super::locks::GLOBALS;
use super::module::Module;

#[rustfmt::skip]
unsafe extern "C" {
    fn passdag_replace_function(session: *mut ffi::Session, name: Text<'_>, source: Text<'_>, looks_new: &mut bool, place: &mut Place, error: Sink<'_>) -> bool;
}

impl Module {
    /// Replaces the function `name` by its definition in `text`, which messages call `source`. It
    /// says whether callers could tell, because the type, the attributes or the linkage differ.
    ///
    /// Names and numbers such as `#0` and `!5` mean what they do in the module's present text,
    /// unless `text` defines them itself. It may also add declarations, variables and types.
    ///
    /// # Errors
    /// If the text is malformed or invalid, or defines another function. The module is then as it
    /// was.
    pub fn replace_function(
        &mut self,
        name: &str,
        text: &str,
        source: &str,
    ) -> Result<bool, Error> {
        if self.session.is_borrowed {
            return Err(Error::new(
                "a function of a host's module cannot be replaced",
            ));
        }
        self.session.require_valid()?;
        let (mut looks_new, mut place) = (false, Place::default());
        let (is_replaced, message) = ffi::collect(|error| {
            let (session, _globals) = (self.session.raw(), GLOBALS.read());
            let (name, text) = (Text::new(name), Text::new(text));
            // SAFETY: the session is open and owns its module, and the functions are listed anew
            // before any is used again.
            unsafe {
                passdag_replace_function(session, name, text, &mut looks_new, &mut place, error)
            }
        });
        self.list_functions();
        let fault = || Error::in_file(source, text.as_bytes(), place, &message);
        is_replaced.then_some(looks_new).ok_or_else(fault)
    }
}
