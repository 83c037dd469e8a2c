//! Time-stepper DAGs as a family of the driver.

use passdag::driver::{Family, Input, Options};
use passdag::{Error, Manager, Result};
use passdag_leap::{Method, Phase};

pub(crate) fn family() -> Family {
    Family::new("stepper", &["json"], read)
        .writes("c", "leap-c")
        .writes("py", "leap-python")
        .writes("f90", "leap-fortran")
        .writes("dot", "leap-dot")
        .writes("txt", "")
        .edits(edit)
}

fn read(input: Input, _: &Options) -> Result<Method> {
    Method::read(input.text()?)
        .map_err(|error| Error::new(format!("{}: {}", input.name, error.message())))
}

fn edit(manager: &mut Manager, name: &str, input: Input) -> Result<()> {
    let method = manager.root::<Method>().ok_or("the IR is no method")?;
    let new = method.read_phase(name, input.text()?)?;
    manager.edit(name, |old: &mut Phase| *old = new)
}
