//! How many requests are under way at once: half as many after a refusal for being too fast, and
//! then one more for each round that goes well.

use std::{pin::pin, sync::Mutex};

use tokio::sync::Notify;

use crate::platform::lock;

pub(crate) struct Pace {
    max: f64,
    state: Mutex<State>,
    freed: Notify,
}

struct State {
    limit: f64,
    in_flight: usize,
    /// How often the limit has been cut. The refusals of one round count once.
    cuts: u64,
    successes: u64,
}

pub(crate) struct Permit<'a> {
    pace: &'a Pace,
    cuts: u64,
}

impl Pace {
    pub fn new(max: usize) -> Self {
        let state = State { limit: max as f64, in_flight: 0, cuts: 0, successes: 0 };
        Self { max: max as f64, state: Mutex::new(state), freed: Notify::new() }
    }

    pub async fn acquire(&self) -> Permit<'_> {
        loop {
            let mut freed = pin!(self.freed.notified());
            freed.as_mut().enable();
            {
                let mut state = lock(&self.state);
                if state.in_flight < state.limit as usize {
                    state.in_flight += 1;
                    return Permit { pace: self, cuts: state.cuts };
                }
            }
            freed.await;
        }
    }

    pub fn successes(&self) -> u64 {
        lock(&self.state).successes
    }
}

impl Permit<'_> {
    pub fn succeeded(self) {
        let mut state = lock(&self.pace.state);
        state.successes += 1;
        state.limit = (state.limit + 1.0 / state.limit).min(self.pace.max);
    }

    pub fn throttled(self) {
        let mut state = lock(&self.pace.state);
        if state.cuts == self.cuts {
            state.cuts += 1;
            state.limit = (state.limit / 2.0).max(1.0);
        }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.pace.state);
        state.in_flight -= 1;
        (state.in_flight..state.limit as usize).take(2).for_each(|_| self.pace.freed.notify_one());
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn all(pace: &Pace) -> Vec<Permit<'_>> {
        std::iter::from_fn(|| pace.acquire().now_or_never()).collect()
    }

    #[test]
    fn a_round_of_refusals_halves_the_pace_once_and_successes_restore_it() {
        let pace = Pace::new(16);
        all(&pace).into_iter().for_each(Permit::throttled);
        assert_eq!(all(&pace).len(), 8);
        (0..10).for_each(|_| all(&pace).into_iter().for_each(Permit::succeeded));
        assert_eq!(all(&pace).len(), 16);
    }
}
