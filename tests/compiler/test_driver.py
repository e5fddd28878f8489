# SPDX-License-Identifier: MIT
"""anycall-cc stands in for cc."""

import os
import re
import subprocess

import pytest
from compiler.support import INCLUDE, cc, run

pytestmark = pytest.mark.unsanitized

HEADERS = "#include <anycall.h>\n#include <stdio.h>\n#include <unistd.h>\n"
MAIN = """
int helper(int);
static int count = 2;
ANYCALL int work(int n) { int sum = 0; while (n--) sum += helper(n) + count++; return sum; }
int main(void) { int sum = work(10); printf("%d %d\\n", sum, helper(count)); }
"""
HELPER = """
static int count = 100;
int helper(int n) { return n * (getpid() > 0) + count++; }
"""
EXPECTED = "1155 122\n"

PROJECTS = {
    "make": (
        {"Makefile": "program: main.o helper.o\n\t$(CC) -o $@ $^\n"},
        "make CFLAGS='-O2 -g -MMD -Wall -Werror' && grep -q main.c main.d",
    ),
    "meson": (
        {
            "meson.build": "project('p', 'c')\n"
            "executable('program', 'main.c', link_with: static_library('h', 'helper.c'))\n"
        },
        "meson setup out && ninja -C out && cp out/program .",
    ),
    "cmake": (
        {
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(p C)\n"
            "add_executable(program main.c helper.c)\n"
        },
        "cmake -B out -DCMAKE_BUILD_TYPE=Release && make -C out && cp out/program .",
    ),
    "gold": ({}, "$CC -fuse-ld=gold -s -Os main.c helper.c -oprogram"),
    "partial": ({}, "$CC -r main.c helper.c -o all.o && echo all.o >list && $CC @list -o program"),
}


def write(directory, **sources):
    for name, text in sources.items():
        (directory / f"{name}.c").write_text(HEADERS + text)


def shell(directory, command):
    env = {**os.environ, "CC": "anycall-cc"}
    done = subprocess.run(
        command, shell=True, cwd=directory, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("name", PROJECTS)
def test_several_files_stay_in_the_kernel(guest, tmp_path, name):
    files, command = PROJECTS[name]
    write(tmp_path, main=MAIN, helper=HELPER)
    for file, text in files.items():
        (tmp_path / file).write_text(text)
    shell(tmp_path, command)
    done = run(guest, "kernel", tmp_path / "program")
    assert (done.stdout, done.entries, done.calls) == (EXPECTED, 1, 10)


def test_other_compilers_and_linkers_give_a_native_program(tmp_path):
    write(tmp_path, main=MAIN, helper=HELPER)
    strict = f"-std=c99 -pedantic -Wall -Wextra -Werror -I{INCLUDE}"
    assert shell(tmp_path, f"gcc {strict} main.c helper.c && ./a.out") == EXPECTED
    assert (
        shell(tmp_path, "$CC -O2 -c main.c helper.c && gcc main.o helper.o && ./a.out") == EXPECTED
    )


def test_the_output_needs_only_libc_and_holds_no_bitcode(tmp_path):
    write(tmp_path, main=MAIN, helper=HELPER)
    listing = shell(tmp_path, "$CC main.c helper.c && readelf -dSW a.out")
    assert re.findall(r"NEEDED.*\[(lib.*)\]", listing) == ["libc.so.6"]
    assert ".anycall.image" in listing and ".anycall.ir" not in listing
    assert ".debug" not in listing


def test_queries_pass_through(tmp_path):
    write(tmp_path, main=MAIN)
    assert "clang version 19" in cc("--version").stdout
    assert "anycall.h" in cc("-M", "-Werror", tmp_path / "main.c").stdout
    assert "annotate" in cc("-E", "-Werror", tmp_path / "main.c").stdout
    done = cc("-fanycall-fast", check=False)
    assert done.returncode == 1 and "-fanycall-auto" in done.stderr
    done = cc(tmp_path / "main.c", "-o", tmp_path / "program", check=False)
    assert done.returncode == 1 and "undefined reference to `helper'" in done.stderr


def test_a_library_can_be_loaded_and_unloaded(guest, tmp_path):
    library = """
    static __thread int calls;
    ANYCALL int work(int n) { while (n--) calls += getpid() > 0; return calls; }
    """
    loader = """
    #include <dlfcn.h>
    #include <fcntl.h>
    ANYCALL int own(void) { return getpid() > 0; }
    int main(int argc, char **argv) {
        for (int i = 0; i < 3; i++) {
            void *handle = dlopen(argv[argc - 1], RTLD_NOW);
            int (*work)(int) = dlsym(handle, "work");
            printf("%d ", work(5) + own());
            printf("%d ", work(5));
            dlclose(handle);
        }
        int open = 0;
        for (int fd = 900; fd < 1024; fd++)
            open += fcntl(fd, F_GETFD) >= 0;
        printf("%d\\n", open);
    }
    """
    write(tmp_path, library=library, loader=loader)
    shell(tmp_path, "$CC -O2 -shared -fPIC -Wl,-z,defs library.c -o library.so && $CC loader.c")
    exported = shell(tmp_path, "nm -D --defined-only --format=just-symbols library.so")
    assert exported == "work\n"
    env = {"ANYCALL_ENGINE": "kernel", "ANYCALL_STATS": "1"}
    done = guest.run([tmp_path / "a.out", tmp_path / "library.so"], env=env)
    assert done.stdout == "6 10 6 10 6 10 1\n"
    assert done.stderr.count("engine=kernel entries=2 calls=10\n") == 3


def test_setjmp_keeps_a_function_native_and_names_the_line(guest, tmp_path):
    source = """#include <setjmp.h>
    static jmp_buf back;
    ANYCALL int work(void) {
        if (setjmp(back)) return 7;
        longjmp(back, 1);
    }
    ANYCALL int other(void) { return work() + (getpid() > 0); }
    int main(void) { printf("%d\\n", other()); }
    """
    write(tmp_path, main=source)
    done = cc("main.c", cwd=tmp_path, check=False)
    assert re.search(r"main.c:7:\d+: warning: .*'work' stays native: it calls setjmp", done.stderr)
    done = run(guest, "kernel", tmp_path / "a.out")
    assert (done.stdout, done.entries) == ("8\n", 2)


@pytest.mark.parametrize("mode", [[], ["-c"], ["-c", "-o", "other.o"]])
def test_remarks_name_each_place_that_leaves(tmp_path, mode):
    source = """ANYCALL int work(int n) {
        printf("%d\\n", getpid());
        return n * 1.5;
    }
    int main(int argc, char **argv) { return work(argc); }
    """
    write(tmp_path, main=source)
    done = cc("-O2", "-Rpass=anycall", *mode, "main.c", cwd=tmp_path, check=False)
    assert done.stderr.splitlines() == [
        "main.c:5: remark: the call to 'printf' leaves the kernel [-Rpass=anycall]",
        "main.c:6: remark: floating point leaves the kernel [-Rpass=anycall]",
    ]


def test_the_link_decides_which_function_is_called(guest, tmp_path):
    main = """
    __attribute__((weak)) int which(void) { return 1; }
    int __wrap_getuid(void) { return 40; }
    ANYCALL int work(void) { return which() + getuid(); }
    int main(void) { printf("%d\\n", work()); }
    """
    write(tmp_path, main=main)
    (tmp_path / "strong.c").write_text("int which(void) { return 2; }\n")
    shell(tmp_path, "gcc -c strong.c && $CC -O2 main.c strong.o -Wl,--wrap=getuid")
    done = run(guest, "kernel", tmp_path / "a.out")
    assert (done.stdout, done.engine) == ("42\n", "kernel")


def test_a_blocked_thread_can_be_cancelled(guest, tmp_path):
    source = """#include <pthread.h>
    static int there[2], never[2];
    ANYCALL void *wait_for_ever(void *byte) {
        if (getpid() > 0 && write(there[1], byte, 1) == 1)
            return (void *)read(never[0], byte, 1);
        return NULL;
    }
    int main(void) {
        pthread_t thread;
        char byte = 0, got;
        void *result;
        if (pipe(there) || pipe(never) || pthread_create(&thread, NULL, wait_for_ever, &byte) ||
            read(there[0], &got, 1) != 1)
            return 1;
        usleep(50000);
        pthread_cancel(thread);
        pthread_join(thread, &result);
        printf("%d\\n", result == PTHREAD_CANCELED);
    }
    """
    write(tmp_path, main=source)
    cc("-O2", "main.c", cwd=tmp_path)
    done = run(guest, "kernel", tmp_path / "a.out")
    assert (done.stdout, done.calls) == ("1\n", 1)


def test_a_huge_switch_and_a_huge_frame(guest, tmp_path):
    cases = "".join(f"case {i * 3}: big[{i * 97}] = n + {i}; break;\n" for i in range(700))
    source = f"""
    ANYCALL long work(int count) {{
        long sum = 0;
        int big[70000] = {{ 0 }};
        for (int n = 0; n < count; n++) switch (n) {{ {cases} default: sum++; }}
        for (int i = 0; i < 70000; i++) sum += big[i];
        return sum;
    }}
    int main(void) {{ printf("%ld\\n", work(2100)); }}
    """
    write(tmp_path, main=source)
    cc("main.c", cwd=tmp_path)
    done = run(guest, "kernel", tmp_path / "a.out")
    assert (done.stdout, done.entries) == (f"{1400 + 4 * sum(range(700))}\n", 1)


def test_anycall_run_compiles_and_runs(root, tmp_path):
    (tmp_path / "five").write_text("12345")
    command = ["anycall", "run", root / "examples/c/total_size.c", "five", "five"]
    env = {**os.environ, "ANYCALL_STATS": "1"}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.stdout == "10\n" and done.stderr.startswith("anycall: engine=")


def test_help_and_version_are_clangs_and_then_ours():
    version = subprocess.check_output(["anycall-cc", "--version"], text=True).splitlines()
    assert "clang version" in version[0] and version[-1].startswith("anycall-cc ")
    text = subprocess.check_output(["anycall-cc", "--help"], text=True)
    assert all(word in text for word in ("-fsanitize=", "-fanycall-auto", "-fanycall-profile="))
