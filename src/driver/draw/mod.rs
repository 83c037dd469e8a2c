//! Draws a graph of passes with its plan: as text, DOT, SVG or JSON.

mod dot;
mod drawing;
mod json;
mod layout;
mod svg;
#[cfg(test)]
mod tests;
mod text;

pub(super) use drawing::Drawing;
