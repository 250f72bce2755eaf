//! Makes a capture of a raw dump. Whatever is cut or damaged costs only its own record.

mod mixed;

use std::collections::HashMap;

use super::log::Sorter;
use super::origin::{Alignment, HostClock, uuid_text};
use super::problem::counted;
use super::store::NewLaunch;
use super::{Calibration, Capture, CaptureError, Problem, ProblemKind};
use crate::format::dump::v2::{LogPart, Place, Record, Stored};
use crate::format::dump::{self, Clock, Device, Names, Stretch, v1};
use crate::format::{FormatError, Shape};
use crate::time::{ClockModel, Correlation, Rate, SyncPoint, Width};

fn calibration(device: &Device) -> Calibration {
    let mut calibration = match device.clock {
        Clock::Unknown => Calibration::unknown(&device.name),
        Clock::Nvidia => Calibration::nvidia(&device.name),
        Clock::Steady(rate) => Calibration::steady(&device.name, rate),
    };
    if let Some(clock) = &mut calibration.device_clock {
        clock.bits = device.device_bits.or(clock.bits);
    }
    let cycles = &mut calibration.cycle_counter;
    cycles.bits = device.cycle_bits.or(cycles.bits);
    cycles.rate = device.cycle_rate;
    calibration.compute_units = device.compute_units;
    let identity = device.identity;
    if let Some(index) = identity.cuda_index {
        calibration.id = format!("cuda:{index}");
    }
    calibration.origin.uuid = identity.uuid.map(uuid_text);
    calibration.origin.machine = identity.boot.map(uuid_text);
    calibration.origin.process = identity.process;
    calibration
}

/// A launch of either version.
struct Found<'a> {
    place: Place,
    names: &'a Names,
    shape: Shape,
    stream: Option<u64>,
    host_ns: [u64; 2],
    /// Shorter than the shape says if the dump ends within it.
    buffer: &'a [u32],
}

struct Log<'a> {
    device: u32,
    alignment: Alignment,
    sorter: Sorter<'a>,
    ended: bool,
}

struct Loader<'a> {
    capture: Capture,
    /// By all but the process, as a later run may append to the file.
    devices: HashMap<Device, (u32, Alignment)>,
    logs: Vec<Log<'a>>,
    /// The newest log with each key.
    keys: HashMap<u32, usize>,
    /// The records that are left out: how many, and where the first is and why.
    faults: Option<(u64, usize, CaptureError)>,
}

/// Reads every record of a dump. A fault is an error only if nothing is intact.
pub(super) fn load(file: &[u8]) -> Result<Capture, CaptureError> {
    let stretches = dump::stretches(file);
    let second = |stretch: &Stretch| matches!(stretch.version(), Ok(2));
    let stored: Vec<_> = (stretches.iter())
        .map(|stretch| second(stretch).then(|| Stored::new(stretch.bytes)))
        .collect();
    let mut loader = Loader {
        capture: Capture::empty(),
        devices: HashMap::new(),
        logs: Vec::new(),
        keys: HashMap::new(),
        faults: None,
    };
    let mixed = mixed::recover(&stretches, &mut loader);
    for (stretch, stored) in stretches.iter().zip(&stored) {
        let last = stretch.at + stretch.bytes.len() == file.len();
        let loaded = match (stretch.version(), stored) {
            (Err(error), _) => Err(error.into()),
            (_, Some(stored)) => loader.second(stored, stretch.bytes.len(), last),
            _ if mixed => Ok(()),
            _ => loader.first(stretch.bytes, last),
        };
        loader.note(stretch.at, loaded);
    }
    loader.finish()
}

fn fault(fault: &'static str) -> CaptureError {
    FormatError::Dump { fault }.into()
}

const CUT: &str =
    "has a launch that is cut short, as when its writer is killed and a later run appends";
const SURPLUS: &str = "has bytes after a record that belong to none";

impl<'a> Loader<'a> {
    fn note(&mut self, at: usize, loaded: Result<(), CaptureError>) {
        if let Err(error) = loaded {
            self.faults.get_or_insert((0, at, error)).0 += 1;
        }
    }

    /// Loads a record of version 1. Only the file's `last` is kept if it is cut.
    fn first(&mut self, mut bytes: &[u8], last: bool) -> Result<(), CaptureError> {
        let (header, host_ns) = v1::Header::take(&mut bytes)?;
        let names = header.take_names(&mut bytes)?;
        let buffer = header.take_buffer(&mut bytes);
        if buffer.len() < header.shape.word_count() && !last {
            return Err(fault(CUT));
        }
        self.launch(Found {
            place: (header.device, None),
            names: &names,
            shape: header.shape,
            stream: None,
            host_ns,
            buffer: &buffer,
        })?;
        bytes.is_empty().then_some(()).ok_or_else(|| fault(SURPLUS))
    }

    /// Loads a record of version 2, which has `length` bytes to itself.
    fn second(
        &mut self,
        stored: &'a Result<Stored, FormatError>,
        length: usize,
        last: bool,
    ) -> Result<(), CaptureError> {
        let stored = stored.as_ref().map_err(FormatError::clone)?;
        match stored.parse()? {
            Record::Launch { .. } if length < stored.length && !last => return Err(fault(CUT)),
            Record::Launch {
                place,
                kernel,
                host_ns,
                buffer,
            } => {
                let no_room = |()| fault("has a span buffer that the host has no room for");
                let mut words = bytemuck::try_zeroed_vec(buffer.words).map_err(no_room)?;
                buffer.expand(&mut words);
                self.launch(Found {
                    place,
                    names: &kernel.names,
                    shape: kernel.shape,
                    stream: kernel.stream,
                    host_ns,
                    buffer: &words,
                })?;
            }
            Record::Log(key, part) => self.log(key, part)?,
        }
        (length <= stored.length)
            .then_some(())
            .ok_or_else(|| fault(SURPLUS))
    }

    /// Adds a device. The first host clock that the file names is the capture's, and a record from
    /// another machine or boot is aligned by wall clock, as nothing else could show it.
    fn add_device(&mut self, (device, unix_offset_ns): &Place) -> (u32, Alignment) {
        let (mut calibration, contents) = (calibration(device), &mut self.capture.contents);
        let clock = HostClock {
            id: calibration.origin.machine.clone(),
            unix_offset_ns: *unix_offset_ns,
        };
        if contents.clock == HostClock::default() {
            contents.clock = clock.clone();
        }
        let shifted = |alignment: &Alignment| matches!(alignment, Alignment::WallClock(_));
        let alignment = contents.clock.align(&clock).filter(shifted);
        let alignment = alignment.unwrap_or(Alignment::Same);
        alignment.apply(&mut calibration);
        contents.devices.push(calibration);
        (contents.devices.len() as u32 - 1, alignment)
    }

    fn launch(&mut self, found: Found) -> Result<(), CaptureError> {
        let mut key = found.place.0.clone();
        let process = key.identity.process.take();
        let known = self.devices.get(&key).copied();
        let (device, alignment) = known.unwrap_or_else(|| self.add_device(&found.place));
        self.devices.insert(key, (device, alignment));
        let origin = &mut self.capture.contents.devices[device as usize].origin;
        origin.process = origin.process.filter(|_| origin.process == process);

        let ([before, after], buffer) = (found.host_ns, found.buffer);
        let shape = found.shape.with_width_in(buffer);
        let host_ns = |ns: u64| (after > before).then(|| alignment.moved(ns));
        let launch = NewLaunch {
            device,
            label: &found.names.label,
            names: &found.names.spans,
            shape,
            stream: found.stream,
            submit_ns: host_ns(before),
            complete_ns: host_ns(after),
        };
        self.capture.push(launch, buffer)?;
        if buffer.len() < shape.word_count() {
            let whole = buffer.len().saturating_sub(shape.lane_start(0)) / shape.stride();
            let lost = u64::from(shape.lanes).saturating_sub(whole as u64);
            let lanes = counted(shape.lanes.into(), "lane");
            self.lose(
                lost,
                format!("the raw dump is cut: {lost} of its last launch's {lanes} are lost"),
            );
        }
        Ok(())
    }

    fn log(&mut self, key: u32, part: LogPart<'a>) -> Result<(), CaptureError> {
        if let LogPart::Start(place) = &part {
            let (device, alignment) = self.add_device(place);
            self.keys.insert(key, self.logs.len());
            self.logs.push(Log {
                device,
                alignment,
                sorter: Sorter::default(),
                ended: false,
            });
        }
        let log = self.keys.get(&key).map(|&at| &mut self.logs[at]);
        let log = log.ok_or_else(|| fault("has parts of a log whose start is lost"))?;
        match part {
            LogPart::Start(_) => {}
            LogPart::Kernel(number, kernel) => {
                log.sorter.add_kernel(number, kernel.names, kernel.shape)
            }
            LogPart::Lanes(batch) if log.sorter.add_batch(batch) => {}
            LogPart::Lanes(_) => return Err(fault("has lanes of a kernel that it does not name")),
            LogPart::Sync(sync) => {
                let device = &mut self.capture.contents.devices[log.device as usize];
                let rate = device.device_clock.and_then(|clock| clock.rate);
                let clock = ClockModel::new(rate.unwrap_or(Rate::NANOSECOND), Width::FULL);
                let [before, after] =
                    [sync.before_ns, sync.after_ns].map(|ns| log.alignment.moved(ns));
                let correlation = device
                    .correlation
                    .get_or_insert_with(|| Correlation::new(clock));
                (correlation.add(SyncPoint::new(sync.ticks, before, after)))
                    .map_err(|_| fault("has a sync that goes back in time"))?;
            }
            LogPart::End => log.ended = true,
        }
        Ok(())
    }

    fn lose(&mut self, count: u64, message: String) {
        let problem = Problem::new(ProblemKind::FileDamaged, count, message);
        self.capture.contents.losses.push(problem);
    }

    fn finish(mut self) -> Result<Capture, CaptureError> {
        let (intact, has_logs) = (self.faults.is_none(), !self.logs.is_empty());
        for log in std::mem::take(&mut self.logs) {
            if !log.ended {
                self.lose(0, super::file::UNFINISHED.into());
            }
            let sorted = log
                .sorter
                .finish(&mut self.capture, log.device, intact && log.ended);
            self.note(0, sorted);
        }
        match self.faults.take() {
            Some((.., error)) if self.capture.blocks.is_empty() && !has_logs => return Err(error),
            Some((count, at, error)) => {
                let records = counted(count, "place");
                self.lose(
                    count,
                    format!("the file is cut or damaged in {records}, first at byte {at}: {error}"),
                );
            }
            None => {}
        }
        self.capture.words.shrink_to_fit();
        Ok(self.capture)
    }
}
