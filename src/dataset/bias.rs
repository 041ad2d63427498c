//! The columns of a biased simulation, whose rows are no fair sample until they are weighted.

use crate::points::words_of;
use crate::table::columns::Column;

/// The names of the columns whose sum is the logarithm of a row's weight, times kT. PLUMED adds all
/// biases, and takes the `rbias` of metadynamics in the place of its `bias`.
pub(super) fn columns(columns: &[Column]) -> Vec<String> {
    let names = Vec::from_iter(columns.iter().filter_map(|column| column.name.as_deref()));
    if names.contains(&"logweight") {
        return vec!["logweight".into()];
    }
    let counts = |name: &&&str| match name.strip_suffix(".bias") {
        Some(label) => !names.contains(&format!("{label}.rbias").as_str()),
        None => name.ends_with(".rbias"),
    };
    names.iter().filter(counts).map(|&name| name.into()).collect()
}

pub(super) fn is_bias(name: &str) -> bool {
    name.ends_with(".bias") || name.ends_with(".rbias")
}

/// Whether a name says that its values are energies, and no plain logarithms.
pub(super) fn is_energy(name: &str) -> bool {
    let words = words_of(&name.to_lowercase());
    let has_any = |some: &[&str]| words.iter().any(|word| some.contains(&word.as_str()));
    has_any(&["bias", "rbias", "energy", "potential", "kj", "kcal"])
        && !has_any(&["kt", "beta", "log"])
}
