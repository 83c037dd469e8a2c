//! The drawing as a picture that needs no other program. Pointing at a pass lights its edges.

use std::fmt::Write;

use super::drawing::{Arrow, Drawing, fill, pen, shortened, visible};
use super::layout::{Frame, Layout, lay_out};
use crate::{Edge, Role};

/// The advance of a monospace font, as a share of its size.
const ADVANCE: f64 = 0.61;
const LINE: f64 = 14.0;
const MARGIN: f64 = 20.0;
const LEGEND: f64 = 34.0;
/// Longer text is cut, and shown whole when it is pointed at.
const MAX_CHARS: usize = 60;
/// With more edges than this, they are faint until their pass is pointed at.
const CROWD: usize = 60;

const STYLE: &str = "\
.passdag text{font:11px ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace;fill:#1f2937;white-space:pre}\
.passdag .name{font-size:13px;font-weight:bold}\
.passdag .note{fill:#4b5563}\
.passdag path.edge{fill:none;stroke-width:1.3;pointer-events:none}\
.passdag .dashed{stroke-dasharray:6 3}\
.passdag .dotted{stroke-dasharray:2 3}\
.passdag path.bold{stroke-width:2.6}\
.passdag.crowded .pass .edge{opacity:.35}\
.passdag:has(.pass:hover) .pass .edge{opacity:.08}\
.passdag .pass.pass.pass:hover .edge{opacity:1;stroke-width:2}";

impl Drawing<'_> {
    pub(in crate::driver) fn svg(&self) -> String {
        let notes: Vec<Vec<String>> = self.nodes.iter().map(|node| self.notes(node)).collect();
        let layout = self.layout(&notes);
        let order = self.order();
        let widest = order
            .iter()
            .map(|line| width(line, 11.0))
            .fold(0.0, f64::max);
        let left = MARGIN
            + if order.is_empty() {
                0.0
            } else {
                widest + 2.0 * MARGIN
            };
        let top = MARGIN + LEGEND;

        let mut body = String::new();
        let legend_end = self.write_legend(&mut body);
        for (line, index) in order.iter().zip(1..) {
            let y = top + LINE * f64::from(index);
            let (shown, whole) = (xml(&shortened(line, MAX_CHARS)), xml(line.trim()));
            _ = writeln!(
                body,
                r#"<g><title>{whole}</title><text x="{MARGIN}" y="{y}" xml:space="preserve">{shown}</text></g>"#
            );
        }
        _ = writeln!(body, r#"<g transform="translate({left:.0} {top})">"#);
        let mut outgoing = vec![Vec::new(); self.nodes.len()];
        for (arrow, route) in self.arrows.iter().zip(&layout.routes) {
            outgoing[arrow.from].push((arrow, route));
        }
        for (index, arrows) in outgoing.into_iter().enumerate() {
            _ = writeln!(
                body,
                r#"<g class="pass" data-pass="{}">"#,
                xml(self.name(index))
            );
            for (arrow, route) in arrows {
                let to = format!(r#" data-to="{}""#, xml(self.name(arrow.to)));
                write_edge(&mut body, arrow, &path(arrow, route, &layout.frames), &to);
            }
            self.write_node(&mut body, index, &notes[index], layout.frames[index]);
            body += "</g>\n";
        }

        let width = (left + layout.width + 2.0 * MARGIN).max(legend_end).ceil();
        let height = (top + layout.height.max(LINE * order.len() as f64) + MARGIN).ceil();
        let crowded = if self.arrows.len() > CROWD {
            " crowded"
        } else {
            ""
        };
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"passdag{crowded}\" \
             width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\">\n\
             <desc>{}</desc>\n<style>{STYLE}</style>\n\
             <rect width=\"{width}\" height=\"{height}\" fill=\"#fff\"/>\n{body}</g>\n</svg>\n",
            xml(self.pipeline.unwrap_or("This pipeline has no plan."))
        )
    }

    fn layout(&self, notes: &[Vec<String>]) -> Layout {
        let size = |(index, notes): (usize, &Vec<String>)| {
            let widths = notes.iter().map(|note| width(note, 11.0));
            let widest = widths.fold(width(self.name(index), 13.0), f64::max);
            (widest + 20.0, 26.0 + LINE * notes.len() as f64)
        };
        let sizes: Vec<_> = notes.iter().enumerate().map(size).collect();
        let mut preferred: Vec<usize> = (0..self.nodes.len()).collect();
        preferred.sort_by_key(|&index| self.nodes[index].steps.first().copied());
        lay_out(&sizes, &self.arrows, &preferred)
    }

    /// Writes a sample of each kind of edge that occurs, with its arrowhead. Gives the width.
    fn write_legend(&self, out: &mut String) -> f64 {
        let mut samples = self.arrows.clone();
        samples.sort_by_key(|arrow| (arrow.in_cycle, arrow.kind));
        samples.dedup_by_key(|arrow| (arrow.in_cycle, arrow.kind));
        let mut x = MARGIN;
        for arrow in &samples {
            _ = writeln!(
                out,
                r#"<marker id="{}" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8" markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0L8 4L0 8z" fill="{}"/></marker>"#,
                class(arrow),
                pen(arrow).0
            );
            write_edge(out, arrow, &format!("M{x:.0} {MARGIN}h34"), "");
            let text = format!(
                "{}{}",
                arrow.kind.as_str(),
                if arrow.in_cycle { " (in a cycle)" } else { "" }
            );
            _ = writeln!(
                out,
                r#"<text x="{:.0}" y="{}">{text}</text>"#,
                x + 40.0,
                MARGIN + 4.0
            );
            x += 40.0 + width(&text, 11.0) + MARGIN;
        }
        x
    }

    fn write_node(&self, out: &mut String, index: usize, notes: &[String], frame: Frame) {
        let (
            node,
            Frame {
                x,
                y,
                width,
                height,
            },
        ) = (&self.nodes[index], frame);
        let info = node.info;
        let about = format!(
            "{}: {} {}. {}",
            info.name,
            info.level,
            info.role.as_str(),
            info.description
        );
        _ = writeln!(
            out,
            r##"<title>{}</title><rect x="{x:.0}" y="{y:.0}" width="{width:.0}" height="{height}" rx="{}" fill="{}" stroke="#475569" stroke-width="{}"/>"##,
            xml(about.trim()),
            if info.role == Role::Analysis { 12 } else { 2 },
            fill(info.role),
            if node.requested { 2.0 } else { 0.7 },
        );
        let notes = notes.iter().map(|note| ("note", note));
        for ((class, text), line) in [("name", &info.name)].into_iter().chain(notes).zip(0..) {
            let (x, y) = (x + 10.0, y + 17.0 + LINE * f64::from(line));
            let text = xml(&shortened(text, MAX_CHARS));
            _ = writeln!(
                out,
                r#"<text class="{class}" x="{x:.0}" y="{y:.0}">{text}</text>"#
            );
        }
    }
}

fn write_edge(out: &mut String, arrow: &Arrow, path: &str, more: &str) {
    let ((colour, style), class) = (pen(arrow), class(arrow));
    _ = writeln!(
        out,
        r#"<path class="edge {class} {style}"{more} stroke="{colour}" marker-end="url(#{class})" d="{path}"/>"#
    );
}

fn class(arrow: &Arrow) -> String {
    format!(
        "{}{}",
        arrow.kind.as_str(),
        if arrow.in_cycle { "-cycle" } else { "" }
    )
}

/// Curves between the columns, and straight lines through them.
fn path(arrow: &Arrow, route: &[usize], frames: &[Frame]) -> String {
    if arrow.from == arrow.to {
        let frame = frames[arrow.from];
        return format!(
            "M{:.0} {:.0}c36 -14 36 26 0 12",
            frame.x + frame.width,
            frame.middle() - 6.0
        );
    }
    let is_backward = route[0] != arrow.from;
    // Edges between the same two nodes keep apart.
    let port = match arrow.kind {
        _ if is_backward => 10.0,
        Edge::Needs | Edge::Borrows => 0.0,
        Edge::MayNeed => 3.0,
        Edge::Preserves => 7.0,
        Edge::After => -5.0,
        Edge::Contains => -9.0,
        Edge::Callees | Edge::Callers => -3.0,
    };
    let mut points = Vec::new();
    for frame in route.iter().map(|&cell| frames[cell]) {
        let y = frame.middle() + if frame.height > 0.0 { port } else { 0.0 };
        points.extend([(frame.x, y), (frame.x + frame.width, y)]);
    }
    if is_backward {
        points.reverse();
    }
    let mut path = String::new();
    for (pair, command) in points[1..]
        .chunks_exact(2)
        .zip("M".chars().chain(std::iter::repeat('L')))
    {
        let ((x0, y0), (x1, y1)) = (pair[0], pair[1]);
        let bend = (x0 + x1) / 2.0;
        _ = write!(
            path,
            "{command}{x0:.0} {y0:.0}C{bend:.0} {y0:.0} {bend:.0} {y1:.0} {x1:.0} {y1:.0}"
        );
    }
    path
}

fn width(text: &str, size: f64) -> f64 {
    text.chars().count().min(MAX_CHARS) as f64 * size * ADVANCE
}

fn xml(text: &str) -> String {
    let text = visible(text).replace('&', "&amp;");
    text.replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
