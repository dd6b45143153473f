//! Interrupts the host when a model's code has run too long or printed too much.
//!
//! R's own time limit is an ordinary error, which `try()` swallows, and it does not end a sleep.
//! An interrupt does. The host asks [`disarm`] whether an interrupt was this module's.

use std::{
    fs,
    path::PathBuf,
    sync::{Condvar, Mutex, PoisonError},
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use crate::{
    Error,
    platform::{PerProcess, lock, signals, write_to_console},
};

/// Output is collected in a file, which must not fill the disk.
const MAX_OUTPUT_BYTES: u64 = 2 << 30;
const TICK: Duration = Duration::from_millis(200);
/// Clean-up code gets this long before interrupts come too fast for a handler to catch them all.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
pub struct Watch {
    /// Zero for no limit.
    seconds: f64,
    output: Option<PathBuf>,
    /// Whether to show the elapsed time on the terminal.
    clock: bool,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Time,
    Output,
}

struct Armed {
    watch: Watch,
    interrupt: Box<dyn Fn() + Send>,
    since: Instant,
    fired: Option<(Cause, Instant)>,
    shown: bool,
}

static WATCHDOG: PerProcess<Watchdog> = PerProcess::new();

#[derive(Default)]
struct Watchdog {
    state: Mutex<State>,
    wake: Condvar,
}

#[derive(Default)]
struct State {
    /// Code that is being watched may call hal itself, so watches nest.
    armed: Vec<Armed>,
    /// Whether the watching thread exists. It ends after a second with nothing to watch.
    running: bool,
    paused: Option<Instant>,
}

/// Starts to watch the calling thread's work.
pub fn arm(watch: Watch, interrupt: Box<dyn Fn() + Send>) -> Result<(), Error> {
    let dog = WATCHDOG.get();
    let mut state = lock(&dog.state);
    if !state.running {
        signals::blocked(|| {
            std::thread::Builder::new().name("hal-watchdog".into()).spawn(|| dog.patrol())
        })
        .map_err(|error| Error::Internal(format!("can't start a thread: {error}")))?;
        state.running = true;
    } else if watch.seconds > 0.0 && watch.seconds < TICK.as_secs_f64() {
        dog.wake.notify_one();
    }
    state.armed.push(Armed { watch, interrupt, since: Instant::now(), fired: None, shown: false });
    Ok(())
}

/// Ends the newest watch, and says why it interrupted the host if it did. None comes after this.
pub fn disarm() -> Option<Cause> {
    let armed = lock(&WATCHDOG.get().state).armed.pop()?;
    if armed.shown {
        show("");
    }
    armed.fired.map(|(cause, _)| cause)
}

/// Stops or restarts the clock of every watch, for the time that the user takes to answer.
pub fn pause(paused: bool) {
    let mut state = lock(&WATCHDOG.get().state);
    let since = std::mem::replace(&mut state.paused, paused.then(Instant::now));
    for armed in &mut state.armed {
        armed.since += since.map_or(Duration::ZERO, |since| since.elapsed());
        if std::mem::take(&mut armed.shown) {
            show("");
        }
    }
}

impl Watchdog {
    fn patrol(&self) {
        let mut state = lock(&self.state);
        let mut idle_ticks = 0;
        while idle_ticks < 5 {
            idle_ticks = if state.armed.is_empty() { idle_ticks + 1 } else { 0 };
            let ticking = state.paused.is_none();
            let pause = state
                .armed
                .iter_mut()
                .filter(|_| ticking)
                .map(Armed::check)
                .fold(TICK, Duration::min);
            state = self.wake.wait_timeout(state, pause).unwrap_or_else(PoisonError::into_inner).0;
            idle_ticks *= i32::from(state.armed.is_empty());
        }
        state.running = false;
    }
}

impl Armed {
    /// Does what is due, and returns how long until more may be.
    fn check(&mut self) -> Duration {
        let elapsed = self.since.elapsed();
        let limit =
            Duration::try_from_secs_f64(self.watch.seconds).ok().filter(|limit| !limit.is_zero());
        let left = limit.map_or(TICK, |limit| limit.saturating_sub(elapsed));
        let flooded = || {
            self.watch
                .output
                .as_ref()
                .and_then(|path| fs::metadata(path).ok())
                .is_some_and(|meta| meta.len() > MAX_OUTPUT_BYTES)
        };
        let cause =
            if left.is_zero() { Some(Cause::Time) } else { flooded().then_some(Cause::Output) };
        if let Some(cause) = cause {
            let first = self.fired.is_none();
            let (_, since) = *self.fired.get_or_insert((cause, Instant::now()));
            if first || since.elapsed() >= GRACE {
                (self.interrupt)();
            }
            return if since.elapsed() < GRACE { TICK } else { Duration::from_micros(200) };
        }
        if self.watch.clock && elapsed.as_secs() >= 2 {
            self.shown = true;
            show(&format!("  running for {} s", elapsed.as_secs()));
        }
        left
    }
}

fn show(line: &str) {
    write_to_console(&format!("\r\x1b[K{line}"));
}
