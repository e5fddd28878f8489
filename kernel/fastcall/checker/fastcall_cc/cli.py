# SPDX-License-Identifier: MIT
"""The fastcall-cc command."""

import argparse
import re
import sys
import tempfile
from pathlib import Path

from . import toolchain
from .decode import BadInstruction
from .layout import ABI_VERSION, Rejected
from .toolchain import Image
from .verify import verify


def c_source(image: Image, name: str) -> str:
    rows = [image.text[at : at + 12] for at in range(0, len(image.text), 12)]
    lines = [
        f"/* Made by fastcall-cc. Runs at most {image.worst_case} instructions. */",
        "#include <asm/fastcall_provider.h>",
        "",
        f"static const u8 {name}_text[] = {{",
        *("\t" + " ".join(f"{byte:#04x}," for byte in row) for row in rows),
        "};",
        "",
        f"static const struct fastcall_image {name}_image = {{",
        f"\t.abi_version = {ABI_VERSION},",
        f"\t.text = {name}_text,",
        f"\t.text_size = sizeof({name}_text),",
        f"\t.entry = {image.entry},",
        *(f"\t.regions[{r.index}] = {{ FASTCALL_{r.kind}, {r.size} }}," for r in image.regions),
        "};",
    ]
    return "\n".join(lines) + "\n"


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="fastcall-cc",
        description="Compiles a fastcall function, proves that it is safe to run at the system "
        "call entry, and reports its worst case.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("source", type=Path, help="NAME.fn.c, whose image will be called NAME_image")
    add("-o", dest="output", type=Path, metavar="HEADER", help="write the image for a provider")
    add("-I", dest="includes", action="append", default=[], metavar="DIR", help="as for gcc")
    add("-D", dest="defines", action="append", default=[], metavar="MACRO", help="as for gcc")
    return parser.parse_args(argv)


def printable(text: str) -> str:
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def main(argv: list[str] | None = None) -> int:
    arguments = parse_arguments(argv)
    source = arguments.source
    options = [word for path in arguments.includes for word in ("-I", path)]
    options += [word for macro in arguments.defines for word in ("-D", macro)]
    place = str(source)
    with tempfile.TemporaryDirectory(prefix="fastcall-cc.") as directory:
        elf = Path(directory, "function.elf")
        try:
            if source.suffix not in (".c", ".S"):
                raise Rejected("the name of a source must end in .c or .S")
            source.stat()
            if arguments.output and arguments.output.resolve() == source.resolve():
                raise Rejected("the output would replace the source")
            body = toolchain.compile_body(source, options, elf)
            proof = verify(body)
            image = toolchain.wrap(body, proof, Path(directory))
            if arguments.output:
                name = re.sub(r"\W|^(?=\d)", "_", source.name.partition(".")[0], flags=re.ASCII)
                arguments.output.write_text(c_source(image, name))
        except (Rejected, OSError) as error:
            if isinstance(error, BadInstruction):
                place = toolchain.source_line(elf, error.address) or place
            print(printable(f"{place}: error: {error}"), file=sys.stderr)
            return 1
    stack = proof.usage.stack_bytes
    print(printable(f"{place}: at most {image.worst_case} instructions, {stack} bytes of stack"))
    return 0
