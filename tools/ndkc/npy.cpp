#include "tools/ndkc/npy.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <stdexcept>

namespace ndk::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kMaxHeaderBytes = 1 << 20;

/// By `DType`. NumPy has no bfloat16, and saves that of ml_dtypes as two opaque bytes.
constexpr std::string_view kTypeCodes[] = {"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4",
                                           "u8", "f2", "V2", "f4", "f8", "c8", "c16"};

struct Header {
  std::optional<std::string> descr;
  std::optional<bool> fortranOrder;
  std::optional<Shape> shape;
};

/// Reads the Python dict literal that describes the array.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    Header header;
    expect("{");
    while (!accept("}")) {
      const std::string key = string();
      expect(":");
      if (key == "descr") {
        if (accept("[")) throw std::runtime_error("it holds records; save each field by itself");
        header.descr = string();
      } else if (key == "fortran_order") {
        header.fortranOrder = accept("True");
        if (!*header.fortranOrder) expect("False");
      } else if (key == "shape") {
        header.shape = tuple();
      } else {
        fail();
      }
      if (!accept(",") && !rest_.starts_with('}')) fail();
    }
    if (!header.descr || !header.fortranOrder || !header.shape) fail();
    return header;
  }

 private:
  [[noreturn]] static void fail() { throw std::runtime_error("its .npy header is damaged"); }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail();
  }

  std::string string() {
    const bool single = accept("'");
    if (!single) expect("\"");
    const std::size_t end = rest_.find(single ? '\'' : '"');
    if (end == std::string_view::npos) fail();
    std::string text(rest_.substr(0, end));
    if (std::ranges::any_of(text, [](char c) { return c < ' ' || c > '~'; })) fail();
    rest_.remove_prefix(end + 1);
    return text;
  }

  Shape tuple() {
    Shape shape;
    expect("(");
    while (!accept(")")) {
      std::int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc() || extent < 0) fail();
      shape.push_back(extent);
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 wrote this after a long integer.
      if (!accept(",") && !rest_.starts_with(')')) fail();
    }
    return shape;
  }

  std::string_view rest_;
};

std::string readText(const ByteSource& source, std::size_t length) {
  std::string text(length, '\0');
  text.resize(source.read(std::as_writable_bytes(std::span(text))));
  return text;
}

std::string readHeaderPart(const ByteSource& source, std::size_t length) {
  std::string text = readText(source, length);
  if (text.size() < length) throw std::runtime_error("it is cut short inside its .npy header");
  return text;
}

/// Also counts the bytes that it takes from `source`.
std::pair<Header, std::size_t> readHeader(const ByteSource& source) {
  const std::string magic = readText(source, kMagic.size());
  if (magic.empty()) throw std::runtime_error("it is empty");
  if (magic.starts_with("PK")) {
    throw std::runtime_error("it is a zip archive, so its name must end in .npz");
  }
  if (magic != kMagic) throw std::runtime_error("it is not a .npy file");

  const std::string version = readHeaderPart(source, 2);
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    throw std::runtime_error(fmt::format("its .npy version, {}.{}, is unknown",
                                         std::uint8_t(version[0]), std::uint8_t(version[1])));
  }
  const std::string lengthBytes = readHeaderPart(source, version[0] == 1 ? 2 : 4);
  std::size_t length = 0;
  std::memcpy(&length, lengthBytes.data(), lengthBytes.size());
  if (length > kMaxHeaderBytes) throw std::runtime_error("its .npy header is damaged");
  return {HeaderParser(readHeaderPart(source, length)).parse(),
          magic.size() + version.size() + lengthBytes.size() + length};
}

DType typeOf(const std::string& descr) {
  std::string_view code = descr;
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  if (const auto* found = std::ranges::find(kTypeCodes, code); found != std::end(kTypeCodes)) {
    return static_cast<DType>(found - kTypeCodes);
  }
  if (code.starts_with('O')) throw std::runtime_error("it holds Python objects, not numbers");
  throw std::runtime_error(fmt::format("its element type, '{}', is none that kernels have", descr));
}

void swapByteOrder(const HostArray& array) {
  const std::size_t part = sizeOf(partOf(array.type()));
  for (std::size_t at = 0; at < array.bytes().size(); at += part) {
    std::ranges::reverse(array.bytes().subspan(at, part));
  }
}

}  // namespace

HostArray readNpy(const ByteSource& source) {
  const auto [header, headerBytes] = readHeader(source);
  const DType type = typeOf(*header.descr);
  const Shape& shape = *header.shape;
  if (shape.size() > kMaxRank) {
    throw std::runtime_error(
        fmt::format("it has {} dims, and the limit is {}", shape.size(), kMaxRank));
  }
  const auto needed = byteSizeOf(type, shape);
  if (!needed) {
    throw std::runtime_error(
        fmt::format("its header claims the impossible shape {}", formatShape(shape)));
  }
  const auto require = [&](std::uint64_t available) {
    if (available >= *needed) return;
    throw std::runtime_error(
        fmt::format("it is cut short: {} of shape {} takes {} bytes, but it holds {}", nameOf(type),
                    formatShape(shape), *needed, available));
  };
  require(source.size - std::min<std::uint64_t>(headerBytes, source.size));
  HostArray array(type, shape, *header.fortranOrder);
  require(source.read(array.bytes()));
  if (header.descr->starts_with('>')) swapByteOrder(array);
  return array;
}

HostArray loadNpy(const std::string& path) {
  const driver::FileHandle file(std::fopen(path.c_str(), "rb"));
  if (!file) throw std::runtime_error(std::strerror(errno));
  ByteSource source{[&](std::span<std::byte> buffer) {
    const std::size_t count = std::fread(buffer.data(), 1, buffer.size(), file.get());
    if (std::ferror(file.get())) throw std::runtime_error(std::strerror(errno));
    return count;
  }};
  struct stat status{};
  if (fstat(fileno(file.get()), &status) == 0 && S_ISREG(status.st_mode)) {
    source.size = status.st_size;
  }
  return readNpy(source);
}

std::string npyHeader(const HostArray& array) {
  std::string dict =
      fmt::format("{{'descr': '{}{}', 'fortran_order': {}, 'shape': {}, }}",
                  sizeOf(array.type()) == 1 ? '|' : '<', kTypeCodes[static_cast<int>(array.type())],
                  array.isColumnMajor() ? "True" : "False", formatShape(array.shape()));
  constexpr std::size_t kPreamble = kMagic.size() + 4;
  constexpr std::size_t kAlignment = 64;
  dict.append(kAlignment - 1 - (kPreamble + dict.size()) % kAlignment, ' ');
  dict += '\n';
  const std::string versionAndLength = {1, 0, static_cast<char>(dict.size()),
                                        static_cast<char>(dict.size() >> 8)};
  return std::string(kMagic) + versionAndLength + dict;
}

void writeNpy(driver::AtomicFile& file, const HostArray& array) {
  file.write(npyHeader(array));
  file.write({reinterpret_cast<const char*>(array.bytes().data()), array.bytes().size()});
}

}  // namespace ndk::cli
