//! Short forms for the files of the drop-in modes.
#![allow(dead_code)] // Each test program uses its own part of this.

use crate::common::{Sandbox, assert_mentions};

pub trait OldFiles {
    /// Writes each word of `values` on a line of its own, under `#@` lines for `keys`.
    fn column(&self, name: &str, keys: &[&str], values: &str);
    /// The lines that are not comments, joined by blanks.
    fn data(&self, name: &str) -> String;
    /// The command must fail with these words, and change no file.
    fn assert_refuses(&self, command: &str, words: &[&str]);
}

impl OldFiles for Sandbox {
    fn column(&self, name: &str, keys: &[&str], values: &str) {
        let header: String = keys.iter().map(|key| format!("#@   {key}\n")).collect();
        self.write(name, header + &values.replace(' ', "\n") + "\n");
    }

    fn data(&self, name: &str) -> String {
        Vec::from_iter(self.read(name).lines().filter(|line| !line.starts_with('#'))).join(" ")
    }

    #[track_caller]
    fn assert_refuses(&self, command: &str, words: &[&str]) {
        let content = |name: String| (std::fs::read(self.path(&name)).ok(), name);
        let snapshot = || Vec::from_iter(self.files().into_iter().map(content));
        let before = snapshot();
        assert_mentions(&self.refused(command), words);
        assert!(snapshot() == before, "{command} changed a file");
    }
}
