//! `glob`: the files whose names match a pattern.

use std::sync::Mutex;

use serde::Deserialize;

use super::{Failure, Output, Plan, Preview, output::BUDGET, walk::Walk};
use crate::{
    conversation::Context,
    process::{blocking, lock},
};

#[derive(Deserialize)]
pub(super) struct Args {
    pattern: String,
    path: Option<String>,
}

pub(super) fn plan(context: &Context, args: Args) -> Result<Plan<'_>, Failure> {
    let walk = Walk::new(context, args.path.as_deref(), Some(&args.pattern))?;
    let title = args.path.iter().fold(args.pattern, |pattern, path| format!("{pattern} in {path}"));
    let claim = walk.start.read_claim(context);
    Ok(Plan {
        preview: Preview::titled(title),
        claim,
        writes: None,
        run: Box::pin(blocking(move || Ok(Output::without_data(list(&walk)?)))),
    })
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
