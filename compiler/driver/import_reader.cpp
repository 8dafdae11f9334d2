#include "compiler/driver/import_reader.h"

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "compiler/driver/atomic_file.h"
#include "compiler/support/limits.h"

namespace ndk::driver {

namespace fs = std::filesystem;

syntax::ImportedFile readImport(const std::string& path) {
  if (path.find('\0') != std::string::npos) throw std::runtime_error("a path cannot hold a zero");
  std::error_code error;
  const fs::path identity = fs::canonical(path, error);
  if (error) throw std::runtime_error(error.message());
  if (!fs::is_regular_file(identity)) throw std::runtime_error("it is not a plain file");
  const FileHandle file(std::fopen(path.c_str(), "rb"));
  // One byte too many is enough to show that a file is past the limit.
  std::string text(std::min<std::uintmax_t>(fs::file_size(identity), kMaxSourceBytes + 1), '\0');
  if (file) text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  if (!file || std::ferror(file.get())) throw std::runtime_error(std::strerror(errno));
  return {path, identity.string(), std::move(text)};
}

}  // namespace ndk::driver
