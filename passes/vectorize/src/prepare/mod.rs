//! The stages that turn a kernel into straight-line code whose accesses can be reordered.
//!
//! Each stage needs the one before it: `promote`, `unroll`, `clean_up`, `version`, `forward`.

mod clean_up;
mod forward;
mod promote;
mod unroll;
mod version;

pub use forward::Forward;
