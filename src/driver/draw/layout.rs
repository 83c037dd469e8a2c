//! Lays a graph out in columns, after Sugiyama, Tagawa and Toda, "Methods for Visual Understanding
//! of Hierarchical System Structures" (1981).
//!
//! Many passes ask for the same few analyses, so the long edges of one kind into one node share
//! their way through the columns between.

use rustc_hash::FxHashMap;

use super::drawing::Arrow;
use crate::Edge;

const SWEEPS: usize = 8;
const NODE_GAP: f64 = 12.0;
const LANE_GAP: f64 = 5.0;
/// Past this many lanes, a long edge goes straight to its end, so that the size stays linear.
const MAX_LANES: usize = 50_000;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Frame {
    pub(super) x: f64,
    pub(super) y: f64,
    pub(super) width: f64,
    pub(super) height: f64,
}

impl Frame {
    pub(super) fn middle(&self) -> f64 {
        self.y + self.height / 2.0
    }
}

pub(super) struct Layout {
    /// Those of the nodes, and then those of the lanes, which have no height.
    pub(super) frames: Vec<Frame>,
    /// For each arrow, the frames that it goes through from left to right, its ends included.
    pub(super) routes: Vec<Vec<usize>>,
    pub(super) width: f64,
    pub(super) height: f64,
}

/// Places nodes of these sizes. Those of the first column keep the order of `preferred`, which
/// lists all.
pub(super) fn lay_out(sizes: &[(f64, f64)], arrows: &[Arrow], preferred: &[usize]) -> Layout {
    let mut grid = Grid::new(sizes, &ranks(sizes.len(), arrows, preferred), preferred);
    let routes = arrows.iter().map(|arrow| grid.route(arrow)).collect();
    for links in grid.left.iter_mut().chain(&mut grid.right) {
        links.sort_unstable();
        links.dedup();
    }
    grid.arrange();
    let (width, height) = grid.spread();
    Layout {
        frames: grid.frames,
        routes,
        width,
        height,
    }
}

/// Each node's column. An edge points right, unless it closes a cycle or only preserves.
fn ranks(count: usize, arrows: &[Arrow], preferred: &[usize]) -> Vec<usize> {
    let mut targets = vec![Vec::new(); count];
    for arrow in arrows.iter().filter(|arrow| arrow.kind != Edge::Preserves) {
        targets[arrow.from].push(arrow.to);
    }
    // A depth-first search finishes each node after its targets.
    let (mut finished, mut seen, mut clock) = (vec![0; count], vec![false; count], 0);
    for &root in preferred {
        let mut stack = Vec::from_iter((!std::mem::replace(&mut seen[root], true)).then_some(root));
        while let Some(&node) = stack.last() {
            match targets[node].pop() {
                Some(next) => {
                    stack.extend((!std::mem::replace(&mut seen[next], true)).then_some(next))
                }
                None => {
                    (finished[node], clock) = (clock, clock + 1);
                    stack.pop();
                }
            }
        }
    }
    let oriented = |arrow: &Arrow| match finished[arrow.from] > finished[arrow.to] {
        true => (arrow.from, arrow.to),
        false => (arrow.to, arrow.from),
    };
    let mut pairs: Vec<_> = arrows
        .iter()
        .filter(|a| a.from != a.to)
        .map(oriented)
        .collect();
    pairs.sort_by_key(|&(first, _)| std::cmp::Reverse(finished[first]));
    let mut ranks = vec![0; count];
    for (first, second) in pairs {
        ranks[second] = ranks[second].max(ranks[first] + 1);
    }
    ranks
}

/// Cells, which are nodes and lanes, in their columns.
struct Grid {
    frames: Vec<Frame>,
    ranks: Vec<usize>,
    columns: Vec<Vec<usize>>,
    /// Each cell's neighbours on either side.
    left: Vec<Vec<usize>>,
    right: Vec<Vec<usize>>,
    /// The lane of the edges of one kind to one node, by column.
    lanes: FxHashMap<(usize, Edge, usize), usize>,
}

impl Grid {
    fn new(sizes: &[(f64, f64)], ranks: &[usize], preferred: &[usize]) -> Self {
        let mut columns = vec![Vec::new(); ranks.iter().max().map_or(0, |last| last + 1)];
        preferred
            .iter()
            .for_each(|&node| columns[ranks[node]].push(node));
        let frame = |&(width, height)| Frame {
            width,
            height,
            ..Frame::default()
        };
        Self {
            frames: sizes.iter().map(frame).collect(),
            ranks: ranks.to_vec(),
            columns,
            left: vec![Vec::new(); sizes.len()],
            right: vec![Vec::new(); sizes.len()],
            lanes: FxHashMap::default(),
        }
    }

    fn route(&mut self, arrow: &Arrow) -> Vec<usize> {
        let mut ends = [arrow.from, arrow.to];
        ends.sort_by_key(|&end| self.ranks[end]);
        let [first, last] = ends;
        let mut route = vec![first];
        let between = self.ranks[first] + 1..self.ranks[last];
        if self.lanes.len() + between.len() <= MAX_LANES {
            route.extend(between.map(|rank| self.lane(arrow, rank)));
        }
        route.push(last);
        for pair in route.windows(2).filter(|pair| pair[0] != pair[1]) {
            self.right[pair[0]].push(pair[1]);
            self.left[pair[1]].push(pair[0]);
        }
        route
    }

    fn lane(&mut self, arrow: &Arrow, rank: usize) -> usize {
        *self
            .lanes
            .entry((arrow.to, arrow.kind, rank))
            .or_insert_with(|| {
                let cell = self.frames.len();
                self.frames.push(Frame::default());
                self.ranks.push(rank);
                self.left.push(Vec::new());
                self.right.push(Vec::new());
                self.columns[rank].push(cell);
                cell
            })
    }

    /// Moves each cell towards its neighbours, column by column and back, which undoes crossings.
    fn arrange(&mut self) {
        let count = self.columns.len();
        for rank in 0..count {
            self.settle(rank, false);
        }
        for _ in 0..SWEEPS {
            (0..count).rev().for_each(|rank| self.settle(rank, true));
            (1..count).for_each(|rank| self.settle(rank, true));
        }
    }

    fn settle(&mut self, rank: usize, by_right: bool) {
        let wish = |&cell: &usize| {
            let left = self.left[cell].iter();
            let right = self.right[cell].iter().filter(|_| by_right);
            let middles = left.chain(right).map(|&other| self.frames[other].middle());
            let (sum, count) = middles.fold((0.0, 0.0), |(sum, count), y| (sum + y, count + 1.0));
            let middle = if count > 0.0 {
                sum / count
            } else {
                self.frames[cell].middle()
            };
            (middle, cell)
        };
        let mut wishes: Vec<(f64, usize)> = self.columns[rank].iter().map(wish).collect();
        if rank > 0 {
            wishes.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        self.columns[rank] = wishes.iter().map(|&(_, cell)| cell).collect();
        self.stack(&wishes);
    }

    /// Puts cells in this order as near to their wishes as they fit. With the room that each needs
    /// taken out, that is an isotonic regression, which pooling adjacent violators solves.
    fn stack(&mut self, wishes: &[(f64, usize)]) {
        let (mut offsets, mut offset, mut after_node) = (Vec::new(), 0.0, false);
        let mut pools: Vec<(f64, usize)> = Vec::new();
        for &(wish, cell) in wishes {
            let height = self.frames[cell].height;
            offset += if after_node || height > 0.0 {
                NODE_GAP
            } else {
                LANE_GAP
            };
            offsets.push(offset);
            let (mut sum, mut count) = (wish - height / 2.0 - offset, 1);
            while let Some(pool) = pools.pop_if(|pool| pool.0 / pool.1 as f64 > sum / count as f64)
            {
                (sum, count) = (sum + pool.0, count + pool.1);
            }
            pools.push((sum, count));
            (offset, after_node) = (offset + height, height > 0.0);
        }
        let shifts = pools
            .iter()
            .flat_map(|&(sum, count)| std::iter::repeat_n(sum / count as f64, count));
        for ((&(_, cell), offset), shift) in wishes.iter().zip(offsets).zip(shifts) {
            self.frames[cell].y = offset + shift;
        }
    }

    /// Sets the columns side by side and the top at 0, and gives the size of it all.
    fn spread(&mut self) -> (f64, f64) {
        let top = self
            .frames
            .iter()
            .map(|frame| frame.y)
            .fold(f64::INFINITY, f64::min);
        let (mut x, mut right, mut bottom) = (0.0, 0.0, 0.0_f64);
        for column in &self.columns {
            let width = column
                .iter()
                .map(|&cell| self.frames[cell].width)
                .fold(0.0, f64::max);
            let mut steepest = 0.0_f64;
            for &cell in column {
                let rise =
                    |&next: &usize| (self.frames[next].middle() - self.frames[cell].middle()).abs();
                steepest = self.right[cell].iter().map(rise).fold(steepest, f64::max);
            }
            column.iter().for_each(|&cell| {
                let frame = &mut self.frames[cell];
                (frame.x, frame.y, frame.width) = (x, frame.y - top, width);
                bottom = bottom.max(frame.y + frame.height);
            });
            right = x + width;
            x = right + (steepest / 5.0).clamp(56.0, 220.0).round();
        }
        (right, bottom)
    }
}
