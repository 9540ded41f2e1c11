"""The stubs, and the examples of the manual."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import hpvm_deepcopy as hd

CHECKOUT = Path(os.environ["CHECKOUT"])


def test_the_stubs_are_installed_and_match():
    assert (Path(hd.__file__).parent / "py.typed").exists()
    subprocess.run([sys.executable, "-m", "mypy.stubtest", "hpvm_deepcopy._core"], check=True)


def test_it_has_the_version_of_the_tool():
    assert hd.__version__ in subprocess.check_output([os.environ["HETERO_DC"], "-V"], text=True)


def test_the_manuals_examples():
    text = (CHECKOUT / "docs/python.md").read_text()
    subprocess.run(["./station", "save", "reading.snap", "7"], check=True)
    publish = ["./station", "publish", "lidar/reading", "0", "3", "3", "0", "3", "0"]
    record = [os.environ["HETERO_DC"], "topic", "record", "lidar/reading", "-n3", "-orun.mcap"]
    with subprocess.Popen(publish, stdin=subprocess.PIPE):
        subprocess.run(record, check=True)
        examples = "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
        test = doctest.DocTestParser().get_doctest(examples, {}, "python.md", None, 0)
        failed, tried = doctest.DocTestRunner().run(test)
    assert failed == 0 and tried > 8
