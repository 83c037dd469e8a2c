//! The tutorial's pass: it greets each function, and changes nothing.

use passdag::{Context, Result, Transform, register};

use crate::ir::Function;

/// `helloworld`. LLVM's pass of that name is `llvm-helloworld`.
pub struct HelloWorld;
register!(transform HelloWorld, "helloworld", "Prints Hello, World! and the name of each function");

impl Transform for HelloWorld {
    type Unit = Function;

    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<bool> {
        cx.print(format!("Hello, World! from {}\n", function.name()));
        Ok(false)
    }
}
