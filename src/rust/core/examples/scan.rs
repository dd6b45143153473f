//! For bench/scanner.R. `scan FILE` prints the scanner's best speed on the file in MB/s, and then
//! each finding with the text that led to it. `scan FILE N` prints only the speed, of a scanner that
//! has been shown N made-up keys and N made-up passwords.

use std::{env, fs, hint::black_box, io, sync::Arc, time::Instant};

use hal_core::govern::egress::{self, Scanner};

fn knowing(count: usize) -> io::Result<Arc<Scanner>> {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..count {
        for length in [32, 10] {
            let value = (0..length).map(|_| rng.alphanumeric()).collect();
            egress::learn_field("password", &[value], false);
        }
    }
    let empty = tempfile::tempdir()?;
    let homes = serde_json::json!({"r": empty.path(), "system": empty.path()});
    Ok(egress::scanner_now(&serde_json::from_value(homes)?))
}

fn main() -> io::Result<()> {
    let bytes = fs::read(env::args().nth(1).ok_or(io::ErrorKind::InvalidInput)?)?;
    let known = env::args().nth(2).and_then(|count| count.parse().ok());
    let text = String::from_utf8_lossy(&bytes);
    let scanner = known.map_or_else(|| Ok(Arc::default()), knowing)?;
    let time = |_| {
        let start = Instant::now();
        black_box(scanner.find(&text, ""));
        start.elapsed()
    };
    println!(
        "{}",
        text.len() as f64 / 1e6 / (0..3).map(time).min().unwrap_or_default().as_secs_f64()
    );
    for found in scanner.find(&text, "").iter().take(if known.is_some() { 0 } else { 1000 }) {
        println!("{:?}", text[found.from..found.secret.end].chars().take(100).collect::<String>());
    }
    Ok(())
}
