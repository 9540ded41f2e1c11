"""Recordings, as this package and MCAP's own reader see them."""

import os
import subprocess

import hpvm_deepcopy as hd
import pytest
from mcap.exceptions import EndOfFile
from mcap.reader import NonSeekingReader, make_reader
from mcap.writer import Writer


def record(path, *flags):
    command = [os.environ["HETERO_DC"], "topic", "record", "a", "b", "-n5", "-o", path, *flags]
    with subprocess.Popen(command) as recorder:
        subprocess.run(["./station", "publish", "a", "0", "3", "300000", "300"], check=True)
        subprocess.run(["./station", "publish", "b", "7", "2"], check=True)
    assert recorder.returncode == 0
    return path


@pytest.fixture(scope="module", params=["none", "lz4", "zstd"])
def path(request, tmp_path_factory):
    return record(tmp_path_factory.mktemp("run") / "run.mcap", "--compression", request.param)


def numbers(messages):
    return sorted(message.value.number for message in messages)


def test_mcaps_reader_agrees(path):
    with open(path, "rb") as file:
        reader = make_reader(file, validate_crcs=True)
        theirs = list(reader.iter_messages())
        (dropped,) = reader.iter_metadata()
        assert reader.get_summary().statistics.message_count == 5
    assert (dropped.name, dropped.metadata) == ("hpvm.dropped", {"a": "0", "b": "0"})
    for (schema, channel, message), own in zip(theirs, hd.Recording(path), strict=True):
        assert (schema.name, channel.message_encoding) == ("Reading", "hpvm-snapshot")
        assert (channel.topic, message.publish_time, message.sequence) == own[:3]
        assert hd.to_plain(hd.load(message.data)) == hd.to_plain(own.value)


def test_a_part_can_be_chosen(path):
    recording = hd.Recording(path)
    assert recording.topics == ["a", "b"]
    assert numbers(recording) == numbers(recording) == [0, 1, 2, 7, 8]
    assert numbers(hd.Recording(path, topics="/b")) == [7, 8]
    assert numbers(hd.Recording(path, topics=["a"], start=0.001)) == [1, 2]
    with pytest.raises(hd.SnapshotError, match="no topic"):
        hd.Recording(path, topics="c")
    with pytest.raises(hd.SnapshotError, match="not an MCAP file"):
        hd.Recording(__file__)
    assert hd.to_plain(next(iter(recording)))["topic"] == "a"


def test_both_read_all_but_the_last_chunk_of_a_file_that_is_cut_short(path, tmp_path):
    with open(path, "rb") as file:
        third = make_reader(file).get_summary().chunk_indexes[2]
    cut = tmp_path / "cut.mcap"
    cut.write_bytes(path.read_bytes()[: third.chunk_start_offset])
    with pytest.warns(UserWarning, match="did not finish"):
        assert numbers(hd.Recording(cut)) == [0, 1]
    theirs = []
    with open(cut, "rb") as file, pytest.raises(EndOfFile):
        theirs.extend(NonSeekingReader(file).iter_messages(log_time_order=False))
    assert len(theirs) == 2 and hd.Recording(cut).topics == ["a"]


def test_a_file_that_another_program_has_rewritten(path, tmp_path):
    with open(path, "rb") as source, open(tmp_path / "new.mcap", "wb") as target:
        writer = Writer(target)
        writer.start()
        own, other = (
            writer.register_channel(*c, 0) for c in [("a", "hpvm-snapshot"), ("x", "cdr")]
        )
        for _, _, message in make_reader(source).iter_messages(topics=["a"]):
            for channel in (own, other):
                writer.add_message(channel, message.log_time, message.data, message.publish_time)
        writer.finish()
    with pytest.warns(UserWarning, match="'x' are left out"):
        assert numbers(hd.Recording(tmp_path / "new.mcap")) == [0, 1, 2]
    with hd.Subscriber("a") as subscriber:
        play = [os.environ["HETERO_DC"], "topic", "play", "--rate=inf", tmp_path / "new.mcap"]
        assert b"encoding `cdr`" in subprocess.run(play, check=True, capture_output=True).stderr
        assert subscriber.waiting == 3
