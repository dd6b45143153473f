//! The functions with which R watches a running call.

use std::{ffi::c_int, path::PathBuf};

use extendr_api::prelude::{GetSexp, Length, Rinternals};
use extendr_ffi::{SEXP, VECTOR_ELT};
use hal_core::{Error, Turn, govern::gate::Answer, undo, watch::Action, watchdog};

use crate::{
    convert::to_r,
    define::{Handle, Raw},
};

#[allow(improper_ctypes, reason = "a SEXP is only ever a pointer")]
unsafe extern "C" {
    fn Rf_eval(expr: SEXP, env: SEXP) -> SEXP;
    fn Rf_defineVar(symbol: SEXP, value: SEXP, env: SEXP);
    fn R_BindingIsLocked(symbol: SEXP, env: SEXP) -> c_int;
    fn R_LockBinding(symbol: SEXP, env: SEXP);
    fn R_unLockBinding(symbol: SEXP, env: SEXP);
}

bindings! {
    mod watch;

    fn watch_observe(turn: Handle<Turn>, action: Action) {
        to_r(&turn.0.watch()?.observe(&action)?)
    }

    fn watch_answer(turn: Handle<Turn>, answer: Answer) {
        to_r(&turn.0.watch()?.answer(answer)?)
    }

    fn watchdog_pause(paused: bool) {
        watchdog::pause(paused);
        to_r(&())
    }

    fn checkpoint_disown(dir: PathBuf, names: Vec<String>) {
        to_r(&undo::disown(&dir, &names)?)
    }

    /// The arguments are lists of one length. Each binding that holds its `from` is given its `to`,
    /// locked or not. Returns whether all now hold their `to`. In R this would take a third of a step.
    ///
    /// Each symbol must have a binding in its environment whose value has been loaded, so that looking
    /// it up runs no R code.
    fn bindings_swap(envs: Raw, symbols: Raw, from: Raw, to: Raw) {
        let lists = [&envs.0, &symbols.0, &from.0, &to.0];
        if !lists.iter().all(|list| list.is_list() && list.len() == envs.0.len()) {
            return Err(Error::Internal("expected lists of one length".into()));
        }
        let mut all_swapped = true;
        for at in 0..envs.0.len().cast_signed() {
            // SAFETY: this is R's thread, each place is within its list, and the lists keep their
            // elements alive.
            unsafe {
                let [env, symbol, from, to] = lists.map(|list| VECTOR_ELT(list.get(), at));
                let current = Rf_eval(symbol, env);
                if current == from {
                    let locked = R_BindingIsLocked(symbol, env) != 0;
                    R_unLockBinding(symbol, env);
                    Rf_defineVar(symbol, to, env);
                    if locked {
                        R_LockBinding(symbol, env);
                    }
                }
                all_swapped &= current == from || current == to;
            }
        }
        to_r(&all_swapped)
    }
}
