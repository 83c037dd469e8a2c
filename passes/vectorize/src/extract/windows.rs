//! Covers the lanes of a pack that come from memory with a few vector loads.
//!
//! A window holds only elements that the scalar code also reads.

use super::code::{ANY, Mask};
use super::shuffle_kinds::{ShuffleKind, classify};
use crate::machine::{MOST_LANES, Machine, block_lanes};
use crate::scalar::{Array, Kind, Run, S};

/// Which loads are taken to be nearly free, because other packs share them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Sharing {
    #[default]
    None,
    /// Those that cut the array into whole vectors.
    Tiles,
    /// Those that cut it into blocks of 128 bits.
    Blocks,
    /// Those of one element.
    Elements,
    /// None, but an element that an earlier pack holds is taken from there.
    Packs,
    /// Blocks of the rows of a matrix, whose columns the packs are. No other load is considered.
    Rows,
}

impl Sharing {
    pub const ALL: [Self; 6] = [
        Self::None,
        Self::Tiles,
        Self::Blocks,
        Self::Elements,
        Self::Packs,
        Self::Rows,
    ];
}

/// A load, repeated to the pack's width, and the lanes that come from it.
#[derive(Clone, Copy)]
pub struct Window {
    pub array: u8,
    pub start: i32,
    pub length: usize,
    pub mask: Mask,
    covered: u32,
    price: u32,
}

pub fn cover(run: &Run<'_>, machine: &Machine, lanes: &[S], sharing: Sharing) -> Vec<Window> {
    let element = |&lane: &S| match run[lane].kind {
        Kind::Load { array, index } => Some((array, index)),
        _ => None,
    };
    let search = Search {
        run,
        machine,
        sharing,
        elements: lanes.iter().map(element).collect(),
    };
    let wanted = crate::saturate::mask_of(lanes.len(), |lane| search.elements[lane].is_some());
    search.best(wanted, 0).1
}

struct Search<'a> {
    run: &'a Run<'a>,
    machine: &'a Machine,
    sharing: Sharing,
    elements: Vec<Option<(u8, i32)>>,
}

impl Search<'_> {
    /// Tries several windows for the first lanes, and only the likeliest for the rest.
    fn best(&self, wanted: u32, depth: usize) -> (u32, Vec<Window>) {
        if wanted == 0 {
            return (0, Vec::new());
        }
        let mut windows = self.windows(wanted);
        windows.sort_by_key(|window| {
            16 * (window.price + ShuffleKind::Blend.price()) / window.covered.count_ones()
        });
        windows.dedup_by_key(|window| window.covered);
        let tried = windows
            .into_iter()
            .take([4, 2].get(depth).copied().unwrap_or(1));
        let complete = |window: Window| {
            let (price, mut rest) = self.best(wanted & !window.covered, depth + 1);
            rest.insert(0, window);
            (price + window.price + ShuffleKind::Blend.price(), rest)
        };
        tried
            .map(complete)
            .min_by_key(|(price, _)| *price)
            .expect("an element is a window")
    }

    /// The windows that hold the first wanted lane.
    fn windows(&self, wanted: u32) -> Vec<Window> {
        let (width, lane) = (self.elements.len(), wanted.trailing_zeros() as usize);
        let (number, index) = self.elements[lane].expect("it is wanted");
        let array = &self.run.arrays[usize::from(number)];
        if let Some(window) = self
            .row_window(number, index)
            .filter(|_| self.sharing == Sharing::Rows)
        {
            return vec![self.fill(window, wanted, false)];
        }
        let mut windows = Vec::new();
        for length in (0..=width.ilog2()).rev().map(|power| 1_usize << power) {
            let span = length as i32;
            let near = self
                .wanted(wanted, number)
                .map(|(_, other)| other)
                .filter(|other| (other - index).abs() < span);
            let (low, high) = near.fold((index, index), |(low, high), other| {
                (low.min(other), high.max(other))
            });
            let tile = tile_start(array, index, length);
            let starts = [index - (lane % length) as i32, tile, low, high + 1 - span];
            for (tried, &start) in starts.iter().enumerate() {
                if starts[..tried].contains(&start) || !array.is_loaded(start, length) {
                    continue;
                }
                let is_shared = start == tile
                    && length
                        == match self.sharing {
                            Sharing::None | Sharing::Packs | Sharing::Rows => 0,
                            Sharing::Tiles => width,
                            Sharing::Blocks => block_lanes(array.element),
                            Sharing::Elements => 1,
                        };
                let repeat = u32::from(
                    length < width
                        && (!self.machine.has_broadcast_load || length * array.element.bytes() < 4),
                ) * ShuffleKind::Within.price();
                let blank = Window {
                    array: number,
                    start,
                    length,
                    mask: [ANY; MOST_LANES],
                    covered: 0,
                    price: repeat + if is_shared { 1 } else { 9 },
                };
                let both = [true, false].map(|in_place| self.fill(blank, wanted, in_place));
                windows.extend(
                    both.into_iter()
                        .filter(|window| window.covered >> lane & 1 == 1),
                );
            }
        }
        windows
    }

    /// The block that holds an element, if the pack walks down a column.
    fn row_window(&self, number: u8, index: i32) -> Option<Window> {
        let array = &self.run.arrays[usize::from(number)];
        let length = block_lanes(array.element);
        let distances = self
            .wanted(u32::MAX, number)
            .map(|(_, other)| (other - index).abs());
        let stride = distances
            .filter(|&distance| distance > 0)
            .min()
            .filter(|&stride| stride > 1)?;
        let (column, block) = ((index - array.loaded[0]) % stride, length as i32);
        let start = match stride {
            2 => tile_start(array, index, length),
            _ => index - column + (column - column % block).min(stride - block).max(0),
        };
        let start = start.min(array.loaded[array.loaded.len() - 1] + 1 - block);
        (length <= self.elements.len() && array.is_loaded(start, length)).then_some(Window {
            array: number,
            start,
            length,
            mask: [ANY; MOST_LANES],
            covered: 0,
            price: 0,
        })
    }

    fn wanted(&self, wanted: u32, array: u8) -> impl Iterator<Item = (usize, i32)> {
        let lanes = self
            .elements
            .iter()
            .enumerate()
            .filter(move |(lane, _)| wanted >> lane & 1 == 1);
        lanes.filter_map(move |(lane, element)| {
            element
                .filter(|(of, _)| *of == array)
                .map(|(_, index)| (lane, index))
        })
    }

    /// Takes all lanes that the window holds, or only those that need not move.
    fn fill(&self, mut window: Window, wanted: u32, in_place: bool) -> Window {
        for (lane, index) in self.wanted(wanted, window.array) {
            let offset = usize::try_from(index - window.start).unwrap_or(usize::MAX);
            if offset < window.length && (!in_place || offset == lane % window.length) {
                window.mask[lane] = (lane - lane % window.length + offset) as u8;
                window.covered |= 1 << lane;
            }
        }
        window.price += classify(
            &window.mask,
            self.elements.len(),
            self.run.arrays[usize::from(window.array)].element,
        )
        .price();
        window
    }
}

/// Where the tile that holds `index` starts. The last tile reaches back.
fn tile_start(array: &Array<'_>, index: i32, length: usize) -> i32 {
    let start = index - (index - array.loaded[0]) % length as i32;
    start.min(array.loaded[array.loaded.len() - 1] + 1 - length as i32)
}
