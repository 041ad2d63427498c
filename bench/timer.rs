//! Times the library from rows in memory to results in memory, several times with one engine, and
//! logs each phase. `run.py` calls it.

use std::fs::File;
use std::io::{BufReader, Write};
use std::path::PathBuf;
use std::time::Instant;

use clap::Parser;
use clustering::ndarray::Array2;
use clustering::{Control, Devices, Engine, Index, Points};

#[derive(Parser)]
struct Job {
    /// An .npy matrix of 32-bit floats
    input: PathBuf,
    #[arg(short, value_delimiter = ',')]
    radii: Vec<f64>,
    /// Find this many nearest rows instead
    #[arg(short)]
    k: Option<usize>,
    #[arg(long, default_value_t = 0.0)]
    period: f64,
    #[arg(long, default_value = "cpu")]
    device: String,
    /// In bytes
    #[arg(long, default_value_t = u64::MAX)]
    device_memory: u64,
    #[arg(long, default_value_t = 5)]
    runs: usize,
}

// As in the command.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    let job = Job::parse();
    let mut logger = env_logger::Builder::new();
    logger.parse_filters("debug").format(|out, line| writeln!(out, "{}", line.args())).init();
    let file = npyz::NpyFile::new(BufReader::new(File::open(job.input)?))?;
    let shape = (file.shape()[0] as usize, file.shape()[1] as usize);
    let rows = Array2::<f32>::from_shape_vec(shape, file.into_vec()?)?;
    let points = Points::new(rows.view())?.with_periods(&vec![job.period; shape.1])?;
    let devices = if job.device == "gpu" { Devices::Gpu } else { Devices::Cpu };
    let engine = Engine::new(devices).with_device_memory(job.device_memory);
    let control = Control::new().on_note(|note| log::warn!("{note}"));
    for _ in 0..job.runs {
        let start = Instant::now();
        let index = Index::new(&points, &engine, &control)?;
        let stop = || log::info!("compute: {:.4} s", start.elapsed().as_secs_f64());
        if let Some(k) = job.k {
            let found = index.knn(k, &control).inspect(|_| stop())?;
            let farthest = (0..shape.0).map(|row| found.distances_squared(row)[k - 1].sqrt());
            println!("{}", farthest.fold(0, |sum, distance| distance.to_bits() ^ sum));
        } else {
            let counts = index.count(&job.radii, &control).inspect(|_| stop())?;
            println!("{}", counts.iter().map(|&count| u64::from(count)).sum::<u64>());
        }
    }
    Ok(())
}
