import os
import subprocess
import sys
from pathlib import Path

HEAD = "from liftmark.transforms.common.kernels import kernel\n"
FILES = {
    "__init__": "",
    "limits": "STEP = 1\n",
    "inner": f"{HEAD}from shop.limits import STEP\n@kernel\ndef add(x): return x + STEP\n",
    "middle": f"{HEAD}from shop import inner\n@kernel\ndef twice(x): return 2 * inner.add(x)\n",
    "outer": f"{HEAD}from shop.middle import twice\n@kernel\ndef top(x): return twice(x)\n",
}
CALL = "from shop.outer import top; print(top(10), len(top.stats.cache_misses))"


def answer_after(**edits):
    for name, (old, new) in edits.items():
        path = Path("shop", f"{name}.py")
        path.write_text(path.read_text().replace(old, new))
    environment = os.environ | {"NUMBA_CACHE_DIR": "cache"}
    printed = subprocess.check_output([sys.executable, "-B", "-c", CALL], env=environment)
    answer, compiled = map(int, printed.split())
    return answer, bool(compiled)


def test_a_kernel_is_renewed_with_what_it_calls_and_only_then():
    Path("shop").mkdir()
    for name, text in FILES.items():
        Path("shop", f"{name}.py").write_text(text)
    assert answer_after() == (22, True)
    unrelated = ("@kernel", "OTHER = 5  # Moves the lines.\n@kernel")
    assert answer_after(inner=unrelated, outer=unrelated) == (22, False)
    assert answer_after(inner=("x + ", "x - ")) == (18, True)
    assert answer_after(limits=("1", "3")) == (14, True)
