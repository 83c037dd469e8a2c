//! Saves a function before the stages change it, so that `vec-select` can take the changes back.

use passdag::{Context, Deps, Result, Transform, register};
use passdag_llvm::{Function, trial};

use crate::ir::{Body, push_checkpoint};

/// What `vec-try` shares with its stages. A checkpoint is valid only while no other function changes,
/// so none is made or used without this.
pub struct Trial;

/// Whether the function's changes can be taken back.
pub fn is_on_trial(function: &Function, cx: &Context) -> bool {
    cx.shared::<Trial>().is_ok() && trial::first_checkpoint(function).is_some()
}

pub struct Checkpoint;
register!(transform Checkpoint, "vec-checkpoint", "Saves a function for `vec-select`, as part of `vec-try`");

impl Transform for Checkpoint {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        deps.uses_foreign().required();
    }

    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<bool> {
        cx.shared::<Trial>()
            .map_err(|_| "`vec-checkpoint` runs only as part of `vec-try`")?;
        trial::clear_checkpoints(function);
        if !Body::of(function).has_attribute("optnone") {
            push_checkpoint(function);
        }
        Ok(false)
    }
}
