//! An empty module, for planning a pipeline before any input has been read.

use parking_lot::Mutex;

use super::error::Error;
use super::module::Module;
use super::target::{Target, host_triple};

/// The last blank module, which is kept because making its target machine takes milliseconds.
static SPARE: Mutex<Option<Spare>> = Mutex::new(None);

struct Spare {
    /// The target that was asked for, which may name no triple.
    target: Target,
    module: Module,
}

impl Spare {
    fn new(target: &Target) -> Result<Self, Error> {
        let mut complete = target.clone();
        complete.triple.get_or_insert_with(host_triple);
        Ok(Self {
            target: target.clone(),
            module: Module::read(b"", "the target", &complete)?,
        })
    }
}

// SAFETY: the module has no functions and is only ever lent, so nothing else refers to its session
// while it is spare. What is attached to it is `Send`, and an LLVM context may move to another
// thread as a whole.
unsafe impl Send for Spare {}

/// Lends an empty module for `target`, or for this machine if that names no triple.
pub fn with_blank_module<T>(
    target: &Target,
    use_it: impl FnOnce(&Module) -> T,
) -> Result<T, Error> {
    let spare = SPARE.lock().take();
    let spare = match spare.filter(|spare| spare.target == *target) {
        Some(spare) => spare,
        None => Spare::new(target)?,
    };
    let result = use_it(&spare.module);
    *SPARE.lock() = Some(spare);
    Ok(result)
}

/// Drops the spare module, which was made with the options and plugins of that time.
pub(super) fn discard_spare() {
    SPARE.lock().take();
}
