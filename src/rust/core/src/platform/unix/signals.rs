//! Keeps signals off hal's threads.
//!
//! R's handlers run R code and jump to R's stack, which aborts the process if it happens on any
//! thread but R's own. Children inherit the mask, so it is cleared before they `exec`.

use std::mem::MaybeUninit;

const HANDLED_BY_HOST: [libc::c_int; 8] = [
    libc::SIGINT,
    libc::SIGPIPE,
    libc::SIGCHLD,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGPROF,
    libc::SIGWINCH,
    // Blocked, a write past the file size limit is an error and not the end of the process.
    libc::SIGXFSZ,
];

fn set_of(signals: &[libc::c_int]) -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set before anything reads it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for &signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

fn change_mask(how: libc::c_int, set: &libc::sigset_t) -> libc::sigset_t {
    let mut old = set_of(&[]);
    // SAFETY: both pointers are to initialised sets.
    unsafe { libc::pthread_sigmask(how, set, &mut old) };
    old
}

/// Runs `spawn` with the signals blocked, so that threads it starts never have them open.
pub fn blocked<T>(spawn: impl FnOnce() -> T) -> T {
    let old = change_mask(libc::SIG_BLOCK, &set_of(&HANDLED_BY_HOST));
    let value = spawn();
    change_mask(libc::SIG_SETMASK, &old);
    value
}

/// Safe to call between `fork` and `exec`.
pub fn unblock_all() {
    change_mask(libc::SIG_SETMASK, &set_of(&[]));
}
