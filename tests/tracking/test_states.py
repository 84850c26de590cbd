"""The tracker's state machine alone."""

import numpy as np
import pytest

from novapose.tracking.states import Event, State, StateMachine


def played(machine, events, confirming=()):
    """For each frame: the state after it, and whether all poses were searched. Reviews of these frames confirm."""
    history = []
    for frame, event in enumerate(events):
        machine.handle(event)
        if reviewed := machine.needs_review:
            machine.reviewed(confirmed=frame in confirming)
        history.append((machine.state, reviewed))
    return history


def test_doubt_is_reviewed_at_once_and_then_every_third_frame_until_a_review_confirms():
    events = [Event.FOLLOWED, Event.AMBIGUOUS, Event.AMBIGUOUS, *[Event.FOLLOWED] * 7]
    states, reviews = zip(*played(StateMachine(State.CLEAR, continuous=True), events, confirming=[7]), strict=True)
    assert states == (State.CLEAR, *[State.IN_DOUBT] * 6, *[State.CLEAR] * 3)
    assert np.flatnonzero(reviews).tolist() == [1, 4, 7]


@pytest.mark.parametrize("state", State)
def test_from_any_state_a_miss_is_lost_and_a_find_is_doubted(state):
    assert played(StateMachine(state, continuous=True), [Event.MISSED]) == [(State.LOST, False)]
    machine = StateMachine(state, continuous=True)
    assert played(machine, [Event.FOUND_ANEW]) == [(State.IN_DOUBT, True)] and not machine.continuous
    assert played(machine, [Event.FOUND_ANEW], confirming=[0]) == [(State.CLEAR, True)] and machine.continuous
