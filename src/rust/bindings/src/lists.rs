//! The functions that R calls to list skills, jobs and lasting permissions, and to remove one.

use std::path::PathBuf;

use hal_core::{
    Places,
    govern::permission::{Lasting, Permission},
};

use crate::convert::to_r;

bindings! {
    mod lists;

    fn skills_find(places: Places, working_dir: PathBuf, private: Vec<String>) {
        to_r(&hal_core::skills(&places, &working_dir, &private)?)
    }

    fn jobs_list() {
        to_r(&hal_core::jobs())
    }

    /// With `NULL`, all of them.
    fn jobs_remove(ids: Option<Vec<u32>>) {
        to_r(&hal_core::remove_jobs(ids.as_deref()))
    }

    fn permissions_list(places: Places, working_dir: PathBuf) {
        let lasting = Lasting::here(&places, &working_dir)?;
        to_r(&lasting.map_or(Ok(Vec::new()), |lasting| lasting.list())?)
    }

    fn permissions_remove(places: Places, working_dir: PathBuf, gone: Vec<Permission>) {
        to_r(&Lasting::here(&places, &working_dir)?.map(|lasting| lasting.remove(&gone)).transpose()?)
    }
}
