//! Words without their empty slots, as raw dumps and the log store them.
//!
//! A run is the word `kept << 12 | skipped`, which stands for `skipped` empty slots, and then `kept`
//! slots.

use super::Slot;

const SKIPPED_BITS: u32 = 12;
const MOST_SKIPPED: usize = (1 << SKIPPED_BITS) - 1;
const MOST_KEPT: usize = (1 << (32 - SKIPPED_BITS)) - 1;

/// Appends the runs of `words`, which are whole slots.
pub fn write(words: &[u32], out: &mut Vec<u32>) {
    let mut rest: &[Slot] = words.as_chunks().0;
    let leading = |slots: &[Slot], most: usize, empty: bool| {
        let alike = |slot: &&Slot| (**slot == [0; 4]) == empty;
        slots.iter().take(most).take_while(alike).count()
    };
    while !rest.is_empty() {
        let skipped = leading(rest, MOST_SKIPPED, true);
        let kept = leading(&rest[skipped..], MOST_KEPT, false);
        out.push((kept << SKIPPED_BITS | skipped) as u32);
        out.extend_from_slice(rest[skipped..][..kept].as_flattened());
        rest = &rest[skipped + kept..];
    }
}

/// The runs at the front of some words.
#[derive(Clone, Copy)]
pub struct Runs<'a> {
    stored: &'a [u32],
    /// How many words they stand for.
    pub words: usize,
}

/// Each run's skipped words, and as many of its kept ones as there are.
fn each(mut stored: &[u32]) -> impl Iterator<Item = (usize, &[u32])> {
    std::iter::from_fn(move || {
        let (&run, rest) = stored.split_first()?;
        let kept = 4 * (run >> SKIPPED_BITS) as usize;
        let (kept, rest) = rest.split_at(kept.min(rest.len()));
        stored = rest;
        Some((4 * (run as usize & MOST_SKIPPED), kept))
    })
}

impl<'a> Runs<'a> {
    /// Takes runs off `stored` until they stand for `wanted` words or more, or it ends.
    pub fn take(stored: &mut &'a [u32], wanted: usize) -> Self {
        let (mut words, mut length, mut runs) = (0, 0, each(stored));
        while words < wanted
            && let Some((skipped, kept)) = runs.next()
        {
            words += skipped + kept.len();
            length += 1 + kept.len();
        }
        let (taken, rest) = stored.split_at(length);
        *stored = rest;
        Self {
            stored: taken,
            words,
        }
    }

    /// The words that each run keeps, with their place.
    pub fn kept(self) -> impl Iterator<Item = (usize, &'a [u32])> {
        each(self.stored).scan(0, |end, (skipped, kept)| {
            *end += skipped + kept.len();
            Some((*end - kept.len(), kept))
        })
    }

    /// Lends `read` the words that the runs stand for. `zeros` is room for that, and is all zero before
    /// and after. Only kept slots are written, so a large lane's empty pages take no memory.
    pub fn expanded<R>(self, zeros: &mut Vec<u32>, read: impl FnOnce(&[u32]) -> R) -> R {
        if zeros.len() < self.words {
            *zeros = vec![0; self.words];
        }
        for (at, kept) in self.kept() {
            zeros[at..][..kept.len()].copy_from_slice(kept);
        }
        let result = read(&zeros[..self.words]);
        for (at, kept) in self.kept() {
            zeros[at..][..kept.len()].fill(0);
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_of_any_length_come_back_and_empty_slots_cost_almost_nothing() {
        let mut zeros = Vec::new();
        for (gap, used) in [(0, 1), (1, 0), (3, 2), (2, MOST_KEPT + 2), (10_000, 5)] {
            let words = [vec![0; 4 * gap], vec![7; 4 * used], vec![0; 4 * gap]].concat();
            let mut stored = Vec::new();
            write(&words, &mut stored);
            assert!(stored.len() <= 4 * used + 6);
            stored.push(99);
            let mut rest = &stored[..];
            let runs = Runs::take(&mut rest, words.len());
            assert!(runs.expanded(&mut zeros, |back| back == words) && rest == [99]);
        }
    }
}
