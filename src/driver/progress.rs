//! One line on a terminal that says what a long task is doing.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use super::inspector::Inspector;
use crate::Manager;

/// A task that is shorter than this shows nothing.
const DELAY: Duration = Duration::from_millis(700);
const REFRESH: Duration = Duration::from_millis(100);

/// The line, while it is on the screen.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);
/// Whether the line may be drawn. A signal handler, which can take no lock, clears it.
static ACTIVE: AtomicBool = AtomicBool::new(false);

/// A line of progress on standard error, which is erased when this is dropped.
///
/// It appears after 0.7 seconds, and only on a terminal. A process shows one at a time.
pub struct Progress(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Progress {
    /// Shows what `describe` makes of the time since this call. A thread of its own asks ten times
    /// a second, so the clock keeps going through one long pass.
    pub fn show(mut describe: impl FnMut(Duration) -> String + Send + 'static) -> Self {
        if !Self::has_terminal() || ACTIVE.swap(true, Ordering::Relaxed) {
            return Self(None);
        }
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::Builder::new().spawn(move || {
            let (start, mut pause) = (Instant::now(), DELAY);
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout)
                && ACTIVE.load(Ordering::Relaxed)
            {
                let line = describe(start.elapsed()).replace(char::is_control, "");
                BAR.lock().get_or_insert_with(new_bar).set_message(line);
                pause = REFRESH;
            }
        });
        Self(thread.ok().map(|thread| (stop, thread)))
    }

    /// Whether standard error is a terminal that can show the line.
    pub fn has_terminal() -> bool {
        let is_dumb = std::env::var_os("TERM").is_none_or(|term| term == "dumb");
        !is_dumb && std::io::stderr().is_terminal()
    }

    /// Calls `print` with the line erased, so that the two texts do not mix.
    pub fn suspend<T>(print: impl FnOnce() -> T) -> T {
        // After a crash, the lock may be held by a thread that will never release it.
        if !ACTIVE.load(Ordering::Relaxed) {
            return print();
        }
        let bar = BAR.lock().clone();
        match bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    /// Shows the pass that `manager` is running, and its unit.
    pub fn of(manager: &mut Manager) -> Self {
        Self::with_names(manager, Inspector::default())
    }

    pub(super) fn with_names(manager: &mut Manager, inspector: Inspector) -> Self {
        if !Self::has_terminal() {
            return Self(None);
        }
        let activity = manager.activity();
        Self::show(move |elapsed| {
            let line = format!("{:.1} s, {} runs", elapsed.as_secs_f64(), activity.runs());
            match activity.current() {
                Some((pass, unit)) => format!("{line}: {pass} on {}", inspector.title(&unit)),
                None => line,
            }
        })
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            thread.join().ok();
            BAR.lock().take().inspect(|bar| bar.finish_and_clear());
            ACTIVE.store(false, Ordering::Relaxed);
        }
    }
}

/// Stops drawing the line, and gives the text that erases it. A signal handler may call this.
pub(super) fn abandon() -> &'static str {
    match ACTIVE.swap(false, Ordering::Relaxed) {
        true => "\r\x1b[K",
        false => "",
    }
}

fn new_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_msg}").expect("the template is valid");
    ProgressBar::no_length().with_style(style)
}
