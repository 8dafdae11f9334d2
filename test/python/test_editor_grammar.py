"""The TextMate grammar knows the words that the compiler does, and no others."""

import json
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
RULES = json.loads((ROOT / "tools/editor/ndk.tmLanguage.json").read_text())["patterns"]


def scopes(text):
    """The scope of each token. As in TextMate, the leftmost match wins, and then the first rule."""
    patterns = [rule.get("match") or f"{rule['begin']}(?s:.*?){rule['end']}" for rule in RULES]
    tokens = re.finditer("|".join(f"({pattern})" for pattern in patterns), text)
    return {token[0]: RULES[token.lastindex - 1]["name"].removesuffix(".ndk") for token in tokens}


def words_in_rules(*prefixes):
    chosen = [rule["match"] for rule in RULES if rule["name"].startswith(prefixes)]
    return {
        word
        for rule in chosen
        for word in re.findall(r"(?<!\\)\b[a-z]\w+", rule.replace(r"\b", " "))
    }


def words_in_source(path, *tables):
    """The quoted words of each table, or function, that starts at one of these names."""
    source = (ROOT / path).read_text()
    texts = [re.search(rf"(?s){table}\b.*?(\}}\)?;|\n\}})", source)[0] for table in tables]
    return set(re.findall(r'"(\w+)"', "".join(texts)))


def test_keywords_and_types():
    known = words_in_source("compiler/syntax/ast.cpp", "kReservedWords", "builtinType")
    known |= words_in_source("runtime/support/types.cpp", "kNames") | {
        "in",
        "serial",
        "parallel",
        "import",
    }
    assert words_in_rules("keyword", "storage.type", "storage.modifier.ndk") == known


def test_built_ins():
    tables = [f"k{kind}Functions" for kind in ("Float", "Special", "Other", "Everyday")]
    known = words_in_source("compiler/sema/library.cpp", *tables, "builtinNames")
    assert words_in_rules("support.function", "constant.language") == known


def test_attributes():
    known = words_in_source("compiler/sema/attributes.cpp", "kOnArrays", "kOnKernels")
    assert words_in_rules("storage.modifier.attribute") == known | {"reduction"}


@pytest.mark.parametrize(
    ("text", "token", "scope"),
    [
        ("kernel step (", "step", "entity.name.function"),
        ("[serial t in 1:n]", "serial", "keyword.control.axis"),
        ("[serial t in 1:n]", "in", "keyword.control.axis"),
        ("y = serial + in - 1;", "serial", None),
        ("y = serial + in - 1;", "in", None),
        ("x @constant(0)", "@constant", "storage.modifier.attribute"),
        ("sqrtf(x)", "sqrtf", "support.function"),
        ("exp10(x)", "exp10", "support.function"),
        ("float32 max = 0;", "max", None),
        ("x0 * 1.5e-3f", "1.5e-3f", "constant.numeric"),
        ("x0 * 1.5e-3f", "0", None),
        ("z * 2.0j + 0xFFu", "0xFFu", "constant.numeric"),
        ("a / b // if", "// if", "comment.line.double-slash"),
        ("/* if\n */ x", "if", None),
        ('printf("\\" if")', '"\\" if"', "string.quoted.double"),
    ],
)
def test_tokens(text, token, scope):
    assert scopes(text).get(token) == scope
