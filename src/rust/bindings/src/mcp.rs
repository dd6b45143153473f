//! The functions that R calls as an MCP client and as a server.

use std::time::Duration;

use extendr_api::prelude::{Robj, extendr, extendr_module};
use hal_core::{Error, mcp::Client, serve};

use crate::{
    convert::{from_r, to_r},
    handle, respond, with,
};

#[extendr]
fn client_new() -> Robj {
    respond(|| handle(Client::default()))
}

#[extendr]
fn client_id(client: Robj) -> Robj {
    with(client, |client: &mut Client| to_r(&client.id()?))
}

#[extendr]
fn client_open(client: Robj, address: Robj) -> Robj {
    with(client, |client: &mut Client| handle(client.open(from_r(&address)?)?))
}

#[extendr]
fn client_tools(client: Robj) -> Robj {
    with(client, |client: &mut Client| handle(client.tools()?))
}

#[extendr]
fn client_call(client: Robj, name: Robj, json: Robj) -> Robj {
    with(client, |client: &mut Client| {
        let arguments = from_r::<String>(&json)?.parse();
        handle(client.start_call(
            from_r(&name)?,
            arguments.map_err(|error| Error::Internal(format!("{error}")))?,
        )?)
    })
}

#[extendr]
fn client_standing(client: Robj) -> Robj {
    with(client, |client: &mut Client| to_r(&client.standing()?))
}

#[extendr]
fn client_close(client: Robj) -> Robj {
    with(client, |client: &mut Client| handle(client.close()?))
}

#[extendr]
fn served_start() -> Robj {
    respond(|| to_r(&serve::start()?))
}

#[extendr]
fn served_waiting(milliseconds: Robj) -> Robj {
    respond(|| to_r(&serve::waiting(Duration::from_millis(from_r(&milliseconds)?))))
}

#[extendr]
fn served_refuse() -> Robj {
    respond(|| {
        serve::refuse_waiting();
        to_r(&())
    })
}

#[extendr]
fn served_stop() -> Robj {
    respond(|| {
        serve::stop();
        to_r(&())
    })
}

extendr_module! {
    mod mcp;
    fn client_new;
    fn client_id;
fn client_open;
    fn client_tools;
    fn client_call;
    fn client_standing;
    fn client_close;
    fn served_start;
    fn served_waiting;
    fn served_refuse;
    fn served_stop;
}
