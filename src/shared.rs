//! Data that a driver shares with its passes.

use std::any::Any;
use std::sync::Arc;

/// At most one value of each type, which passes read with
/// [`Context::shared`](crate::Context::shared).
#[derive(Clone, Default)]
pub struct Shared(Vec<Arc<dyn Any + Send + Sync>>);

impl Shared {
    /// Adds `value`, in place of any earlier one of its type.
    pub fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        self.0.retain(|other| !other.is::<T>());
        self.0.push(Arc::new(value));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The value of type `T`.
    pub fn get<T: 'static>(&self) -> Option<&T> {
        self.0.iter().find_map(|value| value.downcast_ref())
    }
}
