#include "tools/ndkc/zip.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <stdexcept>

namespace ndk::cli {
namespace {

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kCentralHeader = "PK\1\2";
constexpr std::string_view kEnd = "PK\5\6";
constexpr std::string_view kEnd64 = "PK\6\6";
constexpr std::string_view kEnd64Locator = "PK\6\7";
constexpr std::size_t kLocalHeaderSize = 30;
constexpr std::size_t kCentralHeaderSize = 46;
constexpr std::size_t kEndSize = 22;
constexpr std::size_t kEnd64Size = 56;
constexpr std::size_t kEnd64LocatorSize = 20;

constexpr std::uint64_t kStored = 0;
constexpr std::uint64_t kZip64Version = 45;
constexpr std::uint64_t kZip64Extra = 1;
constexpr std::uint64_t kInZip64Extra = 0xFFFFFFFF;
constexpr std::uint64_t kBestDeflateRatio = 1032;

[[noreturn]] void failDamaged() { throw std::runtime_error("it is damaged"); }

std::string_view slice(std::string_view bytes, std::size_t offset, std::size_t size) {
  if (offset + size > bytes.size()) failDamaged();
  return bytes.substr(offset, size);
}

std::uint64_t field(std::string_view record, std::size_t offset, std::size_t size) {
  std::uint64_t value = 0;
  std::memcpy(&value, slice(record, offset, size).data(), size);
  return value;
}

/// Little-endian fields, each a value and its size.
std::string fields(std::initializer_list<std::pair<std::uint64_t, std::size_t>> values) {
  std::string record;
  for (const auto& [value, size] : values)
    record.append(reinterpret_cast<const char*>(&value), size);
  return record;
}

/// Replaces the fields that were too narrow for their values.
void readZip64Extra(std::string_view extras, ZipReader::Member& member) {
  while (extras.size() >= 4) {
    const std::string_view extra = slice(extras, 4, field(extras, 2, 2));
    if (field(extras, 0, 2) == kZip64Extra) {
      std::size_t next = 0;
      for (std::uint64_t* value : {&member.size, &member.storedSize, &member.offset}) {
        if (*value == kInZip64Extra) *value = field(extra, 8 * next++, 8);
      }
    }
    extras.remove_prefix(4 + extra.size());
  }
}

/// The bytes of one member, from a stream that stands at their start.
class MemberStream {
 public:
  MemberStream(std::FILE* file, const ZipReader::Member& member)
      : file_(file), deflated_(member.method != kStored), unread_(member.storedSize) {
    if (inflateInit2(&inflater_, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  MemberStream(const MemberStream&) = delete;
  MemberStream& operator=(const MemberStream&) = delete;
  ~MemberStream() { inflateEnd(&inflater_); }

  std::size_t read(std::span<std::byte> buffer) {
    auto* to = reinterpret_cast<Bytef*>(buffer.data());
    const std::size_t count = deflated_ ? expand(to, buffer.size()) : readStored(to, buffer.size());
    checksum = crc32_z(checksum, to, count);
    size += count;
    return count;
  }

  std::uint64_t checksum = 0;  ///< Of what has been read, as is `size`.
  std::uint64_t size = 0;

 private:
  std::size_t readStored(Bytef* to, std::size_t count) {
    count = std::fread(to, 1, std::min<std::uint64_t>(count, unread_), file_);
    unread_ -= count;
    return count;
  }

  std::size_t expand(Bytef* to, std::size_t count) {
    inflater_.next_out = to;
    while (!ended_ && inflater_.next_out != to + count) {
      if (inflater_.avail_in == 0) {
        inflater_.next_in = input_.data();
        inflater_.avail_in = readStored(input_.data(), input_.size());
      }
      inflater_.avail_out = std::min<std::size_t>(to + count - inflater_.next_out, 1 << 30);
      const int status = inflate(&inflater_, Z_NO_FLUSH);
      ended_ = status == Z_STREAM_END;
      if (!ended_ && status != Z_OK) failDamaged();
    }
    return inflater_.next_out - to;
  }

  std::FILE* file_;
  bool deflated_;
  bool ended_ = false;
  std::uint64_t unread_;
  z_stream inflater_{};
  std::vector<Bytef> input_ = std::vector<Bytef>(1 << 16);
};

}  // namespace

ZipReader::ZipReader(const std::string& path) : file_(std::fopen(path.c_str(), "rb")) {
  if (!file_) throw std::runtime_error(std::strerror(errno));
  std::error_code error;
  fileSize_ = std::filesystem::file_size(path, error);
  if (error) throw std::runtime_error(error.message());

  // NumPy leaves the sizes out of the local headers, so only these can be trusted.
  const std::string directory = centralDirectory();
  for (std::string_view rest = directory; !rest.empty();) {
    if (!rest.starts_with(kCentralHeader)) failDamaged();
    const std::string_view name = slice(rest, kCentralHeaderSize, field(rest, 28, 2));
    const std::string_view extras =
        slice(rest, kCentralHeaderSize + name.size(), field(rest, 30, 2));
    Member member{.name = std::string(name),
                  .encrypted = (field(rest, 8, 2) & 1) != 0,
                  .method = field(rest, 10, 2),
                  .checksum = field(rest, 16, 4),
                  .size = field(rest, 24, 4),
                  .storedSize = field(rest, 20, 4),
                  .offset = field(rest, 42, 4)};
    readZip64Extra(extras, member);
    members_.push_back(std::move(member));
    const std::size_t size = kCentralHeaderSize + name.size() + extras.size() + field(rest, 32, 2);
    rest.remove_prefix(slice(rest, 0, size).size());
  }
}

std::string ZipReader::bytesAt(std::uint64_t offset, std::uint64_t count) const {
  if (offset > fileSize_ || count > fileSize_ - offset) failDamaged();
  std::string bytes(count, '\0');
  if (fseeko(file_.get(), static_cast<off_t>(offset), SEEK_SET) != 0 ||
      std::fread(bytes.data(), 1, count, file_.get()) != count) {
    throw std::runtime_error(std::strerror(errno));
  }
  return bytes;
}

std::string ZipReader::centralDirectory() const {
  constexpr std::size_t kLongestComment = 0xFFFF;
  const auto searched = std::min(fileSize_, kEnd64LocatorSize + kEndSize + kLongestComment);
  const std::string tail = bytesAt(fileSize_ - searched, searched);
  const std::size_t at = searched < kEndSize ? tail.npos : tail.rfind(kEnd, searched - kEndSize);
  if (at == tail.npos) throw std::runtime_error("it is not a .npz file, or is cut short");
  const std::size_t locator = at - kEnd64LocatorSize;
  if (at < kEnd64LocatorSize || slice(tail, locator, 4) != kEnd64Locator) {
    return bytesAt(field(tail, at + 16, 4), field(tail, at + 12, 4));
  }
  const std::string end = bytesAt(field(tail, locator + 8, 8), kEnd64Size);
  if (!end.starts_with(kEnd64)) failDamaged();
  return bytesAt(field(end, 48, 8), field(end, 40, 8));
}

void ZipReader::read(const Member& member,
                     const std::function<void(const ByteSource&)>& consume) const {
  if (member.encrypted) throw std::runtime_error("it is encrypted");
  if (member.method != kStored && member.method != Z_DEFLATED) {
    throw std::runtime_error("it is compressed by a method other than deflate");
  }
  const std::string header = bytesAt(member.offset, kLocalHeaderSize);
  if (!header.starts_with(kLocalHeader) || member.storedSize > fileSize_) failDamaged();
  bytesAt(member.offset + kLocalHeaderSize, field(header, 26, 2) + field(header, 28, 2));

  MemberStream stream(file_.get(), member);
  const std::uint64_t most = member.storedSize * (member.method == kStored ? 1 : kBestDeflateRatio);
  consume({[&](std::span<std::byte> buffer) { return stream.read(buffer); },
           std::min(member.size, most)});
  std::vector<std::byte> rest(1 << 16);
  while (stream.read(rest) > 0) {
  }
  if (stream.size != member.size || stream.checksum != member.checksum) {
    throw std::runtime_error("it is damaged: its checksum is wrong");
  }
}

void ZipWriter::add(const std::string& name, std::initializer_list<std::string_view> parts) {
  constexpr std::uint64_t kFirstDay = 0x21;  // 1980-01-01
  std::uint64_t checksum = 0;
  std::uint64_t size = 0;
  for (const std::string_view part : parts) {
    checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(part.data()), part.size());
    size += part.size();
  }
  // Version, flags, method, time, date, checksum, both sizes and the name's length.
  const std::string common =
      fields({{kZip64Version, 2}, {0, 2}, {kStored, 2}, {0, 2}, {kFirstDay, 2}, {checksum, 4}}) +
      fields({{kInZip64Extra, 4}, {kInZip64Extra, 4}, {name.size(), 2}});
  const std::string local = std::string(kLocalHeader) + common + fields({{20, 2}}) + name +
                            fields({{kZip64Extra, 2}, {16, 2}, {size, 8}, {size, 8}});
  // After the extra's length: the comment's, the disk, two sets of attributes and the offset.
  directory_ += std::string(kCentralHeader) + fields({{kZip64Version, 2}}) + common +
                fields({{28, 2}, {0, 2}, {0, 2}, {0, 2}, {0, 4}, {kInZip64Extra, 4}}) + name +
                fields({{kZip64Extra, 2}, {24, 2}, {size, 8}, {size, 8}, {offset_, 8}});
  file_.write(local);
  for (const std::string_view part : parts) file_.write(part);
  offset_ += local.size() + size;
  ++count_;
}

void ZipWriter::finish() {
  const std::uint64_t size = directory_.size();
  file_.write(directory_);
  if (offset_ >= kInZip64Extra) {
    file_.write(std::string(kEnd64) +
                fields({{kEnd64Size - 12, 8}, {kZip64Version, 2}, {kZip64Version, 2}, {0, 8}}) +
                fields({{count_, 8}, {count_, 8}, {size, 8}, {offset_, 8}}));
    file_.write(std::string(kEnd64Locator) + fields({{0, 4}, {offset_ + size, 8}, {1, 4}}));
  }
  file_.write(std::string(kEnd) + fields({{0, 4}, {count_, 2}, {count_, 2}, {size, 4}}) +
              fields({{std::min(offset_, kInZip64Extra), 4}, {0, 2}}));
}

}  // namespace ndk::cli
