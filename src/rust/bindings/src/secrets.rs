//! Tells the scanner of the secrets in the user's objects.

use hal_core::govern::egress;

use crate::{convert::to_r, define::Raw, secret_hints};

bindings! {
    mod secrets;

    fn may_hold_secret(list: Raw) {
        to_r(&secret_hints::may_hold_secret(&list.0)?)
    }

    fn secret_names(names: Vec<Option<String>>) {
        let is_secret = |name: &Option<String>| name.as_deref().is_some_and(egress::may_name_secret);
        to_r(&Vec::from_iter(names.iter().map(is_secret)))
    }

    fn secret_learn_field(name: Option<String>, values: Vec<Option<String>>, any_name: bool) {
        let values = Vec::from_iter(values.into_iter().flatten());
        let name = name.filter(|name| !name.is_empty());
        to_r(&egress::learn_field(name.as_deref().unwrap_or("a setting"), &values, any_name))
    }
}
