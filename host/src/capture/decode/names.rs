//! The kernels' lists of names as one list without repeats.

use std::collections::HashMap;

#[derive(Default)]
pub(super) struct Names {
    pub all: Vec<String>,
    indices: HashMap<String, u16>,
    /// For each list, the index in `all` of each id.
    lists: Vec<Vec<u16>>,
}

impl Names {
    pub fn new(lists: &[Vec<String>]) -> Self {
        let mut names = Self::default();
        for list in lists {
            let list = list.iter().map(|name| names.index(name)).collect();
            names.lists.push(list);
        }
        names
    }

    /// A capture's limit on names keeps every index within 16 bits.
    fn index(&mut self, name: &str) -> u16 {
        if let Some(&index) = self.indices.get(name) {
            return index;
        }
        let index = self.all.len() as u16;
        self.all.push(name.into());
        self.indices.insert(name.into(), index);
        index
    }

    /// The index for an id of a list. An id that the list lacks is an error, with a name made up.
    #[inline]
    pub fn get(&mut self, list: u32, id: u16) -> Result<u16, u16> {
        match self.lists[list as usize].get(usize::from(id)) {
            Some(&index) => Ok(index),
            None => Err(self.make_up(id)),
        }
    }

    #[cold]
    fn make_up(&mut self, id: u16) -> u16 {
        self.index(&format!("#{id}"))
    }
}
