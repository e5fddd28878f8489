# SPDX-License-Identifier: MIT
"""Each failure gets one line that names its cause and the remedy."""

import re

import pytest

EMPTY = 'SEC("syscall") int empty(void) { return 0; }'
HASH_MAP = """
    struct {
        __uint(type, BPF_MAP_TYPE_HASH); __uint(max_entries, 1);
        __type(key, int); __type(value, int);
    } names SEC(".maps");
"""
OTHER_ABI = """
    #include <anycall/abi.h>
    #undef ANYCALL_ABI_VERSION
    #define ANYCALL_ABI_VERSION 99
    #include <anycall/bpf.h>
"""
NO_HEADER = "#define SEC(name) __attribute__((section(name), used))\n"
HEADER = "#include <anycall/bpf.h>\n"


@pytest.mark.parametrize(
    ("source", "preamble", "words"),
    [
        (EMPTY, OTHER_ABI, "built for ABI version 99, but this is version 1: rebuild"),
        (EMPTY, NO_HEADER, "not an AnyCall object: include <anycall/bpf.h>"),
        (EMPTY, HEADER, "GPL-compatible licence: declare one"),
        (EMPTY + 'char L[] SEC("license") = "MIT";', HEADER, "GPL-compatible licence"),
        ("", None, "holds no program: mark a function"),
        (EMPTY.replace("syscall", "xdp"), None, 'program "empty" is of another type'),
        (EMPTY + HASH_MAP, None, 'map "names" is not a plain array'),
    ],
    ids=["abi", "no header", "no licence", "licence", "no program", "type", "map"],
)
def test_an_unsuitable_object(host, bpf, complaint, source, preamble, words):
    path = bpf(source, preamble) if preamble else bpf(source)
    line = complaint(host(["anycall", "run", path]))
    assert line.startswith(f"anycall: {path}: ")
    assert words in line


def test_what_is_no_object(host, complaint, examples, tmp_path):
    (tmp_path / "cut").write_bytes((examples / "hello.bpf.o").read_bytes()[:-100])
    (tmp_path / "empty").touch()
    (tmp_path / "two\nlines\033[0m").write_text("text")
    for name, words in {
        "cut": "cut: the object is corrupt (its section table is cut off",
        "empty": "empty: not a BPF object",
        "two\nlines\033[0m": "two?lines?[0m: not a BPF object",
        "absent": "absent: No such file",
        ".": "Is a directory",
        "/dev/zero": "larger than 64 MiB",
    }.items():
        assert words in complaint(host(["anycall", "run", name], cwd=tmp_path))


@pytest.mark.parametrize(
    ("wrapper", "words"),
    [
        (
            ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /dev && exec "$@"', "-"],
            '/dev/anycall is missing: load the module with "modprobe anycall"',
        ),
        (
            ["setpriv", "--bounding-set=-sys_admin", "--inh-caps=-all"],
            "needs CAP_SYS_ADMIN: run as root",
        ),
        (
            ["setpriv", "--bounding-set=-ipc_lock", "prlimit", "--memlock=65536"],
            'raise the limit with "ulimit -l"',
        ),
        (["prlimit", "--as=100000000"], 'raise "ulimit -v"'),
        (["strace", "-o", "/dev/null"], "strace, a debugger or user dispatch watches"),
    ],
    ids=["module", "privilege", "memlock", "address space", "strace"],
)
def test_an_unsuitable_process(guest, complaint, examples, wrapper, words):
    assert words in complaint(guest.run([*wrapper, "anycall", "run", examples / "hello.bpf.o"]))


def test_a_module_of_another_abi(guest, complaint, examples, tmp_path):
    (tmp_path / "info").write_bytes((99).to_bytes(4, "little") + bytes(8192))
    script = f"mount --bind {tmp_path}/info /dev/anycall && anycall run {examples}/hello.bpf.o"
    line = complaint(guest.run(["unshare", "--mount", "sh", "-c", script]))
    assert "the loaded module has another ABI version: install matching" in line


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return *(int *)anycall_window();", "R0 invalid mem access|Invalid dereference"),
        ("anycall_window(); while (*flag) getpid(); return 0;", "infinite loop detected"),
    ],
    ids=["null", "loop"],
)
def test_the_verifiers_reason_and_log(guest, bpf, complaint, body, reason):
    path = bpf(EMPTY + f'SEC("syscall") int careless(volatile long *flag) {{ {body} }}')
    line = complaint(guest.run(["anycall", "run", path]))
    assert re.search(rf'the verifier rejected "careless" \(.*({reason})', line), line
    assert line.endswith("read its log with --verbose\n")
    log = guest.run(["anycall", "run", "--verbose", path]).stderr
    assert "call anycall_window" in log


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("bpf_sys_close(0)", 'the module refused "f": the program uses a helper'),
        ("__anycall_fn(__NR_execve, long, void)()", "a call that the loaded module lacks"),
    ],
    ids=["helper", "call"],
)
def test_a_forbidden_call(guest, bpf, complaint, body, words):
    path = bpf(f'SEC("syscall") int f(void) {{ return {body}; }}')
    assert words in complaint(guest.run(["anycall", "run", path]))
