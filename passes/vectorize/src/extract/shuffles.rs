//! Puts a vector together from lanes of others, in shuffles that each take one instruction.

use super::code::{ANY, Action, Code, Mask, SECOND, V};
use super::shuffle_kinds::{ShuffleKind, classify};
use crate::element::Element;
use crate::machine::{MOST_LANES, block_lanes};

/// A value, and the lanes of the result that come from it.
#[derive(Clone, Copy)]
pub struct Piece {
    pub value: V,
    pub mask: Mask,
}

pub struct Shuffler<'c> {
    pub code: &'c mut Code,
    pub lanes: usize,
    pub element: Element,
}

pub fn mask(lanes: usize, from: impl Fn(usize) -> Option<usize>) -> Mask {
    let mut mask = [ANY; MOST_LANES];
    (0..lanes).for_each(|lane| mask[lane] = from(lane).map_or(ANY, |from| from as u8));
    mask
}

impl Piece {
    fn at(&self, lane: usize) -> Option<usize> {
        (self.mask[lane] != ANY).then_some(self.mask[lane].into())
    }
}

impl Shuffler<'_> {
    /// Pieces of a transposition are staged even where they happen to be in place, for the other
    /// columns share that work.
    pub fn join(&mut self, mut pieces: Vec<Piece>, transposes: bool) -> V {
        // Neighbours that one instruction merges go first, as in the rounds of a transposition.
        while pieces.len() > 2 {
            let merged = (1..pieces.len()).find_map(|second| {
                let is_sparse = |piece: &Piece| {
                    let count = piece.mask.iter().filter(|&&from| from != ANY).count();
                    count * 2 < self.lanes && (transposes || !self.stays(piece))
                };
                pieces[second - 1..=second]
                    .iter()
                    .all(is_sparse)
                    .then_some(())?;
                Some((
                    second - 1,
                    second,
                    self.stage(&pieces[second - 1], &pieces[second])?,
                ))
            });
            let (first, second, merged) =
                merged.unwrap_or_else(|| (0, 1, self.merge(&pieces[0], &pieces[1])));
            pieces[first] = merged;
            pieces.remove(second);
        }
        let last = match &pieces[..] {
            [first, second] => self.merge(first, second),
            _ => pieces[0],
        };
        self.place(&last).value
    }

    /// Joins the rows that give the same lanes to the two halves, so that each later shuffle serves
    /// both.
    pub fn pair_halves(&mut self, pieces: &mut Vec<Piece>) {
        let (lanes, half) = (self.lanes, self.lanes / 2);
        // The half of its value from which a piece fills only this half of the result.
        let source = |code: &Code, piece: &Piece, side: usize| {
            let mut moves =
                (0..lanes).filter_map(|lane| Some((lane / half, piece.at(lane)? / half)));
            let (to, from) = moves.next()?;
            let is_there = from == side || code.lanes(piece.value) == lanes;
            (to == side && is_there && moves.all(|other| other == (to, from))).then_some(from)
        };
        let mut low = 0;
        while low < pieces.len() && half >= block_lanes(self.element) {
            let mirrors = |high: &Piece| {
                (0..half)
                    .all(|lane| pieces[low].at(lane).is_some() == high.at(lane + half).is_some())
            };
            let partner = |high: usize| {
                let sources = [
                    source(self.code, &pieces[low], 0)?,
                    source(self.code, &pieces[high], 1)?,
                ];
                mirrors(&pieces[high]).then_some((high, sources))
            };
            if let Some((high, sources)) = (low + 1..pieces.len()).find_map(partner) {
                let (first, second) = (pieces[low], pieces.remove(high));
                let halves = mask(self.lanes, |lane| {
                    Some(
                        sources[lane / half] * half
                            + lane % half
                            + lane / half * usize::from(SECOND),
                    )
                });
                let value = self.shuffle(&[first.value, second.value], halves);
                pieces[low] = Piece {
                    value,
                    mask: mask(self.lanes, |lane| {
                        Some(first.at(lane).or(second.at(lane))? % half + lane / half * half)
                    }),
                };
            }
            low += 1;
        }
    }

    pub fn shuffle(&mut self, operands: &[V], mask: Mask) -> V {
        self.code
            .add(Action::Shuffle(mask), operands, self.lanes, self.element)
    }

    fn kind(&self, mask: &Mask) -> ShuffleKind {
        classify(mask, self.lanes, self.element)
    }

    fn stays(&self, piece: &Piece) -> bool {
        self.kind(&piece.mask) == ShuffleKind::Free
    }

    fn in_place(&self, value: V, holds: impl Fn(usize) -> bool) -> Piece {
        Piece {
            value,
            mask: mask(self.lanes, |lane| holds(lane).then_some(lane)),
        }
    }

    /// Moves the piece's lanes to where they belong, in a vector of the result's width.
    fn place(&mut self, piece: &Piece) -> Piece {
        let mut wanted = piece.mask;
        let mut sources = (0..self.lanes).filter_map(|lane| piece.at(lane));
        let first = sources.next();
        let block = block_lanes(self.element);
        if self.stays(piece) {
            if self.code.lanes(piece.value) == self.lanes {
                return *piece;
            }
            wanted = mask(self.lanes, |lane| {
                (lane < self.code.lanes(piece.value)).then_some(lane)
            });
        } else if sources.all(|from| Some(from) == first)
            && (self.lanes <= block || self.kind(&wanted) != ShuffleKind::Within)
        {
            // Whole broadcasts are shared more often than partial ones.
            wanted = mask(self.lanes, |_| first);
        }
        let value = self.shuffle(&[piece.value], wanted);
        self.in_place(value, |lane| piece.at(lane).is_some())
    }

    fn both(&self, first: &Piece, second: &Piece) -> Mask {
        mask(self.lanes, |lane| {
            first
                .at(lane)
                .or(second.at(lane).map(|from| from + usize::from(SECOND)))
        })
    }

    fn merge(&mut self, first: &Piece, second: &Piece) -> Piece {
        let holds = |lane| first.at(lane).or(second.at(lane)).is_some();
        let direct = self.both(first, second);
        if self.kind(&direct) != ShuffleKind::Several {
            let value = self.shuffle(&[first.value, second.value], direct);
            return self.in_place(value, holds);
        }
        let reads = |piece: &Piece, from: usize| piece.mask.contains(&(from as u8));
        let fits = |piece: &Piece| self.code.lanes(piece.value) == self.lanes && !self.stays(piece);
        if fits(first)
            && fits(second)
            && !(0..self.lanes).any(|from| reads(first, from) && reads(second, from))
        {
            // One blend now, and one move for both later.
            let blend = mask(self.lanes, |from| {
                Some(
                    from + if reads(second, from) {
                        SECOND.into()
                    } else {
                        0
                    },
                )
            });
            let value = self.shuffle(&[first.value, second.value], blend);
            return Piece {
                value,
                mask: mask(self.lanes, |lane| first.at(lane).or(second.at(lane))),
            };
        }
        let (first, second) = (self.place(first), self.place(second));
        self.merge(&first, &second)
    }

    /// Brings a pair of floats from each block of each piece into one vector, to be moved later.
    fn stage(&mut self, first: &Piece, second: &Piece) -> Option<Piece> {
        let pair = |piece: &Piece| {
            let mut pairs = (0..self.lanes).filter_map(|lane| {
                Some((lane / 4 == piece.at(lane)? / 4).then_some(piece.at(lane)? & 2))
            });
            let pair = pairs.next()??;
            (self.code.lanes(piece.value) == self.lanes && pairs.all(|other| other == Some(pair)))
                .then_some(pair)
        };
        let pairs = [pair(first)?, pair(second)? + usize::from(SECOND)];
        if self.element.bytes() != 4 || self.lanes < 4 {
            return None;
        }
        let staging = mask(self.lanes, |lane| {
            Some((lane & !3) + pairs[lane >> 1 & 1] + lane % 2)
        });
        let value = self.shuffle(&[first.value, second.value], staging);
        let from = |lane| {
            first
                .at(lane)
                .map(|from| from & !2)
                .or(second.at(lane).map(|from| from | 2))
        };
        Some(Piece {
            value,
            mask: mask(self.lanes, from),
        })
    }
}
