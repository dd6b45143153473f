//! The one decision table for every tool call.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Error,
    conversation::{Context, Notice, Question, Refusal, RefusedBy},
    process::lock,
    settings::ShareData,
    tool::{Effect, Preview},
};

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Policy {
    Guarded,
    AutoAllow,
    AutoDeny,
    /// The host asks the user, or calls the user's function.
    Ask,
}

/// What is at stake in a call.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Risk {
    /// A read where reading is expected.
    None,
    /// A change that can be undone, or a confined command.
    Undoable,
    /// It acts elsewhere, or cannot be undone.
    Lasting,
    /// The user wrote the call, or allowed it beforehand.
    Vouched,
    /// The user's rules say to ask.
    Approval,
    /// It may read a private path.
    Private,
    /// Code that hits the default denylist.
    Denylisted,
    /// Code that hits the user's own denylist, or would end or hang the session.
    Forbidden,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Run,
    Ask,
    Refuse,
}

fn decide(policy: Policy, risk: Risk) -> Decision {
    use Decision::{Ask, Refuse, Run};
    let [guarded, auto_allow, auto_deny, ask] = match risk {
        Risk::None => [Run, Run, Run, Run],
        Risk::Undoable | Risk::Vouched => [Run, Run, Refuse, Ask],
        Risk::Lasting => [Ask, Run, Refuse, Ask],
        Risk::Private | Risk::Approval => [Ask, Ask, Refuse, Ask],
        Risk::Denylisted => [Ask, Refuse, Refuse, Ask],
        Risk::Forbidden => [Refuse, Refuse, Refuse, Refuse],
    };
    match policy {
        Policy::Guarded => guarded,
        Policy::AutoAllow => auto_allow,
        Policy::AutoDeny => auto_deny,
        Policy::Ask => ask,
    }
}

impl Risk {
    /// The risk of a function that has this effect.
    pub fn of(effect: Effect, vouched: bool, approval: bool) -> Self {
        match effect {
            Effect::Read if !approval => Self::None,
            _ if vouched => Self::Vouched,
            _ if approval => Self::Approval,
            Effect::Write => Self::Undoable,
            _ => Self::Lasting,
        }
    }
}

/// What becomes of a call to a function with this effect.
pub fn foresee(policy: Policy, effect: Effect, vouched: bool, approval: bool) -> Decision {
    decide(policy, Risk::of(effect, vouched, approval))
}

/// A tool's account of one call.
#[derive(Debug)]
pub(crate) struct Claim {
    pub risk: Risk,
    /// Completes "This call …".
    pub reason: String,
    /// The kind of call that "always" would cover. Completes "Always allow …".
    pub kind: String,
}

impl Claim {
    pub fn new(risk: Risk, reason: impl Into<String>, kind: impl Into<String>) -> Self {
        Self { risk, reason: reason.into(), kind: kind.into() }
    }

    pub fn harmless() -> Self {
        Self::new(Risk::None, "only reads", "")
    }
}

/// The call that a claim is about.
pub(crate) struct Subject<'a> {
    pub call: &'a str,
    pub tool: &'a str,
    pub effect: Effect,
    pub input: &'a Value,
    pub preview: &'a Preview,
}

#[derive(Deserialize)]
#[serde(tag = "answer", rename_all = "lowercase")]
enum Answer {
    Yes,
    Always,
    No {
        reason: Option<String>,
    },
    /// There is nobody to ask.
    Nobody,
}

/// Decides whether a call may run. A refusal goes to the model too, so it never names a
/// setting: how to lift a rule is the user's business.
pub(crate) async fn check(
    context: &Context,
    subject: Subject<'_>,
    claim: &Claim,
) -> Result<Result<(), Refusal>, Error> {
    let Claim { risk, reason, kind } = claim;
    // A reason may quote a path that came from the user's data.
    let told =
        if context.settings.share_data == ShareData::Schema { "needs permission" } else { reason };
    let refused = |by, why: &str| {
        Err(Refusal {
            by,
            message: format!("Permission denied: this call {told}{why}. Nothing ran."),
        })
    };
    let (decision, verdict) = match decide(context.settings.permission_policy, *risk) {
        Decision::Run => ("allowed", Ok(())),
        Decision::Refuse => ("refused", refused(RefusedBy::Rules, ", which is not allowed here")),
        Decision::Ask if lock(&context.always).contains(kind) => ("allowed always", Ok(())),
        Decision::Ask => match context.ask(question(&subject, claim)).await? {
            Answer::Yes => ("allowed by the user", Ok(())),
            Answer::Always => {
                lock(&context.always).insert(kind.clone());
                ("allowed always", Ok(()))
            }
            Answer::No { reason: None } => {
                ("refused by the user", refused(RefusedBy::User, ", and the user said no"))
            }
            Answer::No { reason: Some(why) } => (
                "refused by the user",
                refused(RefusedBy::User, &format!(", and the user said no (\"{why}\")")),
            ),
            Answer::Nobody if *risk == Risk::Vouched => ("allowed", Ok(())),
            Answer::Nobody => {
                let message = format!(
                    "Refused `{}`, which {reason}: there is nobody to ask. {}",
                    subject.tool,
                    remedy(*risk, context.settings.permission_policy)
                );
                context.host.notice(Notice::Refused, context.egress.mask(&message));
                (
                    "refused: nobody to ask",
                    refused(RefusedBy::Nobody, ", and there is nobody to approve it"),
                )
            }
        },
    };
    context.auditor.decision(subject.tool, decision, &subject.preview.summary())?;
    Ok(verdict)
}

fn question(subject: &Subject, claim: &Claim) -> Question {
    Question::Permit {
        call: subject.call.into(),
        tool: subject.tool.into(),
        effect: subject.effect,
        input: subject.input.clone(),
        preview: subject.preview.clone(),
        reason: claim.reason.clone(),
        always: claim.kind.clone(),
    }
}

fn remedy(risk: Risk, policy: Policy) -> &'static str {
    match (risk, policy) {
        (Risk::Denylisted, _) => {
            "To allow it, set `permission_policy` to a function, or `eval_denylist = FALSE`."
        }
        (Risk::Private, _) => {
            "To allow it, set `permission_policy` to a function, or change `private`."
        }
        (Risk::Undoable, Policy::Ask) => "To allow it, set `permission_policy = \"guarded\"`.",
        _ => "To allow it, set `permission_policy` to a function or to \"auto-allow\".",
    }
}
