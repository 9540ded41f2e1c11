"""The JSON of a recording, for every kind of value in arrays.cc."""

import json
import os
import subprocess

import hpvm_deepcopy as hd
import jsonschema
import pytest
from mcap.reader import make_reader


@pytest.fixture(scope="module")
def recorded():
    """Its schema and its message."""
    record = [os.environ["HETERO_DC"], "topic", "record", "world", "-n1", "-o", "world.mcap"]
    with subprocess.Popen([*record, "--encoding", "json"]) as recorder:
        subprocess.run(["./writer", "publish"], check=True)
    assert recorder.returncode == 0
    with open("world.mcap", "rb") as file:
        ((schema, channel, message),) = make_reader(file, validate_crcs=True).iter_messages()
    assert (schema.name, schema.encoding, channel.message_encoding) == (
        "World",
        "jsonschema",
        "json",
    )
    return json.loads(schema.data), json.loads(message.data, parse_constant=pytest.fail)


def test_the_message_has_the_shape_of_its_schema(recorded):
    schema, message = recorded
    jsonschema.Draft202012Validator.check_schema(schema)
    jsonschema.validate(message, schema)
    assert [own.value for own in hd.Recording("world.mcap")] == [message]
    particle = schema["properties"]["particles"]["items"]["properties"]
    assert particle["position"] == {"type": "array", "items": {"type": "number"}}


def test_the_schema_has_only_what_foxglove_reads(recorded):
    pending = [recorded[0]]
    while pending:
        own = pending.pop()
        assert own.keys() <= {"type", "properties", "items", "title"}
        assert own["type"] in ("object", "array", "number", "integer", "boolean", "string")
        if own["type"] == "array":
            assert own["items"]["type"] != "array"
            pending.append(own["items"])
        pending.extend(own.get("properties", {}).values())


def test_values(recorded):
    own = recorded[1]
    matrices = own["matrices"]
    assert matrices["dense"] == {"shape": [2, 3], "data": [1, 2, 3, 4, 5, 6]}
    assert matrices["points"] == [{"value": [1, 2]}, {"value": [3, 4]}]
    assert matrices["region"]["shape"] == [2, 3, 3] and matrices["region"]["data"][-3:] == [1, 2, 3]
    assert (matrices["sparse"]["data"], matrices["sparse"]["row_starts"]) == ([7, 5], [0, 1, 1, 2])
    assert own["particles"][0]["name"] == "first" and own["particles"][0]["mode"] == -1
    assert (own["gaps"], own["waves"]) == ([{"value": 1}, {}], [{"real": 1, "imag": -1}])
    assert own["orders"] == [{}, {"value": {"$type": "Cell", "x": 1, "y": 2}}]
    disc, nothing = own["shapes"]
    assert (disc["$type"], disc["radius"], nothing) == ("Disc", 2.5, {})
    assert own["by_address"] == [{"first": {"$ref": own["best"]["$at"]}, "second": 9}]
    assert own["tree"]["children"][1]["children"] == [{"value": 4, "children": []}]
    assert own["self"] == {"$ref": 0} and "none" not in own["others"]
