#include "tools/ndkc/console.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "compiler/support/text.h"
#include "ndk/error.h"

namespace ndk::cli {
namespace {

/// A message may quote a path, an argument or the contents of a file.
std::string printableLines(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const bool endsLine = text.starts_with('\n');
    const std::string_view character = takePrintable(text);
    result += endsLine ? "\n" : character;
  }
  return result;
}

}  // namespace

bool wantsColour() {
  const char* forbidden = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (forbidden == nullptr || *forbidden == '\0') &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw std::runtime_error(fmt::format("cannot write the output: {}", std::strerror(errno)));
  }
}

void printNote(std::string_view line) {
  std::fflush(stdout);
  std::fwrite(line.data(), 1, line.size(), stderr);
  std::fputc('\n', stderr);
}

void printError(const std::exception& error) {
  // These start with their place in the source.
  if (dynamic_cast<const CompileError*>(&error) || dynamic_cast<const BoundsError*>(&error)) {
    return printNote(error.what());
  }
  const bool outOfMemory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  printNote(fmt::format("ndkc: {} {}", wantsColour() ? "\x1B[1;31merror:\x1B[0m" : "error:",
                        outOfMemory ? "out of memory" : printableLines(error.what())));
}

}  // namespace ndk::cli
