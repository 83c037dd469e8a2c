//! The passes that [emit](passdag::Context::emit) a module. Each verifies it first, as `opt` does.

use passdag::{Cache, Context, Deps, Result, Transform, register};

use crate::incremental;
use crate::ir::IrUnit;
use crate::ir::{Format, Module};
use crate::output::Output;
use crate::relay::forward_warnings;

macro_rules! writer {
    ($pass:ident, $format:ident, $name:literal, $description:literal) => {
        struct $pass;
        register!(transform $pass, $name, $description);

        impl Transform for $pass {
            type Unit = Module;

            fn declare(&self, deps: &mut Deps) {
                deps.required().preserves_all();
            }

            fn run(&self, module: &mut Module, cx: &mut Context) -> Result<bool> {
                write(module, Format::$format, cx).map(|()| false)
            }
        }
    };
}

writer!(WriteText, Text, "write-text", "Writes LLVM IR as text");
writer!(
    WriteBitcode,
    Bitcode,
    "write-bitcode",
    "Writes LLVM IR as bitcode"
);
writer!(
    WriteAssembly,
    Assembly,
    "write-assembly",
    "Generates assembly"
);
writer!(
    WriteObject,
    Object,
    "write-object",
    "Generates an object file"
);

fn write(module: &mut Module, format: Format, cx: &Context) -> Result<()> {
    module.verify().map_err(|fault| {
        format!("an earlier pass left invalid IR, and --verify-after all finds which: {fault}")
    })?;
    let target = module.target();
    if (target.function_sections || target.data_sections)
        && matches!(format, Format::Text | Format::Bitcode)
    {
        cx.warn("--function-sections and --data-sections have no effect on IR; write an object or assembly");
    }
    if module.has_unused_profile() {
        cx.warn("the flags for profiles had no effect, since only a pipeline such as default<O2> reads them");
    }
    if format == Format::Object
        && cx.shared::<Cache>().is_ok()
        && let Some(object) = incremental::object(module, cx)
    {
        forward_warnings(IrUnit::Module(module), cx);
        cx.emit(object);
        return Ok(());
    }
    let bytes = match cx.shared::<Output>() {
        Ok(output) => output.product(module, format, cx),
        Err(_) => module.to_bytes(format).map_err(Into::into),
    };
    forward_warnings(IrUnit::Module(module), cx);
    cx.emit(bytes?);
    Ok(())
}
