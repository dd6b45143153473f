//! An R object that can be read without unsafe code, and lists of such objects for R.

use std::{
    borrow::Cow,
    ffi::{CStr, CString, c_int, c_void},
};

use extendr_api::prelude::{Attributes, GetSexp, List, Robj, Strings};
use extendr_ffi::{
    CAR, CDR, PRINTNAME, R_CHAR, R_ClassSymbol, R_NaString, R_NamesSymbol, R_NilValue,
    Rf_getAttrib, Rf_install, Rf_xlength, SET_STRING_ELT, SET_VECTOR_ELT, SEXP, SEXPTYPE,
    STRING_ELT, TAG, TYPEOF, VECTOR_ELT, get_closure_body, get_closure_env, get_closure_formals,
};

use crate::{convert, define::Raw};

#[allow(improper_ctypes, reason = "a SEXP is only ever a pointer")]
unsafe extern "C" {
    fn ALTREP(x: SEXP) -> c_int;
    fn R_BytecodeExpr(x: SEXP) -> SEXP;
    fn R_MakeWeakRef(key: SEXP, value: SEXP, finalizer: SEXP, on_exit: c_int) -> SEXP;
    fn R_WeakRefKey(x: SEXP) -> SEXP;
    fn Rf_isObject(x: SEXP) -> c_int;
    fn Rf_isS4(x: SEXP) -> c_int;
    fn R_tryCatchError(
        body: extern "C" fn(*mut c_void) -> SEXP,
        data: *mut c_void,
        handler: Option<extern "C" fn(SEXP, *mut c_void) -> SEXP>,
        handler_data: *mut c_void,
    ) -> SEXP;
}

/// R's own limit on the length of a name.
const MAX_NAME_BYTES: usize = 10_000;

/// An argument of the binding that is running, a part of one, or a symbol. So R does not collect
/// it, and it is used only on R's thread. Each method checks its type before it reads it, which is
/// why the unsafe blocks here are sound.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Object(pub(super) SEXP);

impl Raw {
    pub(super) fn object(&self) -> Object {
        Object(unsafe { self.0.get() })
    }
}

impl Object {
    pub fn symbol(name: &[u8]) -> Option<Self> {
        let name = CString::new(name).ok()?;
        let fits = (1..=MAX_NAME_BYTES).contains(&name.count_bytes());
        fits.then(|| Self(unsafe { Rf_install(name.as_ptr()) }))
    }

    /// This raises its reference count, which matters for anything but an environment.
    pub fn to_robj(self) -> Robj {
        unsafe { Robj::from_sexp(self.0) }
    }

    pub fn kind(self) -> SEXPTYPE {
        unsafe { TYPEOF(self.0) }
    }

    pub fn is_null(self) -> bool {
        self.kind() == SEXPTYPE::NILSXP
    }

    pub fn is_text(self) -> bool {
        self.kind() == SEXPTYPE::STRSXP
    }

    /// The empty symbol, which stands for a missing argument, is none.
    pub fn is_symbol(self) -> bool {
        self.kind() == SEXPTYPE::SYMSXP && !self.bytes().is_empty()
    }

    pub fn is_object(self) -> bool {
        unsafe { Rf_isObject(self.0) != 0 }
    }

    pub fn is_s4(self) -> bool {
        unsafe { Rf_isS4(self.0) != 0 }
    }

    /// Whether a package computes its length and values on demand, which may run any code.
    pub fn is_computed(self) -> bool {
        unsafe { ALTREP(self.0) != 0 }
    }

    /// The length of a vector that is not computed, or the size of an environment. Otherwise 0.
    pub fn len(self) -> usize {
        if self.is_computed() { 0 } else { unsafe { Rf_xlength(self.0) }.cast_unsigned() }
    }

    /// The bytes of a symbol, or of one string of a vector.
    pub fn bytes(&self) -> &[u8] {
        match self.kind() {
            SEXPTYPE::SYMSXP => unsafe { CStr::from_ptr(R_CHAR(PRINTNAME(self.0))) }.to_bytes(),
            SEXPTYPE::CHARSXP => unsafe { CStr::from_ptr(R_CHAR(self.0)) }.to_bytes(),
            _ => &[],
        }
    }

    pub fn name(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes())
    }

    pub fn is_named(self, names: &[&str]) -> bool {
        names.iter().any(|name| name.as_bytes() == self.bytes())
    }

    /// The elements of a list, or the strings of a vector, unless they are computed.
    pub fn elements(self) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator {
        let has_any =
            matches!(self.kind(), SEXPTYPE::VECSXP | SEXPTYPE::EXPRSXP | SEXPTYPE::STRSXP);
        let (count, is_text) = (if has_any { self.len() } else { 0 }, self.is_text());
        (0..count.cast_signed()).map(move |at| {
            Self(unsafe { if is_text { STRING_ELT(self.0, at) } else { VECTOR_ELT(self.0, at) } })
        })
    }

    pub fn element(self, at: usize) -> Option<Self> {
        self.elements().nth(at)
    }

    /// The symbols that a vector of strings spells.
    pub fn symbols(self) -> impl Iterator<Item = Self> {
        self.elements().filter_map(|string| Self::symbol(string.bytes()))
    }

    /// The first strings of a vector, computed if need be, as far as that does not fail.
    pub fn first_texts(self, most: usize) -> Vec<Option<String>> {
        struct Job(Object, usize, Vec<Option<String>>);
        extern "C" fn read(job: *mut c_void) -> SEXP {
            // An error jumps out of this function, so it owns nothing while R is running.
            unsafe {
                let Job(vector, most, texts) = &mut *job.cast();
                for at in 0..Rf_xlength(vector.0).min(most.cast_signed()) {
                    let string = STRING_ELT(vector.0, at);
                    texts.push((string != R_NaString).then(|| convert::text(string)));
                }
                R_NilValue
            }
        }
        let mut job = Job(self, most, Vec::new());
        let data = (&raw mut job).cast();
        if self.is_text() && self.is_computed() {
            unsafe { R_tryCatchError(read, data, None, std::ptr::null_mut()) };
        } else if self.is_text() {
            read(data);
        }
        job.2
    }

    /// The names and values of a call or a pairlist. A call's function comes first.
    pub fn cells(self) -> impl Iterator<Item = (Self, Self)> {
        let is_cell = |cell: &Self| matches!(cell.kind(), SEXPTYPE::LISTSXP | SEXPTYPE::LANGSXP);
        let next = move |cell: &Self| Some(Self(unsafe { CDR(cell.0) })).filter(is_cell);
        std::iter::successors(Some(self).filter(is_cell), next)
            .map(|cell| unsafe { (Self(TAG(cell.0)), Self(CAR(cell.0))) })
    }

    pub fn attribute(self, name: &str) -> Option<Self> {
        let found = self.attributes().into_iter().find(|(tag, _)| tag.is_named(&[name]));
        found.map(|(_, value)| value)
    }

    /// The names of a list or of a vector of strings, or else `NULL`.
    pub fn names(self) -> Self {
        let has_any = matches!(self.kind(), SEXPTYPE::VECSXP | SEXPTYPE::STRSXP);
        Self(unsafe { if has_any { Rf_getAttrib(self.0, R_NamesSymbol) } else { R_NilValue } })
    }

    /// The classes that it has been given, and for an S4 object the S3 classes that it extends.
    pub fn classes(self) -> impl Iterator<Item = Self> {
        let own = self.is_object().then(|| Self(unsafe { Rf_getAttrib(self.0, R_ClassSymbol) }));
        let extended = self.is_s4().then(|| self.attribute(".S3Class")).flatten();
        own.into_iter().chain(extended).flat_map(Self::elements)
    }

    pub fn has_class(self, names: &[&str]) -> bool {
        self.classes().any(|class| class.is_named(names))
    }

    /// The arguments, the body and the environment of a function that is written in R.
    pub fn closure(self) -> Option<[Self; 3]> {
        (self.kind() == SEXPTYPE::CLOSXP).then(|| unsafe {
            let body = Self(get_closure_body(self.0)).uncompiled();
            [Self(get_closure_formals(self.0)), body, Self(get_closure_env(self.0))]
        })
    }

    pub fn uncompiled(self) -> Self {
        Self(unsafe { R_BytecodeExpr(self.0) })
    }

    pub fn is_package_function(self) -> bool {
        matches!(self.kind(), SEXPTYPE::BUILTINSXP | SEXPTYPE::SPECIALSXP)
            || self.closure().is_some_and(|[.., env]| env.is_package())
    }

    /// A weak reference to an environment. Anything else stays as it is.
    pub fn weak(self) -> Self {
        if self.kind() == SEXPTYPE::ENVSXP {
            Self(unsafe { R_MakeWeakRef(self.0, R_NilValue, R_NilValue, 0) })
        } else {
            self
        }
    }

    pub fn weak_key(self) -> Self {
        if self.kind() == SEXPTYPE::WEAKREFSXP {
            Self(unsafe { R_WeakRefKey(self.0) })
        } else {
            self
        }
    }

    /// Empties a list in place. Only this lowers its elements' reference counts; being collected
    /// does not.
    pub fn release(self) {
        for at in 0..if self.kind() == SEXPTYPE::VECSXP { self.len().cast_signed() } else { 0 } {
            unsafe { SET_VECTOR_ELT(self.0, at, R_NilValue) };
        }
    }
}

pub fn list_of(objects: Vec<Object>) -> Robj {
    let list: Robj = List::new(objects.len()).into();
    for (at, object) in (0..).zip(objects) {
        unsafe { SET_VECTOR_ELT(list.get(), at, object.0) };
    }
    list
}

/// A list of values, named by symbols.
pub fn named_list_of(pairs: Vec<(Object, Object)>) -> Robj {
    let (names, values) = pairs.into_iter().unzip();
    let mut list = list_of(values);
    let _ = list.set_attrib("names", names_of(names));
    list
}

/// The names of symbols, as a vector of strings.
pub fn names_of(symbols: Vec<Object>) -> Robj {
    let symbols = symbols.into_iter().filter(|symbol| symbol.is_symbol());
    strings_of(symbols.map(|symbol| Object(unsafe { PRINTNAME(symbol.0) })).collect())
}

pub fn strings_of(strings: Vec<Object>) -> Robj {
    let vector: Robj = Strings::new(strings.len()).into();
    for (at, string) in (0..).zip(strings).filter(|(_, string)| string.kind() == SEXPTYPE::CHARSXP)
    {
        unsafe { SET_STRING_ELT(vector.get(), at, string.0) };
    }
    vector
}
