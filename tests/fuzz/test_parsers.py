# SPDX-License-Identifier: MIT
"""libFuzzer, with ASan and UBSan, on each of targets.py's parsers.

By default each target gets the same inputs in every run. ABUSE_SECONDS gives each that long
instead, and ABUSE_SEED other inputs. A failure names the command that repeats it.
"""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from fuzz.targets import PROGRAMS, ROOT, TARGETS

pytestmark = pytest.mark.unsanitized  # It has its own sanitizers.

HERE = Path(__file__).parent
SEED = int(os.environ.get("ABUSE_SEED", 1))
SECONDS = int(os.environ.get("ABUSE_SECONDS", 0))
# What parsers leave unfreed when they exit adds up, so a long run restarts this often.
ROUND_SECONDS = 30
SANITIZERS = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
# The depth of the stack varies with its random address.
FLAGS = [*SANITIZERS, "-fno-sanitize-coverage=stack-depth", "-gline-tables-only"]
FLAGS += ["-D_GNU_SOURCE", '-DANYCALL_VERSION=""', "-Iinclude", "-Ilib", "-Ibypass", "-Idaemon"]


def output_of(*command):
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def build(obj, tmp_path_factory):
    directory = tmp_path_factory.mktemp("fuzzers")
    compiler = ["ccache", "clang-19"] if shutil.which("ccache") else ["clang-19"]

    @functools.cache
    def compile_once(source, replaced=""):
        output = directory / (source.replace("/", "-") + ".o")
        flags = [f"-D{name}=fuzz_{name.lstrip('_')}" for name in replaced.split()]
        if source.endswith(".cpp"):
            flags += ["-isystem", output_of("llvm-config-19", "--includedir").strip()]
            flags += ["-fno-rtti", "-fno-exceptions"]
        else:
            flags += ["-O1", f"-I{obj}/tools/profile"]
        output_of(*compiler, *FLAGS, *flags, "-c", source, "-o", output)
        return output

    @functools.cache
    def link(name):
        program = PROGRAMS[name]
        own = f"harness.c text.c {program.harnesses}".split()
        inputs = [compile_once(f"tests/fuzz/{source}") for source in own]
        inputs += [compile_once(source, program.replaced) for source in program.sources.split()]
        inputs += [word.format(obj=obj) for word in program.libraries.split()]
        output_of("clang++-19", *SANITIZERS, "-rdynamic", *inputs, "-o", directory / name)
        return directory / name

    return link


def write_inputs(target, obj, directory):
    """Returns libFuzzer's options for them. A directory's order would depend on the disk."""
    seeds = target.seeds(obj, directory) if callable(target.seeds) else target.seeds
    paths = [directory / f"seed-{number}" for number in range(len(seeds))]
    for path, seed in zip(paths, seeds, strict=True):
        path.write_bytes(os.fsencode(seed))
    text = "".join((ROOT / name).read_text() for name in target.words.split())
    words = sorted({"--", *re.findall(r'"([-+%:=/\w]{2,30})"', text)})
    (directory / "words").write_text("".join(f'"{word}"\n' for word in words))
    longest = target.longest or 2 * max(map(len, seeds))
    return [f"-seed_inputs={','.join(map(str, paths))}", "-dict=words", f"-max_len={longest}"]


def rounds(target):
    if not SECONDS:
        # Operands of comparisons include addresses, which would make each run another.
        return [[f"-runs={target.runs}", "-use_cmp=0"]]
    starts = range(0, SECONDS, ROUND_SECONDS)
    return [[f"-max_total_time={min(SECONDS - start, ROUND_SECONDS)}"] for start in starts]


@pytest.mark.slow
@pytest.mark.parametrize("name", TARGETS)
def test_parser(build, obj, tmp_path, name):
    target = TARGETS[name]
    fuzzer = build(target.program)
    # LLVM's inline functions poison memory that its library, built without ASan, then uses.
    asan = f"detect_leaks={int(not target.exits)}:allow_user_poisoning=0:quarantine_size_mb=16"
    env = {"FUZZ_TARGET": name, "ASAN_OPTIONS": asan, "TMPDIR": str(tmp_path), "TZ": "EST5"}
    command = [fuzzer, "corpus", "-reload=0", "-timeout=120", "-close_fd_mask=3"]
    command += [f"-detect_leaks={int(not target.exits)}", *write_inputs(target, obj, tmp_path)]
    (tmp_path / "corpus").mkdir()
    run = functools.partial(
        subprocess.run, cwd=tmp_path, env=env, input="", capture_output=True, errors="replace"
    )

    log = ""
    for seed, limits in enumerate(rounds(target), SEED):
        done = run([*command, *limits, f"-seed={seed}"])
        log += done.stderr
        if done.returncode:
            # A second run, with its streams open, shows which assertion failed.
            inputs = [path for path in tmp_path.glob("*-*") if len(path.name) > 40]
            again = [fuzzer, "-runs=1", "-timeout=120", *inputs]
            report = run(again).stderr
            report = re.sub(r"(?m)^ +#\d+ .*(fuzzer::|BuildId).*\n", "", report)
            how = f"FUZZ_TARGET={name} ASAN_OPTIONS={asan} {' '.join(map(str, again))}"
            report = report[:4000] if "SUMMARY" in report else log[-4000:]
            pytest.fail(f"{how}\n{report}", pytrace=False)

    features = [int(count) for count in re.findall(r"(?:INITED|DONE) +cov: \d+ ft: (\d+)", log)]
    accepted, tried = map(int, re.findall(r"accepted (\d+) of (\d+)", log)[-1])
    print(f"{name}: features {features[0]} to {features[-1]}, accepted {accepted} of {tried}")
    assert features[-1] > features[0]
    assert len(list(tmp_path.glob("seed-*"))) < accepted < tried


@pytest.mark.parametrize("count", [25, pytest.param(400, marks=pytest.mark.slow)])
def test_damaged_objects_are_loaded_safely(guest, obj, count):
    command = [obj / "tests/fuzz/mutate", obj / "tests/lib/api.bpf.o", 0, count]
    opened, loaded = map(int, guest.run(command, check=True, timeout=900).stdout.split())
    assert 0 < loaded < opened
