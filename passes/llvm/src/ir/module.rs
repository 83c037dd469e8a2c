//! A module, owned or lent by a host, with LLVM's caches.

use std::ffi::c_void;
use std::fmt;
use std::hash::{DefaultHasher, Hasher};
use std::io::Write;
use std::ptr::null_mut;
use std::rc::Rc;

use llvm_sys::prelude::{LLVMModuleRef, LLVMValueRef};
use llvm_sys::target_machine::LLVMTargetMachineRef;

use super::ffi::{self, Text};
use super::observer::{Holder, Observer, observe};
use super::session::Session;
use super::{Deaf, Error, Function, Target};

/// A form in which a module can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// `.ll`, as `opt -S` prints it.
    Text,
    /// `.ll` that also records the order of use lists, on which later passes can depend.
    ExactText,
    /// `.bc`, with the order of use lists.
    Bitcode,
    /// `.s`, position-independent.
    Assembly,
    /// `.o`, position-independent.
    Object,
}

/// An LLVM module in a context of its own. LLVM's analyses of it persist from pass to pass.
pub struct Module {
    pub(super) session: Rc<Session>,
    functions: Vec<Function>,
    unverified_text: Option<Vec<u8>>,
}

impl Module {
    /// Reads text or bitcode and verifies it. Messages call the input `name`.
    pub fn read(bytes: &[u8], name: &str, target: &Target) -> Result<Self, Error> {
        let mut module = Self::parse(bytes, name, target)?;
        module.verify_input()?;
        Ok(module)
    }

    /// No pass may run on the result before [`verify_input`](Self::verify_input) accepts it.
    pub(crate) fn parse(bytes: &[u8], name: &str, target: &Target) -> Result<Self, Error> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let is_bitcode = matches!(
            bytes,
            [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..]
        );
        if !is_bitcode && bytes.iter().take(64).any(|&byte| byte == 0) {
            return Err(Error::new(format!(
                "{name}: this is neither bitcode nor UTF-8 text"
            )));
        }
        let mut module = Self::load(bytes, name, target, false)?;
        module.unverified_text = (!is_bitcode).then(|| bytes.to_vec());
        Ok(module)
    }

    fn load(bytes: &[u8], name: &str, target: &Target, is_copy: bool) -> Result<Self, Error> {
        let mut place = ffi::Place::default();
        let (raw, message) = ffi::collect(|error| {
            let (bytes, name) = (Text::new(bytes), Text::new(name));
            ffi::passdag_parse(bytes, name, &target.choice(), is_copy, &mut place, error)
        });
        // SAFETY: the session is new.
        match unsafe { Session::adopt(raw, target.clone()) } {
            Some(session) => Ok(Self::new(session)),
            None => Err(Error::in_file(name, bytes, place, &message)),
        }
    }

    /// Works on the module of a host such as clang, from inside one of the host's module passes.
    /// The host's analyses are used and kept up to date.
    ///
    /// # Safety
    ///
    /// `analyses` is the `llvm::ModuleAnalysisManager *` that the pass was given with `module`,
    /// and `builder` is the host's `llvm::PassBuilder *`. The result is dropped before that pass
    /// returns.
    pub unsafe fn borrow(
        module: LLVMModuleRef,
        analyses: *mut c_void,
        builder: *mut c_void,
    ) -> Self {
        // SAFETY: the caller vouches for the pointers, and the session is new.
        let session = unsafe {
            Session::adopt(
                ffi::passdag_borrow_module(module, analyses, builder),
                Target::default(),
            )
        };
        Self::new(session.expect("borrowing cannot fail"))
    }

    /// Like [`borrow`](Self::borrow), from inside a function pass. The module then shows only
    /// `function`, and LLVM's module passes fail on it.
    ///
    /// # Safety
    ///
    /// As for `borrow`, but `analyses` is an `llvm::FunctionAnalysisManager *`.
    pub unsafe fn borrow_function(
        function: LLVMValueRef,
        analyses: *mut c_void,
        builder: *mut c_void,
    ) -> Self {
        // SAFETY: the caller vouches for the pointers, and the session is new.
        let session = unsafe {
            Session::adopt(
                ffi::passdag_borrow_function(function, analyses, builder),
                Target::default(),
            )
        };
        Self::new(session.expect("borrowing cannot fail"))
    }

    pub(super) fn new(session: Rc<Session>) -> Self {
        let mut module = Self {
            session,
            functions: Vec::new(),
            unverified_text: None,
        };
        module.list_functions();
        module
    }

    /// Reads back what [`write`](Self::write) wrote for a module with this `target`. Unlike
    /// [`read`](Self::read), it neither verifies nor adds the target's features a second time.
    pub fn restore(bytes: &[u8], name: &str, target: &Target) -> Result<Self, Error> {
        Self::load(bytes, name, target, true)
    }

    /// The name that it was read under.
    pub fn name(&self) -> String {
        let mut length = 0;
        // SAFETY: the module is alive, and its identifier is `length` bytes long.
        let bytes = unsafe {
            let start = llvm_sys::core::LLVMGetModuleIdentifier(self.raw(), &mut length);
            std::slice::from_raw_parts(start.cast(), length)
        };
        String::from_utf8_lossy(bytes).into_owned()
    }

    /// The target that it was read with.
    pub fn target(&self) -> &Target {
        &self.session.target
    }

    /// The functions that have a body, in order.
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// The functions that have a body, in order.
    pub fn functions_mut(&mut self) -> impl ExactSizeIterator<Item = &mut Function> {
        self.functions.iter_mut()
    }

    /// The module for LLVM's C API. A transform that edits it returns `true`; other code calls
    /// [`edited`](Self::edited).
    pub fn raw(&self) -> LLVMModuleRef {
        // SAFETY: the session is alive.
        unsafe { ffi::passdag_module(self.session.raw()) }
    }

    /// The `llvm::ModuleAnalysisManager *`, for C++ code. It is null for a borrowed function.
    pub fn raw_analyses(&self) -> *mut c_void {
        // SAFETY: the session is alive.
        unsafe { ffi::passdag_module_analyses(self.session.raw()) }
    }

    /// The target machine that passes see. It is null if the module names no target.
    pub fn raw_target_machine(&self) -> LLVMTargetMachineRef {
        // SAFETY: the session is alive.
        unsafe { ffi::passdag_target_machine(self.session.raw()) }
    }

    /// Whether any pass or edit has reported a change since the module was read or borrowed.
    pub fn ever_changed(&self) -> bool {
        // SAFETY: the session is alive.
        unsafe { ffi::passdag_ever_changed(self.session.raw()) }
    }

    /// A hash of the whole module; see [`Function::hash`].
    pub fn hash(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        hasher.write_u64(self.interface_hash());
        for function in self.current_functions() {
            hasher.write_u64(function.hash());
        }
        hasher.finish()
    }

    /// A hash of all but the functions' bodies: globals, signatures, attributes and metadata.
    pub fn interface_hash(&self) -> u64 {
        // SAFETY: the session is alive.
        unsafe { ffi::passdag_hash_interface(self.session.raw()) }
    }

    /// Runs LLVM's verifier.
    pub fn verify(&self) -> Result<(), Error> {
        let (valid, message) = ffi::collect(|error| {
            // SAFETY: the session is alive.
            unsafe { ffi::passdag_verify(self.session.raw(), null_mut(), error) }
        });
        valid.then_some(()).ok_or_else(|| Error::new(message))
    }

    /// Verifies a module just parsed, and finds a fault's place in its text.
    pub(crate) fn verify_input(&mut self) -> Result<(), Error> {
        let text = self.unverified_text.take().unwrap_or_default();
        self.verify().map_err(|fault| {
            let place = ffi::passdag_locate_fault(Text::new(&text));
            Error::in_file(&self.name(), &text, place, &format!("invalid IR: {fault}"))
        })
    }

    /// Writes the module. Generating code works on a copy, and leaves the module as it was.
    pub fn write(&self, format: Format, out: &mut dyn Write) -> Result<(), Error> {
        let session = self.session.raw();
        let (written, message) = ffi::collect(|error| {
            // SAFETY: the session is alive.
            ffi::stream(out, |out| unsafe {
                match format {
                    Format::Text => ffi::passdag_print(session, null_mut(), false, out),
                    Format::ExactText => ffi::passdag_print(session, null_mut(), true, out),
                    Format::Bitcode => ffi::passdag_write_bitcode(session, out),
                    Format::Assembly => return ffi::passdag_write_code(session, false, out, error),
                    Format::Object => return ffi::passdag_write_code(session, true, out, error),
                }
                true
            })
        });
        written?.then_some(()).ok_or_else(|| Error::new(message))
    }

    /// What [`write`](Self::write) would write.
    pub fn to_bytes(&self, format: Format) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        self.write(format, &mut bytes).map(|()| bytes)
    }

    /// Drops LLVM's results, and lists the functions anew, after an edit through
    /// [`raw`](Self::raw).
    pub fn edited(&mut self) {
        self.note_change(&mut Deaf);
    }

    pub(crate) fn note_change(&mut self, observer: &mut dyn Observer) {
        observe(Holder::Module(self), observer, |observer| {
            // SAFETY: the session is alive.
            unsafe { ffi::passdag_note_change(self.session.raw(), null_mut(), false, observer) }
        });
        self.list_functions();
    }

    /// Ends a walk of ours over the functions.
    pub(crate) fn end_walk(&mut self, observer: &mut dyn Observer) {
        observe(Holder::Module(self), observer, |observer| {
            // SAFETY: the session is alive.
            unsafe { ffi::passdag_end_walk(self.session.raw(), observer) }
        });
    }

    /// It does not trust the list of functions, since it may be asked in the middle of a pass.
    pub(crate) fn instruction_count(&self) -> u64 {
        let functions = self.current_functions();
        functions.map(|function| function.instruction_count()).sum()
    }

    /// Follows every step that may add or delete functions.
    pub(crate) fn list_functions(&mut self) {
        self.functions = self.current_functions().collect();
    }

    fn current_functions(&self) -> impl Iterator<Item = Function> {
        let next = |&raw: &LLVMValueRef| {
            // SAFETY: `raw` is null or the function that the last call found.
            let next = unsafe { ffi::passdag_next_function(self.session.raw(), raw) };
            (!next.is_null()).then_some(next)
        };
        std::iter::successors(next(&null_mut()), next).map(|raw| {
            // SAFETY: deleting a function takes `&mut Module`, and lists the functions anew.
            unsafe { Function::new(&self.session, raw) }
        })
    }
}

impl fmt::Display for Module {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.to_bytes(Format::Text).map_err(|_| fmt::Error)?;
        formatter.write_str(&String::from_utf8_lossy(&text))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Module({})", self.name())
    }
}
