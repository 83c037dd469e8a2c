//! `search-capture` hands the search the module at the point where an order would start.
//!
//! The search runs the user's command once with this as its only pass. The folder comes from the
//! environment and not from a parameter, so that no file of passes can choose where to write.

use passdag::{Context, Result, Transform, register};
use passdag_llvm::sys::core;
use passdag_llvm::{Format, Module};

/// The variable that names the folder.
pub(in crate::llvm) const FOLDER: &str = "PASSDAG_SEARCH_CAPTURE";
/// How the name of a link's file ends. lld calls the merged module `ld-temp.o`.
pub(in crate::llvm) const LINK_SUFFIX: &str = "link.bc";

struct Capture;
register!(transform Capture, "search-capture", "Used by `search` to get the modules of a command");

impl Transform for Capture {
    type Unit = Module;

    fn run(&self, module: &mut Module, _: &mut Context) -> Result<bool> {
        let folder = std::env::var_os(FOLDER).ok_or("only `search` can use this pass")?;
        let folder = std::path::Path::new(&folder);
        // No order changes file-level assembly, and only clang knows the features that it needs.
        // SAFETY: The module is alive, and the text is empty.
        unsafe { core::LLVMSetModuleInlineAsm2(module.raw(), c"".as_ptr(), 0) };
        // A command's jobs run one after the other.
        let number = folder.read_dir()?.count();
        let suffix = if module.name() == "ld-temp.o" {
            LINK_SUFFIX
        } else {
            "bc"
        };
        let bitcode = module.to_bytes(Format::Bitcode)?;
        std::fs::write(folder.join(format!("{number:06}.{suffix}")), bitcode)?;
        Ok(true)
    }
}
