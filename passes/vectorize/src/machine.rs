//! What the target's vector unit offers.

use passdag_llvm::{Function, query};

use crate::element::Float;
use crate::ir::Body;

/// The most lanes in a vector: 512 bits of floats.
pub const MOST_LANES: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// The width of a vector, or 0 if there are none.
    pub bits: usize,
    pub registers: usize,
    pub has_fma: bool,
    pub has_add_sub: bool,
    pub has_broadcast_load: bool,
    pub is_inexact: bool,
    /// By type, then for a scalar and a full vector: the costs of a division and a square root,
    /// in additions.
    slow: [[[u32; 2]; 2]; 2],
}

impl Machine {
    /// `width` overrides the target's, unless it is 0.
    pub fn of(function: &Function, width: usize) -> Self {
        let (unit, body) = (query::vector_unit(function), Body::of(function));
        let bits = match (width, unit.bits) {
            (0, ..128) => 0,
            (0, preferred) => preferred.min(256) as usize,
            (asked, _) => asked,
        };
        let slow = |float: Float, lanes: usize| {
            let [add, divide, root] = body.float_costs(body.float(float).times(lanes.max(1)));
            // LLVM's figures for division are those of the oldest processor with the features.
            [divide, root].map(|cost| (cost / add.max(1)).clamp(6, 10))
        };
        Self {
            bits,
            registers: unit.registers as usize,
            is_inexact: unit.is_inexact,
            has_fma: unit.has_fma,
            has_add_sub: unit.has_add_sub,
            has_broadcast_load: unit.has_broadcast_load,
            slow: [Float::Single, Float::Double]
                .map(|float| [slow(float, 1), slow(float, bits / 8 / float.bytes())]),
        }
    }

    pub fn lanes(&self, float: Float) -> usize {
        self.bits / 8 / float.bytes()
    }

    /// The cost of a division or a square root, in additions.
    pub fn slow_cost(&self, float: Float, lanes: usize, is_root: bool) -> u32 {
        self.slow[float as usize][usize::from(lanes > block_lanes(float))][usize::from(is_root)]
    }
}

/// The lanes in 128 bits. Shuffles within such a block are cheaper than those across blocks.
pub fn block_lanes(float: Float) -> usize {
    16 / float.bytes()
}
