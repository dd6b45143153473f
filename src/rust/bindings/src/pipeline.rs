//! The functions that R calls for pipelines.

use extendr_api::prelude::extendr_module;

extendr_module! {
    mod pipeline;
}
