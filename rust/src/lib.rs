//! A whole `build.rs` for a crate with a C++ or CUDA shim, over libtorch or not.
//!
//! ```toml
//! [package.metadata.warpwheel]
//! torch = "2.11"
//! sources = ["csrc/*.cpp"]
//! ```
//!
//! ```no_run
//! // In `main` of build.rs:
//! warpwheel::build();
//! ```
//!
//! The work is done by the `warpwheel` program, which `WARPWHEEL` names or `PATH` has.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::{exit, Command};
use std::{env, fs};

/// The metadata key under which a crate publishes its link arguments.
const LINK_ARGS_KEY: &str = "warpwheel_link_args";
const LINK_ARGS_SEPARATOR: &str = "\x1f";

/// Finds or fetches what `[package.metadata.warpwheel]` uses, compiles its sources and tells Cargo
/// how to link them. On failure it says why and ends the build script.
///
/// With the table's `docs-feature` on, it looks for nothing, not even the program.
pub fn build() {
    println!("cargo:rerun-if-changed=Cargo.toml");
    if docs_feature_is_on() {
        println!("cargo:{LINK_ARGS_KEY}=");
        return;
    }
    println!("cargo:rerun-if-env-changed=WARPWHEEL");
    let given = env::var_os("WARPWHEEL").filter(|path| !path.is_empty());
    let program = PathBuf::from(given.unwrap_or_else(|| "warpwheel".into()));
    match Command::new(&program).arg("cargo").status() {
        Ok(status) if status.success() => {}
        Ok(status) => exit(status.code().unwrap_or(1)),
        Err(error) if error.kind() == ErrorKind::NotFound => fail(
            &format!(
                "this crate is built by `{}`, which was not found",
                program.display()
            ),
            "run `pip install .` or `make install` in a checkout of warpwheel, \
             or set `WARPWHEEL` to its path",
        ),
        Err(error) => fail(
            &format!("cannot run `{}`: {error}", program.display()),
            "set `WARPWHEEL` to the path of the `warpwheel` program",
        ),
    }
}

/// The whole `build.rs` of a crate that depends on one that calls [`build`].
///
/// Cargo does not pass a dependency's link arguments on. Without them a binary finds libtorch only
/// through `LD_LIBRARY_PATH`, and the linker drops `torch_cuda`. The dependency must be a direct
/// one with a `links` key; a crate that calls this and has such a key serves its own dependents.
pub fn link() {
    let suffix = format!("_{}", LINK_ARGS_KEY.to_uppercase());
    let mut published: Vec<(String, String)> = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(name, _)| name.starts_with("DEP_") && name.ends_with(&suffix))
        .collect();
    if published.is_empty() {
        fail(
            "no direct dependency of this crate published link arguments",
            "depend directly on the crate that calls `warpwheel::build()`, \
             and give that crate a `links` key in `[package]`",
        );
    }
    published.sort();
    let arguments: Vec<&str> = published
        .iter()
        .flat_map(|(_, value)| value.split(LINK_ARGS_SEPARATOR))
        .filter(|argument| !argument.is_empty())
        .collect();
    for (name, _) in &published {
        println!("cargo:rerun-if-env-changed={name}");
    }
    for argument in &arguments {
        println!("cargo:rustc-link-arg={argument}");
    }
    println!(
        "cargo:{LINK_ARGS_KEY}={}",
        arguments.join(LINK_ARGS_SEPARATOR)
    );
}

fn fail(message: &str, hint: &str) -> ! {
    eprintln!("error: {message}\n\nhint: {hint}");
    exit(1)
}

fn docs_feature_is_on() -> bool {
    let folder = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap_or_default();
    docs_feature(&manifest).map_or(false, |feature| {
        let name = feature.to_uppercase().replace('-', "_");
        env::var_os(format!("CARGO_FEATURE_{name}")).is_some()
    })
}

/// The one key that must be read where the program is absent, as on docs.rs. The table may be
/// written with a header, with dotted keys or inline.
fn docs_feature(manifest: &str) -> Option<&str> {
    const QUOTES: [char; 2] = ['"', '\''];
    let mut header = "";
    manifest.lines().find_map(|line| {
        let line = line.split('#').next()?.trim();
        if line.starts_with('[') {
            header = line;
        }
        let (before, after) = line.split_once("docs-feature")?;
        let value = after
            .trim_start_matches(QUOTES)
            .trim_start()
            .strip_prefix('=')?;
        let feature = value
            .trim_start()
            .strip_prefix(QUOTES)?
            .split(QUOTES)
            .next()?;
        (header.contains("warpwheel") || before.contains("warpwheel")).then_some(feature)
    })
}

#[cfg(test)]
mod tests {
    use super::docs_feature;

    #[test]
    fn reads_the_docs_feature_in_each_spelling() {
        for manifest in [
            "[package.metadata.warpwheel]\ndocs-feature = \"doc-only\" # for docs.rs",
            "[package.metadata.warpwheel]\r\n\"docs-feature\"='doc-only'\r\n",
            "[package]\nmetadata.warpwheel.docs-feature = \"doc-only\"",
            "[package.metadata]\nwarpwheel = { torch = \"2.11\", docs-feature = \"doc-only\" }",
        ] {
            assert_eq!(docs_feature(manifest), Some("doc-only"), "{manifest}");
        }
    }

    #[test]
    fn passes_over_comments_and_other_tables() {
        let manifest = "[package.metadata.warpwheel]\n# docs-feature = \"a\"\n\
                        [package.metadata.other]\ndocs-feature = \"b\"";
        assert_eq!(docs_feature(manifest), None);
    }
}
