#include "compiler/support/diagnostics.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "compiler/support/invariant.h"
#include "compiler/support/text.h"

namespace ndk {
namespace {

constexpr std::size_t kMostShown = 50;
/// A longer line is cut down to this many characters around the caret.
constexpr std::size_t kWidestLine = 160;

constexpr std::string_view kBold = "1";
constexpr std::string_view kRed = "1;31";
constexpr std::string_view kGreen = "1;32";
constexpr std::string_view kMagenta = "1;35";
constexpr std::string_view kCyan = "1;36";

class Renderer {
 public:
  Renderer(const SourceFile& file, bool colour) : file_(file), colour_(colour) {}

  std::string render(const Diagnostic& diagnostic) const {
    const std::string label = diagnostic.severity == Severity::Error
                                  ? painted("error:", kRed)
                                  : painted("warning:", kMagenta);
    std::string text = fmt::format("{} {} {} [{}]\n{}", place(diagnostic.range), label,
                                   painted(printable(diagnostic.message), kBold), diagnostic.name,
                                   excerpt(diagnostic.range));
    for (const Diagnostic::Note& note : diagnostic.notes) {
      text += fmt::format("{} {} {}\n{}", place(note.range), painted("note:", kCyan),
                          printable(note.message), excerpt(note.range));
    }
    for (const std::string& hint : diagnostic.hints) {
      text += fmt::format("  {} {}\n", painted("hint:", kCyan), printable(hint));
    }
    return text;
  }

 private:
  std::string painted(std::string_view text, std::string_view style) const {
    return colour_ ? fmt::format("\x1B[{}m{}\x1B[0m", style, text) : std::string(text);
  }

  std::string place(SourceRange range) const {
    const SourcePosition position = file_.positionOf(range.begin);
    return painted(fmt::format("{}:{}:{}:", printable(file_.fileAt(range.begin).name),
                               position.line, position.column),
                   kBold);
  }

  /// The line on which `range` begins, and a caret under it.
  std::string excerpt(SourceRange range) const {
    const SourcePosition position = file_.positionOf(range.begin);
    std::string_view rest = file_.textOf(file_.lineAt(range.begin));
    const auto caret = static_cast<std::size_t>(position.column - 1);
    const std::size_t end = caret + countCharacters(file_.textOf(range));
    const std::size_t first = caret < kWidestLine ? 0 : caret - kWidestLine / 2;

    std::string line = first > 0 ? "..." : "";
    std::string indent(line.size(), ' ');
    std::string marks = "^";
    for (std::size_t column = 0; !rest.empty() && column < first + kWidestLine; ++column) {
      const std::string_view character = takePrintable(rest);
      if (column < first) continue;
      line += character;
      if (column < caret) indent += character == "\t" ? '\t' : ' ';
      if (column > caret && column < end) marks += '~';
    }
    if (!rest.empty()) line += "...";
    return fmt::format("  {}\n  {}{}\n", line, indent, painted(marks, kGreen));
  }

  const SourceFile& file_;
  bool colour_;
};

Diagnostic makeDiagnostic(Severity severity, std::string_view name, SourceRange range,
                          std::string message) {
  const std::vector<std::string_view> names = diagnosticNames();
  invariant(std::ranges::find(names, name) != names.end(), "a diagnostic's name is not registered");
  return {severity, std::string(name), range, std::move(message)};
}

}  // namespace

Diagnostic& Diagnostic::note(SourceRange where, std::string text) {
  notes.push_back({where, std::move(text)});
  return *this;
}

Diagnostic& Diagnostic::hint(std::string text) {
  hints.push_back(std::move(text));
  return *this;
}

Diagnostic& Diagnostics::error(std::string_view name, SourceRange range, std::string message) {
  return all_.emplace_back(makeDiagnostic(Severity::Error, name, range, std::move(message)));
}

Diagnostic& Diagnostics::warning(std::string_view name, SourceRange range, std::string message) {
  return all_.emplace_back(makeDiagnostic(Severity::Warning, name, range, std::move(message)));
}

bool Diagnostics::hasErrors() const {
  return std::ranges::any_of(all_, [](const auto& one) { return one.severity == Severity::Error; });
}

std::string Diagnostics::render(const SourceFile& file, bool colour) const {
  std::set<std::tuple<std::uint32_t, std::string_view, std::string_view>> seen;
  std::multimap<std::uint32_t, const Diagnostic*> distinct;
  for (const Diagnostic& one : all_) {
    if (seen.emplace(one.range.begin, one.name, one.message).second) {
      distinct.emplace(one.range.begin, &one);
    }
  }

  const Renderer renderer(file, colour);
  std::string text;
  std::size_t shown = 0;
  bool errorShown = false;
  for (const auto& [position, one] : distinct) {
    // However many warnings come first, the reason for a failure is never left out.
    const bool isFirstError = one->severity == Severity::Error && !errorShown;
    if (shown >= kMostShown && !isFirstError) continue;
    text += renderer.render(*one);
    errorShown |= isFirstError;
    ++shown;
  }
  if (shown < distinct.size()) {
    text += fmt::format("{}: {} more not shown\n", printable(file.name()), distinct.size() - shown);
  }
  return text;
}

}  // namespace ndk
