//! The gate for direct calls: those that a pipeline makes itself, with no model and no turn.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::{
    audit::Auditor,
    egress::scanner_now,
    gate::{AlwaysAllowed, Answer, Case, Claim, Decision, Gate, Risk, Verdict, decide},
};
use crate::{
    Error,
    protocol::{Effect, Preview, Question},
    settings::{Homes, Policy},
};

#[derive(Deserialize)]
pub struct DirectSettings {
    permission_policy: Policy,
    audit_file: Option<PathBuf>,
    homes: Homes,
}

#[derive(Deserialize)]
pub struct DirectCall {
    tool: String,
    effect: Effect,
    /// The arguments as the user and the audit are shown them.
    text: String,
    /// The user wrote the call, and no model did.
    written: bool,
    /// The user allowed it by name beforehand.
    allowed: bool,
}

/// The gate of one run. An "always" holds for as long as this does.
pub struct DirectGate {
    settings: DirectSettings,
    always: AlwaysAllowed,
}

impl DirectGate {
    pub fn new(settings: DirectSettings) -> Self {
        Self { settings, always: AlwaysAllowed::default() }
    }

    /// Call this on the host's thread, since it may read the environment.
    pub fn check(&self, call: &DirectCall) -> Result<Verdict, Error> {
        let mut verdict = call.as_case(|case| self.open()?.check(case))?;
        if let Verdict::Ask { question: Question::Permit { preview, .. } } = &mut verdict {
            preview.body = scanner_now(&self.settings.homes).mask(&preview.body);
        }
        Ok(verdict)
    }

    pub fn answer(&self, call: &DirectCall, answer: Answer) -> Result<Verdict, Error> {
        call.as_case(|case| self.open()?.answer(case, answer))
    }

    /// The host keeps a run after its end, so the audit file is open for one decision at a time.
    fn open(&self) -> Result<Gate, Error> {
        Ok(Gate {
            policy: self.settings.permission_policy,
            plan_file: None,
            hides_reasons: false,
            always: self.always.clone(),
            lasting: None,
            auditor: Auditor::new("", self.settings.audit_file.as_deref())?.into(),
        })
    }
}

impl DirectCall {
    fn as_case<T>(&self, judge: impl FnOnce(&Case) -> T) -> T {
        let consent =
            self.allowed.then_some(Risk::Allowed).or(self.written.then_some(Risk::Written));
        judge(&Case {
            call: "",
            tool: &self.tool,
            effect: self.effect,
            input: &Value::Null,
            preview: &Preview::code(&self.text),
            claim: &Claim::of_function(&self.tool, self.effect, false, consent),
            writes: None,
        })
    }
}

/// What the gate would do with a call, for a pipeline's plan. It leaves no entry in the audit.
pub fn predict(policy: Policy, effect: Effect, written: bool, needs_approval: bool) -> Decision {
    let consent = written.then_some(Risk::Written);
    decide(policy, Claim::of_function("", effect, needs_approval, consent).risk)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn gate(policy: &str, folder: &tempfile::TempDir) -> DirectGate {
        let (home, audit) = (folder.path(), folder.path().join("audit"));
        let settings = json!({"permission_policy": policy, "homes": {"r": home, "system": home}, "audit_file": audit});
        DirectGate::new(from_value(settings).unwrap())
    }

    fn call(effect: Effect, written: bool, allowed: bool) -> DirectCall {
        DirectCall { tool: "Db.drop".into(), effect, text: "n = 1".into(), written, allowed }
    }

    fn check(gate: &DirectGate, call: &DirectCall) -> Value {
        json!(gate.check(call).unwrap())
    }

    #[test]
    fn the_decision_depends_on_who_wrote_the_call_and_what_was_allowed() {
        let folder = tempfile::tempdir().unwrap();
        let decisions = |call: DirectCall| {
            ["guarded", "auto-allow", "auto-deny", "ask"]
                .map(|policy| check(&gate(policy, &folder), &call)["decision"].clone())
        };
        assert_eq!(decisions(call(Effect::Read, false, false)), ["run"; 4]);
        assert_eq!(decisions(call(Effect::Write, false, false)), ["run", "run", "refuse", "ask"]);
        assert_eq!(
            decisions(call(Effect::External, false, false)),
            ["ask", "run", "refuse", "ask"]
        );
        assert_eq!(decisions(call(Effect::External, true, false)), ["run", "run", "refuse", "ask"]);
        assert_eq!(decisions(call(Effect::External, false, true)), ["run", "run", "refuse", "run"]);
    }

    #[test]
    fn each_answer_is_audited_and_always_holds_for_one_gate() {
        let folder = tempfile::tempdir().unwrap();
        let (first, call) = (gate("ask", &folder), call(Effect::External, true, false));
        let answer = |answer| json!(first.answer(&call, answer).unwrap());
        let question = &check(&first, &call)["question"];
        assert_eq!([&question["type"], &question["always"]], ["permit", "the tool Db.drop"]);
        assert_eq!(answer(Answer::Nobody)["refusal"]["by"], "nobody");
        assert_eq!(
            answer(Answer::No { reason: Some("not now".into()) })["refusal"]["message"],
            "Permission denied: this call acts outside the session, and the user said no (\"not now\")."
        );
        assert_eq!(answer(Answer::Yes)["decision"], "run");
        assert_eq!(check(&first, &call)["decision"], "ask");
        assert_eq!(answer(Answer::Always)["decision"], "run");
        assert_eq!(check(&first, &call)["decision"], "run");
        assert_eq!(check(&gate("ask", &folder), &call)["decision"], "ask");

        let audit = std::fs::read_to_string(folder.path().join("audit")).unwrap();
        let decisions = audit.lines().map(|line| line.parse::<Value>().unwrap()["decision"].take());
        assert_eq!(
            Vec::from_iter(decisions),
            [
                "refused: nobody to ask",
                "refused by the user",
                "allowed by the user",
                "allowed always",
                "allowed always"
            ]
        );
    }

    #[test]
    fn a_question_shows_no_secret() {
        let folder = tempfile::tempdir().unwrap();
        let secret = "d1r3ct-q7w8e9r0t1y2";
        crate::govern::egress::learn("DIRECT_KEY", secret);
        let call = DirectCall { text: format!("x = {secret}"), ..call(Effect::Write, true, false) };
        let shown = check(&gate("ask", &folder), &call)["question"]["preview"]["body"].to_string();
        assert!(shown.starts_with("\"x = ") && !shown.contains(secret), "{shown}");
    }
}
