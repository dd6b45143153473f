//! `look`: what the user has in front of them. The host knows that, and this module applies the
//! rules for files to what is in their editor.

use std::path::PathBuf;

use serde::Deserialize;

use super::{Failure, Output, Plan, call::Call, located::Located, walk::is_code};
use crate::{
    govern::gate::Claim,
    protocol::{Notice, Question},
    settings::ShareData,
};

#[derive(Deserialize)]
struct Args {
    what: String,
}

/// The host's answer to [`Question::Look`].
#[derive(Deserialize)]
struct Sight {
    text: String,
    /// What may be sent under `share_data = "schema"`.
    outline: String,
    /// The file that `text` is from.
    path: Option<String>,
    /// A temporary file with the plot.
    plot: Option<PathBuf>,
    /// What the user is told that the model was shown, if there was anything to show.
    subject: Option<String>,
}

pub(super) async fn plan(call: Call<'_>) -> Result<Plan<'_>, Failure> {
    let (tools, Args { what }) = (call.tools, call.arguments()?);
    let question = Question::Look { call: call.id.into(), what: what.clone() };
    let sight = tools.host.ask::<Result<Sight, String>>(question).await??;
    let file = sight.path.as_ref().map(|path| Located::new(tools, path)).transpose()?;
    let claim = file.as_ref().map_or(Claim::harmless(), |file| file.read_claim(&tools.workspace));
    let run = async move {
        file.iter().for_each(|file| tools.egress.learn_file(&file.real));
        let is_code = file.is_some_and(|file| is_code(&file.real));
        let is_shown = match tools.settings.share_data {
            ShareData::All => true,
            ShareData::Schema => is_code || sight.outline == sight.text,
            // The user sees all of it when they are asked.
            ShareData::Review => false,
        };
        if let Some(subject) = sight.subject.filter(|_| is_shown) {
            tools.host.notice(Notice::Told, format!("Showed the model {subject}."));
        }
        let outline = if is_code { sight.text.clone() } else { sight.outline };
        let mut output = Output { text: sight.text, outline: Some(outline), ..Output::default() };
        output.attach_plots(sight.plot);
        Ok(output)
    };
    Ok(Plan::reading(what, claim, run))
}
