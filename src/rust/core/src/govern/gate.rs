//! Decides whether a call may run.
//!
//! A tool says what is at stake in a call (a [`Claim`]), and the table in [`decide`] gives the
//! decision under the user's policy. Nothing here waits: when the decision is to ask,
//! [`Gate::check`] returns the question, and the caller brings the reply to [`Gate::answer`].

use std::{
    collections::HashSet,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    audit::Auditor,
    egress::secrets,
    permission::{Lasting, Permission},
    typed::TypedAddresses,
};
use crate::{
    Error,
    platform::lock,
    protocol::{Effect, Preview, Question, Refusal, RefusedBy},
    settings::Policy,
};

/// What is at stake in a call. Each is a row of the table in [`decide`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Risk {
    /// A read where reading is expected.
    None,
    /// A change that can be undone, or a confined command.
    Undoable,
    /// In plan mode, R code of which every call is known only to look.
    Looking,
    /// It acts elsewhere, or cannot be undone.
    Lasting,
    /// The user wrote this call in a pipeline's file, or its address in a prompt.
    Written,
    /// A pipeline makes this call itself, and the user allowed it by name beforehand.
    Allowed,
    /// A model chose this call, and the user allowed its tool by name beforehand. It still runs if
    /// there is nobody to ask.
    AllowedTool,
    /// The user's rules say to ask.
    Approval,
    /// It may read a private path.
    Private,
    /// Code that hits the default denylist.
    Denylisted,
    /// Code that hits the user's own denylist, or would end or hang the session.
    Forbidden,
    /// In plan mode, any change other than an edit of the plan.
    OutsidePlan,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Run,
    Ask,
    Refuse,
}

pub(super) fn decide(policy: Policy, risk: Risk) -> Decision {
    use Decision::{Ask, Refuse, Run};
    let [guarded, auto_allow, auto_deny, ask] = match risk {
        Risk::None => [Run, Run, Run, Run],
        Risk::Allowed => [Run, Run, Refuse, Run],
        Risk::Undoable | Risk::Looking | Risk::Written | Risk::AllowedTool => {
            [Run, Run, Refuse, Ask]
        }
        Risk::Lasting => [Ask, Run, Refuse, Ask],
        Risk::Private | Risk::Approval => [Ask, Ask, Refuse, Ask],
        Risk::Denylisted => [Ask, Refuse, Refuse, Ask],
        Risk::Forbidden | Risk::OutsidePlan => [Refuse, Refuse, Refuse, Refuse],
    };
    match policy {
        Policy::Guarded => guarded,
        Policy::AutoAllow => auto_allow,
        Policy::AutoDeny => auto_deny,
        Policy::Ask => ask,
    }
}

/// What a tool says is at stake in one call.
#[derive(Debug)]
pub(crate) struct Claim {
    pub risk: Risk,
    /// Completes "This call …".
    pub reason: String,
    /// The kind of call that "always" would cover. Completes "Always allow …".
    pub kind: String,
    /// The permissions that together cover the call. With none, no answer to it is kept for good.
    pub needs: Vec<Permission>,
}

impl Claim {
    pub fn new(risk: Risk, reason: impl Into<String>, kind: impl Into<String>) -> Self {
        Self { risk, reason: reason.into(), kind: kind.into(), needs: Vec::new() }
    }

    pub fn needing(risk: Risk, reason: impl Into<String>, needs: Vec<Permission>) -> Self {
        let kind = Vec::from_iter(needs.iter().map(Permission::to_string)).join(" and ");
        Self { needs, ..Self::new(risk, reason, kind) }
    }

    pub fn of_host(host: &str) -> Self {
        Self::needing(
            Risk::Lasting,
            format!("connects to {host}"),
            vec![Permission::Host(host.into())],
        )
    }

    pub fn harmless() -> Self {
        Self::new(Risk::None, "only reads", "")
    }

    /// The claim for a function of which only the effect is known. If the user has agreed to the
    /// call beforehand, `consent` is the row that says how.
    pub fn of_function(
        name: &str,
        effect: Effect,
        needs_approval: bool,
        consent: Option<Risk>,
    ) -> Self {
        let (risk, reason) = match effect {
            _ if needs_approval => (Risk::Approval, "needs approval"),
            Effect::Read => return Self::harmless(),
            Effect::Write => (Risk::Undoable, "may change things in the session"),
            Effect::External => (Risk::Lasting, "acts outside the session"),
        };
        Self::needing(consent.unwrap_or(risk), reason, vec![Permission::Tool(name.into())])
    }
}

/// One call, as the gate sees it.
pub(crate) struct Case<'a> {
    pub call: &'a str,
    pub tool: &'a str,
    pub effect: Effect,
    pub input: &'a Value,
    pub preview: &'a Preview,
    pub claim: &'a Claim,
    /// The files that it is known to write. `None` if it changes nothing.
    pub writes: Option<&'a [PathBuf]>,
}

/// What becomes of a call.
#[derive(Debug, Serialize)]
#[serde(tag = "decision", rename_all = "lowercase")]
pub enum Verdict {
    Run,
    Refuse { refusal: Refusal },
    Ask { question: Question },
}

/// The reply to [`Question::Permit`].
#[derive(Deserialize)]
#[serde(tag = "answer", rename_all = "lowercase")]
pub enum Answer {
    Yes,
    /// For the rest of the conversation.
    Always,
    /// For good, in this project.
    Project,
    No {
        reason: Option<String>,
    },
    /// There is nobody to ask.
    Nobody,
}

/// What the user has allowed for the rest of a conversation.
#[derive(Default)]
pub(crate) struct Allowed {
    kinds: HashSet<String>,
    permissions: Vec<Permission>,
    pub addresses: TypedAddresses,
}

pub(crate) type AlwaysAllowed = Arc<Mutex<Allowed>>;

#[derive(Clone)]
pub(crate) struct Gate {
    pub policy: Policy,
    /// In plan mode, the one file that may be written, with its links followed.
    pub plan_file: Option<PathBuf>,
    /// Keeps a claim's reason out of refusals, since it may quote a path from the user's data.
    pub hides_reasons: bool,
    pub always: AlwaysAllowed,
    /// `None` outside a project.
    pub lasting: Option<Lasting>,
    pub auditor: Arc<Auditor>,
}

impl Gate {
    /// A verdict to run or refuse is in the audit by the time it is returned.
    pub fn check(&self, case: &Case) -> Result<Verdict, Error> {
        let Claim { reason, kind, .. } = case.claim;
        let decision = decide(self.policy, self.risk(case));
        let kept = (decision == Decision::Ask).then(|| self.kept_for(case.claim)).flatten();
        let (entry, verdict) = match decision {
            Decision::Run => ("allowed", Verdict::Run),
            Decision::Refuse => {
                let why = match self.risk(case) {
                    Risk::OutsidePlan => "in which a call may only look",
                    _ => "which is not allowed here",
                };
                ("refused", self.refuse(case, RefusedBy::Rules, why))
            }
            Decision::Ask if self.covers(case.claim, &[]) => ("allowed always", Verdict::Run),
            Decision::Ask if kept.as_ref().is_some_and(|kept| self.covers(case.claim, kept)) => {
                ("allowed in this project", Verdict::Run)
            }
            Decision::Ask => {
                let question = Question::Permit {
                    call: case.call.into(),
                    tool: case.tool.into(),
                    effect: case.effect,
                    input: case.input.clone(),
                    preview: case.preview.clone(),
                    reason: reason.clone(),
                    always: kind.clone(),
                    lasting: kept.is_some(),
                };
                return Ok(Verdict::Ask { question });
            }
        };
        self.auditor.decision(case.tool, entry, &case.preview.summary()).map(|()| verdict)
    }

    /// Settles a case that [`Self::check`] asked about. It never asks again.
    pub fn answer(&self, case: &Case, answer: Answer) -> Result<Verdict, Error> {
        let Claim { kind, needs, .. } = case.claim;
        let (entry, verdict) = match answer {
            Answer::Yes => {
                // A host is asked about once in a conversation.
                let hosts = needs.iter().filter(|need| matches!(need, Permission::Host(_)));
                lock(&self.always).permissions.extend(hosts.cloned());
                ("allowed by the user", Verdict::Run)
            }
            Answer::Project if self.kept_for(case.claim).is_some() => {
                self.lasting.iter().try_for_each(|lasting| lasting.add(needs))?;
                ("allowed in this project", Verdict::Run)
            }
            Answer::Always | Answer::Project => {
                let always = &mut *lock(&self.always);
                always.kinds.insert(kind.clone());
                always.permissions.extend_from_slice(needs);
                ("allowed always", Verdict::Run)
            }
            Answer::No { reason } => {
                let quote = reason.map(|reason| format!(" (\"{reason}\")")).unwrap_or_default();
                let why = format!("and the user said no{quote}");
                ("refused by the user", self.refuse(case, RefusedBy::User, &why))
            }
            Answer::Nobody if case.claim.risk == Risk::AllowedTool => ("allowed", Verdict::Run),
            Answer::Nobody => {
                let why = "and there is nobody to approve it";
                ("refused: nobody to ask", self.refuse(case, RefusedBy::Nobody, why))
            }
        };
        self.auditor.decision(case.tool, entry, &case.preview.summary()).map(|()| verdict)
    }

    /// Whether the user has written this very address in a prompt of the conversation.
    pub fn was_typed(&self, address: &str) -> bool {
        lock(&self.always).addresses.contains(address)
    }

    /// Whether the answers so far in this conversation cover a claim, together with those `kept`.
    fn covers(&self, claim: &Claim, kept: &[Permission]) -> bool {
        let always = lock(&self.always);
        let is_given = |need| always.permissions.iter().chain(kept).any(|given| given.covers(need));
        always.kinds.contains(&claim.kind)
            || (!claim.needs.is_empty() && claim.needs.iter().all(is_given))
    }

    /// The project's lasting permissions, if they can apply to this claim. They never stand in for a
    /// user or a policy function that wants to be asked about every call, and hold no secret.
    fn kept_for(&self, claim: &Claim) -> Option<Vec<Permission>> {
        let applies = self.policy == Policy::Guarded
            && matches!(claim.risk, Risk::Lasting | Risk::Denylisted)
            && !claim.needs.is_empty()
            && secrets().scanner().find(&claim.kind, "").is_empty();
        self.lasting.as_ref().filter(|_| applies)?.list().ok()
    }

    /// Tells the user how to allow a call that was refused because there was nobody to ask.
    pub fn advice(&self, Case { tool, claim, .. }: &Case) -> String {
        let change = match (claim.risk, self.policy) {
            (Risk::Denylisted, _) => {
                "`permission_policy` to a function, or `eval_denylist = FALSE`"
            }
            (Risk::Private, _) => "`permission_policy` to a function, or change `private`",
            (Risk::Undoable, Policy::Ask) => "`permission_policy = \"guarded\"`",
            _ => "`permission_policy` to a function or to \"auto-allow\"",
        };
        let reason = &claim.reason;
        format!(
            "Refused `{tool}`, which {reason}: there is nobody to ask. To allow it, set {change}."
        )
    }

    /// The row of the table that the case falls under.
    fn risk(&self, case: &Case) -> Risk {
        match (&self.plan_file, case.writes) {
            (Some(plan), Some([path])) if case.preview.diff && path == plan => Risk::None,
            (Some(_), Some(_)) if case.claim.risk != Risk::Looking => Risk::OutsidePlan,
            _ => case.claim.risk,
        }
    }

    /// A refusal goes to the model too, so it never names a setting: only the user is told how to
    /// lift a rule.
    fn refuse(&self, case: &Case, by: RefusedBy, why: &str) -> Verdict {
        let reason = match self.risk(case) {
            _ if self.hides_reasons => "needs permission",
            Risk::OutsidePlan if case.claim.risk != Risk::OutsidePlan => {
                "may change things, and this is plan mode"
            }
            _ => &case.claim.reason,
        };
        let message = format!("Permission denied: this call {reason}, {why}.");
        Verdict::Refuse { refusal: Refusal { by, message } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What becomes of a call under each policy: guarded, auto-allow, auto-deny and ask. If the
    /// gate asks, `answer` is given when there is one.
    fn verdicts(risk: Risk, plan_mode: bool, answer: fn() -> Option<Answer>) -> String {
        let claim = &Claim::new(risk, "does it", "such calls");
        let (input, preview) = (&Value::Null, &Preview::default());
        let case = Case {
            call: "1",
            tool: "t",
            effect: Effect::Write,
            input,
            preview,
            claim,
            writes: Some(&[]),
        };
        let policies = [Policy::Guarded, Policy::AutoAllow, Policy::AutoDeny, Policy::Ask];
        let words = policies.map(|policy| {
            let gate = Gate {
                policy,
                plan_file: plan_mode.then(|| "plan.md".into()),
                hides_reasons: false,
                always: Arc::default(),
                lasting: None,
                auditor: Auditor::new("", None).unwrap().into(),
            };
            let verdict = match (gate.check(&case).unwrap(), answer()) {
                (Verdict::Ask { .. }, Some(answer)) => gate.answer(&case, answer).unwrap(),
                (verdict, _) => verdict,
            };
            serde_json::json!(verdict)["decision"].as_str().unwrap().to_owned()
        });
        words.join(" ")
    }

    #[test]
    fn each_row_gives_its_decision_under_each_policy() {
        for (risk, expected) in [
            (Risk::None, "run run run run"),
            (Risk::Allowed, "run run refuse run"),
            (Risk::Undoable, "run run refuse ask"),
            (Risk::Written, "run run refuse ask"),
            (Risk::AllowedTool, "run run refuse ask"),
            (Risk::Lasting, "ask run refuse ask"),
            (Risk::Approval, "ask ask refuse ask"),
            (Risk::Private, "ask ask refuse ask"),
            (Risk::Denylisted, "ask refuse refuse ask"),
            (Risk::Forbidden, "refuse refuse refuse refuse"),
        ] {
            assert_eq!(verdicts(risk, false, || None), expected, "{risk:?}");
            assert_eq!(verdicts(risk, true, || None), "refuse refuse refuse refuse", "{risk:?}");
        }
    }

    #[test]
    fn in_plan_mode_code_that_only_looks_is_judged_as_any_code_is() {
        assert_eq!(verdicts(Risk::Looking, true, || None), "run run refuse ask");
    }

    #[test]
    fn with_nobody_to_ask_only_a_tool_that_was_allowed_beforehand_runs() {
        let unattended = |risk| verdicts(risk, false, || Some(Answer::Nobody));
        assert_eq!(unattended(Risk::AllowedTool), "run run refuse run");
        assert_eq!(unattended(Risk::Written), "run run refuse refuse");
        assert_eq!(unattended(Risk::Private), "refuse refuse refuse refuse");
    }
}
