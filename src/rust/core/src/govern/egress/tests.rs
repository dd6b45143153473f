//! Every key and password here is made up, and the keys are put together at run time so that no
//! other scanner takes them for real.

use std::{fs, sync::Arc};

use super::{
    Scanner, Secrets, check_model, is_secret_name, secrets::MAX_SEEN_BYTES, values::looks_random,
};
use crate::platform::Environment;

fn knowing(vars: &[(&str, &str)]) -> Arc<Scanner> {
    let vars = vars.iter().map(|(name, value)| (name.into(), value.into())).collect();
    let mut secrets = Secrets::default();
    secrets.refresh(&Arc::new(Environment { vars, ..Environment::default() }), &[]);
    secrets.scanner()
}

fn random(rng: &mut fastrand::Rng, length: usize) -> String {
    std::iter::repeat_with(|| rng.alphanumeric()).take(length).collect()
}

fn key_block(rng: &mut fastrand::Rng) -> (String, Vec<String>) {
    let lines: Vec<_> = (0..6).map(|_| random(rng, 64)).collect();
    let title = "RSA PRIVATE KEY-----";
    (format!("-----BEGIN {title}\n{}\n-----END {title}", lines.join("\n")), lines)
}

#[test]
fn key_shapes_are_redacted_whole() {
    let (scanner, mut rng) = (Scanner::default(), fastrand::Rng::with_seed(1));
    let prefixes = [
        "ghp_",
        "gho_",
        "ghs_",
        "ghr_",
        "github_pat_",
        "sk-",
        "sk-proj-",
        "sk-svcacct-",
        "sk-admin-",
        "sk-ant-api03-",
        "AIza",
        "xoxb-",
        "hf_",
        "glpat-",
    ];
    let mut keys: Vec<String> =
        prefixes.iter().map(|prefix| format!("{prefix}{}", random(&mut rng, 36))).collect();
    keys.push(format!("AKIA{}", random(&mut rng, 16).to_uppercase()));
    keys.push(format!(
        "eyJ{}.eyJ{}.{}",
        random(&mut rng, 30),
        random(&mut rng, 60),
        random(&mut rng, 43)
    ));
    keys.push(key_block(&mut rng).0);
    for key in keys {
        assert_eq!(
            scanner.mask(&format!("é \"{key}\" x\\n{key}")),
            "é \"[REDACTED]\" x\\n[REDACTED]"
        );
    }
}

#[test]
fn labelled_values_are_redacted_as_people_write_them() {
    let cases = [
        r#"token <- "«9A81F0C2B7D34E6A8C15D90B2E7F4A63»""#,
        r#"dbConnect(drv, password = "«Winter2024!»")"#,
        r#"dbConnect(odbc(), UID = "me", PWD = '«hunter22»')"#,
        r#"db.password <<- "«abc»""#,
        r#"cfg[["password"]] <- "«two words»""#,
        r#"{"api_key": "«my-very-private-value»"}"#,
        r#"[1] "con <- f(password = \"«x9z»\")""#,
        "api_key <-\n  \"«0123456789abcdef0123»\"",
        "default:\n  password: «s3cr3t-x»\n  user: me",
        "3\t  password: «sunshine»\r\n",
        "password: «correct horse battery» # old",
        "[db]\npassword = «sunshine»\n",
        "export DB_PASSWORD=«sunshine»",
        r#"[1] "db:\n  password: «sunshine»\n""#,
        "Driver=x;UID=me;PWD=«sunshine»;Port=1",
        "https://x.test/a?access_token=«0a1b2c3d4e5f»&b=1",
        "mysql --password=«sunshine» db",
        "postgres://me:«p@ss:w0rd»@db.test/x",
        "aws_secret_access_key = «wJa1rXUtnFEMI/K7MDENG/bPxRfiCYMADEUPKEYS»",
        "Authorization: Bearer «0a1b2c3d4e5f0a1b2c3d»",
        "$password\n[1] \"«sunshine»\"\n",
        " $ pwd : chr \"«sunshine»\"",
        "password = \"«cut off by pri»",
        "f(x, token=«0a1b2c3d4e5f0a1b2c3d»)",
        "{user: me, password: «s3cr3t-x9»}",
        "(see https://x.test/a?token=«0a1b2c3d4e5f»)",
        "     user  password     n\n   <char>    <char> <int>\n1:     me «two words»     1\n",
        "     user password    n  \n[1,] \"me\" \"«two words»\" \"1\"\n",
        "|user |password  |\n|:----|:---------|\n|me   |«two words» |\n",
        "1\tuser,password\n2\tme,«sunshine»\n",
        "##   name password\n## 1 日本 «sunshine»\n",
    ];
    let scanner = Scanner::default();
    for case in cases {
        let (before, rest) = case.split_once('«').unwrap();
        let (secret, after) = rest.split_once('»').unwrap();
        let clean = scanner.mask(&format!("{before}{secret}{after}"));
        assert_eq!(clean, format!("{before}[REDACTED]{after}"));
        assert_eq!(scanner.find(&clean, ""), [], "found again in {clean}");
    }
}

#[test]
fn ordinary_text_is_left_alone() {
    let cases = [
        r#"unnest_tokens(word, text, token = "character_shingles")"#,
        r#"dbConnect(drv, password = Sys.getenv("DB_PASSWORD"))"#,
        "dbConnect(\n  user = user,\n  password = pw,\n  pwd = cfg$pwd\n)",
        "f(password = NULL, token = token2, pwd = pw1)",
        r#"paste0("PWD=", pw, ";UID=", uid)"#,
        r#"pw <- readline("Password: ")"#,
        r#"if (password == "") stop("no")"#,
        r#"glue("postgres://{user}:{pw}@host") sprintf("password='%s'", pw)"#,
        "password: !expr Sys.getenv('PW')\npassword: ${PW}",
        "password: The password to use for the database.",
        "pwd <- getwd(); PWD=/home/me/project",
        r#"key = "patient_id_2024_wave3", token = "GITHUB_TOKEN_FOR_CI""#,
        "sha 3b18e512dba79e4c8300dd08aeb37f8e728b8dad id 123e4567-e89b-12d3-a456-426614174000",
        "ACGTAKIAACGTACGTACGTACGTASIAACGT ASIAPACIFICREGIONSAB America/Argentina/Buenos_Aires",
        "risk-adjusted-return-on-capital-2024 sk-learn-compatible-estimators",
        "http://localhost:8080/a@b https://x.test?to=a:b@c.test",
        r#"grepl("-----BEGIN PRIVATE KEY-----", x)"#,
        "mutate(pwd = 1)\nmutate(pwd=1)\nmutate(\n  pwd = 1)\nf(a, pwd = x*2 + 1)\npwd = 0.25",
        r#"cols(password = "c", pwd = "character"); rename(pwd = "password")"#,
        r#"paste0("PWD='", pw, "';UID='", uid, "'")"#,
        "connect(\n  password = pw1\n)",
        r#"key_get("warehouse", "Analyst2024"); askForPassword("Database password")"#,
        r#"Sys.getenv("DB_PASSWORD", "none"); setkeyv(dt, c("id", "Wave2024"))"#,
        r#"c("user", "password", "email"); pass <- "yes"; first_pass = "done"; pat <- "^[a-z]+2024$""#,
        r#"password_file = "secrets/db2024.txt", token_url = "https://x.test/oauth2/token""#,
        "  id pwd  pass\n1  1 Yes  TRUE\n2  2  No FALSE\n",
        "  doc       token\n1   1 covid19news\n2   1   mp3player\n",
        "f(user,password,\n  host,port)\n    password\n    username\n",
        r#"oauth_client(id = "28ac0fec674b3da9f381"); password <- iconv(x, from = "UTF-16LE")"#,
        "docker run -u 1000:1000 image; date -u +%H:%M",
    ];
    for case in cases {
        assert_eq!(Scanner::default().mask(case), case);
    }
}

#[test]
fn any_run_of_a_known_value_is_redacted() {
    let value = "plum-otter-4471-héron-quartz";
    let scanner = knowing(&[("DB_PASSWORD", value)]);
    let edges: Vec<usize> = value.char_indices().map(|(at, _)| at).chain([value.len()]).collect();
    for (&start, &end) in edges.iter().flat_map(|start| edges.iter().map(move |end| (start, end))) {
        if end >= start + 12 {
            assert_eq!(scanner.mask(&format!("<{}…", &value[start..end])), "<[REDACTED]…");
        }
    }
    assert_eq!(scanner.mask("a plum-otter"), "a plum-otter");
}

#[test]
fn a_common_word_is_secret_only_beside_its_label() {
    let scanner = knowing(&[
        ("DB_PASS", "postgres"),
        ("DATABASE_URL", "postgresql://me:x7-lamp-92@db.test/main"),
    ]);
    assert_eq!(
        scanner.mask("DB_PASS     postgres\nwe use postgres"),
        "DB_PASS     [REDACTED]\nwe use postgres"
    );
    assert_eq!(scanner.find("[1] \"postgres\"", "Sys.getenv('DB_PASS')").len(), 1);
    assert_eq!(
        scanner.mask("postgresql://me@db.test/main x7-lamp-92"),
        "postgresql://me@db.test/main [REDACTED]"
    );
}

#[test]
fn variables_are_told_by_their_names() {
    for name in [
        "OPENAI_API_KEY",
        "GITHUB_PAT",
        "GITHUB_PAT_GITHUB_COM",
        "PGPASSWORD",
        "db_pwd",
        "DBPASS",
        "AWS_ACCESS_KEY_ID",
        "REDCAP_TOKEN_2",
        "GOOGLE_APPLICATION_CREDENTIALS",
    ] {
        assert!(is_secret_name(name), "{name}");
    }
    for name in [
        "PWD",
        "OLDPWD",
        "PATH",
        "TOKENIZERS_PARALLELISM",
        "PASSWORD_STORE_DIR",
        "MONKEY",
        "SSH_ASKPASS",
        "SSH_AUTH_SOCK",
        "MAX_OUTPUT_TOKENS",
        "STRIPE_PUBLIC_KEY",
        "TZ",
        "",
    ] {
        assert!(!is_secret_name(name), "{name}");
    }
}

#[test]
fn values_are_learned_from_the_usual_files() {
    let dir = tempfile::tempdir().unwrap();
    let (block, lines) = key_block(&mut fastrand::Rng::with_seed(2));
    let files = [
        (
            ".Renviron",
            "\u{feff}A_TOKEN=\"fig-1-aaaa\"\r\n# B_SECRET = fig-2-bbbb\r\nTZ=Europe/Paris\r\n",
        ),
        (".env", "export C_PASSWORD='fig-3-cccc' # note\n"),
        (".netrc", "machine x.test login me password fig-4-dddd\n"),
        (".pgpass", "x.test:5432:*:me:fig-5\\:eeee\n"),
        ("deploy.txt", &block),
    ];
    files.iter().for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
    let mut secrets = Secrets::default();
    secrets.refresh(&Arc::default(), &[dir.path().into()]);
    secrets.learn_file(&dir.path().join("deploy.txt"));
    let text =
        format!("fig-1-aaaa fig-2-bbbb fig-3-cccc fig-4-dddd fig-5:eeee {} Europe/Paris", lines[3]);
    assert_eq!(secrets.scanner().mask(&text), "[REDACTED] ".repeat(6) + "Europe/Paris");
}

fn having_seen(text: &str) -> Secrets {
    let mut secrets = Secrets::default();
    secrets.learn_text(text);
    secrets
}

#[test]
fn a_value_that_was_found_once_is_found_without_its_label() {
    let key = random(&mut fastrand::Rng::with_seed(5), 32);
    let scanner = having_seen(&format!("pwd: Harbour#2291\nset_key('{key}')")).scanner();
    let text = format!("Harbour#2291 and {}…", &key[3..20]);
    assert_eq!(scanner.mask(&text), "[REDACTED] and [REDACTED]…");
}

#[test]
fn a_false_alarm_does_not_spread_to_other_text() {
    let seen = r#"f(pwd = "temperature", password = "first_name", pw = "wave-2024-follow-up")"#;
    let scanner = having_seen(seen).scanner();
    let text = "temperature first_name wave-2024-follow wave-2024-follow-ups";
    assert_eq!(scanner.mask(text), text);
    assert_eq!(scanner.find("[1] \"temperature\"", "settings$pwd").len(), 1);
}

#[test]
fn a_flood_of_values_pushes_out_only_its_own() {
    let mut rng = fastrand::Rng::with_seed(6);
    let mut secrets = having_seen("pwd: Harbour#2291");
    secrets.learn("DB_PASSWORD", "plum-otter-4471");
    let flood: Vec<String> = (0..MAX_SEEN_BYTES / 16).map(|_| random(&mut rng, 32)).collect();
    flood.iter().for_each(|value| secrets.learn_text(&format!("token = '{value}'")));
    let scanner = secrets.scanner();
    let kept = flood.iter().filter(|value| scanner.mask(value) != **value).count();
    assert!((1..=MAX_SEEN_BYTES / 32).contains(&kept), "{kept}");
    let text = format!("Harbour#2291 plum-otter-4471 {}", flood[flood.len() - 1]);
    assert_eq!(scanner.mask(&text), ["[REDACTED]"; 3].join(" "));
}

#[test]
fn nearly_every_random_key_looks_random() {
    let mut rng = fastrand::Rng::with_seed(7);
    for (radix, length, most) in [(16, 32, 5), (36, 20, 400), (62, 20, 100), (62, 32, 10)] {
        let mut key = || -> Vec<u8> {
            let mut char = || if radix == 62 { rng.alphanumeric() } else { rng.digit(radix) };
            (0..length).map(|_| char() as u8).collect()
        };
        let missed = (0..10_000).filter(|_| !looks_random(&key())).count();
        assert!(missed <= most, "{missed} in 10,000 of {length} characters in base {radix}");
    }
}

#[test]
fn the_start_of_a_table_keeps_its_rows_and_none_of_its_passwords() {
    let text = format!("user,password,note\n{}", "me,sunshine,some words\n".repeat(5));
    let scanner = Scanner::default();
    for limit in 0..text.len() {
        let sent = scanner.mask(&format!("{}\n[cut]", scanner.head(&text, limit)));
        assert!(!sent.contains("sun"), "{sent}");
    }
    assert_eq!(scanner.head(&text, text.len() - 5).lines().count(), 5);
}

#[test]
fn no_cut_lets_part_of_a_secret_through() {
    let mut rng = fastrand::Rng::with_seed(3);
    let (known, labelled, shaped) =
        (random(&mut rng, 30), random(&mut rng, 9), random(&mut rng, 36));
    let (block, lines) = key_block(&mut rng);
    let scanner = knowing(&[("MY_TOKEN", &known)]);
    let text = format!("é {known} é password = \"{labelled}\" é ghp_{shaped} é {block} é");
    for limit in 0..text.len() {
        for part in [scanner.head(&text, limit), scanner.tail(&text, limit)] {
            assert!(part.len() <= limit);
            let sent = scanner.mask(part);
            let mut pieces = [&known, &labelled, &shaped]
                .into_iter()
                .chain(&lines)
                .flat_map(|secret| (0..secret.len() - 3).map(|at| &secret[at..at + 4]));
            assert_eq!(pieces.find(|piece| sent.contains(piece)), None, "in {sent}");
        }
    }
}

#[test]
fn any_mix_of_fragments_scans_without_a_panic() {
    let fragments = [
        "password",
        "pwd",
        "api_key",
        "token",
        "=",
        ":",
        " ",
        "\"",
        "'",
        "\\",
        "\n",
        "<-",
        "://",
        "@",
        "é",
        "🙂",
        "sk-",
        "a1B2c3D4",
        "-----",
        "BEGIN PRIVATE KEY",
        "-----END",
        "eyJ",
        ".",
        "$",
        ";",
        "otter-héron-4471",
        "Bearer ",
        "login(",
        ")",
        ",",
        "\t",
        "{",
        "r\"(",
        "Authorization",
        "[1] ",
        "## ",
        "1 ",
        "日",
        " -u ",
    ];
    let scanner = knowing(&[("A_TOKEN", "otter-héron-4471")]);
    let (mut rng, mut learner) = (fastrand::Rng::with_seed(4), Secrets::default());
    for _ in 0..100_000 {
        let text: String =
            (0..rng.usize(1..14)).map(|_| fragments[rng.usize(..fragments.len())]).collect();
        assert!(!scanner.mask(&text).contains("otter-héron"), "{text}");
        learner.learn_text(&text);
    }
}

#[test]
fn allowed_models_are_patterns_or_prefixes() {
    let allowed = ["ollama/*".to_owned(), "lab".to_owned(), "openai/gpt-4.1".to_owned()];
    for id in ["ollama/qwen3:8b", "ollama/hf.co/a/b", "lab/x", "openai/gpt-4.1"] {
        assert!(check_model(id, Some(&allowed)).is_ok(), "{id}");
    }
    for id in ["openrouter/ollama/x", "label/x", "openai/gpt-4.1-mini", "openai/gpt-4x1"] {
        assert!(check_model(id, Some(&allowed)).is_err(), "{id}");
    }
    assert!(check_model("lab/x", Some(&[])).is_err());
}
