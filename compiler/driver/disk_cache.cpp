#include "compiler/driver/disk_cache.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <span>

#include "compiler/driver/atomic_file.h"

namespace ndk::driver {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSuffix = ".ndkcache";

std::size_t hashOf(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

/// An entry's name holds the checksum of its value.
std::string entryName(std::string_view key, std::string_view value) {
  return fmt::format("{:016x}-{:016x}{}", hashOf(key), hashOf(value), kSuffix);
}

/// What an entry holds before its value.
std::string preamble(std::string_view key) {
  return fmt::format("ndkernel cache 1\n{}\n{}", key.size(), key);
}

/// The entries of a bucket, by name. Other files are not ours to read or remove.
std::vector<fs::path> entriesOf(const fs::path& bucket, std::string_view prefix = {}) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator it(bucket, error), end; !error && it != end; it.increment(error)) {
    const std::string name = it->path().filename();
    if (name.starts_with(prefix) && name.ends_with(kSuffix)) entries.push_back(it->path());
  }
  std::ranges::sort(entries);
  return entries;
}

std::optional<std::string> readEntry(const fs::path& path, std::string_view key) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (descriptor < 0) return std::nullopt;
  std::string bytes;
  struct stat status{};
  if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
      static_cast<std::size_t>(status.st_size) <= DiskCache::kBucketBytes) {
    bytes.resize(status.st_size);
    if (read(descriptor, bytes.data(), bytes.size()) != status.st_size) bytes.clear();
    futimens(descriptor, nullptr);
  }
  close(descriptor);
  const std::string expected = preamble(key);
  if (!bytes.starts_with(expected)) return std::nullopt;
  bytes.erase(0, expected.size());
  if (path.filename() != entryName(key, bytes)) return std::nullopt;
  return bytes;
}

/// Removes the oldest entries until one more of `incoming` bytes fits.
void makeRoom(const fs::path& bucket, std::size_t incoming) {
  struct Entry {
    fs::path path;
    std::pair<std::int64_t, std::int64_t> used;
    std::size_t size;
  };
  std::vector<Entry> entries;
  for (fs::path& path : entriesOf(bucket)) {
    struct stat status{};
    if (lstat(path.c_str(), &status) != 0) continue;
    entries.push_back({std::move(path),
                       {status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                       static_cast<std::size_t>(status.st_size)});
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  std::size_t bytes = incoming;
  std::size_t count = 1;
  for (const Entry& entry : entries) {
    bytes += entry.size;
    ++count;
    if (bytes > DiskCache::kBucketBytes || count > DiskCache::kBucketEntries) {
      unlink(entry.path.c_str());
    }
  }
}

std::optional<std::string> buildIdIn(std::string_view notes, std::size_t alignment) {
  const auto padded = [&](std::size_t size) { return (size + alignment - 1) & ~(alignment - 1); };
  while (notes.size() >= sizeof(ElfW(Nhdr))) {
    ElfW(Nhdr) note;
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t start = padded(sizeof note + note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID) return std::string(notes.substr(start, note.n_descsz));
    notes.remove_prefix(std::min(notes.size(), start + padded(note.n_descsz)));
  }
  return std::nullopt;
}

/// Stops at the loaded object that holds this function, and stores its build id.
int visitObject(dl_phdr_info* object, std::size_t, void* result) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const auto here = reinterpret_cast<ElfW(Addr)>(&visitObject) - object->dlpi_addr;
  if (std::ranges::none_of(segments, [&](const ElfW(Phdr) & segment) {
        return segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
      })) {
    return 0;
  }
  auto& id = *static_cast<std::optional<std::string>*>(result);
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type != PT_NOTE || id) continue;
    const auto* notes = reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
    id = buildIdIn({notes, segment.p_memsz}, std::max<std::size_t>(segment.p_align, 4));
  }
  return 1;
}

}  // namespace

DiskCache DiskCache::fromEnvironment() {
  std::error_code error;
  if (const char* chosen = std::getenv("NDK_CACHE_DIR")) {
    return DiskCache(fs::absolute(chosen, error));
  }
  if (const char* xdg = std::getenv("XDG_CACHE_HOME"); xdg != nullptr && *xdg == '/') {
    return DiskCache(fs::path(xdg) / "ndkernel");
  }
  if (const char* home = std::getenv("HOME"); home != nullptr && *home == '/') {
    return DiskCache(fs::path(home) / ".cache/ndkernel");
  }
  return DiskCache();
}

fs::path DiskCache::bucketOf(std::string_view key) const {
  return folder_ / fmt::format("{:02x}", hashOf(key) % kBuckets);
}

std::vector<std::string> DiskCache::find(std::string_view key) const {
  std::vector<std::string> values;
  if (!isOn()) return values;
  for (const fs::path& path : entriesOf(bucketOf(key), fmt::format("{:016x}", hashOf(key)))) {
    if (auto value = readEntry(path, key)) values.push_back(std::move(*value));
  }
  return values;
}

void DiskCache::add(std::string_view key, std::string_view value) const {
  if (!isOn()) return;
  const std::string entry = preamble(key).append(value);
  if (entry.size() > kBucketBytes) return;
  const fs::path bucket = bucketOf(key);
  const fs::path path = bucket / entryName(key, value);
  try {
    fs::create_directories(folder_);
    mkdir(bucket.c_str(), 0700);
    makeRoom(bucket, entry.size());
    // Whatever else has this name, a link above all, must not be written through.
    if (!fs::is_regular_file(fs::symlink_status(path))) fs::remove(path);
    AtomicFile file(path);
    file.write(entry);
    file.commit();
  } catch (const std::runtime_error&) {
    // The kernel has been compiled, and runs all the same.
  }
}

std::optional<std::string> buildId() {
  std::optional<std::string> id;
  dl_iterate_phdr(visitObject, &id);
  return id;
}

}  // namespace ndk::driver
