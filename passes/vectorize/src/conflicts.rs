//! Finds, for each access of a block, the nearest instruction that it cannot pass.
//!
//! Asking LLVM about every pair would take quadratic time. So accesses are sorted into classes,
//! which have one origin and the same alias metadata. Within an origin, offsets decide; between
//! classes, one cached answer of LLVM's holds for all their members.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::classify::is_barrier;
use crate::ir::{Body, Origin, Type, Value};

/// How many classes and calls an access is compared with. Older ones stop it unasked.
const RECENT: usize = 48;
/// How many members of a class that may overlap an access are asked about one by one.
const MEMBERS: usize = 4;

/// Where a plain load or store points.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub access: Value,
    pub class: usize,
    pub origin: Origin,
    pub offset: i64,
    pub size: i64,
    pub ty: Type,
}

impl Place {
    pub fn is_same(&self, other: &Self) -> bool {
        (self.origin, self.offset, self.ty) == (other.origin, other.offset, other.ty)
    }
}

/// LLVM's alias analysis, cached by class. No access that it has seen may be erased meanwhile.
pub struct Aliases {
    body: Body,
    kinds: [u32; 3],
    classes: FxHashMap<(Origin, [Option<Value>; 3]), usize>,
    examples: Vec<Value>,
    answers: FxHashMap<(usize, usize), bool>,
}

impl Aliases {
    pub fn new(body: Body) -> Self {
        Self {
            body,
            kinds: body.alias_kinds(),
            classes: FxHashMap::default(),
            examples: Vec::new(),
            answers: FxHashMap::default(),
        }
    }

    pub fn place(&mut self, access: Value) -> Option<Place> {
        let (pointer, ty) = access.plain_access()?;
        let size = self.body.size_of(ty)?;
        let (origin, offset) = self.body.split_pointer(pointer);
        let key = (origin, self.kinds.map(|kind| access.metadata(kind)));
        let class = *self.classes.entry(key).or_insert_with(|| {
            self.examples.push(access);
            self.examples.len() - 1
        });
        Some(Place {
            access,
            class,
            origin,
            offset,
            size,
            ty,
        })
    }

    /// Whether any members of two classes may overlap.
    pub fn may_overlap(&mut self, one: usize, other: usize) -> bool {
        *self
            .answers
            .entry((one.min(other), one.max(other)))
            .or_insert_with(|| {
                self.body
                    .mod_ref(self.examples[one], self.examples[other], true)
                    != (false, false)
            })
    }
}

/// Which accesses move.
#[derive(Clone, Copy, PartialEq)]
pub enum Moving {
    /// Loads move up, until something may write what they read.
    Loads,
    /// Stores move down, until something may read or write what they write.
    Stores,
}

/// For each access in `order` that moves, the position of the nearest obstacle before it.
/// `order` runs backwards for stores.
pub fn obstacles(aliases: &mut Aliases, order: &[Value], moving: Moving) -> Vec<Option<usize>> {
    let mut passed = Passed {
        order,
        moving,
        floor: None,
        recent: Vec::new(),
        bytes: FxHashMap::default(),
    };
    let mut found = vec![None; order.len()];
    for (position, &instruction) in order.iter().enumerate() {
        let effects = instruction.effects();
        let place = aliases.place(instruction);
        if let Some(place) = place.filter(|_| effects.writes == (moving == Moving::Stores)) {
            found[position] = passed.nearest(aliases, &place);
        }
        if is_barrier(instruction) {
            passed.floor = Some(position);
            passed.recent.clear();
        } else if effects.writes || (effects.reads && moving == Moving::Stores) {
            passed.add(position, place);
        }
    }
    found
}

/// The possible obstacles so far.
struct Passed<'a> {
    order: &'a [Value],
    moving: Moving,
    /// Nothing passes this position.
    floor: Option<usize>,
    /// The classes, and the calls with none, each with its positions. The latest is last.
    recent: Vec<(Option<Place>, Vec<usize>)>,
    bytes: FxHashMap<Origin, Touched>,
}

/// The position that last touched each offset with each size, and the largest size.
type Touched = (BTreeMap<(i64, i64), usize>, i64);

impl Passed<'_> {
    fn add(&mut self, position: usize, place: Option<Place>) {
        let known = place.and_then(|place| {
            let (touched, largest) = self.bytes.entry(place.origin).or_default();
            touched.insert((place.offset, place.size), position);
            *largest = place.size.max(*largest);
            let same = |other: Place| other.class == place.class;
            self.recent
                .iter()
                .rposition(|(other, _)| other.is_some_and(same))
        });
        let mut entry = known.map_or((place, Vec::new()), |index| self.recent.remove(index));
        entry.1.push(position);
        self.recent.push(entry);
        if self.recent.len() > RECENT {
            self.floor = self.floor.max(self.recent.remove(0).1.pop());
        }
    }

    fn nearest(&self, aliases: &mut Aliases, place: &Place) -> Option<usize> {
        let mut nearest = self.floor;
        if let Some((touched, largest)) = self.bytes.get(&place.origin) {
            let near = touched.range((place.offset - largest, 0)..(place.offset + place.size, 0));
            let overlapping = near.filter(|((offset, size), _)| offset + size > place.offset);
            nearest = nearest.max(overlapping.map(|(_, &position)| position).max());
        }
        for (class, positions) in self.recent.iter().rev() {
            if positions.last().copied() <= nearest {
                break;
            }
            if class.is_some_and(|other| {
                other.origin == place.origin || !aliases.may_overlap(other.class, place.class)
            }) {
                continue;
            }
            let stops = |&(asked, &position): &(usize, &usize)| {
                asked == MEMBERS || {
                    let (reads, writes) =
                        aliases
                            .body
                            .mod_ref(self.order[position], place.access, false);
                    writes || (reads && self.moving == Moving::Stores)
                }
            };
            nearest = nearest.max(
                positions
                    .iter()
                    .rev()
                    .enumerate()
                    .find(stops)
                    .map(|(_, &at)| at),
            );
        }
        nearest
    }
}
