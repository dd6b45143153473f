//! `glob`: the files whose names match a pattern.

use std::sync::Mutex;

use serde::Deserialize;

use super::{Failure, Output, Plan, call::Call, output::BUDGET, walk::Walk};
use crate::platform::{blocking, lock};

#[derive(Deserialize)]
struct Args {
    pattern: String,
    path: Option<String>,
}

pub(super) async fn plan(call: Call<'_>) -> Result<Plan<'_>, Failure> {
    let (tools, args) = (call.tools, call.arguments::<Args>()?);
    let walk = Walk::new(tools, args.path.as_deref(), Some(&args.pattern))?;
    let title = args.path.iter().fold(args.pattern, |pattern, path| format!("{pattern} in {path}"));
    let claim = walk.start.read_claim(&tools.workspace);
    Ok(Plan::reading(title, claim, blocking(move || Ok(Output::without_data(list(&walk)?)))))
}

fn list(walk: &Walk) -> Result<String, String> {
    let found = Mutex::new(Vec::new());
    walk.run(|| {
        |entry: &ignore::DirEntry| {
            let path = walk.show(entry.path());
            lock(&found).push(path);
        }
    })?;
    let mut found = std::mem::take(&mut *lock(&found));
    found.sort_unstable();
    let mut bytes = 0;
    let fits = found.iter().take_while(|path| {
        bytes += path.len() + 1;
        bytes <= BUDGET
    });
    let shown = fits.count();
    let mut text =
        if found.is_empty() { "No file matches.".into() } else { found[..shown].join("\n") };
    if shown < found.len() {
        text += &format!("\n[{shown} of {} files shown. Narrow the pattern.]", found.len());
    }
    Ok(text + &walk.skip_note())
}
