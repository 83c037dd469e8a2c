//! A careless caller cannot make the vectorizer touch memory that it should not.

use passdag::{Context, Deps, Manager, Result, Transform, register};
use passdag_llvm::host::Guest;
use passdag_llvm::sys::core::{
    LLVMGetFirstBasicBlock, LLVMGetLastInstruction, LLVMGetPreviousInstruction,
    LLVMInstructionEraseFromParent,
};
use passdag_llvm::{Module, Target};
use passdag_vectorize::Plugin;

#[test]
fn a_made_up_function_is_not_read() {
    assert!(Plugin::wants("vec-emit", std::ptr::dangling_mut()));
}

fn module(body: &str) -> Module {
    let text = format!("define void @f(ptr %p) {{\n{body}\nret void\n}}");
    Module::read(text.as_bytes(), "f.ll", &Target::default()).unwrap()
}

struct FalseClaim;
register!(transform FalseClaim, "false-claim", "Erases the last store, and says that nothing changed");

impl Transform for FalseClaim {
    type Unit = Module;

    fn declare(&self, deps: &mut Deps) {
        deps.preserves_all();
    }

    fn run(&self, unit: &mut Module, _: &mut Context) -> Result<bool> {
        // SAFETY: the function is one block, and nothing uses the store before its `ret`.
        unsafe {
            let end = LLVMGetLastInstruction(LLVMGetFirstBasicBlock(unit.functions()[0].raw()));
            LLVMInstructionEraseFromParent(LLVMGetPreviousInstruction(end));
        }
        Ok(false)
    }
}

#[test]
fn stale_runs_are_refused() {
    let body = "%a = load double, ptr %p\n%b = fmul double %a, %a\nstore double %b, ptr %p";
    let outcome =
        Manager::new(module(body)).run("function(vec-runs),false-claim,function(vec-emit)");
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains("has changed since `vec-runs`"), "{error}");
}
