use serde_json::{Value, json};

use super::{diagnostic::Severity, *};

const SAMPLE: &str = r#"// A comment.
policy Careful : DenyTools("*.delete") & ApproveEffects(external) & DenyArgs(Board, "title", "^x")
tool Board : Jira(Env.JIRA_TOKEN, site: "lab.example.com", tags: [1, -2.5, true, null])
agent Triage [openai/gpt-4o-mini, temp: 0.2]
  equips Board
  requires Careful
  system """Be
brief."""
@timeout(2m) /* another */
pipeline Report(log: String, more: Map<String, List<Int>>) -> Result:
  log
    |> Triage.headline('Sum up é {{log}}.', tools: auto) as headline
    |> Board.create_issue(project: "PKG", title: context.data.headline, wait: 5ms)
    |> System.Notify()
"#;

fn program(source: &str) -> Program {
    parse(source.as_bytes()).unwrap()
}

fn known() -> Known {
    serde_json::from_value(json!({"providers": {"Jira": {}, "P": {}}})).unwrap()
}

fn brief(diagnostic: &Diagnostic) -> String {
    let code = serde_json::to_value(diagnostic.code).unwrap();
    format!("{}:{} {}", diagnostic.at.line, diagnostic.at.column, code.as_str().unwrap())
}

fn fault(source: &str) -> String {
    brief(&parse(source.as_bytes()).unwrap_err().diagnostic)
}

fn faults(source: &str) -> Vec<String> {
    program(source).validate(&known()).iter().map(brief).collect()
}

fn steps(source: &str, name: &str) -> Value {
    serde_json::to_value(program(source).steps(name)).unwrap()
}

#[test]
fn the_sample_is_clean_however_it_is_saved() {
    assert_eq!(faults(SAMPLE), [""; 0]);
    let expected = steps(SAMPLE, "Report");
    assert_eq!(expected["timeout"], 120.0);
    assert_eq!(expected["stages"][1]["named"]["wait"]["value"], 0.005);
    let marked = format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"));
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [marked.into_bytes(), SAMPLE.replace('\n', "\r").into_bytes(), utf16] {
        assert_eq!(serde_json::to_value(parse(&bytes).unwrap().steps("Report")).unwrap(), expected);
    }
    let latin1 = parse(b"//\n// caf\xe9").unwrap_err().diagnostic;
    assert_eq!((brief(&latin1).as_str(), latin1.message.contains("UTF-8")), ("2:7 SYNTAX", true));
}

#[test]
fn trailing_commas_and_keywords_as_keys_are_harmless() {
    let source = "pipeline Go(a: A<B,>,): |> Bot.system(tool: T, as: [a.pipeline,],)
        agent Bot [m:1.5/x/* c */, top_p: 1,] equips T, requires R, tool T : P(policy: 1,) policy R : DenyTools(T,)";
    assert_eq!(faults(source), [""; 0]);
    assert_eq!(steps(source, "Go")["stages"][0]["request"]["model"], "m:1.5/x");
}

#[test]
fn what_hal_leaves_to_r_is_unsupported_where_it_stands() {
    for (source, column) in [
        ("store S : X()", 1),
        ("schema S { a: B }", 1),
        ("agent A [m] equips T, store S : X()", 23),
        ("pipeline P(): 1 |? x", 17),
        ("pipeline P(): 1 |* x", 17),
        ("pipeline P(): 1 |! x", 17),
        ("pipeline P(): 1 |<> x", 17),
        ("pipeline P(): 1 ~> x", 17),
        ("pipeline P(): 1 |> Q(2) pipeline Q(): 1", 20),
        ("pipeline P(): 1 |> Q.run() pipeline Q(): 1", 20),
        ("pipeline P(): Q() pipeline Q(): 1", 15),
        ("pipeline P(): a.0.b", 17),
        ("pipeline P(): '{{a.0}}'", 15),
        ("pipeline P(): context.meta.id", 15),
        ("pipeline P(): |> T.m(['{{ context.trace }}'])", 23),
        ("@retry(3) pipeline P(): 1", 1),
        ("tool T : P() & Q()", 14),
        ("policy R : MaxCost(3)", 12),
    ] {
        assert_eq!(fault(source), format!("1:{column} UNSUPPORTED"), "{source}");
    }
}

#[test]
fn a_syntax_error_is_placed_in_characters() {
    for (source, place) in [
        ("tool T : P('éé' 1)", "1:17"),
        ("\ntool T : P(\"a\n\")", "2:12"),
        ("tool T : P('\\d')", "1:13"),
        ("tool T : P(1.5s)", "1:12"),
        ("tool T : P(1.2.3)", "1:12"),
        ("/* open", "1:1"),
        ("pipeline P():", "1:14"),
        ("pipeline P(): |> Q(1)", "1:19"),
        ("@timeout(1s) policy R : DenyTools(T)", "1:14"),
        ("@timeout(5) tool T : P()", "1:10"),
        ("agent A []", "1:10"),
    ] {
        assert_eq!(fault(source), format!("{place} SYNTAX"), "{source}");
    }
    assert_eq!(
        parse("tool T : P('é' 1)".as_bytes()).unwrap_err().excerpt,
        "  tool T : P('é' 1)\n                 ^"
    );
}

#[test]
fn each_limit_holds_exactly() {
    type Source = fn(usize) -> String;
    let sources: [(usize, Source); 8] = [
        (1 << 20, |count| " ".repeat(count)),
        (1000, |count| "tool T : P()\n".repeat(count)),
        (1000, |count| format!("agent A [m] equips {}", "T,".repeat(count))),
        (500, |count| format!("pipeline P(): {}", "|> T.m()".repeat(count))),
        (64, |count| format!("tool T : P({})", "1,".repeat(count))),
        (32, |count| format!("tool T : P({}{})", "[".repeat(count), "]".repeat(count))),
        (32, |count| format!("pipeline P(a: {}A{}): a", "A<".repeat(count), ">".repeat(count))),
        (32, |count| format!("pipeline P(): a{}", ".a".repeat(count - 1))),
    ];
    for (most, source) in sources {
        assert!(parse(source(most).as_bytes()).is_ok(), "{most}");
        for count in [most + 1, most + 50_000] {
            assert!(fault(&source(count)).ends_with("LIMIT"), "{most}");
        }
    }
}

#[test]
fn each_mistake_has_its_code() {
    let declared = "tool T : P() tool U : P() agent A [m] equips T\n";
    for (source, expected) in [
        ("agent T [m]", "2:7 DUPLICATE_NAME"),
        ("tool System : P()", "2:6 DUPLICATE_NAME"),
        ("pipeline G(a: A, a: A): 1", "2:18 DUPLICATE_NAME"),
        ("pipeline G(): |> T.m() as T", "2:27 DUPLICATE_NAME"),
        ("pipeline G(): |> T.m() as current", "2:27 DUPLICATE_NAME"),
        ("pipeline G(): |> V.m()", "2:18 UNDECLARED"),
        ("agent B [m] equips A", "2:20 UNDECLARED"),
        ("agent B [m] requires T", "2:22 UNDECLARED"),
        ("pipeline G(): |> A.m(tool: U)", "2:28 NOT_EQUIPPED"),
        ("pipeline G(): |> A.m(tools: [T, U])", "2:33 NOT_EQUIPPED"),
        ("agent B [m, tools: [T]] pipeline G(): |> B.m()", "2:21 NOT_EQUIPPED"),
        ("pipeline G(): |> T.m(x) as x", "2:22 UNBOUND_NAME"),
        ("pipeline G(): |> T.m() as x |> T.m(context.input.x)", "2:36 UNBOUND_NAME"),
        ("pipeline G(): context.date.x", "2:15 UNBOUND_NAME"),
        ("pipeline G(): |> T.m([Env.X])", "2:23 ENV_OUTSIDE_TOOL"),
        ("agent B [m, system: Env.X]", "2:21 ENV_OUTSIDE_TOOL"),
        ("policy R : DenyArgs(T, Env.X)", "2:24 ENV_OUTSIDE_TOOL"),
        ("tool V : P(context.data.x)", "2:12 BAD_ARGUMENT"),
        ("agent B [m, max_steps: 101]", "2:24 BAD_ARGUMENT"),
        ("agent B [m, heat: 1]", "2:13 BAD_ARGUMENT"),
        ("pipeline G(): |> A.m(temp: 1, temperature: 1)", "2:31 BAD_ARGUMENT"),
        ("pipeline G(): |> T.m(a: 1, a: 1)", "2:28 BAD_ARGUMENT"),
        ("policy R : AllowEffects(reed)", "2:25 BAD_RULE"),
        ("policy R : DenyArgs(T)", "2:12 BAD_RULE"),
        ("policy R : DenyTools()", "2:12 BAD_RULE"),
        ("policy R : DenyTools('V*.m')", "2:22 BAD_RULE"),
        ("tool V : Q()", "2:10 UNKNOWN_PROVIDER"),
        ("pipeline G(): |> System.Prnt()", "2:25 UNKNOWN_SYSTEM"),
        ("pipeline G(): |> T.m('{{x}}')", "2:22 UNKNOWN_TEMPLATE"),
        ("pipeline G(): |> T.m('{{Env.X}}')", "2:22 UNKNOWN_TEMPLATE"),
    ] {
        assert_eq!(faults(&format!("{declared}{source}")), [expected], "{source}");
    }
}

#[test]
fn warnings_never_crowd_out_an_error() {
    let source = format!("pipeline P(): {} |> V.m()", "|> System.X()\n".repeat(300));
    let found = program(&source).validate(&known());
    assert_eq!((found.len(), found[99].severity), (100, Severity::Error));
}

#[test]
fn only_a_near_miss_is_suggested() {
    assert_eq!(did_you_mean("Borad", ["Bird", "Board"]), " Did you mean `Board`?");
    assert_eq!(did_you_mean("sql", ["SQL"]), " Did you mean `SQL`?");
    assert_eq!(did_you_mean("x", ["y", "Board"]), "");
}

#[test]
fn rules_hide_and_mark_methods() {
    let methods: Methods = serde_json::from_value(json!({"T": [
        {"name": "get", "effect": "read"}, {"name": "put", "effect": "write"}, {"name": "delete"}
    ]}))
    .unwrap();
    for (rules, expected) in [
        ("DenyTools('*.del*')", "T.get T.put U.*"),
        ("DenyTools(U) & ApproveEffects(external)", "T.get T.put T.delete!"),
        ("AllowTools('T.get', 'U.get')", "T.get U.*"),
        ("AllowTools(T) & AllowEffects(read, write) & ApproveTools('T.p*')", "T.get T.put!"),
        ("DenyTools('*')", ""),
    ] {
        let program = program(&format!(
            "tool T : P() tool U : P() policy R : {rules} agent A [m] requires R"
        ));
        let offers = program.offers("A", &["T", "U"], &methods);
        let show = |one: &plan::Offer| {
            format!("{}.{}{}", one.tool, one.method, if one.terms.approve { "!" } else { "" })
        };
        assert_eq!(offers.iter().map(show).collect::<Vec<_>>().join(" "), expected, "{rules}");
    }
}

fn jumble(rng: &mut fastrand::Rng, parts: &[&str], most: usize) -> String {
    (0..rng.usize(..most)).map(|_| parts[rng.usize(..parts.len())]).collect()
}

#[test]
fn a_pattern_matches_as_its_regex_does() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..500 {
        let pattern = format!(
            "{}.{}",
            jumble(&mut rng, &["a", "b", "*"], 5),
            jumble(&mut rng, &["a", "*"], 3)
        );
        let regex = format!("^{}$", pattern.replace('.', r"\.").replace('*', "[ab]*"));
        let regex = regex::Regex::new(&regex).unwrap();
        for _ in 0..20 {
            let [tool, method] = [5, 3].map(|most| jumble(&mut rng, &["a", "b"], most));
            assert_eq!(
                pattern_matches(&pattern, &tool, &method),
                regex.is_match(&format!("{tool}.{method}")),
                "{pattern}"
            );
        }
    }
}

#[test]
fn a_template_is_split_without_loss() {
    let (mut rng, mut holes) = (fastrand::Rng::with_seed(4), 0);
    for _ in 0..5000 {
        let text = jumble(&mut rng, &["{{", "}}", "{", "a", ".", " ", "é", "{{a.b}}"], 12);
        let pieces = template::split(&text).into_iter().map(|piece| match piece {
            template::Piece::Text(text) => text,
            template::Piece::Hole { written, .. } => {
                holes += 1;
                written
            }
        });
        assert_eq!(pieces.collect::<String>(), text);
    }
    assert!(holes > 2000);
}

#[test]
fn any_string_survives_its_escapes() {
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..2000 {
        let text = jumble(&mut rng, &["\\", "\"", "'", "\n", "\t", "n", "é", "//", "/*", "|?"], 10);
        let escaped = text
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
            .replace('\t', "\\t");
        assert_eq!(steps(&format!("pipeline P(): \"{escaped}\""), "P")["opening"]["value"], text);
    }
}

#[test]
fn a_damaged_file_parses_or_has_a_fault_inside_it() {
    let (mut rng, mut parsed) = (fastrand::Rng::with_seed(6), 0);
    let pieces: Vec<&str> = SAMPLE.split_inclusive(|char: char| !char.is_alphanumeric()).collect();
    for _ in 0..5000 {
        let mut damaged = pieces.clone();
        for _ in 0..rng.usize(1..4) {
            damaged[rng.usize(..pieces.len())] =
                pieces.get(rng.usize(..pieces.len() + 30)).unwrap_or(&"");
        }
        let source = damaged.concat();
        let found = match parse(source.as_bytes()) {
            Err(fault) => vec![fault.diagnostic],
            Ok(program) => {
                parsed += usize::from(!program.plan("Report", &Methods::new()).is_empty());
                program.validate(&known())
            }
        };
        assert!(found.is_sorted_by_key(|diagnostic| diagnostic.at));
        for Diagnostic { at, .. } in found {
            let line = source.split('\n').nth(at.line as usize - 1).unwrap();
            assert!(at.column as usize <= line.chars().count() + 1, "{source}");
        }
    }
    assert!(parsed > 100, "{parsed}");
}
