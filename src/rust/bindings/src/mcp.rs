//! The functions that R calls as an MCP client and as a server.

use std::time::Duration;

use hal_core::mcp::{Address, Client};
use hal_core::{Error, serve};

use crate::{Handle, convert::to_r, handle};

bindings! {
    mod mcp;

    fn client_new() {
        handle(Client::default())
    }

    fn client_id(client: Handle<Client>) {
        to_r(&client.0.id()?)
    }

    fn client_open(client: Handle<Client>, address: Address) {
        handle(client.0.open(address)?)
    }

    fn client_tools(client: Handle<Client>) {
        handle(client.0.tools()?)
    }

    fn client_call(client: Handle<Client>, name: String, json: String) {
        let arguments = json.parse().map_err(|error| Error::Internal(format!("{error}")))?;
        handle(client.0.start_call(name, arguments)?)
    }

    fn client_status(client: Handle<Client>) {
        to_r(&[client.0.is_connected()?, client.0.has_new_tools()?])
    }

    fn client_close(client: Handle<Client>) {
        handle(client.0.close()?)
    }

    fn served_start() {
        to_r(&serve::start()?)
    }

    fn served_waiting(milliseconds: u64) {
        to_r(&serve::waiting(Duration::from_millis(milliseconds)))
    }

    fn served_refuse() {
        to_r(&serve::refuse_waiting())
    }

    fn served_stop() {
        to_r(&serve::stop())
    }
}
