# SPDX-License-Identifier: MIT
"""The store of installed programs, and loading from it for ordinary users."""

import errno
import hashlib
import json
import os
import re
import struct

import pytest
from service import ATTACH, GuestService, Host, need_root, request

AS_USER = "setpriv --reuid=60001 --regid=60001 --clear-groups"
KERNEL_CALL = 0x41430000


def instruction(code, to=0, source=0, offset=0, value=0):
    return struct.pack("<BBhi", code, source << 4 | to, offset, value)


EXIT = instruction(0x95)


def returning(value):
    return instruction(0xB7, value=value) + EXIT


def calling(number):
    return instruction(0x85, value=KERNEL_CALL + number) + EXIT


def make_image(*programs, version=1):
    lengths = b"".join(struct.pack("<I", len(program) // 8) for program in programs)
    body = lengths + bytes(len(lengths) % 8) + b"".join(programs)
    header = struct.pack("<8sIIII", b"AnyCall", version, 1, 56 + len(body), len(programs))
    return header + hashlib.sha256(body).digest() + body


def name_of(image):
    return image[24:56].hex()


GETUID = 102
IMAGE = make_image(returning(7), calling(GETUID), returning(9))
NAME = name_of(IMAGE)


@pytest.fixture
def link(public_path):
    """Puts an image into an executable."""

    def make(image, name="program"):
        (public_path / "image").write_bytes(image)
        section = f"--add-section=.anycall.image={public_path}/image"
        Host.run(["objcopy", section, "/bin/true", public_path / name], check=True)
        (public_path / name).chmod(0o755)
        return public_path / name

    return make


@pytest.fixture
def store(public_path):
    need_root()
    return public_path / "var/store"


def admin(store, *argv, **options):
    return Host.run(["anycalld", "--store", store, *argv], **options)


def test_install_list_remove(link, store):
    program = link(IMAGE, "odd\nname")
    line = f"{NAME}  {program.parent}/odd?name\n"
    assert admin(store, "list", check=True).stdout == ""
    for what in (program, NAME):
        for _ in range(2):
            assert admin(store, "install", program.name, cwd=program.parent).stdout == line
        assert (store / NAME).read_bytes() == IMAGE
        assert admin(store, "list", check=True).stdout == line
        admin(store, "remove", what, check=True)
        assert list(store.iterdir()) == []
    assert "is not installed" in admin(store, "remove", program).stderr


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (IMAGE[:-8], "its image is damaged"),
        (b"tiny", "its image is damaged"),
        (make_image(returning(0), version=2), "of another version"),
    ],
    ids=["cut", "tiny", "newer"],
)
def test_bad_images_are_not_installed(link, store, image, message):
    done = admin(store, "install", link(image))
    assert done.returncode == 1 and message in done.stderr
    assert not store.exists()


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/bin/true", "has no .anycall.image section"),
        ("/etc/passwd", "has no .anycall.image section"),
        ("/usr", "has no .anycall.image section"),
        ("/no/such/file", "/no: No such file"),
        ("fifo", "is not a regular file"),
        ("loop", "Too many levels"),
    ],
)
def test_other_files_are_not_installed(store, public_path, path, message):
    os.mkfifo(public_path / "fifo", 0o600)
    (public_path / "loop").symlink_to("loop")
    done = admin(store, "install", path, cwd=public_path)
    assert done.returncode == 1 and message in done.stderr


def through_a_link(path, link_owner=0, directory_mode=0o755):
    moved = path.parent.parent / "elsewhere" / path.name
    moved.parent.mkdir()
    moved.parent.chmod(directory_mode)
    path.rename(moved)
    path.symlink_to(f"../elsewhere/{path.name}")
    os.lchown(path, link_owner, 0)


WEAKENINGS = {
    "owner": lambda path: os.chown(path, 60001, 0),
    "group": lambda path: path.chmod(0o664),
    "others": lambda path: path.chmod(0o646),
    "directory owner": lambda path: os.chown(path.parent, 60001, 0),
    "directory": lambda path: path.parent.chmod(0o777),
    "ancestor": lambda path: path.parent.parent.chmod(0o775),
    "link": lambda path: through_a_link(path, link_owner=60001),
    "link target": lambda path: through_a_link(path, directory_mode=0o777),
}


@pytest.mark.parametrize("weaken", WEAKENINGS.values(), ids=WEAKENINGS)
def test_what_others_could_change_is_not_installed(link, store, public_path, weaken):
    (public_path / "opt/bin").mkdir(parents=True)
    program = link(IMAGE, "opt/bin/program")
    weaken(program)
    done = admin(store, "install", program)
    assert done.returncode == 1 and "others could have changed" in done.stderr


def test_links_of_root_are_followed(link, store, public_path):
    (public_path / "bin").mkdir()
    program = link(IMAGE, "bin/program")
    through_a_link(program)
    assert admin(store, "install", program, check=True).stdout.startswith(NAME)


def test_what_others_could_change_is_not_loaded(link, store, new_service):
    service = new_service("--load-programs", "--store", store)
    program = link(IMAGE)

    def error():
        with open(os.devnull) as file:
            message = request(ATTACH, digest=bytes.fromhex(NAME))
            return -service.ask(message, [file.fileno()], uid=60001).error

    assert error() == errno.ENOENT
    for weaken in [*WEAKENINGS.values(), lambda path: path.parent.chmod(0o1777)]:
        admin(store, "install", program, check=True)
        assert error() == errno.EBADF
        weaken(store / NAME)
        assert error() == errno.EPERM
        Host.run(["rm", "-r", store.parent], check=True)
    service.wait_for_log(f"refusing to load {store / NAME}: is not owned by root")


def test_the_client_tells_the_causes_apart(obj, host_service, new_service, store):
    def cause(env):
        argv = [obj / "tests/daemon/attach", NAME, os.devnull]
        return Host.run(argv, env=env, check=True).stdout.strip()

    assert cause({}) == "ECONNREFUSED"
    assert cause(host_service.env) == "EOPNOTSUPP"
    assert cause(new_service("--load-programs", "--store", store).env) == "ENOENT"


@pytest.fixture(scope="module")
def loader(guest):
    service = GuestService(guest, "loader", "--load-programs", "--store", "/run/loader/store")
    yield service
    service.stop()


@pytest.fixture
def shell(guest, loader, obj):
    """Runs a script in the guest. There `install` installs a program and sets $image."""

    def run(script):
        prelude = f"""set -e
            cd /run/loader
            test -e attach || (cd {obj}/tests/daemon && cp attach scramble /run/loader)
            attach() {{ {AS_USER} ./attach "$@"; }}
            install() {{
                cp "$1" copy && line=$(anycalld --store store install copy)
                image=store/${{line%% *}}
            }}
            """
        return guest.run(prelude + script, env=loader.ensure().env, check=True).stdout.splitlines()

    return run


def test_a_user_runs_installed_programs_as_that_user(shell, link, loader):
    script = f"""
        attach {NAME} /dev/anycall
        install {link(IMAGE)}
        for i in 1 2 3 4; do attach {NAME} /dev/anycall & done; wait
        attach {NAME} /dev/anycall = /dev/null /dev/zero
        anycalld --store store remove {NAME}
        attach {NAME} /dev/anycall"""
    ran = "ran 7 60001 9"
    assert shell(script) == ["ENOENT", *[ran] * 5, "EBUSY", "EBADF", "EBADF", "ENOENT"]
    assert loader.log().count(f"loaded {NAME}") == 1


def test_a_program_that_cannot_load_is_reported_once(shell, link, loader):
    rejected, damaged = make_image(returning(1), EXIT), make_image(returning(2))
    script = f"""
        install {link(rejected, "rejected")}
        install {link(damaged, "damaged")}
        truncate -s 60 store/{name_of(damaged)}
        attach {name_of(rejected)} /dev/anycall /dev/anycall /dev/anycall
        attach {name_of(damaged)} /dev/anycall"""
    assert shell(script) == ["ENOEXEC"] * 4
    assert 1 <= loader.log().count(f"cannot load {name_of(rejected)}") < 3
    assert f"cannot load {name_of(damaged)}: the file is damaged" in loader.log()


def test_a_hangup_unloads_the_programs(shell, link, loader):
    image = make_image(returning(3))
    script = f"""
        install {link(image)}
        attach {name_of(image)} /dev/anycall
        kill -HUP $(cat pid)
        until grep -q unloaded log; do sleep 0.1; done
        attach {name_of(image)} /dev/anycall"""
    assert shell(script) == ["ran 3"] * 2
    assert loader.log().count(f"loaded {name_of(image)}") == 2


def storing(register):
    return instruction(0x7B, to=1, source=register, offset=56) + returning(0)


STALE_STACK = instruction(0xB7, to=2) + b"".join(
    instruction(0x79, to=3, source=10, offset=-8 * slot) + instruction(0x0F, to=2, source=3)
    for slot in range(1, 65)
)
LEAKS = {"pointer": storing(10), "stack": STALE_STACK + storing(2)}


@pytest.mark.parametrize("leak", LEAKS.values(), ids=LEAKS)
def test_scrambling_finds_a_leak(shell, link, leak):
    script = f"""
        install {link(make_image(returning(0), leak))}
        {AS_USER} ./scramble $image 8 2>&1 || true"""
    assert "leaks, from point 0x10000" in shell(script)[0]


@pytest.fixture(scope="module")
def sample(root, tmp_path_factory):
    program = tmp_path_factory.mktemp("sample") / "sample"
    Host.run(["anycall-cc", "-O2", root / "tests/daemon/sample.c", "-o", program], check=True)
    return program


def kernel_calls(stats):
    return int(re.fullmatch(r"anycall: engine=kernel entries=[1-9]\d* calls=(\d+)", stats)[1])


def test_a_user_runs_a_compiled_program(shell, sample):
    script = f"""
        cp {sample} sample
        printf 'ab\\nca\\nd\\n' | tee public >secret && chmod 600 secret
        export ANYCALL_STATS=1
        run() {{ ANYCALL_ENGINE=$1 {AS_USER} ./sample public public secret 2>stats; }}
        run kernel || head -1 stats
        run auto && cat stats
        install sample
        run kernel && cat stats"""
    refusal, *lines = shell(script)
    assert "anycalld install PROGRAM" in refusal
    results = ["uid 60001 error 0 score 3", "uid 60001 error 0 score -14"]
    results += [f"uid 60001 error {errno.EACCES} score 0"]
    assert lines[:3] == lines[4:7] == results
    assert "engine=native" in lines[3]
    assert kernel_calls(lines[7]) == 10


def test_a_user_runs_du_with_that_users_permissions(shell, stage):
    script = f"""
        mkdir -p tree/open/deep tree/closed && chmod 700 tree/closed
        for name in open/a open/deep/b closed/c; do seq 5000 >tree/$name; done
        cp {stage}/bin/anycall-du . && install anycall-du
        {AS_USER} du -a tree >expected 2>/dev/null || echo $?
        export ANYCALL_STATS=1 ANYCALL_ENGINE=kernel
        {AS_USER} ./anycall-du -a tree >found 2>log.du || echo $?
        diff expected found && cat log.du"""
    theirs, ours, complaint, stats = shell(script)
    assert theirs == ours == "1"
    assert "tree/closed" in complaint and "Permission denied" in complaint
    assert kernel_calls(stats) >= 10


@pytest.mark.parametrize(
    "name",
    [
        "sample",
        pytest.param("anycall-du", marks=pytest.mark.slow),
        pytest.param("anycall-magic", marks=pytest.mark.slow),
    ],
)
def test_random_memory_draws_out_no_secrets(shell, sample, stage, name):
    """The guest also fails the test if the kernel logs a warning."""
    script = f"""
        install {sample if name == "sample" else stage / "bin" / name}
        {AS_USER} ./scramble $image 8"""
    runs = json.loads(shell(script)[0])
    assert runs["compared"] > runs["trials"] / 2
    assert runs["wrote"] > runs["programs"] > 0 and runs["chained"] and runs["called"]


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["lts", "newest"])
def test_the_verifier_finds_no_leaks(new_guest, kernel, obj, stage, root, sample, tmp_path):
    """With mitigations, it would refuse a user any arithmetic on the window's address."""
    guest = new_guest(kernel, mitigations=False)

    def verify(image):
        return guest.run([obj / "tests/daemon/strict", image], timeout=600)

    for name, leak in LEAKS.items():
        (tmp_path / name).write_bytes(make_image(returning(0), leak))
        assert "program 1: Permission denied" in verify(tmp_path / name).stderr

    programs = [sample, stage / "bin/anycall-du", stage / "bin/anycall-magic"]
    for name in ("arithmetic", "calls", "memory"):
        programs.append(tmp_path / name)
        source = root / f"tests/compiler/corpus/{name}.c"
        Host.run(["anycall-cc", "-O2", "-D_GNU_SOURCE", source, "-o", programs[-1]], check=True)
    for program in programs:
        image = tmp_path / f"{program.name}.image"
        Host.run(["objcopy", "-Obinary", "-j.anycall.image", program, image], check=True)
        done = verify(image)
        assert done.returncode == 0 and int(done.stdout) > 0, f"{program.name}: {done.stderr}"
