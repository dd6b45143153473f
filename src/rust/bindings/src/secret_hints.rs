//! A quick look at whether an object is worth searching for secrets. Most are not, and the search
//! itself, in R, would cost more than the rest of a step.

use std::ffi::{CStr, c_char, c_int};

use extendr_api::prelude::{GetSexp, Rinternals, Robj};
use extendr_ffi::{R_NilValue, Rf_xlength, SEXP, SEXPTYPE, TYPEOF, VECTOR_ELT};
use hal_core::{Error, govern::egress};

#[allow(improper_ctypes, reason = "a SEXP is only ever a pointer")]
unsafe extern "C" {
    static R_BaseEnv: SEXP;
    static R_GlobalEnv: SEXP;
    static R_NamesSymbol: SEXP;
    fn ALTREP(x: SEXP) -> c_int;
    fn R_CHAR(x: SEXP) -> *const c_char;
    fn Rf_eval(expr: SEXP, env: SEXP) -> SEXP;
    fn Rf_getAttrib(x: SEXP, name: SEXP) -> SEXP;
    fn Rf_install(name: *const c_char) -> SEXP;
    fn Rf_isObject(x: SEXP) -> c_int;
    fn Rf_lang2(function: SEXP, argument: SEXP) -> SEXP;
    fn Rf_protect(x: SEXP) -> SEXP;
    fn Rf_unprotect(count: c_int);
    fn SETCADR(call: SEXP, value: SEXP) -> SEXP;
    fn STRING_ELT(x: SEXP, at: isize) -> SEXP;
}

/// An object with more parts or levels than this is left to the search.
const MAX_PARTS: isize = 2000;
const MAX_DEPTH: usize = 30;

/// `false` only if nothing in this list, at any depth, has a name that a secret might have.
pub fn may_hold_secret(list: &Robj) -> Result<bool, Error> {
    if !list.is_list() {
        return Err(Error::Internal("expected a list".into()));
    }
    let mut room = MAX_PARTS;
    // SAFETY: this is R's thread, and `list` keeps its parts alive.
    Ok(unsafe { look(list.get(), 0, &mut room) })
}

/// # Safety
/// `x` must be protected from R's collector, and this must be R's thread.
unsafe fn look(x: SEXP, depth: usize, room: &mut isize) -> bool {
    // SAFETY: each part is read by its own type and within its length, and what is made is protected.
    unsafe {
        let kind = TYPEOF(x);
        match kind {
            SEXPTYPE::NILSXP | SEXPTYPE::SYMSXP | SEXPTYPE::LANGSXP | SEXPTYPE::CLOSXP => {
                return false;
            }
            SEXPTYPE::ENVSXP => return x != R_GlobalEnv,
            // Reading an ALTREP list could run code.
            SEXPTYPE::VECSXP if ALTREP(x) != 0 => return true,
            SEXPTYPE::LGLSXP | SEXPTYPE::INTSXP | SEXPTYPE::REALSXP | SEXPTYPE::RAWSXP => {}
            SEXPTYPE::VECSXP | SEXPTYPE::STRSXP => {
                let names = Rf_getAttrib(x, R_NamesSymbol);
                let is_named = TYPEOF(names) == SEXPTYPE::STRSXP;
                let is_list = kind == SEXPTYPE::VECSXP;
                let count = if is_named || is_list { Rf_xlength(x) } else { 0 };
                *room -= count;
                if *room < 0 || depth > MAX_DEPTH || (is_named && ALTREP(names) != 0) {
                    return true;
                }
                // Counting the rows of a lazy table, as `attributes()` does, could run its query.
                let is_lazy = |at| ALTREP(VECTOR_ELT(x, at)) != 0;
                if is_list && Rf_isObject(x) != 0 && (0..count).any(is_lazy) {
                    return true;
                }
                for at in 0..count {
                    let name = is_named.then(|| CStr::from_ptr(R_CHAR(STRING_ELT(names, at))));
                    if name.is_some_and(|name| egress::may_name_secret(&name.to_string_lossy()))
                        || (is_list && look(VECTOR_ELT(x, at), depth + 1, room))
                    {
                        return true;
                    }
                }
            }
            _ => return true,
        }
        let call = Rf_protect(Rf_lang2(Rf_install(c"attributes".as_ptr()), x));
        let attributes = Rf_protect(Rf_eval(call, R_BaseEnv));
        // Left in the call, the object would be copied at its next change.
        SETCADR(call, R_NilValue);
        // The list of attributes has one of its own, its names, which needs no look.
        let names = Rf_getAttrib(attributes, R_NamesSymbol);
        let found = (0..Rf_xlength(attributes)).any(|at| {
            let name = CStr::from_ptr(R_CHAR(STRING_ELT(names, at))).to_string_lossy();
            *room -= 1;
            *room < 0
                || depth > MAX_DEPTH
                || egress::may_name_secret(&name)
                || look(VECTOR_ELT(attributes, at), depth + 1, room)
        });
        Rf_unprotect(2);
        found
    }
}
