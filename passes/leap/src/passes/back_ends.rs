//! The passes that write a method out. Each sends its text to the manager's sink.

use passdag::{Context, Deps, Result, Transform, register};

use super::flow::{Buffers, ControlTree, Optimize};
use crate::backend::native::{Analysed, check_prefix};
use crate::backend::{c, dot, fortran, python};
use crate::ir::Method;

struct Name {
    name: String,
}
register!(transform Name, "leap-name", "With `is=NAME`, names the generated class, module or prefix",
    new: |params| Ok(Name { name: params.value("is")?.ok_or("write it as `leap-name<is=NAME>`")? }));

impl Transform for Name {
    type Unit = Method;

    fn declare(&self, deps: &mut Deps) {
        // Only the back ends read the name.
        deps.required().preserves_all();
    }

    fn run(&self, method: &mut Method, _: &mut Context) -> Result<bool> {
        Ok(method.name.replace(self.name.as_str().into()).as_deref() != Some(&self.name))
    }
}

struct Python;
register!(transform Python, "leap-python", "Writes the method as a Python class");

impl Transform for Python {
    type Unit = Method;

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<Optimize>()
            .needs::<ControlTree>()
            .required()
            .preserves_all();
    }

    fn run(&self, method: &mut Method, cx: &mut Context) -> Result<bool> {
        let name = method.name.as_deref().unwrap_or("Method");
        python::check_class_name(name)?;
        let trees = method
            .phases
            .iter()
            .map(|phase| cx.query::<ControlTree>(phase).copied());
        cx.emit(python::python(
            method,
            &trees.collect::<Result<Vec<_>>>()?,
            name,
        ));
        Ok(false)
    }
}

/// A back end for a compiled language, given by the function that writes it.
macro_rules! native {
    ($pass:ident, $name:literal, $description:literal, $write:path) => {
        struct $pass;
        register!(transform $pass, $name, $description);

        impl Transform for $pass {
            type Unit = Method;

            fn declare(&self, deps: &mut Deps) {
                deps.needs::<Buffers>().needs::<ControlTree>().required().preserves_all();
            }

            fn run(&self, method: &mut Method, cx: &mut Context) -> Result<bool> {
                let prefix = method.name.as_deref().unwrap_or("method");
                check_prefix(prefix)?;
                cx.emit($write(method, prefix, cx)?);
                Ok(false)
            }
        }
    };
}
native!(C, "leap-c", "Writes the method as C99", write_c);
native!(
    Fortran,
    "leap-fortran",
    "Writes the method as a Fortran 2008 module",
    write_fortran
);

fn write_c(method: &Method, prefix: &str, cx: &Context) -> Result<String> {
    Ok(c::c(method, &analysed(method, cx)?, prefix))
}

fn write_fortran(method: &Method, prefix: &str, cx: &Context) -> Result<String> {
    fortran::check_module_name(prefix)?;
    let code = fortran::fortran(method, &analysed(method, cx)?, prefix);
    if let Some(warning) = fortran::overlong_statement(&code) {
        cx.warn(warning);
    }
    Ok(code)
}

fn analysed<'c>(method: &Method, cx: &'c Context) -> Result<Vec<Analysed<'c>>> {
    let each = |phase| {
        Ok(Analysed {
            tree: *cx.query::<ControlTree>(phase)?,
            buffers: cx.query::<Buffers>(phase)?,
        })
    };
    method.phases.iter().map(each).collect()
}

struct Dot;
register!(transform Dot, "leap-dot", "Draws each phase as it is now, a DAG or a CFG, for Graphviz");

impl Transform for Dot {
    type Unit = Method;

    fn declare(&self, deps: &mut Deps) {
        deps.required().preserves_all();
    }

    fn run(&self, method: &mut Method, cx: &mut Context) -> Result<bool> {
        cx.emit(dot::dot(method));
        Ok(false)
    }
}
