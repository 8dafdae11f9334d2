#pragma once

#include "compiler/driver/atomic_file.h"
#include "tools/ndkc/npy.h"

/// As much of the zip format as NumPy uses. Debian's minizip misreads members past 4 GiB, and
/// libzip would bring OpenSSL to every host.
namespace ndk::cli {

/// Errors are `std::runtime_error`s that do not name the file.
class ZipReader {
 public:
  struct Member {
    std::string name;
    bool encrypted = false;
    std::uint64_t method = 0;
    std::uint64_t checksum = 0;
    std::uint64_t size = 0;
    std::uint64_t storedSize = 0;
    std::uint64_t offset = 0;  ///< Of its local header.
  };

  explicit ZipReader(const std::string& path);

  const std::vector<Member>& members() const { return members_; }
  /// Lets `consume` read a member, then checks the length and the checksum of all of it.
  void read(const Member& member, const std::function<void(const ByteSource&)>& consume) const;

 private:
  std::string bytesAt(std::uint64_t offset, std::uint64_t count) const;
  std::string centralDirectory() const;

  driver::FileHandle file_;
  std::uint64_t fileSize_ = 0;
  std::vector<Member> members_;
};

/// Writes members without compression or dates, so the same ones give the same bytes.
class ZipWriter {
 public:
  explicit ZipWriter(driver::AtomicFile& file) : file_(file) {}

  void add(const std::string& name, std::initializer_list<std::string_view> parts);
  void finish();

 private:
  driver::AtomicFile& file_;
  std::uint64_t offset_ = 0;
  std::uint64_t count_ = 0;
  std::string directory_;
};

}  // namespace ndk::cli
