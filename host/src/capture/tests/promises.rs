/// Everything that `Trace` documents, which must hold for any input at all. The fuzzer includes this too.
fn assert_promises(trace: &Trace) {
    let names: std::collections::HashSet<_> = trace.names.iter().collect();
    assert_eq!(names.len(), trace.names.len());
    let (mut next_lane, mut next_span) = (0, 0);
    for launch in &trace.launches {
        assert!(launch.device < trace.devices.len() && launch.start_ns <= launch.end_ns);
        assert_eq!(launch.lanes.start, next_lane);
        next_lane = launch.lanes.end;
        for lane in &trace.lanes[launch.lanes.clone()] {
            assert!([launch.start_ns, lane.start_ns, lane.end_ns, launch.end_ns].is_sorted());
            assert_eq!(lane.spans.start, next_span);
            next_span = lane.spans.end;
            let spans = &trace.spans[lane.spans.start as usize..next_span as usize];
            assert!(spans.is_sorted_by_key(|span| span.start_ns));
            for span in spans {
                assert!([lane.start_ns, span.start_ns, span.end_ns, lane.end_ns].is_sorted());
                assert!(usize::from(span.name) < trace.names.len());
                assert!(span.kind == SpanKind::Span || span.start_ns == span.end_ns);
            }
        }
    }
    assert_eq!(next_lane, trace.lanes.len());
    assert_eq!(next_span as usize, trace.spans.len());
    for total in &trace.totals {
        assert!(total.lane < trace.lanes.len() && usize::from(total.name) < trace.names.len());
        assert!(total.count > 0 && [total.min_ns, total.max_ns, total.total_ns].is_sorted());
    }
    let mut host_spans = trace.host_spans.iter();
    assert!(host_spans.all(|span| span.start_ns <= span.end_ns));
}
