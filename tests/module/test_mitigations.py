# SPDX-License-Identifier: MIT
"""Mitigations that rewrite the calls by which the module reaches the kernel."""

import pytest


@pytest.mark.slow
def test_call_depth_tracking_accepts_every_target(new_guest):
    guest = new_guest("lts", append=("spectre_v2=retpoline", "retbleed=force,stuff"))
    assert "Setting up call depth tracking" in guest.run(["dmesg"], check=True).stdout
    # The kernel complains only once, and may have done so of its own code.
    script = """
        echo 1 >/sys/kernel/debug/clear_warn_once && dmesg --clear &&
        /sbin/rmmod anycall && /sbin/modprobe anycall && dmesg"""
    assert "Invalid padding area" not in guest.run(script, check=True).stdout
