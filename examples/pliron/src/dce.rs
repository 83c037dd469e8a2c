//! The dead-code elimination of `pliron` as a pass.

use passdag::{Context, Deps, Error, Result, Transform, register};
use pliron::irbuild::IRStatus;

use crate::units::Func;

/// `dce`.
pub struct Dce;
register!(transform Dce, "dce", "Removes the operations whose results nothing uses");

impl Transform for Dce {
    type Unit = Func;

    fn declare(&self, deps: &mut Deps) {
        deps.pure();
    }

    fn run(&self, func: &mut Func, _: &mut Context) -> Result<bool> {
        let status = pliron::opts::dce::dce(func.op, func.ctx_mut());
        Ok(status.map_err(|error| Error::new(error.err))? == IRStatus::Changed)
    }
}
