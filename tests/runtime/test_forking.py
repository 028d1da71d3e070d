import multiprocessing
import subprocess
import sys

import pytest

PROGRAM = """
import multiprocessing, sys
import polars as pl
import liftmark

frame = pl.DataFrame({"y": [1, 0, 1], "s": [0.9, 0.2, 0.4]})

def job():
    try:
        print(liftmark.evaluate(frame, label="y", score="s").passed)
    except liftmark.InputError as error:
        print(error)

eval(sys.argv[1])
child = multiprocessing.get_context("fork").Process(target=job, daemon=True)
child.start()
child.join(200)
"""


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="cannot fork")
@pytest.mark.parametrize(
    ("before", "printed"),
    [("job()", '"spawn"'), ("frame.group_by('y').len()", '"spawn"'), ("None", "True")],
)
def test_a_forked_child_works_or_says_to_use_spawn(before, printed):
    assert printed in subprocess.check_output([sys.executable, "-c", PROGRAM, before], text=True)
