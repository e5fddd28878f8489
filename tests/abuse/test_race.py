# SPDX-License-Identifier: MIT
"""Everything at once, for at least ABUSE_SECONDS of host time. See race.h."""

import os
import threading

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kernel", ["debug", "newest"])
def test_everything_races(request, new_guest, abuse, tmp_path, kernel):
    seconds = float(os.environ.get("ABUSE_SECONDS", "5"))
    if kernel == "debug":
        guest = request.getfixturevalue("debug_guest")
    else:
        guest = new_guest(kernel, module=None)
    guest.start()
    timer = threading.Timer(seconds, (tmp_path / "up").touch)
    timer.start()
    try:
        counts = abuse(guest, "everything_races", {"TIME_IS_UP": tmp_path / "up"}, seconds + 900)
    finally:
        timer.cancel()
    never = [event for event, times in counts.items() if not int(times)]
    assert never == ([] if guest.kernel.providers else ["fastcalls"])
    assert int(counts["kernel entries"]) > 0
