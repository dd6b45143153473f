//! Raises R's interrupt from another thread, as Ctrl-C would.

#[cfg(unix)]
pub fn for_this_thread() -> Box<dyn Fn() + Send> {
    unsafe extern "C" {
        static mut R_interrupts_pending: std::ffi::c_int;
    }
    // SAFETY: R's thread lasts as long as the process does, and its own handler only sets the flag.
    let thread = unsafe { libc::pthread_self() } as usize;
    Box::new(move || {
        // An R that a script started in the background ignores the signal, except while it sleeps.
        unsafe {
            (&raw mut R_interrupts_pending).write_volatile(1);
            libc::pthread_kill(thread as libc::pthread_t, libc::SIGINT);
        }
    })
}

#[cfg(windows)]
pub fn for_this_thread() -> Box<dyn Fn() + Send> {
    #[link(name = "R")]
    unsafe extern "C" {
        static mut UserBreak: std::ffi::c_int;
    }
    // SAFETY: R's own console sets this flag from another thread.
    Box::new(|| unsafe { (&raw mut UserBreak).write_volatile(1) })
}
