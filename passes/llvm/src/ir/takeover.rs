//! Takes over the whole pipeline of clang, or of a link by lld.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::panic::catch_unwind;
use std::sync::Arc;

use llvm_sys::prelude::LLVMModuleRef;

use super::error::Error;
use super::ffi::{self, Sink, Text};
use super::host::lend;
use super::locks::OptionsInUse;
use super::module::Module;
use super::recipe::Recipe;

/// What runs in place of a host's pass manager.
pub trait Successor {
    /// Runs the job's passes on the host's module, and says whether that succeeded. If it did not,
    /// the host removes its output and exits without a message of its own.
    fn run(job: &Job, module: Module) -> bool;

    /// The host is about to run passes that cannot be taken from it.
    fn decline(work: Declined);
}

/// What a host's pipeline is for.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// One file, from which code is then generated.
    Compile,
    /// One file under `-flto`, which the link optimizes further.
    PreLink,
    /// The whole program, in a link with `-flto=full`.
    Link,
}

/// Passes that stay the host's.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Declined {
    /// Those of one module in a ThinLTO link.
    ThinLink,
    /// Those that prepare the machine code of `-ffat-lto-objects`.
    FatObject,
    /// Those that the host was given as text, as by lld's `--lto-newpm-passes`.
    CustomPipeline,
}

/// One run of a host's pipeline on one module.
pub struct Job {
    takeover: *mut c_void,
    module: LLVMModuleRef,
    /// The host's passes can be handed out only once.
    pub(crate) is_spent: Cell<bool>,
    /// Whether they are to run in isolated jobs.
    pub(crate) is_incremental: Cell<bool>,
}

#[repr(C)]
struct Callbacks {
    run: extern "C" fn(*mut c_void, LLVMModuleRef, *mut c_void, *mut c_void) -> bool,
    decline: extern "C" fn(Declined),
}

#[rustfmt::skip]
unsafe extern "C" {
    fn passdag_take_over(builder: *mut c_void, callbacks: &'static Callbacks);
    fn passdag_offer_host_passes(session: *mut ffi::Session, takeover: *mut c_void);
    fn passdag_host_part_text<'a>(takeover: *mut c_void) -> Text<'a>;
    fn passdag_host_stage(takeover: *mut c_void) -> Stage;
    fn passdag_host_level(takeover: *mut c_void) -> u8;
    fn passdag_host_source<'a>(module: LLVMModuleRef) -> Text<'a>;
    fn passdag_host_device<'a>(takeover: *mut c_void) -> Text<'a>;
    fn passdag_set_host_code_level(takeover: *mut c_void, level: c_int);
    fn passdag_forget_words(takeover: *mut c_void, module: LLVMModuleRef, words: Text);
    fn passdag_tolerate_assembly_errors(module: LLVMModuleRef);
    fn passdag_snapshot_host(module: LLVMModuleRef, out: Sink);
    safe fn passdag_catch_fatal_errors();
    fn passdag_write_ready_object(module: LLVMModuleRef, machine: *mut c_void, kind: c_int, out: *mut c_void) -> bool;
    fn passdag_abandon_host() -> !;
}

/// Has `S` run the pipeline that a host is about to build.
///
/// # Safety
///
/// `builder` is the `llvm::PassBuilder *` that clang or lld gives its plugins.
pub unsafe extern "C" fn join<S: Successor>(builder: *mut c_void) {
    let callbacks = const {
        &Callbacks {
            run: run::<S>,
            decline: decline::<S>,
        }
    };
    // The host reads LLVM's options on threads of its own, for as long as it runs.
    std::mem::forget(OptionsInUse::new());
    // SAFETY: the caller vouches for the builder.
    unsafe { passdag_take_over(builder, callbacks) }
}

/// A plugin's `PreCodeGenCallback`. It writes the object of an [incremental](Job::set_incremental)
/// job, and says whether there was one.
///
/// # Safety
///
/// The arguments are those that clang gives that callback.
pub unsafe extern "C" fn before_code_generation(
    module: LLVMModuleRef,
    machine: *mut c_void,
    kind: c_int,
    out: *mut c_void,
) -> bool {
    // SAFETY: the caller vouches for the arguments.
    unsafe { passdag_write_ready_object(module, machine, kind, out) }
}

extern "C" fn run<S: Successor>(
    takeover: *mut c_void,
    raw: LLVMModuleRef,
    analyses: *mut c_void,
    builder: *mut c_void,
) -> bool {
    // SAFETY: the shim passes what the host's pass was given, and `lend` ends the loan.
    let module = unsafe { Module::borrow(raw, analyses, builder) };
    // SAFETY: the takeover outlives the pass that is running, and so the session.
    unsafe { passdag_offer_host_passes(module.session.raw(), takeover) };
    let job = Job {
        takeover,
        module: raw,
        is_spent: Cell::new(false),
        is_incremental: Cell::new(false),
    };
    lend(module, |module| Ok(S::run(&job, module))).unwrap_or_else(|message| {
        eprintln!("error: {message}");
        false
    })
}

extern "C" fn decline<S: Successor>(work: Declined) {
    catch_unwind(|| S::decline(work)).ok();
}

// A `Job` is only ever lent to `Successor::run`, during which both of its pointers are valid.
impl Job {
    /// What the pipeline is for.
    pub fn stage(&self) -> Stage {
        // SAFETY: the takeover is alive.
        unsafe { passdag_host_stage(self.takeover) }
    }

    /// The host's level of optimization, such as `O2` or `Oz`.
    pub fn level(&self) -> String {
        // SAFETY: the takeover is alive.
        let level = unsafe { passdag_host_level(self.takeover) };
        format!("O{}", char::from(level))
    }

    /// The source file, as the command named it.
    pub fn source(&self) -> Vec<u8> {
        // SAFETY: the module is alive, and the name is copied at once.
        unsafe { passdag_host_source(self.module) }.bytes().to_vec()
    }

    /// The GPU that the job compiles for, or nothing.
    pub fn device(&self) -> String {
        // SAFETY: the takeover is alive, and the name is copied at once.
        let name = unsafe { passdag_host_device(self.takeover) };
        name.string().into_owned()
    }

    /// Sets how hard the host's code generation optimizes, from 0 to 3.
    pub fn set_codegen_level(&self, level: u8) {
        // SAFETY: the takeover is alive.
        unsafe { passdag_set_host_code_level(self.takeover, level.min(3).into()) }
    }

    /// Takes `words` out of the command lines that flags such as `-frecord-command-line` put into
    /// the object.
    pub fn forget_words(&self, words: &[u8]) {
        // SAFETY: both are alive, and no analysis reads that metadata.
        unsafe { passdag_forget_words(self.takeover, self.module, Text::new(words)) }
    }

    /// Lets the host write bitcode even if the module's file-level assembly needs a feature of the
    /// target. LLVM reads that assembly with no features on, only to list its symbols.
    pub fn tolerate_assembly_errors(&self) {
        // SAFETY: the module is alive.
        unsafe { passdag_tolerate_assembly_errors(self.module) }
    }

    /// The module as bitcode. Unlike [`Module::write`], this never reports an error to the host.
    pub fn snapshot(&self) -> Vec<u8> {
        // SAFETY: the module is alive.
        ffi::collect_bytes(|out| unsafe { passdag_snapshot_host(self.module, out) }).1
    }

    /// Turns a fatal error of LLVM during this job into an abort, which a handler of crashes can
    /// blame on its pass. Otherwise the host ends the process at once.
    pub fn catch_fatal_errors(&self) {
        passdag_catch_fatal_errors();
    }

    /// Ends the host as a failed [`Successor::run`] does, from a handler of a crash.
    ///
    /// # Safety
    ///
    /// clang jumps out of the calling frames, whose values are never dropped, and then exits. No
    /// other thread may be using what they own.
    pub unsafe fn abandon() -> ! {
        // SAFETY: the caller vouches for its frames.
        unsafe { passdag_abandon_host() }
    }

    /// A part of the host's passes, by its name in `shim/takeover.cpp`, and its text for `opt`.
    pub(crate) fn part(&self, module: &Module, name: &str) -> Result<(Arc<Recipe>, String), Error> {
        let recipe = Recipe::expand(module, &format!("module(host {name})"))?;
        // SAFETY: the takeover is alive, and the text is copied at once.
        let text = unsafe { passdag_host_part_text(self.takeover) };
        Ok((recipe, text.string().into_owned()))
    }
}
