"""Live messages from tests/support/station.cc."""

import os
import select
import signal
import subprocess
import sys
import threading
import time

import hpvm_deepcopy as hd
import pytest


def publish(*arguments):
    subprocess.run(["./station", "publish", "a", *map(str, arguments)], check=True)


def held():
    info = subprocess.check_output([os.environ["HETERO_DC"], "topic", "info", "a"], text=True)
    return int(info.split("held")[1].split()[0])


def test_messages_are_values_with_times_and_numbers():
    with hd.Subscriber("/a", depth=3) as subscriber:
        before = time.time_ns()
        publish(10, 5)
        assert (subscriber.waiting, subscriber.dropped) == (3, 2)
        first, second = subscriber.take(timeout=0), subscriber.take_message(timeout=1)
        assert (first.number, first.samples.tolist(), first.sensor) == (12, [6, 6, 6], None)
        assert (second.topic, second.sequence, repr(second.value.sensor)) == (
            "a",
            3,
            "Lidar(metres=13)",
        )
        assert before < second.time < time.time_ns() and next(iter(subscriber)).number == 14
        with pytest.raises(TimeoutError, match="no message"):
            subscriber.take(timeout=0.01)
    assert first.counts == {"a": 1, "b": 2}
    with pytest.raises(hd.TopicError, match="closed"):
        subscriber.take(timeout=0)


@pytest.mark.parametrize("copy", [False, True])
def test_a_message_is_held_for_as_long_as_an_array_of_it_lives(copy):
    with hd.Subscriber("a", copy=copy) as subscriber:
        publish(2, 1)
        message = subscriber.take()
        samples = message.samples
        assert message.counts["b"] == 2
        del message
        assert (held(), samples.tolist()) == (0 if copy else 1, [1, 1, 1])
        del samples
        assert held() == 0


def test_other_threads_run_while_it_waits():
    with hd.Subscriber("a") as subscriber:
        thread = threading.Timer(0.1, publish, (4, 1))
        thread.start()
        assert subscriber.take(timeout=60).number == 4
        thread.join()


def test_ctrl_c_ends_a_wait_and_the_topic_is_removed():
    # A shell has its background jobs ignore the signal, and Python would leave it so.
    script = """if True:
        import signal, hpvm_deepcopy as hd
        signal.signal(signal.SIGINT, signal.default_int_handler)
        subscriber = hd.Subscriber("b")
        print(flush=True)
        subscriber.take()
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as child:
        child.stdout.readline()
        time.sleep(0.1)
        child.send_signal(signal.SIGINT)
        try:
            assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()
    assert not [name for name in os.listdir(os.environ["HPVM_TOPIC_DIR"]) if name.endswith(".b")]


def test_it_can_be_selected():
    with hd.Subscriber("a") as subscriber:
        assert select.select([subscriber], [], [], 0)[0] == []
        publish(0, 1)
        assert select.select([subscriber], [], [], 0)[0] == [subscriber]


def test_a_forked_child_gets_errors_and_harms_nothing():
    script = """if True:
        import os, subprocess, pytest, hpvm_deepcopy as hd
        subscriber, copier = hd.Subscriber("a"), hd.Subscriber("a", copy=True)
        subprocess.run(["./station", "publish", "a", "0", "2"])
        message, copy = subscriber.take(), copier.take()
        if os.fork() == 0:
            pytest.raises(hd.TopicError, subscriber.take, 0)
            pytest.raises(hd.TopicError, getattr, message, "number")
            assert copy.samples.sum() == 0
            del message, subscriber
        else:
            assert os.wait()[1] == 0 and (message.number, subscriber.take(0).number) == (0, 1)
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_bad_arguments_are_named():
    with pytest.raises(hd.TopicError, match="cannot be a topic's name"):
        hd.Subscriber("a b")
    with pytest.raises(ValueError, match="depth"):
        hd.Subscriber("a", depth=-1)
    with pytest.raises(hd.TopicError, match="65536"):
        hd.Subscriber("a", depth=1 << 20)
