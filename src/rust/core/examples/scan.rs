//! For bench/scanner.R: `scan FILE` prints the scanner's best speed on the file in MB/s, and then
//! each finding with the text that led to it.

use std::{env, fs, hint::black_box, io, time::Instant};

use hal_core::govern::egress::Scanner;

fn main() -> io::Result<()> {
    let bytes = fs::read(env::args().nth(1).ok_or(io::ErrorKind::InvalidInput)?)?;
    let (text, scanner) = (String::from_utf8_lossy(&bytes), Scanner::default());
    let time = |_| {
        let start = Instant::now();
        black_box(scanner.find(&text, ""));
        start.elapsed()
    };
    println!(
        "{}",
        text.len() as f64 / 1e6 / (0..3).map(time).min().unwrap_or_default().as_secs_f64()
    );
    for found in scanner.find(&text, "").iter().take(1000) {
        println!("{:?}", text[found.from..found.secret.end].chars().take(100).collect::<String>());
    }
    Ok(())
}
