//! The stages that turn a kernel into straight-line code whose accesses can be reordered.
//!
//! Each stage needs the one before it: `inline`, `promote`, `unroll`, `clean_up`, `block`, `version`,
//! `forward`.

mod block;
mod clean_up;
mod forward;
mod inline;
mod promote;
mod records;
mod unroll;
mod version;

pub use forward::Forward;
pub use inline::inlinable_calls;
