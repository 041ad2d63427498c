//! A clustering that the caller keeps. It keeps the rows too, and hands them in for each use.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::call::{in_radians, parse_truth};
use super::{Call, Failure, Rows, Sums, Table};
use crate::control::parse::*;
use crate::control::{STRETCH, Setting, memory};
use crate::density::{
    AutoCluster, Clustering, Dbscan, Decimal, DensityCluster, GivenRadius, Hdbscan, Method,
    Selection,
};
use crate::neighbors::{Index, forecast};
use crate::points::{Metric, Points, Radius, format_float};
use crate::report::write_report;
use crate::store::{OutDir, Saved};
use crate::table::{AtomicFile, Dataset};

/// Memory for each row while a model is saved or drawn.
const ROW_BYTES: usize = 200;

/// Its coordinates have no rows.
pub struct Model(Saved<'static>);

/// A model, and what the caller shows of it. What a method lacks is empty.
pub struct Fit {
    pub model: Model,
    pub method: &'static str,
    /// As the arguments of a [`Call`] that would give the same.
    pub settings: Vec<(String, String)>,
    /// From 0; noise is -1.
    pub labels: Vec<i64>,
    pub free_energies: Vec<f64>,
    pub populations: Sums,
    pub core_rows: Vec<i64>,
    pub probabilities: Vec<f64>,
    pub outlier_scores: Vec<f64>,
    /// By state.
    pub barriers: Vec<f64>,
    pub shares: Vec<f64>,
}

pub(super) fn labels(states: &[u32]) -> Vec<i64> {
    states.par_iter().with_min_len(1 << 16).map(|&state| i64::from(state) - 1).collect()
}

impl Fit {
    fn new(saved: Saved<'static>) -> Self {
        let (found, shape) = (&saved.clustering, &saved.coordinates);
        let mut settings = found.method.settings();
        settings.push((Setting::Metric, shape.transform.metric.name().into()));
        settings.extend(
            shape.transform.scale.iter().map(|own| (Setting::Scale, own.kind.name().into())),
        );
        let periods = &shape.points.periods;
        if periods.iter().any(|&period| period > 0.0) {
            settings.push((
                Setting::Period,
                Vec::from_iter(periods.iter().copied().map(format_float)).join(","),
            ));
        }
        let rows = || (0..found.states.len()).into_par_iter().with_min_len(STRETCH);
        let core_rows = match found.method {
            Method::Dbscan { .. } => {
                rows().filter(|&row| found.is_core(row)).map(|row| row as i64).collect()
            }
            _ => Vec::new(),
        };
        let free_energies = {
            let energy = found.free_energy();
            rows().map(&*energy).collect()
        };
        Self {
            method: found.method.name(),
            settings: settings
                .into_iter()
                .map(|(setting, value)| (setting.name("_"), value))
                .collect(),
            labels: labels(&found.states),
            free_energies,
            populations: (&found.populations).into(),
            core_rows,
            probabilities: found.probabilities.clone(),
            outlier_scores: found.outlier_scores.clone(),
            barriers: found.barriers.iter().map(|barrier| barrier.unwrap_or(f64::NAN)).collect(),
            shares: found.shares(shape.weights.as_ref()).iter().map(|own| own.share).collect(),
            model: Model(saved),
        }
    }
}

fn without_rows(rows: &Dataset) -> Dataset<'static> {
    Dataset {
        points: Points::checked::<f64>(Vec::new().into(), rows.given().periods),
        original: None,
        transform: rows.transform.clone(),
        headings: rows.headings.clone(),
        are_chosen: rows.are_chosen,
        row_map: rows.row_map.clone(),
        kept: Default::default(),
        weights: rows.weights.clone(),
    }
}

fn checked_radius(metric: Metric, text: &str) -> Result<Radius> {
    let radius = in_radians(metric, text)?;
    metric.check(radius)?;
    Ok(radius)
}

impl Call {
    /// `written` is the call, for the record.
    pub fn fit(&self, method: &str, rows: &Rows, written: String) -> Result<Fit, Failure> {
        self.perform(rows.bytes(), || {
            let rows = rows.shaped(self)?;
            let found = self.cluster(method, &rows)?;
            found.notes().iter().for_each(|note| self.control.note(note.clone()));
            Ok(Fit::new(Saved::new(vec![written], without_rows(&rows), found)))
        })
    }

    fn cluster(&self, method: &str, rows: &Dataset) -> Result<Clustering> {
        let control = &self.control;
        let radius = |text: &str| checked_radius(rows.transform.metric, text);
        let or_auto = |text: &str| match text {
            "auto" => Ok(GivenRadius::Auto),
            _ => radius(text).map(GivenRadius::Given),
        };
        let count = |setting| anyhow::Ok(self.get(setting, parse_count)?.map(usize::from));
        let run = |radius, find: &dyn Fn(&Index) -> crate::control::Result<Clustering>| {
            let seconds = forecast::clustering(&rows.points, radius);
            self.with_index(&rows.points, None, seconds, |index| Ok(find(index)?))
        };
        match method {
            "dbscan" => {
                let radius = self.need(Setting::Radius, or_auto)?.given();
                let points = |text: &str| {
                    u32::try_from(parse_count(text)?.get())
                        .ok()
                        .context("that is more than there can be rows")
                };
                let min_points = self.need(Setting::MinPoints, points)?;
                run(radius, &|index| {
                    Dbscan::at(radius, min_points, rows.weights.clone(), index, control)?
                        .run(index, control)
                })
            }
            "hdbscan" => {
                let selection = |name: &str| {
                    serde_json::from_value::<Selection>(name.into())
                        .ok()
                        .context("give eom or leaf")
                };
                let method = Hdbscan {
                    min_cluster_size: self.need(Setting::MinClusterSize, parse_group_size)?,
                    min_samples: count(Setting::MinSamples)?,
                    selection: self.need(Setting::Selection, selection)?,
                    selection_epsilon: self.need(Setting::SelectionEpsilon, radius)?,
                    max_cluster_size: count(Setting::MaxClusterSize)?,
                    allow_single_cluster: self.need(Setting::AllowSingleCluster, parse_truth)?,
                };
                run(None, &|index| method.run(index, control))
            }
            "auto" => {
                let method = AutoCluster {
                    k: count(Setting::Neighbors)?,
                    min_population: self.get(Setting::MinPopulation, str::parse)?,
                    min_barrier: self.get(Setting::MinBarrier, parse_barrier)?,
                    noise: self.need(Setting::Noise, parse_truth)?,
                };
                run(None, &|index| method.run(index, control))
            }
            "cluster" => {
                let method = DensityCluster {
                    radius: self.get(Setting::Radius, radius)?,
                    link_radius: self.get(Setting::LinkRadius, or_auto)?,
                    step: self.get(Setting::Step, Decimal::parse_step)?,
                    min_population: self
                        .get(Setting::MinPopulation, str::parse)?
                        .unwrap_or_default(),
                    core: self
                        .get(Setting::Core, parse_frames)?
                        .map(|frames| (frames, rows.trajectories())),
                    row_map: None,
                    weights: rows.weights.clone(),
                };
                run(method.radius, &|index| method.run(index, control))
            }
            _ => bail!("there is no method {method}"),
        }
    }

    pub fn load(&self, directory: &Path) -> Result<(Fit, Table), Failure> {
        self.perform(0, || {
            let mut saved = Saved::read(directory)?;
            ensure!(
                saved.clustering.lumped.is_none(),
                "{} is from lump, which has no estimator\n  Read its states.npy",
                directory.display()
            );
            saved.read_scores(directory)?;
            let shape = without_rows(&saved.coordinates);
            let table = Table::of(std::mem::replace(&mut saved.coordinates, shape));
            Ok((Fit::new(saved), table))
        })
    }

    pub fn predict(&self, model: &Model, known: &Rows, new: &Rows) -> Result<Vec<i64>, Failure> {
        self.perform(known.bytes() + new.bytes(), || {
            let Saved { coordinates: shape, clustering, .. } = &model.0;
            let (known, new) = (known.like(shape)?.points, new.like(shape)?.points);
            self.with_index(&known, None, forecast::listing(&new, 1), |index| {
                Ok(labels(&clustering.assign(index, &new, &self.control)?.0))
            })
        })
    }

    pub fn save(&self, model: &Model, rows: &Rows, directory: &Path) -> Result<(), Failure> {
        self.perform(rows.bytes(), || {
            let directory = OutDir::create(directory, model.0.clustering.method.name())?;
            directory.commit(&model.with(rows)?, Vec::new())
        })
    }

    /// Gives the page, and writes it to a file if one is named.
    pub fn report(
        &self,
        model: &Model,
        rows: &Rows,
        path: Option<&Path>,
    ) -> Result<String, Failure> {
        self.perform(rows.bytes(), || {
            let (file, mut page) = (path.map(AtomicFile::create).transpose()?, Vec::new());
            write_report(
                &model.with(rows)?,
                |setting| self.name(setting),
                &mut page,
                &self.control,
            )?;
            if let Some(mut file) = file {
                file.write_all(&page)?;
                file.commit()?;
            }
            Ok(String::from_utf8(page)?)
        })
    }
}

impl Model {
    fn with<'a>(&self, rows: &Rows<'a>) -> Result<Saved<'a>> {
        let Saved { version, command, coordinates: shape, clustering, names } = &self.0;
        let bytes = rows.bytes() + ROW_BYTES * clustering.states.len();
        memory::ensure_fits(bytes as u64, "writing the results")?;
        let Dataset { points, original, .. } = rows.like(shape)?;
        let (version, command, clustering) = (version.clone(), command.clone(), clustering.clone());
        Ok(Saved {
            version,
            command,
            coordinates: Dataset { points, original, ..shape.clone() },
            clustering,
            names: names.clone(),
        })
    }
}
