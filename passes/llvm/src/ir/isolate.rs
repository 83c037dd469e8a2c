//! Copies parts of a module to other threads as pieces, and takes the results back.
//!
//! `shim/isolate/piece.h` says what a piece is. Its reader trusts it, so only bytes that this build
//! of the shim wrote, for the same inputs, may be given to it. The store's checksums and keys see to
//! that, and no piece comes from outside this crate.

use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use super::ffi::{self, Sink, Text};
use super::locks::GLOBALS;
use super::module::Module;
use super::session::Session;
use super::target::Target;

/// Why some work cannot be done in isolated jobs.
pub type Obstacle = String;

/// What the jobs do.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// A pipeline of function passes.
    Functions,
    /// The inliner's walk.
    CallGraph,
    /// Code generation.
    Code,
}

/// A global, with what only the whole module shows of it.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Facts {
    /// Its instructions. They are not counted for the inliner's walk.
    pub size: usize,
    /// For code: a number that it shares with the globals that must be in the same object.
    pub cluster: usize,
    /// For the inliner's walk: whether it stays though no function uses it.
    pub is_root: bool,
    /// Whether it changes what a pass may do with the C library's function of the same name.
    pub shadows_library: bool,
}

impl Facts {
    /// The cluster of what must be with the lists of constructors.
    pub const DATA: usize = 0;
    /// The cluster of the globals for which no code is generated.
    pub const NOT_EMITTED: usize = usize::MAX;
}

#[repr(C)]
struct SymbolView<'a> {
    header: Text<'a>,
    facts: Facts,
}

type TakeSymbol = extern "C" fn(*mut c_void, &SymbolView<'_>);

#[rustfmt::skip]
unsafe extern "C" {
    fn passdag_isolate(session: *mut ffi::Session, work: Work, reason: Sink) -> *mut c_void;
    fn passdag_free_original(original: *mut c_void);
    fn passdag_original_settings(original: *mut c_void, out: Sink);
    fn passdag_original_describes_types(original: *mut c_void) -> bool;
    fn passdag_original_environment(original: *mut c_void, out: Sink, reason: Sink) -> bool;
    fn passdag_original_symbols(original: *mut c_void, context: *mut c_void, take: TakeSymbol, reason: Sink) -> bool;
    fn passdag_original_bodies(original: *mut c_void, places: *const usize, count: usize, out: Sink, reason: Sink) -> bool;
    fn passdag_original_part(original: *mut c_void, places: *const usize, count: usize, is_data: bool, out: Sink, reason: Sink) -> bool;
    fn passdag_original_accept(original: *mut c_void, pieces: *const Text, count: usize, dead: *const usize, dead_count: usize);
    fn passdag_new_worker(original: *mut c_void, session: &mut *mut ffi::Session) -> *mut c_void;
    fn passdag_free_worker(worker: *mut c_void);
    fn passdag_worker_load(worker: *mut c_void, pieces: *const Text, count: usize, own: *const Text, own_count: usize, shared: *const Text, shared_count: usize);
    fn passdag_worker_save(worker: *mut c_void, out: Sink, reason: Sink) -> bool;
    fn passdag_worker_generate(session: *mut ffi::Session, out: Sink, reason: Sink) -> bool;
    fn passdag_host_command<'a>(session: *mut ffi::Session) -> Text<'a>;
    fn passdag_leave_object_for_host(object: Text);
}

/// A module while jobs work on copies of its parts. A global is known by its place in
/// [`symbols`](Self::symbols).
pub struct Original<'m> {
    module: &'m mut Module,
    work: Work,
    blueprint: Blueprint,
}

/// What a [`Worker`] is made from. It must be dropped before its [`Original`] is.
#[derive(Clone)]
pub struct Blueprint(Arc<NonNull<c_void>>);

// SAFETY: through it, workers only read settings that the original leaves alone.
unsafe impl Send for Blueprint {}
// SAFETY: as above.
unsafe impl Sync for Blueprint {}

impl<'m> Original<'m> {
    /// Prepares `module`, which renames its private variables.
    pub fn new(module: &'m mut Module, work: Work) -> Result<Self, Obstacle> {
        let _globals = GLOBALS.read();
        let valid = module.session.require_valid();
        valid.map_err(|error| error.to_string())?;
        let session = module.session.raw();
        // SAFETY: the session is open, and stays borrowed for as long as the result lives.
        let (raw, reason) =
            ffi::collect(|reason| unsafe { passdag_isolate(session, work, reason) });
        #[expect(
            clippy::arc_with_non_send_sync,
            reason = "`Blueprint` says why it is both"
        )]
        let blueprint = Blueprint(Arc::new(NonNull::new(raw).ok_or(reason)?));
        Ok(Self {
            module,
            work,
            blueprint,
        })
    }

    fn raw(&self) -> *mut c_void {
        self.blueprint.0.as_ptr()
    }

    pub fn blueprint(&self) -> Blueprint {
        self.blueprint.clone()
    }

    /// Those settings of the machine and of the passes that a command line may not show.
    pub fn settings(&self) -> String {
        // SAFETY: the original is alive.
        ffi::collect(|out| unsafe { passdag_original_settings(self.raw(), out) }).1
    }

    /// Whether the module's debug information has more than lines.
    pub fn describes_types(&self) -> bool {
        // SAFETY: the original is alive.
        unsafe { passdag_original_describes_types(self.raw()) }
    }

    /// The piece with the module's target and flags.
    pub fn environment(&self) -> Result<Vec<u8>, Obstacle> {
        // SAFETY: the original is alive.
        written(|out, reason| unsafe { passdag_original_environment(self.raw(), out, reason) })
    }

    /// The header of each global.
    pub fn symbols(&self) -> Result<Vec<(Vec<u8>, Facts)>, Obstacle> {
        extern "C" fn take(all: *mut c_void, view: &SymbolView<'_>) {
            // SAFETY: it is the vector below, which nothing else uses during the call.
            let all = unsafe { &mut *all.cast::<Vec<(Vec<u8>, Facts)>>() };
            all.push((view.header.bytes().into(), view.facts));
        }
        let mut all: Vec<(Vec<u8>, Facts)> = Vec::new();
        let context = (&raw mut all).cast();
        // SAFETY: the original is alive.
        written(|_, reason| unsafe {
            passdag_original_symbols(self.raw(), context, take, reason)
        })?;
        Ok(all)
    }

    /// One piece with the bodies of some defined globals, for passes. No global may be the first of
    /// two such pieces.
    pub fn bodies(&mut self, places: &[usize]) -> Result<Vec<u8>, Obstacle> {
        assert!(!places.is_empty());
        // SAFETY: the original is alive, and the places are those of its globals.
        written(|out, reason| unsafe {
            passdag_original_bodies(self.raw(), places.as_ptr(), places.len(), out, reason)
        })
    }

    /// The same for code generation. The part with the data is asked for last.
    pub fn part(&mut self, places: &[usize], is_data: bool) -> Result<Vec<u8>, Obstacle> {
        // SAFETY: as above.
        written(|out, reason| unsafe {
            passdag_original_part(
                self.raw(),
                places.as_ptr(),
                places.len(),
                is_data,
                out,
                reason,
            )
        })
    }

    /// Reads the pieces that jobs have made into the module, and deletes the `dead` functions.
    pub fn accept<'p>(self, pieces: impl Iterator<Item = &'p [u8]>, dead: &[usize]) {
        assert!(
            Arc::strong_count(&self.blueprint.0) == 1,
            "a job still runs"
        );
        let pieces = texts(pieces);
        if self.work != Work::Code {
            // LLVM's results point into the bodies that are about to go.
            self.module.edited();
        }
        // SAFETY: the original is alive, and no live function uses a dead one.
        unsafe {
            let (start, count) = (pieces.as_ptr(), pieces.len());
            passdag_original_accept(self.raw(), start, count, dead.as_ptr(), dead.len());
        }
        self.module.list_functions();
    }
}

impl Drop for Original<'_> {
    fn drop(&mut self) {
        if Arc::strong_count(&self.blueprint.0) > 1 {
            // A worker is about to read what the module's owner may now free.
            std::process::abort();
        }
        // SAFETY: nothing else has the pointer.
        unsafe { passdag_free_original(self.raw()) }
    }
}

/// One thread's module, which holds one job after another, and its pass objects.
pub struct Worker {
    // The module's session points into the shim's worker, so it comes first and is dropped first.
    module: Module,
    raw: RawWorker,
}

struct RawWorker {
    raw: *mut c_void,
    _blueprint: Blueprint,
}

impl Worker {
    pub fn new(blueprint: Blueprint) -> Self {
        let mut raw = null_mut();
        // SAFETY: the original outlives the blueprint, and the session is new.
        let session = unsafe {
            Session::open(Target::default(), false, || {
                let (_globals, mut session) = (GLOBALS.read(), null_mut());
                raw = passdag_new_worker(blueprint.0.as_ptr(), &mut session);
                session
            })
        };
        Self {
            module: Module::new(session.expect("making a worker cannot fail")),
            raw: RawWorker {
                raw,
                _blueprint: blueprint,
            },
        }
    }

    /// Makes a module of `pieces`, with the headers before the bodies. The job is to work on the
    /// globals named in `own`. `shared` names the functions that have users outside the job.
    pub fn load<'p>(
        &mut self,
        pieces: impl Iterator<Item = &'p [u8]>,
        own: impl Iterator<Item = &'p [u8]>,
        shared: impl Iterator<Item = &'p [u8]>,
    ) -> &mut Module {
        let (pieces, own, shared) = (texts(pieces), texts(own), texts(shared));
        // SAFETY: the worker is alive, and the old module's functions are forgotten at once.
        unsafe {
            passdag_worker_load(
                self.raw.raw,
                pieces.as_ptr(),
                pieces.len(),
                own.as_ptr(),
                own.len(),
                shared.as_ptr(),
                shared.len(),
            );
        }
        self.module.list_functions();
        &mut self.module
    }

    /// What passes have made of the job's functions: pieces, each after its length.
    pub fn save(&mut self) -> Result<Vec<u8>, Obstacle> {
        // SAFETY: the worker is alive.
        written(|out, reason| unsafe { passdag_worker_save(self.raw.raw, out, reason) })
    }
}

impl Drop for RawWorker {
    fn drop(&mut self) {
        // SAFETY: its session has been freed, and nothing else has the pointer.
        unsafe { passdag_free_worker(self.raw) }
    }
}

impl Module {
    /// Generates the code of a [`Worker`]'s module: an object, and perhaps a piece with remarks,
    /// each after its length.
    pub(crate) fn generate_part(&mut self) -> Result<Vec<u8>, Obstacle> {
        let (_globals, session) = (GLOBALS.read(), self.session.raw());
        // SAFETY: the session is open, and the shim refuses one that is no worker's.
        written(|out, reason| unsafe { passdag_worker_generate(session, out, reason) })
    }

    /// For a module that a host has lent, the command line of `clang -cc1` without its input and
    /// its output, in quotes. A linker has an empty one.
    pub(crate) fn host_command(&self) -> Option<Vec<u8>> {
        // SAFETY: the session is open, and the text is copied at once.
        let command = unsafe { passdag_host_command(self.session.raw()) };
        self.session.is_borrowed.then(|| command.bytes().into())
    }
}

/// Has clang write `object` and generate no code, unless a later pass changes the module.
pub fn leave_object_for_host(object: &[u8]) {
    // SAFETY: the bytes are copied.
    unsafe { passdag_leave_object_for_host(Text::new(object)) }
}

fn texts<'p>(all: impl Iterator<Item = &'p [u8]>) -> Vec<Text<'p>> {
    all.map(Text::new).collect()
}

fn written(write: impl FnOnce(Sink<'_>, Sink<'_>) -> bool) -> Result<Vec<u8>, Obstacle> {
    let ((is_whole, bytes), reason) =
        ffi::collect(|reason| ffi::collect_bytes(|out| write(out, reason)));
    is_whole.then_some(bytes).ok_or(reason)
}
