//! The manual's pages on the families. A published crate can include no file from outside its
//! folder, and the library cannot depend on the families, so their examples run here.

#[doc = include_str!("../../include-docs/llvm.md")]
pub mod llvm {}
#[doc = include_str!("../../include-docs/cc.md")]
pub mod cc {}
#[doc = include_str!("../../include-docs/leap.md")]
pub mod leap {}
#[doc = include_str!("../../include-docs/shuffler.md")]
pub mod shuffler {}
#[doc = include_str!("../../include-docs/search.md")]
pub mod search {}
#[doc = include_str!("../../include-docs/vectorizer.md")]
pub mod vectorizer {}
