//! The `--tune` keys of the neighbour queries. None changes an answer.

use anyhow::{Context, Result};
use fearless_simd::Level;

use crate::device::Tuning;

#[derive(Clone, Copy)]
pub(super) struct Knobs {
    pub(super) simd: Level,
    pub(super) group_size: Option<usize>,
    pub(super) span: Option<usize>,
    /// Work-groups that share a block.
    pub(super) parts: Option<usize>,
    /// Blocks per launch.
    pub(super) launch: Option<usize>,
    pub(super) ptx: bool,
    /// Off, the count kernel tests all pairs.
    pub(super) cull: bool,
    /// Off, each pair is tested from both ends.
    pub(super) mirror: bool,
    /// Off, the CPU does not finish for devices that fail, so a test of a kernel cannot pass without it.
    pub(super) falls_back: bool,
}

impl Knobs {
    pub(super) fn read(tuning: &Tuning) -> Result<Self> {
        // `repeat` is for the caller, which times whole runs.
        let keys = [
            "simd",
            "group_size",
            "span",
            "parts",
            "launch",
            "ptx",
            "cull",
            "mirror",
            "fallback",
            "repeat",
        ];
        tuning.allow_only(&keys)?;
        let switch = |key| anyhow::Ok(tuning.one_of(key, &[0, 1])? != Some(0));
        let positive =
            |key| anyhow::Ok(tuning.get::<std::num::NonZeroU16>(key)?.map(|n| n.get().into()));
        let levels = simd_levels();
        let simd = match tuning.get::<String>("simd")? {
            None => Level::new(),
            Some(wanted) => {
                levels.iter().find(|(name, _)| *name == wanted).map(|found| found.1).with_context(
                    || {
                        let names: Vec<_> = levels.iter().map(|(name, _)| *name).collect();
                        format!("--tune simd={wanted}: this machine has {}", names.join(", "))
                    },
                )?
            }
        };
        Ok(Self {
            simd,
            group_size: tuning.one_of("group_size", &[32, 64, 128])?,
            span: tuning.one_of("span", &[8, 16, 32])?,
            parts: positive("parts")?,
            launch: positive("launch")?,
            ptx: switch("ptx")?,
            cull: switch("cull")?,
            falls_back: switch("fallback")?,
            mirror: switch("mirror")? && switch("cull")?,
        })
    }
}

/// The instruction sets that this machine has.
pub(super) fn simd_levels() -> Vec<(&'static str, Level)> {
    #[allow(unused_mut)] // Other architectures have one.
    let mut levels = vec![("baseline", Level::baseline())];
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    {
        let best = Level::new();
        levels.extend(best.as_sse4_2().map(|simd| ("sse4.2", Level::Sse4_2(simd))));
        levels.extend(best.as_avx2().map(|simd| ("avx2", Level::Avx2(simd))));
        levels.extend(best.as_avx512().map(|simd| ("avx512", Level::Avx512(simd))));
    }
    levels
}
