from types import SimpleNamespace

from ablations.tracking import throttle


def test_work_keeps_to_its_share_and_a_slow_start_does_not_count(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    clock.monotonic = clock.thread_time = lambda: clock.now
    monkeypatch.setattr(throttle, "time", clock)
    limited, starts = throttle.Throttle(share=0.125), []
    while clock.now < 40:
        if limited.is_due:
            starts.append(clock.now)
            with limited.timing():
                clock.now += 1 if starts[1:] else 10
        clock.now += 1
    assert starts == [0, 11, 20, 29, 38]
