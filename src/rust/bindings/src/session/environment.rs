//! Which environments are the user's, and what they hold.

use std::ffi::c_int;

use extendr_ffi::{
    R_BaseEnv, R_EmptyEnv, R_GlobalEnv, R_IsNamespaceEnv, Rboolean, Rf_protect, Rf_unprotect, SEXP,
    SEXPTYPE, get_parent_env,
};

use super::{binding::Binding, object::Object};

#[allow(improper_ctypes, reason = "a SEXP is only ever a pointer")]
unsafe extern "C" {
    fn R_lsInternal3(env: SEXP, all: c_int, sorted: c_int) -> SEXP;
}

impl Object {
    pub fn global() -> Self {
        // SAFETY: R never changes it.
        Self(unsafe { R_GlobalEnv })
    }

    /// Whether this is a namespace, its imports or its place on the search path.
    pub fn is_package(self) -> bool {
        let has_label = || {
            let label = self.attribute("name").and_then(|name| name.element(0));
            label.is_some_and(|label| {
                label.bytes().starts_with(b"package:") || label.bytes().starts_with(b"imports:")
            })
        };
        // SAFETY: it is an environment.
        self.kind() == SEXPTYPE::ENVSXP
            && (unsafe { self.0 == R_BaseEnv || R_IsNamespaceEnv(self.0) == Rboolean::TRUE }
                || has_label())
    }

    /// Whether this is an environment that is neither empty nor a package's.
    pub fn is_users(self) -> bool {
        // SAFETY: R never changes it.
        self.kind() == SEXPTYPE::ENVSXP && self.0 != unsafe { R_EmptyEnv } && !self.is_package()
    }

    /// This environment and the user's environments round it, and last the global one.
    pub fn frames(self) -> Vec<Self> {
        let is_local = |env: &Self| env.is_users() && *env != Self::global();
        // SAFETY: only the empty environment has no parent.
        let parent = |env: &Self| Some(Self(unsafe { get_parent_env(env.0) })).filter(is_local);
        let start = Some(self.stored_environment()).filter(is_local);
        std::iter::successors(start, parent).chain([Self::global()]).collect()
    }

    /// An object of a reference class keeps its environment in an attribute.
    pub fn stored_environment(self) -> Self {
        self.is_s4().then(|| self.attribute(".xData")).flatten().unwrap_or(self)
    }

    pub fn bound_names(self) -> Vec<Self> {
        if self.kind() != SEXPTYPE::ENVSXP {
            return Vec::new();
        }
        // SAFETY: it is an environment, and the names are protected until they are symbols.
        unsafe {
            let names = Self(Rf_protect(R_lsInternal3(self.0, 1, 0))).symbols().collect();
            Rf_unprotect(1);
            names
        }
    }

    /// Those of these names that are bound here.
    pub fn bindings(self, names: impl IntoIterator<Item = Self>) -> Vec<(Self, Binding)> {
        let all = names.into_iter().map(|name| (name, self.binding(name)));
        all.filter(|(_, bound)| bound.exists()).collect()
    }

    /// The bindings whose change is a change to the session. An object of a reference class gains
    /// a binding for each of its methods when that method is first used.
    pub fn state(self) -> Vec<(Self, Binding)> {
        let mut all = self.bindings(self.bound_names());
        all.retain(|(name, bound)| {
            !name.is_named(&[".Random.seed"])
                && !bound.value().is_some_and(|value| value.has_class(&["refMethodDef"]))
        });
        all
    }
}

/// The binding of `name` in the first of these frames that has one.
pub fn look_up(name: Object, frames: &[Object]) -> Binding {
    let mut all = frames.iter().map(|frame| frame.binding(name));
    all.find(|bound| bound.exists()).unwrap_or(Binding::Absent)
}
