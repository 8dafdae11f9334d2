#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/support/source.h"

namespace ndk {

enum class Severity : std::uint8_t { Warning, Error };

struct Diagnostic {
  struct Note {
    SourceRange range;
    std::string message;
  };

  Severity severity = Severity::Error;
  std::string name;  ///< One of `diagnosticNames()`, such as "race".
  SourceRange range;
  std::string message;
  std::vector<Note> notes;
  std::vector<std::string> hints;

  Diagnostic& note(SourceRange where, std::string text);
  Diagnostic& hint(std::string text);
};

/// Collects the diagnostics of one source file.
class Diagnostics {
 public:
  Diagnostic& error(std::string_view name, SourceRange range, std::string message);
  Diagnostic& warning(std::string_view name, SourceRange range, std::string message);

  bool hasErrors() const;
  const std::deque<Diagnostic>& all() const { return all_; }

  /// In source order and without repeats, each with its source line, caret, notes and hints.
  std::string render(const SourceFile& file, bool colour = false) const;

 private:
  std::deque<Diagnostic> all_;
};

/// Every name that a diagnostic may have.
std::vector<std::string_view> diagnosticNames();

}  // namespace ndk
