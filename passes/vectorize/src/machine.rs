//! What the target's vector unit offers.

use passdag_llvm::{Function, query, trial};

use crate::element::Element;
use crate::ir::Body;

/// The most lanes in a vector: 256 bits of bytes.
pub const MOST_LANES: usize = 32;

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// The width of a vector, or 0 if there are none.
    pub bits: usize,
    pub registers: usize,
    pub has_fma: bool,
    pub has_add_sub: bool,
    pub has_broadcast_load: bool,
    pub is_inexact: bool,
    /// The widest vectors for which x86's integer intrinsics can be called, or 0 on other targets.
    pub x86_bits: usize,
    /// Whether those include the ones of SSSE3 and SSE4.1.
    pub has_sse4: bool,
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
        let slow = |element: Element, lanes: usize| {
            let [add, divide, root] = body.float_costs(body.element(element).times(lanes.max(1)));
            // LLVM's figures for division are those of the oldest processor with the features.
            [divide, root].map(|cost| (cost / add.max(1)).clamp(6, 10))
        };
        let has = |feature| trial::has_feature(function, feature);
        Self {
            bits,
            x86_bits: if has("avx2") {
                256
            } else {
                128 * usize::from(has("sse2"))
            },
            has_sse4: has("sse4.1"),
            registers: unit.registers as usize,
            is_inexact: unit.is_inexact,
            has_fma: unit.has_fma,
            has_add_sub: unit.has_add_sub,
            has_broadcast_load: unit.has_broadcast_load,
            slow: [Element::Single, Element::Double]
                .map(|element| [slow(element, 1), slow(element, bits / 8 / element.bytes())]),
        }
    }

    pub fn lanes(&self, element: Element) -> usize {
        // AVX has wide vectors only for floats.
        let bits = match (element.is_float(), self.x86_bits) {
            (false, 128) => self.bits.min(128),
            _ => self.bits,
        };
        (bits / element.bits()).min(MOST_LANES)
    }

    /// Whether x86's intrinsics take this many lanes, as those of SSE2 or else as the later ones.
    pub fn has_intrinsic(&self, lanes: usize, element: Element, is_sse2: bool) -> bool {
        (128..=self.x86_bits).contains(&(lanes * element.bits())) && (is_sse2 || self.has_sse4)
    }

    /// The cost of a division or a square root, in additions.
    pub fn slow_cost(&self, element: Element, lanes: usize, is_root: bool) -> u32 {
        self.slow[usize::from(element == Element::Double)]
            [usize::from(lanes > block_lanes(element))][usize::from(is_root)]
    }
}

/// The lanes in 128 bits. Shuffles within such a block are cheaper than those across blocks.
pub fn block_lanes(element: Element) -> usize {
    16 / element.bytes()
}
