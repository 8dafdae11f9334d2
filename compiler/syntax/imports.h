#pragma once

#include <functional>
#include <string>

#include "compiler/support/diagnostics.h"

namespace ndk::syntax {

/// A file that a source imports.
struct ImportedFile {
  std::string path;      ///< The importer's folder, and then what the `import` says.
  std::string identity;  ///< The same for all the paths of one file.
  std::string text;
};

/// Gives the file at a path, or throws a `std::runtime_error` that says why it cannot.
using FileReader = std::function<ImportedFile(const std::string& path)>;

/// Adds to `source` each file that it imports, directly or not. False after an error.
bool addImports(SourceFile& source, const FileReader& read, Diagnostics& diagnostics);

}  // namespace ndk::syntax
