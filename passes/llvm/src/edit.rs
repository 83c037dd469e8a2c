//! Edits of a module that a manager holds.

use passdag::{Edit, Manager, Result, Unit};

use crate::Module;

/// Replaces one function of the manager's module, as [`Module::replace_function`] does.
///
/// The other functions keep their results and their idle records, unless the function's type,
/// attributes or linkage have changed.
pub fn edit_function(manager: &mut Manager, name: &str, text: &str, source: &str) -> Result<()> {
    let root = manager.root::<Module>().ok_or("the IR is no LLVM module")?;
    let module_name = Unit::name(root).into_owned();
    manager.edit_children(&module_name, |module: &mut Module, edit: &mut Edit| {
        let looks_new = module.replace_function(name, text, source)?;
        let functions = module.functions().iter();
        let affected = functions.filter(|function| looks_new || function.name() == name);
        affected.for_each(|function| edit.touched(function));
        Ok(())
    })?
}
