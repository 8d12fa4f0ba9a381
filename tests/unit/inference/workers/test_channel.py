import tempfile
from multiprocessing import Pipe

import numpy as np
import pytest

from postmood.inference.workers.channel import Channel, ChannelClosedError


def connected():
    with tempfile.TemporaryFile() as shared:
        shared.truncate(1000)
        return [Channel(end, shared.fileno()) for end in Pipe()]


def test_arrays_arrive_whether_or_not_they_fit_in_the_shared_memory():
    sender, receiver = connected()
    arrays = [np.arange(3, dtype=np.uint8), np.arange(500.0), np.eye(3).T[::2], np.zeros(0), np.arange(5.0)]
    sender.send(arrays)
    received = receiver.receive(copy=False)
    assert [(one.tolist(), one.dtype) for one in received] == [(one.tolist(), one.dtype) for one in arrays]


def test_a_copy_outlasts_the_next_message():
    sender, receiver = connected()
    sender.send(np.ones(4))
    kept = receiver.receive(copy=True)
    receiver.send(np.zeros(4))
    assert kept.tolist() == [1] * 4


def test_the_other_ends_death_is_noticed_both_ways():
    channel = connected()[0]
    with pytest.raises(ChannelClosedError):
        channel.receive(copy=True)
    with pytest.raises(ChannelClosedError):
        channel.send("anyone?")
