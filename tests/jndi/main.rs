//! Configuration as JMS adapters take it.

mod clients;
mod files;
mod support;
mod urls;

use std::path::PathBuf;

use ferrymq::config::Target;
use tempfile::TempDir;

/// A file in a folder of its own.
struct Saved(TempDir, PathBuf);

impl Saved {
    fn new(name: &str, text: impl AsRef<[u8]>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        Self(folder, path)
    }

    fn properties(text: impl AsRef<[u8]>) -> Self {
        Self::new("jndi.properties", text)
    }

    fn url(&self) -> String {
        format!("jndi://{}", self.0.path().display())
    }
}

fn target(url: &str, options: &str) -> ferrymq::Result<Target> {
    Target::resolve(url, &options.parse()?)
}

fn endpoint(url: &str, options: &str) -> String {
    target(url, options).unwrap().endpoint.to_string()
}

/// Every password in these tests holds `hush`.
#[track_caller]
fn assert_refused<T>(result: ferrymq::Result<T>, words: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(
        message.contains(words) && !message.contains("hush"),
        "{message}"
    );
}
