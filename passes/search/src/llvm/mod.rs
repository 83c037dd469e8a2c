//! The search over LLVM's passes.
//!
//! An order first runs the module's passes, which inline and simplify little. From there on each
//! function is searched alone: a candidate for it costs its own passes and its own code generation.

mod climb;
mod mark;
mod moves;
mod order;
mod remote;
mod trim;
mod worker;

use std::path::Path;
use std::sync::Arc;

use passdag::driver::{Driver, Options};
use passdag::{Element, Result};
use passdag_llvm::Module;

use crate::flags::{Flags, usage};
use crate::job::fingerprint;
use crate::pool::Evaluator;
use crate::process::shell_words;
use crate::session::{Best, Session};
use crate::strategy::{Setup, Strategy};

pub(crate) use remote::WORKER;
pub(crate) use worker::serve;

pub(crate) fn set_up(
    driver: &Driver,
    options: &Options,
    flags: &Flags,
    scratch: &Path,
) -> Result<Setup> {
    let arguments = driver.arguments_of("llvm", options);
    let (mut hashes, mut commands, mut extra) = (Vec::new(), Vec::new(), Vec::new());
    for list in &flags.extra_passes {
        extra.extend(Element::parse(list)?.iter().map(Element::to_string));
    }
    let mut is_marked = true;
    for input in &flags.inputs {
        let mut manager = driver.open(input, options)?;
        let not_llvm = || usage(format!("`{}` is neither LLVM IR nor C", input.display()));
        let module = manager.root::<Module>().ok_or_else(not_llvm)?;
        hashes.push(module.hash());
        is_marked &= module.functions().iter().all(mark::is_for_size);
        manager.plan(format!("function({})", extra.join(",")))?;
        let words = arguments.iter().map(AsRef::as_ref).chain([input.as_path()]);
        commands.push(("-p @", shell_words(words)));
    }
    let compiled = Arc::default();
    let remote = |_| Box::new(remote::Remote::new(scratch, &compiled)) as Box<dyn Evaluator>;
    Ok(Setup {
        strategy: Box::new(climb::Climb::new(
            flags,
            moves::Moves::new(extra),
            is_marked,
        )),
        evaluators: (0..flags.jobs()).map(remote).collect(),
        start: (order::Order::default_oz().job().order(), "default<Oz>"),
        salt: fingerprint(&(hashes, shell_words(&arguments))),
        commands,
    })
}

impl Strategy for climb::Climb {
    fn search(&mut self, session: &mut Session, start: &Best) -> Result<()> {
        self.search(session, start)
    }

    fn trim(&mut self, session: &mut Session) -> Result<()> {
        trim::trim(self, session)
    }
}
