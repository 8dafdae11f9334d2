#pragma once

#include "compiler/syntax/imports.h"

namespace ndk::driver {

/// A `syntax::FileReader` for the file system.
syntax::ImportedFile readImport(const std::string& path);

}  // namespace ndk::driver
