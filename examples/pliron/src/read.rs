//! Reads pliron's text, and refuses what the passes could not handle.

use passdag::driver::Input;
use passdag::{Diagnostic, Error, Result, Span};
use pliron::builtin::ops::{FuncOp, ModuleOp};
use pliron::builtin::types::{IntegerType, Signedness};
use pliron::combine::{Parser, eof};
use pliron::context::{Context, Ptr};
use pliron::irfmt::parsers::spaced;
use pliron::linked_list::ContainsLinkedList;
use pliron::location::Location;
use pliron::operation::{Operation, verify_operation};
use pliron::parsable::parse_from_str;
use pliron::r#type::{TypeHandle, Typed};

use crate::dialect::{RepeatOp, descendants};
use crate::units::{Ir, Module};

/// pliron's parser and printer recurse for each bracket.
const MAX_DEPTH: usize = 32;

/// Reads and verifies a module.
pub fn module(input: &Input) -> Result<Module> {
    let text = input.text()?;
    if depth(text) > MAX_DEPTH {
        let name = &input.name;
        return Err(format!("{name}: it nests deeper than the limit of {MAX_DEPTH}").into());
    }
    // pliron's parser panics at such a letter.
    for (index, line) in text.lines().enumerate() {
        let is_foreign = |c: char| c.is_alphanumeric() && !c.is_ascii();
        if let Some(column) = line.chars().position(is_foreign) {
            let place = Span::at(&input.name, index + 1, column + 1);
            return Err(Diagnostic::error("a name must be in ASCII")
                .at(place)
                .into());
        }
    }
    let (ctx, file) = (Context::new(), input.name.clone());
    let mut ir = Box::new(Ir { ctx, file });
    let parsed = parse_from_str(
        spaced(Operation::top_level_parser()).skip(eof()),
        &mut ir.ctx,
        text,
    );
    let verified = parsed.and_then(|op| verify_operation(op, &ir.ctx).map(|()| op));
    let root = verified.map_err(|error| wrong(&ir, &error.loc, error.err.to_string()))?;

    let integer = IntegerType::get(&ir.ctx, 64, Signedness::Signed).into();
    for op in [root].into_iter().chain(descendants(root, &ir.ctx)) {
        if let Some(rule) = broken_rule(op, integer, &ir.ctx) {
            return Err(wrong(&ir, op.deref(&ir.ctx).loc(), rule.into()));
        }
    }
    Ok(Module::new(root, ir))
}

fn wrong(ir: &Ir, location: &Location, text: String) -> Error {
    Diagnostic::error(text).at(ir.span(location)).into()
}

/// How deeply brackets nest. The `>` of an arrow closes none.
fn depth(text: &str) -> usize {
    let text = text.replace("->", "");
    let depths = text.chars().scan(0_usize, |depth, c| {
        *depth =
            (*depth + usize::from("({[<".contains(c))).saturating_sub(")}]>".contains(c).into());
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

/// The rule of this compiler, beyond pliron's own, that `op` breaks.
fn broken_rule(op: Ptr<Operation>, integer: TypeHandle, ctx: &Context) -> Option<&'static str> {
    let is_module = |op| Operation::is_op::<ModuleOp>(op, ctx);
    let is_symbol = is_module(op) || Operation::is_op::<FuncOp>(op, ctx);
    let this = op.deref(ctx);
    match this.get_parent_op(ctx) {
        None if !is_module(op) => return Some("the outermost operation must be a module"),
        Some(parent) if is_module(parent) != is_symbol => {
            return Some("a module holds only modules and functions, and nothing else holds them");
        }
        _ => {}
    }
    let mut values = Vec::from_iter(this.results());
    for region in this.regions() {
        let [block] = Vec::from_iter(region.deref(ctx).iter(ctx))[..] else {
            return Some("a region must have one block");
        };
        if block.deref(ctx).get_num_arguments()
            != usize::from(Operation::is_op::<RepeatOp>(op, ctx))
        {
            return Some("the block of a loop has one argument, and any other block has none");
        }
        values.extend(block.deref(ctx).arguments());
    }
    let is_other = values.iter().any(|value| value.get_type(ctx) != integer);
    is_other.then_some("every value must be a `builtin.integer si64`")
}
