#include "compiler/driver/atomic_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

namespace ndk::driver {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOpenFiles = "/proc/self/fd";

fs::path draftName(const fs::path& target) {
  std::random_device random;
  return target.parent_path() / fmt::format(".ndk-{:08x}{:08x}.tmp", random(), random());
}

}  // namespace

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  struct stat old{};
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    stream_.reset(std::fopen(path_.c_str(), "wbe"));
    if (!stream_) fail();
    return;
  }
  if (exists && access(path_.c_str(), W_OK) != 0) fail();
  std::error_code error;
  target_ = exists ? fs::canonical(path_, error) : fs::absolute(path_, error);
  errno = error.value();
  if (error) fail();
  if (exists) mode_ = old.st_mode & 0777;
  stream();
  if (draft_.empty()) return;
  // A draft with a name would outlast a Ctrl-C, so it is made again once there is data for it.
  stream_.reset();
  unlink(std::exchange(draft_, {}).c_str());
}

std::FILE* AtomicFile::stream() {
  if (stream_) return stream_.get();
  const int descriptor = createBeside(target_);
  if (descriptor < 0) fail();
  if (mode_) fchmod(descriptor, *mode_);
  stream_.reset(fdopen(descriptor, "wb"));
  if (!stream_) fail();
  return stream_.get();
}

AtomicFile::~AtomicFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

int AtomicFile::createBeside(const fs::path& target) {
  if (access(kOpenFiles, X_OK) == 0) {
    const int unnamed = open(target.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (unnamed >= 0) return unnamed;
  }
  draft_ = draftName(target);
  return open(draft_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
}

void AtomicFile::write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stream()) != bytes.size()) fail();
}

void AtomicFile::flush() {
  if (std::fflush(stream()) != 0 || std::ferror(stream())) fail();
}

void AtomicFile::commit() {
  flush();
  if (target_.empty()) return;
  if (draft_.empty()) {
    draft_ = draftName(target_);
    const std::string self = fmt::format("{}/{}", kOpenFiles, fileno(stream_.get()));
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, draft_.c_str(), AT_SYMLINK_FOLLOW) != 0) fail();
  }
  if (std::fclose(stream_.release()) != 0) fail();
  if (std::rename(draft_.c_str(), target_.c_str()) != 0) fail();
  draft_.clear();
}

void AtomicFile::fail() const {
  throw std::runtime_error(
      fmt::format("cannot write {}: {}", path_, std::generic_category().message(errno)));
}

}  // namespace ndk::driver
