# SPDX-License-Identifier: MIT
"""The samples that are not commands. Each gets the least that makes a program of it."""

import json
import subprocess

import pytest
from anycall_vm.fastcall import NVME
from docs.samples import sample

pytestmark = pytest.mark.unsanitized

RANGE_LOADER = r"""
#include <anycall/libanycall.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
        struct { unsigned long next, end; } fds = { 100, 110 };
        int file = open("/tmp", O_TMPFILE | O_RDWR, 0600), result;
        struct anycall *object;

        for (int fd = 100; fd < 107; fd++)
                dup2(file, fd);
        if (anycall_open("sync.bpf.o", &object) || anycall_load(object) ||
            anycall_run(object, 0, &fds, sizeof(fds), &result))
                errx(1, "%s", anycall_error());
        printf("%d at %lu\n", result, fds.next);
}
"""


def test_the_loop_with_no_budget(guest, stage, scratch, terminal):
    (scratch / "sync.bpf.c").write_text(sample("man/man7/anycall-bpf.7", "sync_all"))
    (scratch / "loader.c").write_text(RANGE_LOADER)
    terminal("""clang-19 $(pkg-config --variable=bpf_cflags libanycall) -c sync.bpf.c
        cc -D_GNU_SOURCE loader.c $(pkg-config --cflags --libs libanycall)""")
    env = {"ANYCALL_STATS": "1", "LD_LIBRARY_PATH": stage / "lib"}
    done = guest.run(["./a.out"], cwd=scratch, env=env, check=True)
    assert done.stdout == "-9 at 107\n"
    assert done.stderr == "anycall: engine=kernel entries=1 calls=8\n"


@pytest.mark.slow
def test_reading_a_block_with_fastcalls(stage, scratch, terminal):
    headers, body = sample("docs/fastcall.md", "fastcall_open(").split("\n\n", 1)
    (scratch / "read.c").write_text(f"""{headers}
        #include <err.h>
        #include <errno.h>
        #include <stdio.h>
        int main(void)
        {{
            {body}
            puts(buffers[0]);
            return result < 0 || FASTCALL_NVME_STATUS(result);
        }}""")
    (scratch / "disk").write_bytes(b"".join(b"block %d" % n + bytes(505) for n in range(10)))
    terminal("cc -Wall -Werror read.c $(pkg-config --cflags --libs anycall-fastcall)")
    script = f"echo logs 2 8 ro >{NVME}/grant && ./a.out"
    assert terminal(f"anycall-vm --kernel fastcall --disk disk -- sh -c '{script}'").endswith(
        "block 7\n"
    )


@pytest.mark.slow
def test_the_udev_rule(new_guest, tmp_path):
    """Debian's udev is only unpacked here, and acts only in the guest."""
    fetch = "apt-get -qq -o APT::Sandbox::User=root download udev && dpkg-deb -x udev_*.deb ."
    subprocess.run(fetch, shell=True, cwd=tmp_path, check=True)
    (udevadm,) = tmp_path.glob("**/bin/udevadm")
    script = f"""
        mkdir -p /run/udev/rules.d && cat >/run/udev/rules.d/99-anycall.rules
        echo anycall:x:4242: >/run/group && mount --bind /run/group /etc/group
        stat -c %a /dev/anycall
        {udevadm} test --action=add /sys/class/misc/anycall >&2
        stat -c '%a %g' /dev/anycall"""
    done = new_guest().run(script, input=sample("docs/security.md", "KERNEL=="), check=True)
    assert done.stdout == "666\n660 4242\n", done.stderr


def outline(value):
    if isinstance(value, dict):
        return [(name, outline(member)) for name, member in value.items()]
    return [outline(value[0])] if isinstance(value, list) else type(value)


def test_the_json_of_the_tools(terminal):
    for shown, command in (
        (sample("man/man1/anycall-du.1", '"entries"'), "anycall-du --json -s tools"),
        (sample("man/man1/anycall-magic.1", '"matches"'), "anycall-magic --json -t elf prog"),
    ):
        printed = json.loads(terminal(command))
        assert outline(printed) == outline(json.loads(shown))
        assert printed["version"] == json.loads(shown)["version"]
