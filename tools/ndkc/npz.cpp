#include "tools/ndkc/npz.h"

#include <fmt/format.h>

#include <stdexcept>

#include "tools/ndkc/npy.h"
#include "tools/ndkc/zip.h"

namespace ndk::cli {
namespace {

constexpr std::string_view kSuffix = ".npy";

std::string withoutSuffix(std::string name) {
  if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
  return name;
}

}  // namespace

std::vector<std::string> npzMembers(const std::string& path) {
  const ZipReader archive(path);
  std::vector<std::string> names;
  for (const ZipReader::Member& member : archive.members())
    names.push_back(withoutSuffix(member.name));
  return names;
}

HostArray loadNpz(const std::string& path, const std::string& name) {
  const ZipReader archive(path);
  if (archive.members().empty()) throw std::runtime_error("it holds no arrays");
  // Of members with one name the last counts, as in NumPy.
  const ZipReader::Member* found = nullptr;
  for (const ZipReader::Member& member : archive.members()) {
    if (member.name == name || withoutSuffix(member.name) == name) found = &member;
  }
  if (found == nullptr) {
    throw std::runtime_error(
        fmt::format("it has no member `{}`; it holds {}", name, fmt::join(npzMembers(path), ", ")));
  }
  std::optional<HostArray> array;
  archive.read(*found, [&](const ByteSource& source) { array = readNpy(source); });
  return *array;
}

void writeNpz(driver::AtomicFile& file, std::span<const NamedArray> arrays) {
  ZipWriter archive(file);
  for (const auto& [name, array] : arrays) {
    const std::string_view data(reinterpret_cast<const char*>(array.bytes().data()),
                                array.bytes().size());
    archive.add(name + std::string(kSuffix), {npyHeader(array), data});
  }
  archive.finish();
}

}  // namespace ndk::cli
