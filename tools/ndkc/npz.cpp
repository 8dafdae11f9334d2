#include "tools/ndkc/npz.h"

#include <fmt/format.h>
#include <minizip/unzip.h>
#include <minizip/zip.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <stdexcept>

#include "tools/ndkc/npy.h"

namespace ndk::cli {
namespace {

constexpr std::string_view kSuffix = ".npy";
constexpr std::size_t kChunk = 1 << 24;  ///< minizip counts in `int`.
constexpr std::uint64_t kBestDeflateRatio = 1032;

/// Walks an archive's central directory: NumPy leaves the sizes out of the local headers.
class Reader {
 public:
  explicit Reader(const std::string& path) : zip_(nullptr, unzClose) {
    std::error_code error;
    fileSize_ = std::filesystem::file_size(path, error);
    if (error) throw std::runtime_error(error.message());
    if (!driver::FileHandle(std::fopen(path.c_str(), "rb"))) {
      throw std::runtime_error(std::strerror(errno));
    }
    zip_.reset(unzOpen64(path.c_str()));
    if (!zip_) throw std::runtime_error("it is not a .npz file, or is cut short");
    unz_global_info64 directory{};
    check(unzGetGlobalInfo64(zip_.get(), &directory));
    remaining_ = directory.number_entry;
  }

  /// Moves to the next member, and gives its name as NumPy would.
  std::optional<std::string> next() {
    if (remaining_ == 0) return std::nullopt;
    --remaining_;
    check(started_ ? unzGoToNextFile(zip_.get()) : unzGoToFirstFile(zip_.get()));
    started_ = true;
    check(unzGetCurrentFileInfo64(zip_.get(), &info_, nullptr, 0, nullptr, 0, nullptr, 0));
    std::string name(info_.size_filename, '\0');
    check(unzGetCurrentFileInfo64(zip_.get(), nullptr, name.data(), name.size(), nullptr, 0,
                                  nullptr, 0));
    if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
    return name;
  }

  HostArray readMember() {
    if (info_.flag & 1) throw std::runtime_error("it is encrypted");
    if (info_.compression_method != 0 && info_.compression_method != Z_DEFLATED) {
      throw std::runtime_error("it is compressed by a method other than deflate");
    }
    check(unzOpenCurrentFile(zip_.get()));
    const std::uint64_t most = fileSize_ * (info_.compression_method == 0 ? 1 : kBestDeflateRatio);
    HostArray array = readNpy({[&](std::span<std::byte> buffer) { return read(buffer); },
                               std::min<std::uint64_t>(info_.uncompressed_size, most)});
    // The checksum is compared only once the member has been read to its end.
    std::vector<std::byte> rest(4096);
    while (read(rest) > 0) {
    }
    if (unztell64(zip_.get()) != info_.uncompressed_size) fail();
    if (unzCloseCurrentFile(zip_.get()) != UNZ_OK) {
      throw std::runtime_error("it is damaged: its checksum is wrong");
    }
    return array;
  }

 private:
  [[noreturn]] static void fail() { throw std::runtime_error("it is damaged"); }
  static void check(int status) {
    if (status < 0) fail();
  }

  std::size_t read(std::span<std::byte> buffer) {
    std::size_t done = 0;
    while (done < buffer.size()) {
      const int count =
          unzReadCurrentFile(zip_.get(), &buffer[done], std::min(buffer.size() - done, kChunk));
      check(count);
      if (count == 0) break;
      done += count;
    }
    return done;
  }

  std::unique_ptr<void, int (*)(unzFile)> zip_;
  std::uint64_t fileSize_ = 0;
  std::uint64_t remaining_ = 0;
  bool started_ = false;
  unz_file_info64 info_{};
};

/// An archive that is written to a stream that stays the caller's.
zipFile openOn(std::FILE* stream) {
  zlib_filefunc64_def functions{};
  fill_fopen64_filefunc(&functions);
  functions.opaque = stream;
  functions.zopen64_file = [](void* opaque, const void*, int) { return opaque; };
  functions.zclose_file = [](void*, void*) { return 0; };
  return zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &functions);
}

bool writeBytes(zipFile zip, std::span<const std::byte> bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += kChunk) {
    const std::size_t count = std::min(bytes.size() - at, kChunk);
    if (zipWriteInFileInZip(zip, &bytes[at], count) != ZIP_OK) return false;
  }
  return true;
}

bool writeMember(zipFile zip, const NamedArray& member) {
  zip_fileinfo info{};
  info.tmz_date.tm_year = 1980;
  info.tmz_date.tm_mday = 1;
  const std::string name = member.name + std::string(kSuffix);
  const std::string header = npyHeader(member.array);
  const bool large = header.size() + member.array.bytes().size() >= 0xFFFFFFFF;
  return zipOpenNewFileInZip64(zip, name.c_str(), &info, nullptr, 0, nullptr, 0, nullptr,
                               /*method=*/0, /*level=*/0, large) == ZIP_OK &&
         writeBytes(zip, std::as_bytes(std::span(header))) &&
         writeBytes(zip, member.array.bytes()) && zipCloseFileInZip(zip) == ZIP_OK;
}

}  // namespace

std::vector<std::string> npzMembers(const std::string& path) {
  Reader reader(path);
  std::vector<std::string> names;
  while (auto name = reader.next()) names.push_back(std::move(*name));
  return names;
}

HostArray loadNpz(const std::string& path, const std::string& member) {
  Reader reader(path);
  std::vector<std::string> others;
  while (auto name = reader.next()) {
    if (*name == member || *name + std::string(kSuffix) == member) return reader.readMember();
    others.push_back(std::move(*name));
  }
  if (others.empty()) throw std::runtime_error("it holds no arrays");
  throw std::runtime_error(
      fmt::format("it has no member `{}`; it holds {}", member, fmt::join(others, ", ")));
}

void writeNpz(driver::AtomicFile& file, std::span<const NamedArray> arrays) {
  const zipFile zip = openOn(file.stream());
  if (zip == nullptr) file.fail();
  const bool written =
      std::ranges::all_of(arrays, [&](const NamedArray& array) { return writeMember(zip, array); });
  if (zipClose(zip, nullptr) != ZIP_OK || !written) file.fail();
}

}  // namespace ndk::cli
