"""The states of a tracker, and the events that move it between them."""

from dataclasses import dataclass
from enum import Enum, auto

from novapose.tracking.thresholds import REVIEW


class State(Enum):
    CLEAR = auto()  # the pose is followed, and each frame tells it from its neighbours
    IN_DOUBT = auto()  # it is followed, but is trusted no more than the last search of all poses trusted it
    LOST = auto()  # there is no pose, and each frame is searched, from the last place outwards


class Event(Enum):
    MISSED = auto()  # the object is not found
    FOLLOWED = auto()  # it is found near its prediction, in a pose that beats its neighbours
    AMBIGUOUS = auto()  # it is found there, but a neighbouring pose fits as well
    FOUND_ANEW = auto()  # it is found where continuous motion does not lead
    CONFIRMED = auto()  # a search of all poses is confident of the pose, or of a better one


# An event that is not listed leaves the state as it is.
_TRANSITIONS = {
    (State.CLEAR, Event.AMBIGUOUS): State.IN_DOUBT,
    (State.CLEAR, Event.FOUND_ANEW): State.IN_DOUBT,
    (State.CLEAR, Event.MISSED): State.LOST,
    (State.IN_DOUBT, Event.CONFIRMED): State.CLEAR,
    (State.IN_DOUBT, Event.MISSED): State.LOST,
    (State.LOST, Event.FOUND_ANEW): State.IN_DOUBT,
}


@dataclass
class StateMachine:
    state: State
    continuous: bool  # whether continuous motion leads back to a confident pose
    until_review: int = REVIEW.interval  # frames in doubt before the next search of all poses

    def handle(self, event: Event) -> None:
        before = self.state
        self.state = _TRANSITIONS.get((before, event), before)
        if event is Event.FOUND_ANEW:
            self.continuous = False
        if event is Event.CONFIRMED:
            self.continuous = True
        if event is Event.FOUND_ANEW or self.state is not before:
            self.until_review = 0
        else:
            self.until_review -= 1

    @property
    def needs_review(self) -> bool:
        """At once on entering doubt or being found anew, and then every few frames."""
        return self.state is State.IN_DOUBT and self.until_review <= 0

    @property
    def just_reviewed(self) -> bool:
        return self.state is State.IN_DOUBT and self.until_review == REVIEW.interval

    def reviewed(self, *, confirmed: bool) -> None:
        if confirmed:
            self.handle(Event.CONFIRMED)
        self.until_review = REVIEW.interval
