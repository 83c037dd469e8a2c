//! Cycles, which no family of ours has, and the layout on random graphs.

use super::drawing::{Arrow, Drawing};
use super::layout::lay_out;
use crate::{Context, Definition, Deps, Edge, Manager, Result, Transform, Unit};

struct Nothing;

impl Unit for Nothing {
    const KIND: &str = "nothing";
}

struct Needs(&'static [&'static str]);

impl Transform for Needs {
    type Unit = Nothing;

    fn declare(&self, deps: &mut Deps) {
        for name in self.0 {
            deps.named(Edge::Needs, name);
        }
    }

    fn run(&self, _: &mut Nothing, _: &mut Context) -> Result<bool> {
        Ok(false)
    }
}

#[test]
fn a_cycle_is_drawn_and_marked() {
    let mut manager = Manager::planner::<Nothing>();
    let passes: [(_, &[_]); 4] = [
        ("farm", &["hen"]),
        ("hen", &["egg"]),
        ("egg", &["hen", "nest"]),
        ("nest", &[]),
    ];
    for (name, needs) in passes {
        manager
            .add(Definition::transform(name, Needs(needs)))
            .unwrap();
    }
    assert!(manager.plan("farm").is_err());
    let graph = manager.graph("farm").unwrap();
    let drawing = Drawing::new(&graph, None);
    assert!(
        drawing
            .text()
            .ends_with("Cycle\n  egg needs hen\n  hen needs egg\n")
    );
    assert_eq!(drawing.json().matches(r#""in_cycle": true"#).count(), 2);
    assert_eq!(drawing.dot().matches(r##" color="#dc2626""##).count(), 2);
    assert_eq!(
        drawing
            .svg()
            .matches(r#"needs-cycle solid" data-to"#)
            .count(),
        2
    );
}

#[test]
fn nothing_overlaps_and_edges_pass_between_nodes() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.usize(1..25);
        let size = |_| (f64::from(random.u8(30..)), f64::from(random.u8(26..60)));
        let sizes: Vec<_> = (0..count).map(size).collect();
        let arrow = |_| Arrow {
            from: random.usize(..count),
            to: random.usize(..count),
            kind: [Edge::Needs, Edge::MayNeed, Edge::Preserves][random.usize(..3)],
            in_cycle: false,
        };
        let arrows: Vec<_> = (0..seed % 60).map(arrow).collect();
        let layout = lay_out(&sizes, &arrows, &Vec::from_iter(0..count));

        let mut frames = layout.frames.clone();
        frames.sort_by(|a, b| a.x.total_cmp(&b.x).then(a.y.total_cmp(&b.y)));
        for (a, b) in frames.iter().zip(&frames[1..]) {
            assert!(a.x + a.width < b.x || a.y + a.height < b.y, "seed {seed}");
        }
        assert!(
            frames
                .iter()
                .all(|f| f.y >= 0.0 && f.y + f.height <= layout.height)
        );
        let mut columns: Vec<f64> = frames.iter().map(|frame| frame.x).collect();
        columns.dedup();
        let column = |&cell: &usize| {
            columns
                .iter()
                .position(|&x| x == layout.frames[cell].x)
                .unwrap()
        };
        for (arrow, route) in arrows
            .iter()
            .zip(&layout.routes)
            .filter(|(a, _)| a.from != a.to)
        {
            assert!(route.contains(&arrow.from) && route.contains(&arrow.to));
            let visited: Vec<usize> = route.iter().map(column).collect();
            assert!(
                visited.windows(2).all(|pair| pair[0] + 1 == pair[1]),
                "seed {seed}"
            );
        }
    }
}
