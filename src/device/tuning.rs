//! Overrides of the parameters that change speed and never an answer. `docs/design.md` lists them.

use anyhow::{Context, Result, bail, ensure};
use fearless_simd::Level;

/// `None` leaves the choice to the kernel's own module, which knows the device.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tuning {
    pub(crate) simd: Option<Level>,
    pub(crate) group_size: Option<usize>,
    pub(crate) span: Option<usize>,
    pub(crate) parts: Option<usize>,
    pub(crate) launch: Option<usize>,
    pub(crate) no_ptx: bool,
    pub(crate) tensor: Option<bool>,
    pub(crate) screen: Option<bool>,
    pub(crate) device_sort: Option<bool>,
    pub(crate) no_culling: bool,
    pub(crate) no_mirror: bool,
    pub(crate) chunk: Option<usize>,
    pub(crate) groups: Option<usize>,
    pub(crate) vector_width: Option<usize>,
    pub(crate) contiguous: Option<bool>,
}

impl Tuning {
    /// Takes one `key=value`. Refuses other keys, so that a typing error is not measured.
    pub(crate) fn set(&mut self, entry: &str) -> Result<()> {
        let (key, value) = entry.split_once('=').context("write it as key=value")?;
        let place = |words: &[&str]| {
            let place = words.iter().position(|word| *word == value);
            place.with_context(|| format!("use {}", words.join(", ")))
        };
        let up_to = |most: usize| {
            let number = value.parse().ok().filter(|number| (1..=most).contains(number));
            ensure!(number.is_some(), "use a number from 1 to {most}");
            Ok(number)
        };
        match key.replace('-', "_").as_str() {
            "simd" => {
                let (names, levels): (Vec<_>, Vec<_>) = simd_levels().into_iter().unzip();
                self.simd = Some(levels[place(&names)?]);
            }
            "group_size" => self.group_size = up_to(1024)?,
            "span" => self.span = Some(8 << place(&["8", "16", "32"])?),
            "parts" => self.parts = up_to(1 << 16)?,
            "launch" => self.launch = up_to(1 << 16)?,
            "ptx" => self.no_ptx = place(&["0", "1"])? == 0,
            "tensor" => self.tensor = Some(place(&["0", "1"])? == 1),
            "screen" => self.screen = Some(place(&["0", "1"])? == 1),
            "sort" => self.device_sort = Some(place(&["host", "device"])? == 1),
            "cull" => self.no_culling = place(&["0", "1"])? == 0,
            "mirror" => self.no_mirror = place(&["0", "1"])? == 0,
            "chunk" => self.chunk = up_to(1 << 30)?,
            "groups" => self.groups = up_to(1 << 16)?,
            "vector_width" => self.vector_width = Some(1 << place(&["1", "2", "4", "8", "16"])?),
            "fetch" => self.contiguous = Some(place(&["strided", "contiguous"])? == 1),
            _ => bail!(
                "there is no such key\n  The keys are simd, group_size, span, parts, launch, ptx, \
                 tensor, screen, sort, cull, mirror, chunk, groups, vector_width and fetch"
            ),
        }
        Ok(())
    }
}

/// The instruction sets that this machine has.
pub(crate) fn simd_levels() -> Vec<(&'static str, Level)> {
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
