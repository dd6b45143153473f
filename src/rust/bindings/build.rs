//! Tells the code which version of R it is built for. extendr-ffi has found that out.

fn main() {
    let part = |name| std::env::var(name).ok().and_then(|text| text.parse::<u32>().ok());
    let version = part("DEP_R_R_VERSION_MAJOR").zip(part("DEP_R_R_VERSION_MINOR"));
    let version = version.expect("extendr-ffi gives R's version");
    for (major, minor) in [(4, 2), (4, 6)] {
        println!("cargo::rustc-check-cfg=cfg(r_{major}_{minor})");
        if version >= (major, minor) {
            println!("cargo::rustc-cfg=r_{major}_{minor}");
        }
    }
}
