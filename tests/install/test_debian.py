# SPDX-License-Identifier: MIT
"""docs/install.md from top to bottom, on a Debian 13 machine with Secure Boot.

Each step needs the machine as the last one left it, so they are one test.
"""

import os
import re
import shutil

import pytest
from install.image import get_image
from install.machine import Debian
from install.manual import Manual, readme_example
from install.support import engine, run

pytestmark = pytest.mark.slow

PASSWORD = "enrol"
TYPED_TWICE = f" <<<$'{PASSWORD}\\n{PASSWORD}'"
KERNEL = "env ANYCALL_STATS=1 ANYCALL_ENGINE=kernel"
AUTO = "env ANYCALL_STATS=1"
EXAMPLE = "/usr/local/bin/total_size /srv/tree/*"
FILES, FILE_SIZE = 50, 100
DU = "--apparent-size --block-size=1 --all /srv/tree"
# CAP_SYS_ADMIN, CAP_PERFMON and CAP_BPF.
CAPABILITIES = f"CapBnd:\t{1 << 21 | 1 << 38 | 1 << 39:016x}"
LIST_FILES = "sudo find /boot /etc /usr /var /opt /run/anycall* -xdev || true"
# These record what was done, or belong to DKMS, Docker and the system.
NOT_OURS = re.compile(
    r"/var/(log|cache|tmp|lib/(apt|docker|containerd|systemd/random-seed))\b|/etc/cni\b"
    r"|/var/lib/dkms/mok\.|/var/lib/dpkg/[\w/]+(-old|Lock)$|/usr/lib/modules/[^/]+/updates$"
)


class Administrator:
    """Does each step as the page says, and checks what the page promises."""

    def __init__(self, machine):
        self.machine = machine
        self.run = machine.run
        self.output = machine.output
        self.refusal = machine.refusal
        self.manual = Manual()

    def do(self, *patterns):
        return self.run("\n".join(self.manual[pattern] for pattern in patterns))

    def example(self, prefix, user="admin"):
        done = self.run(f"{prefix} {EXAMPLE}", user)
        assert int(done.stdout) == FILES * FILE_SIZE
        return engine(done)

    def disk_usage(self, prefix):
        done = self.run(f"{prefix} anycall-du {DU}", "user")
        assert sorted(done.stdout.splitlines()) == sorted(self.output(f"du {DU}").splitlines())
        return engine(done)

    def service(self, name):
        return self.output(f"sudo systemctl show --value --property={name} anycalld")

    def boot(self):
        self.machine.await_boot()
        assert self.output(". /etc/os-release; echo $VERSION_ID; cat /proc/1/comm") == "13\nsystemd"
        assert "[integrity]" in self.output("cat /sys/kernel/security/lockdown")
        self.run(f"sudo mkdir /srv/tree; sudo truncate -s {FILE_SIZE} /srv/tree/{{1..{FILES}}}")
        self.files = set(self.output(LIST_FILES).splitlines())

    def build_and_sign_by_hand(self):
        self.run("sudo tar -C / -xf /mnt/installed.tar --no-overwrite-dir")
        self.do("ldconfig", "/build-module$")
        assert "libanycall.so.0" in self.output("sudo ldconfig -p")
        assert "Key was rejected" in self.refusal(self.manual["insmod"])
        self.do("^openssl", "sign-file")
        self.run(self.manual["import mok.der"] + TYPED_TWICE)
        self.run("tar -tf /mnt/installed.tar | grep -v '/$' | (cd / && sudo xargs rm)")
        self.run("sudo find /usr/local -mindepth 2 -depth -path '*anycall*' -type d -delete")
        self.files |= set(self.output("find /usr/local").splitlines())

    def install(self):
        self.run("mkdir build; cp -r /mnt/first build/deb")
        self.do("apt install")
        assert re.fullmatch(r"anycall/[\d.]+, 6\.12\.\S+, x86_64: installed", self.dkms_status())
        self.run("test ! -e /sys/module/anycall")
        assert self.service("ActiveState") == "inactive"
        assert self.service("UnitFileState") == "disabled"

    def dkms_status(self):
        return self.output("sudo dkms status")

    def compile_the_example(self):
        self.run("anycall-cc -O2 /mnt/example.c -o total_size")
        self.run("sudo install total_size /usr/local/bin")

    def enrol_the_keys(self):
        assert "Key was rejected" in self.refusal(self.manual["modprobe anycall"])
        assert self.example(f"sudo {AUTO}") == "native"
        self.run(self.manual["import /var/lib/dkms"] + TYPED_TWICE)
        self.do("tee /etc/modules-load", "enable --now")
        assert self.service("ActiveState") == "active"
        self.machine.reboot_and_enrol(PASSWORD)

    def use_as_root(self):
        assert self.output("stat -c %a /dev/anycall") == "666"
        status = self.output(f"cat /proc/{self.service('MainPID')}/status")
        assert {"Seccomp:\t2", "NoNewPrivs:\t1", CAPABILITIES} <= set(status.splitlines())
        assert re.search("kernel engine +works", self.do("modprobe anycall", "doctor").stdout)
        assert self.example(f"sudo {KERNEL}") == "kernel"

    def use_as_an_ordinary_user(self):
        assert self.disk_usage(AUTO) == "native"
        self.do("tee /etc/default", "restart anycalld")
        assert "anycalld install" in self.refusal(f"{KERNEL} anycall-du {DU}", "user")
        self.do("anycalld install")
        assert self.disk_usage(KERNEL) == "kernel"
        self.run("sudo anycalld install /usr/local/bin/total_size")
        assert self.example(KERNEL, "user") == "kernel"

    def use_in_a_container(self):
        self.run(f"""
            tar -ch /usr/local/bin/total_size /srv/tree /lib64/ /lib/x86_64-linux-gnu/libc.so.6 |
                sudo docker import -c 'USER 4321' -c 'ENV {KERNEL.removeprefix("env ")}' - example
        """)
        command = self.manual["docker run"].replace(
            "IMAGE", "--network=none --cap-drop=all example"
        )
        assert self.example(command) == "kernel"
        self.run("sudo systemctl stop docker.socket docker containerd")

    def meet_unsupported_kernels(self):
        """What the installation of a kernel's headers runs must succeed, and build nothing."""
        self.run("""
            sudo mkdir -p /lib/modules/{6.1.0-1,6.12.0-1}/build/include
            cat /boot/config-* | sudo tee /lib/modules/6.1.0-1/build/.config |
                grep -v CONFIG_KPROBES= | sudo tee /lib/modules/6.12.0-1/build/.config >/dev/null
        """)
        for release in ("6.1.0-1", "6.12.0-1"):
            done = self.run(f"sudo /etc/kernel/header_postinst.d/dkms {release}")
            assert "BUILD_EXCLUSIVE" in done.stdout + done.stderr
            self.run(f"sudo rm -r /lib/modules/{release}")

    def upgrade(self):
        process, approved = self.service("MainPID"), self.output("anycalld list")
        self.run("rm -r build/deb; cp -r /mnt/next build/deb")
        self.do("apt install")
        assert re.fullmatch(r"anycall/[\d.]+\+1, \S+, x86_64: installed", self.dkms_status())
        assert self.service("ActiveState") == "active"
        assert self.service("MainPID") != process
        assert self.output("anycalld list") == approved
        assert self.example(KERNEL, "user") == "kernel"
        self.do("stop anycalld", "--remove", "modprobe anycall", "restart anycalld")
        assert self.disk_usage(KERNEL) == "kernel"

    def lock_down(self):
        self.run("echo confidentiality | sudo tee /sys/kernel/security/lockdown")
        self.do("restart anycalld")
        assert self.example(KERNEL, "user") == "kernel"
        assert "lockdown" in self.refusal("sudo anycalld --socket /run/second")

    def purge(self):
        self.do("disable --now", "--remove", "rm -f", "apt purge")
        assert self.dkms_status() == ""
        assert "not found" in self.refusal(self.manual["modprobe anycall"])
        assert self.example(AUTO, "user") == "native"
        left = set(self.output(LIST_FILES).splitlines()) - self.files - {EXAMPLE.split()[0]}
        assert sorted(name for name in left if not NOT_OURS.match(name)) == []

    def load_by_hand(self):
        self.do("insmod")
        assert self.example(f"sudo {KERNEL}") == "kernel"
        self.do("install -D", "depmod", "--remove", "modprobe anycall")
        self.run("test -c /dev/anycall")


def dependencies(packages):
    """The first choice of each dependency on a package of Debian's."""
    fields = [run(["dpkg-deb", "--field", path, "Depends"]).stdout for path in packages.values()]
    return {choice.split()[0] for choice in ",".join(fields).split(",")} - packages.keys()


def build_next_version(root, work):
    """The same packages, with "+1" after their version."""
    changelog = shutil.copytree(root / "debian", work / "anycall/debian") / "changelog"
    changelog.write_text(changelog.read_text().replace(")", "+1)", 1))
    build = "dpkg-buildpackage -b --no-sign"
    run(build, work / "anycall", ANYCALL_SOURCE=root, DPKG_DEB_COMPRESSOR_TYPE="none")
    return list(work.glob("*.deb"))


def fill_share(share, root, packages, work):
    for name, files in {"first": packages.values(), "next": build_next_version(root, work)}.items():
        (share / name).mkdir(parents=True)
        for file in files:
            shutil.copy(file, share / name)
    (share / "example.c").write_text(readme_example())
    run(["make", "install", f"DESTDIR={work}/installed"], root)
    run(["tar", "-C", work / "installed", "-cf", share / "installed.tar", "usr"])


@pytest.mark.skipif(os.geteuid() != 0, reason="making the machine's disk needs root")
def test_an_installation_from_start_to_end(root, packages, tmp_path):
    fill_share(tmp_path / "share", root, packages, tmp_path)
    with Debian(get_image(dependencies(packages)), tmp_path / "share", tmp_path) as machine:
        admin = Administrator(machine)
        admin.boot()
        admin.build_and_sign_by_hand()
        admin.install()
        admin.compile_the_example()
        admin.enrol_the_keys()
        admin.use_as_root()
        admin.use_as_an_ordinary_user()
        admin.use_in_a_container()
        admin.meet_unsupported_kernels()
        admin.upgrade()
        admin.lock_down()
        admin.purge()
        admin.load_by_hand()
        machine.check_kernel_log()
    # The host runs these, here and in test_prefix.py.
    assert admin.manual.unused == {"make deb", "make", "sudo make install"}
