//! A capture in memory: raw ticks, and what it takes to read them.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use devclock::wire;

use super::{Calibration, CaptureError, Layout, Problem};
use crate::format::block::{self, LaunchHeader};
use crate::format::{Shape, check_range};
use crate::time::{Estimate, HostTimeline, raw_monotonic_ns};

/// The most bytes in a name.
pub(crate) const LONGEST_NAME: u64 = 1024;
/// A trace's names have 16-bit indices, and it may add one for each id that has no name.
const MOST_NAMES: u64 = (1 << 16) - wire::MAX_NAMES as u64;
/// Captures whose host clocks started further apart than this are not of one machine and boot.
const SAME_BOOT_NS: u64 = 60_000_000_000;

/// Everything but the lanes and the host's spans.
#[derive(Clone, Debug, Default)]
pub(crate) struct Contents {
    pub devices: Vec<Calibration>,
    pub names: Vec<Vec<String>>,
    pub labels: Vec<String>,
    pub unix_offset_ns: Option<i64>,
    pub losses: Vec<Problem>,
}

/// The raw spans of any number of launches, with their names and their devices' calibration.
///
/// ```no_run
/// let trace = devclock_host::capture::Capture::open("run.dcap")?.decode();
/// println!("{} spans, {} problems", trace.spans.len(), trace.problems.len());
/// # Ok::<(), devclock_host::capture::CaptureError>(())
/// ```
#[derive(Clone)]
pub struct Capture {
    pub(crate) contents: Contents,
    pub(crate) host_spans: Vec<(String, u64, u64)>,
    pub(crate) words: Vec<u32>,
    /// Parts of `words` that [`block::check`] passes. Those of one launch follow each other.
    pub(crate) blocks: Vec<Range<usize>>,
    /// Record slots in all blocks.
    pub(crate) slots: u64,
    next_launch: u32,
    different_names: HashSet<String>,
    /// By hash, where a list of names or a label was last put.
    seen: HashMap<u64, u32>,
}

impl std::fmt::Debug for Capture {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Capture")
            .field("devices", &self.contents.devices)
            .field("slots", &self.slots)
            .finish_non_exhaustive()
    }
}

/// A launch that is about to be added.
pub(crate) struct NewLaunch<'a> {
    pub device: u32,
    pub label: &'a str,
    pub names: Vec<String>,
    pub shape: Shape,
    pub submit_ns: Option<u64>,
    pub complete_ns: Option<u64>,
}

impl Capture {
    /// An empty capture of one device.
    pub fn new(device: Calibration) -> Self {
        let now = raw_monotonic_ns();
        let unix = HostTimeline::new().to_unix_ns(Estimate::exact(now));
        let mut capture = Self::empty();
        capture.contents.devices.push(device);
        capture.contents.unix_offset_ns = unix.ok().map(|unix| unix.ns.wrapping_sub(now) as i64);
        capture
    }

    pub(crate) fn empty() -> Self {
        Self {
            contents: Contents::default(),
            host_spans: Vec::new(),
            words: Vec::new(),
            blocks: Vec::new(),
            slots: 0,
            next_launch: 0,
            different_names: HashSet::new(),
            seen: HashMap::new(),
        }
    }

    /// An empty capture with the tables of a file.
    pub(crate) fn with_contents(contents: Contents) -> Result<Self, CaptureError> {
        let mut capture = Self::empty();
        (contents.names.iter()).try_for_each(|names| capture.admit_names(names))?;
        (contents.labels.iter()).try_for_each(|label| check_name(label))?;
        check_range(
            "the number of devices",
            contents.devices.len() as u64,
            1,
            u32::MAX.into(),
        )?;
        capture.contents = contents;
        Ok(capture)
    }

    /// Adds a launch on the capture's first device, from the `words` that its kernel left in a
    /// buffer of this `layout`. `names` are the kernel's span names, in the order of their ids.
    ///
    /// # Errors
    ///
    /// `words` is not as long as the layout says, a later release wrote it, or a limit on names or
    /// records is passed.
    pub fn add(
        &mut self,
        label: &str,
        names: &[impl AsRef<str>],
        layout: Layout,
        words: &[u32],
    ) -> Result<(), CaptureError> {
        self.add_whole(label, names, layout, words, None)
    }

    /// As [`add`](Self::add), for a launch that was submitted and had finished within `host_ns`, in
    /// [`raw_monotonic_ns`]. That puts it beside the host's spans, and tells whether a narrow counter
    /// can have wrapped.
    ///
    /// # Errors
    ///
    /// As [`add`](Self::add), or `host_ns` ends before it starts.
    pub fn add_timed(
        &mut self,
        label: &str,
        names: &[impl AsRef<str>],
        layout: Layout,
        words: &[u32],
        host_ns: Range<u64>,
    ) -> Result<(), CaptureError> {
        check_order(&host_ns)?;
        self.add_whole(label, names, layout, words, Some(host_ns))
    }

    fn add_whole(
        &mut self,
        label: &str,
        names: &[impl AsRef<str>],
        layout: Layout,
        words: &[u32],
        host_ns: Option<Range<u64>>,
    ) -> Result<(), CaptureError> {
        layout.check_length(words)?;
        let launch = NewLaunch {
            device: 0,
            label,
            names: names.iter().map(|name| name.as_ref().into()).collect(),
            shape: layout.shape,
            submit_ns: host_ns.as_ref().map(|ns| ns.start),
            complete_ns: host_ns.map(|ns| ns.end),
        };
        self.push(launch, words)
    }

    /// Adds a launch from as much of its buffer as there is.
    pub(crate) fn push(&mut self, launch: NewLaunch, buffer: &[u32]) -> Result<(), CaptureError> {
        block::check_version(&launch.shape, buffer)?;
        check_name(launch.label)?;
        self.admit_names(&launch.names)?;
        let mut header = LaunchHeader {
            number: self.next_launch,
            device: launch.device,
            names: intern(&mut self.seen, &mut self.contents.names, launch.names),
            label: intern(
                &mut self.seen,
                &mut self.contents.labels,
                launch.label.into(),
            ),
            shape: launch.shape,
            submit_ns: launch.submit_ns,
            complete_ns: launch.complete_ns,
            damage: 0,
            stray: false,
        };
        header.inspect(buffer);
        let (words, blocks) = (self.words.len(), self.blocks.len());
        block::pack(header, buffer, &mut self.words, &mut self.blocks);
        let added = self.blocks[blocks..].iter();
        let slots = added.map(|at| block::slots(&self.words[at.clone()])).sum();
        self.admit_slots(slots).inspect_err(|_| {
            self.words.truncate(words);
            self.blocks.truncate(blocks);
        })?;
        self.next_launch = self.next_launch.wrapping_add(1);
        Ok(())
    }

    /// Adopts a block that is already in `words`. False if it is malformed.
    pub(crate) fn adopt(&mut self, at: Range<usize>) -> bool {
        let block = &self.words[at.clone()];
        let Contents {
            devices,
            names,
            labels,
            ..
        } = &self.contents;
        let known = |header: &LaunchHeader| {
            (header.device as usize) < devices.len()
                && (header.names as usize) < names.len()
                && (header.label as usize) < labels.len()
        };
        let Some(header) = block::check(block).filter(known) else {
            return false;
        };
        if self.admit_slots(block::slots(block)).is_err() {
            return false;
        }
        self.next_launch = header.number.wrapping_add(1);
        self.blocks.push(at);
        true
    }

    /// Adds a span of the program's own, in [`raw_monotonic_ns`].
    ///
    /// # Errors
    ///
    /// `host_ns` ends before it starts, or the name is over 1,024 bytes.
    pub fn add_host_span(&mut self, name: &str, host_ns: Range<u64>) -> Result<(), CaptureError> {
        check_name(name)?;
        check_order(&host_ns)?;
        self.host_spans
            .push((name.into(), host_ns.start, host_ns.end));
        Ok(())
    }

    /// Adds the devices, launches and host spans of another capture, on the same timeline.
    ///
    /// # Errors
    ///
    /// Their host times do not compare, as they were made on different machines, across a restart,
    /// or only one is a raw dump; or together they pass a limit.
    pub fn merge(&mut self, other: &Self) -> Result<(), CaptureError> {
        let comparable = match (self.contents.unix_offset_ns, other.contents.unix_offset_ns) {
            (Some(ours), Some(theirs)) => ours.abs_diff(theirs) <= SAME_BOOT_NS,
            (ours, theirs) => ours == theirs,
        };
        if !comparable {
            return Err(CaptureError::Invalid(
                "the captures' host clocks differ; merge only captures of one machine and one boot"
                    .into(),
            ));
        }
        (other.contents.names.iter()).try_for_each(|names| self.admit_names(names))?;
        self.admit_slots(other.slots)?;
        for (mut header, blocks) in other.launches() {
            header.number = self.next_launch;
            header.device += self.contents.devices.len() as u32;
            header.names += self.contents.names.len() as u32;
            header.label += self.contents.labels.len() as u32;
            let header = header.to_words();
            for at in blocks {
                let start = self.words.len();
                self.words.extend(header);
                self.words
                    .extend_from_slice(&other.words[at.clone()][header.len()..]);
                self.blocks.push(start..self.words.len());
            }
            self.next_launch = self.next_launch.wrapping_add(1);
        }
        let (ours, theirs) = (&mut self.contents, &other.contents);
        ours.devices.extend_from_slice(&theirs.devices);
        ours.names.extend_from_slice(&theirs.names);
        ours.labels.extend_from_slice(&theirs.labels);
        ours.losses.extend_from_slice(&theirs.losses);
        self.host_spans.extend_from_slice(&other.host_spans);
        Ok(())
    }

    /// Each launch, with its part of `blocks`.
    pub(crate) fn launches(&self) -> impl Iterator<Item = (LaunchHeader, &[Range<usize>])> {
        let header = |at: &Range<usize>| LaunchHeader::read(&self.words[at.clone()]);
        let launches = self.blocks.chunk_by(move |a, b| header(a) == header(b));
        launches.filter_map(move |blocks| Some((header(&blocks[0])?, blocks)))
    }

    fn admit_slots(&mut self, slots: u64) -> Result<(), CaptureError> {
        check_range(
            "a capture's records",
            self.slots + slots,
            0,
            u32::MAX.into(),
        )?;
        self.slots += slots;
        Ok(())
    }

    pub(crate) fn admit_names(&mut self, names: &[String]) -> Result<(), CaptureError> {
        check_range(
            "a kernel's names",
            names.len() as u64,
            0,
            wire::MAX_NAMES.into(),
        )?;
        names.iter().try_for_each(|name| check_name(name))?;
        let is_new = |name: &&String| !self.different_names.contains(*name);
        let new: HashSet<String> = names.iter().filter(is_new).cloned().collect();
        let different = (self.different_names.len() + new.len()) as u64;
        check_range("a capture's different names", different, 0, MOST_NAMES)?;
        self.different_names.extend(new);
        Ok(())
    }
}

/// The index of `value` in `list`, where it is put if it is new.
fn intern<T: Hash + Eq>(seen: &mut HashMap<u64, u32>, list: &mut Vec<T>, value: T) -> u32 {
    let hash = seen.hasher().hash_one(&value);
    let index = seen.entry(hash).or_insert(u32::MAX);
    if list.get(*index as usize) != Some(&value) {
        *index = list.len() as u32;
        list.push(value);
    }
    *index
}

pub(crate) fn check_name(name: &str) -> Result<(), CaptureError> {
    let length = name.len() as u64;
    Ok(check_range(
        "a name's length in bytes",
        length,
        0,
        LONGEST_NAME,
    )?)
}

fn check_order(host_ns: &Range<u64>) -> Result<(), CaptureError> {
    if host_ns.start <= host_ns.end {
        return Ok(());
    }
    Err(CaptureError::Invalid(format!(
        "the host times {host_ns:?} are reversed; give the earlier one first"
    )))
}
