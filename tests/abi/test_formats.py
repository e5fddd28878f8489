# SPDX-License-Identifier: MIT
"""Version 1 of each stored format and of the protocol, spelled out without our headers."""

import ctypes
import hashlib
import json
import struct
import subprocess

import pytest
from abi.records import HERE, assert_members, recorded
from service import GuestService, need_root

# What ships is the ordinary build.
pytestmark = pytest.mark.unsanitized

OLD_OBJECT = """
static const unsigned abi __attribute__((used, section(".anycall.abi"))) = 1;
char LICENSE[] __attribute__((section("license"))) = "Dual MIT/GPL";
__attribute__((section("syscall"))) int pid(void *context)
{
        return ((long (*)(void))0x41430027)();
}
"""
NEW_OBJECT = """
#include <anycall/bpf.h>
SEC("syscall") int pid(void *context) { return getpid(); }
"""
CALL_GETPID = struct.pack("<BBhI", 0x85, 0, 0, 0x41430027)

PROFILE = {
    str: "format verdict",
    int: "version pid exit_status processes threads calls unattributed_calls lost_samples "
    "elapsed_ns cpu_ns saving_ns",
    float: "transition_ns probe_ns saving_percent",
    bool: "worthwhile",
    list: "command warnings candidates",
}
CANDIDATE = {
    str: "function file object mechanism reason",
    int: "line calls bursts entries_saved saving_ns",
    float: "saving_percent",
    bool: "recommended",
    list: "sites",
}
SITE = {str: "syscall file", int: "calls line", bool: "allowed"}
COPY = """
#include <unistd.h>
void copy_bytes(void) { for (char byte; read(0, &byte, 1) > 0;) write(1, &byte, 1); }
int main(void) { copy_bytes(); }
"""


def compile_bpf(source, path, *flags):
    command = ["clang-19", "-target", "bpf", "-mcpu=v3", "-O2", "-g", *flags, "-c", "-xc", "-"]
    subprocess.run([*command, "-o", path], input=source, text=True, check=True)
    return path


def section(path, name):
    elf = path.read_bytes()
    (table,) = struct.unpack_from("<Q", elf, 0x28)
    count, names = struct.unpack_from("<HH", elf, 0x3C)
    headers = [struct.unpack_from("<I20xQQ", elf, table + 64 * i) for i in range(count)]
    for name_at, offset, size in headers:
        if elf.startswith(name.encode() + b"\0", headers[names][1] + name_at):
            return elf[offset : offset + size]
    pytest.fail(f"{path} has no section {name}")


def test_an_old_object_still_opens(stage, tmp_path):
    path = compile_bpf(OLD_OBJECT, tmp_path / "old.o")
    library = ctypes.CDLL(stage / "lib/libanycall.so.0")
    library.anycall_error.restype = ctypes.c_char_p
    handle = ctypes.c_void_p()
    assert library.anycall_open(bytes(path), ctypes.byref(handle)) == 0, library.anycall_error()
    assert library.anycall_find(handle, b"pid") == 0
    library.anycall_close(handle)


def test_a_new_object_is_like_an_old_one(stage, tmp_path):
    flags = [f"-I{stage}/include", "-idirafter/usr/include/x86_64-linux-gnu"]
    path = compile_bpf(NEW_OBJECT, tmp_path / "new.o", *flags)
    assert section(path, ".anycall.abi") == struct.pack("<I", 1)
    assert CALL_GETPID in section(path, "syscall")


def test_image(root, tmp_path):
    program = tmp_path / "program"
    source = root / "examples/c/total_size.c"
    subprocess.run(["anycall-cc", "-O2", source, "-o", program], check=True)
    image = section(program, ".anycall.image")
    magic, version, abi, size, count, digest = struct.unpack_from("<8sIIII32s", image)
    assert (magic, version, abi, size) == (b"AnyCall\0", 1, 1, len(image))
    assert digest == hashlib.sha256(image[56:]).digest()
    lengths = struct.unpack_from(f"<{count}I", image, 56)
    assert count
    assert size == 56 + (4 * count + 7) // 8 * 8 + 8 * sum(lengths)


def test_an_old_image_in_an_old_store_still_loads(guest, obj):
    image = bytes.fromhex("".join(recorded("image-1.txt")))
    (count,), digest = struct.unpack_from("<I", image, 20), image[24:56].hex()
    service = GuestService(guest, "abi", "--load-programs", "--store", "/run/abi/store")
    install = f"mkdir -p /run/abi/store && cat >/run/abi/store/{digest}"
    guest.run(f"umask 022; {install}", input=image, check=True)
    try:
        attach = [obj / "tests/daemon/attach", digest, "/dev/anycall"]
        word, *results = guest.run(attach, env=service.ensure().env, check=True).stdout.split()
        assert (word, len(results)) == ("ran", count), service.log()
    finally:
        service.stop()


def test_compiled_objects_say_their_version(root, tmp_path):
    """The linker of any other version must be able to skip the record."""
    path = tmp_path / "total_size.o"
    subprocess.run(["anycall-cc", "-c", root / "examples/c/total_size.c", "-o", path], check=True)
    record = section(path, ".anycall.ir")
    magic, version, size = struct.unpack_from("<4sIQ", record)
    assert (magic, version) == (b"ACIR", 1)
    assert len(record) == (48 + size + 15) // 16 * 16


def test_the_service_answers_an_old_client(host_service):
    with host_service.connect() as connection:
        connection.sendall(struct.pack("<II40x", 1, 1))
        version, error, offered, loads, pages = struct.unpack("<IiIII", connection.recv(4096))
    assert (version, error, offered & 1, loads, pages) == (1, 0, 1, 0, 0)


def test_profile(obj, tmp_path):
    need_root()
    workload = [obj / "tests/profile/workload-gcc", "direct", "20000"]
    path = tmp_path / "profile.json"
    subprocess.run(["anycall", "profile", "-o", path, "--", *workload], check=True)
    profile = json.loads(path.read_bytes())
    assert (profile["format"], profile["version"]) == ("anycall-profile", 1)
    (candidate,) = [each for each in profile["candidates"] if each["function"] == "direct"]
    site = candidate["sites"][0]
    assert "through" in site
    for value, members in (profile, PROFILE), (candidate, CANDIDATE), (site, SITE):
        assert_members(value, members)


def test_an_old_profile_still_chooses_its_function(tmp_path):
    (tmp_path / "copy.c").write_text(COPY)
    command = ["anycall-cc", f"-fanycall-profile={HERE}/profile-1.json", "copy.c"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "chose 'copy_bytes'" in done.stderr
    assert section(tmp_path / "a.out", ".anycall.image")


def test_a_provider_names_its_version(stage, tmp_path):
    source = stage / "share/anycall/fastcall/providers/template/template.fn.c"
    subprocess.run(["fastcall-cc", source, "-o", tmp_path / "image.h"], check=True)
    assert ".abi_version = 1," in (tmp_path / "image.h").read_text()
