//! One Parquet file, and the directories that Spark, Dask and Polars fill with them.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow, ensure};
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaData;
use parquet::schema::types::ColumnDescriptor;

use super::pages::{Content, Home, damage};

/// Links may form a loop.
const MOST_LEVELS: usize = 16;

pub(in crate::table) fn is_parquet(head: &[u8]) -> bool {
    head.starts_with(b"PAR1\x15")
}

pub(crate) fn is_named(path: impl AsRef<Path>) -> bool {
    let extension = path.as_ref().extension().unwrap_or_default();
    ["parquet", "parq", "pq"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// The Parquet files in a directory and in those under it, with `part.9` before `part.10`. None for
/// a path that is no directory.
pub(crate) fn parts_of(path: &Path) -> io::Result<Vec<PathBuf>> {
    let mut parts = Vec::new();
    if path.is_dir() && path != "-" {
        gather(path, 0, &mut parts)?;
    }
    Ok(parts)
}

fn gather(directory: &Path, level: usize, parts: &mut Vec<PathBuf>) -> io::Result<()> {
    let entries = fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name()));
    let mut names: Vec<_> = entries.collect::<io::Result<_>>()?;
    // Such as _SUCCESS, _metadata and checksums.
    names.retain(|name| !matches!(name.as_encoded_bytes(), [b'_' | b'.', ..]));
    names.sort_by_cached_key(|name| {
        let runs =
            name.as_encoded_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        let key = |run: &[u8]| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.to_vec());
        Vec::from_iter(runs.map(key))
    });
    for path in names.iter().map(|name| directory.join(name)) {
        let starts_right = || {
            let mut head = [0; 5];
            File::open(&path).and_then(|mut file| file.read_exact(&mut head)).is_ok()
                && is_parquet(&head)
        };
        if path.is_dir() && level < MOST_LEVELS {
            gather(&path, level + 1, parts)?;
        } else if is_named(&path) || (path.is_file() && starts_right()) {
            parts.push(path);
        }
    }
    Ok(())
}

pub(super) struct Part {
    pub(super) name: Arc<str>,
    home: Home,
    pub(super) footer: ParquetMetaData,
    pub(super) rows: usize,
    /// The keys in the names of its directories, as in `year=2024`.
    pub(super) keys: Vec<String>,
    /// Those that it does not store itself, with their values.
    pub(super) partition: Vec<(String, Option<String>)>,
}

impl Part {
    pub(super) fn new(name: Arc<str>, home: Home) -> Result<Self> {
        let content = home.open().context("cannot open it").context(name.clone())?;
        let footer = content.footer().map_err(|why| damaged(&name, why))?;
        let mut counts = footer.row_groups().iter().map(|group| {
            let rows = group.num_rows();
            let is_backed = group.columns().iter().all(|chunk| chunk.num_values() >= rows);
            usize::try_from(rows).ok().filter(|_| is_backed)
        });
        let rows = counts.try_fold(0_usize, |rows, more| rows.checked_add(more?));
        let rows = rows.ok_or_else(|| damaged(&name, damage("it claims more rows than it has")))?;
        Ok(Self { name, home, footer, rows, keys: Vec::new(), partition: Vec::new() })
    }

    pub(super) fn within(directory: &Path, path: &Path) -> Result<Self> {
        let mut part = Self::new(path.display().to_string().into(), Home::Path(path.to_owned()))?;
        let decode =
            |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        let folders = path.strip_prefix(directory)?.parent().into_iter().flatten();
        let names = part.leaf_names();
        for (key, value) in folders.filter_map(|folder| folder.to_str()?.split_once('=')) {
            part.keys.push(decode(key));
            if !names.contains(&decode(key)) {
                let value = (value != "__HIVE_DEFAULT_PARTITION__").then(|| decode(value));
                part.partition.push((decode(key), value));
            }
        }
        Ok(part)
    }

    pub(super) fn open(&self) -> Result<Content> {
        self.home.open().context("cannot open it").context(self.name.clone())
    }

    pub(super) fn leaves(&self) -> &[Arc<ColumnDescriptor>] {
        self.footer.file_metadata().schema_descr().columns()
    }

    /// Those of the stored columns, and then of the partition. A field of a struct is `point.x`.
    pub(super) fn leaf_names(&self) -> Vec<String> {
        const WRAPPERS: [&str; 7] =
            ["list", "element", "item", "array", "bag", "array_element", "key_value"];
        let name = |leaf: &Arc<ColumnDescriptor>| {
            let is_wrapper = |at: usize, part: &str| {
                at > 0 && leaf.max_rep_level() > 0 && WRAPPERS.contains(&part)
            };
            let parts = leaf.path().parts().iter().map(String::as_str).enumerate();
            Vec::from_iter(parts.filter(|&(at, part)| !is_wrapper(at, part)).map(|own| own.1))
                .join(".")
        };
        self.leaves()
            .iter()
            .map(name)
            .chain(self.partition.iter().map(|own| own.0.clone()))
            .collect()
    }

    /// Where each of these leaves is in this part.
    pub(super) fn places_of(&self, names: &[String], first: &str) -> Result<Vec<usize>> {
        let own = self.leaf_names();
        if own == names {
            return Ok(Vec::from_iter(0..own.len()));
        }
        let place = |name| own.iter().position(|other| other == name);
        let places = Vec::from_iter(names.iter().filter_map(place));
        ensure!(
            places.len() == names.len() && own.len() == names.len(),
            "{}: it has other columns than {first}\n  Name the Parquet files that belong together one by one",
            self.name
        );
        Ok(places)
    }

    /// The columns that pandas has stored its row names in.
    pub(super) fn index_names(&self) -> Vec<String> {
        let mut entries = self.footer.file_metadata().key_value_metadata().into_iter().flatten();
        let text =
            entries.find(|entry| entry.key == "pandas").and_then(|entry| entry.value.as_ref());
        let said: Option<serde_json::Value> = text.and_then(|text| serde_json::from_str(text).ok());
        let names =
            said.as_ref().and_then(|said| said["index_columns"].as_array()).into_iter().flatten();
        names.filter_map(|name| Some(name.as_str()?.to_owned())).collect()
    }
}

pub(super) fn damaged(name: &str, why: ParquetError) -> Error {
    let why = why.to_string();
    let prefixes = ["Parquet error: ", "External: ", "Invalid Parquet file. "];
    let why = prefixes.iter().fold(&why[..], |why, prefix| why.trim_start_matches(prefix));
    let why = String::from_iter(why.chars().filter(|c| !c.is_control()).take(120));
    anyhow!("{name}: this Parquet file is damaged or cut short ({why})\n  Write or copy it again")
}
