//! The dialect `toy`: arithmetic, printing and counted loops. Modules, functions and constants are
//! those of pliron's own dialect, `builtin`.
#![allow(
    missing_docs,
    reason = "pliron's macros make public items without docs"
)]

use pliron::builtin::attributes::IntegerAttr;
use pliron::builtin::op_interfaces::{
    IsTerminatorInterface, NOpdsInterface, NResultsInterface, NoTerminatorInterface,
    OneRegionInterface, OneResultInterface, SingleBlockRegionInterface,
};
use pliron::builtin::ops::ConstantOp;
use pliron::context::{Context, Ptr};
use pliron::derive::{op_interface_impl, pliron_op};
use pliron::linked_list::ContainsLinkedList;
use pliron::operation::Operation;
use pliron::opts::dce::SideEffects;
use pliron::utils::apint::APInt;

/// A sum, which wraps round.
#[pliron_op(
    name = "toy.add",
    format = "$0 `, ` $1 ` : ` type($0)",
    interfaces = [NOpdsInterface<2>, OneResultInterface],
    verifier = "succ"
)]
pub struct AddOp;

/// A product, which wraps round.
#[pliron_op(
    name = "toy.mul",
    format = "$0 `, ` $1 ` : ` type($0)",
    interfaces = [NOpdsInterface<2>, OneResultInterface],
    verifier = "succ"
)]
pub struct MulOp;

/// Prints its operand.
#[pliron_op(
    name = "toy.print",
    format = "$0",
    interfaces = [NOpdsInterface<1>, NResultsInterface<0>],
    verifier = "succ"
)]
pub struct PrintOp;

/// Runs its block as many times as its operand says. The block's argument counts from 0.
#[pliron_op(
    name = "toy.repeat",
    format = "$0 ` ` region($0)",
    interfaces = [
        NOpdsInterface<1>,
        NResultsInterface<0>,
        OneRegionInterface,
        SingleBlockRegionInterface,
        NoTerminatorInterface
    ],
    verifier = "succ"
)]
pub struct RepeatOp;

/// Ends a function.
#[pliron_op(
    name = "toy.return",
    format = "",
    interfaces = [NOpdsInterface<0>, NResultsInterface<0>, IsTerminatorInterface],
    verifier = "succ"
)]
pub struct ReturnOp;

#[op_interface_impl]
impl SideEffects for AddOp {
    fn has_side_effects(&self, _: &Context) -> bool {
        false
    }
}

#[op_interface_impl]
impl SideEffects for MulOp {
    fn has_side_effects(&self, _: &Context) -> bool {
        false
    }
}

/// What `op` computes from its two operands, if it is arithmetic.
pub fn arithmetic(op: Ptr<Operation>, ctx: &Context) -> Option<fn(&APInt, &APInt) -> APInt> {
    match op {
        _ if Operation::is_op::<AddOp>(op, ctx) => Some(APInt::add),
        _ if Operation::is_op::<MulOp>(op, ctx) => Some(APInt::mul),
        _ => None,
    }
}

/// The value of `op`, if it is an integer constant.
pub fn constant(op: Ptr<Operation>, ctx: &Context) -> Option<IntegerAttr> {
    let op = Operation::get_op::<ConstantOp>(op, ctx)?;
    let value = op.get_attr_builtin_constant_value(ctx)?;
    value.downcast_ref().cloned()
}

/// The operations directly in the regions of `op`.
pub fn inside(op: Ptr<Operation>, ctx: &Context) -> Vec<Ptr<Operation>> {
    let regions = Vec::from_iter(op.deref(ctx).regions());
    let blocks =
        (regions.into_iter()).flat_map(|region| Vec::from_iter(region.deref(ctx).iter(ctx)));
    blocks
        .flat_map(|block| Vec::from_iter(block.deref(ctx).iter(ctx)))
        .collect()
}

/// The operations in `op` at any depth, each before those that it holds.
pub fn descendants(op: Ptr<Operation>, ctx: &Context) -> Vec<Ptr<Operation>> {
    let with_own = |inner| [inner].into_iter().chain(descendants(inner, ctx));
    inside(op, ctx).into_iter().flat_map(with_own).collect()
}
