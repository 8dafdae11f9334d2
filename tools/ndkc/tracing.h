#pragma once

#include "compiler/pipeline/runner.h"
#include "tools/ndkc/commands.h"

namespace ndk::cli {

/// What `--print-after` asks for; the IR goes to standard error. Throws `UsageError` if it names no
/// pass.
middle::Trace traceFor(const Invocation& invocation);

/// Prints the table of `--time-passes` there, and a note if the pass to print after never ran.
void finishTrace(const Invocation& invocation, const middle::Trace& trace);

}  // namespace ndk::cli
