# SPDX-License-Identifier: MIT
"""Proves a function safe, in one pass over its instructions."""

from dataclasses import dataclass

from .decode import BadInstruction, decode
from .layout import BODY_START, MAX_BODY_SIZE, Body, Rejected
from .machine import Machine, State, Usage


@dataclass(frozen=True)
class Proof:
    usage: Usage
    # The instructions on the longest path through the body.
    longest_path: int


def verify(body: Body) -> Proof:
    """With no loops, each instruction is visited once, with what holds on all paths to it."""
    if not body.code:
        raise Rejected("the function has no code")
    if len(body.code) > MAX_BODY_SIZE:
        raise Rejected(f"the function has {len(body.code)} bytes, and {MAX_BODY_SIZE} fit")

    usage = Usage()
    states = {BODY_START: State.at_entry()}
    lengths = {BODY_START: 0}
    for instruction in decode(body):
        state = states.pop(instruction.address)
        machine = Machine(state, body.regions, usage)
        try:
            machine.step(instruction)
            if body.end in instruction.successors:
                machine.check_exit()
        except Rejected as error:
            raise BadInstruction(instruction.address, instruction.text, str(error)) from None
        for after in instruction.successors:
            states[after] = states[after].join(state) if after in states else state.copy()
            lengths[after] = max(lengths.get(after, 0), lengths[instruction.address] + 1)
    return Proof(usage, lengths[body.end])
