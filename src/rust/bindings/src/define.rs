//! The `bindings!` macro, and the types that a binding's arguments can have.

use extendr_api::prelude::{ExternalPtr, Robj};
use hal_core::Error;
use serde::de::DeserializeOwned;

/// Defines functions that R can call, and the extendr module that registers them. Each argument is
/// converted to its declared type, and each body gives a `Result<Robj, Error>`.
macro_rules! bindings {
    (mod $module:ident; $($(#[$doc:meta])* fn $name:ident($($arg:ident: $type:ty),*) $body:block)*) => {
        use extendr_api::prelude::Robj;
        $(
            $(#[$doc])*
            #[extendr_api::extendr]
            fn $name($($arg: Robj),*) -> Robj {
                crate::respond(|| {
                    $(#[allow(unused_mut)] let mut $arg: $type = crate::Argument::read($arg)?;)*
                    $body
                })
            }
        )*
        extendr_api::extendr_module! { mod $module; $(fn $name;)* }
    };
}

pub trait Argument: Sized {
    fn read(object: Robj) -> Result<Self, Error>;
}

/// Plain data. See [`convert`](crate::convert) for the rules.
impl<T: DeserializeOwned> Argument for T {
    fn read(object: Robj) -> Result<Self, Error> {
        crate::convert::from_r(&object)
    }
}

/// An R object as it is.
pub struct Raw(pub Robj);

impl Argument for Raw {
    fn read(object: Robj) -> Result<Self, Error> {
        Ok(Self(object))
    }
}

/// A Rust value that R was given by [`handle`](crate::handle).
pub struct Handle<T>(pub ExternalPtr<T>);

impl<T: 'static> Argument for Handle<T> {
    fn read(object: Robj) -> Result<Self, Error> {
        // A pointer is null once it has been through R's `serialize()`.
        let pointer = ExternalPtr::<T>::try_from(object).ok();
        pointer.filter(|pointer| pointer.try_addr().is_ok()).map(Self).ok_or(Error::Detached)
    }
}
