//! A generated program, and the analyses of it that both managers run.

use std::sync::atomic::{AtomicBool, Ordering};

use fastrand::Rng;

/// How many functions call each other freely, as those of one source file do.
const FILE: u32 = 100;
/// How many functions at the start are a library that all others call.
const LIBRARY: u32 = 1000;
const INSTRUCTIONS: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Instruction {
    /// It combines the values of two earlier instructions.
    Compute(u32, u32),
    Call(u32),
    /// It has the effect with this bit.
    Effect(u8),
}

pub type Body = Vec<Instruction>;

/// The bodies of `count` functions. One call in fifty leads back, which makes cycles.
pub fn generate(count: u32) -> Vec<Body> {
    let mut rng = Rng::with_seed(1);
    (0..count).map(|index| body(index, &mut rng)).collect()
}

/// A function outside the library, with a new body for it.
pub fn edit(count: u32, rng: &mut Rng) -> (u32, Body) {
    let index = rng.u32(LIBRARY..count);
    (index, body(index, rng))
}

fn body(index: u32, rng: &mut Rng) -> Body {
    let start = index - index % FILE;
    let instruction = |at: u32| match rng.u32(..400) {
        0..25 if rng.u32(..50) == 0 => Instruction::Call(start + rng.u32(..FILE)),
        0..25 if index > start => Instruction::Call(rng.u32(start..index)),
        25..30 if index >= LIBRARY => Instruction::Call(rng.u32(..LIBRARY)),
        30 => Instruction::Effect(1 << rng.u8(..8)),
        _ => Instruction::Compute(rng.u32(..=at), rng.u32(..=at)),
    };
    (0..INSTRUCTIONS as u32).map(instruction).collect()
}

pub fn callees(body: &[Instruction]) -> impl Iterator<Item = u32> {
    body.iter().filter_map(|instruction| match *instruction {
        Instruction::Call(callee) => Some(callee),
        _ => None,
    })
}

/// For one instruction: how often its value is used, and where last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Uses {
    count: u32,
    last: u32,
}

pub fn find_uses(body: &[Instruction], uses: &mut [Uses]) {
    for (instruction, at) in body.iter().zip(0..) {
        if let Instruction::Compute(a, b) = *instruction {
            for operand in [a, b] {
                let uses = &mut uses[operand as usize];
                (uses.count, uses.last) = (uses.count + 1, at);
            }
        }
    }
}

/// Whether slices are computed. Without them, the analyses cost less than either manager does.
pub static WITH_SLICES: AtomicBool = AtomicBool::new(false);

pub fn with_slices() -> bool {
    WITH_SLICES.load(Ordering::Relaxed)
}

/// Finds the backward slice of each instruction: the set of those that its value comes from.
pub fn find_slices(body: &[Instruction], slices: &mut [u64]) {
    let mut work = Vec::new();
    for (at, slice) in slices.iter_mut().enumerate() {
        work.push(at as u32);
        while let Some(next) = work.pop() {
            let is_new = *slice >> next & 1 == 0;
            *slice |= 1 << next;
            if let (true, Instruction::Compute(a, b)) = (is_new, body[next as usize]) {
                work.extend([a, b]);
            }
        }
    }
}

/// The bits of all that a call of the function can do.
pub fn effects(body: &[Instruction], mut of_callee: impl FnMut(u32) -> u8) -> u8 {
    body.iter().fold(0, |all, instruction| match *instruction {
        Instruction::Call(callee) => all | of_callee(callee),
        Instruction::Effect(bit) => all | bit,
        Instruction::Compute(..) => all,
    })
}

/// How many calls have no effect, and a value that nothing uses or, if there are `slices`, that the
/// function's result does not come from.
pub fn useless_calls(
    body: &[Instruction],
    uses: &[Uses],
    slices: Option<&[u64]>,
    mut effects: impl FnMut(u32) -> u8,
) -> u32 {
    let needed = slices
        .and_then(<[_]>::last)
        .map_or(u64::MAX, |slice| *slice);
    let is_useless = |&at: &usize| {
        let is_dead = uses[at].count == 0 || needed >> at & 1 == 0;
        matches!(body[at], Instruction::Call(callee) if is_dead && effects(callee) == 0)
    };
    (0..body.len()).filter(is_useless).count() as u32
}

/// A manager of the analyses over one program.
pub trait Engine {
    fn new(bodies: Vec<Body>) -> Self;
    fn replace(&mut self, function: u32, body: Body);
    /// Brings the useless calls of all functions up to date.
    fn check_all(&mut self);
    fn useless_calls(&mut self, function: u32) -> u32;
    fn results(&mut self) -> Vec<u32>;
    /// How often an analysis has run on a function.
    fn runs(&self) -> u64;
}
