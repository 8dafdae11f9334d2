"""The spellings of a loop whose counter runs from 0 up to an extent."""

# What comes before the body's opening brace, and after its closing one. Each takes a `continue`.
LOOPS = {
    "range": ("for ({k} in {n})", ""),
    "for": ("for (int64 {k} = 0; {k} < {n}; {k}++)", ""),
    "narrow for": ("for (int32 {k} = 0; {k} < {n}; ++{k})", ""),
    "while": ("{{ int64 {k} = -1; while (++{k} < {n})", " }}"),
    "do": ("if ({n} > 0) {{ int64 {k} = 0; do", " while (++{k} < {n}); }}"),
}
# These step at the end of the body, which a `continue` would skip.
STEPPED_LOOPS = {
    "counted while": ("{{ int64 {k} = 0; while ({k} < {n}) {{", " {k}++; }} }}"),
    "endless": ("for (int64 {k} = 0; ; ) {{ if ({k} >= {n}) break;", " {k} += 1; }}"),
}


def loop_parts(form, counter, extent):
    return [part.format(k=counter, n=extent) for part in (LOOPS | STEPPED_LOOPS)[form]]


def loop_text(form, counter, extent, body):
    head, tail = loop_parts(form, counter, extent)
    return f"{head} {{ {body} }}{tail}"


def random_form(chooser, continues=False):
    return chooser.choice(["range", "range", *LOOPS, *([] if continues else STEPPED_LOOPS)])
