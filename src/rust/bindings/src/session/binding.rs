//! Reads a binding or an object's attributes as they are stored.
//!
//! R has a public way to do that from 4.6 on. Earlier versions have only entry points that
//! `R CMD check` makes a note of.

use std::ffi::c_int;

use extendr_ffi::{SEXP, SEXPTYPE};

use super::object::Object;

#[allow(improper_ctypes, reason = "a SEXP is only ever a pointer")]
unsafe extern "C" {
    fn R_ActiveBindingFunction(symbol: SEXP, env: SEXP) -> SEXP;
}

#[derive(Clone, Copy)]
pub enum Binding {
    Absent,
    Value(Object),
    /// Its function gives the value.
    Active(Object),
    /// A promise that has not been forced.
    Lazy {
        code: Object,
        env: Object,
    },
}

impl Binding {
    pub fn value(self) -> Option<Object> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }

    pub fn exists(self) -> bool {
        !matches!(self, Self::Absent)
    }
}

impl Object {
    /// What `name` is bound to in this environment itself. `...` counts as absent.
    pub fn binding(self, name: Object) -> Binding {
        if self.kind() != SEXPTYPE::ENVSXP || !name.is_symbol() || name.is_named(&["..."]) {
            return Binding::Absent;
        }
        // SAFETY: they are an environment and a symbol.
        unsafe { stored::binding(self.0, name.0) }
    }

    /// The names and values of its attributes. Unlike `attributes()`, it never counts a table's rows.
    pub fn attributes(self) -> Vec<(Object, Object)> {
        // A single string uses the same field for something else.
        if self.kind() == SEXPTYPE::CHARSXP { Vec::new() } else { stored::attributes(self) }
    }
}

#[cfg(r_4_6)]
mod stored {
    use std::ffi::c_void;

    use extendr_ffi::{R_MissingArg, R_NilValue};

    use super::{Binding, Object, R_ActiveBindingFunction, SEXP, c_int};

    type Visit = extern "C" fn(SEXP, SEXP, *mut c_void) -> SEXP;

    #[allow(improper_ctypes, reason = "a SEXP is only ever a pointer")]
    unsafe extern "C" {
        fn R_GetBindingType(symbol: SEXP, env: SEXP) -> c_int;
        fn R_DelayedBindingExpression(symbol: SEXP, env: SEXP) -> SEXP;
        fn R_DelayedBindingEnvironment(symbol: SEXP, env: SEXP) -> SEXP;
        fn R_getVarEx(symbol: SEXP, env: SEXP, inherits: c_int, otherwise: SEXP) -> SEXP;
        fn R_mapAttrib(x: SEXP, visit: Visit, data: *mut c_void) -> SEXP;
    }

    pub unsafe fn binding(env: SEXP, name: SEXP) -> Binding {
        unsafe {
            // The numbers are those of `R_BindingType_t`.
            match R_GetBindingType(name, env) {
                1 | 4 => Binding::Value(Object(R_getVarEx(name, env, 0, R_NilValue))),
                2 => Binding::Value(Object(R_MissingArg)),
                3 => Binding::Lazy {
                    code: Object(R_DelayedBindingExpression(name, env)),
                    env: Object(R_DelayedBindingEnvironment(name, env)),
                },
                5 => Binding::Active(Object(R_ActiveBindingFunction(name, env))),
                _ => Binding::Absent,
            }
        }
    }

    pub fn attributes(object: Object) -> Vec<(Object, Object)> {
        extern "C" fn add(name: SEXP, value: SEXP, all: *mut c_void) -> SEXP {
            // SAFETY: `all` is the vector below.
            unsafe { (*all.cast::<Vec<_>>()).push((Object(name), Object(value))) };
            std::ptr::null_mut()
        }
        let mut all: Vec<(Object, Object)> = Vec::new();
        // SAFETY: any object may have attributes.
        unsafe { R_mapAttrib(object.0, add, (&raw mut all).cast()) };
        all
    }
}

#[cfg(not(r_4_6))]
mod stored {
    use extendr_ffi::{R_NilValue, TYPEOF};

    use super::{Binding, Object, R_ActiveBindingFunction, SEXP, SEXPTYPE, c_int};

    #[allow(improper_ctypes, reason = "a SEXP is only ever a pointer")]
    unsafe extern "C" {
        static R_UnboundValue: SEXP;
        fn ATTRIB(x: SEXP) -> SEXP;
        fn PRCODE(promise: SEXP) -> SEXP;
        fn PRENV(promise: SEXP) -> SEXP;
        fn PRVALUE(promise: SEXP) -> SEXP;
        fn R_BindingIsActive(symbol: SEXP, env: SEXP) -> c_int;
        fn Rf_findVarInFrame(env: SEXP, symbol: SEXP) -> SEXP;
        #[cfg(r_4_2)]
        fn R_existsVarInFrame(env: SEXP, symbol: SEXP) -> c_int;
        #[cfg(not(r_4_2))]
        fn R_findVarLocInFrame(env: SEXP, symbol: SEXP) -> SEXP;
    }

    pub unsafe fn binding(env: SEXP, name: SEXP) -> Binding {
        unsafe {
            #[cfg(r_4_2)]
            let exists = R_existsVarInFrame(env, name) != 0;
            #[cfg(not(r_4_2))]
            let exists = !R_findVarLocInFrame(env, name).is_null();
            if !exists {
                return Binding::Absent;
            } else if R_BindingIsActive(name, env) != 0 {
                return Binding::Active(Object(R_ActiveBindingFunction(name, env)));
            }
            let value = Rf_findVarInFrame(env, name);
            if TYPEOF(value) != SEXPTYPE::PROMSXP {
                return Binding::Value(Object(value));
            } else if PRVALUE(value) != R_UnboundValue {
                return Binding::Value(Object(PRVALUE(value)));
            }
            // An argument that was passed on as `...` is a promise of a promise.
            let mut promise = value;
            while TYPEOF(PRCODE(promise)) == SEXPTYPE::PROMSXP {
                promise = PRCODE(promise);
            }
            let code =
                if PRENV(promise) == R_NilValue { PRVALUE(promise) } else { PRCODE(promise) };
            Binding::Lazy { code: Object(code).uncompiled(), env: Object(PRENV(promise)) }
        }
    }

    pub fn attributes(object: Object) -> Vec<(Object, Object)> {
        // SAFETY: any object may have attributes.
        Object(unsafe { ATTRIB(object.0) }).cells().collect()
    }
}
