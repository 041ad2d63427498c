//! Checks that files marked as shards are all the shards of one run, each once.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};

const MARK: &str = "# clustering shard ";
const WEIGHTED: &str = " weighted";

/// What the shards of a run hold.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shards {
    Counts,
    Weights,
}

struct ShardMark<'a> {
    file: &'a str,
    index: u64,
    count: u64,
    digest: &'a str,
}

impl<'a> ShardMark<'a> {
    /// Reads `K/N DIGEST`.
    fn parse(file: &'a str, text: &'a str) -> Option<Self> {
        let (index, rest) = text.split_once('/')?;
        let (count, digest) = rest.split_once(' ')?;
        let (index, count, digest) = (index.parse().ok()?, count.parse().ok()?, digest.trim());
        let hex = digest.strip_suffix(WEIGHTED).unwrap_or(digest);
        let is_hex = !hex.is_empty() && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
        (index < count && is_hex).then_some(Self { file, index, count, digest })
    }
}

/// Takes each file's name and first comment. Returns what the shards hold, or `None` if no file is
/// one.
pub(super) fn check<'a>(
    files: impl Iterator<Item = (&'a str, Option<&'a str>)>,
) -> Result<Option<Shards>> {
    let mut runs = BTreeMap::<_, Vec<ShardMark>>::new();
    let mut unmarked = Vec::new();
    for (file, comment) in files {
        let Some(text) = comment.and_then(|line| line.strip_prefix(MARK)) else {
            unmarked.push(format!("{file} is no shard: it has no line \"{MARK}K/N DIGEST\""));
            continue;
        };
        let shard = ShardMark::parse(file, text).with_context(|| {
            format!("{file}, line 1: expected \"{MARK}K/N DIGEST\"\n  Compute this shard again")
        })?;
        runs.entry((shard.count, shard.digest)).or_default().push(shard);
    }
    // The intended run is the one that most files belong to. Ties go to the first file by name.
    let mut runs: Vec<_> = runs.into_values().collect();
    runs.sort_by_key(|run| (std::cmp::Reverse(run.len()), run[0].file));
    let Some((intended, others)) = runs.split_first_mut() else { return Ok(None) };
    intended.sort_by_key(|shard| shard.index);
    let ShardMark { file: example, count, .. } = intended[0];

    let others = others.iter().flatten().map(|ShardMark { file, count: theirs, .. }| {
        if *theirs == count {
            format!("{file} is from other data or settings than {example}: the digests differ")
        } else {
            format!("{file} is one of {theirs} shards, but {example} is one of {count}")
        }
    });
    let doubled = intended.array_windows().filter(|[a, b]| a.index == b.index).map(|[a, b]| {
        format!("shard {}/{count} is doubled: it is in {} and in {}", a.index, a.file, b.file)
    });
    let kinds = [gaps(intended, count), doubled.collect(), others.collect(), unmarked];
    let errors: String = kinds.iter().map(|errors| first_few(errors)).collect();
    if !errors.is_empty() {
        bail!("the shards do not fit together\n{errors}  Give each shard of one run exactly once");
    }
    Ok(Some(if intended[0].digest.ends_with(WEIGHTED) { Shards::Weights } else { Shards::Counts }))
}

fn gaps(sorted: &[ShardMark], count: u64) -> Vec<String> {
    let indices = || sorted.iter().map(|shard| shard.index);
    let starts = std::iter::once(0).chain(indices().map(|index| index + 1));
    let gaps = starts.zip(indices().chain([count])).filter(|(start, end)| start < end);
    gaps.map(|(start, end)| match end - 1 {
        last if last == start => format!("shard {start}/{count} is missing"),
        last => format!("shards {start}/{count} to {last}/{count} are missing"),
    })
    .collect()
}

fn first_few(errors: &[String]) -> String {
    const MOST: usize = 20;
    let more = (errors.len() > MOST).then(|| format!("and {} more like that", errors.len() - MOST));
    errors.iter().take(MOST).chain(&more).map(|fault| format!("  {fault}\n")).collect()
}
