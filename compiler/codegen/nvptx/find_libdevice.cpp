#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "compiler/codegen/codegen.h"

namespace ndk::codegen {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFile = "libdevice.10.bc";

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

fs::path folderOfThisLibrary() {
  Dl_info info{};
  if (dladdr(reinterpret_cast<void*>(&folderOfThisLibrary), &info) == 0) return {};
  std::error_code ignored;
  return fs::absolute(info.dli_fname, ignored).lexically_normal().parent_path();
}

}  // namespace

std::string findLibdevice() {
  if (std::string chosen = environment("NDK_LIBDEVICE"); !chosen.empty()) return chosen;
  std::vector<fs::path> folders{folderOfThisLibrary(), folderOfThisLibrary() / "ndkernel"};
  for (const std::string& toolkit :
       {environment("CUDA_HOME"), environment("CUDA_PATH"), std::string("/usr/local/cuda")}) {
    if (!toolkit.empty()) folders.push_back(fs::path(toolkit) / "nvvm/libdevice");
  }
  for (const fs::path& folder : folders) {
    std::error_code ignored;
    if (fs::is_regular_file(folder / kFile, ignored)) return folder / kFile;
  }
  return "";
}

}  // namespace ndk::codegen
