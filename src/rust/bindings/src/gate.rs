//! The functions that put a pipeline's direct calls to the gate.

use extendr_api::prelude::{Robj, extendr, extendr_module};
use hal_core::govern::direct::{DirectGate, foresee};

use crate::{
    convert::{from_r, to_r},
    handle, respond, with,
};

#[extendr]
fn gate_new(settings: Robj) -> Robj {
    respond(|| handle(DirectGate::new(from_r(&settings)?)?))
}

#[extendr]
fn gate_check(gate: Robj, call: Robj) -> Robj {
    with(gate, |gate: &mut DirectGate| to_r(&gate.check(&from_r(&call)?)?))
}

#[extendr]
fn gate_answer(gate: Robj, call: Robj, answer: Robj) -> Robj {
    with(gate, |gate: &mut DirectGate| to_r(&gate.answer(&from_r(&call)?, from_r(&answer)?)?))
}

#[extendr]
fn gate_foresee(policy: Robj, effect: Robj, written: Robj, approve: Robj) -> Robj {
    respond(|| {
        to_r(&foresee(from_r(&policy)?, from_r(&effect)?, from_r(&written)?, from_r(&approve)?))
    })
}

extendr_module! {
    mod gate;
    fn gate_new;
    fn gate_check;
    fn gate_answer;
    fn gate_foresee;
}
