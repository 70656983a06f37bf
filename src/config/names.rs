//! A small set of names, for finding repeats.

#[derive(Clone, Default)]
pub(super) struct Names(Vec<String>);

impl Names {
    /// False if the name was there already.
    pub fn insert(&mut self, name: &str) -> bool {
        let place = self.0.binary_search_by(|known| known.as_str().cmp(name));
        place.map_err(|index| self.0.insert(index, name.into())).is_err()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.binary_search_by(|known| known.as_str().cmp(name)).is_ok()
    }
}
