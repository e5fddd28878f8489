# SPDX-License-Identifier: MIT
"""fastcall-cc: what it accepts, what it rejects, and whether its ranges match a real processor."""

import ctypes
import importlib
import mmap
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.unsanitized  # It is all Python.

FASTCALL = Path(__file__).resolve().parents[2] / "kernel/fastcall"

# Capstone comes from the distribution, as it does for the command itself.
ours = sys.path[:]
sys.path += [str(FASTCALL / "checker"), "/usr/lib/python3/dist-packages"]
cli, decode, layout, machine, verify = (
    importlib.import_module(f"fastcall_cc.{name}")
    for name in ("cli", "decode", "layout", "machine", "verify")
)
sys.path[:] = ours

# In the cases, r0 is a region of 64 bytes and r1 a device with 8. Each ends by clearing rax.
REGIONS = (layout.Region(0, "PRIVATE", 64), layout.Region(1, "DEVICE", 8))
FORBIDDEN = (
    "syscall|sti|std|swapgs|wrmsr|int3|stac|out dx, al|popfq|cpuid|movsb|mov cr3, rsi|mov ds, esi|"
    "movaps xmm0, xmm1|mov rax, gs:[rdi]|mov rax, [edi]|mov r11, rsi|mov r10d, 0|push si|"
    "xadd rsi, rdx|mul sil"
)
REJECTED = [
    ("1: dec rsi; jnz 1b", "jne", "loop"),
    ("1: jmp 1b", "jmp", "loop"),
    ("call 1f; 1:", "call", "calls out"),
    ("jmp rsi", "jmp rsi", "indirect"),
    ("jmp .-2", "jmp", "jumps out"),
    ("jz .+100", "je", "jumps out"),
    ("ret", "ret", "returns by the stack"),
    ("jmp .+3; mov eax, 0x9090f490", "hlt", "forbidden"),
    (".byte 0x06", "06", "no valid instruction"),
    ("div rsi", "div", "trap"),
    *((text, text.split()[0], "forbidden") for text in FORBIDDEN.split("|")),
    (".byte 0x66; jmp 1f; 1: nop; nop", "jmp", "prefix"),
    (".byte 0x48, 0x66, 0x01, 0xd6", "add", "REX"),
    (".byte 0x0f, 0x19, 0xc0", "", "forbidden|no valid"),
    (".byte 0xf0; mov [rip+r0], rsi", "", "lock|no valid"),
    ("mov rax, [rsi]", "mov rax", "not derived"),
    ("movabs rax, [0xffffffff81000000]", "movabs", "not derived"),
    ("mov rax, [rip+r0]; mov rax, [rax]", "mov rax, qword ptr [rax]", "not derived"),
    ("mov rax, [rip]", "mov rax", "outside the function's regions"),
    ("mov al, [rip+r0-1]", "mov al", "outside the function's regions"),
    ("mov [rip+r1+8], sil", "mov", "byte 0x8 of region 1"),
    ("lea rax, [rip+r0]; cmp rsi, 8; jae 1f; mov [rax+rsi*8], rsi; 1:", "mov", "fastcall_index"),
    ("lea rax, [rip+r0]; and esi, 15; mov [rax+rsi*8], rsi", "mov", "byte 0x7f of region 0"),
    ("lea rax, [rip+r0]; and sil, 7; mov [rax+rsi], sil", "mov", "region 0"),
    ("lea rax, [rip+r0]; movsx rsi, sil; mov [rax+rsi], sil", "mov", "region"),
    ("lea rax, [rip+r0]; jz 1f; and esi, 7; 1: mov [rax+rsi], sil", "mov", "region 0"),
    ("lea rax, [rip+r0]; cmovz rax, rsi; mov [rax], sil", "mov", "may be an address"),
    ("bts [rip+r0], rsi", "bts", "bit number"),
    ("lock inc qword ptr [rip+r0+4]", "lock inc", "aligned"),
    ("xchg [rip+r1], esi", "xchg", "region of memory"),
    ("mov [rdi], rsi", "mov", "read-only"),
    ("mov eax, [rdi+61]", "mov", "parameters"),
    ("mov rax, [rsp]", "mov", "stack"),
    ("mov [rsp-505], sil", "mov", "stack"),
    ("sub rsp, rsi", "sub", "stack pointer"),
    ("mov rsp, rsi", "mov", "stack pointer"),
    ("push rsi", "xor", "restoring rsp"),
    ("mov ebx, 1", "xor", "restoring rbx"),
    ("push rbx; mov [rsp+4], esi; pop rbx", "xor", "restoring rbx"),
    ("push rdi; and esi, 7; mov [rsp+rsi], sil; pop rdi; mov rax, [rdi]", "mov", "may be an"),
    ("mov [rip+r0], rdi", "mov", "lets one leave"),
    ("mov [rip+r0], rax", "mov", "not set"),
    ("mov rax, [rsp-8]; mov [rip+r0], rax", "mov", "not set"),
    ("push rdi; mov eax, [rsp]; pop rdi", "mov", "may be an address"),
    ("mov al, 1; mov [rip+r0], eax", "mov", "not set"),
    ("mov rax, rsp; jmp end", "jmp", "result is an address"),
    ("jmp end", "jmp", "not set"),
]
# With the number of instructions on the longest path, which includes the one that clears rax.
ACCEPTED = [
    ("nop", 2),
    ("jz 1f; nop; nop; 1:", 4),
    ("jmp 2f; 1: jmp 3f; 2: jmp 1b; 3:", 4),
    ("lea rax, [rip+r0]; and esi, 7; mov [rax+rsi*8], rsi", 4),
    ("lea rax, [rip+r0+64]; and esi, 63; sub rax, rsi; mov [rax-1], sil", 5),
    ("push rbx; mov rbx, rdi; mov rsi, [rbx+56]; pop rbx", 5),
    ("push rdi; xor edi, edi; pop rdi; mov rax, [rdi]", 5),
    ("mov [rsp-504], rsi; lock xadd [rip+r0+8], rsi; mov [rip+r1+4], esi", 4),
    ("setz al; movzx eax, al; mov [rip+r0], rax", 4),
]
# Each is accepted on the last bytes of a region, and rejected one byte further.
ACCESSES = {
    8: "mov rax, @|mov @, rsi|movnti @, rsi|add @, rsi|cmovz rsi, @|push qword ptr @; pop rsi|"
    "push rsi; pop qword ptr @|imul rsi, @, 3|bt qword ptr @, 63|shld @, rsi, 1|test @, rsi",
    4: "movsxd rax, dword ptr @|movnti @, esi|cmp dword ptr @, 1|bsr esi, @|neg dword ptr @",
    2: "movzx eax, word ptr @|mov word ptr @, 1|rol word ptr @, 1",
    1: "setz @|movsx eax, byte ptr @|xchg @, sil|shl byte ptr @, cl",
}
EDGES = [
    (text.replace("@", f"[rip+r0+{64 - size + beyond}]"), bool(beyond))
    for size, texts in ACCESSES.items()
    for text in texts.split("|")
    for beyond in (0, 1)
]


def assemble(texts, directory):
    """One run of the assembler makes the code of all the texts."""
    lines = [".intel_syntax noprefix"]
    for n, text in enumerate(texts):
        text = re.sub(r"\bend\b", f".Lend{n}", text)
        text = re.sub(r"\br([01])\b", rf".Lstart{n}-{layout.BODY_START}+(\1+1)*0x40000", text)
        lines += [f".short .Lend{n}-.Lstart{n}", f".Lstart{n}: {text}", f".Lend{n}:"]
    output = directory / "cases"
    subprocess.run(["as", "-o", output], input="\n".join([*lines, ""]), text=True, check=True)
    subprocess.run(["objcopy", "-O", "binary", "-j", ".text", output], check=True)
    data, codes = output.read_bytes(), {}
    for text in texts:
        end = 2 + int.from_bytes(data[:2], "little")
        codes[text], data = data[2:end], data[end:]
    return codes


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    texts = [f"{case[0]}; xor eax, eax" for case in REJECTED + ACCEPTED + EDGES]
    codes = assemble(texts, tmp_path_factory.mktemp("cases"))
    return lambda text: verify.verify(layout.Body(codes[f"{text}; xor eax, eax"], REGIONS))


@pytest.mark.parametrize(("text", "instruction", "reason"), REJECTED)
def test_rejection_names_instruction_and_reason(check, text, instruction, reason):
    with pytest.raises(layout.Rejected, match=f'^"{re.escape(instruction)}.*" at .*({reason})'):
        check(text)


@pytest.mark.parametrize(("text", "longest"), ACCEPTED)
def test_accepted_with_its_longest_path(check, text, longest):
    assert check(text).longest_path == longest


def test_every_kind_of_access_is_bounded_to_the_byte(check):
    for text, beyond in EDGES:
        if beyond:
            with pytest.raises(layout.Rejected, match="byte 0x40 of region 0"):
                check(text)
        else:
            check(text)


def test_cost_is_linear_although_paths_are_not():
    diamonds = b"\x74\x01\x90" * 1300
    assert verify.verify(layout.Body(diamonds + b"\x31\xc0")).longest_path == 2601
    with pytest.raises(layout.Rejected, match="3968 fit"):
        verify.verify(layout.Body(2 * diamonds))


def random_arithmetic(rng):
    names = [("rax", "eax", "ax", "al"), ("rsi", "esi", "si", "sil"), ("rdx", "edx", "dx", "dl")]
    width = rng.choice([0, 0, 0, 1, 1, 1, 2, 3])
    first, second = rng.choice(names[:1] + names), rng.choice(names)
    a, b, wide = first[width], second[width], first[width % 2]
    large = [-(2**31), 2**31 - 1, 0xFF00, -4096] if width < 2 else []
    number = rng.choice([0, 1, 7, 63, 127, -1, -2, -16, -128, *large])
    binary = rng.choice(["mov", "add", "sub", "and", "or", "xor", "adc", "sbb"])
    count = rng.choice([0, 1, 3, 31, 32, 33, 63, 65])
    return rng.choice(
        [
            f"{binary} {a}, {rng.choice([b, number])}",
            f"and {a}, {number}",
            f"{rng.choice(['shl', 'shr', 'sar', 'rol'])} {a}, {count}",
            f"{rng.choice(['inc', 'dec', 'neg', 'not'])} {a}",
            f"{rng.choice(['movzx', 'movsx'])} {wide}, {second[rng.choice([2, 3])]}",
            f"{rng.choice(['imul', 'cmovs', 'xchg', 'bsf'])} {wide}, {second[width % 2]}",
            f"imul {wide}, {second[width % 2]}, {number}",
            f"lea {wide}, [{first[0]}+{second[0]}*{rng.choice([1, 2, 8])}+({number})]",
            rng.choice(["cdqe", "cdq", "cqo", "mul esi", "mov ah, dl", "movsxd rax, esi"]),
        ]
    )


def test_ranges_hold_on_this_processor(tmp_path):
    """This checks the disassembler's view of each immediate and operand size too."""
    rng = random.Random(1)
    texts = [
        "; ".join(["mov rax, rsi", *(random_arithmetic(rng) for _ in range(rng.randint(2, 6)))])
        for _ in range(1500)
    ]
    inputs = [0, 1, 127, 128, 2**31, 2**32 - 1, 2**63, 2**64 - 1, rng.getrandbits(64)]
    codes = assemble(texts, tmp_path)
    page = mmap.mmap(-1, 128 * len(codes), prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    start = ctypes.addressof(ctypes.c_char.from_buffer(page))
    bounded = 0
    for n, (text, code) in enumerate(codes.items()):
        model = machine.Machine(machine.State.at_entry(), (), machine.Usage())
        for instruction in decode.decode(layout.Body(code)):
            model.step(instruction)
        result = model.state.registers["rax"]
        bounded += result.high - result.low < 2**31
        page[128 * n : 128 * n + len(code) + 1] = code + b"\xc3"
        function = ctypes.CFUNCTYPE(*[ctypes.c_uint64] * 4)(start + 128 * n)
        for value in inputs:
            assert result.low <= function(0, value, rng.choice(inputs)) <= result.high, text
    assert bounded > 200


def test_random_bytes_are_judged_without_a_crash():
    rng = random.Random(2)
    accepted = 0
    for _ in range(4000):
        code = b"\x31\xc0" + rng.choice([b"", b"\x48", b"\x0f"]) + rng.randbytes(rng.randint(1, 4))
        try:
            verify.verify(layout.Body(code, REGIONS))
            accepted += 1
        except layout.Rejected:
            pass
    assert 0 < accepted < 1000


@pytest.mark.parametrize(
    "source", sorted(FASTCALL.glob("providers/*/*.fn.c")), ids=lambda path: path.name
)
def test_our_functions_pass(source, root, capsys):
    assert cli.main([str(source), "-I", str(root / "include")]) == 0
    count = int(re.search(r"at most (\d+) instructions", capsys.readouterr().out)[1])
    assert count == 12 if source.name == "empty.fn.c" else 13 < count < 110


MAIN = "FASTCALL long fastcall_main(const long *p, long a) "


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"long out(void);\n{MAIN}{{ return out() + *p + a; }}", r':3: error: "call .*calls out'),
        (f"{MAIN}{{\nwhile (*(volatile long *)p != a) {{}} return 0; }}", r":3: error: .*loop"),
        (f"static long n;\n{MAIN}{{ return n += *p + a; }}", r":3: error: .*outside the function"),
        (f"{MAIN}{{ return *p / a; }}", r':2: error: "idiv .*trap'),
        ("FASTCALL long other(void) { return 0; }", "must define"),
        ("nonsense", "gcc failed"),
        (f"FASTCALL_REGION(0, 1, char[1 << 20], r);\n{MAIN}{{ return *p + a; }}", "1 to 262144"),
        (f"FASTCALL_REGION(7, 1, long, r);\n{MAIN}{{ return *p + a; }}", "no region 7"),
    ],
    ids=["call", "loop", "static", "division", "name", "syntax", "size", "index"],
)
def test_bad_source_is_located_and_leaves_no_output(tmp_path, capsys, text, message):
    source, output = tmp_path / "bad.fn.c", tmp_path / "bad.fn.h"
    source.write_text(f"#include <fastcall_function.h>\n{text}\n")
    assert cli.main([str(source), "-o", str(output)]) == 1
    assert re.search(message, capsys.readouterr().err)
    assert not output.exists()


def test_installed_command_takes_a_file_as_people_save_it(tmp_path):
    source = tmp_path / "-my \x1b[1m.fn.c"
    text = f"\ufeff#include <fastcall_function.h>\r\n\r\n{MAIN}{{ return *p + a; }}\r\n"
    source.write_text(text, newline="")
    command = ["fastcall-cc", "-o", "out.h", "--", source.name]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.startswith("-my \\x1b[1m.fn.c: at most "), done.stderr
    assert "struct fastcall_image _my___1m_image" in (tmp_path / "out.h").read_text()
