//! Lets a pass try a change to a function, compare the machine code with and without it, and undo it.
//!
//! The raw functions are as unsafe as those of [`query`](crate::query), and take the same `analyses`.

use std::ffi::{c_char, c_void};

use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};

use super::ffi::{self, Text};
use super::function::Function;

/// An instruction of the target, as the scheduling model of one processor sees it.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct MachineInstruction {
    /// Its block of the IR, twice; or the two ends of the edge that it lies on. Either may be null.
    pub blocks: [LLVMBasicBlockRef; 2],
    /// The value of the IR, or a token for the stack slot, that its access starts from; or null.
    pub base: *const c_void,
    /// How many bytes past the base its access starts.
    pub offset: i64,
    /// How many bytes it accesses, or 0 if that is not known.
    pub size: u32,
    /// The number of its block of machine code.
    pub block_number: u32,
    /// How many micro-operations it issues.
    pub micro_ops: u32,
    /// How many micro-operations the processor issues in a cycle.
    pub issue_width: u32,
    /// The cycles until its result is ready.
    pub latency: u32,
    /// The part of that latency which passes before it needs its operands in registers.
    pub load_latency: u32,
    /// The registers that it reads, then zeros.
    pub reads: [u32; 8],
    /// The registers that it writes, then zeros.
    pub writes: [u32; 4],
    /// The processor's resources that it uses, such as groups of ports, then zeros.
    pub resources: [u16; 16],
    /// For each of those, the hundredths of a cycle for which it occupies the whole resource.
    pub occupancy: [u16; 16],
    /// It may read memory.
    pub loads: bool,
    /// It may write memory.
    pub stores: bool,
    /// It only copies a register.
    pub is_move: bool,
    /// It calls a function.
    pub is_call: bool,
}

#[repr(C)]
struct Listing {
    listings: *mut c_void,
    add: extern "C" fn(*mut c_void, usize, &MachineInstruction),
}

unsafe extern "C" {
    /// The most trips of a loop: 0 if only its start knows them, and -1 if nothing does.
    pub fn passdag_most_trips(analyses: *mut c_void, header: LLVMBasicBlockRef) -> i64;
    /// Says whether the trips of an innermost loop are independent enough to run side by side. If
    /// that takes tests, `fallback` becomes the header of the copy that runs when they fail.
    pub fn passdag_version_loop(
        analyses: *mut c_void,
        header: LLVMBasicBlockRef,
        most_tests: u32,
        fallback: &mut LLVMBasicBlockRef,
    ) -> bool;
    /// Unrolls a loop by `count`, with a second loop for the trips that remain, and says whether it
    /// could. LLVM's passes will neither vectorize nor unroll either. The first gets `property`.
    pub fn passdag_unroll_loop(
        analyses: *mut c_void,
        header: LLVMBasicBlockRef,
        count: u32,
        property: *const c_char,
    ) -> bool;
    /// Whether a constant holds the block's address.
    pub fn passdag_is_address_taken(block: LLVMBasicBlockRef) -> bool;
    /// Inlines a direct call, if the callee is compiled like the caller, and says whether it did.
    pub fn passdag_inline_call(call: LLVMValueRef) -> bool;

    fn passdag_push_checkpoint(session: *mut ffi::Session, function: LLVMValueRef, hash: u64);
    fn passdag_first_checkpoint(
        session: *mut ffi::Session,
        function: LLVMValueRef,
        hash: &mut u64,
    ) -> bool;
    fn passdag_clear_checkpoints(session: *mut ffi::Session, function: LLVMValueRef);
    fn passdag_roll_back(session: *mut ffi::Session, function: LLVMValueRef) -> bool;
    fn passdag_optimize_copy(
        session: *mut ffi::Session,
        function: LLVMValueRef,
        of_checkpoint: bool,
    ) -> *mut c_void;
    fn passdag_copy_function(copy: *mut c_void) -> LLVMValueRef;
    fn passdag_free_copy(copy: *mut c_void);
    fn passdag_generate_copy(
        session: *mut ffi::Session,
        function: LLVMValueRef,
        copy: *mut c_void,
        processors: *const Text<'_>,
        count: usize,
        out: Listing,
    );
    fn passdag_has_feature(
        session: *mut ffi::Session,
        function: LLVMValueRef,
        name: Text<'_>,
    ) -> bool;
    fn passdag_enabled_vectorizers(session: *mut ffi::Session) -> u32;
}

/// Saves the function's body. LLVM's cache holds it until [`clear_checkpoints`].
///
/// # Safety
///
/// Nothing takes the address of one of its blocks. Until its checkpoints are cleared, no pass changes
/// the rest of the module, since the saved body would not follow such a change.
pub unsafe fn push_checkpoint(function: &Function) {
    // SAFETY: the session and the function are alive, and the caller vouches for the rest.
    unsafe { passdag_push_checkpoint(function.session().raw(), function.raw(), function.hash()) }
}

/// The [hash](Function::hash) that the function had at its first checkpoint, if it has any.
pub fn first_checkpoint(function: &Function) -> Option<u64> {
    let mut hash = 0;
    // SAFETY: the session and the function are alive.
    unsafe { passdag_first_checkpoint(function.session().raw(), function.raw(), &mut hash) }
        .then_some(hash)
}

/// Forgets the function's checkpoints.
pub fn clear_checkpoints(function: &Function) {
    // SAFETY: the session and the function are alive.
    unsafe { passdag_clear_checkpoints(function.session().raw(), function.raw()) }
}

/// Gives the function the body and the attributes of its first checkpoint, and says whether it could.
pub fn roll_back(function: &mut Function) -> bool {
    // LLVM's results point into the blocks that are about to go.
    function.edited(false);
    // SAFETY: the session and the function are alive, and `push_checkpoint` has its conditions.
    unsafe { passdag_roll_back(function.session().raw(), function.raw()) }
}

/// Whether the function is compiled for a processor with this feature, such as `avx2`.
pub fn has_feature(function: &Function, name: &str) -> bool {
    // SAFETY: the session and the function are alive.
    unsafe { passdag_has_feature(function.session().raw(), function.raw(), Text::new(name)) }
}

/// Whether the host that lent the function has its loop vectorizer on, and whether its SLP vectorizer.
pub fn host_vectorizers(function: &Function) -> (bool, bool) {
    // SAFETY: the session is alive.
    let bits = unsafe { passdag_enabled_vectorizers(function.session().raw()) };
    (bits & 1 != 0, bits & 2 != 0)
}

/// A function in a module of its own, after LLVM's vectorizers and the other late passes of `-O3`.
#[derive(Debug)]
pub struct OptimizedCopy<'f> {
    function: &'f Function,
    raw: *mut c_void,
}

impl<'f> OptimizedCopy<'f> {
    /// Copies the function as it is, or as it was at its last checkpoint. There is no copy if the
    /// module has no target that can generate code.
    ///
    /// # Safety
    ///
    /// Nothing takes the address of one of the function's blocks.
    pub unsafe fn new(function: &'f Function, of_checkpoint: bool) -> Option<Self> {
        // SAFETY: the session and the function are alive, and the caller vouches for the rest.
        let raw = unsafe {
            passdag_optimize_copy(function.session().raw(), function.raw(), of_checkpoint)
        };
        (!raw.is_null()).then(|| Self { function, raw })
    }

    /// The copy, for LLVM's C API.
    pub fn raw(&self) -> LLVMValueRef {
        // SAFETY: the copy is alive.
        unsafe { passdag_copy_function(self.raw) }
    }

    /// Generates code, and lists it as each of these processors would run it. This changes the copy's
    /// IR, and the listings refer to the changed IR.
    pub fn machine_code(&mut self, processors: &[&str]) -> Vec<Vec<MachineInstruction>> {
        extern "C" fn add(listings: *mut c_void, at: usize, next: &MachineInstruction) {
            // SAFETY: the shim hands back the pointer to the listings below, which nothing else uses meanwhile.
            let listings = unsafe { &mut *listings.cast::<Vec<Vec<MachineInstruction>>>() };
            listings[at].push(*next);
        }
        let names: Vec<Text<'_>> = processors.iter().map(Text::new).collect();
        let mut listings: Vec<Vec<MachineInstruction>> = vec![Vec::new(); names.len()];
        let (session, function) = (self.function.session().raw(), self.function.raw());
        let out = Listing {
            listings: (&raw mut listings).cast(),
            add,
        };
        // SAFETY: the session, the function and its copy are alive.
        unsafe {
            passdag_generate_copy(
                session,
                function,
                self.raw,
                names.as_ptr(),
                names.len(),
                out,
            )
        };
        listings
    }
}

impl Drop for OptimizedCopy<'_> {
    fn drop(&mut self) {
        // This panics if a host has taken its module back, and with it the context of the copy.
        self.function.session().raw();
        // SAFETY: this is the copy's only owner, and its context is alive.
        unsafe { passdag_free_copy(self.raw) }
    }
}
