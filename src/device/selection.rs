//! Turns `--device` and the devices found into the devices to use.

use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use log::{debug, warn};

use super::{Info, Kind, missing_gpu_advice};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Selection {
    #[default]
    Auto,
    Cpu,
    Gpu,
    OpenCl,
    Numbers(Vec<usize>),
}

impl FromStr for Selection {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "gpu" => Ok(Self::Gpu),
            "opencl" => Ok(Self::OpenCl),
            list => {
                let numbers: Result<_, _> = list.split(',').map(|n| n.trim().parse()).collect();
                let cure = "use auto, cpu, gpu, opencl, or numbers from `clustering devices`";
                numbers.map(Self::Numbers).map_err(|_| cure)
            }
        }
    }
}

impl Selection {
    /// Whether to fail, where others fall back to the CPU, once no device is left.
    pub(crate) fn needs_gpu(&self) -> bool {
        *self == Self::Gpu
    }

    pub(super) fn apply(&self, found: Vec<Info>) -> Result<Vec<Info>> {
        let chosen: Vec<_> = match self {
            Self::Cpu => Vec::new(),
            Self::Numbers(numbers) => return numbered(found, numbers),
            Self::OpenCl => found.into_iter().filter(is_usable).collect(),
            _ => {
                found.into_iter().filter(|info| info.kind == Kind::Gpu && is_usable(info)).collect()
            }
        };
        let wanted = match self {
            Self::Gpu => "GPU",
            Self::OpenCl => "OpenCL device",
            _ => return Ok(chosen),
        };
        ensure!(
            !chosen.is_empty(),
            "no {wanted} with double precision was found\n{}\n  To compute without one, pass --device cpu",
            missing_gpu_advice()
        );
        Ok(chosen)
    }
}

fn is_usable(info: &Info) -> bool {
    match info.objection() {
        Some(reason) if info.has_double => debug!("passing over {info}: {reason}"),
        Some(reason) => warn!("passing over {info}: {reason}"),
        None => return true,
    }
    false
}

fn numbered(found: Vec<Info>, numbers: &[usize]) -> Result<Vec<Info>> {
    for &number in numbers {
        let Some(info) = found.get(number) else {
            bail!(
                "there is no device {number}\n  `clustering devices` lists the {} found",
                found.len()
            );
        };
        ensure!(info.has_double, "{info} has no double precision\n  Pass --device auto");
    }
    let is_named = |number: usize| numbers.contains(&number);
    let is_wanted = |info: &Info| is_named(info.number) && !info.same_as.is_some_and(is_named);
    Ok(found.into_iter().filter(is_wanted).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(selection: &str, found: &[(Kind, bool, Option<usize>)]) -> Result<Vec<usize>> {
        let found = found.iter().enumerate().map(|(number, &(kind, has_double, same_as))| Info {
            number,
            kind,
            has_double,
            same_as,
            ..Info::default()
        });
        let chosen = selection.parse::<Selection>().unwrap().apply(found.collect())?;
        Ok(chosen.iter().map(|info| info.number).collect())
    }

    #[test]
    fn each_word_takes_its_devices() {
        let found = [
            (Kind::Cpu, true, None),
            (Kind::Gpu, false, None),
            (Kind::Gpu, true, None),
            (Kind::Gpu, true, Some(2)),
        ];
        for (selection, expected) in [
            ("auto", &[2][..]),
            ("gpu", &[2]),
            ("opencl", &[0, 2]),
            ("3,0", &[0, 3]),
            ("2,3,2", &[2]),
        ] {
            assert_eq!(chosen(selection, &found).unwrap(), expected, "{selection}");
        }
        assert!(chosen("1", &found).unwrap_err().to_string().contains("double precision"));
        assert!(chosen("4", &found).unwrap_err().to_string().contains("no device 4"));
        assert!(chosen("auto", &found[..2]).unwrap().is_empty());
        assert!(chosen("gpu", &found[..2]).unwrap_err().to_string().contains("no GPU"));
    }
}
