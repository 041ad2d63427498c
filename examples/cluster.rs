// Clusters an array, shows the progress, and gives up after a minute.

use std::{thread, time::Duration};

use clustering::ndarray::Array2;
use clustering::{Control, DensityCluster, Devices, Engine, Index, Points};

fn main() -> Result<(), clustering::Error> {
    let bell = || (0..4).map(|_| fastrand::f32()).sum::<f32>();
    let rows = Array2::from_shape_fn((300_000, 3), |(row, _)| 5.0 * (row % 3) as f32 + bell());

    let control = Control::new().on_progress(|step, done| eprint!("\r{step:24}{done:.2}"));
    let timer = control.clone();
    thread::spawn(move || {
        thread::sleep(Duration::from_secs(60));
        timer.cancel();
    });

    let points = Points::new(rows.view())?;
    let index = Index::new(&points, &Engine::new(Devices::Auto), &control)?;
    let found = DensityCluster::new().min_population(20_000).run(&index, &control)?;
    eprintln!();
    found.notes().iter().for_each(|note| eprintln!("{note}"));
    println!("{} states, starting with {:?}", found.state_count(), &found.labels()[..6]);
    Ok(())
}
