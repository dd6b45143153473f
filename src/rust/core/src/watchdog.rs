//! Interrupts the host when a model's code has run too long or printed too much. The host is busy
//! meanwhile, so this also shows the code's progress.
//!
//! R's own time limit is an ordinary error, which `try()` swallows, and it does not end a sleep.
//! An interrupt does. The host asks [`disarm`] whether an interrupt was this module's.

use std::{
    fs,
    io::{Read, Seek, SeekFrom},
    path::PathBuf,
    sync::{Condvar, Mutex, PoisonError},
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use crate::{
    Error,
    console::{
        Look,
        progress::{self, Progress},
    },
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
    /// The console on which to show the output and the time, if any.
    look: Option<Look>,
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
    progress: Progress,
    /// How much of the output has been read.
    read: u64,
    /// The clock's line, while it is showing.
    clock: String,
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
    let (since, progress, clock) = (Instant::now(), Progress::default(), String::new());
    state.armed.push(Armed { watch, interrupt, since, fired: None, progress, read: 0, clock });
    Ok(())
}

/// Ends the newest watch, and says why it interrupted the host if it did. None comes after this.
pub fn disarm() -> Option<Cause> {
    let mut armed = lock(&WATCHDOG.get().state).armed.pop()?;
    armed.hide_clock();
    armed.fired.map(|(cause, _)| cause)
}

/// Interrupts the host once, as Ctrl-C would, if it is running code that is being watched. Returns
/// whether it was.
pub(crate) fn interrupt() -> bool {
    lock(&WATCHDOG.get().state).armed.last().map(|armed| (armed.interrupt)()).is_some()
}

/// Stops or restarts the clock of every watch, for the time that the user takes to answer.
pub fn pause(paused: bool) {
    let mut state = lock(&WATCHDOG.get().state);
    let since = std::mem::replace(&mut state.paused, paused.then(Instant::now));
    for armed in &mut state.armed {
        armed.since += since.map_or(Duration::ZERO, |since| since.elapsed());
        armed.hide_clock();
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
        if let Some(look) = self.watch.look.filter(|_| elapsed >= progress::QUIET_TIME) {
            self.show_progress(look, elapsed);
        }
        left
    }

    fn show_progress(&mut self, look: Look, elapsed: Duration) {
        let _ = self.read_output();
        let lines =
            String::from_iter(self.progress.take_lines().iter().map(|line| look.progress(line)));
        let clock = look.clock(elapsed.as_secs_f64(), &self.progress.open_line());
        let old = std::mem::replace(&mut self.clock, clock);
        write_to_console(&[&*Look::rub_out(&old), &lines, &self.clock].concat());
    }

    fn read_output(&mut self) -> std::io::Result<()> {
        let Some(path) = &self.watch.output else { return Ok(()) };
        let (mut file, mut bytes) = (fs::File::open(path)?, Vec::new());
        let most = progress::MAX_BYTES as u64;
        let start = self.read.max(file.metadata()?.len().saturating_sub(most));
        file.seek(SeekFrom::Start(start))?;
        self.read = start + file.take(most).read_to_end(&mut bytes)? as u64;
        self.progress.push(&bytes);
        Ok(())
    }

    fn hide_clock(&mut self) {
        if !self.clock.is_empty() {
            write_to_console(&Look::rub_out(&std::mem::take(&mut self.clock)));
        }
    }
}
