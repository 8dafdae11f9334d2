"""The first inputs of each fuzz target, and the words that libFuzzer splices into them."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
EDGES = [str(2**bits + step) for bits in (0, 8, 16, 31, 32, 63, 64) for step in (-1, 0)]
EDGES += ["-1", "1e38", "1e308", "1e-45", "5e-324", "65504", "0x1p-1"]
SIGNS = ["<<", ">>", "...", "&&", "||", "++", "--", "+=", "==", "<=", "//", "/*", "*/"]


def texts(pattern: str) -> Iterator[str]:
    for path in sorted(ROOT.glob(pattern)):
        yield path.read_text(errors="replace")


def sources() -> Iterator[bytes]:
    """Each kernel of the tests and the docs, without comments, and with its funcs if it has any."""
    found = list(texts("test/**/*.ndk"))
    for page in texts("docs/**/*.md"):
        found += re.findall(r"```ndk.*?\n(.*?)```", page, re.DOTALL)
    for text in found:
        code = re.sub(r"\s*//.*", "", text).strip()
        shares = re.search(r"^(func|constant) ", code, re.MULTILINE)
        for part in [code] if shares else re.split(r"\n(?=kernel )", code):
            yield part.encode()


def arrays() -> Iterator[np.ndarray]:
    for code in "?bhilBHILefdFD":
        yield np.arange(-2, 4).astype(code).reshape(2, 3)
        yield np.asfortranarray(np.arange(8).astype(">" + code).reshape(2, 1, 4))
    yield from (np.array(2.5), np.zeros((0, 5)), np.zeros(1001, "i1"), np.zeros(2, "V2"))
    yield from (np.float32([np.nan, -np.inf, 1e-40, 1e30]), np.zeros(1, "i4,f8"))


def npy_files() -> Iterator[bytes]:
    for k, array in enumerate(arrays()):
        file = io.BytesIO()
        np.lib.format.write_array(file, array, version=(1 + k % 3, 0))
        yield file.getvalue()


def npz_files() -> Iterator[bytes]:
    for k, member in enumerate(npy_files()):
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            for name in "xy"[: 1 + k % 2]:
                entry = zipfile.ZipInfo(name + ".npy")
                entry.compress_type = zipfile.ZIP_DEFLATED if k % 3 else zipfile.ZIP_STORED
                with archive.open(entry, "w", force_zip64=k % 4 == 0) as stream:
                    stream.write(member)
        yield file.getvalue()


def literals() -> Iterator[bytes]:
    """The arguments that the tests give to ndkc."""
    for text in texts("test/**/*.ndk"):
        for line in re.findall(r"RUN:.*", text):
            yield from (value.encode() for value in re.findall(r"\w=([-\[\d][^\s']*)", line))


def quoted_words(*patterns: str) -> list[str]:
    code = "".join(text for pattern in patterns for text in texts(pattern))
    return re.findall(r'"(@?\w{2,16})"', code)


SEEDS = {"source": sources, "npy": npy_files, "npz": npz_files, "literal": literals}


def words(target: str) -> list[str]:
    header = [*quoted_words("tools/ndkc/npy.cpp"), *EDGES, "(0,", "1, ", "'>", "'<"]
    records = ["PK\1\2", "PK\3\4", "PK\5\6", "PK\6\6", "PK\6\7", "\xff" * 4, "\1\0\x18\0"]
    names = quoted_words("compiler/syntax/*", "compiler/sema/*", "runtime/support/types.cpp")
    return {
        "source": [*names, *EDGES, *SIGNS, "\xef\xbb\xbf", "\xe2\x88\x92", "%5.2f", "\r\n"],
        "npy": header,
        "npz": header + records,
        "literal": [*EDGES, "True", "false", "nan", "inf", "+1j", "],[", "[]", "0x", "e-"],
    }[target]


def write(target: str, folder: Path) -> None:
    """Fills `folder`/seeds, and writes `folder`/words.dict."""
    (folder / "seeds").mkdir(parents=True, exist_ok=True)
    for k, seed in enumerate(dict.fromkeys(SEEDS[target]())):
        (folder / "seeds" / str(k)).write_bytes(seed)
    escaped = ("".join(f"\\x{ord(c):02x}" for c in word) for word in sorted(set(words(target))))
    (folder / "words.dict").write_text("".join(f'"{word}"\n' for word in escaped))
