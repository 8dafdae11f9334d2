#include "compiler/syntax/imports.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <span>

#include "compiler/support/limits.h"
#include "compiler/syntax/literals.h"
#include "compiler/syntax/scanner.h"

namespace ndk::syntax {
namespace {

namespace fs = std::filesystem;

struct Import {
  std::string path;
  SourceRange range;
};

class Importer {
 public:
  Importer(SourceFile& source, const FileReader& read, Diagnostics& diagnostics)
      : source_(source), read_(read), diagnostics_(diagnostics) {}

  bool follow(std::size_t file, const std::string& path) {
    chain_.push_back(file);
    for (const Import& import : importsOf(file)) {
      if (!add(file, (fs::path(path).parent_path() / import.path).string(), import.range))
        return false;
    }
    chain_.pop_back();
    return true;
  }

 private:
  std::vector<Import> importsOf(std::size_t file) const {
    const SourceRange range = source_.files()[file].range;
    std::vector<Import> imports;
    if (source_.textOf(range).find("import") == std::string_view::npos) return imports;
    const std::string_view text = source_.textUpTo(range.end);
    Diagnostics reportedByParser;
    for (Name token = tokenAt(text, range.begin), next; !token.text.empty(); token = next) {
      next = tokenAt(text, token.range.end);
      if (token.text == "import" && next.text.starts_with('"') && next.text.size() > 1)
        imports.push_back({readString(next, reportedByParser), next.range});
    }
    return imports;
  }

  bool add(std::size_t importer, const std::string& path, SourceRange range) {
    const std::string name = fs::path(path).lexically_normal().string();
    ImportedFile imported;
    try {
      imported = read_(path);
    } catch (const std::runtime_error& error) {
      diagnostics_.error("import", range, fmt::format("cannot import {}: {}", name, error.what()))
          .hint(
              "a path starts from the folder of the importing file, or for a string from the "
              "current one");
      return false;
    }
    const auto [known, isNew] = numbers_.emplace(imported.identity, source_.files().size());
    const std::size_t file = known->second;
    if (isNew &&
        (file > kMaxImports || source_.text().size() + imported.text.size() > kMaxSourceBytes)) {
      diagnostics_.error("limit", range,
                         fmt::format("with {}, the source is past the limit of 4 MiB or {} imports",
                                     name, kMaxImports));
      return false;
    }
    if (isNew) source_.add(name, std::move(imported.text));
    if (isNew ? !follow(file, path) : reportCycle(file, range)) return false;
    source_.show(file, importer);
    return true;
  }

  /// The first file has no identity, since it may be a string. A cycle through it shows once it has
  /// been imported too.
  bool reportCycle(std::size_t file, SourceRange range) {
    const auto first = std::ranges::find(chain_, file);
    if (first == chain_.end()) return false;
    std::string route;
    for (const std::size_t link : std::span(first, chain_.end()))
      route += source_.files()[link].name + " imports ";
    diagnostics_
        .error("import", range,
               "these imports go in a circle: " + route + source_.files()[file].name)
        .hint("move what the files share into one that imports neither");
    return true;
  }

  SourceFile& source_;
  const FileReader& read_;
  Diagnostics& diagnostics_;
  std::map<std::string, std::size_t> numbers_;  ///< By identity.
  std::vector<std::size_t> chain_;              ///< Each file here imports the next.
};

}  // namespace

bool addImports(SourceFile& source, const FileReader& read, Diagnostics& diagnostics) {
  return Importer(source, read, diagnostics).follow(0, std::string(source.name()));
}

}  // namespace ndk::syntax
