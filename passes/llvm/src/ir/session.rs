//! Ownership of the shim's session: a module with LLVM's analysis managers.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

use super::error::Error;
use super::ffi;
use super::locks::OptionsInUse;
use super::target::Target;

/// Shared by a module and its functions.
pub(super) struct Session {
    /// It is `None` once the session has been closed.
    raw: Cell<Option<NonNull<ffi::Session>>>,
    /// Pass objects, by the address of their owner. The weak pointer keeps another owner from
    /// taking that address.
    objects: RefCell<FxHashMap<*const (), Kept>>,
    /// How many entries `objects` had after those of dropped owners were last removed.
    objects_after_sweep: Cell<usize>,
    /// Whether a pass has run that makes the IR invalid on purpose.
    pub may_be_invalid: Cell<bool>,
    /// Whether a named pipeline has been built, and so has followed the target's profile settings.
    pub has_used_profile: Cell<bool>,
    /// Whether the IR belongs to a host, which goes on to change it after the session is closed.
    pub is_borrowed: bool,
    /// A number that no other session of this process has.
    pub serial: u64,
    pub target: Target,
    /// The pass that last used LLVM's caches.
    pub last_user: RefCell<Arc<str>>,
    /// The pass that last told LLVM of a change.
    pub last_changer: RefCell<Arc<str>>,
    /// See [`Module::with_attached`](crate::Module::with_attached).
    pub attached: RefCell<Option<Box<dyn Any + Send>>>,
    _options: OptionsInUse,
}

/// Pass objects with their owner.
type Kept = (Weak<dyn Any>, Objects);

/// LLVM's objects for the passes of one pipeline, built for one session.
pub(super) struct Objects(NonNull<ffi::Pipeline>);

impl Session {
    /// The session that `open` returns, unless that is null.
    ///
    /// # Safety
    ///
    /// `open` returns null, or a session from the shim that nothing else frees.
    pub unsafe fn open(
        target: Target,
        is_borrowed: bool,
        open: impl FnOnce() -> *mut ffi::Session,
    ) -> Option<Rc<Self>> {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let _options = OptionsInUse::new();
        Some(Rc::new(Self {
            raw: Cell::new(Some(NonNull::new(open())?)),
            objects: RefCell::default(),
            objects_after_sweep: Cell::new(0),
            may_be_invalid: Cell::new(false),
            has_used_profile: Cell::new(false),
            is_borrowed,
            serial: OPENED.fetch_add(1, Ordering::Relaxed),
            target,
            last_user: RefCell::default(),
            last_changer: RefCell::default(),
            attached: RefCell::default(),
            _options,
        }))
    }

    /// The shim's session. It panics if the session has been closed.
    #[inline]
    pub fn raw(&self) -> *mut ffi::Session {
        let raw = self.raw.get();
        raw.expect("this module went back to its host when the guest's run ended")
            .as_ptr()
    }

    /// Frees the shim's session now, so that whatever still holds this one can only panic.
    ///
    /// # Safety
    ///
    /// No call into the shim with this session is in progress.
    pub unsafe fn close(&self) {
        // The objects may point into the session, so they go first.
        self.objects.borrow_mut().clear();
        if let Some(raw) = self.raw.take() {
            // SAFETY: `open` took the only right to free it, and nothing can reach it any more.
            unsafe { ffi::passdag_free_session(raw.as_ptr()) }
        }
    }

    /// Keeps `objects` until some time after `owner` is gone.
    pub fn keep(&self, owner: &Arc<impl Any>, objects: Objects) {
        let mut all = self.objects.borrow_mut();
        if all.len() > 2 * self.objects_after_sweep.get() {
            all.retain(|_, (owner, _)| owner.strong_count() > 0);
            self.objects_after_sweep.set(all.len());
        }
        let weak = Arc::downgrade(owner);
        all.insert(Arc::as_ptr(owner).cast(), (weak, objects));
    }

    /// The objects that are kept for `owner`.
    pub fn kept(&self, owner: &Arc<impl Any>) -> Option<*mut ffi::Pipeline> {
        let all = self.objects.borrow();
        all.get(&Arc::as_ptr(owner).cast())
            .map(|(_, objects)| objects.raw())
    }

    /// Runs LLVM's verifier on the whole module.
    pub fn verify(&self) -> Result<(), Error> {
        let (valid, message) = ffi::collect(|error| {
            // SAFETY: the session is open.
            unsafe { ffi::passdag_verify(self.raw(), std::ptr::null_mut(), error) }
        });
        valid.then_some(()).ok_or_else(|| Error::new(message))
    }

    /// Fails if a pass has made the IR invalid on purpose, since LLVM could crash on it.
    #[inline]
    pub fn require_valid(&self) -> Result<(), Error> {
        if self.may_be_invalid.get() {
            self.verify()
                .map_err(|fault| Error::new(format!("an earlier pass left invalid IR: {fault}")))?;
            self.may_be_invalid.set(false);
        }
        Ok(())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: a call into the shim would hold a reference to the session.
        unsafe { self.close() }
    }
}

impl Objects {
    /// # Safety
    ///
    /// `raw` is null, or a pipeline from the shim that nothing else frees. The result is dropped
    /// or [kept](Session::keep) before the pipeline's session closes.
    pub unsafe fn adopt(raw: *mut ffi::Pipeline) -> Option<Self> {
        NonNull::new(raw).map(Self)
    }

    pub fn raw(&self) -> *mut ffi::Pipeline {
        self.0.as_ptr()
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        // SAFETY: this is their only owner, and their session is still open.
        unsafe { ffi::passdag_free_pipeline(self.raw()) }
    }
}
