//! The JSON of a capture file's tables.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Tables {
    pub chunks: u64,
    pub slots: u64,
    pub contents: Contents,
}

#[derive(Serialize, Deserialize)]
pub struct Contents {
    pub devices: Vec<Device>,
    pub names: Vec<Vec<String>>,
    pub labels: Vec<String>,
    pub unix_offset_ns: Option<i64>,
    pub losses: Vec<Loss>,
}

#[derive(Serialize, Deserialize)]
pub struct Device {
    pub id: String,
    pub name: String,
    pub compute_units: Option<u32>,
    pub device_clock: Option<Counter>,
    pub cycle_counter: Counter,
    pub correlation: Option<Correlation>,
    pub recorder_cost_ps: Option<u64>,
    #[serde(default)]
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Counter {
    pub rate: Option<Rate>,
    pub bits: Option<u32>,
    pub step_ticks: Option<u64>,
    pub probed: bool,
    #[serde(default)]
    pub unsteady: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Rate {
    pub ticks: u64,
    pub nanos: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Correlation {
    pub clock: Clock,
    pub syncs: Vec<Sync>,
}

#[derive(Serialize, Deserialize)]
pub struct Clock {
    pub rate: Rate,
    pub rate_source: Source,
    pub uncertainty_ppb: u64,
    pub width: u32,
    pub step_ticks: u64,
    pub steady: bool,
    pub shared: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Specified,
    Queried,
    Measured,
    Quirk,
    Assumed,
}

#[derive(Serialize, Deserialize)]
pub struct Sync {
    pub ticks: u64,
    pub before_ns: u64,
    pub after_ns: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Loss {
    pub kind: LossKind,
    pub count: u64,
    pub launch: Option<usize>,
    pub lane: Option<u32>,
    pub word: Option<usize>,
    pub message: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LossKind {
    Damaged,
    Dropped,
    UnfinishedLane,
    UnclosedSpan,
    UnknownName,
    Ambiguous,
    UncertainRate,
    OutOfOrder,
    EmptyLaunch,
    DeviceFailed,
    FileDamaged,
}
