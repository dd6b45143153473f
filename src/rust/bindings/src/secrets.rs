//! Tells the scanner of the secrets in the user's objects.

use extendr_api::prelude::{Robj, extendr, extendr_module};
use hal_core::govern::egress;

use crate::{
    convert::{from_r, to_r},
    respond,
};

#[extendr]
fn secret_names(names: Robj) -> Robj {
    respond(|| {
        let names: Vec<Option<String>> = from_r(&names)?;
        to_r(&Vec::from_iter(
            names.iter().map(|name| name.as_deref().is_some_and(egress::may_name_secret)),
        ))
    })
}

#[extendr]
fn secret_learn_field(name: Robj, values: Robj, any_name: Robj) -> Robj {
    respond(|| {
        let name: Option<String> = from_r(&name)?;
        let values: Vec<Option<String>> = from_r(&values)?;
        let values = Vec::from_iter(values.into_iter().flatten());
        let name = name.filter(|name| !name.is_empty());
        egress::learn_field(name.as_deref().unwrap_or("a setting"), &values, from_r(&any_name)?);
        to_r(&())
    })
}

extendr_module! {
    mod secrets;
    fn secret_names;
    fn secret_learn_field;
}
