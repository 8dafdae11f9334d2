#pragma once

#include <exception>
#include <string_view>

namespace ndk::cli {

/// True if standard error is a terminal, and `NO_COLOR` does not forbid it.
bool wantsColour();

/// Writes to standard output, and throws if that fails.
void print(std::string_view text);
/// Writes a line to standard error.
void printNote(std::string_view line);
void printError(const std::exception& error);

}  // namespace ndk::cli
