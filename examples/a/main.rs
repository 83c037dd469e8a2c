//! Compiler A has three stages: read the IR's text, `lower`, `emit-c`.

use passdag::driver::{Driver, Family, Input};
use passdag::{Manager, Result};
use passdag_examples::ir::{Function, Module};
use passdag_examples::{hooks, text};

fn main() -> std::process::ExitCode {
    let family = Family::new("ir", &["ir"], |input, _| text::read(&input))
        .writes("c", "emit-c")
        .writes("ir", "")
        .default_form("c")
        .edits(edit)
        .flag(hooks::flag());
    Driver::new("compiler-a")
        .about("Compiles IR text to C")
        .family(family)
        .main()
}

/// Replaces the function `name`, for the service.
fn edit(manager: &mut Manager, name: &str, input: Input) -> Result<()> {
    let new = match <[Function; 1]>::try_from(text::parse(&input)?.functions) {
        Ok([new]) if new.name == name => new,
        _ => return Err(format!("{}: it must define `{name}` and no more", input.name).into()),
    };
    manager.edit(name, |old: &mut Function| *old = new)?;
    // The calls of it, and those in it, must still fit. After an error, the service undoes the edit.
    manager
        .root::<Module>()
        .map_or(Ok(()), passdag::Unit::verify)
}
