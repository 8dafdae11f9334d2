#pragma once

#include <cstdint>
#include <string_view>

#include "compiler/support/diagnostics.h"

/// What happens after the grammar has refused the text: saying why, and finding where to go on.
namespace ndk::syntax {

struct SyntaxError {
  std::uint32_t offset = 0;       ///< Of the token that does not fit.
  std::uint32_t previousEnd = 0;  ///< Of the token before it.
  std::string_view expected;      ///< Such as "an expression".
  SourceRange opener;             ///< The bracket that was to be closed, if any.
};

/// Reports `error`, which lies in the statement or item that begins at `start`. Where the text
/// looks like CUDA or Python, it says what to write instead.
void report(const SyntaxError& error, std::uint32_t start, std::string_view text,
            Diagnostics& diagnostics);

/// Where the next statement may begin, after one from `start` that failed at `failure`.
std::uint32_t endOfBrokenStatement(std::string_view text, std::uint32_t start,
                                   std::uint32_t failure);
/// Likewise for a constant, func or kernel.
std::uint32_t endOfBrokenItem(std::string_view text, std::uint32_t start, std::uint32_t failure);

}  // namespace ndk::syntax
