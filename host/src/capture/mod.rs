//! Span buffers and capture files: from raw words to spans and problems.

mod trace;

pub use trace::{
    HostSpan, Problem, Span, SpanKind, Total, Trace, TraceDevice, TraceLane, TraceLaunch,
};
